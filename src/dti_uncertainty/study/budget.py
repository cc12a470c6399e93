"""An analysis's error budget, for people to read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..figures.catalogue import METRICS
from .analysis import Analysis
from .kind import Sheet
from .places import place_keys, place_titles

LEADING = ("total_bias", "md", "adc")  # the first of these that a budget has is shown
CAUSES = {  # each source in words, and what would reduce it
    "noise": ("noise", "More images, a higher SNR or a larger region"),
    "frames": (
        "the errors of whole frames, as motion, pulsation and drift make them",
        "More images at the lowest b, spread through the scan,",
    ),
    "floor": ("the noise floor", "A higher SNR, a lower highest b, or images that keep their background"),
    "contour": (
        "the voxels along its contour, which the interval does not allow for",
        "A contour that stays clear of other tissue",
    ),
    "b-values": ("b-values that the pilot lacks", "A pilot with the protocols' own b-values"),
    "crossing": ("fibres that may cross", "A pilot with more directions"),
}


class Budget(NamedTuple):
    """A row for each place with a column for each source, and one sentence on the least certain place."""

    sheet: Sheet
    advice: str


def budget_of(analysis: Analysis) -> Budget | None:
    """That of the analysis's leading metric, in per cent. None if it has no budget."""
    table = analysis.tables.get("budget")
    if table is None or not (name := next((one for one in LEADING if (table.metric == one).any()), "")):
        return None
    rows, metric = table[table.metric == name], METRICS[name]
    rows = rows[rows.layer.isin(["", "wall"])] if "layer" in rows else rows
    sizes = rows.assign(title=place_titles(rows), place_key=_keys(rows))
    sizes = sizes.pivot_table("size", ["place_key", "title"], "source", sort=False)
    if metric.unit != "%":
        values = _values(analysis, name).reindex(sizes.index.get_level_values("place_key")).to_numpy()
        sizes = 100 * sizes / np.where(values > 0, values, np.nan)[:, None]
    sizes = sizes.droplevel("place_key")
    cells = sizes.map(lambda size: f"±{size:.1f}%" if size >= 0.05 else "–").rename_axis(
        index="place", columns=None
    )
    caption = f"Error budget of {metric.title}: the 95% interval that each source alone would give"
    worst = (sizes**2).sum(axis=1).argmax()
    source = sizes.fillna(0).iloc[worst].idxmax()
    cause, remedy = CAUSES.get(source, (source, "Less of that error"))
    where = f"{metric.title} is least certain in {sizes.index[worst]}, where the" if len(sizes) > 1 else "The"
    advice = (
        f"{where} largest part of the error (±{sizes.iloc[worst][source]:.1f}%) comes from {cause}. "
        f"{remedy} would reduce it most."
    )
    return Budget(Sheet(caption, cells.reset_index(), "budget"), advice)


def _keys(table: pd.DataFrame) -> list[str]:
    """Titles that tell places apart even if two labels share a name."""
    return place_titles(table[place_keys(table)])


def _values(analysis: Analysis, metric: str) -> pd.Series:
    tables = [
        analysis.tables[name] for name in (analysis.definition.table, "ventricle") if name in analysis.tables
    ]
    own = [table[table.metric == metric] for table in tables]
    return pd.concat([pd.Series(rows.estimate.to_numpy(), _keys(rows)) for rows in own])
