"""Bull's-eyes of one heart's values and standard errors, and of groups' means."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...bootstrap.methods import METHODS
from ..colours import look_of
from ..drawing.style import NORMAL, ON_SCREEN, SMALL
from .discs import Disc, draw_discs, values_of
from .ranges import colour_ranges

MAX_COLUMNS = 4
DISC_WIDTH = 2.4  # inches, at most


def draw_bullseyes(
    figure: Figure,
    table: pd.DataFrame,
    metrics: Sequence[str],
    split: bool,
    ranges: str = "",
    errors: bool = True,
) -> None:
    """A row of values and, with `errors`, a row of their standard errors.

    With `split`, each ring's inner half is the endocardium. `ranges` changes the fixed colour ranges, as in 'md=1:2'.
    """
    limits, columns = colour_ranges(ranges, at_points="method" in table), {"estimate": ""}
    # The wall's thickness and the SNR have no standard error.
    if errors and any(f"{metric}_se" in limits for metric in metrics):
        columns["se"] = "_se"

    def disc_of(column: str, metric: str) -> Disc | None:
        if (name := metric + columns[column]) not in limits:
            return None
        look = look_of(name)
        return Disc(values_of(table, metric, column, split), look, look.metric.label, limits[name])

    beside = len(metrics) == 1 and figure.get_figwidth() > 0.85 * figure.get_figheight()
    bands = math.ceil(len(metrics) / MAX_COLUMNS)  # each is a row of values above a row of their errors
    per_band = math.ceil(len(metrics) / bands)
    across = len(columns) if beside else per_band
    if figure.get_label() != ON_SCREEN:
        figure.set_figwidth(min(figure.get_figwidth(), DISC_WIDTH * across))
    banded = np.reshape([*metrics, *[""] * (bands * per_band - len(metrics))], (bands, per_band))
    discs = [disc_of(*place) for band in banded for place in product(columns, band.tolist())]
    draw_discs(figure, discs, across, below=0.2 if split else 0)
    method = f"{METHODS[table.method.iloc[0]].title} bootstrap at points; " if "method" in table else ""
    if split:
        figure.supxlabel(f"{method}inner half of each ring: endocardium", size=SMALL)


def draw_group_bullseyes(
    figure: Figure, summary: pd.DataFrame, metric: str, split: bool, ranges: str = ""
) -> None:
    """Each group's mean over its subjects, on one colour scale."""
    look, limits = look_of(metric), colour_ranges(ranges)[metric]
    discs = [
        Disc(
            values_of(rows, metric, "mean", split),
            look,
            f"{name or 'all'} (n = {rows.subjects.max()})",
            limits,
        )
        for name, rows in summary.groupby("group", sort=False)
    ]
    draw_discs(figure, discs, min(len(discs), 3), above=0.3, widest=3)
    figure.suptitle(f"{look.metric.label}: mean over subjects", size=NORMAL)
