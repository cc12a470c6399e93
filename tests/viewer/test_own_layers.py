"""The user's own layers and anatomy, on an oblique scan."""

from itertools import permutations
from pathlib import Path

import napari
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from dicom_series import structures, write_dicom_series
from harness.window import Window, pause
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from nibabel.affines import apply_affine
from oblique_scans import SHAPE, oblique_affine, write_anatomy, write_oblique
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QMenu, QMessageBox

import dti_uncertainty as dti
from dti_uncertainty.io.images.maps import write_map
from dti_uncertainty.io.masks.layers import mask_of_layer, points_of_layer
from dti_uncertainty.viewer import hooks

STROKE = [[i, 3, 2] for i in range(4, 10)]
SCALE = (7, 2.5, 1.5)


@pytest.fixture
def md(window, tmp_path):
    truth = write_oblique(tmp_path)
    window.drop(tmp_path / "dwi.nii.gz")
    return truth


@pytest.fixture
def scan(tmp_path):
    write_oblique(tmp_path)
    return dti.load_scan(tmp_path / "dwi.nii.gz")


def new_layer(window, over, layer_type):
    """With napari's own button."""
    window.viewer.layers.selection.active = over
    buttons = window.viewer.window._qt_viewer.layerButtons
    window.press(getattr(buttons, f"new{layer_type}Button"))
    return window.viewer.layers.selection.active


def analysed(window, role="md_se"):
    return np.argwhere(np.isfinite(window.map(role))).tolist()


def write_mask(path, voxels=(slice(0, 2),), label=4):
    labels = np.zeros(SHAPE, int)
    labels[voxels] = label
    write_map(path, labels, oblique_affine())
    return path


def trigger(main, *titles):
    """Go through the menus."""
    menu = main.menuBar()
    for title in titles:
        if isinstance(menu, QMenu):
            menu.aboutToShow.emit()
        action = next(action for action in menu.actions() if action.text().replace("&", "").startswith(title))
        menu = action.menu()
    action.trigger()
    pause()


def test_from_plain_napari_through_its_menus_to_a_closed_window(qtbot, tmp_path, monkeypatch, answer):
    md, viewer = write_oblique(tmp_path), napari.Viewer()
    main, asked = viewer.window._qt_window, []
    try:
        monkeypatch.setattr(
            QFileDialog, "getOpenFileNames", lambda *a, **k: ([str(tmp_path / "dwi.nii.gz")], "")
        )
        monkeypatch.setattr(
            napari.settings.get_settings().plugins, "extension2reader", {"*.nii.gz": dti.PRODUCT}
        )
        trigger(main, "File", "Open File(s)")
        trigger(main, "Plugins", "DTI uncertainty", "Heart and error bars")
        assert len(viewer.window.dock_widgets) == 2
        window = Window(viewer)
        window.turn_to(window.masks)
        trigger(main, "File", "New Layer", "Labels")
        own = viewer.layers.selection.active
        own.mode, own.brush_size = "paint", 1
        window.drag(STROKE[0], STROKE[-1])
        assert window.masks.mask_row.chooser.box.currentText() == own.name and analysed(window) == STROKE
        assert window.masks.analysis.maps["md"][4:10, 3, 2] == pytest.approx(md[4:10, 3, 2], rel=0.01)
        window.wait_until(lambda: list(window.session.drafts._root.glob("*/*/mask.nii.gz")), seconds=10)

        monkeypatch.setattr(
            QMessageBox, "warning", lambda *a: asked.append(a[2]) or QMessageBox.StandardButton.Cancel
        )
        assert not main.close() and main.isVisible() and "Bootstrap of a mask" in asked[0]
        answer(tmp_path / "saved")
        window.press(window.masks.saving.save_button)
        assert not window.session.unsaved()
        window.drag((1, 1, 1))
        assert window.session.unsaved()
    finally:
        viewer.close()  # as a script does, which must not be asked
    assert len(asked) == 1


