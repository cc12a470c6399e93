"""Shells with unequal averages, drift and a bright first frame. The scans share no code with the package."""

import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from noise_controls import without_source

import dti_uncertainty as dti
from dti_uncertainty.noise import levels as uneven_noise
from dti_uncertainty.noise import sources
from dti_uncertainty.noise.model import noise_of

EIGENVALUES = np.array([1.6e-3, 1.0e-3, 0.8e-3])
MD = EIGENVALUES.mean()
FA = np.sqrt(1.5) * np.linalg.norm(EIGENVALUES - MD) / np.linalg.norm(EIGENVALUES)
SIX = np.array([[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]]) / np.sqrt(2)
MANY = np.random.default_rng(0).normal(size=(20, 3))
MANY /= np.linalg.norm(MANY, axis=1, keepdims=True)
TWO_SHELLS = np.repeat([50.0, 800], 6), np.vstack([SIX, SIX])
LABELS = np.pad(np.kron(np.arange(1, 50).reshape(7, 7), np.ones((6, 6), int)), 15)[..., None]
QUICK = dti.BootstrapSettings(replicates=200)


def with_references(count):
    return np.repeat([0.0, 800], [count, len(MANY)]), np.vstack([np.zeros((count, 3)), MANY])


def acquire(scheme, averages=(1, 1), magnitudes=True, air=True, gains=1.0, snr=20, scale=1.0):
    (b, directions), rng = scheme, np.random.default_rng(1)
    signal = (LABELS > 0)[..., None] * snr * gains * np.exp(-b * (directions**2 @ EIGENVALUES))
    images = np.empty_like(signal)
    for shell, count in zip(np.unique(b), averages, strict=True):
        real, imaginary = rng.normal(size=(2, count, *signal[..., b == shell].shape))
        each = signal[..., b == shell] + real + 1j * imaginary
        images[..., b == shell] = abs(each).mean(axis=0) if magnitudes else abs(each.mean(axis=0))
    images *= scale * (air | (LABELS > 0))[..., None]
    table = gradient_table(b, bvecs=directions, b0_threshold=0)
    return dti.scan_from_arrays(images, np.diag([-2.0, 2, 5, 1]), table)


def coverage(scan, metric):
    rows = dti.bootstrap_mask(scan, LABELS, QUICK).tables["regions"].query("metric == @metric")
    truth = {"md": MD, "fa": FA}[metric]
    return np.mean((rows.low <= truth) & (truth <= rows.high))


@pytest.mark.parametrize(("magnitudes", "air"), [(True, True), (False, True), (True, False)])
def test_more_averages_at_high_b_leave_fa_right(magnitudes, air, monkeypatch):
    def fa_rows():
        scan = acquire(TWO_SHELLS, (1, 6), magnitudes, air, snr=12)
        return dti.bootstrap_mask(scan, LABELS, QUICK).tables["regions"].query("metric == 'fa'")

    rows = fa_rows()
    assert np.mean((rows.low <= FA) & (rows.high >= FA)) >= 0.9 and abs(rows.estimate.mean() - FA) < 0.015
    monkeypatch.setattr(uneven_noise, "measure_noise_levels", lambda scan: None)
    assert fa_rows().estimate.mean() < FA - 0.05


def test_a_lone_reference_with_fewer_averages_keeps_mds_error_bar(monkeypatch):
    def covered():
        maps = dti.bootstrap_mask(acquire(with_references(1), (1, 4)), LABELS, QUICK).maps
        return np.mean(((maps["md_low"] <= MD) & (maps["md_high"] >= MD))[LABELS > 0])

    assert 0.93 <= covered() <= 0.97
    monkeypatch.setattr(uneven_noise, "measure_noise_levels", lambda scan: None)
    assert covered() < 0.85


def test_the_posterior_weighs_each_shell_by_its_noise(monkeypatch):
    def maps():
        return dti.predict_bias(acquire(TWO_SHELLS, (1, 4)), LABELS * (LABELS <= 6)).maps

    # The tensor's axes are the image's, so the diagonal reads its MD and the true bias is 0.
    found, chosen = maps(), (LABELS > 0) & (LABELS <= 6)
    assert (
        0.92
        <= np.mean(((found["systematic_bias_low"] < 0) & (found["systematic_bias_high"] > 0))[chosen])
        < 1
    )
    monkeypatch.setattr(uneven_noise, "measure_noise_levels", lambda scan: None)
    assert np.nanmean(maps()["systematic_bias_sd"]) > 1.5 * np.nanmean(found["systematic_bias_sd"])


@pytest.mark.parametrize("air", [True, False])
def test_noise_levels_follow_the_averages_whatever_the_scale_and_order(air):
    assert uneven_noise.measure_noise_levels(acquire(TWO_SHELLS, (2, 2), air=air)) is None
    order = np.random.default_rng(0).permutation(12)
    shuffled = tuple(part[order] for part in TWO_SHELLS)
    (levels,) = uneven_noise.measure_noise_levels(acquire(shuffled, (1, 4), air=air, scale=1e-3))
    np.testing.assert_allclose(levels, np.where(shuffled[0] == 50, 2, 1), rtol=0.08)


def test_the_floor_that_averages_could_hide_is_higher():
    even, uneven = (acquire(TWO_SHELLS, averages, air=False, snr=40) for averages in ((1, 1), (1, 4)))
    heights = [dti.fit_tensors(scan, LABELS).tables["regions"].hidden_height[0] for scan in (even, uneven)]
    assert heights[1] > 4 * heights[0]


def test_real_scans_with_equal_averages_have_even_noise_and_no_drift(real_data):
    for path in ("leg-muscle/dwi.nii.gz", "siemens-dicom"):
        scan = dti.load_scan(real_data / path)
        assert uneven_noise.measure_noise_levels(scan) is None and not noise_of(scan).drift.worst.any()


def test_intervals_allow_for_a_drift(monkeypatch):
    scan = acquire(with_references(3), gains=np.linspace(1, 0.95, 23), snr=50)
    assert noise_of(scan).drift.worst[-1] == pytest.approx(-0.05, abs=0.01) and coverage(scan, "md") >= 0.9
    without_source(monkeypatch, "drift")
    assert coverage(scan, "md") < 0.5


def test_flicker_is_no_drift():
    gains = np.random.default_rng(2).normal(1, 0.02, (20, 23))
    assert not any(noise_of(acquire(with_references(3), gains=one)).drift.worst.any() for one in gains)


def test_intervals_allow_for_a_bright_first_frame(monkeypatch):
    first_is_bright = {"scheme": with_references(2), "gains": 1 + 0.15 * (np.arange(22) == 0), "snr": 50}
    assert coverage(acquire(**first_is_bright), "md") >= 0.9
    monkeypatch.setattr(sources, "SOURCES", [])
    assert coverage(acquire(**first_is_bright), "md") < 0.5
