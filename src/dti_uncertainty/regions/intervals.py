"""From the scatter of a region's fitted means to that of its true ones, through its match.

Near FA 0 the fitted FA hardly follows the true one, so the true one's interval is wider, and lopsided.
"""

from typing import NamedTuple

import numpy as np

from .matching import IS_NOISE, ISOTROPIC, SOLVED, Match, excess_of, measures_from, solve, statistics_of
from .tissue import FA_SQUARED, IS_FA, IS_MD, MEAN_MD, MODE, measures_of_spectra, spectra_of


class Errors(NamedTuple):
    """Arrays (regions, ..., measures), in the kernels' unit. `down` and `up` lead to the interval's ends."""

    replicates: np.ndarray
    down: np.ndarray
    up: np.ndarray


def _typical_excess(parameters: np.ndarray) -> np.ndarray:
    md, fa_squared, mode = (parameters[..., n].astype(np.float32) for n in (MEAN_MD, FA_SQUARED, MODE))
    return excess_of(measures_of_spectra(spectra_of(md, np.sqrt(fa_squared), mode)))


def true_means(match: Match, shifts: np.ndarray) -> np.ndarray:
    """The true means if the fitted ones, and last the log of the noise, lay off by `shifts` (regions, cases, measures + 1)."""
    simulated, start = match.simulated[:, None], match.parameters[:, None, :SOLVED]
    signs = np.sign(simulated)
    fitted = signs * np.maximum(signs * (simulated + excess_of(shifts[..., :IS_NOISE])), 0)
    statistics = statistics_of(simulated, np.zeros(simulated.shape[:2]))
    parameters = solve(
        match.slopes, match.parameters, statistics_of(fitted, shifts[..., IS_NOISE]) - statistics
    )
    expected = (statistics + (parameters - start) @ match.slopes.swapaxes(1, 2))[..., :IS_NOISE].clip(0)
    explained = signs * np.sqrt(expected)
    explained[..., IS_MD] = expected[..., IS_MD]
    excess = match.excess[:, None] + _typical_excess(parameters) - _typical_excess(start) + fitted - explained
    return measures_from(signs * np.maximum(signs * excess, 0))


def errors_of(match: Match, shifts: np.ndarray, t: np.ndarray) -> Errors:
    """`shifts` are the bootstrap's, with a mean of zero. `t` (regions, measures) is Student's.

    An interval's ends are the true means at the likeliest shift of t standard errors, either way.
    """
    replicates = true_means(match, shifts)
    centred = replicates - replicates.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred**2).sum(axis=1) * (shifts.shape[1] - 1))
    reach = centred.swapaxes(1, 2) @ shifts * (t / np.maximum(spread, 1e-30))[..., None]
    low, high = (np.diagonal(true_means(match, side * reach), axis1=1, axis2=2) for side in (-1, 1))
    # If the tissue may be isotropic, each measure may be whatever the interval of MD then makes it.
    may_be_isotropic = low[:, IS_FA, None] <= 0
    low = np.where(may_be_isotropic, np.minimum(low, low[:, IS_MD, None] * ISOTROPIC), low)
    high = np.where(may_be_isotropic, np.maximum(high, high[:, IS_MD, None] * ISOTROPIC), high)
    estimate = measures_from(match.excess)
    return Errors(replicates, (estimate - low).clip(0), (high - estimate).clip(0))


def floor_shifts(match: Match) -> np.ndarray:
    """The shifts (regions, 3, measures + 1) of a floor that is lower by its doubt, higher by it, and at its highest.

    A floor that is higher explains more of the fitted means, as if they lay that much the other way.
    """
    effects = np.stack([match.floor_effect, -match.floor_effect, -match.highest_floor_effect], axis=1)
    simulated = match.simulated[:, None]
    excess = np.sign(simulated) * np.sqrt((simulated**2 + effects[..., :IS_NOISE]).clip(0)) - simulated
    excess[..., IS_MD] = effects[..., IS_MD]
    return np.concatenate([measures_from(excess), effects[..., IS_NOISE:]], axis=-1)
