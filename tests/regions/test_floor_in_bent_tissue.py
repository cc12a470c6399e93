"""The floor is judged rightly in tissue that no tensor fits, after resampling, and where shells differ in gain."""

from functools import partial

import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from scipy.ndimage import gaussian_filter

import dti_uncertainty as dti
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.noise import floor, floor_bounds
from dti_uncertainty.noise.model import noise_of
from dti_uncertainty.phantoms.signal import scan_of, spiral_scheme
from dti_uncertainty.tensor import foreground

SIDE, BLOCKS, SLICES, AIR = 12, 4, 2, 16  # each block is a region of one tissue


def shells(*b_values, directions=30):
    parts = [spiral_scheme(directions, b, references=3) for b in b_values]
    return Scheme(np.concatenate([one.bvals for one in parts]), np.concatenate([one.bvecs for one in parts]))


def cosines(scheme, rng):
    axes = rng.standard_normal((BLOCKS, BLOCKS, SLICES, 3))
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True) @ scheme.bvecs.T


def white_matter(scheme, rng):
    """Two bundles, each of sticks and of the space around them."""
    b, squares = scheme.bvals / 1000, np.array([cosines(scheme, rng) ** 2 for _ in range(2)])
    bundles = 0.55 * np.exp(-2.2 * b * squares) + 0.45 * np.exp(-b * (0.6 + 1.1 * squares))
    return 0.8 * bundles[0] + 0.2 * bundles[1]


def perfused(scheme, rng):
    return 0.8 * gaussian(scheme, rng) ** 2 + 0.2 * np.exp(-0.02 * scheme.bvals)


def gaussian(scheme, rng):
    return np.exp(-scheme.bvals / 1000 * (0.55 + 0.75 * cosines(scheme, rng) ** 2))


def four_coils(tissue, scheme, snr, air=0, blur=0.0, gains=1.0, seed=0):
    """The scan, its labels, and each label's MD by dipy's fit to the signal without noise."""
    rng = np.random.default_rng(seed)
    clean = tissue(scheme, rng)
    truth = TensorModel(gradient_table(scheme.bvals, bvecs=scheme.bvecs, b0_threshold=0)).fit(clean).md

    def spread(blocks):
        whole = blocks.repeat(SIDE, 0).repeat(SIDE, 1)
        return np.pad(whole, [(0, air)] + [(0, 0)] * (whole.ndim - 1))

    signal = snr * gains * spread(clean)
    images = np.sqrt(rng.noncentral_chisquare(8, signal**2))
    labels = spread(np.arange(1, truth.size + 1).reshape(truth.shape))
    labels[::SIDE] = labels[SIDE - 1 :: SIDE] = labels[:, ::SIDE] = labels[:, SIDE - 1 :: SIDE] = 0
    return scan_of(gaussian_filter(images, (blur, blur, 0, 0)).astype(np.float32), scheme), labels, truth


def coverage(scan, labels, truth):
    table = dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100)).tables["regions"]
    md = table.query("metric == 'md'")
    return np.mean((md.low <= truth.ravel()) & (truth.ravel() <= md.high))


def test_a_bent_decay_is_not_the_noise_that_the_air_is_held_against(monkeypatch):
    made = partial(four_coils, perfused, shells(200, 400, 800, directions=12), snr=70, air=AIR)
    scan, *rest = made()
    assert foreground.noise_level(scan) == pytest.approx(1, abs=0.05)
    assert noise_of(scan).floor.is_measured and coverage(scan, *rest) >= 0.9
    fit = foreground.fit_voxels
    monkeypatch.setattr(foreground, "fit_voxels", lambda *given, without_misfit, **more: fit(*given, **more))
    assert not noise_of(made()[0]).floor.is_measured


def test_white_matter_at_high_b_does_not_rule_out_the_floor(monkeypatch):
    made = partial(four_coils, white_matter, shells(2000, 2000), snr=25)
    assert coverage(*made()) >= 0.9
    monkeypatch.setattr(floor_bounds, "_hides_the_floor", lambda scan: False)
    assert coverage(*made()) < 0.5


def test_resampling_raises_the_floor_that_is_allowed_for(monkeypatch):
    made = partial(four_coils, gaussian, shells(1000), snr=20, blur=0.55)
    assert coverage(*made()) >= 0.9
    monkeypatch.setattr(floor, "RESAMPLED", 1)
    assert coverage(*made()) < 0.5


def test_zero_filling_does_not():
    scheme, rng = spiral_scheme(30, 1000, references=1), np.random.default_rng(0)
    noise = rng.standard_normal((32, 32, SLICES, len(scheme), 2)) @ [1, 1j]
    filled = np.fft.ifft2(np.fft.fft2(noise, axes=(0, 1)), (64, 64), axes=(0, 1)) * 4
    centred = filled * np.exp(-0.5j * np.pi * np.indices((64, 64)).sum(axis=0))[..., None, None]
    scan = scan_of(abs(20 * np.exp(-0.8e-3 * scheme.bvals) + centred).astype(np.float32), scheme)
    assert noise_of(scan).correlation.max() > 0.55 and noise_of(scan).floor.highest < 8.5


def test_a_shell_that_is_slightly_brighter_does_not_hide_the_floor(monkeypatch):
    scheme = shells(500, 1000)
    made = partial(four_coils, gaussian, scheme, snr=30, gains=np.where(scheme.bvals == 500, 1.005, 1))
    assert coverage(*made()) >= 0.9
    monkeypatch.setattr(floor_bounds, "SHELL_GAIN", 0)
    assert coverage(*made()) < 0.5