def test_the_chooser_names_the_layer_in_use_and_says_why_one_cannot_be(window, md, tmp_path):
    window.drop(write_mask(tmp_path / "old.nii.gz"))
    window.turn_to(window.masks)
    chooser = window.masks.mask_row.chooser
    assert chooser.box.currentText() == "old"
    own = new_layer(window, window.layer("mean"), "Labels")
    assert chooser.box.currentText() == own.name and not window.masks.run_button.isEnabled()
    own.mode, own.brush_size, own.name = "paint", 1, "lesion"
    window.drag(STROKE[0], STROKE[-1])
    assert chooser.box.currentText() == "lesion" and analysed(window) == STROKE
    window.choose(chooser.box, "old")
    window.run(window.masks)
    assert len(analysed(window)) == 2 * 11 * 5 and window.bias.mask_row.chooser.box.currentText() == "old"

    window.viewer.add_labels(np.ones((9, 9), int), name="flat", units=("mm", "mm"))
    assert "two dimensions" in chooser.problem.plain and not window.masks.run_button.isEnabled()
    far = window.viewer.add_labels(
        np.ones((2, 2, 2), int), scale=SCALE, translate=(700, 0, 0), units=("mm",) * 3
    )
    assert "outside the scan" in chooser.problem.plain
    far.translate = 14, 5, 3
    assert not chooser.problem.plain and np.argwhere(window.session.marks.labels).min(axis=0).tolist() == [
        2,
        2,
        2,
    ]

    window.viewer.add_points([[7, 20, 4.5]], name="mine", units=("mm",) * 3)
    window.turn_to(window.points)
    window.choose(window.points.chooser.box, "mine")
    assert window.layer("points").features.md.tolist() == pytest.approx([md[3, 8, 1]], rel=0.01)


def test_a_polygon_on_a_finer_tilted_image_gives_the_right_voxels(window, md, tmp_path):
    lesion, radius = (7.2, 4.9, 3), 5.2
    window.drop(write_anatomy(tmp_path / "t2.nii.gz", lesion, radius))
    t2 = window.viewer.layers["t2"]
    assert isinstance(t2, Image) and window.session.marks.labels is None and window.viewer.dims.nsteps[1] == 5
    assert t2.data.shape[1] >= 3 * SHAPE[1]

    # The outline is traced on what is shown, and the truth comes from the scanner's coordinates.
    bright = np.array([t2.data_to_world((3, *pixel)) for pixel in np.argwhere(t2.data[3] > 600)]) / SCALE
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    outline = [bright[(bright[:, 1:] * SCALE[1:] @ (np.sin(a), np.cos(a))).argmax()][::-1] for a in angles]
    window.turn_to(window.masks)
    new_layer(window, t2, "Shapes").mode = "add_polygon"
    for corner in outline:
        window.drag(corner, settle=False)
    QTest.keyClick(window.canvas, Qt.Key.Key_Escape)
    window.settle()
    centres = apply_affine(oblique_affine(), np.moveaxis(np.indices(SHAPE), 0, -1))
    distances = np.linalg.norm(centres - apply_affine(oblique_affine(), lesion), axis=-1)
    found = np.isfinite(window.map("md_se"))
    assert (
        found[distances < radius - 0.5].all()
        and not found[distances > radius + 0.3].any()
        and found.sum() > 15
    )
    row = window.masks.analysis.tables["regions"].query("metric == 'md'").iloc[0]
    assert row.estimate == pytest.approx(md[found].mean(), rel=0.005)

    own = new_layer(window, t2, "Labels")
    own.mode, own.brush_size = "paint", 9
    window.drag((3, 3, 1))
    assert [3, 3, 1] in analysed(window) and np.ptp(analysed(window), axis=0)[2] == 0
    own.save(str(tmp_path / "fine.nii.gz"), plugin=dti.PRODUCT)
    assert np.array_equal(
        dti.load_mask(tmp_path / "fine.nii.gz", window.session.scan)[0], window.session.marks.labels
    )


def test_a_mask_takes_the_place_of_paint_only_when_the_user_agrees(window, md, tmp_path):
    window.paint(window.masks, STROKE[0], STROKE[-1])
    row, painted = window.masks.mask_row, window.layer("mask")
    for name, reply, voxels in (("a", row.decline, 6), ("b", row.accept, 110)):
        window.drop(write_mask(tmp_path / f"{name}.nii.gz"))
        assert window.layer("mask") is painted and f"Use '{name}'" in row.question.plain
        window.press(reply)
        assert np.count_nonzero(window.session.marks.labels) == voxels and not reply.isVisible()
    assert np.count_nonzero(painted.data) == 6 and painted in window.viewer.layers


