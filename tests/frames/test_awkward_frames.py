from dataclasses import replace

import numpy as np
import pytest
from harness.phantoms import in_vivo
from harness.phantoms.motion import moving_heart
from harness.truths.motion import BOTH, ONE_SLICE, prepare, shift_error, with_data

from dti_uncertainty.analyses.heart import HeartSettings
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.errors import CancelledError, InputError
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import scan_of, spiral_scheme
from dti_uncertainty.preparation.frames import prepare_frames
from dti_uncertainty.preparation.frames.window import Window


def assert_recovered(prepared, heart):
    assert shift_error(prepared, heart) < 0.1
    assert np.array_equal(prepared.rejected, heart.corrupted)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"snr": 6.0},
        {"snr": np.inf},
        {"smoothing": 1.0},
        {"scheme": spiral_scheme(6, 500)},
        {"shape": (256, 256, 2), "voxel_size": (0.4, 0.4, 8), "scheme": spiral_scheme(20, 1000)},
    ],
    ids=["usual", "noisy", "noiseless", "correlated noise", "seven volumes", "ex vivo"],
)
def test_a_still_scan_comes_out_untouched(options):
    phantom = heart_phantom(**{"shape": (68, 60, 7)} | options)
    prepared = prepare(phantom.scan, phantom.labels)
    assert prepared.scan is phantom.scan
    assert not prepared.shifts.any() and not prepared.rejected.any()


def test_dropouts_alone_leave_the_data_uncopied():
    heart = moving_heart(ONE_SLICE, shift=0, dropout_rate=0.1, **BOTH)
    prepared = prepare(heart.scan, heart.wall)
    assert prepared.scan.data is heart.scan.data
    assert heart.corrupted.any() and np.array_equal(prepared.scan.usable, ~heart.corrupted)


@pytest.mark.parametrize("directions", [6, 7, 9])
def test_few_volumes_are_aligned_and_still_give_a_tensor(directions):
    heart = moving_heart((56, 48, 3), scheme=spiral_scheme(directions, 500), dropout_rate=0.5, **BOTH)
    prepared = prepare(heart.scan, heart.wall)
    assert shift_error(prepared, heart) < 0.15
    prepared.scan.check()


def test_a_wall_at_the_edge_gets_nothing_from_the_far_side(breathing):
    i, j, _ = np.nonzero(breathing.wall)
    crop = np.s_[i.min() :, : j.max() + 1]
    prepared = prepare(with_data(breathing.scan, breathing.scan.data[crop]), breathing.wall[crop])
    assert_recovered(prepared, breathing)
    beyond = prepared.shifts[..., 0] < -0.5
    assert beyond.any() and not prepared.scan.data[0][:, beyond].any()


def test_missing_samples_stay_missing_and_do_not_spread(breathing):
    data, rng = breathing.scan.data.copy(), np.random.default_rng(0)
    for value in (np.nan, np.inf, 0, -1):
        data[8:-8, 8:-8][rng.random(data[8:-8, 8:-8].shape) < 0.005] = value
    prepared = prepare(with_data(breathing.scan, data), breathing.wall)
    assert_recovered(prepared, breathing)
    assert np.isnan(prepared.scan.data).sum() == np.isnan(data).sum()


def test_a_blank_frame_is_rejected_but_one_with_a_gap_is_not(breathing):
    data = breathing.still.data.copy()
    data[..., 7] = 0
    data[:26, :, :, 20:35] = np.nan
    rejected = prepare(with_data(breathing.still, data), breathing.wall, align=False).rejected
    assert np.argwhere(rejected).tolist() == [[0, 7], [1, 7]]


def test_each_slice_follows_its_own_table_and_usable_frames():
    schemes = spiral_scheme(14, 500, repeats=3), spiral_scheme(8, 350, repeats=5)
    hearts = [moving_heart(ONE_SLICE, scheme=s, seed=1, dropout_rate=0.1, **BOTH) for s in schemes]
    data, wall = np.dstack([h.scan.data for h in hearts]), np.dstack([h.wall for h in hearts])
    usable = np.ones((2, 45), bool)
    usable[1, -4:], data[:, :, 1, -4:] = False, 1e6
    bvals, bvecs = np.stack([s.bvals for s in schemes]), np.stack([s.bvecs for s in schemes])
    prepared = prepare(
        replace(with_data(hearts[0].scan, data), bvals=bvals, bvecs=bvecs, usable=usable), wall
    )
    for k, heart in enumerate(hearts):
        assert (prepared.shifts[k] - heart.shifts[0])[usable[k]].std(axis=0).max() < 0.1
        assert np.array_equal(prepared.rejected[k], heart.corrupted[0] & usable[k])
    assert np.array_equal(prepared.measured, usable)
    assert (prepared.scan.data[:, :, 1, -4:] == 1e6).all()


