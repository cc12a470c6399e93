"""What is written on the canvas: the top map's title and colour bar, and the patient's sides."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.layers import Image

from ..core.scan import Scan
from ..figures.colours import look_of
from ..figures.drawing.sides import Sides, sides_of
from .result_layers import is_map
from .tags import KEY

FONT_SIZE = 8
LINE = 34  # characters; longer lines would reach the letter at the middle of the edge
_EDGES = Sides("middle_left", "middle_right", "top_center", "bottom_center")


def _add_text(viewer: ViewerModel, name: str, position: str) -> TextOverlay:
    viewer.canvas.overlays[f"dti_{name}"] = overlay = TextOverlay(position=position, font_size=FONT_SIZE)
    return overlay


def _write(overlay: TextOverlay, text: str) -> None:
    overlay.text, overlay.visible = text, bool(text)


def _rounded(limit: float) -> str:
    return f"{float(f'{limit:.3g}'):zg}".replace("-", "−")


def title_of(layer: Image, in_3d: bool) -> str:
    """A map's name, unit, caption and range, whose ends napari's bar may leave unlabelled.

    A projection makes a signed map look positive, so it is named.
    """
    tag = layer.metadata[KEY]
    unit = look_of(tag.metric).metric.unit
    lines = [f"{layer.name} ({unit})" if unit else layer.name, tag.caption]
    lines.append("colours from {} to {}".format(*map(_rounded, layer.contrast_limits)))
    if in_3d and layer.rendering == "mip":
        lines.append("largest along each ray")
    return "\n".join(textwrap.fill(line, LINE) for line in lines if line)


class Legend:
    """napari's colour bars have no title, so one is shown at a time, under a title of ours."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer, self.title = viewer, _add_text(viewer, "title", "top_left")
        self._with_bars: list[Image] = []
        self._hides_bars = False
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        for event in (
            viewer.layers.events.reordered,
            viewer.layers.events.removed,
            viewer.dims.events.ndisplay,
            viewer.canvas.grid.events.enabled,
        ):
            event.connect(self._update, position="last")

    @contextmanager
    def without_bars(self) -> Iterator[None]:
        """To show a new map in steps: its colour bar takes longer to build and to draw than the map does."""
        self._hides_bars = True
        try:
            yield
        finally:
            self._hides_bars = False
            self._update()

    def build_bars(self) -> None:
        """napari builds a bar when it is first made visible, and compiles its shaders when it is first drawn."""
        for layer in self._with_bars:
            layer.colorbar.visible = True
        self._update()

    def _on_inserted(self, event: Any) -> None:
        if is_map(layer := event.value):
            layer.colorbar.position, layer.colorbar.font_size = "top_left", FONT_SIZE
            layer.colorbar.size = 12, 130
            for name in ("visible", "name", "rendering", "data", "contrast_limits"):
                layer.events[name].connect(self._update)
            self._update()

    def _update(self, event: Any = None) -> None:
        maps = [layer for layer in self.viewer.layers if is_map(layer) and layer.visible]
        in_grid = self.viewer.canvas.grid.enabled  # where each map needs a bar of its own
        earlier, self._with_bars = self._with_bars, maps if in_grid else maps[-1:]
        _write(self.title, title_of(maps[-1], self.viewer.dims.ndisplay == 3) if maps and not in_grid else "")
        for layer in {*earlier, *self._with_bars}:
            layer.colorbar.visible = layer in self._with_bars and not self._hides_bars


class SideLetters:
    """R, L, A, P, S or I at each edge of the canvas. They follow flips and rolled axes, and leave in 3-D."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._scan: Scan | None = None
        self.overlays = [
            _add_text(viewer, side, edge) for side, edge in zip(Sides._fields, _EDGES, strict=True)
        ]
        dims = viewer.dims.events
        for event in (dims.order, dims.ndisplay, viewer.scene.camera.events.orientation):
            event.connect(self._update)

    def show(self, scan: Scan | None) -> None:
        self._scan = scan
        self._update()

    def _sides(self) -> Sides:
        dims = self.viewer.dims
        axes = [dims.ndim - 1 - axis for axis in dims.displayed]  # i is napari's last
        if self._scan is None or len(axes) != 2 or max(axes) > 2:
            return Sides("", "", "", "")
        down, right = self._scan.affine[:3, axes].T
        vertical, horizontal = self.viewer.scene.camera.orientation2d
        return sides_of(right if horizontal == "right" else -right, down if vertical == "down" else -down)

    def _update(self, event: Any = None) -> None:
        for overlay, letters in zip(self.overlays, self._sides(), strict=True):
            _write(overlay, letters)
