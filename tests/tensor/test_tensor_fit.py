from dataclasses import replace

import numpy as np
import pytest
from harness.plain_maps import plain_maps
from scipy.spatial.transform import Rotation
from small_scans import with_samples
from tensor.plain_fit import (
    COLUMNS,
    ROWS,
    SCHEME,
    as_matrices,
    constrained_fit,
    everywhere,
    free_fit,
    measures,
    noisy_scan,
    noisy_signals,
    scan_with_slice_tables,
)  # fmt: skip

from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.directions import DIRECTIONS
from dti_uncertainty.core.presets import paper_scheme, scheme_of
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import attenuation, cylinder, random_axes, scan_of, spiral_scheme
from dti_uncertainty.tensor.estimators import OLS, WLS, FitSettings
from dti_uncertainty.tensor.voxels import first_eigenvectors, fit_voxels, measures_of

SCHEMES = {
    "7 volumes": scheme_of(DIRECTIONS["six"], (0, 800)),
    "no b = 0": paper_scheme(),
    "22 volumes": SCHEME,
    "300 volumes": spiral_scheme(290, 1500, references=10),
}


def md_and_fa(tensors):
    found = measures_of(tensors)
    return found["md"], found["fa"]


def fitted(signals, scheme=SCHEME, weighted=True, **options):
    return 1e3 * fit_voxels(signals.T, scheme, WLS if weighted else OLS, **options).tensor.T


def maps_of(scan, threads=1):
    return plain_maps(scan, everywhere(scan), FitSettings(), Control(threads))


@pytest.mark.parametrize("name", SCHEMES)
def test_both_estimators_agree_with_dipy(name):
    from dipy.reconst.dti import TensorModel

    scheme = SCHEMES[name]
    signals = noisy_signals(203, scheme, snr=40)
    table = scan_of(signals[:, None, None], scheme).gradient_table()
    wls, ols = (TensorModel(table, fit_method=method).fit(signals) for method in ("WLS", "OLS"))
    for theirs, estimator in ((wls, WLS), (ols, OLS)):
        ours = fit_voxels(signals.T, scheme, estimator).tensor
        np.testing.assert_allclose(as_matrices(ours.T), theirs.quadratic_form, atol=1e-8)
        md, fa = md_and_fa(ours)
        np.testing.assert_allclose(md, theirs.md, rtol=1e-5)
        np.testing.assert_allclose(fa, theirs.fa, atol=1e-5)
        assert abs((first_eigenvectors(ours).T * theirs.evecs[..., 0]).sum(axis=1)).min() > 1 - 1e-5
    assert len(scheme) == 7 or abs(wls.quadratic_form - ols.quadratic_form).max() > 1e-6


def test_noiseless_signals_give_back_tensor_and_s0():
    tensors = cylinder(1.5e-3, 0.7, random_axes(20, np.random.default_rng(0)))
    fit = fit_voxels(321 * attenuation(tensors, SCHEME).T, SCHEME)
    np.testing.assert_allclose(fit.tensor.T, tensors, atol=3e-9)
    np.testing.assert_allclose(fit.s0, 321, rtol=1e-5)


def test_the_noise_estimate_is_unbiased():
    noise = fit_voxels(noisy_signals(4000, snr=25).T, SCHEME).noise
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(("md", "fa", "snr"), [(1e-3, 0.98, 12), (3e-5, 0.3, 10), (1e-3, 0.3, 0.01)])
def test_the_constrained_fit_is_the_optimisers(md, fa, snr, weighted):
    signals = noisy_signals(200, snr=snr, fa=fa, md=md)
    ours, free = fitted(signals, weighted=weighted), fitted(signals, weighted=weighted, constrained=False)
    values, vectors = np.linalg.eigh(as_matrices(free))
    inside = values[:, 0] > 0
    np.testing.assert_array_equal(ours[inside], free[inside])
    assert np.linalg.eigvalsh(as_matrices(ours)).min() > -1e-4
    chosen = np.flatnonzero(~inside)[:8]
    best = np.array([constrained_fit(signal, SCHEME, weighted) for signal in signals[chosen]])
    np.testing.assert_allclose(ours[chosen], best, atol=5e-4)
    clipped = ((vectors * values.clip(0)[:, None]) @ vectors.mT)[:, ROWS, COLUMNS]
    assert abs(clipped[chosen] - best).max() > 5e-3


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("value", [0, -5, np.nan, np.inf, -np.inf])
def test_a_missing_sample_is_left_out_of_its_voxel_only(value, weighted):
    signals = noisy_signals(2 * len(SCHEME))
    expected = free_fit(signals, SCHEME, weighted)[0][:, :6]
    for n in range(len(SCHEME)):
        rest = np.arange(len(SCHEME)) != n
        scheme = Scheme(SCHEME.bvals[rest], SCHEME.bvecs[rest])
        expected[2 * n], signals[2 * n, n] = free_fit(signals[2 * n, rest], scheme, weighted)[0][:6], value
    np.testing.assert_allclose(fitted(signals, weighted=weighted), expected, atol=2e-5)


