"""All that needs napari's private parts. It works without a window too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points
from vispy.scene.visuals import Image
from vispy.visuals.transforms import STTransform

MARGIN = 6  # pixels


def _qt_viewer(viewer: ViewerModel) -> Any:
    try:
        return viewer.window._qt_viewer  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):  # there is no window, or no longer
        return None


def canvas_of(viewer: ViewerModel) -> Any:
    return getattr(_qt_viewer(viewer), "canvas", None)


def guard_opengl(viewer: ViewerModel) -> None:
    """napari frees a removed layer's buffers in whichever context is current. In Qt's, a later draw crashes."""
    if canvas := canvas_of(viewer):
        native, context = canvas.native, canvas._scene_canvas.context
        finish = context.finish

        def finish_in_own_context() -> None:
            native.makeCurrent()
            finish()

        context.finish = finish_in_own_context


@contextmanager
def inserter(viewer: ViewerModel, layer: Layer) -> Iterator[Callable[[int], None]]:
    """Adds a layer in two halves: its controls are built now, and what is given puts it at a position."""
    layers, event = viewer.layers, SimpleNamespace(value=layer)
    controls = getattr(_qt_viewer(viewer), "controls", None)

    def insert(position: int) -> None:
        layers._activate_on_insert = False  # selecting it and back again would take as long as adding it
        try:
            with layers.events.inserted.blocker(controls._add) if controls else nullcontext():
                layers.insert(position, layer)
        finally:
            layers._activate_on_insert = True

    if controls:
        controls._add(event)
    try:
        yield insert
    finally:
        if controls and layer not in layers:
            with suppress(RuntimeError):  # the window may have closed
                controls._remove(event)


def skip_hidden_text(viewer: ViewerModel, layer: Points) -> None:
    """napari draws an empty text in its place, whose shader takes longer to build than all the others."""
    if canvas := canvas_of(viewer):
        text = canvas.layer_to_visual[layer].node.text
        text.visible = layer.text.visible
        layer.text.events.visible.connect(lambda event: setattr(text, "visible", event.value))


class Inset:
    """A picture in the canvas's top left corner, which screenshots include."""

    def __init__(self, canvas: Any) -> None:
        # Blank but drawn, so that its shader is ready before any run.
        self.node = Image(np.zeros((1, 1, 4), np.uint8), parent=canvas.view)
        self.node.set_gl_state("translucent", depth_test=False)
        self.node.transform, self.node.order = STTransform(translate=(MARGIN, MARGIN)), 10**6

    def show(self, pixels: np.ndarray, pixel_ratio: float) -> None:
        self.node.set_data(pixels)
        self.node.transform.scale = 1 / pixel_ratio, 1 / pixel_ratio
        self.node.visible = True
        self.node.update()

    def hide(self) -> None:
        self.node.visible = False
