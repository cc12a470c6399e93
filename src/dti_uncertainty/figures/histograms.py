"""The voxels' values within each label."""

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from .colours import BLUE
from .metrics import METRICS, measures_in
from .style import NORMAL, columns_that_fit, name_rows, set_height, tidy
from .tables import label_titles

MAX_ROWS = 40


def draw_histograms(figure: Figure, histograms: pd.DataFrame, regions: pd.DataFrame) -> None:
    """A row for each label, scaled to its own peak, with a bar from quartile to quartile and a dot at the median."""
    metrics = measures_in(regions.metric)[: columns_that_fit(figure)]
    labels = regions[regions.metric == metrics[0]]
    shown = labels.nlargest(MAX_ROWS, "voxels").sort_index()
    if len(labels) > MAX_ROWS:
        figure.suptitle(f"The {MAX_ROWS} of {len(labels):,} labels with the most voxels", size=NORMAL)
    set_height(figure, 1.1 + 0.3 * len(shown), len(shown))
    row_of = {label: row for row, label in enumerate(shown.region)}
    for axes, name in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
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
        own = regions[(regions.metric == name) & regions.region.isin(row_of)]
        places = own.region.map(row_of) + 0.35
        axes.hlines(
            places, own.lower_quartile * scale, own.upper_quartile * scale, color="black", linewidth=1
        )
        axes.plot(own["median"] * scale, places, ".", color="black", markersize=4)
        tidy(axes, METRICS[name].label)
        name_rows(axes, label_titles(shown))
        axes.tick_params(labelleft=name == metrics[0])
