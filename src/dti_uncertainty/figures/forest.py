"""Forest plots: each label's estimate with its 95% interval."""

from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..bayes.metrics import DIAGONAL_METRICS
from .bias_tables import PARTS, has_parts, rows_of, verdict_rows
from .colours import BLUE, GREEN, GREY, ORANGE, RED
from .metrics import METRICS, measures_in
from .style import NORMAL, SMALL, columns_that_fit, name_rows, set_height, tidy
from .tables import label_titles

MAX_ROWS = 40
PURPLE = "#cc79a7"
VERDICT_COLOURS = {"within": GREEN, "undecided": "#c98400", "beyond": RED}


def _shown(
    figure: Figure, table: pd.DataFrame, sizes: pd.Series, what: str, margin: float = 1.3
) -> dict[str, pd.DataFrame]:
    """Each metric's rows, for as many labels as a page holds. `sizes` ranks them."""
    regions = table.region[sizes.fillna(-1).nlargest(MAX_ROWS).index]
    if len(sizes) > MAX_ROWS:
        figure.suptitle(f"The {MAX_ROWS} of {len(sizes):,} labels with the {what}", size=NORMAL)
    set_height(figure, margin + 0.24 * len(regions), len(regions))
    return {str(metric): rows for metric, rows in table[table.region.isin(regions)].groupby("metric")}


def _intervals(axes: Axes, rows: pd.DataFrame, colours: list[str] | str, scale: float = 1) -> None:
    places = np.arange(len(rows))
    axes.hlines(places, rows.low * scale, rows.high * scale, colors=colours, linewidth=1.6)
    axes.scatter(rows.estimate * scale, places, 12, colours, marker="s", zorder=3)
    name_rows(axes, label_titles(rows))


def draw_region_forest(figure: Figure, table: pd.DataFrame) -> None:
    metrics = measures_in(table.metric)[: columns_that_fit(figure)]
    shown = _shown(figure, table, table.voxels[table.metric == metrics[0]], "most voxels")
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        tidy(axes, METRICS[metric].label)
        _intervals(axes, shown[metric], BLUE, METRICS[metric].scale)
        axes.grid(axis="y", color=GREY, alpha=0.2, linewidth=0.5)
        axes.tick_params(labelleft=metric == metrics[0])


def draw_bias_forest(figure: Figure, table: pd.DataFrame, tolerance: float) -> None:
    """Each label's verdict, the parts of its bias and, where there is room, what each cube diagonal would give."""
    everything = verdict_rows(table)
    sizes = everything.estimate.abs().fillna(np.inf).set_axis(table.index[table.metric == "systematic_bias"])
    table = pd.concat(_shown(figure, table, sizes, "largest bias", margin=1.7).values())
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
    _intervals(first, rows, colours)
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
