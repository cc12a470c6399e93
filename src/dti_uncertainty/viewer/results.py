"""Which layers each analysis gives, and how they join the viewer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points

from ..core.points import Point
from ..core.result import empty_maps
from ..core.scan import Scan
from ..figures.colours import look_of
from ..study.analysis import Analysis
from .grid import KEY, find_layer, remove_layers, tag_of
from .styles import LayerData, colour_fa_layer, fibre_layer, labels_layer, map_layer, prepared_layer

# The maps that become layers at once, of which the first is shown. The others wait until they are chosen.
MAPS = {
    "fit": ("md", "fa"),
    "bootstrap": ("fa_se", "md_se", "fa_low", "fa_high", "md_low", "md_high", "cone"),
    "heart": ("helix_angle", "fa_se", "md_se", "cone"),
    "bias": ("systematic_bias", "systematic_bias_low", "systematic_bias_high", "bias", "p_exceeds"),
}
ON_REQUEST = {
    "bootstrap": ("fa_bias",),
    "heart": ("helix_angle_se", "e2a", "depth", "fa_low", "fa_high", "md_low", "md_high"),
    "bias": ("systematic_bias_sd", "bias_low", "bias_high", "noise_scatter", "ess", "rhat"),
}
OUT_OF_DATE = " (out of date)"
FILLING = ", filling in"
_UPDATED = ("contrast_limits", "edge_color")


def map_layers(kind: str, scan: Scan, maps: dict[str, np.ndarray], suffix: str = "") -> Iterator[LayerData]:
    for name in MAPS[kind] + ON_REQUEST.get(kind, ()):
        yield map_layer(scan, f"map {name}", name, maps[name], suffix * (name not in ("ess", "rhat")))


def is_usual(kind: str, content: LayerData) -> bool:
    return content.role.removeprefix("map ") not in ON_REQUEST.get(kind, ())


def click_layers(scan: Scan, analysis: Analysis | None, method: str) -> list[LayerData]:
    """The standard errors at the clicked voxels. A colour bar's title gives their unit."""
    maps = empty_maps(["fa_se", "md_se"], scan.shape)
    for row in analysis.tables["points"].itertuples() if analysis else ():
        if row.method == method:
            maps[f"{row.metric}_se"][Point("", row.i, row.j, row.k).voxel] = row.se
    layers = [map_layer(scan, f"clicks {name}", name, values) for name, values in maps.items()]
    for name, layer in zip(maps, layers, strict=True):
        layer.options["name"] = (
            f"{look_of(name).metric.title} ({'ROI' if method == 'roi' else f'{method}, points'})"
        )
    return layers


def layers_of(analysis: Analysis, prepared: Scan, suffix: str = "") -> list[LayerData]:
    """Meant for a worker thread, as it scales and scans whole maps."""
    scan, maps = analysis.scan, analysis.maps
    if analysis.kind == "points":
        layers = click_layers(scan, analysis, analysis.tables["points"].method.iloc[0])
    else:
        layers = list(map_layers(analysis.kind, scan, maps, suffix))
    if analysis.kind == "fit":
        layers.append(colour_fa_layer(scan, maps["tensor"], maps["fa"]))
    if analysis.kind == "heart":
        layers += [
            labels_layer(scan, maps["segments"], "segments"),
            fibre_layer(scan, maps["tensor"], maps["helix_angle"]),
        ]
        layers[-2].options["visible"] = False
    if prepared is not scan:
        layers += [
            map_layer(scan, f"prepared {name}", name, maps[name], ", prepared")
            for name in ("md", "fa")
            if name in maps
        ]
        layers.append(prepared_layer(scan, prepared))
    return layers


class Results:
    """Places result layers, and updates them in a later run. One colour bar shows at a time."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._owners: dict[str, str] = {}  # the analysis that last wrote each role
        self._names: dict[str, str] = {}

    def place(self, kind: str, content: LayerData, beneath: str = "") -> Any:
        """A new layer goes under the role `beneath`, or else under the points; the user keeps their tool."""
        options, layers = content.options, self.viewer.layers
        role = content.role
        if (layer := find_layer(self.viewer, role)) is None:
            layer = Layer.create(*content)
            # Selecting the layer and back again would take as long as adding it.
            layers._activate_on_insert = False
            try:
                layers.insert(self._position_for(kind, beneath), layer)
            finally:
                layers._activate_on_insert = True
            layer.events.visible.connect(self.update_colour_bar)
            if content.kind == "labels":
                layer.editable = False
        else:
            if not np.may_share_memory(layer.data, content.data):
                layer.data = content.data
            for name in options.keys() & _UPDATED:
                setattr(layer, name, options[name])
            self._mark(layer, False)
            if layer.name == self._names.get(role):  # not renamed by the user
                layer.name = options["name"]
            self.update_colour_bar()
            layer.refresh()
        is_borrowed = kind == "points" and role == "prepared" and role in self._owners
        if not is_borrowed:
            self._owners[role] = kind
        self._names[role] = options["name"]
        return layer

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
        self.update_colour_bar()

    @staticmethod
    def _mark(layer: Layer, stale: bool) -> None:
        if stale != layer.name.endswith(OUT_OF_DATE):
            layer.name = layer.name + OUT_OF_DATE if stale else layer.name.removesuffix(OUT_OF_DATE)
            layer.opacity = 0.4 if stale else 1  # so that new paint shows through

    def _maps(self) -> list[Image]:
        return [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, Image) and (tag := tag_of(layer)) and " " in tag.role
        ]

    def show(self, shown: Layer, alone: bool) -> None:
        """If `alone`, the other maps are hidden."""
        for layer in [
            *self._maps(),
            *filter(None, [find_layer(self.viewer, role) for role in ("colour", "segments")]),
        ]:
            if alone and layer.visible and layer is not shown:
                layer.visible = False
        if not shown.visible:
            shown.visible = True
        self.update_colour_bar()

    def update_colour_bar(self, event: Any = None) -> None:
        """The top map's. napari's bars have no title, so the canvas's text gives it."""
        maps, text = self._maps(), self.viewer.canvas.overlays.text
        top = next((layer for layer in reversed(maps) if layer.visible), None)
        if top is not None and FILLING in top.name and not top.colorbar.visible:
            top = None  # a new bar and title take longer to draw than the first values to arrive
        for layer in maps:
            layer.colorbar.visible = layer is top
        if top is not None:
            top.colorbar.font_size, top.colorbar.size = 8, (18, 220)
            unit = look_of(top.metadata[KEY].role.partition(" ")[2]).metric.unit
            text.text = top.name if unit in top.name else f"{top.name}, {unit}"
        text.visible = top is not None
