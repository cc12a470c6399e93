"""Each label's values, in a row of its own: its means with their intervals, or its voxels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from .catalogue import METRICS, measures_in
from .colours import BLUE, GREY
from .drawing.style import MAX_ROWS, columns_that_fit, panels_of_rows
from .tables import label_titles


def _panels(
    figure: Figure, table: pd.DataFrame, row_height: float
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    """For each measure its axes, its name, and the table's rows with their place in the column `row`."""
    metrics = measures_in(table.metric)[: columns_that_fit(figure)]
    labels = table[table.metric == metrics[0]]
    shown = labels.nlargest(MAX_ROWS, "voxels").sort_index()
    heading = f"The {MAX_ROWS} of {len(labels):,} labels with the most voxels" * (len(labels) > MAX_ROWS)
    grid = panels_of_rows(
        figure, label_titles(shown), [METRICS[name].label for name in metrics], row_height, heading
    )
    rows = table.assign(row=table.region.map({label: row for row, label in enumerate(shown.region)})).dropna(
        subset="row"
    )
    for axes, name in zip(grid, metrics, strict=True):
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
