"""The log posterior against scipy, and the block sampler against emcee's stock moves."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.truths.posteriors import (
    MATRIX,
    PAPER,
    agreement,
    draws_of,
    effective_size,
    modelled_signals,
    quantities,
    sample,
    simulate,
    tensors_of,
)
from scipy import stats
from scipy.special import i0e

from dti_uncertainty.bayes import move, proposal, sampler
from dti_uncertainty.bayes.backend import BlockBackend
from dti_uncertainty.bayes.diagnostics import MAX_RHAT, MIN_ESS, diagnose
from dti_uncertainty.bayes.move import GROUPS, WALKERS
from dti_uncertainty.bayes.posterior import LOG_MD, LOG_S0, LOG_SIGMA, PARAMETERS, Target, to_parameters
from dti_uncertainty.bayes.reference import reference_chain
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.errors import CancelledError, InputError
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import spiral_scheme

LONG = spiral_scheme(37, 800, 3)  # whose draws are not thinned


def plain_log_posterior(theta, signals, rician=True):
    """For parameters (draws, 8) and one voxel's signals."""
    measured, modelled = signals / signals.max(), modelled_signals(theta, PAPER)
    sigma = np.exp(theta[:, LOG_SIGMA, None])
    likelihood = stats.norm.logpdf(measured, modelled, sigma)
    if rician:  # stats.rice.logpdf underflows in the tails
        likelihood += np.log(i0e(measured * modelled / sigma**2) * measured / sigma)
    prior = stats.norm.logpdf(theta[:, [LOG_SIGMA, LOG_MD, LOG_S0]], [-3, 0, 0], [2, 1, 2])
    valid = np.linalg.eigvalsh(tensors_of(theta)[:, MATRIX])[:, 0] > 0
    return np.where(valid, likelihood.sum(axis=1) + prior.sum(axis=1), -np.inf)


@pytest.mark.parametrize("snr", [0, 5, 20, 200])
def test_log_posterior_matches_scipy(snr):
    signals = simulate(snr, 0.5, 1.0, 1)
    theta = draws_of(sample(signals))[0, :320].astype(float)
    theta[::10, 4] = 2.0
    found, expected = Target(signals, PAPER, rooted=False)(theta), plain_log_posterior(theta, signals[:, 0])
    valid = np.isfinite(expected)
    assert valid.sum() == 288
    assert (found[~valid] == -np.inf).all()
    assert np.ptp(found[valid] - expected[valid]) < 0.005
    assert np.ptp(found[valid] - plain_log_posterior(theta[valid], signals[:, 0], rician=False)) > 0.005


def test_root_coordinates_carry_their_jacobian():
    def parameters_of(root):
        matrix = tensors_of(root)[:, MATRIX] * np.exp(-0.5 * root[:, LOG_MD, None, None])
        tensor = matrix @ matrix
        md = np.trace(tensor, axis1=1, axis2=2) / 3
        (xx, xy, xz), (_, yy, yz), (_, _, zz) = tensor.transpose(1, 2, 0) / md
        return np.column_stack([root[:, 0], np.log(md), (xx - yy) / 2, (zz - 1) / 2, xy, xz, yz, root[:, 7]])

    root = np.random.default_rng(0).uniform(-0.2, 0.2, (64, PARAMETERS))
    slopes = [(parameters_of(root + step) - parameters_of(root - step)) / 2e-6 for step in 1e-6 * np.eye(8)]
    jacobian = np.linalg.slogdet(np.stack(slopes, axis=1))[1]
    signals = simulate(5, 0.5, 1.0, 1)
    added = Target(signals, PAPER, rooted=True)(root) - Target(signals, PAPER, rooted=False)(
        parameters_of(root)
    )
    assert np.ptp(added - jacobian) < 1e-3 < np.ptp(added)
    walkers = np.ascontiguousarray(root.T, np.float32).reshape(PARAMETERS, 4, 16)
    to_parameters(walkers)
    np.testing.assert_allclose(walkers.reshape(PARAMETERS, -1).T, parameters_of(root), atol=1e-5)


@pytest.mark.parametrize(
    ("snr", "fa", "scheme", "steps"),
    [(30, 0.5, PAPER, 500), (20, 1.0, PAPER, 800), (5, 0.5, PAPER, 3000), (15, 0.5, LONG, 500)],
)
def test_block_sampler_agrees_with_stock_emcee(snr, fa, scheme, steps):
    signals = simulate(snr, fa, 1.0, 3, scheme)
    references = [
        quantities(reference_chain(voxel, scheme, steps, 0)[::5]).reshape(-1, 4) for voxel in signals.T
    ]

    def agrees(posterior, narrowing=1.0):
        draws = quantities(draws_of(posterior))
        medians = np.median(draws, axis=1, keepdims=True)
        pairs = zip(medians + narrowing * (draws - medians), references * 8, strict=True)
        shift, width, _ = np.mean([agreement(*pair) for pair in pairs], axis=0)
        return (shift < 0.1).all() and (abs(width - 1) < 0.05).all()

    posterior = sample(np.tile(signals, 8), scheme)
    assert posterior.converged.all()
    assert agrees(posterior)
    assert not agrees(posterior, narrowing=0.9)


