import subprocess
import sys

import numpy as np
import pytest
from harness.phantoms.motion import moving_heart
from harness.truths.motion import BOTH, ONE_SLICE, ONE_THREAD, prepare, with_data

from dti_uncertainty.io.masks.matching import load_mask
from dti_uncertainty.io.scans.load import load_scan
from dti_uncertainty.phantoms.body import body_phantom
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.preparation.frames import motion_notice
from dti_uncertainty.preparation.frames.shifting import moved_back
from dti_uncertainty.tensor.foreground import as_labels


def notice(scan, mask=None):
    return motion_notice(scan, as_labels(scan, mask), ONE_THREAD)


def test_a_breathing_heart_gets_the_offer_until_it_is_prepared(breathing):
    assert "--align --reject" in notice(breathing.scan, breathing.wall)
    assert notice(breathing.scan)
    assert notice(prepare(breathing.scan, breathing.wall).scan, breathing.wall) is None
    assert notice(breathing.still, breathing.wall) is None


@pytest.mark.parametrize(
    "options",
    [
        {"shift": 0, "dropout_rate": 0.1},
        {"shift": 0.7, "dropout_rate": 0},
        {"shift": 4, "dropout_rate": 0, "scheme": spiral_scheme(6, 500)},
    ],
    ids=["dropouts", "slight shifts", "large shifts of seven volumes"],
)
def test_either_fault_alone_is_noticed(options):
    heart = moving_heart(ONE_SLICE, **BOTH, **options)
    assert notice(heart.scan, heart.wall)


@pytest.mark.parametrize("make", [heart_phantom, body_phantom])
@pytest.mark.parametrize("snr", [8.0, 1000.0])
def test_still_phantoms_get_none(make, snr):
    phantom = make(snr=snr)
    for mask in (None, phantom.labels, phantom.labels == phantom.labels.max()):
        assert notice(phantom.scan, mask) is None


def test_small_masks_beside_stronger_edges_get_none_and_move_nothing():
    phantom = heart_phantom((68, 60, 1))
    for i, j in np.ndindex(4, 4):
        square = np.zeros(phantom.scan.shape, bool)
        square[16 * i : 16 * i + 16, 16 * j : 16 * j + 16] = True
        assert notice(phantom.scan, square) is None
        assert prepare(phantom.scan, square).scan is phantom.scan


def test_eddy_currents_are_not_taken_for_motion():
    phantom = heart_phantom((68, 60, 1))
    frames, along_gradient = phantom.scan.data[:, :, 0].transpose(2, 0, 1), 1.5 * phantom.scan.bvecs[0, :, :2]

    def notice_after(shifts):
        data = moved_back(frames, shifts).transpose(1, 2, 0)[:, :, None]
        return notice(with_data(phantom.scan, data), phantom.labels)

    assert notice_after(along_gradient) is None
    assert notice_after(np.random.default_rng(0).permutation(along_gradient))


def test_tiny_scans_and_empty_masks_get_none(breathing):
    assert notice(with_data(breathing.scan, breathing.scan.data[20:28, 20:28]), np.ones((8, 8, 2))) is None
    assert motion_notice(breathing.scan, np.zeros(breathing.scan.shape), ONE_THREAD) is None


def test_the_notice_imports_nothing_heavy():
    code = (
        "import sys\n"
        "from dti_uncertainty.preparation.frames import motion_notice\n"
        "from dti_uncertainty.core.blocks import Control\n"
        "from dti_uncertainty.phantoms.heart import heart_phantom\n"
        "phantom = heart_phantom((68, 60, 1))\n"
        "motion_notice(phantom.scan, phantom.labels, Control())\n"
        "assert not {'scipy', 'skimage', 'pandas', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_real_scans_that_lay_still_get_none(real_data):
    leg = load_scan(real_data / "leg-muscle")
    assert notice(leg, load_mask(real_data / "leg-muscle" / "labels.nii.gz", leg)[0]) is None
    assert notice(leg) is None
    assert notice(load_scan(real_data / "siemens-dicom")) is None
