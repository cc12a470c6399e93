"""Least squares on the log signal, for 16 voxels at once."""

from functools import lru_cache

import numpy as np

from ..core.scheme import UNKNOWNS, Scheme
from ..lanes import LOG_2, Lanes, any_lane, as_lanes, blank, exp2, inline, local, log, minimum, sqrt, where
from ..lanes.cholesky import at, factorise, solve
from ..lanes.compiler import HAS_AVX512
from .estimators import WLS, Estimator

PACKED = UNKNOWNS * (UNKNOWNS + 1) // 2
_INVERSE, _PRODUCTS = UNKNOWNS, 2 * UNKNOWNS  # where these begin in a row of `design_table`
GAIN = _PRODUCTS + PACKED  # and this
_LOG2_PRECISION, _POWER, _FREE = GAIN + 1, GAIN + 2, GAIN + 3
MIN_PIVOT = 1e-4  # of its diagonal element: below this, the samples that are left do not fix the tensor
_AT_ONCE = 7 if HAS_AVX512 else 4  # sums that stay in the processor's registers


@lru_cache(maxsize=256)
def design_table(scheme: Scheme, estimator: Estimator = WLS) -> np.ndarray:
    """All that a kernel knows of the scheme, its model and the estimator.

    Each volume has its row x of the design, its column of the pseudo-inverse, x xᵀ packed, the root of its fixed weight
    (its gain), log₂ gain², the estimator's power ÷ log 2, and the model's number of unknowns. What the model holds at
    zero is added to x xᵀ. No sample bears on those combinations, so that makes them zero and moves nothing else.
    """
    design, (power, gains), (rows, columns) = (
        scheme.design,
        estimator.weights(scheme),
        np.tril_indices(UNKNOWNS),
    )
    products = design[:, rows] * design[:, columns] + scheme.model.held[rows, columns]
    constants = np.tile([power / LOG_2, scheme.model.unknowns], (len(scheme), 1))
    table = np.column_stack(
        [design, np.linalg.pinv(design, 1e-9).T, products, gains, 2 * np.log2(gains), constants]
    )
    return np.ascontiguousarray(table, np.float32)


@inline
def spare_samples(design: np.ndarray, present: Lanes) -> Lanes:
    return count(present) - design[0, _FREE]


@inline
def is_sample(signal: Lanes) -> Lanes:
    """Zero, negative and non-finite values are missing."""
    return (signal > 0.0) & (signal < np.inf)


@inline
def take_logs(signals: Lanes, logs: Lanes, present: Lanes) -> Lanes:
    """Fill in log(signal ÷ the voxel's largest), and 1 or 0 for present or missing. Return the largest."""
    peak = as_lanes(1e-37)
    for n in range(len(signals)):
        peak = where(is_sample(signals[n]) & (signals[n] > peak), signals[n], peak)
    for n in range(len(signals)):
        present[n] = where(is_sample(signals[n]), 1.0, 0.0)
        logs[n] = where(is_sample(signals[n]), log(signals[n] / peak), 0.0)
    return peak


@inline
def count(present: Lanes) -> Lanes:
    total = as_lanes(0.0)
    for n in range(len(present)):
        total += present[n]
    return total


@inline
def predict(design: np.ndarray, n: int, fit: Lanes) -> Lanes:
    """The log signal of volume `n`."""
    value = fit[6]
    for p in range(6):
        value += fit[p] * design[n, p]
    return value


@inline
def _project(design: np.ndarray, start: int, values: Lanes, out: Lanes) -> None:
    """out[p] = Σₙ values[n] × design[n, start + p]."""
    for first in range(0, len(out), _AT_ONCE):
        sums = local(_AT_ONCE)
        for n in range(len(design)):
            for p in range(_AT_ONCE):
                sums[p] += values[n] * design[n, start + first + p]
        for p in range(_AT_ONCE):
            if first + p < len(out):
                out[first + p] = sums[p]


@inline
def regress(
    design: np.ndarray, logs: Lanes, present: Lanes, weights: Lanes, work: Lanes, fit: Lanes, normal: Lanes
) -> None:
    """Fill in the free fit (D, log S0), its weights, and its normal matrix XᵀWX. `work` is overwritten.

    Notes
    -----
    The weights come from the signal that an unweighted pass predicts. Each pass solves for a
    correction to the last, which keeps float32 accurate. The fit is NaN where too few samples are left.
    """
    _project(design, _INVERSE, logs, fit)
    samples, weighted = count(present), design[0, _POWER] > 0
    incomplete = samples < len(design)
    # With no sample missing, the pseudo-inverse has already made the unweighted pass.
    for stage in range(0 if any_lane(incomplete) or not weighted else 1, 2 if weighted else 1):
        pivot = refit(design, logs, present, stage == 1, weights, work, fit, normal)
        if stage == 0:
            undetermined = incomplete & (~(pivot > MIN_PIVOT) | (samples < design[0, _FREE]))
            for p in range(UNKNOWNS):
                fit[p] = where(undetermined, np.nan, fit[p])


@inline
def refit(
    design: np.ndarray, logs: Lanes, present: Lanes, weighted: bool,
    weights: Lanes, work: Lanes, fit: Lanes, normal: Lanes,
) -> Lanes:  # fmt: skip
    """Add (XᵀWX)⁻¹ XᵀW · residuals to the fit. Return the smallest relative pivot."""
    factor, step, power = blank(PACKED), blank(UNKNOWNS), design[0, _POWER] if weighted else np.float32(0)
    # Short loops keep their numbers in registers, and let the processor overlap volumes.
    for n in range(len(design)):
        work[n] = predict(design, n, fit)
        weights[n] = minimum(work[n] * power + design[n, _LOG2_PRECISION], 60.0)
    for n in range(len(design)):
        weights[n] = exp2(weights[n])
    for n in range(len(design)):
        weights[n] *= present[n]
        work[n] = weights[n] * (logs[n] - work[n])
    _project(design, 0, work, step)
    _project(design, _PRODUCTS, weights, normal)
    factorise(normal, factor, UNKNOWNS)
    solve(factor, step, UNKNOWNS)
    inflation = as_lanes(0.0)
    for p in range(UNKNOWNS):
        fit[p] += step[p]
        latest = normal[at(p, p)] * factor[at(p, p)] * factor[at(p, p)]
        inflation = where(latest < inflation, inflation, latest)
    return 1.0 / inflation


@inline
def weigh_residuals(design: np.ndarray, logs: Lanes, weights: Lanes, fit: Lanes, residuals: Lanes) -> None:
    """Fill in each residual times the root of its weight, which gives them all the same variance."""
    for n in range(len(design)):
        residuals[n] = sqrt(weights[n]) * (logs[n] - predict(design, n, fit))


@inline
def residual_variance(design: np.ndarray, logs: Lanes, present: Lanes, weights: Lanes, fit: Lanes) -> Lanes:
    """The unbiased variance of the weighted residuals; NaN where no sample is spare."""
    squares = as_lanes(0.0)
    for n in range(len(design)):
        residual = logs[n] - predict(design, n, fit)
        squares += weights[n] * residual * residual
    spare = spare_samples(design, present)
    return where(spare > 0.0, squares / spare, np.nan)
