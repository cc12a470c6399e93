"""The two jobs in the real window, with real mouse input."""

import napari
import nibabel as nib
import numpy as np
import pytest
from dicom_series import write_dicom_series
from harness.phantoms.motion import moving_heart
from harness.window import pause
from oblique_scans import write_oblique
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QMessageBox,
    QTabBar,
    QTableView,
)
from small_scans import contents, uniform_scan, write_small

import dti_uncertainty as dti
from dti_uncertainty.figures.heart.discs import ACROSS
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.study.marks import Marks
from dti_uncertainty.viewer.styles import CONE_LINES
from dti_uncertainty.widgets.controls.progress import time_left
from dti_uncertainty.widgets.dock import WIDTH


def test_clicks_and_strokes_reach_the_right_voxels(window, tmp_path):
    md = write_oblique(tmp_path, turn=(0.3, 0.2, 1.7))
    window.drop(tmp_path / "dwi.nii.gz")
    assert window.viewer.dims.nsteps == (18, 5, 11, 14) and np.allclose(
        window.request(window.load, "md"), 1e3 * md, rtol=0.01
    )
    window.add_points((3, 8, 1), (11, 2, 4))
    assert window.layer("points").features.md.tolist() == pytest.approx([md[3, 8, 1], md[11, 2, 4]], rel=0.01)
    expected = dti.bootstrap_points(window.session.scan, [dti.Point("p", 3, 8, 1)]).tables["points"].se
    assert window.viewer.layers["MD SE (ROI)"].data.T[3, 8, 1] == pytest.approx(1e3 * expected[0])
    assert window.viewer.layers["FA SE (ROI)"].data.T[3, 8, 1] == pytest.approx(expected[1])
    assert [cells[:2] for cells in window.points.table.cells.rows[:2]] == [
        ["point 1", "roi"],
        ["point 1", "residual"],
    ]
    assert window.points.chosen.title == "point 2" and set(window.points.chosen.curves["fa"]) == {
        "roi",
        "residual",
    }

    window.layer("points").mode = "select"
    window.drag((3, 8, 1), (4, 7, 1), (5, 6, 1), (6, 5, 1))
    moved = window.session.marks.points[0].voxel
    assert moved != (3, 8, 1) and np.argwhere(np.isfinite(window.map("clicked_fa_se"))).tolist() == [
        list(moved),
        [11, 2, 4],
    ]
    QTest.keyClick(window.canvas, Qt.Key.Key_Delete)
    window.settle()
    assert np.argwhere(np.isfinite(window.map("clicked_fa_se"))).tolist() == [[11, 2, 4]]

    stroke = [[i, 3, 2] for i in range(4, 10)]
    window.paint(window.masks, stroke[0], stroke[2], stroke[-1])
    assert np.argwhere(np.isfinite(window.map("md_se"))).tolist() == stroke
    assert window.masks.analysis.maps["md_low"][4:10, 3, 2] == pytest.approx(md[4:10, 3, 2], rel=0.01)
    window.run(window.bias)
    assert np.argwhere(np.isfinite(window.map("systematic_bias"))).tolist() == stroke
    assert window.map("systematic_bias")[4:10, 3, 2] == pytest.approx(-17.13, abs=1)
    window.request(window.bias, "bias_low")
    assert window.session.legend.title.text.startswith("95% low: Bias with noise (%)\n(1,1,1) RAS")
    assert not window.layer("systematic_bias").visible
    window.bias.views.setCurrentWidget(window.bias.voxel)
    window.click(5, 3, 2)
    assert "Voxel (5, 3, 2)" in window.bias.voxel.figure.get_suptitle()
    assert window.layer("inspected").data.tolist() == [[2, 3, 5]] and len(window.session.marks.points) == 1
    window.click(8, 3, 2)
    assert window.layer("inspected").data.tolist() == [[2, 3, 8]] and len(window.session.marks.points) == 1

    window.layer("md_se").save(str(tmp_path / "se.nii.gz"), plugin="napari-dti-uncertainty")
    written = nib.load(tmp_path / "se.nii.gz")
    assert np.allclose(written.get_fdata(), window.masks.analysis.maps["md_se"], equal_nan=True, atol=0)
    assert np.allclose(written.affine, window.session.scan.affine, atol=1e-5)


