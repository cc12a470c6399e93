"""A cohort's summary by group. The subject is the unit, so intervals hold the variation between people."""

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..core.metrics import as_axis
from ..figures.catalogue import METRICS
from ..regions.difference import at_one_height
from ..regions.estimate import COLUMNS, Estimate
from ..study.places import place_keys

AXES = [name for name, metric in METRICS.items() if metric.is_axis]
# Allowances for errors that all subjects may share, so that more subjects do not shrink them.
SHARED = ["floor_allowance", "hidden_floor", "contour_allowance", "partial_volume"]


def by_subject(table: pd.DataFrame) -> pd.DataFrame:
    """`estimate`, `se` and `SHARED` for each subject, visit, place and metric. Points that share a name count once."""
    keys = [key for key in ("subject", "group", "visit", *place_keys(table), "metric") if key in table]
    values = table.reindex(columns=[*keys, *COLUMNS])
    values["hidden_floor"] = at_one_height(values.hidden_floor, values.hidden_height)
    values["contour_allowance"] = 1.96 * values.contour_sd  # one program or person draws them all alike
    return values.groupby(keys, sort=False)[["estimate", "se", *SHARED]].mean().reset_index()


def mean_of_subjects(grouped: DataFrameGroupBy) -> pd.DataFrame:
    """Columns for `Estimate.of_rows`, with `sd` and `subjects`."""
    means = grouped.estimate.agg(estimate="mean", sd="std", se="sem", subjects="count")
    return means.assign(dof=means.subjects - 1.0).join(grouped[SHARED].mean())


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
    means = mean_of_subjects(unwrapped(by_subject(table), keys).groupby(keys, sort=False)).reset_index()
    low, high = Estimate.of_rows(means).interval()
    return means.assign(mean=means.estimate, low=low, high=high)[
        [*keys, "mean", "sd", "se", "low", "high", "subjects"]
    ]
