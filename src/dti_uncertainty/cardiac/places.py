"""Places of the ventricle as users type them."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .segments import LAYERS, PARTS, SEGMENTS

if TYPE_CHECKING:
    from pandas import DataFrame


def read_place(tables: Mapping[str, "DataFrame"], text: str) -> tuple[str, dict[str, Any]] | None:
    """A table's name and the values that pick the place's rows, or None if the text is no place of the ventricle.

    It may be as '11', '8,9', '7-12 endo', 'mid', 'septum epi', 'mid inferior' or 'slice 2'.
    """
    typed = " ".join(text.lower().replace("–", "-").split())
    if found := re.fullmatch(r"slice ?0*(\d+)", typed):
        if "ventricle" not in tables:
            raise InputError("These results have no values for single slices. Run the analysis again.")
        return "ventricle", {"place": f"slice {found[1]}"}
    layers = set(re.findall(r"\b(endo|epi)(?:cardium|cardial)?\b", typed))
    rest = re.sub(r"\b((endo|epi)(cardium|cardial)?|wall|segments?|seg)(?![a-z])", "", typed).strip(" ,")
    if len(layers) > 1 or not typed:
        return None
    layer = layers.pop() if layers else "wall"
    name = layer if rest in ("", "whole") and layer != "wall" else rest or "whole"
    if "ventricle" in tables and (name in LAYERS or (name in PARTS and layer == "wall")):
        return "ventricle", {"place": name}
    groups = [
        _segments_of(part.strip()) for part in re.split(r"[,;+]|\band\b|(?<=\d) (?=\d)", rest or "whole")
    ]
    if not all(groups):
        return None
    numbers = sorted({number for group in groups for number in group})
    scanned = set(tables["segments"].dropna(subset="estimate").segment)
    if missing := [group for group in groups if not scanned & set(group)]:
        raise InputError(f"There is no result for segment {', '.join(map(str, missing[0]))}.")
    return "segments", {"segment": numbers, "layer": layer}


def _segments_of(text: str) -> tuple[int, ...]:
    if found := re.fullmatch(r"(\d{1,3})(?: ?- ?(\d{1,3}))?", text):
        return tuple(range(int(found[1]), int(found[2] or found[1]) + 1))
    if text in PARTS:
        return PARTS[text]
    words = {"septal" if word == "septum" else word for word in text.split()}
    return tuple(number for number, segment in SEGMENTS.items() if words and words <= _words_of(segment.name))


def _words_of(name: str) -> set[str]:
    """An anteroseptal segment is also a septal one."""
    return {*name.split(), *(side for side in ("septal", "lateral") if name.endswith(side))}


def suggested_places(tables: Mapping[str, "DataFrame"]) -> dict[str, str]:
    """What can be typed for each place that has values, with a title: segments, then parts, then layers."""
    rows = tables["segments"].dropna(subset="estimate")
    found = dict.fromkeys(zip(rows.segment, rows.layer, strict=True))
    walls = {str(n): f"{n}, {SEGMENTS[n].name}" for n, layer in found if layer == "wall"}
    parts = {name: name for name in tables["ventricle"].place} if "ventricle" in tables else {}
    layers = {f"{n} {layer}": f"{n} {layer}, {SEGMENTS[n].name}" for n, layer in found if layer != "wall"}
    return walls | parts | layers
