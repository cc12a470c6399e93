import numpy as np
import pytest
from harness.truths.motion import prepare, with_data

import dti_uncertainty as dti
from dti_uncertainty.core.errors import InputError
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import spiral_scheme


def test_the_user_overrules_either_verdict(breathing):
    bad, good = (int(np.flatnonzero(kind)[0]) for kind in (breathing.corrupted[0], ~breathing.corrupted[0]))
    prepared = prepare(breathing.scan, breathing.wall, {(0, bad): False, (0, good): True})
    expected = breathing.corrupted.copy()
    expected[0, [bad, good]] = False, True
    assert np.array_equal(prepared.scan.usable, ~expected)
    assert "1 of them by you" in prepared.scan.notices[-1]
    table = prepared.table()
    assert table["rejected"].tolist() == expected.ravel().tolist()
    assert set(table.loc[table["decided_by"] == "user", "frame"]) == {bad, good}
    assert np.array_equal(prepare(breathing.scan, breathing.wall).rejected, breathing.corrupted)


def test_the_table_gives_each_frames_shift_and_loss(breathing):
    data = breathing.still.data.copy()
    data[:, :, 1, 9] *= 0.6
    table = prepare(with_data(breathing.still, data), breathing.wall).table().set_index(["slice", "frame"])
    assert table.loc[(1, 9), "misfit"] == pytest.approx(0.4, abs=0.03)
    assert table["misfit"].drop((1, 9)).max() < 0.1
    shifts = prepare(breathing.scan, breathing.wall).table()[["shift_i", "shift_j"]].to_numpy()
    assert (shifts - breathing.shifts.reshape(-1, 2)).std() < 0.1


def test_either_step_can_be_turned_off(breathing):
    unaligned = prepare(breathing.scan, breathing.wall, align=False)
    assert unaligned.scan.data is breathing.scan.data and not unaligned.shifts.any()
    unrejected = prepare(breathing.scan, breathing.wall, reject=False)
    assert unrejected.shifts.any() and unrejected.scan.usable.all()
    by_hand = prepare(breathing.scan, breathing.wall, {(1, 4): True}, align=False, reject=False)
    assert np.argwhere(~by_hand.scan.usable).tolist() == [[1, 4]]


def test_automatic_rejections_give_way_so_that_a_tensor_fits():
    phantom = heart_phantom((56, 48, 1), scheme=spiral_scheme(6, 500, repeats=3))
    data = phantom.scan.data.copy()
    data[..., 1] *= 0.5
    scan = with_data(phantom.scan, data)
    assert prepare(scan, phantom.labels).rejected[0, 1]
    prepared = prepare(scan, phantom.labels, {(0, 8): True, (0, 15): True})
    assert np.flatnonzero(prepared.rejected).tolist() == [8, 15]
    with pytest.raises(InputError, match=r"slice 0.*Restore some"):
        prepare(scan, phantom.labels, {(0, n): True for n in (1, 8, 15)})


@pytest.mark.parametrize("place", [(2, 0), (0, 75), (-1, 0)])
def test_a_decision_outside_the_scan_is_refused(breathing, place):
    with pytest.raises(InputError, match="Remove that decision"):
        prepare(breathing.scan, breathing.wall, {place: True})


@pytest.mark.parametrize(
    ("references", "frame", "gain"), [(4, 0, 1.1), (4, 0, 1.3), (4, 1, 1.3), (3, 1, 0.7), (2, 1, 0.4)]
)
def test_the_odd_reference_is_rejected_whether_bright_or_dark(references, frame, gain):
    phantom = heart_phantom((56, 48, 1), scheme=spiral_scheme(24, 500, references=references))
    data = phantom.scan.data.copy()
    data[..., frame] *= gain
    prepared = prepare(with_data(phantom.scan, data), phantom.labels)
    assert np.flatnonzero(prepared.rejected).tolist() == [frame]
    assert (prepared.misfit[0, frame] < 0) == (gain > 1)


@pytest.mark.parametrize(
    ("references", "frames", "gain"),
    [
        (2, [0], 1.25),
        (2, [1], 0.8),
        (2, [1], 1.25),
        (3, [0, 1], 1.2),
        (3, [1, 2], 0.93),
        (3, [1, 2], 0.75),
        (3, [0, 2], 0.8),
        (5, [1, 3], 0.9),
    ],
)
def test_references_that_cannot_outvote_each_other_all_stay_and_widen_the_interval(references, frames, gain):
    phantom = heart_phantom((56, 48, 1), scheme=spiral_scheme(24, 500, references=references))
    data, sound = phantom.scan.data.copy(), [n for n in range(references) if n not in frames]
    data[..., frames] *= gain
    faulty = with_data(phantom.scan, data)

    def md(scan, rejected=()):
        settings, decisions = (
            dti.BootstrapSettings(reject=True, replicates=50),
            {(0, n): True for n in rejected},
        )
        found = dti.bootstrap_mask(scan, phantom.labels > 0, settings, frames=decisions)
        return found.tables["regions"].query("metric == 'md'").iloc[0]

    assert not prepare(faulty, phantom.labels).rejected.any()
    truth, found, without_sound = md(phantom.scan).estimate, md(faulty), md(faulty, sound)
    assert found.low < truth < found.high
    assert not without_sound.low < truth < without_sound.high


def test_two_references_that_lost_most_of_their_signal_are_both_rejected():
    phantom = heart_phantom((56, 48, 1), scheme=spiral_scheme(24, 500, references=3))
    data = phantom.scan.data.copy()
    data[..., 1:3] *= 0.4
    assert np.flatnonzero(prepare(with_data(phantom.scan, data), phantom.labels).rejected).tolist() == [1, 2]
