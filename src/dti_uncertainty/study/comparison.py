"""The difference between two places of one analysis."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..bootstrap.table import t_factor
from ..core.errors import InputError
from ..core.metrics import as_axis
from ..figures.catalogue import METRICS
from ..regions.floor_doubt import floor_reaches
from .analysis import Analysis

if TYPE_CHECKING:
    import pandas as pd

DIFFERENT, WITHIN_CONTOUR, WITHIN_NOISE = "different", "within the contour's effect", "within noise"


class _Value(NamedTuple):
    """One metric of a place."""

    estimate: float
    replicates: np.ndarray
    dof: float
    floor_allowance: float
    hidden_floor: float
    contour: float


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
        *(_values_of(analysis.tables[name], analysis.replicates[name], place) for name, place in places)
    )


def difference(
    table: "pd.DataFrame", replicates: np.ndarray, first: dict[str, Any], second: dict[str, Any]
) -> "pd.DataFrame":
    """First place − second place of one table. A place gives a value, or a list of values, for some columns."""
    return _subtract(_values_of(table, replicates, first), _values_of(table, replicates, second))


def _subtract(first: dict[str, _Value], second: dict[str, _Value]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for name in (name for name in first if name in second):
        a, b = first[name], second[name]
        change = as_axis(a.estimate - b.estimate) if METRICS[name].is_axis else a.estimate - b.estimate
        se, dof = float((a.replicates - b.replicates).std(ddof=1)), min(a.dof, b.dof)
        # Doubt about the noise floor moves all places of a scan the same way; their outlines err separately.
        floors = floor_reaches(a.floor_allowance - b.floor_allowance, a.hidden_floor - b.hidden_floor)
        down, up = (t_factor(dof) * se + floor for floor in floors)
        reach = down if change > 0 else up
        contour = float(np.hypot(a.contour, b.contour))
        verdict = (
            DIFFERENT
            if abs(change) > reach + contour
            else WITHIN_CONTOUR
            if abs(change) > reach
            else WITHIN_NOISE
        )
        numbers = {"estimate": change, "se": se, "low": change - down, "high": change + up, "dof": dof}
        rows.append({"metric": name, **numbers, "contour": contour, "verdict": verdict})
    if not rows:
        raise InputError("These places have no intervals to compare.")
    return pd.DataFrame(rows)


def _values_of(table: "pd.DataFrame", replicates: np.ndarray, place: dict[str, Any]) -> dict[str, _Value]:
    """Each metric that has an interval. Where the place has several rows, their mean weighted by voxels."""
    chosen = np.logical_and.reduce([np.isin(table[key].to_numpy(), value) for key, value in place.items()])
    estimates, metrics = table.estimate.to_numpy(float), table.metric.to_numpy()
    title = ", ".join(f"{key} {','.join(map(str, np.ravel(value)))}" for key, value in place.items())
    notes = [note for note in table.note[chosen] if isinstance(note, str) and note] if "note" in table else []
    if notes or not np.isfinite(estimates[chosen]).any():
        raise InputError(
            f"There is no result for {title}" + (f": the signal is {notes[0]}." if notes else ".")
        )
    chosen &= np.isfinite(estimates + table.se.to_numpy(float))
    # Results of format 1, and some kinds of analysis, lack some of these columns.
    voxels, floor, hidden_floor, contour = (
        np.nan_to_num(table[name].to_numpy(float)) if name in table else np.full(len(table), default)
        for name, default in (
            ("voxels", 1.0),
            ("floor_allowance", 0.0),
            ("hidden_floor", 0.0),
            ("contour", 0.0),
        )
    )
    found = {}
    for name in dict.fromkeys(metrics[chosen]):
        rows = np.flatnonzero(chosen & (metrics == name))
        weights, own = voxels[rows] / voxels[rows].sum(), estimates[rows]
        own = own[0] + as_axis(own - own[0]) if METRICS[name].is_axis else own
        dof = table.dof.to_numpy(float)[rows].min()
        doubts = (weights @ column[rows] for column in (floor, hidden_floor, contour))
        found[name] = _Value(weights @ own, weights @ replicates[rows], dof, *doubts)
    return found
