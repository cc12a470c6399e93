"""Replicates and their summaries against plain NumPy, and what they must not depend on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from harness.plain_maps import plain_maps
from scipy import stats
from scipy.spatial.transform import Rotation
from small_scans import with_samples
from tensor.plain_fit import (
    REPEATED,
    SCHEME,
    as_matrices,
    constrained_fit,
    design_of,
    everywhere,
    free_fit,
    measures,
    noisy_scan,
    noisy_signals,
    scan_with_slice_tables,
)  # fmt: skip

from dti_uncertainty.bootstrap.methods import METHODS, BootstrapSettings
from dti_uncertainty.bootstrap.resampler import Resampler, balanced_uniforms
from dti_uncertainty.bootstrap.summaries import error_bars, map_names
from dti_uncertainty.core.blocks import Block, Control
from dti_uncertainty.core.directions import DIRECTIONS
from dti_uncertainty.core.errors import CancelledError, InputError
from dti_uncertainty.core.presets import scheme_of
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.core.signal_models import TENSOR
from dti_uncertainty.lanes import bundle, unbundle
from dti_uncertainty.phantoms.signal import random_axes, scan_of
from dti_uncertainty.regions.labels import bootstrap_labels
from dti_uncertainty.tensor.estimators import ESTIMATORS, FitSettings

NOISE_METHODS = ("residual", "wild", "repetition")
SEVEN = scheme_of(DIRECTIONS["six"], (0, 800))


def run(scan, method, labels=None, threads=1, replicates=200, **options):
    settings = BootstrapSettings(method=method, replicates=replicates, **options)
    return bootstrap_labels(scan, everywhere(scan) if labels is None else labels, settings, Control(threads))


def draws_of(scan, method, allowed=None, replicates=200, **options):
    """Tensors (voxels, 1 + replicates, 6) of the first slice's allowed voxels, in C order."""
    allowed = np.ones(scan.shape[:2], bool) if allowed is None else allowed
    block = Block.of_voxels(*np.nonzero(allowed), 0)
    tensors = Resampler(scan, METHODS[method], replicates, 0, **options)(block, allowed).tensors
    return np.moveaxis(unbundle(tensors, block.size), -1, 0).astype(float)


def roi_signals(image, allowed, i, j, uniforms):
    """Pieciak's resampling of one voxel, as (replicates, volumes)."""
    places = [(i, j), (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)]
    pool = np.array([image[a, b] for a, b in places if np.pad(allowed, 1)[a + 1, b + 1]])
    columns = [values[values > 0] for values in pool.T]
    return np.array(
        [values[(u * len(values)).astype(int)] for values, u in zip(columns, uniforms.T, strict=True)]
    ).T


@pytest.mark.parametrize("estimator", ["wls", "ols"])
def test_roi_replicates_are_refits_of_neighbours_samples(estimator):
    scan, allowed = noisy_scan((6, 5, 1)), np.ones((6, 5), bool)
    allowed[[1, 0, 3, 4], [0, 1, 3, 1]] = False
    scan = with_samples(scan, (np.s_[2, 2, 0, 4], 0), (np.s_[5, 3, 0, 0], 0))
    ours, uniforms = (
        draws_of(scan, "roi", allowed, estimator=ESTIMATORS[estimator]),
        balanced_uniforms(0, 200, len(SCHEME))[0],
    )

    def plain(neighbours):
        signals = [
            roi_signals(scan.data[:, :, 0], neighbours, i, j, uniforms) for i, j in np.argwhere(allowed)
        ]
        return free_fit(signals, SCHEME, estimator == "wls")[0][..., :6]

    np.testing.assert_allclose(ours[:, 1:], plain(allowed), atol=3e-5)
    assert abs(ours[:, 1:] - plain(allowed | True)).max() > 0.1


def test_roi_replicates_are_constrained_like_fits():
    scan, allowed = noisy_scan((5, 4, 1), snr=5, fa=0.9, md=3e-4), np.ones((5, 4), bool)
    ours, uniforms = draws_of(scan, "roi"), balanced_uniforms(0, 200, len(SCHEME))[0]
    assert np.linalg.eigvalsh(as_matrices(ours)).min() > -1e-4
    for v in (0, 7, 19):
        signals = roi_signals(scan.data[:, :, 0], allowed, *divmod(v, 4), uniforms)
        outside = np.flatnonzero(np.linalg.eigvalsh(as_matrices(free_fit(signals, SCHEME)[0]))[:, 0] < 0)
        for r in outside[[0, -1]]:
            np.testing.assert_allclose(ours[v, 1 + r], constrained_fit(signals[r], SCHEME), atol=5e-4)


