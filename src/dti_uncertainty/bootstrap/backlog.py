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


class Backlog(NamedTuple):
    out: np.ndarray  # (places, 6, 16): where replicates are stored
    arriving: np.ndarray  # a normal matrix, then 1 in the lanes that must wait
    tensors: np.ndarray
    normals: np.ndarray
    homes: np.ndarray  # (16, 2): the place and lane in `out` of each that waits
    waiting: np.ndarray  # (1,): how many do


def backlog_for(tensors: np.ndarray) -> Backlog:
    """For replicates (bundles, draws, 6, 16), whose places count through the first two axes."""
    arriving, queued, normals = scratch((PACKED + 1,), (6,), (PACKED,))
    queued.fill(np.nan)
    homes, waiting = np.empty((WIDTH, 2), np.int64), np.zeros(1, np.int64)
    return Backlog(tensors.reshape(-1, 6, WIDTH), arriving, queued, normals, homes, waiting)


@inline
def store_constrained(backlog: Backlog, place: int, tensor: Lanes, normal: Lanes) -> None:
    """Store a free fit, which is constrained by the time that `settle` has run."""
    store(view(backlog.out)[place], load(tensor))
    outside = is_outside(load(tensor))
    if not any_lane(outside):
        return
    for p in range(PACKED):
        view(backlog.arriving)[p] = normal[p]
    view(backlog.arriving)[PACKED] = where(outside, 1.0, 0.0)
    for lane in range(WIDTH):
        if backlog.arriving[PACKED, lane]:
            slot = backlog.waiting[0]
            for p in range(6):
                backlog.tensors[p, slot] = backlog.out[place, p, lane]
            for p in range(PACKED):
                backlog.normals[p, slot] = backlog.arriving[p, lane]
            backlog.homes[slot, 0], backlog.homes[slot, 1], backlog.waiting[0] = place, lane, slot + 1
            if slot + 1 == WIDTH:
                settle(backlog)


@kernel
def settle(backlog: Backlog) -> None:
    """Constrain the replicates that wait, and put them back."""
    constrain(view(backlog.tensors), view(backlog.normals))
    for slot in range(backlog.waiting[0]):
        for p in range(6):
            backlog.out[backlog.homes[slot, 0], p, backlog.homes[slot, 1]] = backlog.tensors[p, slot]
    backlog.waiting[0] = 0
