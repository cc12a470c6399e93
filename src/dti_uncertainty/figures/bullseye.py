"""Bull's-eyes of the 17 segments, seen from the apex: anterior at the top, the septum on the left."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from ..bootstrap.methods import METHODS
from ..cardiac.segments import CAP, SEGMENTS, segment_at
from .colours import SIGNED, Look, look_of
from .numbers import Number, Numbers
from .ranges import colour_ranges
from .style import NORMAL, ON_SCREEN, SMALL, set_height

RADII = (1.0, 0.735, 0.47, 0.2, 0.0)  # the edges of the basal, mid and apical rings and the cap
MAX_COLUMNS = 4
DISC_WIDTH = 2.4  # inches, at most
MISSING = "#b5b5b5"
Values = Mapping[tuple[int, str], float]


def _ring(number: int, layer: str) -> tuple[float, float]:
    """Inner and outer radius. The endocardium is the inner half."""
    outer, inner = RADII[SEGMENTS[number].level :][:2]
    middle = (inner + outer) / 2
    return {"wall": (inner, outer), "endo": (inner, middle), "epi": (middle, outer)}[layer]


def _places(split: bool) -> list[tuple[int, str]]:
    return [(n, layer) for n in SEGMENTS for layer in (("endo", "epi") if split and n != CAP else ("wall",))]


def place_under(x: float, y: float, split: bool) -> tuple[int, str] | None:
    """The segment and layer at a position in a bull's-eye's axes."""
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


def draw_bullseye(axes: Axes, values: Values, look: Look, title: str, limits: tuple[float, float]) -> None:
    """One disc with its numbers and a colour bar. Missing segments are grey."""
    colours = LinearSegmentedColormap.from_list("", look.colours).with_extremes(bad=MISSING)
    scale = Normalize(*limits)
    largest = max(map(abs, limits))
    digits = 3 if largest <= 0.2 else 2 if largest <= 3 else 1 if largest <= 30 else 0
    wedges, numbers, metric = [], [], replace(look.metric, digits=digits)
    for (number, layer), value in values.items():
        (inner, outer), (_, _, middle, width) = _ring(number, layer), SEGMENTS[number]
        wedges.append(
            Wedge(
                (0, 0), outer, middle - width / 2, middle + width / 2, width=outer - inner if inner else None
            )
        )
        if np.isfinite(value):
            spot = 0 if number == CAP else np.exp(1j * np.radians(middle)) * (inner + outer) / 2
            is_light = np.dot(colours(scale(value * metric.scale))[:3], [0.3, 0.6, 0.1]) > 0.5
            numbers.append(
                Number(metric.show(value), spot, middle % 180 - 90, "#111111" if is_light else "white")
            )
    axes.add_artist(Numbers(numbers, SMALL - 1 if len(values) <= CAP else SMALL - 1.5))
    lines = MISSING if look.colours is SIGNED else "white"  # which would vanish between values near zero
    disc = PatchCollection(wedges, cmap=colours, norm=scale, edgecolor=lines, linewidth=0.6)
    disc.set_array(np.array(list(values.values())) * look.metric.scale)
    axes.add_collection(disc, autolim=False)
    axes.text(0, 1.19, title, size=NORMAL, ha="center", va="bottom", parse_math=False)
    _draw_colour_bar(axes, colours, scale)
    axes.set(xlim=(-1.18, 1.18), ylim=(-1.55, 1.42), aspect="equal")
    axes.set_axis_off()


def name_sides(axes: Axes) -> None:
    """On a figure's first disc. The others lie the same way."""
    for side, angle in (("anterior", 90), ("septal", 180), ("inferior", 270), ("lateral", 0)):
        spot = 1.08 * np.exp(1j * np.radians(angle))
        turn = 0 if angle % 180 else 90
        axes.text(spot.real, spot.imag, side, size=SMALL - 1, rotation=turn, ha="center", va="center")