def test_voxels_with_too_few_samples_are_nan_and_counted():
    scan = noisy_scan()
    scan = with_samples(
        scan, (np.s_[0, 0, 0], 0), (np.s_[1, 0, 0, 6:], 0), (np.s_[2, 0, 0, :2], 0), (np.s_[3, 0, 0, 5], 0)
    )
    result = maps_of(scan)
    for image in result.maps.values():
        assert np.unique(np.argwhere(np.isnan(image))[:, :3], axis=0).tolist() == [
            [i, 0, 0] for i in range(3)
        ]
    assert "left out in 4 voxels" in result.notices[0] and "in 3 voxels" in result.notices[1]


def test_a_constant_signal_has_no_diffusion():
    md, fa = md_and_fa(fit_voxels(np.full((len(SCHEME), 1), 4095.0), SCHEME).tensor)
    assert md == 0 and fa == 0


def test_each_slice_uses_its_own_table():
    scan, slices = scan_with_slice_tables()
    tensors = 1e3 * maps_of(scan).maps["tensor"]
    for k, alone in enumerate(slices):
        expected = free_fit(alone.data[:, :, 0], alone.schemes[0])[0][..., :6]
        np.testing.assert_allclose(tensors[:, :, k], expected, atol=2e-5)
    shared = maps_of(scan_of(scan.data, scan.schemes[0])).maps["tensor"]
    assert abs(1e3 * shared - tensors)[:, :, 1:].max() > 0.1


@pytest.mark.parametrize(("fa", "tolerance"), [(0.4, 2e-5), (0.98, 1e-3)], ids=["free", "constrained"])
def test_the_fit_turns_with_the_directions_and_ignores_scale_and_volume_order(fa, tolerance):
    signals, turn = noisy_signals(100, snr=15, fa=fa), Rotation.random(random_state=1).as_matrix()
    tensors, order = fitted(signals), np.random.default_rng(0).permutation(len(SCHEME))
    turned = as_matrices(fitted(signals, Scheme(SCHEME.bvals, SCHEME.bvecs @ turn.T)))
    np.testing.assert_allclose(turned, turn @ as_matrices(tensors) @ turn.T, atol=tolerance)
    shuffled = fitted(signals[:, order], Scheme(SCHEME.bvals[order], SCHEME.bvecs[order]))
    for same in (shuffled, fitted(signals * 1e-25), fitted(signals * 1e25)):
        np.testing.assert_allclose(same, tensors, atol=tolerance)


def test_maps_depend_on_neither_storage_order_nor_threads():
    scan = noisy_scan((9, 7, 12), fa=0.9, snr=12)
    tensors = maps_of(scan).maps["tensor"]
    np.testing.assert_array_equal(maps_of(scan, threads=2).maps["tensor"], tensors)
    turned = replace(scan, data=np.ascontiguousarray(scan.data[::-1].swapaxes(0, 1)))
    np.testing.assert_array_equal(maps_of(turned).maps["tensor"].swapaxes(0, 1)[::-1], tensors)


@pytest.mark.parametrize("fa", [1, 0.5, 0.02, -0.02, -0.7])
def test_measures_of_prolate_and_oblate_tensors(fa):
    axes = np.vstack([np.eye(3), random_axes(50, np.random.default_rng(0))])
    tensors = cylinder(1e-3, fa, axes)
    np.testing.assert_allclose(md_and_fa(tensors.T), measures(tensors), rtol=1e-4)
    if fa > 0:
        np.testing.assert_allclose(abs((first_eigenvectors(tensors.T).T * axes).sum(axis=1)), 1, atol=1e-5)
