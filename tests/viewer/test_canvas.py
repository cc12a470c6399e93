"""What is written on the canvas, and what is left alone in the host."""

import gc
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from harness.window import pause
from oblique_scans import oblique_affine, write_oblique
from qtpy.QtGui import QOpenGLContext
from small_scans import write_small
from vispy.gloo.glir import GlirParser

import dti_uncertainty as dti
from dti_uncertainty.figures.drawing.sides import letters_of
from dti_uncertainty.viewer.opengl import guard_opengl
from dti_uncertainty.viewer.point_names import names_with_room
from dti_uncertainty.widgets.controls.parts import Message
from dti_uncertainty.widgets.controls.status import in_the_forms_words
from dti_uncertainty.widgets.host import VoxelLabel


def test_the_legend_follows_the_top_map(window, tmp_path):
    window.drop(write_small(tmp_path))
    title = window.session.legend.title
    assert not title.visible
    window.request(window.load, "md")
    md = window.layer("md")
    assert title.visible and title.text.startswith("MD (10⁻³ mm²/s)\n") and md.colorbar.visible
    md.contrast_limits = 0, 2.3456
    assert md.name == "MD"  # napari proposes it for a file, which is in mm²/s
    md.name = "mine"
    window.viewer.dims.ndisplay = 3
    assert title.text == "mine (10⁻³ mm²/s)\ncolours from 0 to 2.35\nlargest along each ray"
    window.viewer.dims.ndisplay = 2
    window.request(window.load, "fa")
    fa, md.visible = window.layer("fa"), True
    assert title.text.startswith("FA\n") and fa.colorbar.visible and not md.colorbar.visible
    window.viewer.layers.move(window.viewer.layers.index(fa), 0)
    assert title.text.startswith("mine")
    window.viewer.layers.remove(md)
    fa.visible = False
    assert not title.visible


def test_the_edges_name_the_patients_sides_and_the_status_bar_the_voxel(window, tmp_path):
    write_oblique(tmp_path, turn=(0.3, 0.2, 1.7))
    window.drop(tmp_path / "dwi.nii.gz")
    overlays, affine = window.session.side_letters.overlays, oblique_affine((0.3, 0.2, 1.7))

    def seen_on_screen():
        """From where the mouse finds two voxels, with no use of the camera."""
        label, found = window.main.findChild(VoxelLabel), []
        for voxel in ((3, 4, 2), (9, 4, 2), (3, 8, 2)):
            window.hover(*voxel)
            assert label.text() == "voxel i, j, k = {}, {}, {}".format(*voxel)
            found.append((window.pixel(*voxel).x(), window.pixel(*voxel).y()))
        steps = np.subtract(found[1:], found[0]).T
        right, down = (affine[:3, :2] @ np.diag([6, 4]) @ np.linalg.inv(steps)).T
        return [letters_of(direction) for direction in (-right, right, -down, down)]

    assert [overlay.text[0] for overlay in overlays] == ["R", "L", "A", "P"]
    assert [overlay.text for overlay in overlays] == seen_on_screen()
    camera = window.viewer.scene.camera
    camera.orientation2d = camera.orientation2d[0], "left" if camera.orientation2d[1] == "right" else "right"
    assert overlays[0].text[0] == "L" and [overlay.text for overlay in overlays] == seen_on_screen()
    window.viewer.dims.order = (0, 2, 1, 3)
    assert {overlays[2].text[0], overlays[3].text[0]} == {"S", "I"}
    window.viewer.dims.ndisplay = 3
    assert not any(overlay.visible for overlay in overlays)


def test_letters_of_plain_and_oblique_directions():
    directions = [(2, 0, 0), (0, -1, 0.2), (0.1, 0, 1), (-0.6, 0, -0.8)]
    assert [letters_of(np.array(direction)) for direction in directions] == ["R", "P", "S", "IL"]


def test_a_name_is_written_only_where_it_covers_neither_the_mask_nor_a_point(heart):
    scan = dti.load_scan(heart / "dwi.nii.gz")
    wall, _ = dti.load_mask(heart / "mask.nii.gz", scan)
    places = {"wall": (26, 30, 5), "free": (8, 52, 5), "one": (8, 8, 5), "two": (9, 9, 5), "above": (8, 8, 6)}
    points = [dti.Point(name, *place) for name, place in places.items()]
    assert names_with_room(scan, points, wall) == ["", " free", "", "", " above"]


def test_warnings_come_first_and_routine_notices_are_folded(qtbot):
    qtbot.addWidget(message := Message())
    message.say(notices=[dti.Notice("x", rank, f"<{rank.name}>") for rank in reversed(dti.Rank)])
    assert re.search("<b>&lt;WARNING&gt;</b>.*NOTE.*1 routine note", message.text())
    assert "ROUTINE" not in message.text()
    message.linkActivated.emit("#")
    assert "ROUTINE" in message.text()
    message.linkActivated.emit("#")
    message.say(notices=["FIRST", "SECOND", "THIRD"])
    assert re.search("FIRST.*2 more notes", message.text()) and "SECOND" not in message.text()


def test_options_in_messages_become_the_forms_controls():
    message = "To go on, pass --allow-denoised. Or pass --b-min 90, or use --b-max."
    assert in_the_forms_words(message, dti.BootstrapSettings()) == (
        "To go on, tick “Allow a denoised scan” under More settings. "
        "Or set “Lowest fitted b” to 90, or use “Highest fitted b”."
    )


def test_the_hosts_garbage_collector_and_thread_switching_are_left_alone(window, tmp_path, monkeypatch):
    calls = []
    for module, name in ((gc, "set_threshold"), (gc, "freeze"), (sys, "setswitchinterval")):
        monkeypatch.setattr(module, name, lambda *arguments, name=name: calls.append(name))
    window.drop(write_small(tmp_path))
    window.paint(window.masks, (1, 1, 1))
    assert window.masks.table.cells.rows and not calls


def test_only_the_opengl_guard_uses_private_parts():
    package = Path(dti.__file__).parent
    private = re.compile(r"(?<!\bself)(?<!super\(\))\._[a-z]\w*|napari\S*\._")
    found = {
        (path.name, name)
        for folder in ("viewer", "widgets")
        for path in (package / folder).glob("*.py")
        for name in private.findall(path.read_text("utf-8"))
        if name not in ("._replace", "._fields", "._make", "._switch")  # of named tuples, and our own
    }
    assert found == {("opengl.py", "._qt_viewer"), ("opengl.py", "._scene_canvas")}


def test_buffers_are_freed_in_the_canvas_own_context(window, tmp_path, monkeypatch):
    """In any other, a later draw crashes. Qt's own is current after the window has been drawn."""
    window.drop(write_small(tmp_path))
    parse, is_own = GlirParser.parse, []

    def watched(parser, commands):
        is_own.append(QOpenGLContext.currentContext() is window.canvas.context())
        if is_own[-1]:
            parse(parser, commands)

    def remove_a_layer():
        layer = window.viewer.add_image(np.ones((2, 2, 2)), units=("mm",) * 3)
        pause()
        is_own.clear()
        with window.viewer.layers.batched_update():
            window.viewer.layers.remove(layer)
            window.main.repaint()
        return all(is_own)

    monkeypatch.setattr(GlirParser, "parse", watched)
    assert remove_a_layer() and is_own


def test_the_opengl_guard_does_nothing_without_its_hook():
    for viewer in (SimpleNamespace(), SimpleNamespace(window=SimpleNamespace(_qt_viewer=SimpleNamespace()))):
        before = repr(viewer)
        guard_opengl(viewer)
        assert repr(viewer) == before