def test_from_the_heart_sample_to_an_exported_bullseye(window, tmp_path, answer):
    window.open_sample("heart")
    window.viewer.layers.remove("RV insertions")
    window.turn_to(window.heart)  # the first of four actions
    window.press(window.heart.mark)
    window.click(30, 17, 5)
    window.click(30, 42, 5)
    names = [layer.name for layer in window.viewer.layers]
    assert len(names) <= 9 and {"FA SE", "MD SE"} <= set(names) and max(map(len, names)) < 16
    assert not any(window.layer("points").text.values)  # they would cover the wall
    window.click_plot(window.heart.bullseyes, 0.52, -0.3)
    assert (
        window.heart.chosen.plain.startswith("11, mid inferolateral: 1.8")
        and window.layer("segments").selected_label == 11
    )
    window.click_plot(window.heart.bullseyes, ACROSS, 0.9)  # on the second disc
    assert window.viewer.dims.current_step[1] == 8
    answer(*(tmp_path / f"eye.{kind}" for kind in ("svg", "pdf", "png")))
    for _ in range(3):
        window.press(window.heart.saving.export_button)
    infarct = (
        window.heart.analysis.tables["segments"].query("metric == 'md' and layer == 'wall'").estimate.max()
    )
    assert f">{1e3 * infarct:.2f}<" in (tmp_path / "eye.svg").read_text("utf-8")
    assert [(tmp_path / f"eye.{kind}").read_bytes()[1:4] for kind in ("pdf", "png")] == [b"PDF", b"PNG"]
    window.heart.compare.first.setCurrentIndex(10)
    window.heart.views.setCurrentWidget(window.heart.compare)
    pause()
    assert "MD (10⁻³ mm²/s): 0.3" in window.heart.compare.message.plain

    assert len(window.layer("points").data) == 33 and window.points.analysis.settings.align
    window.request(window.heart, "fibres")
    glyphs = window.layer("fibres").data.reshape(-1, CONE_LINES + 1, 2, 3)  # the last line is the fibre
    lines = glyphs[:, :, 1] * window.layer("fibres").scale
    lines /= np.linalg.norm(lines, axis=-1, keepdims=True)
    voxels = (glyphs[:, -1, 0] + glyphs[:, -1, 1] / 2).round().astype(int)
    cones = np.radians(window.heart.analysis.maps["cone"].T[tuple(voxels.T)])
    assert np.allclose((lines[:, :-1] * lines[:, -1:]).sum(axis=-1), np.cos(cones)[:, None], atol=1e-4)
    starts, steps = glyphs[:, -1, :, 1:].swapaxes(0, 1)
    outwards = starts + steps / 2 - starts.mean(axis=0)
    assert (
        np.median(abs((outwards * steps).sum(axis=1)) / np.hypot(*outwards.T)) < 0.1
    )  # fibres lie in the wall


def test_the_guide_leads_through_the_33_points(window):
    window.open_sample("heart")
    window.turn_to(window.points)
    window.press(window.points.guide)
    assert window.points.message.plain == "Next: click in segment 1, basal anterior, endocardium."
    window.click(37, 18, 8)
    window.press(window.points.skip)
    window.click(27, 24, 8)
    assert [point.name for point in window.session.marks.points] == ["1 endo", "2 endo"]
    cells = window.points.table.cells
    cells.setData(cells.index(3, 0), "2 epi")
    window.settle()
    assert window.points.analysis.tables["points"].name.unique().tolist() == ["1 endo", "2 epi"]
    assert "segment 2, basal anteroseptal, endocardium" in window.points.message.plain
    for view in (window.points.densities, window.points.errors, window.points.by_segment):
        window.points.views.setCurrentWidget(view)
        window.settle()
    assert window.points.errors.figure and window.points.summary.cells.rows[1][0] == "2 basal anteroseptal"


