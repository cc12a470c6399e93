"""How the layers of results join the viewer, and are updated by later runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points, Vectors

from .offers import Offer
from .styles import LayerData
from .tags import KEY, Role, find_layer, insert_layer, remove_layers, role_of, tag_of, under_points

OUT_OF_DATE = " (out of date)"
ENOUGH_VALUES = 100  # colour limits that rest on fewer give way when more values arrive
_COVERING = (Role.COLOUR_FA, Role.SEGMENTS, Role.FIBRES)  # like a map, each hides what is under it


@dataclass
class _Placed:
    """What was last put in a layer. If its name or limits now differ, the user has changed them."""

    kind: str
    name: str
    limits: tuple[float, ...] = ()
    values: int = 0  # how many the limits rest on


def is_map(layer: Layer) -> bool:
    return isinstance(layer, Image) and (tag := tag_of(layer)) is not None and bool(tag.metric)


class ResultLayers:
    """There is one layer for each role. It belongs to the kind of analysis that last wrote it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._placed: dict[str, _Placed] = {}

    def place(self, kind: str, content: LayerData, beneath: str = "", is_partial: bool = False) -> Any:
        """Update the role's layer, or add one: under the role `beneath`, or else under points and shapes."""
        role = content.tag.role
        layer: Any = find_layer(self.viewer, role)
        if layer is None:
            layer = Layer.create(*content)
            layer.editable = not isinstance(layer, Labels | Points)
            self._placed[role] = _Placed(kind, layer.name, tuple(getattr(layer, "contrast_limits", ())))
            insert_layer(self.viewer, layer, self._position(beneath))
        else:
            self._update(layer, content)
        self._lift_over_mask(layer)
        placed = self._placed[role]
        placed.kind, placed.name = kind, content.options["name"]
        if is_map(layer):
            self._hold_limits(layer, content, is_partial)
        return layer

    def _update(self, layer: Any, content: LayerData) -> None:
        layer.metadata[KEY] = content.tag
        layer.data = content.data
        if isinstance(layer, Vectors):
            layer.edge_color = content.options["edge_color"]
        self._mark(layer, False)
        if layer.name == self._placed[content.tag.role].name:
            layer.name = content.options["name"]

    def _hold_limits(self, layer: Image, content: LayerData, is_partial: bool) -> None:
        """A colour keeps its meaning from run to run, once the limits rest on enough values."""
        placed = self._placed[content.tag.role]
        if placed.values >= ENOUGH_VALUES or tuple(layer.contrast_limits) != placed.limits:
            return
        if (values := int(np.isfinite(content.data).sum())) > placed.values:
            layer.contrast_limits = content.options["contrast_limits"]
            placed.limits = tuple(layer.contrast_limits)
            placed.values = 0 if is_partial else values

    def _position(self, beneath: str) -> int:
        roles = [role_of(layer) for layer in self.viewer.layers]
        return roles.index(beneath) if beneath and beneath in roles else under_points(self.viewer)

    def _lift_over_mask(self, layer: Layer) -> None:
        """Paint or shapes that lie on a map would change its colours."""
        layers, mask = self.viewer.layers, find_layer(self.viewer, Role.MASK)
        if mask is not None and is_map(layer) and layers.index(layer) < layers.index(mask):
            layers.move(layers.index(layer), layers.index(mask) + 1)

    def update(self, kind: str, offers: Sequence[Offer], is_partial: bool = False) -> None:
        """Put new results in the layers that there are already."""
        for offer in offers:
            layer = find_layer(self.viewer, offer.role)
            if layer is not None and (offer.is_usual or self._placed[offer.role].kind == kind):
                self.place(kind, offer.make(), is_partial=is_partial)

    def add_usual(self, kind: str, offers: Sequence[Offer], is_partial: bool = False) -> Iterator[None]:
        """Add the usual layers that are missing, one in each step. The first offer's is on top."""
        last = ""
        for offer in offers:
            if offer.is_usual:
                if find_layer(self.viewer, offer.role) is None:
                    self.place(kind, offer.make(), last, is_partial)
                    yield
                last = offer.role

    def request(self, kind: str, offer: Offer) -> Any:
        """An offer's layer, which is added if need be."""
        layer = find_layer(self.viewer, offer.role)
        return layer if layer in self.owned_by(kind) else self.place(kind, offer.make())

    def owned_by(self, kind: str) -> list[Any]:
        roles = {role for role, placed in self._placed.items() if placed.kind == kind}
        return [layer for layer in self.viewer.layers if role_of(layer) in roles]

    def remove(self, kind: str, but: Sequence[Offer] = ()) -> None:
        staying = {offer.role for offer in but}
        remove_layers(self.viewer, [layer for layer in self.owned_by(kind) if role_of(layer) not in staying])

    def blank(self, kind: str) -> None:
        for layer in filter(is_map, self.owned_by(kind)):
            layer.data = np.full_like(layer.data, np.nan)
        self.mark_out_of_date(kind, False)

    def mark_out_of_date(self, kind: str, stale: bool) -> None:
        for layer in self.owned_by(kind):
            self._mark(layer, stale)

    @staticmethod
    def _mark(layer: Layer, stale: bool) -> None:
        if stale != layer.name.endswith(OUT_OF_DATE):
            layer.name = layer.name + OUT_OF_DATE if stale else layer.name.removesuffix(OUT_OF_DATE)
            layer.opacity = 0.4 if stale else 1  # so that new paint shows through

    def show(self, shown: Layer) -> None:
        """The other maps are hidden, since the legend can describe only one."""
        self._hide([layer for layer in self.viewer.layers if layer is not shown])
        if not shown.visible:
            shown.visible = True

    @staticmethod
    def _hide(layers: Sequence[Layer]) -> None:
        for layer in layers:
            if layer.visible and (is_map(layer) or role_of(layer) in _COVERING):
                layer.visible = False

    def show_first(self, kind: str, offers: Sequence[Offer]) -> bool:
        """If the user is looking at another of the kind's layers, only uncover that. Return whether one was shown."""
        layers = list(self.viewer.layers)
        if on_show := [layer for layer in self.owned_by(kind) if layer.visible and is_map(layer)]:
            self._hide(layers[layers.index(on_show[-1]) + 1 :])
            return False
        first = next((find_layer(self.viewer, offer.role) for offer in offers if offer.is_usual), None)
        if first is not None:
            self.show(first)
        return first is not None
