"""Each label's values, in a row of its own: its means with their intervals, or its voxels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .colours import BLUE, GREY
from .metrics import METRICS, measures_in
from .style import NORMAL, SMALL, columns_that_fit, name_rows, set_height, tidy
from .tables import label_titles

MAX_ROWS = 40
LETTER = 0.6 * SMALL / 72  # inches across, roughly


def _panels(
    figure: Figure, table: pd.DataFrame, row_height: float
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    """For each measure its axes, its name, and the table's rows with their place in the column `row`.

    The margins are set here, as working out a layout would take as long as the drawing.
    """
    metrics = measures_in(table.metric)[: columns_that_fit(figure)]
    labels = table[table.metric == metrics[0]]
    shown, is_cut = labels.nlargest(MAX_ROWS, "voxels").sort_index(), len(labels) > MAX_ROWS
    set_height(figure, 0.9 + row_height * len(shown), len(shown))
    (width, height), titles = figure.get_size_inches(), label_titles(shown)
    figure.set_layout_engine(None)
    margins = {
        "left": min((0.2 + LETTER * min(max(map(len, titles)), 26)) / width, 0.45),
        "right": 1 - 0.15 / width,
    }
    margins |= {"bottom": 0.45 / height, "top": 1 - (0.35 if is_cut else 0.1) / height, "wspace": 0.15}
    if is_cut:
        figure.suptitle(
            f"The {MAX_ROWS} of {len(labels):,} labels with the most voxels", size=NORMAL, y=1 - 0.08 / height
        )
    rows = table.assign(row=table.region.map({label: row for row, label in enumerate(shown.region)})).dropna(
        subset="row"
    )
    for axes, name in zip(
        figure.subplots(1, len(metrics), squeeze=False, gridspec_kw=margins)[0], metrics, strict=True
    ):
        name_rows(axes, titles)
        if name != metrics[0]:
            axes.set_yticks([])
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        tidy(axes, METRICS[name].label)
        axes.tick_params(axis="y", length=0)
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
