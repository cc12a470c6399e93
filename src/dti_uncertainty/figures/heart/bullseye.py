"""Bull's-eyes of one heart's values and standard errors, and of groups' means."""

from collections.abc import Sequence
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from ...bootstrap.methods import METHODS
from ..colours import look_of
from ..drawing.style import NORMAL, ON_SCREEN, SMALL
from .discs import Disc, draw_discs, values_of
from .ranges import colour_ranges

COLUMNS = 2  # of discs, which fill one column of a journal and are legible there
COLUMN_WIDTH = 3.5  # inches


def draw_bullseyes(
    figure: Figure,
    table: pd.DataFrame,
    metrics: Sequence[str],
    split: bool,
    ranges: str = "",
    errors: bool = True,
    note: str = "",
) -> None:
    """A disc for each metric and, with `errors`, one of its standard errors beside it.

    With `split`, each ring's inner half is the endocardium. `ranges` changes the fixed colour ranges, as in 'md=1:2'.
    The `note` goes under the discs.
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

    is_narrow = figure.get_label() == ON_SCREEN and figure.get_figwidth() < 0.85 * figure.get_figheight()
    discs = [disc_of(column, metric) for metric, column in product(metrics, columns)]
    if figure.get_label() != ON_SCREEN:
        figure.set_figwidth(COLUMN_WIDTH)
    method = f"{METHODS[table.method.iloc[0]].title} bootstrap at points; " if "method" in table else ""
    note = f"{method}inner half of each ring: endocardium" if split else note
    draw_discs(
        figure,
        discs,
        1 if is_narrow and len(metrics) == 1 else min(len(discs), COLUMNS),
        below=0.2 * bool(note),
    )
    if note:
        figure.supxlabel(note, size=SMALL)


def draw_group_bullseyes(
    figure: Figure, summary: pd.DataFrame, metric: str, split: bool, ranges: str = "", note: str = ""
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
    if figure.get_label() != ON_SCREEN:
        figure.set_figwidth(COLUMN_WIDTH)
    draw_discs(figure, discs, min(len(discs), COLUMNS), above=0.3, below=0.2 * bool(note), widest=2.4)
    if note:
        figure.supxlabel(note, size=SMALL)
    figure.suptitle(f"{look.metric.label}: mean over subjects", size=NORMAL)