def test_what_the_viewer_saves_reruns_identically_and_opens_as_it_was(
    window, tmp_path, answer, command, monkeypatch
):
    window.drop(write_small(tmp_path, shape=(9, 8, 3)))
    window.bias.form.controls["direction"].value, window.bias.form.controls["seed"].value = "1,-1,0", 5
    window.paint(window.bias, (1, 2, 1), (7, 2, 1), label=3)
    window.run(window.bias)
    window.run(window.masks)
    window.add_points((2, 2, 1), (5, 6, 0))
    for panel in (window.points, window.masks, window.bias):
        window.turn_to(panel)
        answer(tmp_path / panel.kind)
        window.press(panel.saving.save_button)
        command(
            "rerun",
            tmp_path / panel.kind / "analysis.json",
            "--out",
            tmp_path / f"{panel.kind}-again",
            "--threads",
            1,
        )
        assert contents(tmp_path / f"{panel.kind}-again") == contents(tmp_path / panel.kind)
    asked = []
    monkeypatch.setattr(
        QMessageBox, "question", lambda *arguments: asked.append(1) or QMessageBox.StandardButton.No
    )
    answer(tmp_path / "points")
    window.press(window.bias.saving.save_button)
    assert asked and dti.open_analysis(tmp_path / "points").kind == "points"

    marks, values = window.session.marks, window.map("systematic_bias").copy()
    window.viewer.layers.clear()
    window.bias.form.change(direction="x", seed=0)
    window.drop(tmp_path / "points")
    window.drop(tmp_path / "bias/analysis.json")
    assert window.session.marks.digest == marks.digest and np.array_equal(
        window.map("systematic_bias"), values, equal_nan=True
    )
    assert (window.bias.form.controls["direction"].value, window.bias.form.controls["seed"].value) == (
        "1,-1,0",
        5,
    )
    assert len(window.points.table.cells.rows) == 4 and not any(
        "out of date" in layer.name for layer in window.viewer.layers
    )


def test_a_moving_heart_is_noticed_and_its_frames_can_be_decided(window, tmp_path):
    moving = moving_heart((72, 64, 1))
    write_map(tmp_path / "wall.nii.gz", moving.wall.astype(int), moving.scan.affine)
    window.drop(write_scan(tmp_path, moving.scan))
    window.drop(tmp_path / "wall.nii.gz")
    window.run(window.masks)
    assert "motion" in window.masks.message.plain
    window.press(window.masks.clean_up)
    assert not window.masks.clean_up.isVisible() and np.array_equal(
        window.session.scan.data, moving.scan.data
    )
    frames = window.masks.frames
    window.masks.views.setCurrentWidget(frames)
    window.settle()
    corrupted, clean = moving.corrupted[0].argmax(), np.flatnonzero(~moving.corrupted[0])[20]
    for frame in (corrupted, clean):
        before = window.masks.analysis
        window.click_frame(frames, frame)
        assert window.masks.analysis is before and window.viewer.dims.current_step[0] == frame
        assert [layer.name for layer in window.viewer.layers if layer.visible] == ["DWI"]
        assert (frame in frames.grid.rejected) == (frame == corrupted)
        window.press(frames.decide)
    decided = window.masks.analysis.tables["frames"].query("decided_by == 'user'")
    assert dict(zip(decided.frame, decided.rejected, strict=True)) == {corrupted: False, clean: True}
    window.press(frames.players["prepared"], settle=False)
    window.wait_until(lambda: window.viewer.dims.current_step[0] != clean)
    assert [layer.name for layer in window.viewer.layers if layer.visible] == ["prepared DWI"]
    window.press(frames.players["prepared"])
    assert window.layer("mean").visible and not window.layer("prepared").visible


