"""Which samples each replicate draws. One plan serves all voxels, so that correlated noise stays correlated."""

from typing import NamedTuple

import numpy as np

from ..core.scheme import Scheme
from .support import lone_samples, unrepeated

NEIGHBOURS = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
POOL = len(NEIGHBOURS)
# Between two neighbouring edges, ⌊u × size⌋ is constant for every size of pool. So one pick of an
# interval is a fair draw in all 16 voxels, however many neighbours each has.
EDGES = np.unique([part / size for size in range(1, POOL + 1) for part in range(size + 1)])


class NoisePlan(NamedTuple):
    """Rows of the table of noise that `noise` describes."""

    picks: np.ndarray  # (replicates, 2N) table rows: N from the pool, then N of a sample's own
    pooled: (
        np.ndarray
    )  # the group with which a sample's residual is centred in the pool, or −1 if it stays out
    borrows: np.ndarray  # whether a sample takes its noise from the pool
    repeats: np.ndarray  # each sample's encoding, if its own noise is its distance from that encoding's mean


# Each plan is made from a scheme and uniform numbers (2, replicates, N).


def roi_plan(scheme: Scheme, uniforms: np.ndarray) -> np.ndarray:
    """For each replicate and volume, an interval between two of `EDGES`."""
    return np.ascontiguousarray(np.searchsorted(EDGES, uniforms[0], side="right") - 1, np.uint8)


def residual_plan(scheme: Scheme, uniforms: np.ndarray) -> NoisePlan:
    """Every sample draws from the pool."""
    return wild_plan(scheme, uniforms)._replace(borrows=np.ones(len(scheme), bool))


def wild_plan(scheme: Scheme, uniforms: np.ndarray) -> NoisePlan:
    """A sample keeps its own residual, with a random sign."""
    size, lone = len(scheme), lone_samples(scheme)
    pooled = ~lone | (np.count_nonzero(~lone) < 2)
    pool = np.flatnonzero(pooled)
    from_pool = pool[(uniforms[0] * len(pool)).astype(int)]
    own = np.arange(size) + size * np.where(uniforms[1] < 0.5, 1, 2)
    picks = np.ascontiguousarray(np.hstack([from_pool, own]), np.uint16)
    # The logarithm skews a dark shell's residuals alike in all voxels, which a large region would take for noise.
    groups = np.zeros(size, np.int64) if scheme.hides_a_bend else scheme.shells.astype(np.int64)
    return NoisePlan(picks, np.where(pooled, groups, -1), borrows=lone, repeats=np.empty(0, np.int64))


def repetition_plan(scheme: Scheme, uniforms: np.ndarray) -> NoisePlan:
    """A sample draws from its encoding's repeats, of which one is first left out (the bootknife)."""
    plan, size = wild_plan(scheme, uniforms), len(scheme)
    borrows, repeats = unrepeated(scheme), scheme.repeats.astype(np.int64)
    for encoding in np.unique(repeats[~borrows]):
        members = np.flatnonzero(repeats == encoding)
        left_out = (uniforms[0][:, members[:1]] * len(members)).astype(int)
        drawn = left_out + 1 + (uniforms[1][:, members] * (len(members) - 1)).astype(int)
        plan.picks[:, size + members] = size + members[drawn % len(members)]
    return plan._replace(borrows=borrows, repeats=repeats)
