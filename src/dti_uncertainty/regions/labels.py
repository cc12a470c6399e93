"""The tables of a mask's labels, with error bars or without."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..bootstrap.map_metrics import SCANNER_ADC
from ..bootstrap.mask import resample_regions
from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..bootstrap.regions import Tally
from ..bootstrap.table import check_table_size
from ..core.blocks import Control, in_threads
from ..core.result import Result
from ..core.scan import Scan
from ..tensor.estimators import FitSettings
from ..tensor.measures import reported
from .contour import edge_voxels
from .maps import fit_maps
from .reuse import resample_changes
from .table import EstimateRows
from .values import Region, RegionValues, floor_notices, measure_regions
from .voxels import Voxels, fitted_voxels

BINS = 32


class Labelled(NamedTuple):
    """A mask's fitted voxels, and each label's sums over the bootstrap and its values."""

    voxels: Voxels
    regions: dict[int, Region]
    values: dict[int, RegionValues]


def measure_labels(scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control) -> Labelled:
    """What `bootstrap_labels` has of each label, without its maps and tables."""
    tallies = resample_regions(scan, labels, settings, control)
    voxels = fitted_voxels(scan, labels > 0, settings.fit, control.quiet())
    regions = {label: Region(own, tallies.get(label)) for label, own in voxels.by_label(labels).items()}
    found = measure_regions(
        voxels, list(regions.values()), edge_voxels(labels)[voxels.index], settings, control
    )
    return Labelled(voxels, regions, dict(zip(regions, found, strict=True)))


def label_tables(
    voxels: Voxels,
    labels: np.ndarray,
    tallies: Mapping[int, Tally],
    settings: FitSettings,
    control: Control,
    known: dict[int, RegionValues],
) -> Result:
    """`regions` and `histograms`. Labels with the bootstrap's tally get intervals, and rows in `budget`.

    `known` holds the values of labels that need no new work, and gains the others'.
    """
    scan, members = voxels.scan, voxels.by_label(labels)
    new = {label: Region(own, tallies.get(label)) for label, own in members.items() if label not in known}
    is_edge = edge_voxels(labels)[voxels.index]
    jobs: list[Callable[[], Any]] = [
        partial(measure_regions, voxels, list(new.values()), is_edge, settings, control),
        partial(histograms, voxels, labels),  # beside it, since one label keeps only one thread busy
    ]
    found, counted = in_threads(call, jobs, control)
    known |= zip(new, found, strict=True)
    rows = EstimateRows(getattr(settings, "replicates", 0))
    for label in members:
        known[label].add_to(rows, {"region": label}, scan.model)
    table, replicates = rows.finish()
    maps = {}
    if scan.scanner_adc is not None:
        maps[SCANNER_ADC.name] = np.where(labels > 0, scan.scanner_adc, np.float32(np.nan))
        means = pd.Series(scan.scanner_adc[voxels.index]).groupby(labels[voxels.index]).mean()
        table[SCANNER_ADC.name] = table.region.map(means).where(table.metric == scan.model.measures[0])
    return Result(
        maps=maps,
        tables={"regions": table, "histograms": counted} | rows.budget(),
        replicates={"regions": replicates} if tallies else {},
        notices=tuple(floor_notices(voxels, {f"label {label}": known[label] for label in members})),
    )


def histograms(voxels: Voxels, labels: np.ndarray) -> pd.DataFrame:
    """How many of each label's voxels lie in each bin, but for empty bins. All labels share the bins.

    The outer bins reach the least and the greatest value; the others divide the middle 99% evenly.
    """
    names = np.unique(own := labels[voxels.index])
    label_of = np.searchsorted(names, own)
    parts = [pd.DataFrame(columns=["region", "metric", "low", "high", "voxels"])] if not len(names) else []
    for m, measure in reported(voxels.scan.model).items() if len(names) else ():
        values = voxels.measures[:, m]
        low, high = np.percentile(values, [0.5, 99.5])
        inner = np.linspace(low, high, BINS - 1)
        edges = np.concatenate([[values.min()], inner, [values.max()]]) * measure.to_file_unit
        counts = np.bincount(label_of * BINS + np.digitize(values, inner))
        counts = counts[cells := np.flatnonzero(counts)]
        label, step = np.divmod(cells, BINS)
        columns = {
            "region": names[label],
            "metric": measure.name,
            "low": edges[step],
            "high": edges[step + 1],
        }
        parts.append(pd.DataFrame(columns | {"voxels": counts}))
    return pd.concat(parts).sort_values("region", kind="stable", ignore_index=True)


def fit_labels(scan: Scan, labels: np.ndarray, settings: FitSettings, control: Control) -> Result:
    """The fit's maps, and each label's values with no error bars."""
    voxels = fitted_voxels(scan, labels > 0, settings.fit, control)
    fitted, regions = fit_maps(voxels, control), label_tables(voxels, labels, {}, settings, control, {})
    return replace(regions, maps=fitted.maps | regions.maps, notices=fitted.notices + regions.notices)


def bootstrap_labels(scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control) -> Result:
    """Error bars of each measure in each labelled voxel, and for each label as a whole."""
    if scan.model.is_scanners_line and not settings.bootstrap.uses_neighbours and RESIDUAL.obstacle(scan):
        return fit_labels(scan, labels, settings, control)  # a notice says what is missing
    check_table_size(len(np.unique(labels[labels > 0])), "label", settings.replicates)
    errors = (resampled := resample_changes(scan, labels, settings, control)).voxels
    voxels = fitted_voxels(scan, labels > 0, settings.fit, control.quiet())
    fitted = fit_maps(voxels, control, with_measures=False)
    regions = label_tables(voxels, labels, resampled.by_label(), settings, control, resampled.values)
    missing = tuple(notice for notice in fitted.notices if notice.code == "missing-samples")
    maps = errors.maps | {name: values for name, values in fitted.maps.items() if name != "tensor"}
    return replace(regions, maps=maps | regions.maps, notices=errors.notices + missing + regions.notices)
