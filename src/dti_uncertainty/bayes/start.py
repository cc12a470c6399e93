"""Where the walkers start: the weighted fit's own sampling distribution, moved inside the prior."""

import numpy as np

from ..core.scheme import UNKNOWNS
from ..lanes import WIDTH, Lanes, exp, inline, kernel, lane_sum, local, log, maximum, minimum, sqrt, view
from ..lanes.cholesky import factorise, solve_upper
from ..lanes.random import normal_pair, uniform
from ..tensor.algebra import load, positive_part, shifted, trace
from ..tensor.regression import PACKED, count, regress, residual_variance, take_logs
from .posterior import LOG_S0, LOG_SIGMA, PARAMETERS, set_tensor
from .proposal import MOMENTS, observe, refit

ROUNDS = 2  # of draws, to fit the first proposal


@kernel
def scatter(
    design: np.ndarray,
    signals: np.ndarray,
    streams: np.ndarray,
    work: np.ndarray,
    walkers: np.ndarray,
    proposals: np.ndarray,
) -> None:
    """Fill in each voxel's walkers and first proposal."""
    measured, logs, present, weights = view(work)[0], view(work)[1], view(work)[2], view(work)[3]
    fit, normal, factor, theta = local(UNKNOWNS), local(PACKED), local(PACKED), local(PARAMETERS)
    groups = walkers.shape[2]
    for v in range(len(signals)):
        for n in range(len(design)):
            measured[n] = signals[v, n]
        log_peak = log(take_logs(measured, logs, present))
        regress(design, logs, present, True, weights, fit, normal)
        factorise(normal, factor, UNKNOWNS)
        log_sigma = 0.5 * log(residual_variance(design, logs, present, weights, fit) + 1e-12)
        spare = count(present) - UNKNOWNS
        proposal, moments = view(proposals)[v], local(MOMENTS)
        for turn in range(ROUNDS * groups):
            _draw_near(fit, factor, log_sigma, spare, view(streams)[v], theta)
            theta[LOG_S0] += log_peak
            theta[LOG_SIGMA] += log_peak
            if turn == 0:
                for p in range(PARAMETERS):
                    proposal[p] = lane_sum(theta[p]) / WIDTH
            observe(proposal, theta, moments)
            for p in range(PARAMETERS):
                view(walkers)[v, p, turn % groups] = theta[p]
        refit(proposal, moments, ROUNDS * groups * WIDTH)


@inline
def _draw_near(
    fit: Lanes, factor: Lanes, log_sigma: Lanes, spare: Lanes, stream: Lanes, theta: Lanes
) -> None:
    z = local(PARAMETERS)
    for pair in range(PARAMETERS // 2):
        z[2 * pair], z[2 * pair + 1] = normal_pair(stream)
    theta[LOG_SIGMA] = log_sigma + 0.5 / spare + z[7] / sqrt(2.0 * spare - 1.0)
    solve_upper(factor, z, UNKNOWNS)
    for p in range(UNKNOWNS):
        z[p] = fit[p] + exp(theta[LOG_SIGMA]) * z[p]
    theta[LOG_S0] = minimum(maximum(z[6], -4.0), 4.0)
    # Reflect a tensor into the cone of valid ones, and keep it clear of the surface.
    inside = positive_part(load(z))
    for p in range(6):
        z[p] = 2.0 * inside[p] - z[p]
    set_tensor(theta, shifted(load(z), -1e-3 * trace(load(z)) * uniform(stream) - 1e-6))
