"""From a block's replicates to numbers for each voxel and sums for each label."""

import numpy as np

from ..core.scheme import UNIT
from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    atan2,
    bundle,
    inline,
    kernel,
    lane_sum,
    local,
    maximum,
    minimum,
    sqrt,
    unbundle,
    view,
    where,
)  # fmt: skip
from ..tensor.algebra import eigen_dyad, eigenvalues, fractional_anisotropy, inner, load, scaled, trace
from .scratch import scratch

MAPS = ("md", "md_se", "md_low", "md_high", "fa", "fa_se", "fa_low", "fa_high", "fa_bias", "cone")


def error_bars(tensors: np.ndarray, t: np.ndarray, widen: bool) -> tuple[np.ndarray, np.ndarray]:
    """The values (maps, voxels) of `MAPS`, and each draw's MD and FA (bundles, 1 + replicates, 2, 16).

    `t` (2, voxels) is NaN for a voxel with no error bar. Intervals are those of `table.interval`.
    """
    bundles, draws = tensors.shape[:2]
    out, measures = allocate(bundles, len(MAPS)), allocate(bundles, draws, 2)
    dyads, angles = scratch((draws - 1, 6), (draws - 1,))
    _error_bars(tensors, bundle(t), widen, dyads, angles, measures, out)
    return unbundle(out, t.shape[1]), measures


@kernel
def _error_bars(
    tensors: np.ndarray,
    t: np.ndarray,
    widen: bool,
    dyads: np.ndarray,
    angles: np.ndarray,
    measures: np.ndarray,
    out: np.ndarray,
) -> None:
    for b in range(len(tensors)):
        draws, values, result = view(tensors)[b], view(measures)[b], view(out)[b]
        for r in range(len(draws)):
            values[r, 0], values[r, 1] = (
                trace(load(draws[r])) * (1 / 3),
                fractional_anisotropy(load(draws[r])),
            )
        md, _, md_se = _moments_of(values, 0)
        fa, bias, fa_se = _moments_of(values, 1)
        md_reach, fa_reach = view(t)[b, 0] * md_se, view(t)[b, 1] * fa_se
        known = 1.0 + 0.0 * md_reach
        other_centre = fa - bias if widen else fa
        result[0], result[1] = UNIT * md, UNIT * md_se * known
        result[2], result[3] = UNIT * maximum(md - md_reach, 0.0), UNIT * (md + md_reach)
        result[4], result[5] = fa, fa_se * known
        result[6] = maximum(minimum(fa, other_centre) - fa_reach, 0.0)
        result[7] = minimum(maximum(fa, other_centre) + fa_reach, 1.0)
        result[8], result[9] = bias * known, _cone(draws, view(dyads), view(angles)) * known


def moments(values: np.ndarray, voxels: int) -> np.ndarray:
    """Estimate, bias and standard error (3, measures, voxels) of values (bundles, 1 + replicates, measures, 16)."""
    out = allocate(len(values), 3, values.shape[2])
    _moments(values, out)
    return unbundle(out, voxels)


@kernel
def _moments(values: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(values)):
        result = view(out)[b]
        for m in range(values.shape[2]):
            result[0, m], result[1, m], result[2, m] = _moments_of(view(values)[b], m)


@inline
def _moments_of(draws: Lanes, m: int) -> tuple[Lanes, Lanes, Lanes]:
    replicates, total, squares = len(draws) - 1, as_lanes(0.0), as_lanes(0.0)
    for r in range(1, 1 + replicates):
        change = draws[r, m] - draws[0, m]
        total, squares = total + change, squares + change * change
    variance = maximum(squares - total * total / replicates, 0.0) / (replicates - 1)
    return draws[0, m], total / replicates, sqrt(variance)


@inline
def _cone(draws: Lanes, dyads: Lanes, squared_sines: Lanes) -> Lanes:
    """The 95th percentile, in degrees, of the angle between the first eigenvectors and their mean axis."""
    # Two short loops rather than one long one let the processor overlap replicates.
    for r in range(len(dyads)):
        squared_sines[r] = eigenvalues(load(draws[1 + r]))[0]
    total = local(6)
    for r in range(len(dyads)):
        dyad = eigen_dyad(load(draws[1 + r]), squared_sines[r])
        for p in range(6):
            dyads[r, p] = dyad[p]
            total[p] += dyad[p]
    mean = scaled(load(total), 1 / len(dyads))
    axis = eigen_dyad(mean, eigenvalues(mean)[0])
    for r in range(len(dyads)):
        squared_sines[r] = 1.0 - inner(axis, load(dyads[r]))
    bound = _bound(squared_sines, len(dyads) // 20)
    return atan2(sqrt(bound), sqrt(1.0 - bound)) * (180 / np.pi) + 0.0 * axis[0]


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
    groups, (of_lanes,) = np.ascontiguousarray(groups, np.int64), scratch((1,))
    _sum_by_group(values.reshape(len(values), -1, WIDTH), groups, of_lanes, sums.reshape(count, -1))
    return sums


@kernel
def _sum_by_group(values: np.ndarray, groups: np.ndarray, of_lanes: np.ndarray, sums: np.ndarray) -> None:
    for b in range(len(values)):
        for lane in range(WIDTH):
            of_lanes[0, lane] = groups[b * WIDTH + lane] if b * WIDTH + lane < len(groups) else -1
        for group in range(len(sums)):
            member = view(of_lanes)[0] == group
            if any_lane(member):
                for n in range(values.shape[1]):
                    sums[group, n] += lane_sum(where(member, view(values)[b, n], 0.0))
