"""The forest plot of the ADC bias: each label's estimate with its 95% interval, against the tolerance."""

from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...protocols.bias_metrics import DIAGONAL_METRICS
from ..catalogue import METRICS
from ..colours import BLUE, GREEN, GREY, ORANGE, RED
from ..drawing.style import MAX_ROWS, NORMAL, SMALL, name_rows, set_height, tidy
from .tables import PARTS, has_parts, rows_of, verdict_rows

PURPLE = "#cc79a7"
VERDICT_COLOURS = {"within": GREEN, "undecided": "#c98400", "beyond": RED}


def _largest(figure: Figure, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of as many labels as a page holds. Those with no bias come first, since they may be the worst."""
    rows = verdict_rows(table)
    regions = rows.region[rows.estimate.abs().fillna(np.inf).nlargest(MAX_ROWS).index]
    if len(rows) > MAX_ROWS:
        figure.suptitle(f"The {MAX_ROWS} of {len(rows):,} labels with the largest bias", size=NORMAL)
    set_height(figure, 1.7 + 0.24 * len(regions), len(regions) + 3)
    return table[table.region.isin(regions)]


def draw_bias_forest(figure: Figure, table: pd.DataFrame, tolerance: float) -> None:
    """Each label's verdict, the parts of its bias and, where there is room, what each cube diagonal would give."""
    table = _largest(figure, table)
    rows, others = verdict_rows(table), [_draw_parts] if has_parts(table) else []
    if figure.get_figwidth() > 5:
        others.append(_draw_diagonals)
    widths = [1.6, *[1] * len(others)]
    first, *panels = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
    for axes in (first, *panels):
        axes.axvspan(-tolerance, tolerance, color=GREY, alpha=0.2, linewidth=0)
        axes.axvline(0, color=GREY, linewidth=0.6)
    tidy(first, f"Bias (%), with 95% interval\nshaded: ±{tolerance:g}%")
    colours = [VERDICT_COLOURS[verdict] for verdict in rows.verdict]
    first.hlines(rows.index, rows.low, rows.high, colors=colours, linewidth=1.6)
    first.scatter(rows.estimate, rows.index, 12, colours, marker="s", zorder=3)
    name_rows(first, list(rows.title))
    for place, (verdict, colour) in enumerate(zip(rows.verdict, colours, strict=True)):
        first.text(
            1.02, place, verdict, color=colour, size=SMALL, va="center", transform=first.get_yaxis_transform()
        )
    for axes, draw in zip(panels, others, strict=True):
        draw(axes, table)
        name_rows(axes, [""] * len(rows))
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2 if draw is _draw_diagonals else 1, fontsize=SMALL,
            frameon=False, handlelength=0.8, handletextpad=0.4, columnspacing=0.8, labelspacing=0.2, borderaxespad=0,
        )  # fmt: skip
    names = (
        shorten(name, 34, placeholder="…") for name in (rows.candidate[0], f"against {rows.reference[0]}")
    )
    first.set_title("\n".join(names), size=NORMAL, parse_math=False, y=1)


def _draw_parts(axes: Axes, table: pd.DataFrame) -> None:
    tidy(axes, "Its parts (%)")
    for n, ((metric, title), colour) in enumerate(zip(PARTS.items(), (BLUE, ORANGE, PURPLE), strict=True)):
        parts = rows_of(table, metric).estimate
        axes.barh(np.arange(len(parts)) + 0.25 * (n - 1), parts.fillna(0), 0.25, color=colour, label=title)


def _draw_diagonals(axes: Axes, table: pd.DataFrame) -> None:
    frame = rows_of(table, next(iter(DIAGONAL_METRICS))).candidate[0].partition(" ")[2]
    tidy(axes, f"From anisotropy (%) with\neach diagonal, {frame}")
    for metric, marker, colour in zip(
        DIAGONAL_METRICS, "o^Dv", (BLUE, PURPLE, "black", "#8c6d31"), strict=True
    ):
        biases = rows_of(table, metric).estimate
        axes.plot(biases, biases.index, marker, color=colour, markersize=3.2, label=METRICS[metric].title)
    axes.grid(axis="y", color=GREY, alpha=0.2, linewidth=0.5)
