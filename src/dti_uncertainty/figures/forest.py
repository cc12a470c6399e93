"""Forest plots: each label's estimate with its 95% interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..bayes.metrics import DIAGONAL_METRICS
from .colours import BLUE, GREEN, GREY, RED
from .metrics import METRICS, measures_in
from .style import NORMAL, SMALL, columns_that_fit, name_rows, set_height, tidy
from .tables import label_titles

MAX_ROWS = 40
VERDICT_COLOURS = {"within": GREEN, "undecided": "#c98400", "beyond": RED}


def _shown(figure: Figure, table: pd.DataFrame, sizes: pd.Series, what: str) -> dict[str, pd.DataFrame]:
    """Each metric's rows, for as many labels as a page holds. `sizes` ranks them."""
    regions = table.region[sizes.fillna(-1).nlargest(MAX_ROWS).index]
    if len(sizes) > MAX_ROWS:
        figure.suptitle(f"The {MAX_ROWS} of {len(sizes):,} labels with the {what}", size=NORMAL)
    set_height(figure, 1.3 + 0.24 * len(regions), len(regions))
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
    """The candidate's verdict and, where there is room, what each cube diagonal would give."""
    shown = _shown(figure, table, table.estimate[table.metric == "systematic_bias"].abs(), "largest bias")
    rows, wide = shown["systematic_bias"], figure.get_figwidth() > 5
    panels = figure.subplots(1, 1 + wide, squeeze=False)[0]
    for axes in panels:
        axes.axvspan(-tolerance, tolerance, color=GREY, alpha=0.2, linewidth=0)
        axes.axvline(0, color=GREY, linewidth=0.6)
    title = f"{rows.candidate.iloc[0]} against {rows.reference.iloc[0]}"
    tidy(
        panels[0],
        f"Systematic bias (%); shaded: ±{tolerance:g}%\nthick: 95% interval; thin: widened for the verdict",
        title=title,
    )
    colours = [VERDICT_COLOURS[verdict] for verdict in rows.verdict]
    _intervals(panels[0], rows, colours)
    panels[0].hlines(
        range(len(rows)),
        rows.low - abs(rows.offset),
        rows.high + abs(rows.offset),
        colors=colours,
        linewidth=0.6,
    )
    for place, (verdict, colour) in enumerate(zip(rows.verdict, colours, strict=True)):
        panels[0].text(
            1.02,
            place,
            verdict,
            color=colour,
            size=SMALL,
            va="center",
            transform=panels[0].get_yaxis_transform(),
        )
    if wide:
        tidy(panels[1], "Systematic bias (%)", title="Each cube diagonal as the candidate")
        for metric, marker, colour in zip(
            DIAGONAL_METRICS, "o^Dv", (BLUE, "#cc79a7", "black", "#8c6d31"), strict=True
        ):
            diagonal = shown[metric]
            panels[1].plot(
                diagonal.estimate,
                range(len(rows)),
                marker,
                color=colour,
                markersize=3.2,
                label=diagonal.candidate.iloc[0],
            )
        name_rows(panels[1], [""] * len(rows))
        panels[1].grid(axis="y", color=GREY, alpha=0.2, linewidth=0.5)
        figure.legend(
            loc="outside lower right",
            ncols=4,
            fontsize=SMALL,
            frameon=False,
            handletextpad=0,
            columnspacing=0.8,
        )
