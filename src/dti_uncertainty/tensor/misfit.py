"""Misfit is what the signal holds beyond its model, as from perfusion or crossing fibres. It is not noise.

Residuals are taken about a fit that also has the columns of `Scheme.misfit`. The tensor is still fitted without them.
"""

import numpy as np

from ..core.scheme import UNKNOWNS
from ..lanes import Lanes, as_lanes, inline, local, sqrt, where
from ..lanes.cholesky import factorise, solve
from .regression import PACKED, predict, spare_samples

MIN_NEW_SHARE = (
    1e-3  # of a column's squared length; missing samples can leave it nothing that the design lacks
)


@inline
def remove_misfit(
    design: np.ndarray,
    patterns: np.ndarray,
    weights: Lanes,
    normal: Lanes,
    present: Lanes,
    residuals: Lanes,
    axes: Lanes,
) -> Lanes:
    """Project `Scheme.misfit` out of the weighted residuals. Return their unbiased variance, NaN if no sample is spare.

    `axes` (patterns, volumes) gets the unit vectors that were projected out, or zeros.
    """
    spare = spare_samples(design, present)
    factor, explained = local(PACKED), local(UNKNOWNS)
    if len(patterns):
        factorise(normal, factor, UNKNOWNS)
    for e in range(len(patterns)):
        axis, whole = axes[e], as_lanes(0.0)
        for p in range(UNKNOWNS):
            explained[p] = 0.0
        for n in range(len(design)):
            whole += weights[n] * (patterns[e, n] * patterns[e, n])
            for p in range(UNKNOWNS):
                explained[p] += weights[n] * (patterns[e, n] * design[n, p])
        solve(factor, explained, UNKNOWNS)
        for n in range(len(design)):
            axis[n] = sqrt(weights[n]) * (patterns[e, n] - predict(design, n, explained))
        for earlier in range(e):
            _project_out(axis, axes[earlier])
        new = dot(axis, axis)
        is_used = (new > MIN_NEW_SHARE * whole) & (spare > 1.5)
        for n in range(len(design)):
            axis[n] = where(is_used, axis[n] / sqrt(new), 0.0)
        _project_out(residuals, axis)
        spare -= where(is_used, 1.0, 0.0)
    return where(spare > 0.0, dot(residuals, residuals) / spare, np.nan)


@inline
def dot(first: Lanes, second: Lanes) -> Lanes:
    total = as_lanes(0.0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@inline
def _project_out(vector: Lanes, unit: Lanes) -> None:
    along = dot(vector, unit)
    for n in range(len(vector)):
        vector[n] -= along * unit[n]
