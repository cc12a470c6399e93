from dataclasses import replace

import numpy as np
import pytest
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.motion import (
    ONE_THREAD,
    displacement_error,
    error_over_spread,
    prepare,
    segment_errors,
    wall_moves,
    with_data,
)
from scipy.ndimage import map_coordinates

from dti_uncertainty.bootstrap.mask import resample_mask
from dti_uncertainty.bootstrap.methods import BootstrapSettings
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.preparation.frames import deformation

SMALL = (48, 48, 1)


@pytest.fixture(scope="module")
def deforming():
    heart = in_vivo_heart(SMALL, deformation=0.6, seed=7)
    return heart, prepare(heart.scan, heart.wall)


def test_deformation_is_undone_where_a_shift_is_not_enough(deforming):
    heart, prepared = deforming
    moves = wall_moves(prepared, heart)
    assert displacement_error(moves, heart) < 0.15
    assert displacement_error({n: heart.shifts[0, n, :, None] for n in moves}, heart) > 0.25
    md, fa = segment_errors(prepared.scan, heart)
    assert md < 0.04 and fa < 0.03  # with the edge voxels, which the heart would leave out
    assert np.array_equal(prepared.rejected, heart.corrupted)


def test_each_frames_reported_deformation_follows_the_true_one(deforming):
    heart, prepared = deforming
    places, true_sizes = np.array(np.nonzero(heart.wall[..., 0])), []
    for displacement in heart.displacement[0]:
        moves = np.zeros(places.shape)
        for _ in range(4):  # the phantom gives a displacement at the place to which the tissue has moved
            moves = np.array([map_coordinates(along, places + moves, order=1) for along in displacement])
        true_sizes.append(np.sqrt(moves.var(axis=1).sum()))
    assert np.corrcoef(prepared.table().deformation, true_sizes)[0, 1] > 0.9


def test_a_lone_reference_image_is_registered_across_its_contrast():
    hearts = [in_vivo_heart(SMALL, spiral_scheme(30, 500), deformation=0.6, seed=seed) for seed in range(4)]
    found = [displacement_error({0: wall_moves(prepare(h.scan, h.wall), h)[0]}, h) for h in hearts]
    shifted = [displacement_error({0: h.shifts[0, 0, :, None]}, h) for h in hearts]
    assert np.mean(found) < 0.6 * np.mean(shifted)


@pytest.mark.parametrize("snr", [8, 1000])
def test_contrast_is_not_taken_for_deformation(snr):
    heart = in_vivo_heart(SMALL, snr=snr, deformation=0, dropout_rate=0)
    assert prepare(heart.still, heart.wall).scan is heart.still
    assert not prepare(heart.scan, heart.wall).deformation.any()


def test_distortion_that_six_directions_hide_from_the_residuals_is_undone(monkeypatch):
    heart = in_vivo_heart(SMALL, spiral_scheme(6, 600, repeats=6), deformation=0, distortion=0.9, seed=2)
    prepared = prepare(heart.scan, heart.wall)
    assert displacement_error(wall_moves(prepared, heart), heart) < 0.17
    assert max(segment_errors(prepared.scan, heart)) < 0.04
    monkeypatch.setattr(deformation, "MIN_FOLLOWED", np.inf)
    assert max(segment_errors(prepare(replace(heart.scan), heart.wall).scan, heart)) > 0.08


def test_a_distortion_that_the_scan_cannot_confirm_stays_and_widens_the_error_bars(monkeypatch):
    scheme = spiral_scheme(6, 600, repeats=6)
    heart = in_vivo_heart(SMALL, scheme, shift=0, deformation=0, distortion=0.3, dropout_rate=0, seed=2)
    monkeypatch.setattr(deformation, "CONFIRMED", 1)
    scan = prepare(heart.scan, heart.wall).scan
    assert segment_errors(scan, heart)[1] > 0.02
    with_doubt, without = (
        np.nanmedian(
            resample_mask(one, heart.segments, BootstrapSettings(replicates=100), ONE_THREAD)[0].maps["fa_se"]
        )
        for one in (scan, replace(scan, alignment_error=None))
    )
    assert with_doubt > 1.15 * without


def test_the_order_of_frames_and_of_axes_changes_nothing(deforming):
    heart, prepared = deforming
    scan, order = heart.scan, np.random.default_rng(0).permutation(heart.scan.data.shape[3])
    data = scan.data[::-1, :, :, order].swapaxes(0, 1)
    turned = replace(with_data(scan, data), bvals=scan.bvals[:, order], bvecs=scan.bvecs[:, order])
    again = prepare(turned, heart.wall[::-1].swapaxes(0, 1))
    assert again.shifts[..., ::-1] * (-1, 1) == pytest.approx(prepared.shifts[:, order], abs=0.02)
    assert again.deformation == pytest.approx(prepared.deformation[:, order], abs=0.02)


def test_a_finer_image_is_registered_in_bins():
    heart = in_vivo_heart((128, 128, 1), spiral_scheme(12, 500, repeats=2), voxel=0.9, deformation=1.2)
    assert displacement_error(wall_moves(prepare(heart.scan, heart.wall), heart), heart) < 0.3


def test_missing_samples_do_not_spread_when_frames_are_warped(deforming):
    heart, _ = deforming
    data = heart.scan.data.copy()
    data[12:36, 12:36][np.random.default_rng(0).random((24, 24, 1, 75)) < 0.01] = np.nan
    prepared = prepare(with_data(heart.scan, data), heart.wall)
    assert prepared.deformation.any()
    assert np.isnan(prepared.scan.data).sum() == pytest.approx(np.isnan(data).sum(), rel=0.05)


def test_standard_errors_hold_the_error_of_the_alignment():
    hearts = [in_vivo_heart(SMALL, seed=seed, person=1) for seed in range(30)]
    scans = [prepare(heart.scan, heart.wall).scan for heart in hearts]
    ratios = error_over_spread(scans, hearts[0].segments)
    assert (ratios > 0.9).all() and (ratios < 1.15).all(), ratios
    without = error_over_spread([replace(scan, alignment_error=None) for scan in scans], hearts[0].segments)
    assert without[1, 0] < 0.85


def test_more_deformation_than_can_be_undone_gets_a_warning(deforming):
    heart = in_vivo_heart(SMALL, deformation=2.5)
    for prepared, is_warned in ((prepare(heart.scan, heart.wall), True), (deforming[1], False)):
        assert any(notice.code == "deformation" for notice in prepared.scan.notices) == is_warned
