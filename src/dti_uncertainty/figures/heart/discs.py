"""Discs of the 17 segments, seen from the apex: anterior at the top, the septum on the left.

All of a figure's discs share one set of axes and a few artists. With their own, they take several times as long.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Wedge
from matplotlib.path import Path

from ...cardiac.segments import CAP, SEGMENTS, segment_at
from ..colours import SIGNED, Look, coloured
from ..drawing.numbers import Number, Numbers
from ..drawing.shapes import draw_colour_bar, fill
from ..drawing.style import NORMAL, SMALL, set_height

RADII = (1.0, 0.735, 0.47, 0.2, 0.0)  # the edges of the basal, mid and apical rings and the cap
ACROSS, DOWN = 2.36, 3.02  # from one disc's centre to the next, in radii
ABOVE = 1.45  # of which this much is over the centre, with the title
MISSING = "#b5b5b5"
Values = Mapping[tuple[int, str], float]


class Disc(NamedTuple):
    """`limits` are those of the colours, in the unit shown. The `marked` segments get a dot."""

    values: Values
    look: Look
    title: str
    limits: tuple[float, float]
    marked: Collection[int] = ()


def _ring(number: int, layer: str) -> tuple[float, float]:
    """Inner and outer radius. The endocardium is the inner half."""
    outer, inner = RADII[SEGMENTS[number].level :][:2]
    middle = (inner + outer) / 2
    return {"wall": (inner, outer), "endo": (inner, middle), "epi": (middle, outer)}[layer]


def _places(split: bool) -> list[tuple[int, str]]:
    return [(n, layer) for n in SEGMENTS for layer in (("endo", "epi") if split and n != CAP else ("wall",))]


def place_under(x: float, y: float, split: bool) -> tuple[int, str] | None:
    """The segment and layer at a position in the axes, whichever disc lies there."""
    x, y = x - ACROSS * round(x / ACROSS), y - DOWN * round(y / DOWN)
    radius = float(np.hypot(x, y))
    if radius >= RADII[0]:
        return None
    number = int(segment_at(sum(radius < edge for edge in RADII[1:]), np.degrees(np.arctan2(y, x))))
    return next(place for place in _places(split) if place[0] == number and radius < _ring(*place)[1])


def values_of(table: pd.DataFrame, metric: str, column: str, split: bool) -> Values:
    """From a table with `segment` and `layer`: whole walls, or if `split` their two halves."""
    rows = table[table.metric == metric]
    known = dict(zip(zip(rows.segment, rows.layer, strict=True), rows[column], strict=True))
    return {place: known.get(place, np.nan) for place in _places(split)}


def draw_discs(
    figure: Figure,
    discs: Sequence[Disc | None],
    columns: int,
    above: float = 0,
    below: float = 0,
    widest: float = np.inf,
) -> None:
    """Row by row, each with its numbers and a colour bar. None leaves a gap, and missing segments are grey.

    `above` and `below` are margins, and `widest` is a disc's greatest width, all in inches.
    """
    rows = -(-len(discs) // columns)
    set_height(figure, above + below + rows * DOWN / ACROSS * min(figure.get_figwidth() / columns, widest))
    figure.set_layout_engine(None)
    height = figure.get_figheight()
    axes = figure.add_axes((0, below / height, 1, 1 - (above + below) / height), aspect="equal")
    axes.set(xlim=(-ACROSS / 2, ACROSS * (columns - 0.5)), ylim=(ABOVE - rows * DOWN, ABOVE))
    axes.set_axis_off()
    for n, disc in enumerate(discs):
        if disc:
            row, column = divmod(n, columns)
            _draw_disc(axes, disc, complex(column * ACROSS, -row * DOWN))
    for side, angle in (("anterior", 90), ("septal", 180), ("inferior", 270), ("lateral", 0)):
        spot, turn = _spot(1.08, angle), 0 if angle % 180 else 90
        axes.text(spot.real, spot.imag, side, size=SMALL - 1, rotation=turn, ha="center", va="center")


def _spot(radius: float, degrees: float) -> complex:
    return complex(radius * np.exp(1j * np.radians(degrees)))


@cache
def _wedge(number: int, layer: str) -> Path:
    (inner, outer), (_, _, middle, width) = _ring(number, layer), SEGMENTS[number]
    thickness = outer - inner if inner else None
    return Wedge((0, 0), outer, middle - width / 2, middle + width / 2, width=thickness).get_path()


def _draw_disc(axes: Axes, disc: Disc, centre: complex) -> None:
    low, high = disc.limits
    shares = (np.array(list(disc.values.values())) * disc.look.metric.scale - low) / (high - low)
    fills = np.where(np.isnan(shares)[:, None], to_rgb(MISSING), coloured(shares, disc.look.colours) / 255)
    lines = MISSING if disc.look.colours is SIGNED else "white"  # which would vanish between values near zero
    fill(axes, [_wedge(*place) for place in disc.values], centre, fills, edgecolor=lines, linewidth=0.6)
    size = SMALL - 1 if len(disc.values) <= CAP else SMALL - 1.5
    axes.add_artist(Numbers(list(_numbers(disc, fills, centre)), size))
    axes.text(centre.real, centre.imag + 1.19, disc.title, size=NORMAL, ha="center", parse_math=False)
    draw_colour_bar(axes, centre - 1.255j, 1.6 + 0.09j, disc.look.colours, disc.limits, SMALL - 1)
    for number in disc.marked:
        segment = SEGMENTS[number]
        radius = 0.12 if number == CAP else sum(_ring(number, "wall")) / 2
        spot = centre + _spot(radius, segment.middle + 0.39 * segment.width)
        axes.plot(spot.real, spot.imag, "o", color="#111111", markeredgecolor="white", markersize=4)


def _numbers(disc: Disc, fills: np.ndarray, centre: complex) -> Iterator[Number]:
    largest = max(map(abs, disc.limits))
    digits = 3 if largest <= 0.2 else 2 if largest <= 3 else 1 if largest <= 30 else 0
    metric, are_light = replace(disc.look.metric, digits=digits), fills @ [0.3, 0.6, 0.1] > 0.5
    for ((number, layer), value), is_light in zip(disc.values.items(), are_light, strict=True):
        if np.isfinite(value):
            radius, middle = 0 if number == CAP else sum(_ring(number, layer)) / 2, SEGMENTS[number].middle
            colour = "#111111" if is_light else "white"
            yield Number(metric.show(value), centre + _spot(radius, middle), middle % 180 - 90, colour)
