"""Most clinical scans are zero-filled, which makes edges ring and neighbours' noise alike."""

import numpy as np
import pytest
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.motion import ONE_THREAD, prepare

from dti_uncertainty.phantoms.adversities import zero_filled
from dti_uncertainty.phantoms.heart import S0
from dti_uncertainty.phantoms.signal import attenuation, cylinder, scan_of, spiral_scheme
from dti_uncertainty.preparation.frames import motion_notice, window


def imaged(clean, scheme, mask, sigma, factor):
    scan = scan_of(zero_filled(clean, sigma, np.random.default_rng(0), factor), scheme)
    return scan, mask.repeat(factor, axis=0).repeat(factor, axis=1)


@pytest.mark.parametrize(("factor", "radius"), [(1, 11), (2, 11), (3, 6)])
def test_ringing_and_noise_in_even_tissue_are_not_taken_for_motion(factor, radius):
    scheme, distance = spiral_scheme(20, 800, references=2), np.hypot(*np.indices((40, 40, 1))[:2] - 19.5)
    clean = (distance < 14.5)[..., None] * attenuation(cylinder(1.2e-3, 0.5, np.eye(3)[0]), scheme)
    scan, mask = imaged(clean, scheme, distance < radius, 1 / 60, factor)
    assert motion_notice(scan, mask, ONE_THREAD) is None
    assert prepare(scan, mask).scan is scan


@pytest.fixture(scope="module")
def clean_heart():
    return in_vivo_heart((40, 40, 1), snr=np.inf, voxel=2.7, seed=1)


@pytest.mark.parametrize("factor", [2, 3])
def test_a_heart_is_left_alone_if_still_and_aligned_if_not(clean_heart, factor, monkeypatch):
    (still, wall), (moving, _) = (
        imaged(scan.data, scan.schemes[0], clean_heart.wall, S0 / 10, factor)
        for scan in (clean_heart.still, clean_heart.scan)
    )
    assert motion_notice(still, wall, ONE_THREAD) is None and prepare(still, wall).scan is still
    assert motion_notice(moving, wall, ONE_THREAD)

    def error(prepared):
        return np.sqrt(np.mean((prepared.shifts / factor - clean_heart.shifts) ** 2))

    prepared = prepare(moving, wall)
    assert error(prepared) < 0.16 and prepared.deformation.any()
    assert np.array_equal(prepared.rejected, clean_heart.corrupted)
    monkeypatch.setattr(window, "MIN_DETAIL", {})  # as if the small voxels had been acquired
    assert error(prepare(scan_of(moving.data, moving.schemes[0]), wall)) > 1.2 * error(prepared)
