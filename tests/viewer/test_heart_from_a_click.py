from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.wall import dice

from dti_uncertainty import open_analysis, save_analysis
from dti_uncertainty.analyses.wall import find_wall
from dti_uncertainty.io.images.maps import write_map, write_scheme
from dti_uncertainty.io.scans.load import load_scan
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.viewer.mark_layers import CONTOURS
from dti_uncertainty.viewer.tags import Role

SCHEME = spiral_scheme(12, 500, repeats=2)


def write_heart(folder, heart, scheme=SCHEME):
    write_map(folder / "dwi.nii.gz", heart.scan.data, heart.scan.affine)
    write_scheme(folder / "dwi.b", scheme)
    return folder


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    heart = in_vivo_heart(scheme=SCHEME, seed=200)
    return heart, write_heart(tmp_path_factory.mktemp("heart"), heart)


def with_wall(window, heart, folder):
    window.drop(folder)
    window.turn_to(window.heart)
    window.click(*heart.click.voxel)
    return window.heart


def rightmost(window, name, k):
    return max((h for h in window.session.marks.contours if (h.name, h.k) == (name, k)), key=lambda h: h.i)


def test_six_actions_lead_from_a_folder_to_figures_and_tables(window, hard, answer, tmp_path):
    heart, folder = hard
    panel = window.heart
    answer(tmp_path / "out")
    window.drop(folder)  # 1
    blurred = window.map(Role.MEAN).copy()
    window.turn_to(panel)  # 2 and 3: the Bootstrap widget, and its Heart tab
    window.click(*heart.click.voxel)  # 4
    assert dice(window.map(Role.MASK), heart.wall) > 0.88 and panel.analysis is None
    still = heart.still.data[..., SCHEME.bvals > 0].mean(axis=-1)
    likeness = [np.corrcoef(image.ravel(), still.ravel())[0, 1] for image in (window.map(Role.MEAN), blurred)]
    assert likeness[0] > 0.99 > likeness[1]
    window.press(panel.run_button)  # 5
    window.press(panel.saving.save_button)  # 6
    assert (tmp_path / "out" / "bullseye_segments.svg").exists() and (
        tmp_path / "out" / "profile.svg"
    ).exists()
    whole = (
        pd.read_csv(tmp_path / "out" / "ventricle.csv").query("place == 'whole'").set_index("metric").estimate
    )
    assert whole["md"] == pytest.approx(1.5e-3, rel=0.05) and whole["helix_slope"] == pytest.approx(
        -1.2, abs=0.25
    )
    assert len(window.viewer.layers) <= 9 and (window.main.width(), window.main.height()) == (1366, 768)
    assert not window.bootstrap.verticalScrollBar().isVisible()
    assert open_analysis(tmp_path / "out").marks.contours == window.session.marks.contours

    window.viewer.layers.clear()
    window.drop(tmp_path / "out")
    before, handle = window.map(Role.MASK).copy(), rightmost(window, "epi", 1)
    window.drag(handle[1:], (handle.i + 1, handle.j, 1), (handle.i + 2, handle.j, 1))
    assert (window.map(Role.MASK) - before).sum() > 10 and window.session.is_out_of_date("heart")
    assert len(window.viewer.layers) <= 9


def test_dragging_changes_one_slice_and_keeps_paint_and_view(window, hard):
    panel = with_wall(window, *hard)
    window.paint(panel, (3, 3, 0))
    window.layer(Role.MASK).mode = "pan_zoom"
    before, handles, centre = (
        window.map(Role.MASK).copy(),
        window.session.marks.contours,
        window.viewer.scene.camera.center,
    )
    handle = rightmost(window, "endo", 0)
    window.drag(handle[1:], (handle.i - 1, handle.j, 0), (handle.i - 2, handle.j, 0))
    added = window.map(Role.MASK) - before
    assert added[..., 0].sum() > 5 and not added[..., 1:].any() and window.map(Role.MASK)[3, 3, 0]
    assert (
        len(window.session.marks.contours) == len(handles)
        and window.viewer.scene.camera.center[1:] == centre[1:]
    )
    assert np.array_equal(window.session.marks.labels, window.map(Role.MASK))

    handles, handle = window.session.marks.contours, rightmost(window, "endo", 0)
    window.drag(handle[1:], (handle.i + 5, handle.j, 0), (handle.i + 12, handle.j, 0))
    assert window.session.marks.contours == handles and "not inside" in panel.wall_row.message.plain
    window.press(panel.wall_row.clear_button)
    assert window.map(Role.MASK)[..., 0].sum() == 1 and window.map(Role.MASK)[..., 1].any()
    window.press(panel.wall_row.undo_button)
    assert window.session.marks.contours == handles
    window.key("Ctrl+Z")
    assert np.array_equal(window.session.marks.labels, before)
    window.key("Ctrl+Shift+Z")
    assert window.session.marks.contours == handles and np.array_equal(window.map(Role.MASK), before + added)


def test_where_the_click_fails_four_clicks_draw_each_contour(window, hard):
    heart, folder = hard
    window.drop(folder)
    window.turn_to(panel := window.heart)
    window.click(1, 1, 1)
    assert "Draw by hand" in panel.wall_row.message.plain and window.session.marks.labels is None
    window.press(panel.wall_row.draw_button)
    depth = heart.truth["depth"][..., 1]
    for level in (0, 1):
        for bearing in (45, 225, 135, 315):
            away = abs(depth - level) + abs(heart.angle[..., 1] - bearing) / 60
            window.click(*np.unravel_index(away.argmin(), depth.shape), 1)
    assert len(window.session.marks.contours) == 8 and panel.run_button.isEnabled()
    assert dice(window.map(Role.MASK)[..., 1], heart.wall[..., 1]) > 0.75


def test_a_saved_wall_opens_with_its_handles_and_another_mask_is_left_alone(window, hard, tmp_path):
    heart, folder = hard
    save_analysis(found := find_wall(load_scan(folder), heart.click), tmp_path / "wall")
    window.drop(tmp_path / "wall")
    assert np.array_equal(window.map(Role.MASK), found.maps["mask"]) and window.layer(CONTOURS).visible
    assert window.heart.run_button.isEnabled() and window.heart.is_in_front()
    write_map(tmp_path / "mine.nii.gz", heart.wall.astype(np.int32), heart.scan.affine)
    window.drop(tmp_path / "mine.nii.gz")
    window.turn_to(window.heart)
    handle = rightmost(window, "epi", 1)
    window.drag(handle[1:], (handle.i + 1, handle.j, 1), (handle.i + 2, handle.j, 1))
    assert not window.layer(CONTOURS).visible and np.array_equal(window.map(Role.MASK), heart.wall)


def test_one_press_corrects_the_gradient_axes(window, hard, tmp_path):
    heart, _ = hard
    panel = with_wall(
        window, heart, write_heart(tmp_path, heart, replace(SCHEME, bvecs=SCHEME.bvecs[:, [1, 0, 2]]))
    )
    window.press(panel.run_button)
    window.press(panel.correct)
    assert panel.analysis.settings.gradient_axes and not panel.correct.isVisible()
    slope = panel.analysis.tables["ventricle"].query("place == 'whole' and metric == 'helix_slope'").estimate
    assert slope.item() == pytest.approx(-1.2, abs=0.25)
