"""No order of actions may give a traceback, a hang, a stale number or lost work."""

import gc
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
from harness.window import pause
from napari.layers import Labels
from napari.layers._layer_actions import _duplicate_layer
from small_scans import write_heart, write_small

import dti_uncertainty as dti
from dti_uncertainty.cardiac.segments import astray
from dti_uncertainty.protocols.voxels import maps
from dti_uncertainty.study.marks import Marks
from dti_uncertainty.widgets.controls.status import NO_SCAN

STROKE = (1, 2, 1), (6, 2, 1)


@pytest.fixture
def painted(window, tmp_path):
    window.drop(write_small(tmp_path, shape=(9, 8, 3)))
    window.paint(window.masks, *STROKE)
    return window


@pytest.fixture
def running(window, monkeypatch):
    """A bias run of the body sample that has shown its first values, and cannot finish. Gives its job."""
    window.open_sample("body")
    sample, calls = maps.sample_posterior, []

    def endless(*arguments, **options):
        calls.append(1)
        if len(calls) > 3:
            arguments[-1].cancel.wait()
        return sample(*arguments, **options)

    monkeypatch.setattr(maps, "sample_posterior", endless)
    window.run(window.bias, settle=False)
    window.wait_until(lambda: window.layer("systematic_bias") and window.bias.progress.isVisible())
    window.wait_until(lambda: np.isfinite(window.map("systematic_bias")).any())
    assert np.isfinite(window.map("systematic_bias")).sum() < np.count_nonzero(window.session.marks.labels)
    return window.bias.worker.job


def assert_stops(window, job):
    window.wait_until(job.outcome.done)
    window.settle()
    assert isinstance(job.outcome.exception(), dti.CancelledError) and window.layer("systematic_bias") is None


def stale(window):
    return [layer.name for layer in window.viewer.layers if "out of date" in layer.name]


def test_running_before_loading_or_painting_says_what_to_do(window, tmp_path):
    for panel in (window.points, window.masks, window.heart, window.bias):
        panel.run()
        assert panel.message.plain == NO_SCAN and not panel.run_button.isEnabled()
    window.drop(write_small(tmp_path))
    assert "Paint or load" in window.bias.message.plain and "wall" in window.heart.message.plain


def test_refusals_keep_points_and_paint(window):
    window.open_sample("heart")
    window.add_points((1, 1, 5))
    assert "on background" in window.points.message.plain and not window.points.table.cells.rows
    window.click(27, 30, 5)
    window.click(30, -3, 5)
    assert "outside the 68×60×10 image" in window.points.message.plain
    assert len(window.layer("points").data) == 3 and len(window.points.table.cells.rows) == 2
    window.bias.form.change(direction="0,0,0")
    window.run(window.bias)
    assert "not a direction" in window.bias.message.plain and window.map("mask").any()


def test_undoing_paint_or_changing_a_setting_marks_results_out_of_date(painted):
    painted.turn_to(painted.points)  # a panel that is out of sight does not follow the brush
    painted.drag((1, 5, 1), (3, 5, 1))
    assert len(stale(painted)) == 2 and "Out of date" in painted.masks.message.plain
    assert not painted.masks.saving.save_button.isEnabled()
    painted.layer("mask").undo()
    assert not stale(painted) and painted.masks.saving.save_button.isEnabled()
    painted.masks.form.controls["replicates"].value = 200
    assert stale(painted)
    count = len(painted.viewer.layers)
    painted.run(painted.masks)
    assert not stale(painted) and len(painted.viewer.layers) == count and painted.layer("fa_se").opacity == 1
    painted.layer("mask").undo()
    assert np.isnan(painted.map("fa_se")).all() and "Paint or load" in painted.masks.message.plain


def test_deleting_and_renaming_layers(painted):
    painted.add_points((2, 2, 1))
    painted.run(painted.masks)
    for number, layer in enumerate(painted.viewer.layers):
        layer.name = f"mine {number}"
    for role in ("dwi", "fa_se", "clicked_md_se"):
        painted.viewer.layers.remove(painted.layer(role))
    painted.run(painted.masks)
    painted.add_points((5, 5, 1))
    assert painted.layer("md_se").name.startswith("mine") and painted.layer("fa_se").name == "FA SE"
    assert np.isfinite(painted.map("clicked_md_se")).sum() == 2
    for role in ("points", "mask"):
        painted.viewer.layers.remove(painted.layer(role))
    painted.settle()
    assert (
        not painted.points.table.cells.rows
        and np.isnan(painted.map("clicked_md_se")).all()
        and stale(painted)
    )
    painted.viewer.layers.clear()
    assert painted.masks.message.plain == NO_SCAN and not painted.masks.table.cells.rows