def test_a_mask_and_an_image_wait_for_their_scan(window, tmp_path):
    write_oblique(tmp_path)
    (tmp_path / "liver.tsv").write_text("index\tname\n4\tleft lobe\n")
    window.drop(write_mask(tmp_path / "liver.nii.gz"))
    window.drop(write_anatomy(tmp_path / "t2.nii.gz", (7, 5, 2), 5))
    assert [type(layer) for layer in window.viewer.layers] == [Labels, Image]
    window.drop(tmp_path / "dwi.nii.gz")
    assert [layer.name for layer in window.viewer.layers] == ["DWI", "mean DWI", "t2", "liver"]
    assert window.session.marks.labels[:2].all() and window.viewer.dims.nsteps[1] == 5
    window.paint(window.masks, (5, 5, 2), label=4)
    assert window.masks.analysis.tables["regions"].label_name.unique().tolist() == ["left lobe"]


def test_a_saved_map_opens_as_a_map(window, md, tmp_path):
    fit = dti.fit_tensors(window.session.scan)
    dti.save_analysis(fit, tmp_path / "out")
    window.drop(tmp_path / "out/md.nii.gz")
    layer = window.viewer.layers["saved MD"]
    assert window.session.marks.labels is None and np.allclose(layer.data.T, 1e3 * md, rtol=0.01)
    layer.save(str(tmp_path / "again.nii.gz"), plugin=dti.PRODUCT)
    assert np.allclose(nib.load(tmp_path / "again.nii.gz").get_fdata(), fit.maps["md"], atol=0)


def test_other_files_and_folders_are_left_to_other_readers(tmp_path):
    for name in ("a.tif", "b.tif", "other_analysis.json"):
        (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / "a.tif", tmp_path / "other_analysis.json"):
        assert hooks.get_reader(str(path)) is None


def test_shapes_become_regions(scan):
    def box(k, j, i, size):
        return np.array([[k, j, i], [k, j, i + size], [k, j + size, i + size], [k, j + size, i]]) - (
            0,
            0.5,
            0.5,
        )

    boxes = [box(1, 0, 0, 3), box(2, 1, 1, 3), box(2, 1, 4, 2), box(4, 3, 6, 7)]
    shapes = Shapes(boxes, shape_type=["rectangle", "polygon", "rectangle", "ellipse"], scale=SCALE)
    labels = mask_of_layer(shapes, scan).labels
    j, i = np.indices((11, 14))
    assert np.array_equal(labels[:, :, 4].T == 3, np.hypot(j - 6, i - 9) < 3.5)
    assert np.bincount(labels.ravel())[1:3].tolist() == [18, 4]  # the first continues in the next slice
    with pytest.raises(dti.InputError, match="encloses"):
        mask_of_layer(Shapes([boxes[0][:2]], shape_type="line", scale=SCALE), scan)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_shapes_make_one_region_in_any_order(scan, order):
    outlines = [[(k, 1.5, 1.5), (k, 1.5, 4.5), (k, 3.5, 4.5), (k, 3.5, 1.5)] for k in order]
    labels = mask_of_layer(Shapes(outlines, shape_type="polygon", scale=SCALE), scan).labels
    assert (
        np.argwhere(labels).tolist() == np.argwhere(labels == 1).tolist() and labels[2:5, 2:4, :3].sum() == 18
    )


def test_labels_of_the_scans_shape_without_a_scale_are_taken_voxel_for_voxel(window, md):
    lesion = np.zeros(SHAPE, np.uint8)
    lesion[4:10, 3, 2] = 1
    assert np.array_equal(mask_of_layer(Labels(lesion.T), window.session.scan).labels, lesion)
    with pytest.raises(dti.InputError, match="no scale"):
        mask_of_layer(Labels(lesion), window.session.scan)
    layer = window.viewer.add_labels(lesion.T.copy())
    assert np.array_equal(window.session.marks.labels, lesion) and np.allclose(layer.scale, SCALE)


def test_undo_on_a_hidden_layer_and_new_names_leave_no_stale_results(window, md, tmp_path, answer):
    window.paint(window.masks, STROKE[0], STROKE[-1])
    window.drag((1, 1, 1))
    layer = window.layer("mask")
    layer.visible = False
    layer.undo()
    window.settle()
    assert analysed(window) == STROKE
    layer.features = {"index": [1], "name": ["Lesion"]}
    window.settle()
    assert set(window.masks.analysis.tables["regions"].label_name) == {"Lesion"}
    layer.features.loc[0, "name"] = "Cyst"  # of which napari says nothing
    answer(tmp_path / "stale")
    window.press(window.masks.saving.save_button)
    assert not (tmp_path / "stale").exists()


