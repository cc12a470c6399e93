"""Replicates that need the constraint wait until they fill all 16 lanes.

The constraint costs several fits, and in real tissue only the odd voxel needs it. Each lane is solved
on its own, so the wait changes no result.
"""

from typing import NamedTuple

import numpy as np

from ..lanes import WIDTH, Lanes, any_lane, inline, kernel, view, where
from ..tensor.algebra import load, store
from ..tensor.constraint import constrain, is_outside
from ..tensor.regression import PACKED
from .scratch import scratch


class ConstraintQueue(NamedTuple):
    out: np.ndarray  # (places, 6, 16): where replicates are stored
    arriving: np.ndarray  # a normal matrix, then 1 in the lanes that must wait
    tensors: np.ndarray
    normals: np.ndarray
    homes: np.ndarray  # (16, 2): the place and lane in `out` of each that waits
    waiting: np.ndarray  # (1,): how many do


def queue_for(tensors: np.ndarray) -> ConstraintQueue:
    """For replicates (bundles, draws, 6, 16), whose places count through the first two axes."""
    arriving, queued, normals = scratch((PACKED + 1,), (6,), (PACKED,))
    queued.fill(np.nan)
    homes, waiting = np.empty((WIDTH, 2), np.int64), np.zeros(1, np.int64)
    return ConstraintQueue(tensors.reshape(-1, 6, WIDTH), arriving, queued, normals, homes, waiting)


@inline
def store_constrained(queue: ConstraintQueue, place: int, tensor: Lanes, normal: Lanes) -> None:
    """Store a free fit, which is constrained by the time that `settle` has run."""
    store(view(queue.out)[place], load(tensor))
    outside = is_outside(load(tensor))
    if not any_lane(outside):
        return
    for p in range(PACKED):
        view(queue.arriving)[p] = normal[p]
    view(queue.arriving)[PACKED] = where(outside, 1.0, 0.0)
    for lane in range(WIDTH):
        if queue.arriving[PACKED, lane]:
            slot = queue.waiting[0]
            for p in range(6):
                queue.tensors[p, slot] = queue.out[place, p, lane]
            for p in range(PACKED):
                queue.normals[p, slot] = queue.arriving[p, lane]
            queue.homes[slot, 0], queue.homes[slot, 1], queue.waiting[0] = place, lane, slot + 1
            if slot + 1 == WIDTH:
                settle(queue)


@kernel
def settle(queue: ConstraintQueue) -> None:
    """Constrain the replicates that wait, and put them back."""
    constrain(view(queue.tensors), view(queue.normals))
    for slot in range(queue.waiting[0]):
        for p in range(6):
            queue.out[queue.homes[slot, 0], p, queue.homes[slot, 1]] = queue.tensors[p, slot]
    queue.waiting[0] = 0
