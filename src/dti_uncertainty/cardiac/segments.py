"""The American Heart Association's 17 segments (Cerqueira et al., Circulation 105:539, 2002)."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.points import Point

LEVELS = ("basal", "mid", "apical")
LAYERS = ("endo", "epi")
CAP = 17
ANTERIOR_INSERTION = 120.0  # degrees on the bull's-eye, counter-clockwise from 3 o'clock
_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
_FOUR = ("anterior", "septal", "inferior", "lateral")


class Segment(NamedTuple):
    name: str
    level: int  # 0 basal, 1 mid, 2 apical, 3 the cap
    middle: float  # degrees on the bull's-eye
    width: float


SEGMENTS = dict(
    enumerate(
        [
            Segment(f"{LEVELS[level]} {side}", level, (90 + n * 360 / len(sides)) % 360, 360 / len(sides))
            for level, sides in enumerate((_SIX, _SIX, _FOUR))
            for n, side in enumerate(sides)
        ]
        + [Segment("apex", 3, 90, 360)],
        start=1,
    )
)
# The parts of the ventricle that have a name, with their segments.
PARTS = {
    "whole": tuple(SEGMENTS),
    **{name: tuple(n for n in SEGMENTS if SEGMENTS[n].level == level) for level, name in enumerate(LEVELS)},
    "septum": (2, 3, 8, 9, 14),
}
# Pieciak's 33 points, by name.
PLACES = {f"{number} {layer}": (number, layer) for number in range(1, CAP) for layer in LAYERS}
PLACES["17 apex"] = CAP, "wall"


def segment_at(level: np.ndarray | int, angle: np.ndarray) -> np.ndarray:
    """The segment's number at angles on the bull's-eye."""
    first, width = np.array([1, 7, 13, CAP])[level], np.array([60, 60, 90, 360])[level]
    return first + ((angle - 90 + width / 2) // width % (360 / width)).astype(int)


@lru_cache(maxsize=4096)
def place_of(name: str) -> tuple[int, str] | None:
    """The segment and layer that a point's name gives, as in '7 endo', 'Seg07_Epi' or 'mid anterior endo'."""
    words = re.findall(r"[a-z]+|\d+", name.lower())
    layers = [layer for layer in LAYERS if any(word.startswith(layer) for word in words)]
    numbers = [int(word) for word in words if word.isdigit()]
    numbers = numbers or [n for n, segment in SEGMENTS.items() if set(segment.name.split()) <= set(words)]
    if numbers == [CAP] and (layers or "apex" in words):
        return CAP, "wall"
    return (numbers[0], layers[0]) if len(numbers) == len(layers) == 1 and numbers[0] in SEGMENTS else None


def astray(points: Sequence[Point], segments: np.ndarray) -> list[Point]:
    """Those that lie in another segment than the one they are named for."""
    inside = [(point, place_of(point.name)) for point in points if point.lies_in(segments.shape)]
    return [point for point, place in inside if place and 0 < segments[point.voxel] != place[0]]


def describe(number: int, layer: str) -> str:
    """As in '7, mid anterior, endocardium'."""
    layers = {"endo": ", endocardium", "epi": ", epicardium", "wall": ""}
    return f"{number}, {SEGMENTS[number].name}{layers[layer]}"
