"""The transmural profile: values against the depth in the wall, with their 95% bands."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...cardiac.heart_metrics import frame_note
from ..catalogue import METRICS
from ..colours import BLUE, GREEN, GREY, ORANGE
from ..drawing.style import SMALL, Margins, columns_that_fit, set_height, subplots_within, tidy

SHOWN = ("helix_angle", "md", "fa")
COLOURS = {"basal": BLUE, "mid": ORANGE, "apical": GREEN, "whole": GREY}
MIN_SPAN = 0.3  # of the mean: an axis stretched over the noise alone would make a flat profile look steep


def draw_profile(figure: Figure, table: pd.DataFrame) -> None:
    """Each level's line and band and, if there are several, the whole ventricle's line."""
    places = [place for place in COLOURS if place in set(table.place)]
    places = places if len(places) > 2 else places[:1]
    metrics = SHOWN if columns_that_fit(figure) > 2 else SHOWN[:1]
    set_height(figure, 2.5)
    (grid,) = subplots_within(figure, 1, len(metrics), Margins(0.6, 0.15, 0.42, 0.3), wspace=0.36)
    for axes, metric in zip(grid, metrics, strict=True):
        _draw_metric(axes, table[table.metric == metric], metric, places)
    keys = [Line2D([], [], color=COLOURS[place], linewidth=1.2, label=place) for place in places]
    figure.legend(handles=keys, loc="upper center", ncols=len(keys), fontsize=SMALL, frameon=False)


def _draw_metric(axes: Axes, rows: pd.DataFrame, name: str, places: list[str]) -> None:
    metric = METRICS[name]
    for place in places:
        depth, *values = rows[rows.place == place][["depth", "estimate", "low", "high"]].to_numpy(float).T
        estimate, low, high = np.array(values) * metric.scale
        if metric.is_axis and len(depth) and np.isfinite(estimate).all():  # a steep helix passes 90°
            turns = np.unwrap(estimate, period=180) - estimate
            estimate, low, high = np.array([estimate, low, high]) + turns - turns[len(turns) // 2]
        axes.fill_between(depth, low, high, color=COLOURS[place], alpha=0.25, linewidth=0)
        axes.plot(depth, estimate, color=COLOURS[place], linewidth=1.1)
    bottom, top = axes.get_ylim()
    if metric.is_axis:
        axes.axhline(0, color=GREY, linewidth=0.5, zorder=0)
        axes.set_ylim(min(bottom, -75), max(top, 75))
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[3, 6]))
    else:
        margin = max(MIN_SPAN * abs(top + bottom) / 2 - (top - bottom), 0) / 2
        axes.set_ylim(bottom - margin, top + margin)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 0.5, 1], ["endo", "0.5", "epi"])
    tidy(axes, "Wall depth", metric.label)
    if metric.is_axis:
        axes.text(0.98, 0.97, frame_note(rows), size=SMALL, ha="right", va="top", transform=axes.transAxes)
