"""A cohort's summary by group. The subject is the unit, so intervals hold the variation between people."""

import numpy as np
import pandas as pd

from ..bootstrap.table import t_factor
from ..core.metrics import as_axis
from ..figures.metrics import METRICS

KEYS = ("group", "name", "method", "region", "segment", "layer", "metric")


def summarise_groups(table: pd.DataFrame) -> pd.DataFrame:
    """For each group, place and metric: the subjects' mean and SD, and the mean's SE and 95% t interval."""
    keys = [key for key in KEYS if key in table]
    # Points that share a name within a subject count once.
    rows = table.groupby([*keys, "subject"], sort=False).estimate.mean().reset_index()
    is_axis = rows.metric.isin([name for name, metric in METRICS.items() if metric.is_axis])
    axes = np.exp(2j * np.radians(rows.estimate.where(is_axis)))
    parts = (
        rows.assign(cos=np.real(axes), sin=np.imag(axes))
        .groupby(keys, sort=False)[["cos", "sin"]]
        .transform("sum")
    )
    centre = np.degrees(np.arctan2(parts.sin, parts.cos)) / 2
    rows["estimate"] = rows.estimate.mask(is_axis, centre + as_axis(rows.estimate - centre))
    summary = (
        rows.groupby(keys, sort=False)
        .estimate.agg(mean="mean", sd="std", se="sem", subjects="count")
        .reset_index()
    )
    half_width = t_factor(summary.subjects.to_numpy() - 1.0) * summary.se
    summary = summary.assign(low=summary["mean"] - half_width, high=summary["mean"] + half_width)
    return summary[[*keys, "mean", "sd", "se", "low", "high", "subjects"]]
