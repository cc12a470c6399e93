"""Long tables of results, laid out for people to read."""

from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from ..bootstrap.map_metrics import SCANNER_ADC
from ..cardiac.segments import CAP, LAYERS, SEGMENTS, place_of
from ..core.points import Point
from ..protocols.bias_metrics import DIAGONAL_METRICS
from .catalogue import METRICS, measures_in

PLACE_COLUMNS = (
    "name",
    "i",
    "j",
    "k",
    "method",
    "region",
    "label_name",
    "place",
    "depth",
    "segment",
    "layer",
)
MARKED = 3  # of the largest standard errors in each column of the paper's table
_HEADINGS = {"name": "point", "region": "label", "label_name": "name"}


def by_segment(points: pd.DataFrame) -> pd.DataFrame:
    """The first method's rows of points that are named for a segment, with `segment` and `layer`."""
    rows = points[points.method == points.method.iloc[0]]
    places = [place_of(name) or (0, "") for name in rows.name]
    rows = rows.assign(segment=[place[0] for place in places], layer=[place[1] for place in places])
    return rows[rows.segment > 0].drop_duplicates(["segment", "layer", "metric"])


def main_measures(table: pd.DataFrame) -> list[str]:
    """Those that a summary has room for: MD and FA, or the ADC."""
    return measures_in(table.metric)[:2]


def label_titles(table: pd.DataFrame) -> list[str]:
    """For each row, its label's name, or else as in 'label 3'."""
    names = table["label_name"] if "label_name" in table else [""] * len(table)
    return [name or f"label {label}" for label, name in zip(table.region, names, strict=True)]


def plus_minus(metric: str, value: float, spread: float) -> str:
    show = METRICS[metric].show
    return f"{show(value)} ± {show(spread)}" if np.isfinite(spread) else show(value)


def with_interval(metric: str, value: float, low: float, high: float) -> str:
    show = METRICS[metric].show
    return f"{show(value)} ({show(low)} to {show(high)})" if np.isfinite(low) else show(value)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each place and a column for each metric: ± SE for points, else with the 95% interval."""
    columns = {column: table[column].tolist() for column in table}  # pandas is slow for a click's few rows
    keys = [column for column in PLACE_COLUMNS if column in columns]
    places: dict[tuple, dict[str, str]] = {}
    endings = []
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        metric, cells = row["metric"], places.setdefault(tuple(row[key] for key in keys), {})
        if not cells:
            cells |= {_HEADINGS.get(key, key): str(row[key]) for key in keys if key not in ("i", "j", "k")}
            endings.append(_last_cells(row))
        if "method" in row:
            cells[f"{METRICS[metric].label} ± SE"] = plus_minus(metric, row["estimate"], row["se"])
        elif metric in DIAGONAL_METRICS:
            cells[f"{row['candidate']} (%)"] = METRICS[metric].show(row["estimate"])
        else:
            cells[METRICS[metric].label] = with_interval(metric, row["estimate"], row["low"], row["high"])
        if metric == "systematic_bias":
            cells["verdict"] = row["verdict"]
    headings = list(dict.fromkeys(chain(*places.values(), *endings)))
    rows = (cells | ending for cells, ending in zip(places.values(), endings, strict=True))
    return pd.DataFrame(
        [[row.get(name, "") for name in headings] for row in rows], columns=headings, dtype=object
    )


def _last_cells(row: dict[str, Any]) -> dict[str, str]:
    cells = {}
    if np.isfinite(row.get(SCANNER_ADC.name, np.nan)):
        cells["scanner's map"] = SCANNER_ADC.show(row[SCANNER_ADC.name])
    if "i" in row:
        cells["i, j, k"] = "{}, {}, {}".format(*Point("", row["i"], row["j"], row["k"]).voxel)
    if "voxels" in row:
        cells["voxels"] = f"{row['voxels']:,}"
    if isinstance(note := row.get("note"), str) and note:
        cells["note"] = note
    return cells | {name: row[name] for name in ("candidate", "reference") if name in row}


def voxel_summary(regions: pd.DataFrame) -> pd.DataFrame:
    """A row for each label: its volume, and for each measure its voxels' quartiles and the contour's effect."""
    rows: dict[int, dict[str, str]] = {}
    for title, row in zip(label_titles(regions), regions.itertuples(), strict=True):
        cells, metric = (
            rows.setdefault(row.region, {"label": title, "mL": f"{row.volume_ml:,.1f}"}),
            METRICS[row.metric],
        )
        cells[metric.label] = with_interval(row.metric, row.median, row.lower_quartile, row.upper_quartile)
        cells[f"{metric.title} contour"] = metric.show(row.contour)
    return pd.DataFrame(rows.values())


def paper_table(points: pd.DataFrame) -> pd.DataFrame:
    """Pieciak's Table 1: each point's value ± SE by segment. A star marks each column's largest errors."""
    rows = list(by_segment(points).itertuples())
    numbers = sorted({row.segment for row in rows})
    table = {"segment": [f"{n} {SEGMENTS[n].name}" for n in numbers]}
    for metric, layer in product(measures_in(row.metric for row in rows), LAYERS):
        # The apex has one point, which stands with the endocardium's.
        own = [
            row
            for row in rows
            if (row.metric, "endo" if row.segment == CAP else row.layer) == (metric, layer)
        ]
        ranked = sorted((row for row in own if np.isfinite(row.se)), key=lambda row: -row.se)
        largest = [row.segment for row in ranked[: min(MARKED, len(own) // 2)]]
        cells = {
            row.segment: plus_minus(metric, row.estimate, row.se) + " *" * (row.segment in largest)
            for row in own
        }
        table[f"{METRICS[metric].label}, {layer}"] = [cells.get(n, "") for n in numbers]
    return pd.DataFrame(table)


def describe_difference(difference: pd.DataFrame) -> list[str]:
    """A line for each metric of a comparison."""
    return [
        f"{METRICS[row.metric].label}: {with_interval(row.metric, row.estimate, row.low, row.high)}, "
        + ("more than noise and the contour" if row.verdict == "different" else row.verdict)
        for row in difference.itertuples()
        if row.metric not in DIAGONAL_METRICS
    ]