def test_a_signal_that_decays_into_the_noise_keeps_its_long_tail(monkeypatch):
    signals = simulate(10, 0.5, 2.0, 32, LONG)

    def widths():
        low, high = np.percentile(quantities(draws_of(sample(signals, LONG))), [2.5, 97.5], axis=1)
        return high - low

    found = widths()
    monkeypatch.setattr(proposal, "MIN_SNR", 0)
    hasty = widths()
    monkeypatch.setattr(proposal, "MIN_SNR", np.inf)
    monkeypatch.setattr(sampler, "THOROUGH", sampler.THOROUGH + 2)
    of_long_run = widths()
    assert abs((found / of_long_run).mean(axis=0) - 1).max() < 0.05 < 1 - (hasty / of_long_run)[:, 1].mean()


@pytest.mark.parametrize(("snr", "fa"), [(30, 0.5), (20, 1.0), (5, 0.5)])
def test_reported_effective_size_matches_runs_with_other_seeds(snr, fa):
    signals = simulate(snr, fa, 1.0, 32)
    runs = [sample(signals, seed=seed) for seed in range(12)]
    means, variances = ([f(draws_of(run), axis=1, dtype=float) for run in runs] for f in (np.mean, np.var))
    measured = 1 / np.mean(1 / effective_size(means, variances))
    reported = 1 / np.mean([1 / run.ess for run in runs])
    assert 0.85 < measured / reported < 1.15
    assert measured / 4000 < 0.85  # the count of draws would not do


def test_the_papers_grid_converges():
    anisotropies = (-(0.5**0.5), -0.5, 0, 0.5, 0.5**0.5, 0.75**0.5, 1)
    for snr in (5, 10, 15, 20, 30, 50):
        cells = [(fa, md) for fa in anisotropies for md in (0.5, 1, 1.5, 2)]
        posterior = sample(np.hstack([simulate(snr, *cell, 4, seed=n) for n, cell in enumerate(cells)]))
        assert posterior.ess.min() >= 1000
        assert posterior.rhat.max() < 1.02
        tensors = tensors_of(draws_of(posterior)[:, ::40].astype(float))
        assert np.linalg.eigvalsh(tensors[..., MATRIX]).min() > -1e-5


@pytest.mark.parametrize(
    ("snr", "md", "scheme", "voxels"),
    [
        pytest.param(0, 1, PAPER, 64, id="background"),
        pytest.param(20, 1, spiral_scheme(7, 800), 64, id="8 volumes"),
        pytest.param(20, 1, spiral_scheme(270, 1000, 30), 8, id="300 volumes"),
        pytest.param(10, 3, spiral_scheme(30, 1000), 32, id="fluid at the noise floor"),
        pytest.param(1000, 1, PAPER, 32, id="SNR 1000"),
    ],
)
def test_awkward_voxels_converge(snr, md, scheme, voxels):
    assert sample(simulate(snr, 0.3, md, voxels, scheme), scheme).converged.all()


def test_draws_depend_only_on_data_key_and_seed():
    signals = np.hstack([simulate(snr, 0.7, 1.5, 6) for snr in (0, 5, 15, 50)])
    signals[:, 3] = 0
    keys = np.arange(24) + 100

    def chains(part, seed=0, offset=0):
        return sampler.sample_posterior(
            signals[:, part], PAPER, keys[part] + offset, 2000, seed, Control()
        ).chains

    whole = chains(slice(None))
    parts = [[7], [23, 0, 3, 12], list(range(5, 22))]
    with ThreadPoolExecutor(3) as pool:
        for part, found in zip(parts, pool.map(chains, parts), strict=True):
            np.testing.assert_array_equal(found, whole[part])
    assert not np.array_equal(chains([7], seed=1), whole[[7]])
    assert not np.array_equal(chains([7], offset=1), whole[[7]])


def test_scaling_the_signal_changes_nothing():
    signals = simulate(15, 0.5, 1.0, 4)
    plain, scaled = sample(signals), sample(signals * 2.0**-40)
    np.testing.assert_array_equal(plain.chains, scaled.chains)
    np.testing.assert_array_equal(plain.scale * 2.0**-40, scaled.scale)


