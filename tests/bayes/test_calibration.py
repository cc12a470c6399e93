"""Simulation-based calibration (Talts et al., 2018): a truth drawn from the prior has a uniform rank in its posterior."""

import numpy as np
import pytest
from harness.truths.posteriors import (
    MATRIX,
    PAPER,
    draws_of,
    modelled_signals,
    sample,
    systematic_bias,
    tensors_of,
)
from scipy import stats

from dti_uncertainty.bayes.posterior import LOG_SIGMA
from dti_uncertainty.phantoms.signal import spiral_scheme

DATA_SETS = 1536
LEVEL = 0.001  # for each of the 11 quantities


def prior_draws(rng):
    """Shapes are drawn evenly from a box that holds all the valid ones, and the invalid ones dropped."""
    count = 100_000
    shapes = rng.uniform([-1.5, -0.5, -1.5, -1.5, -1.5], [1.5, 1.0, 1.5, 1.5, 1.5], (count, 5))
    theta = np.column_stack(
        [rng.normal(-3, 2, count), rng.normal(0, 1, count), shapes, rng.normal(0, 2, count)]
    )
    return theta[np.linalg.eigvalsh(tensors_of(theta)[:, MATRIX])[:, 0] > 0]


def data_sets(scheme, rng):
    """Truths and their signals. The rule that keeps them looks at the data alone, which leaves each posterior as it is."""
    theta = prior_draws(rng)
    clean = modelled_signals(theta, scheme)
    real, imaginary = np.exp(theta[:, LOG_SIGMA, None]) * rng.standard_normal((2, *clean.shape))
    signals = np.hypot(clean + real, imaginary)
    residuals = np.linalg.lstsq(scheme.design, np.log(signals).T)[1]
    kept = np.flatnonzero(residuals > 1e-5)[:DATA_SETS]  # beyond SNR 1000 or so, no scanner goes
    assert len(kept) == DATA_SETS
    return theta[kept], signals[kept].T


def checked_quantities(theta):
    """The parameters, and what mixes them: the bias, the shape's determinant and its squared norm."""
    xx, yy, zz, xy, xz, yz = np.moveaxis(tensors_of(theta) * np.exp(-theta[..., 1:2]), -1, 0)
    determinant = xx * yy * zz + 2 * xy * xz * yz - xx * yz**2 - yy * xz**2 - zz * xy**2
    norm = xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)
    return np.dstack([theta, systematic_bias(theta), determinant, norm])


def uniformity(truths, draws):
    """Each quantity's p-value, from ranks in bins that single out the tails beyond a 95% interval."""
    ranks = (draws < truths).mean(axis=1)
    edges = np.array([0, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 1])
    counts = np.array([np.histogram(column, edges)[0] for column in ranks.T])
    return stats.chisquare(counts, np.diff(edges) * len(ranks), axis=1).pvalue


@pytest.mark.parametrize("scheme", [PAPER, spiral_scheme(8, 800)], ids=["the paper's scheme", "9 volumes"])
def test_truths_from_the_prior_have_uniform_ranks(scheme):
    theta, signals = data_sets(scheme, np.random.default_rng(0))
    blocks = [sample(block, scheme, seed, scale=1.0) for seed, block in enumerate(np.hsplit(signals, 12))]
    assert np.mean([block.converged for block in blocks]) > 0.995
    truths = checked_quantities(theta[:, None])
    draws = np.vstack([checked_quantities(draws_of(block)[:, ::3]) for block in blocks])
    assert uniformity(truths, draws).min() > LEVEL

    medians = np.median(draws, axis=1, keepdims=True)
    assert uniformity(truths, medians + 0.8 * (draws - medians)).max() < LEVEL
    assert uniformity(truths, draws + 0.25 * draws.std(axis=1, keepdims=True)).max() < LEVEL
