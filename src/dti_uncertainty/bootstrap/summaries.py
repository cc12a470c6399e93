"""From a block's replicates to numbers for each voxel and sums for each label."""

import numpy as np

from ..lanes import (
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    bundle,
    inline,
    kernel,
    lane_sum,
    local,
    maximum,
    sqrt,
    unbundle,
    view,
    where,
)
from ..tensor.algebra import eigen_dyad, eigenvalues, inner, load, scaled


def moments(values: np.ndarray, voxels: int) -> np.ndarray:
    """Estimate, bias and standard error (3, measures, voxels) of values (bundles, 1 + replicates, measures, 16)."""
    out = allocate(len(values), 3, values.shape[2])
    _moments(values, out)
    return unbundle(out, voxels)


@kernel
def _moments(values: np.ndarray, out: np.ndarray) -> None:
    replicates = values.shape[1] - 1
    for b in range(len(values)):
        draws, result = view(values)[b], view(out)[b]
        for m in range(values.shape[2]):
            total, squares = as_lanes(0.0), as_lanes(0.0)
            for r in range(1, 1 + replicates):
                change = draws[r, m] - draws[0, m]
                total, squares = total + change, squares + change * change
            result[0, m], result[1, m] = draws[0, m], total / replicates
            result[2, m] = sqrt(maximum(squares - total * total / replicates, 0.0) / (replicates - 1))


def cone_of_uncertainty(tensors: np.ndarray, voxels: int) -> np.ndarray:
    """The 95th percentile, in degrees, of the angle between the first eigenvectors and their mean axis."""
    replicates = tensors.shape[1] - 1
    squared_sines = allocate(len(tensors))
    _cone(tensors, int(0.05 * replicates), allocate(replicates, 6), allocate(replicates), squared_sines)
    return np.degrees(np.arcsin(np.sqrt(squared_sines.ravel()[:voxels].clip(0, 1))))


@kernel
def _cone(
    tensors: np.ndarray, outside: int, dyad_memory: np.ndarray, sine_memory: np.ndarray, out: np.ndarray
) -> None:
    dyads, squared_sines = view(dyad_memory), view(sine_memory)
    for b in range(len(tensors)):
        # Two short loops rather than one long one let the processor overlap replicates.
        for r in range(len(dyads)):
            squared_sines[r] = eigenvalues(load(view(tensors)[b, 1 + r]))[0]
        total = local(6)
        for r in range(len(dyads)):
            dyad = eigen_dyad(load(view(tensors)[b, 1 + r]), squared_sines[r])
            for p in range(6):
                dyads[r, p] = dyad[p]
                total[p] += dyad[p]
        mean = scaled(load(total), 1 / len(dyads))
        axis = eigen_dyad(mean, eigenvalues(mean)[0])
        for r in range(len(dyads)):
            squared_sines[r] = 1.0 - inner(axis, load(dyads[r]))
        view(out)[b] = _bound(squared_sines, outside) + 0.0 * axis[0]


@inline
def _bound(values: Lanes, outside: int) -> Lanes:
    """The least bound, for values in 0–1, that at most `outside` of them exceed: bisection on its log."""
    low, high = as_lanes(1e-7), as_lanes(1.0)
    for _ in range(13):
        middle, beyond = sqrt(low * high), local(4)
        for r in range(len(values) // 4):
            for part in range(4):
                beyond[part] += where(values[4 * r + part] > middle, 1.0, 0.0)
        for r in range(len(values) // 4 * 4, len(values)):
            beyond[0] += where(values[r] > middle, 1.0, 0.0)
        too_low = beyond[0] + beyond[1] + beyond[2] + beyond[3] > outside
        low, high = where(too_low, middle, low), where(too_low, high, middle)
    return high


def sum_by_group(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Sums (count, draws, measures) of values (bundles, draws, measures, 16). Group −1 is left out."""
    sums = np.zeros((count, *values.shape[1:3]))
    _sum_by_group(
        values.reshape(len(values), -1, values.shape[-1]),
        bundle(groups[None], -1)[:, 0],
        sums.reshape(count, -1),
    )
    return sums


@kernel
def _sum_by_group(values: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for b in range(len(values)):
        for group in range(len(sums)):
            member = view(groups)[b] == group
            if any_lane(member):
                for n in range(values.shape[1]):
                    sums[group, n] += lane_sum(where(member, view(values)[b, n], 0.0))