def test_three_dimensions_and_rolled_axes(painted):
    painted.viewer.dims.ndisplay = 3
    painted.run(painted.bias)
    assert np.isfinite(painted.map("systematic_bias")).sum() == 6
    painted.add_points((7, 6, 2))  # which returns to two dimensions
    painted.viewer.dims.order = (0, 2, 1, 3)
    painted.viewer.dims.set_current_step(2, 4)
    painted.viewer.fit_to_view()
    painted.click(3, 4, 0)
    assert [point.voxel for point in painted.points.analysis.marks.points] == [(7, 6, 2), (3, 4, 0)]
    painted.viewer.dims.roll()
    painted.run(painted.masks)
    assert np.isfinite(painted.map("md_se")).sum() == 6


def test_layers_made_with_naparis_own_buttons(window, tmp_path):
    window.drop(write_small(tmp_path, shape=(9, 8, 3)))
    buttons = window.viewer.window._qt_viewer.layerButtons
    window.viewer.layers.selection.active = window.layer("dwi")
    buttons.newLabelsButton.click()
    own = window.viewer.layers[-1]
    own.mode, own.brush_size = "paint", 1
    window.drag(*STROKE)
    assert own.ndim == 4 and np.argwhere(window.session.marks.labels).tolist() == [
        [i, 2, 1] for i in range(1, 7)
    ]
    window.viewer.layers.selection.clear()
    buttons.newPointsButton.click()
    window.viewer.layers[-1].mode = "add"
    window.click(4, 5, 2)
    assert window.points.analysis.marks.points[0].voxel == (4, 5, 2)
    window.open_sample("body")
    assert own in window.viewer.layers and np.any(own.data)
    window.viewer.layers["Points"].add([0] * window.viewer.layers["Points"].ndim)
    assert not window.session.marks.points
    window.request(window.load, "md")
    assert window.viewer.layers.index(window.layer("md")) > window.viewer.layers.index(window.layer("mean"))


def test_a_second_scan_shows_no_old_numbers_and_the_first_ones_work_comes_back(painted, tmp_path):
    painted.add_points((2, 2, 1))
    painted.run(painted.masks)
    marks = painted.session.marks
    painted.drop(write_small(tmp_path / "other", seed=1))
    assert (
        not painted.points.table.cells.rows
        and not painted.masks.table.cells.rows
        and not painted.load.earlier.isVisible()
    )
    assert len(painted.viewer.layers) == 2 and not any(
        isinstance(layer, Labels) for layer in painted.viewer.layers
    )
    painted.drop(tmp_path / "dwi.nii.gz")
    painted.press(painted.load.earlier.restore)
    assert painted.session.marks.digest == marks.digest and painted.points.table.cells.rows
    assert painted.masks.table.cells.rows and not stale(painted)


def test_results_outlive_their_scans_layers_until_discarded(painted, tmp_path, monkeypatch):
    painted.drop(tmp_path / "mask.nii.gz")  # which no draft holds
    painted.press(painted.masks.mask_row.accept)
    painted.viewer.layers.remove("mask")
    painted.run(painted.masks)
    painted.bias.form.change(direction="1,-1,0")
    painted.run(painted.bias)
    values, scan = painted.map("systematic_bias").copy(), weakref.ref(painted.session.scan)
    painted.drop(write_small(tmp_path / "other", seed=1))
    painted.bias.form.change(direction="x")
    gc.collect()
    assert scan() is None
    monkeypatch.setattr(maps, "sample_posterior", None)
    for _ in range(2):
        painted.drop(tmp_path / "dwi.nii.gz")
        painted.press(painted.load.earlier.restore)
        assert np.array_equal(painted.map("systematic_bias"), values, equal_nan=True) and not stale(painted)
        assert painted.bias.form.controls["direction"].value == "1,-1,0"
        assert painted.bias.saving.save_button.isEnabled()
        painted.viewer.layers.clear()
    painted.drop(tmp_path / "dwi.nii.gz")
    painted.press(painted.load.earlier.discard)
    assert painted.session.closed_scans.find(painted.session.scan) is None


def test_deleting_every_layer_keeps_the_results_with_their_mask(window, tmp_path):
    for name in (write_small(tmp_path), tmp_path / "mask.nii.gz"):
        window.drop(name)
    window.run(window.masks)
    window.viewer.layers.clear()
    window.drop(tmp_path / "dwi.nii.gz")
    window.press(window.load.earlier.restore)
    assert window.map("mask").any() and window.masks.saving.save_button.isEnabled()


def test_restoring_costs_neither_a_run_in_progress_nor_a_newer_result(painted, tmp_path):
    painted.run(painted.masks)
    older = painted.masks.table.cells.rows
    for name in (write_small(tmp_path / "other", seed=1), tmp_path / "dwi.nii.gz", tmp_path / "mask.nii.gz"):
        painted.drop(name)
    painted.masks.run()
    painted.load.earlier.restore.click()
    assert "run in progress" in painted.load.earlier.message.plain
    painted.settle()
    newer = painted.masks.table.cells.rows
    for expected in (older, newer):
        painted.load.bring_forward()
        painted.press(painted.load.earlier.restore)
        assert painted.masks.table.cells.rows == expected and not stale(painted)
    assert newer != older


