"""From a block's replicates to numbers for each voxel."""

import numpy as np

from ..core.signal_models import TENSOR, SignalModel
from ..lanes import (
    Lanes,
    allocate,
    as_lanes,
    atan2,
    inline,
    kernel,
    local,
    maximum,
    prefetch,
    sqrt,
    unbundle,
    view,
    where,
)
from ..tensor.algebra import eigen_dyad, eigenvalues, inner, load, scaled, store
from ..tensor.measures import MEASURES, Measure, measure_all, reported
from .map_metrics import CONE
from .scratch import scratch
from .support import SHAPE, SIZE
from .table import interval

AT_ONCE = 25  # replicates


def _parts_of(measure: Measure) -> tuple[str, ...]:
    parts = ("", "_se", "_low", "_high")
    return (*parts, "_bias") if measure.biased_by_noise else parts


def map_names(model: SignalModel) -> list[str]:
    names = [measure.name + part for measure in reported(model).values() for part in _parts_of(measure)]
    return names + [CONE.name] * (model is TENSOR)


def error_bars(
    tensors: np.ndarray, t: np.ndarray, floor_biases: np.ndarray, model: SignalModel, widen: bool
) -> np.ndarray:
    """The values (maps, voxels) of `map_names`, from tensors (bundles, 1 + replicates, 6, 16).

    `t` (2, voxels) is NaN for a voxel with no error bar. With `widen`, intervals allow for the noise's bias,
    as they always do for `floor_biases` (measures, voxels).
    """
    (bundles, draws), voxels = tensors.shape[:2], t.shape[1]
    moments, cones = allocate(bundles, 3, len(MEASURES)), allocate(bundles)
    spectra, measures, dyads, angles = scratch(
        (AT_ONCE, 3), (AT_ONCE, len(MEASURES)), (draws - 1, 6), (draws - 1,)
    )
    _summarise(tensors, spectra, measures, dyads, angles, moments, cones)
    estimates, biases, errors = unbundle(moments, voxels)
    t, rows = t.astype(np.float32), []
    unknown = np.isnan(t[SIZE] * errors[0])
    for m, measure in reported(model).items():
        estimate, bias, se, of_floor = estimates[m], biases[m], errors[m], floor_biases[m]
        allowed_bias = bias if widen and measure.biased_by_noise else 0.0
        low, high = interval(
            measure, estimate, t[SHAPE if measure.of_shape else SIZE] * se, allowed_bias + of_floor
        )
        se[unknown] = bias[unknown] = np.nan
        parts = (estimate, se, low, high, bias)[: len(_parts_of(measure))]
        rows += [part * np.float32(measure.to_file_unit) for part in parts]
    return np.array(rows + [np.where(unknown, np.nan, unbundle(cones, voxels))] * (model is TENSOR))


@kernel
def _summarise(
    tensors: np.ndarray,
    spectra: np.ndarray,
    measures: np.ndarray,
    dyads: np.ndarray,
    angles: np.ndarray,
    moments: np.ndarray,
    cones: np.ndarray,
) -> None:
    """A few replicates at a time, so that their spectra and measures stay in the processor's nearest cache."""
    replicates = len(dyads)
    for b in range(len(tensors)):
        draws, found = view(tensors)[b], view(moments)[b]
        estimates, totals, squares = found[0], found[1], found[2]
        measure_all(draws[:1], view(spectra), view(measures))
        for m in range(len(estimates)):
            estimates[m], totals[m], squares[m] = view(measures)[0, m], 0.0, 0.0
        for first in range(0, replicates, AT_ONCE):
            some = draws[1 + first : 1 + first + AT_ONCE]
            measure_all(some, view(spectra), view(measures))
            for m in range(len(estimates)):
                total, square = _sums_of_changes(view(measures)[: len(some)], m, estimates[m])
                totals[m], squares[m] = totals[m] + total, squares[m] + square
            for r in range(len(some)):
                prefetch(some[r], AT_ONCE)
                store(view(dyads)[first + r], eigen_dyad(load(some[r]), view(spectra)[r, 0]))
        for m in range(len(estimates)):  # the sums give way to the bias and the standard error
            variance = maximum(squares[m] - totals[m] * totals[m] / replicates, 0.0) / (replicates - 1)
            totals[m], squares[m] = totals[m] / replicates, sqrt(variance)
        view(cones)[b] = _cone(view(dyads), view(angles))


@inline
def _sums_of_changes(measures: Lanes, m: int, estimate: Lanes) -> tuple[Lanes, Lanes]:
    """Of one measure's changes from its estimate, and of their squares."""
    total, squares = as_lanes(0.0), as_lanes(0.0)
    for r in range(len(measures)):
        change = measures[r, m] - estimate
        total, squares = total + change, squares + change * change
    return total, squares


@inline
def _cone(dyads: Lanes, squared_sines: Lanes) -> Lanes:
    """The 95th percentile, in degrees, of the angle between the first eigenvectors and their mean axis."""
    total = local(6)
    for r in range(len(dyads)):
        for p in range(6):
            total[p] += dyads[r, p]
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