def _draw_colour_bar(axes: Axes, colours: Colormap, scale: Normalize) -> None:
    """In the disc's own axes: matplotlib's colour bars would take most of the figure's time."""
    edges = np.linspace(-0.8, 0.8, 33)
    axes.pcolormesh(edges, [-1.3, -1.21], [edges[1:]], cmap=colours, edgecolors="face", linewidth=0.2)
    for share in (0, 0.5, 1):
        label = f"{round(float(scale.inverse(share)), 9):zg}".replace("-", "−")
        axes.text(1.6 * share - 0.8, -1.34, label, size=SMALL - 1, ha="center", va="top")


def _discs(figure: Figure, rows: int, columns: int, top: float = 1, bottom: float = 0) -> np.ndarray:
    """Each disc holds its own labels, so no layout needs to be worked out."""
    figure.set_layout_engine(None)
    edges = {"left": 0, "right": 1, "top": top, "bottom": bottom, "wspace": 0, "hspace": 0}
    return figure.subplots(
        rows, columns, squeeze=False, gridspec_kw=edges, subplot_kw={"xticks": [], "yticks": []}
    )


def draw_bullseyes(
    figure: Figure,
    table: pd.DataFrame,
    metrics: Sequence[str],
    split: bool,
    ranges: str = "",
    errors: bool = True,
) -> None:
    """A row of values and, with `errors`, a row of their standard errors.

    With `split`, each ring's inner half is the endocardium. `ranges` changes the fixed colour ranges, as in 'md=1:2'.
    """
    limits, columns = colour_ranges(ranges, at_points="method" in table), {"estimate": ""}
    if errors and any(
        f"{metric}_se" in limits for metric in metrics
    ):  # the wall's thickness and the SNR have none
        columns["se"] = "_se"
    beside = len(metrics) == 1 and figure.get_figwidth() > 0.85 * figure.get_figheight()
    bands = math.ceil(len(metrics) / MAX_COLUMNS)  # each is a row of values above a row of their errors
    per_band = math.ceil(len(metrics) / bands)
    down, across = (1, len(columns)) if beside else (bands * len(columns), per_band)
    if figure.get_label() != ON_SCREEN:
        figure.set_figwidth(min(figure.get_figwidth(), DISC_WIDTH * across))
    set_height(figure, 0.2 + 1.28 * down * figure.get_figwidth() / across)
    grid = _discs(figure, down, across, bottom=0.2 / figure.get_figheight() if split else 0)
    banded = np.reshape([*metrics, *[""] * (bands * per_band - len(metrics))], (bands, per_band))
    places = [place for band in banded for place in product(columns, band.tolist())]
    for axes, (column, metric) in zip(grid.ravel(), places, strict=True):
        if (name := metric + columns[column]) in limits:
            look = look_of(name)
            draw_bullseye(
                axes, values_of(table, metric, column, split), look, look.metric.label, limits[name]
            )
        else:
            axes.remove()
    name_sides(grid[0, 0])
    method = f"{METHODS[table.method.iloc[0]].title} bootstrap at points; " if "method" in table else ""
    if split:
        figure.supxlabel(f"{method}inner half of each ring: endocardium", size=SMALL)


def draw_group_bullseyes(
    figure: Figure, summary: pd.DataFrame, metric: str, split: bool, ranges: str = ""
) -> None:
    """Each group's mean over its subjects, on one colour scale."""
    look = look_of(metric)
    groups = {
        f"{name or 'all'} (n = {rows.subjects.max()})": values_of(rows, metric, "mean", split)
        for name, rows in summary.groupby("group", sort=False)
    }
    limits = colour_ranges(ranges)[metric]
    columns = min(len(groups), 3)
    rows = -(-len(groups) // columns)
    set_height(figure, 0.3 + 1.28 * rows * figure.get_figwidth() / max(columns, 2.4))
    grid = _discs(figure, rows, columns, top=1 - 0.3 / figure.get_figheight()).ravel()
    for axes, (title, values) in zip(grid, groups.items(), strict=False):
        draw_bullseye(axes, values, look, title, limits)
    name_sides(grid[0])
    for spare in grid[len(groups) :]:
        spare.remove()
    figure.suptitle(f"{look.metric.label}: mean over subjects", size=NORMAL)