def test_paint_and_points_come_back_after_their_layers_are_deleted_and_drawn_over(window, md, tmp_path):
    window.add_points((3, 8, 1), (5, 8, 1), (7, 8, 1))
    window.paint(window.masks, STROKE[0], STROKE[-1])
    for role in ("mask", "points"):
        window.viewer.layers.remove(window.layer(role))
    window.paint(window.masks, (1, 1, 1))
    assert "removed" in window.load.earlier.message.plain
    window.viewer.layers.clear()
    window.drop(tmp_path / "dwi.nii.gz")
    window.press(window.load.earlier.restore)
    painted = [
        np.argwhere(layer.data.T).tolist() for layer in window.viewer.layers if isinstance(layer, Labels)
    ]
    assert STROKE in painted and [[1, 1, 1]] in painted and len(window.session.marks.points) == 3


def test_the_user_overrules_whether_whole_numbers_are_labels(window, md, tmp_path):
    levels = np.random.default_rng(0).integers(1, 40, SHAPE)
    write_map(tmp_path / "odd.nii.gz", levels, oblique_affine())
    window.drop(tmp_path / "odd.nii.gz")
    window.load.bring_forward()
    for layer_type in (Image, Labels, Image):
        assert [type(layer) for layer in window.viewer.layers if layer.name.startswith("odd")] == [layer_type]
        assert np.array_equal(window.session.marks.labels, levels) == (layer_type is Labels)
        window.press(window.load.overrule)


def test_contours_wait_for_their_scan_and_are_ticked_in_a_list(window, tmp_path):
    window.drop(Path(__file__).parents[1] / "io/contours/rt_utils.dcm")
    window.load.open(write_dicom_series(tmp_path / "dwi"))
    window.settle()
    choices, truth = window.load.mask_row.structures, structures()
    assert window.session.marks.labels is None and "Tick" in window.load.mask_row.message.plain
    for row, names in ((0, ["Lesion"]), (1, ["Lesion", "Rim"]), (0, ["Rim"])):
        place = choices.visualItemRect(choices.item(row)).center()
        QTest.mouseClick(choices.viewport(), Qt.MouseButton.LeftButton, pos=place)
        window.settle()
        assert list(window.session.marks.label_names.values()) == names
    assert np.array_equal(window.session.marks.labels > 0, truth["Rim"][:, ::-1])
    assert [layer.name for layer in window.viewer.layers if isinstance(layer, Labels)] == ["Rim"]


def test_layers_in_other_units_and_orders_are_placed_by_position(scan):
    truth = np.random.default_rng(0).integers(0, 3, SHAPE)
    swap = np.array([[0, 0, 7000, 0], [0, 2500, 0, 0], [1500, 0, 0, 0], [0, 0, 0, 1]])
    assert np.array_equal(mask_of_layer(Labels(truth, affine=swap, units=("um",) * 3), scan).labels, truth)
    points = Points([[1, 8, 3], [2, 2, 2]], scale=SCALE, features=pd.DataFrame({"name": [None, "point 1"]}))
    assert points_of_layer(points, scan) == (("point 2", 3, 8, 1), ("point 1", 2, 2, 2))


def test_scripts_show_scans_and_analyses_and_analyse_layers(scan):
    viewer = ViewerModel()
    _, mean = dti.show_scan(viewer, scan)
    paint = viewer.add_labels(np.zeros(mean.data.shape, int), scale=mean.scale, units=mean.units)
    paint.data[2, 3, 4:10] = 1
    errors = dti.bootstrap_mask(scan, paint)
    fa_se, md_se = dti.show_analysis(viewer, errors)
    assert np.argwhere(np.isfinite(md_se.data.T)).tolist() == STROKE and fa_se.visible
    clicked = dti.bootstrap_points(scan, Points([[1, 8, 3]], scale=SCALE))
    assert clicked.marks.points[0].voxel == (3, 8, 1)
    page = errors._repr_html_()
    assert "<table" in page and "data:image/png" in page


def test_an_anatomical_dicom_folder_opens_as_an_image_over_the_scan(window, tmp_path):
    window.drop(write_dicom_series(tmp_path / "dwi"))
    scan, t2 = window.session.scan, write_dicom_series(tmp_path / "t2", number=3)
    for file in set(t2.iterdir()) - set(t2.glob("*.3.0.?.dcm")):
        file.unlink()
    window.drop(t2)
    assert window.session.scan is scan
    assert np.allclose(window.viewer.layers["t2"].data, window.layer("dwi").data[0], rtol=0.1, atol=30)
