"""Bootstrap densities at points: Pieciak's Figure 2, with a row for each place."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..bootstrap.methods import METHODS
from ..cardiac.segments import SEGMENTS
from .catalogue import METRICS
from .colours import BLUE, GREEN, GREY, ORANGE, RED
from .drawing.kernel_density import density_curve
from .drawing.style import MAX_ROWS, SMALL, panels_of_rows
from .tables import by_segment, main_measures

SIGNIFICANCE = 0.05
_LAYERS = {"endo": ("endocardium", RED), "epi": ("epicardium", GREEN), "wall": ("apex", GREY)}


class _Ridges(NamedTuple):
    table: pd.DataFrame  # with the columns `row` and `colour`
    names: list[str]
    legend: dict[str, str]


def method_colours(table: pd.DataFrame) -> dict[str, str]:
    return dict(zip(table.method.unique(), (ORANGE, BLUE), strict=False))


def draw_point_densities(figure: Figure, table: pd.DataFrame, replicates: np.ndarray) -> None:
    """A row for each point, with each method's density."""
    colours = method_colours(table)
    rows_each = table.metric.nunique() * len(colours)
    rows, names = np.arange(len(table)) // rows_each, table.name[::rows_each].tolist()
    ridges = table.assign(row=rows, colour=table.method.map(colours))[rows < MAX_ROWS]
    legend = {f"{method}: {METHODS[method].answers}": colour for method, colour in colours.items()}
    title = f"The first {MAX_ROWS} of {len(names):,} points" if len(names) > MAX_ROWS else ""
    _draw(figure, _Ridges(ridges, names[:MAX_ROWS], legend), replicates, title)


def draw_segment_densities(figure: Figure, table: pd.DataFrame, replicates: np.ndarray) -> None:
    """A row for each segment, with the endocardial and the epicardial point's density."""
    table = by_segment(table)
    numbers = sorted(table.segment.unique())
    ridges = table.assign(
        row=table.segment.map(numbers.index), colour=[_LAYERS[layer][1] for layer in table.layer]
    )
    legend = dict(_LAYERS[layer] for layer in _LAYERS if layer in set(table.layer))
    title = f"Densities of the {METHODS[table.method.iloc[0]].title} bootstrap"
    _draw(figure, _Ridges(ridges, [f"{SEGMENTS[n].name} ({n})" for n in numbers], legend), replicates, title)


def _draw(figure: Figure, ridges: _Ridges, replicates: np.ndarray, title: str) -> None:
    metrics = main_measures(ridges.table)
    keys = [Line2D([], [], color=colour, label=label) for label, colour in ridges.legend.items()]
    for marker, label in (("|", "the point's value"), ("x", "not normal (Lilliefors, 5%)")):
        keys.append(Line2D([], [], color=GREY, marker=marker, markersize=5, linestyle="", label=label))
    columns = len(keys) if figure.get_figwidth() > 6 else 2
    figure.legend(
        handles=keys, loc="lower center", ncols=columns, fontsize=SMALL, frameon=False, borderaxespad=0
    )
    below = 0.05 + 0.15 * math.ceil(len(keys) / columns)
    panels = panels_of_rows(
        figure, ridges.names, [METRICS[name].label for name in metrics], 0.22, title, below
    )
    for axes, metric in zip(panels, metrics, strict=True):
        rows = ridges.table[(ridges.table.metric == metric) & ridges.table.se.notna()]
        outlines, rejected = [], []
        curves = density_curve(replicates[rows.index] * METRICS[metric].scale, points=80)
        for row, grid, density in zip(rows.itertuples(), *curves, strict=True):
            shown = density > 0.003 * density.max()
            x, y = grid[shown], density[shown] / density.max()
            curve = np.column_stack([x, row.row + 0.4 - 0.85 * y])
            outlines.append(np.vstack([(x[0], row.row + 0.4), curve, (x[-1], row.row + 0.4)]))
            if row.lilliefors_p < SIGNIFICANCE:
                rejected.append((x[y.argmax()], row.row - 0.1, row.colour))
        colours = list(rows.colour)
        axes.add_collection(
            PolyCollection(
                outlines, facecolors=to_rgba_array(colours, 0.3), edgecolors=colours, linewidths=0.8
            )
        )
        # Replicates that draw on neighbours need not centre on the point's own value.
        axes.vlines(
            rows.estimate * METRICS[metric].scale, rows.row + 0.4, rows.row + 0.1, colours, linewidths=1.2
        )
        if rejected:
            peaks, heights, marked = zip(*rejected, strict=True)
            axes.scatter(peaks, heights, 14, list(marked), marker="x", linewidths=0.9)
        axes.autoscale_view()
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x", color=GREY, alpha=0.25, linewidth=0.5)
