"""The legend, and what keeps the window live while layers arrive."""

import gc

import numpy as np
import pytest
from qtpy.QtGui import QOpenGLContext
from small_scans import uniform_scan, write_small
from vispy.gloo.glir import GlirParser
from window import pause

import dti_uncertainty as dti
from dti_uncertainty.viewer.canvas import MARGIN
from dti_uncertainty.viewer.styles import map_layer
from dti_uncertainty.widgets.legend import BAR_WIDTH, PAD, Legend


def bar_on_screen(window, shares):
    """The colours (rows, shares, 3) in the canvas's own screenshot, down through the legend."""
    pause()
    pixels = window.viewer.screenshot(flash=False)[:60, :, :3].astype(int)
    return pixels[:, [MARGIN + 2 * PAD + round(share * BAR_WIDTH) for share in shares]]


def shows(window, colours):
    return (abs(bar_on_screen(window, (0.25, 0.5, 0.75)) - colours).max(axis=(1, 2)) < 4).any()


def test_the_legend_follows_the_top_map_into_screenshots(window, tmp_path):
    window.drop(write_small(tmp_path))
    md, fa, greys = window.layer("map md"), window.layer("map fa"), np.array([[64], [128], [191]])
    assert window.legend.scale is None
    md.visible, md.colormap, md.contrast_limits = True, "gray", (0.5, 1.5)
    assert window.legend.scale[:2] == ("MD (10⁻³ mm²/s)", (0.5, 1.5)) and shows(window, greys)
    md.gamma, md.name = 2, "mine"
    assert shows(window, greys**2 / 255) and not shows(window, greys)
    assert window.legend.scale.title == "mine, 10⁻³ mm²/s"
    window.viewer.dims.ndisplay = 3
    assert shows(window, greys**2 / 255) and window.legend.scale.title.startswith("Largest along each ray")
    window.viewer.dims.ndisplay = 2
    window.viewer.canvas.grid.enabled = True
    assert window.legend.scale is None and md.colorbar.visible and not fa.colorbar.visible
    window.viewer.canvas.grid.enabled = False
    assert window.legend.scale and not md.colorbar.visible
    fa.visible = True
    assert window.legend.scale.title == "FA"
    window.viewer.layers.move(window.viewer.layers.index(fa), 0)
    assert window.legend.scale.title.startswith("mine")
    window.viewer.layers.remove(md)
    fa.visible = False
    assert window.legend.scale is None and not shows(window, greys**2 / 255)
    assert len(window.canvas.native.findChildren(Legend)) == 1


def test_a_half_added_layer_leaves_nothing_behind_and_is_never_doubled(window, tmp_path):
    window.drop(write_small(tmp_path))
    scan, results = window.session.scan, window.session.results
    content = map_layer(scan, "map cone", "cone", np.ones(scan.shape, np.float32))
    dropped, overtaken = (results.place_in_steps("bootstrap", content) for _ in range(2))
    next(dropped), next(overtaken)
    dropped.close()
    layer = results.place("bootstrap", content)
    list(overtaken)
    controls = window.viewer.window._qt_viewer.controls
    assert len(window.viewer.layers) == 6 and set(controls.widgets) == set(window.viewer.layers)
    window.viewer.layers.selection.active = layer
    assert controls.currentWidget().layer is layer


def test_full_garbage_collections_resume_once_the_window_is_idle(window):
    window.open_sample("body")
    postponed = gc.get_threshold()[2]
    window.wait_until(lambda: gc.get_threshold()[2] < postponed, seconds=30)


@pytest.mark.parametrize("analyse", [dti.predict_bias, dti.bootstrap_mask])
def test_blocks_are_freed_without_the_garbage_collector(analyse):
    """The window postpones it for the length of a run."""

    def garbage(slices):
        gc.collect()
        gc.disable()
        try:
            analyse(uniform_scan((3, 3, slices)))
            return gc.collect()
        finally:
            gc.enable()

    garbage(1)
    assert garbage(40) < garbage(2) + 38


def test_buffers_are_freed_in_the_canvas_own_context(window, monkeypatch):
    """In any other, a later draw crashes. Qt's own is current after the window has been drawn."""
    window.open_sample("heart")
    parse, is_own = GlirParser.parse, []

    def watched(parser, commands):
        is_own.append(QOpenGLContext.currentContext() is window.canvas.native.context())
        parse(parser, commands)

    monkeypatch.setattr(GlirParser, "parse", watched)
    with window.viewer.layers.batched_update():
        window.viewer.layers.remove(window.layer("mask"))
        window.main.repaint()
    assert is_own and all(is_own)
