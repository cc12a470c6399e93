"""A cohort's summary by group. The subject is the unit, so intervals hold the variation between people."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..bootstrap.table import t_factor
from ..core.metrics import as_axis
from ..io.maps import read_map
from .saved import INPUTS

KEYS = ("group", "name", "method", "region", "segment", "layer", "metric")


def means_by_label(folder: Path) -> pd.DataFrame:
    """A row for each label and metric of a saved fit, which has no table of its own."""
    mask, rows = folder / INPUTS / "mask.nii.gz", []
    for metric in ("md", "fa"):
        values = read_map(folder / f"{metric}.nii.gz")
        known = np.isfinite(values)
        labels = read_map(mask)[known] if mask.exists() else np.ones(known.sum(), int)
        for label, voxels in pd.Series(values[known], dtype=float).groupby(labels):
            blank = dict.fromkeys(("se", "low", "high"), np.nan)
            rows.append(
                {"region": label, "metric": metric, "estimate": voxels.mean(), **blank, "voxels": len(voxels)}
            )
    return pd.DataFrame(rows)


def summarise_groups(table: pd.DataFrame) -> pd.DataFrame:
    """For each group, place and metric: the subjects' mean and SD, and the mean's SE and 95% t interval."""
    keys = [key for key in KEYS if key in table]
    # Points that share a name within a subject count once.
    rows = table.groupby([*keys, "subject"], sort=False).estimate.mean().reset_index()
    axes = np.exp(2j * np.radians(rows.estimate.where(rows.metric == "helix_angle")))
    parts = (
        rows.assign(cos=np.real(axes), sin=np.imag(axes))
        .groupby(keys, sort=False)[["cos", "sin"]]
        .transform("sum")
    )
    centre = np.degrees(np.arctan2(parts.sin, parts.cos)) / 2
    rows["estimate"] = rows.estimate.mask(
        rows.metric == "helix_angle", centre + as_axis(rows.estimate - centre)
    )
    summary = (
        rows.groupby(keys, sort=False)
        .estimate.agg(mean="mean", sd="std", se="sem", subjects="count")
        .reset_index()
    )
    half_width = t_factor(summary.subjects.to_numpy() - 1.0) * summary.se
    summary = summary.assign(low=summary["mean"] - half_width, high=summary["mean"] + half_width)
    return summary[[*keys, "mean", "sd", "se", "low", "high", "subjects"]]
