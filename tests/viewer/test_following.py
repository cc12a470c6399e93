"""Maps and rows follow the brush."""

import numpy as np
import pandas as pd
import pytest
from oblique_scans import write_oblique

import dti_uncertainty as dti
from dti_uncertainty.protocols.voxels import maps
from dti_uncertainty.widgets.running import following


@pytest.fixture(autouse=True)
def scan_is_open(window, tmp_path):
    write_oblique(tmp_path)
    window.drop(tmp_path / "dwi.nii.gz")


def assert_equals_a_fresh_run(window, panel, analyse, role):
    fresh = analyse(window.session.scan, window.map("mask").copy())
    assert np.array_equal(window.map(role), fresh.maps[role], equal_nan=True)
    pd.testing.assert_frame_equal(
        panel.analysis.tables["regions"], fresh.tables["regions"], rtol=1e-3, atol=0
    )
    assert len(panel.table.cells.rows) == fresh.tables["regions"].region.nunique()


@pytest.mark.parametrize(
    "name, analyse, role",
    [("masks", dti.bootstrap_mask, "fa_se"), ("bias", dti.predict_bias, "systematic_bias")],
)
def test_strokes_erasing_and_undo_give_what_a_fresh_run_gives(window, name, analyse, role):
    panel, names = getattr(window, name), []
    window.paint(panel, (2, 3, 2), (11, 3, 2))
    layer, mask = window.layer(role), window.layer("mask")
    layer.events.name.connect(lambda event: names.append(layer.name))
    assert layer.visible and window.viewer.layers.selection.active is mask and mask.mode == "paint"
    window.paint(panel, (2, 6, 2), (8, 6, 2), label=2)
    assert_equals_a_fresh_run(window, panel, analyse, role)
    mask.mode = "erase"
    window.drag((5, 2, 2), (5, 7, 2))
    assert np.isfinite(window.map(role)).sum() == 15
    assert_equals_a_fresh_run(window, panel, analyse, role)
    mask.undo()
    mask.undo()  # while the first is being followed
    window.settle()
    assert np.isfinite(window.map(role)).sum() == 10
    assert_equals_a_fresh_run(window, panel, analyse, role)
    assert not names and list(window.session.runs) == [panel.kind]


def test_only_new_voxels_are_sampled_and_a_new_tolerance_or_protocol_samples_none(window, monkeypatch):
    window.paint(window.bias, (2, 3, 2), (11, 3, 2))
    sample, sampled = maps.sample_posterior, []

    def counting(signals, scheme, keys, *others, **options):
        sampled.append(len(keys))
        return sample(signals, scheme, keys, *others, **options)

    monkeypatch.setattr(maps, "sample_posterior", counting)
    window.drag((2, 5, 2), (5, 5, 2))
    assert sum(sampled) == 4
    for change in ({"tolerance": 20}, {"direction": "x"}):
        window.bias.form.change(**change)
        window.run(window.bias)
    assert sum(sampled) == 4 and window.bias.analysis.settings.direction == "x"


def test_much_work_waits_for_run_and_colour_limits_hold(window, monkeypatch):
    monkeypatch.setattr(window.masks.follower, "most_voxels", 100)
    window.paint(window.masks, (2, 3, 2))
    window.layer("mask").mode = "fill"
    window.click(8, 8, 2)
    assert np.isfinite(window.map("fa_se")).sum() == 1 and "Press Run" in window.masks.message.plain
    first = window.layer("fa_se").contrast_limits
    window.run(window.masks)
    limits, values = window.layer("fa_se").contrast_limits, window.map("fa_se")
    assert np.isfinite(values).sum() == 154 and limits != first  # one voxel could not settle them
    window.masks.form.change(seed=1)
    window.run(window.masks)
    assert window.layer("fa_se").contrast_limits == limits
    assert not np.array_equal(window.map("fa_se"), values, equal_nan=True)


def test_a_stroke_that_proves_slow_is_left_for_run(window, monkeypatch):
    monkeypatch.setattr(following, "PATIENCE", 0.1)
    monkeypatch.setattr(window.masks, "analyse", lambda scan, marks, settings, control: control.cancel.wait())
    window.paint(window.masks, (2, 3, 2))
    assert "waits for Run" in window.masks.message.plain
    window.drag((4, 4, 2), settle=False)
    assert not window.masks.worker.job
