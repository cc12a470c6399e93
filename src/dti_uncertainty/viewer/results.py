"""How result layers join the viewer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points
from psygnal import Signal

from ..figures.colours import look_of
from .canvas import inserter
from .grid import KEY, find_layer, remove_layers, tag_of
from .styles import LayerData

OUT_OF_DATE = " (out of date)"
_UPDATED = ("contrast_limits", "edge_color")
_LOOK = ("visible", "name", "colormap", "contrast_limits", "gamma", "rendering")


def title_of(layer: Image, in_3d: bool) -> str:
    """A map's name, with its unit if the name lacks it. A projection makes a signed map look positive."""
    unit = look_of(layer.metadata[KEY].role.partition(" ")[2]).metric.unit
    title = layer.name if unit in layer.name else f"{layer.name}, {unit}"
    return f"Largest along each ray: {title}" if in_3d and layer.rendering == "mip" else title


class Results:
    """Places result layers, and updates them in a later run."""

    look_changed = Signal()  # of any map, or which is on top

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._owners: dict[str, str] = {}  # the analysis that last wrote each role
        self._names: dict[str, str] = {}
        for event in (
            viewer.layers.events.inserted,
            viewer.layers.events.reordered,
            viewer.layers.events.removed,
        ):
            event.connect(self._announce_look, position="last")

    def place(self, kind: str, content: LayerData) -> Any:
        for _ in self.place_in_steps(kind, content):
            pass
        return find_layer(self.viewer, content.role)

    def place_in_steps(self, kind: str, content: LayerData, beneath: str = "") -> Iterator[None]:
        """A new layer goes under the role `beneath`, or else under the points; the user keeps their tool."""
        role, made = content.role, None
        if find_layer(self.viewer, role) is None:
            made = Layer.create(*content)
            for name in _LOOK if content.kind == "image" else ():
                made.events[name].connect(self._announce_look)
            if content.kind in ("labels", "points"):
                made.editable = False
            with inserter(self.viewer, made) as insert:
                yield
                if find_layer(self.viewer, role) is None:  # another panel may have been quicker
                    insert(self._position_for(kind, beneath))
        if (layer := find_layer(self.viewer, role)) is not made:
            self._update(layer, content)
        is_borrowed = kind == "points" and role == "prepared" and role in self._owners
        if not is_borrowed:
            self._owners[role] = kind
        self._names[role] = content.options["name"]

    def _update(self, layer: Any, content: LayerData) -> None:
        if not np.may_share_memory(layer.data, content.data):
            layer.data = content.data
        for name in content.options.keys() & _UPDATED:
            setattr(layer, name, content.options[name])
        self._mark(layer, False)
        if layer.name == self._names.get(content.role):  # not renamed by the user
            layer.name = content.options["name"]
        layer.refresh()

    def _position_for(self, kind: str, beneath: str) -> int:
        """Above the scan's own images. The fit's maps go under all that is ours, so that paint shows."""
        layers = self.viewer.layers
        roles = [tag.role if (tag := tag_of(layer)) else None for layer in layers]
        lowest = 1 + max((n for n, role in enumerate(roles) if role in ("dwi", "mean")), default=-1)
        for n, role in enumerate(roles[lowest:], lowest):
            if (
                isinstance(layers[n], Points)
                or (beneath and role == beneath)
                or (kind == "fit" and role is not None)
            ):
                return n
        return len(layers)

    def owned_by(self, kind: str) -> list[Any]:
        return [
            layer
            for layer in self.viewer.layers
            if (tag := tag_of(layer)) and self._owners.get(tag.role) == kind
        ]

    def remove(self, kind: str, but: set[str] | None = None) -> None:
        remove_layers(
            self.viewer,
            [layer for layer in self.owned_by(kind) if layer.metadata[KEY].role not in (but or ())],
        )

    def mark_out_of_date(self, kind: str, stale: bool) -> None:
        for layer in self.owned_by(kind):
            self._mark(layer, stale)

    @staticmethod
    def _mark(layer: Layer, stale: bool) -> None:
        if stale != layer.name.endswith(OUT_OF_DATE):
            layer.name = layer.name + OUT_OF_DATE if stale else layer.name.removesuffix(OUT_OF_DATE)
            layer.opacity = 0.4 if stale else 1  # so that new paint shows through

    def maps(self) -> list[Image]:
        return [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, Image) and (tag := tag_of(layer)) and " " in tag.role
        ]

    def show(self, shown: Layer, alone: bool) -> None:
        """If `alone`, the other maps are hidden."""
        for layer in [
            *self.maps(),
            *filter(None, [find_layer(self.viewer, role) for role in ("colour_fa", "segments")]),
        ]:
            if alone and layer.visible and layer is not shown:
                layer.visible = False
        if not shown.visible:
            shown.visible = True

    def top_map(self) -> Image | None:
        return next((layer for layer in reversed(self.maps()) if layer.visible), None)

    def _announce_look(self, event: Any) -> None:
        self.look_changed.emit()
