"""Fat at the image's edge, whole numbers, and gains that vary within a frame or settle. The scans are simulated here."""

import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from noise_controls import floor_of, without_source
from scipy.ndimage import gaussian_filter

import dti_uncertainty as dti
from dti_uncertainty.noise import floor, frames, levels
from dti_uncertainty.noise.model import noise_of

EIGENVALUES = np.array([1.9e-3, 1.1e-3, 0.9e-3])
MD = EIGENVALUES.mean()
LABELS = np.pad(
    np.kron(np.arange(1, 129).reshape(8, 8, 2), np.ones((8, 8, 1), int)), ((12, 12), (0, 0), (0, 0))
)
BODY = (LABELS > 0)[..., None]
DIRECTIONS = np.random.default_rng(0).normal(size=(24, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


def acquire(references=2, snr=25, outside=0.0, gains=1.0, coils=1, averages=1, store=np.asarray, seed=1):
    """`averages` are complex, and of the weighted images alone."""
    b, rng = np.repeat([0.0, 700], [references, len(DIRECTIONS)]), np.random.default_rng(seed)
    directions = np.vstack([np.zeros((references, 3)), DIRECTIONS])
    signal = gains * np.where(BODY, snr * np.exp(-b * (directions**2 @ EIGENVALUES)), outside)
    noise = rng.normal(size=(2 * coils, *signal.shape)) / np.where(b > 0, averages**0.5, 1)
    noise[0] += signal
    table = gradient_table(b, bvecs=directions, b0_threshold=0)
    return dti.scan_from_arrays(store(np.linalg.norm(noise, axis=0)), np.diag([-2.0, 2, 5, 1]), table)


def smooth_field(images, width, seed=2):
    field = gaussian_filter(
        np.random.default_rng(seed).normal(size=(*LABELS.shape, images)), (width, width, 0, 0)
    )
    return field / field.std()


def md_rows(scan):
    table = dti.bootstrap_mask(scan, LABELS, dti.BootstrapSettings(replicates=200)).tables["regions"]
    return table.query("metric == 'md'")


def coverage(scan):
    rows = md_rows(scan)
    return np.mean((rows.low <= MD) & (rows.high >= MD))


@pytest.mark.parametrize("fat", [4, 6, 15])
def test_dim_fat_is_not_taken_for_a_high_floor(fat, monkeypatch):
    assert coverage(acquire(outside=fat)) >= 0.92
    monkeypatch.setattr(floor, "_agreement", lambda *measured: 1.0)
    assert coverage(acquire(outside=fat)) < 0.5


def test_fat_with_less_noise_than_the_body_is_known_by_its_texture():
    def quieter(images):
        return images * np.where(BODY, 1, 0.7)

    assert not floor_of(acquire(outside=6 * np.exp(0.2 * smooth_field(1, 1.5)), store=quieter)).is_measured
    assert floor_of(acquire(outside=6, store=quieter)).is_measured


@pytest.mark.parametrize(("coils", "snr"), [(4, 25), (4, 8), (4, 3), (32, 50), (32, 10)])
def test_the_floor_of_many_coils_is_measured_however_near_the_tissue_lies(coils, snr):
    found = floor_of(acquire(snr=snr, coils=coils))
    assert found.is_measured and abs(found.height - (2 * coils - 1)) < found.doubt


def test_air_that_a_coils_shading_dims_still_bounds_the_floor():
    i, j = np.indices(LABELS.shape[:2])[..., None, None] / 32 - 1
    scan = acquire(snr=60, coils=32, store=lambda images: images / (1 + 2 * (i**2 + j**2)))
    assert floor_of(scan).air == "unconfirmed" and floor_of(scan).highest > 63 and coverage(scan) >= 0.92


@pytest.mark.parametrize("scale", [1, 0.37])
def test_zeros_from_rounding_are_air_and_those_from_a_threshold_are_not(scale):
    rounded = acquire(references=1, averages=4, store=lambda images: scale * np.round(3 * images))
    assert floor_of(rounded).is_measured
    assert levels.measure_noise_levels(rounded)[0, 0] == pytest.approx(2, rel=0.08)
    cut = acquire(store=lambda images: scale * np.round(10 * images) * (images > 1))
    assert not floor_of(cut).is_measured


def test_the_real_brain_shows_its_air(real_data):
    assert floor_of(dti.load_scan(real_data / "siemens-dicom")) == floor.Floor(1.0)


def test_texture_and_turning_fibres_do_not_hide_unequal_averages():
    texture, turns = 1 + 0.15 * smooth_field(1, 1), smooth_field(1, 2, seed=3)
    gains = texture * np.exp(0.1 * turns * np.r_[0, 0, 0, DIRECTIONS[:, 0] * DIRECTIONS[:, 1]] * 3)
    scan = acquire(3, snr=60, gains=gains, averages=4, store=lambda images: images * BODY)
    assert levels.measure_noise_levels(scan)[0, 0] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("references", [1, 2])
def test_intervals_allow_for_gains_that_vary_within_a_frame(references, monkeypatch):
    def covered():
        fields = (smooth_field(references + 24, 5, seed) for seed in range(3))
        return np.mean([coverage(acquire(references, gains=1 + 0.03 * field)) for field in fields])

    assert covered() >= 0.92
    without_source(monkeypatch, "patches")
    assert covered() < 0.88


def test_noise_and_the_gains_of_whole_or_weighted_frames_are_no_local_flicker():
    of_weighted = 1 + 0.03 * smooth_field(26, 5) * (np.arange(26) >= 2)
    of_frames = np.random.default_rng(0).normal(1, 0.03, 26)
    scans = [acquire(gains=gains, seed=seed) for gains in (1.0, of_weighted, of_frames) for seed in range(4)]
    assert not any(noise_of(scan).patch_variance for scan in scans)


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
def test_local_flicker_is_measured_whatever_the_scale_and_storage_order(scale):
    gains = 1 + 0.03 * smooth_field(27, 6)
    for turn in (np.asarray, lambda images: images[::-1].swapaxes(0, 1)):
        scan = acquire(3, gains=gains, store=lambda images, turn=turn: scale * turn(images))
        true = turn(gains[12:-12, :, :, :3])
        true = true - true.mean(axis=(0, 1))
        true -= true.mean(axis=-1, keepdims=True)
        covariance = (true[:-1, :-1] * true[1:, 1:]).sum(axis=-1).mean() / 2  # of close voxels
        assert noise_of(scan).patch_variance == pytest.approx(covariance, rel=0.15)


def test_intervals_allow_for_a_gain_that_settles(monkeypatch):
    def settling():
        return acquire(3, snr=50, gains=1 + 0.04 * np.exp(-np.arange(27) / 5))

    assert coverage(settling()) >= 0.92
    monkeypatch.setattr(frames, "WARM_UPS", ())
    assert coverage(settling()) < 0.7


@pytest.mark.parametrize(("coils", "top"), [(1, 2400), (4, 1200)])
def test_the_noise_floor_is_no_bend_in_the_decay(coils, top):
    b, rng = np.repeat([0.0, top / 2, top], [3, 24, 24]), np.random.default_rng(0)
    directions = np.vstack([np.zeros((3, 3)), DIRECTIONS, DIRECTIONS])
    noise = rng.normal(size=(2 * coils, *LABELS.shape, len(b)))
    noise[0] += BODY * 20 * np.exp(-b * (directions**2 @ EIGENVALUES))
    table = gradient_table(b, bvecs=directions, b0_threshold=0)
    scan = dti.scan_from_arrays(np.linalg.norm(noise, axis=0), np.eye(4), table)
    assert "bent-decay" not in [notice.code for notice in dti.fit_tensors(scan, LABELS > 0).notices]