def test_a_partly_painted_wall_aligns_only_its_slice(breathing):
    wall = breathing.wall & (breathing.angle < 90) & [True, False]
    prepared = prepare(breathing.scan, wall)
    assert (prepared.shifts[0] - breathing.shifts[0]).std() < 0.1
    assert not prepared.rejected[~breathing.corrupted].any()
    assert np.array_equal(prepared.scan.data[:, :, 1], breathing.scan.data[:, :, 1])
    assert set(prepared.table()["slice"]) == {0}


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 2), (1, 70, 1), (20, 20, 1)])
@pytest.mark.parametrize("level", [0, 100])
def test_tiny_and_featureless_scans_are_left_alone(shape, level):
    scheme = spiral_scheme(12, 500)
    noise = np.random.default_rng(0).normal(1, 0.02, (*shape, len(scheme)))
    scan = scan_of(level * noise * np.exp(-1e-3 * scheme.bvals), scheme)
    assert prepare(scan, np.ones(shape)).scan is scan


def test_an_empty_wall_changes_nothing_and_a_misshapen_one_is_refused(breathing):
    prepared = prepare(breathing.scan, np.zeros(breathing.scan.shape))
    assert prepared.scan is breathing.scan and prepared.table().empty
    with pytest.raises(InputError, match="on its grid"):
        prepare(breathing.scan, breathing.wall[1:])


def test_threads_change_nothing(breathing):
    one, three = (
        prepare_frames(replace(breathing.scan), breathing.wall, HeartSettings(), {}, Control(threads))
        for threads in (1, 3)
    )
    assert np.array_equal(one.scan.data, three.scan.data) and one.table().equals(three.table())


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_the_signals_scale_changes_nothing(breathing, scale):
    usual = prepare(breathing.scan, breathing.wall)
    scaled = prepare(with_data(breathing.scan, breathing.scan.data * scale), breathing.wall)
    assert abs(scaled.shifts - usual.shifts).max() < 1e-3
    assert np.array_equal(scaled.rejected, usual.rejected)


def test_cancel_stops_the_work(breathing):
    control = Control(1, progress=lambda done, total: control.cancel.set())
    with pytest.raises(CancelledError):
        prepare_frames(replace(breathing.scan), breathing.wall, HeartSettings(), {}, control)


def test_a_long_stack_is_aligned_in_every_slice_that_moves():
    phantom = heart_phantom((32, 32, 26), (2.8, 2.8, 3), spiral_scheme(8, 500))
    assert prepare(phantom.scan, phantom.labels).scan is phantom.scan
    data = phantom.scan.data.copy()
    data[:, :, 19:, 5] = np.roll(data[:, :, 19:, 5], 2, axis=0)
    shifts = prepare(with_data(phantom.scan, data), phantom.labels).shifts[:, 5, 0]
    assert shifts == pytest.approx(2 * (np.arange(26) >= 19), abs=0.2)
    data = phantom.scan.data.copy()
    data[:, :, 21, 5] = np.roll(data[:, :, 21, 5], 2, axis=0)
    shifts = prepare(with_data(phantom.scan, data), phantom.labels).shifts[:, 5, 0]
    assert shifts == pytest.approx(2 * (np.arange(26) == 21), abs=0.2)


def test_a_coil_close_to_the_heart_does_not_draw_the_references_towards_it(monkeypatch):
    monkeypatch.setattr(in_vivo, "COIL_REACH", 40.0)
    heart = in_vivo.in_vivo_heart(seed=512)

    def largest_error():
        return abs(prepare(replace(heart.scan), heart.wall).shifts - heart.shifts).max()

    assert largest_error() < 0.6
    monkeypatch.setattr(Window, "_unshading", 1)
    assert largest_error() > 2


def test_a_slice_may_have_well_over_a_hundred_frames():
    heart = in_vivo.in_vivo_heart(seed=1, scheme=spiral_scheme(14, 500, repeats=10), distortion=0.6)
    assert abs(prepare(heart.scan, heart.wall).shifts - heart.shifts).max() < 0.6
