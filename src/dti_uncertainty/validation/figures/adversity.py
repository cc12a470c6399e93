"""The study of regions under adversity, as one figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from pandas import DataFrame

from ...figures.catalogue import METRICS
from ...figures.colours import BLUE, GREY, ORANGE
from ...figures.drawing.style import SMALL, name_rows, set_height, tidy

SERIES = {
    "plain_": ("the fitted mean, with the plain bootstrap", ORANGE, 0.17),
    "": ("this package", BLUE, -0.17),
}
WIDTHS = (0.5, 1, 2, 4, 8)


def draw_adversity_study(figure: Figure, tables: dict[str, DataFrame]) -> None:
    """For MD and FA, each cell's coverage and width, with a row for each adversity."""
    cells, names = tables["cells"], list(tables["cells"].adversity.unique())
    set_height(figure, 1.2 + 0.22 * len(names))
    for metric, (coverages, widths) in zip(("md", "fa"), figure.subplots(1, 4).reshape(2, 2), strict=True):
        rows = cells[cells.metric == metric]
        places = rows.adversity.map(names.index) + np.random.default_rng(0).uniform(-0.09, 0.09, len(rows))
        for prefix, (_, colour, offset) in SERIES.items():
            shown = (rows.given >= 0.5) | bool(prefix)
            for axes, values in (
                (coverages, 100 * rows[f"{prefix}coverage"]),
                (widths, rows[f"{prefix}width"]),
            ):
                axes.scatter(
                    values[shown], places[shown] + offset, 5, colour, linewidths=0, alpha=0.7, clip_on=False
                )
        for axes, target in ((coverages, 95), (widths, 1)):
            name_rows(axes, names if axes is coverages and metric == "md" else [""] * len(names))
            axes.axvline(target, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
        coverages.set_xlim(0, 100)
        widths.set_xscale("log")
        widths.set_xticks(WIDTHS, [f"{width:g}" for width in WIDTHS])
        widths.xaxis.set_minor_locator(NullLocator())
        tidy(coverages, "coverage (%)", title=METRICS[metric].title)
        tidy(widths, "width ÷ needed width", title=METRICS[metric].title)
        for row, name in enumerate(names):
            if not (rows.given[rows.adversity == name] >= 0.5).any():
                coverages.text(50, row - 0.17, "refused", color=BLUE, size=SMALL, ha="center", va="center")
    keys = [
        Line2D([], [], color=colour, marker=".", linestyle="", label=label)
        for label, colour, _ in SERIES.values()
    ]
    figure.legend(handles=keys[::-1], loc="outside lower center", ncols=2, fontsize=SMALL, frameon=False)