def test_the_widget_asks_for_gradients_a_series_and_a_stand_in_header(window, tmp_path, answer):
    scan = write_small(tmp_path / "a")
    answer(
        *((tmp_path / f"a/dwi.{kind}").rename(tmp_path / f"{kind[::-1]}.txt") for kind in ("bval", "bvec"))
    )
    window.drop(scan)
    assert window.session.scan is None
    window.press(window.load.gradients)
    window.press(window.load.gradients)
    assert "18, in 6 directions" in window.load.summary.plain

    for stem in ("first", "second"):
        write_scan(tmp_path / "b", uniform_scan(scheme=spiral_scheme(6, 700)), stem)
    window.drop(tmp_path / "b")
    window.choose(window.load.series, "second.nii.gz: b = 0 and 700, 6 directions, 5×5×2")
    assert window.session.scan.files[0].name == "second.nii.gz"
    residual = window.masks.form.controls["method"].native.model().item(1)
    assert not residual.isEnabled() and "no residual" in residual.toolTip()

    write_map(tmp_path / "mask.nii.gz", np.ones((5, 5, 2), int), np.diag([3, 3, 3, 1.0]))
    window.drop(tmp_path / "mask.nii.gz")
    assert window.session.marks.labels is None and "stand-in" in window.load.mask_row.message.plain
    window.press(window.load.mask_row.by_index)
    assert window.session.marks.labels.all()

    steam = {"EchoTime": 24, "NominalInterval": 800, "RepetitionTime": 1600}
    window.drop(write_dicom_series(tmp_path / "dicom", edit=lambda image, volume, k: image.update(steam)))
    window.load.steam_rr.setValue(1600)
    window.press(window.load.steam_open)
    assert window.session.scan.bvals.max() == pytest.approx(300)
    assert window.session.scan.name == "dicom" and np.isfinite(window.request(window.load, "fa")).any()


def test_every_control_has_a_tooltip_and_fits_a_small_screen(window):
    window.open_sample("heart")
    for dock in (window.load, window.bootstrap, window.bias_widget):
        for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit):
            for control in dock.findChildren(kind):
                assert control.toolTip() or isinstance(
                    control.parent(), QAbstractSpinBox | QComboBox | QTabBar | QTableView
                ), control
    for panel, dock in [
        (panel, window.bootstrap) for panel in (window.points, window.masks, window.heart)
    ] + [(window.bias, window.bias_widget)]:
        window.turn_to(panel)
        assert dock.horizontalScrollBar().maximum() == dock.verticalScrollBar().maximum() == 0
    assert window.bias_widget.width() == WIDTH  # as `view` makes it on such a screen
    assert window.main.width() <= 1366 and window.main.height() <= 768


def test_the_time_left_follows_the_pace_once_it_is_known():
    assert [time_left(*state) for state in [(1, 50, 900), (5, 0, 900), (5, 100, 0)]] == [""] * 3
    assert [time_left(4, 100, 900), time_left(40, 100, 900)] == [", 36 s left", ", 6 min left"]


def test_the_real_scans_in_the_window(window, real_data):
    window.drop(real_data / "siemens-dicom/dicom")
    assert np.nanmedian(window.request(window.load, "md")) == pytest.approx(0.9, abs=0.2)
    window.drop(real_data / "leg-muscle/dwi.nii.gz")
    window.drop(real_data / "leg-muscle/labels_stand_in_header.nii.gz")
    window.press(window.load.mask_row.by_index)
    labels = window.session.marks.labels
    assert np.array_equal(
        labels, dti.load_mask(real_data / "leg-muscle/labels.nii.gz", window.session.scan)[0]
    )
    window.session.mark_layers.put("mask", Marks(labels * (np.arange(25) == 12)))
    window.add_points(np.argwhere(window.session.marks.labels)[200])
    for panel in (window.masks, window.bias):
        window.run(panel)
    assert (
        window.points.table.cells.rows
        and len(window.bias.table.cells.rows) == len(window.masks.table.cells.rows) > 10
    )


def test_the_view_command_opens_scans_and_analyses(window, tmp_path, command, monkeypatch):
    monkeypatch.setattr(napari, "Viewer", lambda title: window.viewer)
    monkeypatch.setattr(napari, "run", window.settle)
    command("view")
    assert not window.viewer.layers
    command("view", write_small(tmp_path))
    assert [layer.name for layer in window.viewer.layers] == ["DWI", "mean DWI"]
    command("bootstrap", tmp_path / "dwi.nii.gz", "--out", tmp_path / "out", "--figures", "svg")
    command("view", tmp_path / "out")
    assert window.masks.isVisible() and window.masks.table.cells.rows and window.layer("fa_se").visible


def test_run_finds_the_insertions_of_the_users_own_wall(window):
    window.open_sample("heart")
    given = window.session.marks.landmarks
    window.viewer.layers.remove("RV insertions")
    window.turn_to(window.heart)
    window.run(window.heart)
    found = window.session.marks.landmarks
    assert [point.name for point in found] == [point.name for point in given]
    assert window.heart.analysis.marks.landmarks == found and not window.session.is_out_of_date("heart")
