"""Where the walkers start: the weighted fit's own sampling distribution, moved inside the prior."""

import numpy as np

from ..core.scheme import UNKNOWNS
from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    exp,
    inline,
    kernel,
    local,
    log,
    maximum,
    minimum,
    sqrt,
    view,
    where,
)
from ..lanes.cholesky import factorise, solve_upper
from ..lanes.random import NORMAL, UNIFORM, pick
from ..tensor.algebra import load, positive_part, shifted, trace
from ..tensor.regression import PACKED, count, regress, residual_variance, take_logs
from .posterior import LOG_S0, LOG_SIGMA, PARAMETERS, Target, set_root
from .proposal import COMPONENTS, MOMENTS, SIZE, centre_on, observe, refit

ROUNDS = 2  # of draws, to fit the first proposal


def start(target: Target, streams: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Walkers (voxels, parameters, groups, 16) in root coordinates, and proposals with one component each."""
    walkers, mixtures = (
        allocate(len(streams), PARAMETERS, count // WIDTH),
        allocate(len(streams), COMPONENTS, SIZE),
    )
    _scatter(target.design, target.signals, streams, allocate(4, len(target.design)), walkers, mixtures)
    return walkers, mixtures


@kernel
def _scatter(
    design: np.ndarray,
    signals: np.ndarray,
    streams: np.ndarray,
    work: np.ndarray,
    walkers: np.ndarray,
    mixtures: np.ndarray,
) -> None:
    """Fill in each voxel's walkers and the first component of its proposal; NaN where no sample is spare."""
    measured, logs, present, weights = view(work)[0], view(work)[1], view(work)[2], view(work)[3]
    fit, normal, factor, root = local(UNKNOWNS), local(PACKED), local(PACKED), local(PARAMETERS)
    groups = walkers.shape[2]
    for v in range(len(signals)):
        for n in range(len(design)):
            measured[n] = signals[v, n]
        log_peak = log(take_logs(measured, logs, present))
        regress(design, logs, present, weights, measured, fit, normal)
        factorise(normal, factor, UNKNOWNS)
        variance = residual_variance(design, logs, present, weights, fit)
        log_sigma = where(variance < np.inf, 0.5 * log(variance + 1e-12), np.nan)
        spare = count(present) - UNKNOWNS
        component, moments = view(mixtures)[v, 0], local(MOMENTS)
        for turn in range(ROUNDS * groups):
            _draw_near(fit, factor, log_sigma, spare, streams[v], root)
            root[LOG_S0] += log_peak
            root[LOG_SIGMA] += log_peak
            if turn == 0:
                centre_on(component, root)
            observe(component, root, 1.0, moments)
            for p in range(PARAMETERS):
                view(walkers)[v, p, turn % groups] = root[p]
        refit(component, moments, 0.0)


@inline
def _draw_near(
    fit: Lanes, factor: Lanes, log_sigma: Lanes, spare: Lanes, stream: np.ndarray, root: Lanes
) -> None:
    z = local(PARAMETERS)
    for p in range(PARAMETERS):
        z[p] = pick(NORMAL, stream)
    root[LOG_SIGMA] = log_sigma + 0.5 / spare + z[7] / sqrt(2.0 * spare - 1.0)
    solve_upper(factor, z, UNKNOWNS)
    for p in range(UNKNOWNS):
        z[p] = fit[p] + exp(root[LOG_SIGMA]) * z[p]
    root[LOG_S0] = minimum(maximum(z[6], -4.0), 4.0)
    # Reflect a tensor into the cone of valid ones, and keep it clear of the surface.
    inside = positive_part(load(z))
    for p in range(6):
        z[p] = 2.0 * inside[p] - z[p]
    set_root(root, shifted(load(z), -1e-3 * trace(load(z)) * pick(UNIFORM, stream) - 1e-6))