def test_roi_errors_agree_with_independent_draws():
    scan, allowed = noisy_scan((3, 3, 1)), np.ones((3, 3), bool)
    maps, uniforms = (
        run(scan, "roi", replicates=4000).maps,
        np.random.default_rng(1).random((4000, len(SCHEME))),
    )
    assert maps["pool"][:, :, 0].tolist() == [[3, 4, 3], [4, 5, 4], [3, 4, 3]]
    for i, j in ((1, 1), (0, 1), (2, 2)):
        md, fa = measures(free_fit(roi_signals(scan.data[:, :, 0], allowed, i, j, uniforms), SCHEME)[0])
        assert maps["md_se"][i, j, 0] == pytest.approx(1e-3 * md.std(), rel=0.05)
        assert maps["fa_se"][i, j, 0] == pytest.approx(fa.std(), rel=0.05)


@pytest.mark.parametrize("estimator", ["wls", "ols"])
@pytest.mark.parametrize("method", NOISE_METHODS)
def test_the_variance_of_md_is_the_textbooks(method, estimator):
    """The pooled variance, the HC2 sandwich, and the variance within repeats."""
    scan, design = noisy_scan((20, 1, 1), REPEATED), design_of(REPEATED)
    ours = run(scan, method, replicates=5000, estimator=estimator).maps["md_se"].ravel()
    for signal, se in zip(scan.data[:, 0, 0], ours, strict=True):
        fit, roots = free_fit(signal, REPEATED)
        residuals, inverse = roots * (np.log(signal) - design @ fit), np.linalg.pinv(roots[:, None] * design)
        variances = {
            "residual": (residuals**2).sum() / (len(design) - 7),
            "wild": residuals**2 / (1 - np.diag(roots[:, None] * design @ inverse)),
            "repetition": np.tile(residuals.reshape(3, -1).var(axis=0, ddof=1), 3),
        }
        gains = (inverse if estimator == "wls" else np.linalg.pinv(design) / roots)[:3].mean(axis=0)
        assert se == pytest.approx(1e-3 * np.sqrt((gains**2 * variances[method]).sum()), rel=0.03)


@pytest.mark.parametrize("method", NOISE_METHODS)
def test_the_constraint_moves_only_the_replicates_outside_the_cone(method):
    scan = noisy_scan((7, 3, 1), REPEATED, snr=20, fa=0.92)
    ours, free = draws_of(scan, method), draws_of(scan, method, constrained=False)
    least = np.linalg.eigvalsh(as_matrices(free))[..., 0]
    untouched = (least > 1e-4) & (least[:, :1] > 1e-4)
    assert (least < -1e-2).sum() > 50
    np.testing.assert_array_equal(ours[untouched], free[untouched])
    assert np.linalg.eigvalsh(as_matrices(ours)).min() > -1e-4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fa", [0.05, 0.7])
def test_maps_summarise_the_replicates(method, fa):
    scan = noisy_scan((7, 3, 1), REPEATED, fa=fa)
    maps = {name: image.ravel() for name, image in run(scan, method, replicates=203).maps.items()}
    tensors = draws_of(scan, method, replicates=203)
    fits = plain_maps(scan, everywhere(scan), FitSettings(), Control(1)).maps
    md, anisotropy = measures(tensors)
    for name, values in (("md", 1e-3 * md), ("fa", anisotropy)):
        np.testing.assert_allclose(maps[name], fits[name].ravel(), rtol=1e-5)
        np.testing.assert_allclose(maps[f"{name}_se"], values[:, 1:].std(axis=1, ddof=1), rtol=1e-3)
    np.testing.assert_allclose(maps["fa_bias"], anisotropy[:, 1:].mean(axis=1) - anisotropy[:, 0], atol=1e-5)
    axes = np.linalg.eigh(as_matrices(tensors[:, 1:]))[1][..., -1]
    mean_axes = np.linalg.eigh(axes.mT @ axes)[1][..., -1:]
    angles = np.degrees(np.arccos(abs(axes @ mean_axes)[..., 0].clip(0, 1)))
    expected = np.percentile(angles, 95, axis=1, method="inverted_cdf")
    np.testing.assert_allclose(np.sin(np.radians(maps["cone"])), np.sin(np.radians(expected)), rtol=3e-3)


