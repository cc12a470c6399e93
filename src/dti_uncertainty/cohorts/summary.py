"""A cohort's summary by group. The subject is the unit, so intervals hold the variation between people."""

import numpy as np
import pandas as pd

from ..bootstrap.table import t_factor
from ..core.metrics import as_axis
from ..figures.metrics import METRICS
from ..study.places import place_keys

AXES = [name for name, metric in METRICS.items() if metric.is_axis]


def by_subject(table: pd.DataFrame) -> pd.DataFrame:
    """One `estimate` and `se` for each subject, visit, place and metric. Points that share a name count once."""
    keys = [key for key in ("subject", "group", "visit", *place_keys(table), "metric") if key in table]
    values = table.reindex(columns=[*keys, "estimate", "se"])
    return values.groupby(keys, sort=False)[["estimate", "se"]].mean().reset_index()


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
    summary = (
        unwrapped(by_subject(table), keys)
        .groupby(keys, sort=False)
        .estimate.agg(mean="mean", sd="std", se="sem", subjects="count")
        .reset_index()
    )
    half_width = t_factor(summary.subjects.to_numpy() - 1.0) * summary.se
    summary = summary.assign(low=summary["mean"] - half_width, high=summary["mean"] + half_width)
    return summary[[*keys, "mean", "sd", "se", "low", "high", "subjects"]]
