"""A cohort's summary by group. The subject is the unit, so intervals hold the variation between people."""

import numpy as np
import pandas as pd

from ..bootstrap.table import t_factor
from ..core.metrics import as_axis
from ..figures.catalogue import METRICS
from ..regions import floor_doubt
from ..study.places import place_keys

AXES = [name for name, metric in METRICS.items() if metric.is_axis]
FLOORS = ["floor_allowance", "hidden_floor"]
NEGLIGIBLE = 0.2  # standard errors; a bias of this size takes an interval's coverage from 95% to 94.5%


def by_subject(table: pd.DataFrame) -> pd.DataFrame:
    """`estimate`, `se` and `FLOORS` for each subject, visit, place and metric. Points that share a name count once."""
    keys = [key for key in ("subject", "group", "visit", *place_keys(table), "metric") if key in table]
    values = table.reindex(columns=[*keys, "estimate", "se", *floor_doubt.COLUMNS])
    values["hidden_floor"] = floor_doubt.at_one_height(values.hidden_floor, values.hidden_height)
    return values.groupby(keys, sort=False)[["estimate", "se", *FLOORS]].mean().reset_index()


def floor_margins(allowance: pd.Series, hidden: pd.Series, se: pd.Series) -> list[np.ndarray]:
    """How far down and up the floor's doubt widens an interval. More subjects do not shrink that."""
    return [
        np.where(reach > NEGLIGIBLE * se, reach, 0) for reach in floor_doubt.floor_reaches(allowance, hidden)
    ]


def unwrapped(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Axes of 86° and −88° become 86° and 92°, about their mean among the rows with equal `keys`."""
    is_axis = rows.metric.isin(AXES)
    doubled = 2 * np.radians(rows.estimate.where(is_axis))
    parts = rows[keys].assign(cos=np.cos(doubled), sin=np.sin(doubled))
    sums = parts.groupby(keys, sort=False)[["cos", "sin"]].transform("sum")
    centre = np.degrees(np.arctan2(sums.sin, sums.cos)) / 2
    return rows.assign(estimate=rows.estimate.mask(is_axis, centre + as_axis(rows.estimate - centre)))


def summarise_groups(table: pd.DataFrame) -> pd.DataFrame:
    """For each group, visit, place and metric: the subjects' mean and SD, and the mean's SE and 95% t interval."""
    keys = [key for key in ("group", "visit", *place_keys(table), "metric") if key in table]
    grouped = unwrapped(by_subject(table), keys).groupby(keys, sort=False)
    summary = grouped.estimate.agg(mean="mean", sd="std", se="sem", subjects="count")
    summary = summary.join(grouped[FLOORS].mean()).reset_index()
    down, up = floor_margins(summary.floor_allowance, summary.hidden_floor, summary.se)
    half_width = t_factor(summary.subjects.to_numpy() - 1.0) * summary.se
    summary = summary.assign(low=summary["mean"] - half_width - down, high=summary["mean"] + half_width + up)
    return summary[[*keys, "mean", "sd", "se", "low", "high", "subjects"]]
