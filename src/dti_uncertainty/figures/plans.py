"""The least detectable change against the number of repeats."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from .catalogue import METRICS
from .colours import BLUE, GREEN, GREY, ORANGE, RED
from .drawing.style import LONGEST_NAME, NORMAL, SMALL, set_height, tidy
from .tables import label_titles, main_measures

COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#8c6d31", "#7b5fd0", GREY)


def draw_plan(figure: Figure, table: pd.DataFrame, wanted: float) -> None:
    """MD and FA of the largest labels. The dashed line is the wanted precision."""
    labels = table.groupby("region").voxels.first()
    shown = table[table.region.isin(labels.nlargest(len(COLOURS)).index)]
    if len(labels) > len(COLOURS):
        figure.suptitle(f"The {len(COLOURS)} of {len(labels):,} labels with the most voxels", size=NORMAL)
    set_height(figure, 3.3)
    metrics = main_measures(table)
    panels = figure.subplots(1, len(metrics), squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        tidy(
            axes,
            "Repeats",
            "Least change (%)" if metric == metrics[0] else "",
            METRICS[metric].title,
        )
        for (_, rows), colour in zip(shown[shown.metric == metric].groupby("region"), COLOURS, strict=False):
            axes.plot(rows.repeats, rows.detectable_percent, "o-", color=colour, markersize=2.5, linewidth=1)
        axes.axhline(wanted, color="black", linestyle="--", linewidth=0.8)
        axes.set(xscale="log", yscale="log")
        axes.set_xticks([1, 2, 4, 8, 16])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter("{x:g}")
    names = [
        title[:LONGEST_NAME].replace("$", r"\$") for title in label_titles(shown.drop_duplicates("region"))
    ]
    figure.legend(
        panels[0].lines,
        [*names, "wanted"],
        loc="outside lower center",
        ncols=int(figure.get_figwidth() / 1.2),
        fontsize=SMALL,
        frameon=False,
    )
