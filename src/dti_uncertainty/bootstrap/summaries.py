"""From a block's replicates to numbers for each voxel and sums for each label."""

import numpy as np

from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    atan2,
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
from ..tensor.measures import MEASURES, Measure, measure_all
from .metrics import CONE
from .scratch import scratch
from .support import SHAPE, SIZE
from .table import interval


def _parts_of(measure: Measure) -> tuple[str, ...]:
    parts = ("", "_se", "_low", "_high")
    return (*parts, "_bias") if measure.biased_by_noise else parts


MAPS = (*(measure.name + part for measure in MEASURES for part in _parts_of(measure)), CONE.name)


def error_bars(tensors: np.ndarray, t: np.ndarray, widen: bool) -> np.ndarray:
    """The values (maps, voxels) of `MAPS`, from tensors (bundles, 1 + replicates, 6, 16).

    `t` (2, voxels) is NaN for a voxel with no error bar. With `widen`, intervals allow for the noise's bias.
    """
    (bundles, draws), voxels = tensors.shape[:2], t.shape[1]
    measures, cones = allocate(bundles, draws, len(MEASURES)), allocate(bundles)
    spectra, dyads, angles = scratch((draws, 3), (draws - 1, 6), (draws - 1,))
    _measure_with_cones(tensors, spectra, dyads, angles, measures, cones)
    estimates, biases, errors = moments(measures, voxels)
    t, rows = t.astype(np.float32), []
    unknown = np.isnan(t[SIZE] * errors[0])
    for measure, estimate, bias, se in zip(MEASURES, estimates, biases, errors, strict=True):
        allowed_bias = bias if widen and measure.biased_by_noise else 0.0
        low, high = interval(measure, estimate, t[SHAPE if measure.of_shape else SIZE] * se, allowed_bias)
        se[unknown] = bias[unknown] = np.nan
        parts = (estimate, se, low, high, bias)[: len(_parts_of(measure))]
        rows += [part * np.float32(measure.to_file_unit) for part in parts]
    return np.array([*rows, np.where(unknown, np.nan, unbundle(cones, voxels))])


@kernel
def _measure_with_cones(
    tensors: np.ndarray,
    spectra: np.ndarray,
    dyads: np.ndarray,
    angles: np.ndarray,
    measures: np.ndarray,
    cones: np.ndarray,
) -> None:
    for b in range(len(tensors)):
        measure_all(view(tensors)[b], view(spectra), view(measures)[b])
        view(cones)[b] = _cone(view(tensors)[b, 1:], view(spectra)[1:], view(dyads), view(angles))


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
def _cone(replicates: Lanes, spectra: Lanes, dyads: Lanes, squared_sines: Lanes) -> Lanes:
    """The 95th percentile, in degrees, of the angle between the first eigenvectors and their mean axis."""
    total = local(6)
    for r in range(len(dyads)):
        dyad = eigen_dyad(load(replicates[r]), spectra[r, 0])
        for p in range(6):
            dyads[r, p] = dyad[p]
            total[p] += dyad[p]
    mean = scaled(load(total), 1 / len(dyads))
    axis = eigen_dyad(mean, eigenvalues(mean)[0])
    for r in range(len(dyads)):
        squared_sines[r] = 1.0 - inner(axis, load(dyads[r]))
    bound = _bound(squared_sines, len(dyads) // 20)
    return where(axis[0] == axis[0], atan2(sqrt(bound), sqrt(1.0 - bound)) * (180 / np.pi), np.nan)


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