def test_missing_samples_are_left_out():
    signals, missing = simulate(20, 0.5, 1.0, 16), [1, 8, 9, 16]
    kept = np.delete(np.arange(len(PAPER)), missing)
    expected = quantities(
        draws_of(sample(signals[kept], Scheme(PAPER.bvals[kept], PAPER.bvecs[kept]), seed=1))
    )

    def measures(values):
        signals[missing] = np.array(values)[:, None]
        pairs = zip(quantities(draws_of(sample(signals))), expected, strict=True)
        return np.mean([agreement(*pair) for pair in pairs], axis=0)

    shift, width, _ = measures([0, -3, np.nan, np.inf])
    assert (shift < 0.1).all()
    assert (abs(width - 1) < 0.05).all()
    assert (measures([1e-3] * 4)[0] > 0.1).all()


def test_voxels_with_too_few_samples_are_nan():
    signals = simulate(20, 0.5, 1.0, 5)
    signals[:, 0] = 0
    signals[7:, 1] = np.nan  # none to spare
    signals[::6, 2] = 0  # five directions
    signals[8:, 3] = 0
    posterior = sample(signals)
    assert posterior.converged.tolist() == [False, False, False, True, True]
    assert np.isnan(posterior.chains[:3]).all()
    assert np.isnan(posterior.ess[:3]).all()
    with pytest.raises(InputError, match="7 usable samples"):
        reference_chain(signals[:, 1], PAPER, 10, 0)


def test_too_little_effort_is_flagged(monkeypatch):
    signals = simulate(5, 1.0, 2.0, 16)
    assert sample(signals, draws=2000).converged.all()
    monkeypatch.setattr(proposal, "MIN_LOG_ODDS", np.inf)
    monkeypatch.setattr(sampler, "EFFORTS", (*sampler.EFFORTS[: sampler.THOROUGH], sampler.Effort(1, 2, 1)))
    assert not sample(signals, draws=2000).converged.any()


def test_diagnostics_on_known_chains():
    noise = np.random.default_rng(0).standard_normal((25, PARAMETERS, GROUPS, 16), np.float32)
    correlated, stuck, drifting = noise.copy(), noise.copy(), noise.copy()
    for step in range(1, 25):
        correlated[step] = 0.5 * correlated[step - 1] + 0.75**0.5 * noise[step]
    stuck[:, :, 0, 0] = 6
    drifting[12:] += 0.5
    ess, rhat = diagnose(np.stack([noise, correlated, stuck, drifting]), np.arange(4))
    exact = WALKERS * 25**2 / (0.5 ** abs(np.subtract.outer(range(25), range(25)))).sum()
    np.testing.assert_allclose(ess[:2].mean(axis=1), [4000, exact], rtol=0.1)
    assert rhat[0].max() < MAX_RHAT < rhat[3].min()
    assert ess[2].max() < MIN_ESS


def test_cancel_stops_within_a_round(monkeypatch):
    control, moved, one_round = Control(), [], move._round

    def move_and_cancel(voxels, *arguments):
        one_round(voxels, *arguments)
        control.cancel.set()
        moved.append(len(voxels))

    monkeypatch.setattr(move, "_round", move_and_cancel)
    scheme = spiral_scheme(270, 1000, 30)
    with pytest.raises(CancelledError):
        sampler.sample_posterior(
            simulate(20, 0.5, 1.0, 128, scheme), scheme, np.arange(128), 4000, 0, control
        )
    assert len(moved) == 1
    assert moved[0] < 128


def test_emcee_stores_the_draws_with_their_true_acceptance(monkeypatch):
    """With one sweep from draw to draw, a walker has moved exactly when its proposal was accepted."""
    saved, save_step = [], BlockBackend.save_step

    def note_backend(backend, *arguments):
        saved.append(backend)
        save_step(backend, *arguments)

    monkeypatch.setattr(BlockBackend, "save_step", note_backend)
    posterior = sample(simulate(50, 0.3, 1.0, 3, LONG), LONG, draws=32_000)
    assert len(saved) == 200
    chain = saved[-1].get_chain().reshape(200, WALKERS, 3, PARAMETERS)
    np.testing.assert_array_equal(chain[:, :, 1].reshape(-1, PARAMETERS), draws_of(posterior)[1])
    moves = np.diff(chain, axis=0).any(axis=-1).sum(axis=0).T
    unseen = np.round(200 * posterior.acceptance) - moves  # the first draw's move has none before it
    assert set(np.unique(unseen)) == {0, 1}
    assert 0.5 < posterior.acceptance.mean() < 0.9


def test_reference_chain_follows_its_seed():
    signals = simulate(20, 0.5, 1.0, 1)[:, 0]
    first, again, other = (reference_chain(signals, PAPER, 5, seed) for seed in (0, 0, 1))
    assert first.shape == (5, 256, PARAMETERS)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
