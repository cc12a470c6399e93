"""What the noise floor does to the log of an image, from which a scanner computes its ADC.

In units of σ, a magnitude of the signal a is M = √((a + z)² + χ²), where χ² has as many degrees of freedom as the
floor's height (see `noise.floor`). So M² / 2 is a Poisson mixture of gamma variables, and its moments are sums.
"""

from functools import lru_cache

import numpy as np
from scipy.special import digamma, gammaln, polygamma

STEP = 0.04
LOG_SNRS = np.arange(-12, 12, STEP)
MOST_SUMMED_SNR = 30.0  # above this, the sums' first terms in 1 / a² are enough
_COUNTS = np.arange(700)  # of the Poisson variable, whose mean is a² / 2


@lru_cache(maxsize=16)
def _moments(height: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """At `LOG_SNRS`: E log M − log a, var log M, log E M − log a, and var M / (E M)²."""
    log_snr = LOG_SNRS[np.exp(LOG_SNRS) < MOST_SUMMED_SNR]
    rate, shape = np.exp(2 * log_snr)[:, None] / 2, (height + 1) / 2 + _COUNTS
    chances = np.exp(_COUNTS * np.log(rate) - rate - gammaln(_COUNTS + 1))
    logs = 0.5 * (np.log(2) + digamma(shape))
    mean_log = chances @ logs
    log_variance = chances @ (0.25 * polygamma(1, shape) + logs**2) - mean_log**2
    mean = chances @ (2**0.5 * np.exp(gammaln(shape + 0.5) - gammaln(shape)))
    relative_variance = (2 * rate[:, 0] + height + 1) / mean**2 - 1
    small = np.exp(-2 * LOG_SNRS[len(log_snr) :])
    return (
        np.append(mean_log - log_snr, (height - 1) / 2 * small),
        np.append(log_variance, small),
        np.append(np.log(mean) - log_snr, height / 2 * small),
        np.append(relative_variance, small),
    )


@lru_cache(maxsize=256)
def _lifts(height: float, averages: int) -> np.ndarray:
    """A series in 1 / averages that is exact for one image and for very many, and within 0.003 between."""
    of_one, _, of_many, relative_variance = _moments(height)
    first_order = -relative_variance / 2
    return of_many + first_order / averages + (of_one - of_many - first_order) / averages**2


def lift(log_snr: np.ndarray, height: float, averages: int = 1) -> np.ndarray:
    """How far the log of a mean of magnitudes lies above the log of their signal, on average."""
    table = _lifts(height, averages)
    # The table's steps are even, so this is several times quicker than `np.interp`.
    places = ((log_snr - LOG_SNRS[0]) / STEP).clip(0, len(table) - 2)
    steps = places.astype(np.intp)
    return table.take(steps) + (places - steps) * np.diff(table).take(steps)


def response(log_snr: np.ndarray, height: float) -> np.ndarray:
    """The share of a change in the log signal that the mean log magnitude shows: 1 when clear of the floor."""
    return np.interp(log_snr, LOG_SNRS, 1 + np.gradient(_lifts(height, 1), LOG_SNRS))


def log_variance(log_snr: np.ndarray, height: float) -> np.ndarray:
    """The variance of the log of one magnitude."""
    return np.interp(log_snr, LOG_SNRS, _moments(height)[1])
