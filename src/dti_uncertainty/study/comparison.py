"""The difference between two places of one analysis."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..bootstrap.table import Rows
from ..core.errors import InputError
from ..core.metrics import as_axis
from ..figures.metrics import METRICS
from .analysis import Analysis

if TYPE_CHECKING:
    import pandas as pd


def compare(analysis: Analysis, first: int | str, second: int | str) -> "pd.DataFrame":
    """First − second, with 95% intervals.

    Parameters
    ----------
    analysis
        A bootstrap, heart or bias analysis.
    first, second
        Labels by number, or a heart's segments as '11' or '11 endo'.

    Returns
    -------
    pandas.DataFrame
        A row for each metric that has an interval in both places.

    Notes
    -----
    The two places' replicates pair up, since all voxels share each replicate's draw.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> errors = dti.bootstrap_mask(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> dti.compare(errors, 1, 2).metric[0]
    'md'
    """
    if (find_place := analysis.definition.place) is None:
        raise InputError(
            f"A {analysis.kind} analysis has no regions to compare. Use bootstrap, heart or bias."
        )
    (name, place), (_, other) = find_place(analysis, str(first)), find_place(analysis, str(second))
    return difference(analysis.tables[name], analysis.replicates[name], place, other)


def difference(
    table: "pd.DataFrame", replicates: np.ndarray, first: dict[str, Any], second: dict[str, Any]
) -> "pd.DataFrame":
    """First place − second place of one table, for each metric with an interval."""
    rows, others = Rows(replicates.shape[1]), _rows_by_metric(table, second)
    for name, a in _rows_by_metric(table, first).items():
        b = others.get(name)
        if b is None or not np.isfinite(table.se[[a, b]]).all():
            continue
        metric = replace(METRICS[name], range=(-math.inf, math.inf))
        change = table.estimate[a] - table.estimate[b]
        paired = replicates[a].astype(float) - replicates[b]
        draws = np.append(as_axis(change) if metric.is_axis else change, paired)
        rows.add({}, metric, draws, min(table.dof[a], table.dof[b]))
    result = rows.finish()[0]
    if result.empty:
        raise InputError("These places have no intervals to compare.")
    return result.drop(columns=["raw", "noise_bias"])


def _rows_by_metric(table: "pd.DataFrame", place: dict[str, Any]) -> dict[str, int]:
    matching = table[(table[list(place)] == list(place.values())).all(axis=1) & table.estimate.notna()]
    if matching.empty:
        raise InputError(
            f"There is no result for {', '.join(f'{key} {value}' for key, value in place.items())}."
        )
    return dict(zip(matching.metric, matching.index, strict=True))
