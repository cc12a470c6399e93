"""The difference between two places of one analysis."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError
from ..core.metrics import as_axis
from ..core.signal_models import ISOTROPIC
from ..figures.catalogue import METRICS
from ..regions.difference import REAL, difference, verdict
from ..regions.estimate import Estimate
from .analysis import Analysis

if TYPE_CHECKING:
    import pandas as pd

DIFFERENT = "different"


def compare(analysis: Analysis, first: int | str, second: int | str) -> "pd.DataFrame":
    """First − second, with 95% intervals.

    Parameters
    ----------
    analysis
        A bootstrap, heart or bias analysis.
    first, second
        Labels by number or name. For a heart, any places, such as '11', '11 endo', '8,9', 'mid', 'septum',
        'endo' or 'slice 2'.

    Returns
    -------
    pandas.DataFrame
        A row for each metric that has an interval in both places. Its `verdict` is "different" only if the
        interval clears zero by more than `contour`, which is how far the drawn outlines may move the difference.

    Notes
    -----
    The two places' replicates pair up, since all voxels share each replicate's draw. A place made of
    several segments is their mean, weighted by their voxels.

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
    places = [find_place(analysis, str(text)) for text in (first, second)]
    return _subtract(
        *(estimates_at(analysis.tables[name], analysis.replicates.get(name), place) for name, place in places)
    )


def _subtract(first: dict[str, Estimate], second: dict[str, Estimate]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for name in (name for name in first if name in second):
        change = difference(first[name], second[name], METRICS[name].is_axis)
        columns, found = change.columns(), verdict(change).item()
        numbers = {
            column: float(columns[column]) for column in ("estimate", "se", "low", "high", "dof", "contour")
        }
        rows.append({"metric": name, **numbers, "verdict": DIFFERENT if found in REAL else found})
    if not rows:
        raise InputError("These places have no intervals to compare.")
    return pd.DataFrame(rows)


def estimates_at(
    table: "pd.DataFrame", replicates: np.ndarray | None, place: dict[str, Any]
) -> dict[str, Estimate]:
    """Each metric that has an interval, or an ADC that has none. Where the place has several rows, their mean weighted by voxels.

    A place gives a value, or a list of values, for some columns.
    """
    chosen = np.logical_and.reduce([np.isin(table[key].to_numpy(), value) for key, value in place.items()])
    rows, replicates = table[chosen], None if replicates is None else replicates[chosen]
    title = ", ".join(f"{key} {','.join(map(str, np.ravel(value)))}" for key, value in place.items())
    notes = [note for note in rows.get("note", ()) if isinstance(note, str) and note]
    if notes or rows.estimate.isna().all():
        raise InputError(
            f"There is no result for {title}" + (f": the signal is {notes[0]}." if notes else ".")
        )
    found, has_interval = {}, (rows.estimate + rows.se).notna()
    if not has_interval.any():
        has_interval, replicates = rows.estimate.notna() & rows.metric.isin(ISOTROPIC.measures), None
    for name in rows.metric[has_interval].unique():
        own = (has_interval & (rows.metric == name)).to_numpy()
        parts, voxels = (
            Estimate.of_rows(rows[own], None if replicates is None else replicates[own]),
            rows.voxels[own].to_numpy(float),
        )
        if METRICS[name].is_axis:
            parts = replace(parts, value=parts.value[0] + as_axis(parts.value - parts.value[0]))
        found[name] = parts.mean(voxels / voxels.sum())
    return found