def test_the_cone_holds_the_true_axis():
    scan = noisy_scan((2000, 1, 1), fa=0.6)
    truth = random_axes(2000, np.random.default_rng(0))
    axes = np.linalg.eigh(as_matrices(free_fit(scan.data[:, 0, 0], SCHEME)[0]))[1][..., -1]
    errors, cones = (
        np.degrees(np.arccos(abs((axes * truth).sum(axis=1)))),
        run(scan, "residual").maps["cone"].ravel(),
    )
    assert np.mean(errors < cones.mean()) == pytest.approx(0.95, abs=0.02)
    assert np.mean(errors < 0.7 * cones.mean()) < 0.85


def test_small_errors_survive_a_large_mean():
    tensors = np.zeros((101, 6, 19), np.float32)
    tensors[:, :3] = 1000 + np.random.default_rng(0).normal(size=(101, 1, 19))
    found = error_bars(
        bundle(tensors.reshape(-1, 19)).reshape(2, 101, 6, -1),
        np.ones((2, 19)),
        np.zeros((4, 19)),
        TENSOR,
        widen=False,
    )
    np.testing.assert_allclose(
        1e3 * found[map_names(TENSOR).index("md_se")],
        tensors[1:, 0].std(axis=0, ddof=1, dtype=float),
        rtol=1e-4,
    )


def test_intervals_use_the_samples_that_a_voxel_has():
    scan = noisy_scan((4, 1, 1))
    scan = with_samples(scan, (np.s_[1, ..., 5:8], 0), (np.s_[2, ..., 3::2], np.nan), (3, 0))
    result = run(scan, "residual")
    md, se, high = (result.maps[name].ravel() for name in ("md", "md_se", "md_high"))
    np.testing.assert_allclose((high - md) / se, stats.t.ppf(0.975, [15, 12, 5, np.nan]), rtol=1e-4)
    assert "in 1 voxel," in result.notices[0] and result.tables["regions"].voxels.eq(3).all()


