from dataclasses import replace

import numpy as np
import pytest
from harness.phantoms.motion import moving_heart
from harness.truths.motion import (
    BOTH,
    MILDEST,
    SURROUNDINGS,
    denoised,
    error_over_spread,
    prepare,
    segment_errors,
    shift_error,
    still_repeats,
    verdicts,
    with_data,
)
from scipy import ndimage

from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.preparation.frames import offsets
from dti_uncertainty.preparation.frames.shifting import moved_back


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SURROUNDINGS)))
def test_every_segment_matches_the_still_scan(seed, name):
    heart = moving_heart(seed=seed, **SURROUNDINGS[name])
    prepared = prepare(heart.scan, heart.wall)
    md, fa = segment_errors(prepared.scan, heart)
    assert md < 0.03 and fa < 0.03
    assert shift_error(prepared, heart) < 0.1
    for half_done in (heart.scan, prepare(heart.scan, heart.wall, reject=False).scan):
        md, fa = segment_errors(half_done, heart)
        assert md > 0.03 and fa > 0.03


def test_frames_that_press_on_the_chest_wall_are_aligned_as_well_as_others(breathing, monkeypatch):
    def error():
        errors = prepare(replace(breathing.scan), breathing.wall).shifts - breathing.shifts
        return abs(errors[breathing.shifts[..., 1] < -1.5, 1].mean())

    assert error() < 0.1
    monkeypatch.setattr(offsets, "USUAL_MISFIT", np.inf)
    assert error() > 0.13


def test_the_mildest_dropouts_are_rejected_and_clean_frames_kept():
    hearts = [moving_heart((56, 48, 3), seed=seed, dropout_rate=0.12, **BOTH, **MILDEST) for seed in range(4)]
    found, lost = verdicts(hearts)
    assert found.size > 80 and found.mean() >= 0.95 and lost.mean() < 0.01
    assert verdicts(hearts, align=False)[0].mean() < 0.95


def test_standard_errors_of_still_scans_match_the_spread():
    scans, segments = still_repeats(30, **BOTH)
    assert (
        abs(error_over_spread([prepare(scan, segments).scan for scan in scans], segments)[0] - 1).max() < 0.08
    )
    assert error_over_spread([denoised(scan) for scan in scans[:6]], segments)[0].max() < 0.92


def test_a_lone_jump_is_undone_exactly():
    phantom = heart_phantom((68, 60, 1))
    data = phantom.scan.data.copy()
    data[..., 5] = np.roll(data[..., 5], (7, -4), axis=(0, 1))
    prepared = prepare(with_data(phantom.scan, data), phantom.labels)
    assert prepared.shifts[0, 5] == pytest.approx([7, -4], abs=0.1)
    assert not prepared.rejected.any()
    wall = phantom.labels > 0
    assert abs(prepared.scan.data - phantom.scan.data)[wall, 5].mean() < 2
    assert abs(data - phantom.scan.data)[wall, 5].mean() > 20


def test_shifting_keeps_the_noise_whole_and_white():
    noise = np.random.default_rng(0).normal(100, 1, (200, 64, 63)).astype(np.float32)
    moved = moved_back(noise, np.full((200, 2), 0.5))[:, 2:-2, 2:-2] - 100
    assert moved.std() == pytest.approx(1, abs=0.02)
    assert abs((moved[:, 1:] * moved[:, :-1]).mean()) < 0.02
    assert ndimage.shift(noise, (0, 0.5, 0.5), order=1, mode="nearest").std() < 0.6
