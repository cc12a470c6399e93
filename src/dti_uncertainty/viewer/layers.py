"""Which layers an analysis gives."""

from collections.abc import Callable, Iterator

import numpy as np

from ..bootstrap.methods import METHODS
from ..core.points import Point
from ..core.result import empty_maps
from ..core.scan import Scan
from ..figures.colours import look_of
from ..study.analysis import Analysis
from ..study.kind import Kind
from ..tensor.measures import MEASURES
from .styles import LayerData, colour_fa_layer, fibre_layer, labels_layer, map_layer, prepared_layer

CLICKED_MAPS = ("fa_se", "md_se")
_CLICKED = ("method", "metric", "se", "i", "j", "k")
_NOT_MAPS = ("tensor", "segments")


def map_layers(kind: Kind, scan: Scan, maps: dict[str, np.ndarray], suffix: str = "") -> Iterator[LayerData]:
    """The kind's usual ones first."""
    for name in dict.fromkeys([*kind.layers, *maps]):
        if name in maps and name not in _NOT_MAPS:
            # Plain values are the prepared frames' own, and must not replace those of the scan's first fit.
            is_plain = any(name == measure.name for measure in MEASURES) and name not in kind.layers
            role, ending = (f"prepared {name}", ", analysed") if is_plain else (f"map {name}", suffix)
            yield map_layer(scan, role, name, maps[name], ending)


def is_usual(kind: Kind, content: LayerData) -> bool:
    """Whether a layer is added at once. The others wait until they are chosen."""
    return content.role == "prepared" or any(
        content.role in (name, f"map {name}") or content.role.startswith(f"{name} ") for name in kind.layers
    )


def click_layers(scan: Scan, analysis: Analysis | None, method: str) -> list[LayerData]:
    """The standard errors at the clicked voxels. A colour bar's title gives their unit."""
    maps = empty_maps(CLICKED_MAPS, scan.shape)
    columns = [analysis.tables["points"][name].tolist() for name in _CLICKED] if analysis else ()
    for used, metric, se, *place in zip(*columns, strict=True):
        if used == method and f"{metric}_se" in maps:
            maps[f"{metric}_se"][Point("", *place).voxel] = se
    layers = [map_layer(scan, f"clicks {name}", name, values) for name, values in maps.items()]
    source = METHODS[method].title if METHODS[method].uses_neighbours else f"{method}, points"
    for name, layer in zip(maps, layers, strict=True):
        layer.options["name"] = f"{look_of(name).metric.title} ({source})"
    return layers


def _segments(analysis: Analysis) -> list[LayerData]:
    segments = labels_layer(analysis.scan, analysis.maps["segments"], "segments")
    segments.options["visible"] = False
    return [segments, fibre_layer(analysis.scan, analysis.maps["tensor"], analysis.maps["helix_angle"])]


# What `Kind.layers` may name beside maps.
_PICTURES: dict[str, Callable[[Analysis], list[LayerData]]] = {
    "clicks": lambda one: click_layers(one.scan, one, one.tables["points"].method.iloc[0]),
    "colour_fa": lambda one: [colour_fa_layer(one.scan, one.maps["tensor"], one.maps["fa"])],
    "segments": _segments,
}


def layers_of(analysis: Analysis, prepared: Scan, suffix: str = "") -> list[LayerData]:
    """Meant for a worker thread, as it scales and scans whole maps."""
    layers = list(map_layers(analysis.definition, analysis.scan, analysis.maps, suffix))
    for name in analysis.definition.layers:
        layers += _PICTURES[name](analysis) if name in _PICTURES else []
    if prepared.data is not analysis.scan.data:
        layers.append(prepared_layer(analysis.scan, prepared))
    return layers
