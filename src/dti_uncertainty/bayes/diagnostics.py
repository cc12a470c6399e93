"""Convergence measures made for many short chains."""

import numpy as np

from ..lanes import WIDTH, as_lanes, kernel, lane_sum, local, prefetch, view
from .move import GROUPS, WALKERS
from .posterior import PARAMETERS

MIN_ESS = 1000.0  # which leaves a median a Monte Carlo error of 0.04 SD
MAX_RHAT = 1.02  # the means of the chains' halves then scatter by under 0.2 SD
_SUMS = PARAMETERS * GROUPS


def has_converged(ess: np.ndarray, rhat: np.ndarray) -> np.ndarray:
    """For each voxel, from its parameters' diagnostics (voxels, parameters)."""
    return (ess.min(axis=1) >= MIN_ESS) & (rhat.max(axis=1) < MAX_RHAT)


def drift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The largest shift of a parameter's mean, in SDs, between two sets of walkers (voxels, parameters, ...)."""
    moments = np.empty((2, *before.shape[:2]))
    _shifts_and_variances(np.ascontiguousarray(before), np.ascontiguousarray(after), moments)
    with np.errstate(all="ignore"):
        return (abs(moments[0]) / np.sqrt(moments[1])).max(axis=1)


@kernel
def _shifts_and_variances(before: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(after)):
        for p in range(PARAMETERS):
            earlier, walkers = view(before)[v, p], view(after)[v, p]
            origin = lane_sum(walkers[0]) / WIDTH
            shift, total, squares = as_lanes(0.0), as_lanes(0.0), as_lanes(0.0)
            for group in range(GROUPS):
                value = walkers[group] - origin
                shift += walkers[group] - earlier[group]
                total, squares = total + value, squares + value * value
            out[0, v, p] = lane_sum(shift) / WALKERS
            out[1, v, p] = lane_sum(squares) / WALKERS - (lane_sum(total) / WALKERS) ** 2


def diagnose(chains: np.ndarray, voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Effective size and R-hat (voxels, parameters) for some voxels of a block's chains.

    Notes
    -----
    The effective size is the number of walkers × the variance of all draws ÷ the variance of the walkers'
    means, which needs no autocorrelation time. R-hat is the nested one of Margossian et al. (Bayesian
    Analysis, 2025), √(1 + between ÷ within), over 16 superchains each split into an early and a late half.
    """
    variances = np.empty((3, len(voxels), chains.shape[2]))
    _variances(chains, voxels, variances)
    overall, of_walkers, of_halves = variances
    with np.errstate(all="ignore"):
        ess = np.minimum(WALKERS * overall / of_walkers, WALKERS * chains.shape[1])
        return ess, np.sqrt(overall / (overall - of_halves))


@kernel
def _variances(chains: np.ndarray, voxels: np.ndarray, out: np.ndarray) -> None:
    steps = chains.shape[1]
    early = steps // 2
    for v in range(len(voxels)):
        chain, origins = view(chains)[voxels[v]], local(PARAMETERS)
        sums, squares, early_sums = local(_SUMS), local(PARAMETERS), local(PARAMETERS)
        for p in range(PARAMETERS):
            origins[p] = lane_sum(chain[0, p, 0]) / WIDTH
        for step in range(steps):  # outermost, so that memory is read in order
            for p in range(PARAMETERS):
                prefetch(chain[step, p], 2 * PARAMETERS)
                total = as_lanes(0.0)
                for group in range(GROUPS):
                    value = chain[step, p, group] - origins[p]
                    sums[p * GROUPS + group] += value
                    total += value * value
                    if step == early - 1:
                        early_sums[p] += sums[p * GROUPS + group]
                squares[p] += total
        for p in range(PARAMETERS):
            total, walker_squares = as_lanes(0.0), as_lanes(0.0)
            for walkers in sums[p * GROUPS : (p + 1) * GROUPS]:
                total, walker_squares = total + walkers, walker_squares + walkers * walkers
            mean = lane_sum(total) / (steps * WALKERS)
            first = early_sums[p] / (early * GROUPS) - mean
            second = (total - early_sums[p]) / ((steps - early) * GROUPS) - mean
            out[0, v, p] = lane_sum(squares[p]) / (steps * WALKERS) - mean**2
            out[1, v, p] = (lane_sum(walker_squares) / steps**2 - WALKERS * mean**2) / (WALKERS - 1)
            out[2, v, p] = lane_sum(first * first + second * second) / (2 * WIDTH - 1)
