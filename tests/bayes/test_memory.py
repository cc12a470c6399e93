"""What a run reuses from the last, and that its results are those of a fresh run."""

from dataclasses import replace

import numpy as np
import pytest
from small_scans import uniform_scan

import dti_uncertainty as dti
from dti_uncertainty.protocols.voxels import kept as voxel_memory
from dti_uncertainty.protocols.voxels import maps

SCAN = uniform_scan((8, 6, 2), snr=15)
LABELS = np.zeros(SCAN.shape, np.int32)
LABELS[:3], LABELS[5:, :4] = 1, 2


@pytest.fixture
def run(monkeypatch):
    """Runs that share a memory. Each is checked against a fresh run, and gives the number of voxels sampled."""
    control, sampled, sample = dti.Control(memory={}), [], maps.sample_posterior

    def counting(signals, *arguments, **options):
        sampled.append(signals.shape[1])
        return sample(signals, *arguments, **options)

    def run_again(labels=LABELS, scan=SCAN, **settings):
        fresh = dti.predict_bias(scan, labels, dti.BiasSettings(**settings))
        sampled.clear()
        found = dti.predict_bias(scan, labels, dti.BiasSettings(**settings), control=control)
        for name, values in fresh.maps.items():
            np.testing.assert_array_equal(found.maps[name], values)
        assert found.tables["regions"].equals(fresh.tables["regions"])
        np.testing.assert_array_equal(found.replicates["regions"], fresh.replicates["regions"])
        return sum(sampled)

    monkeypatch.setattr(maps, "sample_posterior", counting)
    return run_again


def test_a_new_protocol_or_more_averages_reuse_the_posteriors(run):
    assert [run(), run(direction="x"), run(averages=64), run(seed=1)] == [60, 0, 0, 60]


def test_only_a_strokes_new_voxels_are_sampled(run):
    painted, erased = LABELS.copy(), LABELS * (np.arange(2) == 0)
    painted[2:5, 2, 1] = 2
    assert [run(), run(painted), run(erased), run(painted), run(painted, direction="z")] == [60, 2, 0, 0, 0]


def test_a_new_tolerance_samples_nothing_even_with_no_room(run, monkeypatch):
    monkeypatch.setattr(voxel_memory, "MAX_KEPT_BYTES", 10 * 128_000)
    assert [run(), run(tolerance=7.77), run(direction="x"), run(direction="y")] == [60, 0, 50, 50]
    elsewhere = (LABELS == 0) & (np.arange(8) == 4)[:, None, None] & (np.arange(2) == 0)
    assert [run(elsewhere), run(elsewhere, direction="x")] == [6, 0]


def test_other_images_or_frames_are_sampled_afresh(run):
    assert [run(), run(b_max=700), run(scan=replace(SCAN, data=SCAN.data + 1), b_max=700)] == [60, 60, 60]
