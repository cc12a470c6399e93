"""Simulated voxels and measures of agreement, for the sampler's tests and benchmarks."""

from collections.abc import Sequence

import numpy as np

from dti_uncertainty.bayes.chains import Posterior
from dti_uncertainty.bayes.posterior import LOG_MD, LOG_S0, LOG_SIGMA, PARAMETERS, SHAPE
from dti_uncertainty.bayes.sampler import sample_posterior
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.core.scheme import UNIT, Scheme
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, random_axes

PAPER = paper_scheme()
MATRIX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def simulate(
    snr: float, fa: float, md: float, voxels: int, scheme: Scheme = PAPER, seed: int = 0
) -> np.ndarray:
    """Signals (volumes, voxels) of randomly turned cylinders, with MD in 10⁻³ mm²/s and σ = 1."""
    rng = np.random.default_rng(seed)
    return add_noise(snr * attenuation(cylinder(md * UNIT, fa, random_axes(voxels, rng)), scheme), 1.0, rng).T


def sample(
    signals: np.ndarray, scheme: Scheme = PAPER, seed: int = 0, draws: int = 4000, scale: float | None = None
) -> Posterior:
    return sample_posterior(signals, scheme, np.arange(signals.shape[1]), draws, seed, Control(), scale)


def draws_of(posterior: Posterior) -> np.ndarray:
    """(voxels, draws, parameters)."""
    return np.moveaxis(posterior.chains, 2, -1).reshape(len(posterior.chains), -1, PARAMETERS)


def tensors_of(theta: np.ndarray) -> np.ndarray:
    """D (..., 6) in 10⁻³ mm²/s, from parameters (..., 8)."""
    across, along, xy, xz, yz = np.moveaxis(theta[..., SHAPE : SHAPE + 5], -1, 0)
    shape = np.stack([1 + across - along, 1 - across - along, 1 + 2 * along, xy, xz, yz], axis=-1)
    return np.exp(theta[..., LOG_MD, None]) * shape


def modelled_signals(theta: np.ndarray, scheme: Scheme) -> np.ndarray:
    return np.exp(theta[..., LOG_S0, None]) * attenuation(tensors_of(theta) * UNIT, scheme)


def systematic_bias(theta: np.ndarray) -> np.ndarray:
    """In per cent, for the direction (1, 1, 1)."""
    return -200 / 3 * theta[..., SHAPE + 2 : SHAPE + 5].sum(axis=-1)


def quantities(theta: np.ndarray) -> np.ndarray:
    """The systematic bias, log MD, log S0 and log σ, along the last axis."""
    return np.stack([systematic_bias(theta), *(theta[..., p] for p in (LOG_MD, LOG_S0, LOG_SIGMA))], axis=-1)


def agreement(draws: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How far one voxel's draws (draws, quantities) are from a reference's.

    The rows are the distance between the medians in SDs, and the ratios of the 95% widths and of the SDs.
    """
    (low, median, high), (true_low, true_median, true_high) = (
        np.percentile(values, [2.5, 50, 97.5], axis=0) for values in (draws, reference)
    )
    sd, true_sd = draws.std(axis=0, dtype=float), reference.std(axis=0, dtype=float)
    return np.array(
        [abs(median - true_median) / true_sd, (high - low) / (true_high - true_low), sd / true_sd]
    )


def effective_size(means: Sequence[np.ndarray], variances: Sequence[np.ndarray]) -> np.ndarray:
    """From the means and variances (runs, voxels, ...) of runs with different seeds; a harmonic mean over voxels."""
    return 1 / np.mean(np.var(means, axis=0, ddof=1) / np.mean(variances, axis=0), axis=0)
