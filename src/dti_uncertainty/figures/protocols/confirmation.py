"""Each label's measured bias, under its prediction."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..colours import BLUE, GREY, ORANGE
from ..drawing.style import MAX_ROWS, NORMAL, SMALL, name_rows, set_height, tidy
from ..tables import label_titles


def draw_confirmation(figure: Figure, table: pd.DataFrame, tolerance: float) -> None:
    """Both with their 95% intervals. A grey band shows the tolerance."""
    rows = table.loc[abs(table.estimate - table.predicted).nlargest(MAX_ROWS).index.sort_values()]
    if len(table) > MAX_ROWS:
        figure.suptitle(f"The {MAX_ROWS} of {len(table):,} labels that differ most", size=NORMAL)
    set_height(figure, 1.2 + 0.34 * len(rows), len(rows))
    axes, places = figure.subplots(), np.arange(len(rows))
    tidy(axes, "Reference − candidate (% of MD)")
    axes.axvspan(-tolerance, tolerance, color=GREY, alpha=0.15, linewidth=0, label="tolerance")
    axes.axvline(0, color=GREY, linewidth=0.6)
    for name, offset, colour, marker, (value, low, high) in (
        ("predicted", -0.17, ORANGE, "o", (rows.predicted, rows.predicted_low, rows.predicted_high)),
        ("measured", 0.17, BLUE, "s", (rows.estimate, rows.low, rows.high)),
    ):
        axes.hlines(places + offset, low, high, colors=colour, linewidth=1.4)
        axes.plot(value, places + offset, marker, color=colour, markersize=3.5, label=name)
    name_rows(axes, label_titles(rows))
    figure.legend(loc="outside lower center", ncols=3, fontsize=SMALL, frameon=False)