@pytest.mark.parametrize("method", NOISE_METHODS)
@pytest.mark.parametrize("lost", [[4], [0, 9], [1, 2, 10, 20]], ids=["one", "two references", "four"])
def test_errors_stay_true_with_missing_samples(method, lost):
    scan = noisy_scan((3000, 1, 1), REPEATED)
    scan = with_samples(scan, (np.s_[::2, :, :, lost], 0))
    maps = run(scan, method).maps
    for voxels in (slice(0, None, 2), slice(1, None, 2)):
        assert np.sqrt(np.mean(maps["md_se"][voxels] ** 2)) == pytest.approx(
            maps["md"][voxels].std(), rel=0.07
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_voxel_with_no_fit_has_no_map_at_all(method):
    scan = noisy_scan((3, 3, 1), REPEATED)
    scan = with_samples(scan, (np.s_[1, 1, 0, 4:], 0))
    maps = run(scan, method).maps
    assert all(np.argwhere(np.isnan(maps[name])).tolist() == [[1, 1, 0]] for name in map_names(TENSOR))


@pytest.mark.parametrize("method", ["residual", "wild"])
@pytest.mark.parametrize("extra", [(1, 1, 1), (1, -1, 0.3), (1, 0.3, 0), (1, 0, 0), (1, 2, -3)])
def test_one_spare_volume_is_enough(method, extra):
    maps = run(noisy_scan((2000, 1, 1), scheme_of([*DIRECTIONS["six"], extra], (0, 800))), method).maps
    assert np.sqrt(np.mean(maps["md_se"] ** 2)) == pytest.approx(maps["md"].std(), rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_each_slice_uses_its_own_table(method):
    scan, slices = scan_with_slice_tables()
    maps = run(scan, method, replicates=4000).maps
    for k, alone in enumerate(slices):
        expected = run(alone, method, replicates=4000).maps
        for name, tolerance in (
            ("md", 1e-6),
            ("fa", 1e-6),
            ("md_se", 0.06),
            ("fa_se", 0.06),
            ("md_high", 0.02),
        ):
            np.testing.assert_allclose(maps[name][:, :, k], expected[name][:, :, 0], rtol=tolerance)
    shared = run(scan_of(scan.data, scan.schemes[0]), method).maps
    assert abs(shared["md"] / maps["md"] - 1)[:, :, 1].mean() > 0.1


@pytest.mark.parametrize("method", METHODS)
def test_results_depend_on_the_seed_and_not_on_threads(method):
    scan = noisy_scan((24, 20, 3), REPEATED, snr=12, fa=0.8)
    labels = np.random.default_rng(0).integers(0, 6, scan.shape, np.int32)
    one, two = (run(scan, method, labels, threads, replicates=1000) for threads in (1, 2))
    for name, image in one.maps.items():
        np.testing.assert_array_equal(image, two.maps[name])
        assert image.dtype == np.float32 and image.flags.f_contiguous and np.isnan(image[labels == 0]).all()
    pd.testing.assert_frame_equal(one.tables["regions"], two.tables["regions"], check_exact=True)
    other = run(scan, method, labels, replicates=1000, seed=1).maps["md_se"]
    assert 0 < np.nanmedian(abs(other / one.maps["md_se"] - 1)) < 0.03


@pytest.mark.parametrize("method", METHODS)
def test_results_ignore_rotation_and_scale(method):
    scan = noisy_scan(scheme=REPEATED)
    turned = Scheme(REPEATED.bvals, Rotation.random(random_state=0).apply(REPEATED.bvecs))
    expected = run(scan, method).maps
    for same in (
        scan_of(scan.data, turned),
        *(replace(scan, data=scan.data * scale) for scale in (1e-20, 1e20)),
    ):
        for name, image in run(same, method).maps.items():
            np.testing.assert_allclose(image, expected[name], atol=5e-3 * abs(image).mean(), err_msg=name)


@pytest.mark.parametrize("method", METHODS)
def test_order_of_volumes_or_voxels_changes_only_the_draw(method):
    scan, order = noisy_scan((6, 5, 1), REPEATED), np.random.default_rng(0).permutation(len(REPEATED))
    shuffled = scan_of(scan.data[..., order], Scheme(REPEATED.bvals[order], REPEATED.bvecs[order]))
    mirrored = replace(scan, data=np.ascontiguousarray(scan.data[::-1].swapaxes(0, 1)))
    expected, by_volume, by_voxel = (
        run(each, method, replicates=20_000).maps for each in (scan, shuffled, mirrored)
    )
    for name in ("md_se", "fa_se"):
        np.testing.assert_allclose(by_volume[name], expected[name], rtol=0.05)
        np.testing.assert_allclose(
            by_voxel[name].swapaxes(0, 1)[::-1], expected[name], rtol=0.05 * (method == "roi")
        )


@pytest.mark.parametrize("method", METHODS)
def test_background_is_fitted_but_gets_no_error_bars_and_constant_voxels_get_zero(method):
    signals = noisy_signals((20, 20, 1), REPEATED, snr=0.01)
    signals[0] = signals[1] = signals.max() / 2
    maps = run(scan_of(signals, REPEATED), method).maps
    assert all(np.isfinite(maps[name]).all() for name in ("md", "fa", "ad", "rd"))
    assert not maps["md_se"][0].any() and np.isnan(maps["md_se"][3:]).mean() > 0.8


def test_only_roi_runs_on_seven_volumes():
    scan = noisy_scan(scheme=SEVEN)
    result = run(scan, "roi")
    assert (result.maps["md_se"] > 0).all() and any("no intervals" in notice for notice in result.notices)
    assert result.tables["regions"].se.isna().all() and result.tables["regions"].estimate.notna().all()
    for method in NOISE_METHODS:
        with pytest.raises(InputError, match=r"7 volumes leave no residual.*supports: roi\."):
            run(scan, method)


def test_repetition_needs_repeats():
    assert "only once" in METHODS["repetition"].obstacle(noisy_scan())
    assert METHODS["repetition"].obstacle(noisy_scan(scheme=REPEATED)) is None


def test_progress_is_reported_and_cancel_stops_the_run():
    scan, reports = noisy_scan((4, 4, 5)), []

    def cancel_at_second_block(done, total):
        reports.append((done, total))
        if len(reports) == 2:
            control.cancel.set()

    control = Control(threads=1, progress=cancel_at_second_block)
    with pytest.raises(CancelledError):
        bootstrap_labels(scan, everywhere(scan), BootstrapSettings(), control)
    assert reports == [(16, 80), (32, 80)]