def test_a_duplicated_map_is_the_users_own(painted, tmp_path):
    painted.viewer.layers.selection.active = original = painted.layer("md_se")
    _duplicate_layer(painted.viewer.layers)
    copy = painted.viewer.layers[f"{original.name} copy"]
    assert painted.session.result_layers.owned_by("bootstrap") == [original, painted.layer("fa_se")]
    painted.drop(write_small(tmp_path / "other", seed=1))
    assert copy in painted.viewer.layers and original not in painted.viewer.layers


CRASH = """
import os, sys, time
from napari.components import ViewerModel
import dti_uncertainty as dti
from dti_uncertainty.viewer.session import Session
session = Session.of(viewer := ViewerModel())
session.open_scan(dti.load_scan(sys.argv[1]))
session.mark_layers.begin("mask")
viewer.layers["mask"].paint((1, 2, 3), 4)
while not list(session.drafts._root.glob("*/*/draft.json")):
    time.sleep(0.05)
os.kill(os.getpid(), 9)
"""


def test_paint_is_offered_back_after_a_crash(window, tmp_path):
    scan = write_small(tmp_path)
    assert subprocess.run([sys.executable, "-c", CRASH, scan], env=os.environ, timeout=90).returncode != 0
    window.drop(scan)
    window.paint(window.masks, (0, 0, 0))  # new work must not cost the work on offer
    window.load.bring_forward()
    pause()
    window.press(window.load.earlier.restore)
    assert window.session.marks.labels[3, 2, 1] == 4


def test_cancel(window, running):
    window.press(window.bias.progress.cancel, settle=False)
    assert_stops(window, running)
    assert "Cancelled" in window.bias.message.plain and window.map("mask").any()


def test_a_second_scan_during_a_run(window, running):
    window.open_sample("heart")
    assert_stops(window, running)


def test_deleting_its_layers_during_a_run(window, running):
    window.viewer.layers.remove(window.layer("systematic_bias"))
    pause(0.4)
    window.viewer.layers.clear()
    assert_stops(window, running)


def test_closing_the_widget_during_a_run(window, running):
    window.bias_widget.parentWidget().destroyOnClose()
    assert_stops(window, running)
    assert window.map("mask").any() and window.session.dock("ADC bias").panel.run_button.isEnabled()


def test_a_reopened_widget_shows_its_results_and_settings(painted):
    painted.masks.form.change(method="wild")
    painted.run(painted.masks)
    assert (
        "Heart and error bars (DTI uncertainty)" in painted.viewer.window.dock_widgets
    )  # the Plugins menu's name for it
    rows = painted.masks.table.cells.rows
    painted.bootstrap.parentWidget().destroyOnClose()
    reopened = painted.session.dock("Heart and error bars").masks
    painted.settle()
    assert (
        reopened is not painted.masks
        and reopened.table.cells.rows == rows
        and reopened.form.controls["method"].value == "wild"
    )


CLOSE = """
import napari
from qtpy.QtCore import QTimer
from harness.window import Window
window = Window(viewer := napari.Viewer())
window.open_sample("body")
window.session.mark_layers.begin("mask")
window.click(50, 40, 3)
window.bias.form.change(draws=10_000, averages=16)
window.run(window.bias, settle=False)
window.wait_until(lambda: window.layer("systematic_bias"))
assert window.bias.worker.job
QTimer.singleShot(0, lambda: window.main.close(quit_app=True))
napari.run()
"""


def test_closing_the_window_during_a_run(qapp):
    closed = subprocess.run([sys.executable, "-c", CLOSE], capture_output=True, text=True, timeout=80)
    assert closed.returncode == 0 and "Traceback" not in closed.stderr, closed.stderr
    assert os.listdir(os.environ["DTI_DRAFTS"])  # noqa: PTH208


def test_edited_points_are_saved_with_the_heart_and_follow_a_swap(window, tmp_path, answer):
    write_heart(tmp_path)
    for name in ("dwi", "mask"):
        window.drop(tmp_path / f"{name}.nii.gz")
    window.turn_to(window.heart)
    window.heart.load(tmp_path / "landmarks.csv")
    window.settle()
    window.layer("points").remove([0])
    edited = window.session.marks.points
    answer(tmp_path / "out")
    window.press(window.heart.saving.save_button)
    assert dti.open_analysis(tmp_path / "out").marks.points == edited and len(edited) == 31
    window.press(window.heart.swap)
    assert (
        "may be swapped" in window.heart.message.plain
        and len(window.viewer.layers["earlier points"].data) == 31
    )
    assert not astray(window.session.marks.points, window.heart.analysis.maps["segments"])
    window.viewer.layers.clear()
    window.drop(tmp_path / "out")
    assert window.points.analysis.marks.points == edited and window.points.analysis.settings.align


def test_a_replaced_mask_outlives_its_scan_only_if_it_holds_work(painted):
    paint, mark_layers = painted.layer("mask"), painted.session.mark_layers
    for label, name in enumerate(("one file", "another file"), 1):
        mark_layers.put("mask", Marks(np.full(painted.session.scan.shape, label)), name)
    painted.session.close_scan()
    assert list(painted.viewer.layers) == [paint]
