"""The layers that an analysis can give. Each is built only when it is wanted."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..bootstrap.methods import METHODS
from ..core.points import Point
from ..core.result import empty_maps
from ..core.scan import Scan
from ..figures.colours import look_of
from ..study.analysis import Analysis
from ..study.kind import Kind
from .styles import LayerData, colour_fa_layer, fibre_layer, labels_layer, map_layer, prepared_layer
from .tags import Role, Tag

CLICKS = "clicks"  # in `Kind.layers`: the standard errors at the points
# The maps that people come for, in the order of the menu.
_MAIN = ("helix_angle", "e2a", "md", "fa", "colour_fa", "adc", "scanner_adc", "systematic_bias", "p_exceeds")
_MENUS = {"se": "Standard errors", "sd": "Standard errors", "low": "95% limits", "high": "95% limits"}
_OTHERS = "Other maps"
_CLICKED_COLUMNS = ("method", "metric", "se", "i", "j", "k")


class Offer(NamedTuple):
    """A usual layer is added at once. The others wait until they are chosen."""

    role: str
    title: str
    make: Callable[[], LayerData]
    is_usual: bool = False


def sorted_into_menus(offers: list[Offer]) -> dict[str, list[Offer]]:
    """The few main ones under no heading, and then the others by what they are."""
    by_role = {offer.role: offer for offer in offers}
    menus = {"": [by_role.pop(role) for role in _MAIN if role in by_role]}
    menus |= {heading: [] for heading in (*_MENUS.values(), _OTHERS)}
    for role, offer in by_role.items():
        menus[_MENUS.get(role.rpartition("_")[2], _OTHERS)].append(offer)
    return {heading: listed for heading, listed in menus.items() if listed}


def has_look(name: str) -> bool:
    """Whether a map holds one number for each voxel, with a unit and colours."""
    try:
        look_of(name)
    except KeyError:
        return False
    return True


def map_offers(kind: Kind, scan: Scan, maps: dict[str, np.ndarray], caption: str = "") -> Iterator[Offer]:
    """The kind's usual ones first."""
    for name in dict.fromkeys([*kind.layers, *maps]):
        if name in maps and has_look(name):
            make = partial(map_layer, Tag(name, scan, name, caption), maps[name])
            yield Offer(name, look_of(name).metric.title, make, name in kind.layers)


def blank_maps(names: Iterable[str], scan: Scan) -> dict[str, np.ndarray]:
    """Those of some maps, named as in `md_se`, whose measure the scan gives."""
    return empty_maps([name for name in names if name.split("_")[0] in scan.model.measures], scan.shape)


def _click_layer(scan: Scan, name: str, values: np.ndarray, method: str) -> LayerData:
    layer = map_layer(Tag(f"clicked_{name}", scan, name, f"method: {method}"), values)
    layer.options["name"] += " (ROI)" if METHODS[method].uses_neighbours else " (points)"
    return layer


def click_offers(scan: Scan, analysis: Analysis | None, method: str) -> Iterator[Offer]:
    """The standard errors at the clicked voxels."""
    maps = blank_maps(("fa_se", "md_se", "adc_se"), scan)
    columns = [analysis.tables["points"][name].tolist() for name in _CLICKED_COLUMNS] if analysis else ()
    for used, metric, se, *place in zip(*columns, strict=True):
        if used == method and f"{metric}_se" in maps:
            maps[f"{metric}_se"][Point("", *place).voxel] = se
    for name, values in maps.items():
        make = partial(_click_layer, scan, name, values, method)
        yield Offer(f"clicked_{name}", look_of(name).metric.title, make, is_usual=True)


def _segments_layer(scan: Scan, segments: np.ndarray) -> LayerData:
    layer = labels_layer(scan, segments, Role.SEGMENTS)
    layer.options["visible"] = False
    return layer


# The pictures that are not plain maps: each one's role, title, builder, and the maps that it is built from.
_PICTURES: tuple[tuple[Role, str, Callable[..., LayerData], tuple[str, ...]], ...] = (
    (Role.COLOUR_FA, "colour FA", colour_fa_layer, ("tensor", "fa")),
    (Role.SEGMENTS, "segments", _segments_layer, ("segments",)),
)


def offers_of(analysis: Analysis, prepared: Scan | None = None, caption: str = "") -> list[Offer]:
    """`prepared` is the scan as it was analysed, and `caption` goes in each map's legend."""
    kind, scan, maps = analysis.definition, analysis.scan, analysis.maps
    offers = list(map_offers(kind, scan, maps, caption))
    if CLICKS in kind.layers:
        offers += click_offers(scan, analysis, analysis.tables["points"].method.iloc[0])
    for role, title, build, sources in _PICTURES:
        if all(name in maps for name in sources):
            make = partial(build, scan, *(maps[name] for name in sources))
            offers.append(Offer(role, title, make, role in kind.layers))
    if "tensor" in maps and "cone" in maps:
        make = partial(fibre_layer, scan, maps["tensor"], maps["cone"], maps.get("helix_angle"))
        offers.append(Offer(Role.FIBRES, "fibres and cones", make))
    if prepared is not None and prepared.data is not scan.data:
        offers.append(Offer(Role.PREPARED, "prepared DWI", partial(prepared_layer, scan, prepared)))
    return offers
