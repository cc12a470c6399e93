"""A table of differences, between scans, groups or visits, as figures and for reading."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from ..figures.catalogue import METRICS, measures_in
from ..figures.tables import with_interval
from .kind import Drawing
from .places import place_titles

HEART_METRICS = ("helix_slope", "abs_e2a")
MOST_METRICS = 4
DIFFERENCE = "difference (95% interval)"


def leading_metrics(table: pd.DataFrame) -> list[str]:
    """Those that figures and summaries show: the measures, or a heart's MD, FA and two angles, or else the first few."""
    present = list(dict.fromkeys(table.metric[table.se.notna()] if table.se.notna().any() else table.metric))
    angles = [name for name in HEART_METRICS if name in present]
    return [*measures_in(present)[: 2 if angles else None], *angles] or present[:MOST_METRICS]


def difference_drawings(table: pd.DataFrame, suffix: str, caption: str, marks: str) -> Iterator[Drawing]:
    """Bull's-eyes of segments, and a forest plot of other places. `marks` says what `is_marked` means."""
    from ..figures.differences import draw_difference_bullseyes, draw_difference_forest

    table = table.assign(title=place_titles(table))
    is_segment = table.segment.notna() if "segment" in table else pd.Series(False, table.index)
    segments, others = table[is_segment], table[~is_segment]
    if metrics := leading_metrics(segments):
        draw = partial(
            draw_difference_bullseyes, table=segments, metrics=metrics, key=f"{caption}. Dot: {marks}."
        )
        yield Drawing(f"bullseye{suffix}", f"{caption}, by segment, seen from the apex.", draw)
    if metrics := leading_metrics(others):
        band = "; grey: what a change must exceed" if "threshold" in table else ""
        draw = partial(
            draw_difference_forest, table=others, metrics=metrics, key=f"{caption}. Red: {marks}{band}."
        )
        yield Drawing(
            f"forest{suffix}", f"{caption}{', with 95% intervals' * bool(others.se.notna().any())}.", draw
        )


def readable_differences(table: pd.DataFrame) -> pd.DataFrame:
    """A row of text for each row, with its place, its metric, and the difference with its interval."""
    return pd.DataFrame(
        {
            "place": place_titles(table),
            "metric": [METRICS[name].label for name in table.metric],
            DIFFERENCE: list(map(with_interval, table.metric, table.estimate, table.low, table.high)),
        }
    )
