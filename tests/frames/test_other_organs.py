"""Alignment must not take an organ's contrast for motion."""

from dataclasses import replace

import numpy as np
import pytest
from harness.truths.motion import prepare, slice_md
from scipy import ndimage

import dti_uncertainty as dti
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of, spiral_scheme
from dti_uncertainty.preparation.frames import alignment, deformation, priors

GRID = np.indices((56, 56)) - 27.5


def test_the_real_prostate_does_not_follow_its_bladder(real_data, monkeypatch):
    scan = dti.load_scan(real_data / "prostate" / "dwi.nii.gz")
    gland = dti.load_mask(real_data / "prostate" / "gland.nii.gz", scan)[0] > 0

    def largest_change(step):
        mask = np.roll(gland, step, (0, 1))
        prepared = prepare(replace(scan), mask)
        assert np.median(prepared.shifts[:, 56:, 1]) > 2.5  # the gland truly moved, late in the scan
        return abs(slice_md(prepared.scan, mask) / slice_md(scan, mask) - 1).max()

    assert max(map(largest_change, [(0, 0), (-2, -2), (0, -2), (2, 2)])) < 0.05
    monkeypatch.setattr(alignment, "CLEARLY", 0.01)
    assert largest_change((0, -2)) > 0.2


def textured(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(56, 56)), 1.3) / 0.22


def test_references_that_truly_lie_apart_from_all_other_frames_are_brought_back():
    scheme = spiral_scheme(18, 800, references=3)
    organ = ndimage.gaussian_filter((np.hypot(*GRID) < 13) * (1 + 0.15 * textured(0)), 0.6)
    clean = organ[..., None, None] * np.exp(-1.3e-3 * scheme.bvals)
    clean[..., :3] = np.roll(clean[..., :3], 4, axis=1)
    scan = scan_of(add_noise(clean, 0.02, np.random.default_rng(1)), scheme)
    shifts = prepare(scan, np.hypot(*GRID)[..., None] < 12).shifts[0]
    assert shifts[:, 1] == pytest.approx(4 * (scheme.bvals == 0), abs=0.2)


def test_fibres_that_turn_from_voxel_to_voxel_are_no_distortion(monkeypatch):
    """As in a brain. Each direction then has edges of its own."""
    scheme, turn = spiral_scheme(6, 1000, repeats=3), textured(2)
    fibres = np.stack([np.cos(turn), np.sin(turn), 0.5 * textured(3)], axis=-1)
    tensors = cylinder(0.8e-3, 0.7, fibres / np.linalg.norm(fibres, axis=-1, keepdims=True))
    clean = ((np.hypot(*GRID) < 22)[..., None] * attenuation(tensors, scheme))[:, :, None]
    scan = scan_of(add_noise(clean, 0.02, np.random.default_rng(1)), scheme)
    mask = np.hypot(*GRID)[..., None] < 16
    assert not prepare(scan, mask).deformation.any()
    monkeypatch.setattr(priors, "MIN_EVIDENCE", 0)  # so that the correction is tried
    monkeypatch.setattr(deformation, "MIN_FOLLOWED", 0)
    assert prepare(replace(scan), mask).deformation.max() < 0.15
    monkeypatch.setattr(deformation, "CONFIRMED", -np.inf)
    assert prepare(replace(scan), mask).deformation.max() > 0.5


def test_references_in_which_a_lesion_does_not_show_stay_with_their_neighbours(monkeypatch):
    """Its edge shows only when weighted, and a bright vessel lies within the search's reach."""
    scheme, rng = spiral_scheme(12, 800, references=2), np.random.default_rng(0)
    data = np.empty((56, 56, 6, len(scheme)))
    for k, n in np.ndindex(data.shape[2:]):
        x, y = GRID - rng.normal(0, [[[0.3]], [[1.0]]])
        diffusivity = np.where(np.hypot(x - 3, y + 2) < 6, 0.7e-3, 1.3e-3)
        is_vessel = np.hypot(x + 11, y - 6) < 2.5
        decay = np.exp(-scheme.bvals[n] * np.where(is_vessel, 3e-3, diffusivity))
        data[:, :, k, n] = (np.hypot(x, y) < 24) * (1 + is_vessel) * decay
    scan = scan_of(add_noise(ndimage.gaussian_filter(data, 0.5, axes=(0, 1)), 0.04, rng), scheme)
    lesion = np.dstack([np.hypot(GRID[0] - 3, GRID[1] + 2) < 4.5] * 6)

    def largest_error():
        return abs(slice_md(prepare(replace(scan), lesion).scan, lesion) / 0.7e-3 - 1).max()

    assert largest_error() < 0.05
    monkeypatch.setattr(alignment, "RESEMBLES", 0)
    assert largest_error() > 0.1
