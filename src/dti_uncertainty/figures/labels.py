"""Each label's values, in a row of its own: its means with their intervals, or its voxels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .catalogue import METRICS, measures_in
from .colours import BLUE, GREY
from .drawing.style import (
    NORMAL,
    Margins,
    columns_that_fit,
    margin_for,
    name_rows,
    set_height,
    subplots_within,
    tidy,
)
from .tables import label_titles

MAX_ROWS = 40


def _panels(
    figure: Figure, table: pd.DataFrame, row_height: float
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    """For each measure its axes, its name, and the table's rows with their place in the column `row`."""
    metrics = measures_in(table.metric)[: columns_that_fit(figure)]
    labels = table[table.metric == metrics[0]]
    shown, is_cut = labels.nlargest(MAX_ROWS, "voxels").sort_index(), len(labels) > MAX_ROWS
    set_height(figure, 0.9 + row_height * len(shown), len(shown))
    titles = label_titles(shown)
    margins = Margins(margin_for(figure, titles), 0.15, 0.45, 0.35 if is_cut else 0.1)
    (grid,) = subplots_within(figure, 1, len(metrics), margins, wspace=0.15)
    if is_cut:
        figure.suptitle(
            f"The {MAX_ROWS} of {len(labels):,} labels with the most voxels",
            size=NORMAL,
            y=1 - 0.08 / figure.get_figheight(),
        )
    rows = table.assign(row=table.region.map({label: row for row, label in enumerate(shown.region)})).dropna(
        subset="row"
    )
    for axes, name in zip(grid, metrics, strict=True):
        tidy(axes, METRICS[name].label)
        name_rows(axes, titles, named=name == metrics[0])
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        yield axes, name, rows[rows.metric == name]


def draw_region_forest(figure: Figure, table: pd.DataFrame) -> None:
    """Each label's estimate with its 95% interval."""
    for axes, name, rows in _panels(figure, table, 0.24):
        scale = METRICS[name].scale
        axes.hlines(
            rows.row, 0, 1, transform=axes.get_yaxis_transform(), colors=GREY, alpha=0.2, linewidth=0.5
        )
        axes.hlines(rows.row, rows.low * scale, rows.high * scale, colors=BLUE, linewidth=1.6)
        axes.plot(rows.estimate * scale, rows.row, "s", color=BLUE, markersize=3.5)


def draw_histograms(figure: Figure, histograms: pd.DataFrame, regions: pd.DataFrame) -> None:
    """Each is scaled to its own peak, above a bar from quartile to quartile and a dot at the median."""
    for axes, name, rows in _panels(figure, regions, 0.3):
        row_of = dict(zip(rows.region, rows.row, strict=True))
        bins, scale = (
            histograms[(histograms.metric == name) & histograms.region.isin(row_of)],
            METRICS[name].scale,
        )
        widths = (bins.high - bins.low).to_numpy()
        bins = bins[np.isclose(widths, np.median(widths), rtol=0.01)]  # the outer bins hold the few outliers
        base = bins.region.map(row_of).to_numpy() + 0.35
        top = base - 0.75 * (bins.voxels / bins.groupby("region").voxels.transform("max")).to_numpy()
        left, right = bins.low.to_numpy() * scale, bins.high.to_numpy() * scale
        corners = np.array([[left, base], [left, top], [right, top], [right, base]]).transpose(2, 0, 1)
        axes.add_collection(PolyCollection(list(corners), facecolors=BLUE, alpha=0.6, linewidths=0))
        axes.hlines(
            rows.row + 0.35,
            rows.lower_quartile * scale,
            rows.upper_quartile * scale,
            color="black",
            linewidth=1,
        )
        axes.plot(rows["median"] * scale, rows.row + 0.35, ".", color="black", markersize=4)
