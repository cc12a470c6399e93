"""The tables of the ADC bias and of the search, laid out for people to read."""

from collections.abc import Iterable
from textwrap import shorten

import numpy as np
import pandas as pd

from ...protocols.bias_metrics import (
    B_VALUE_BIAS,
    CANDIDATE_ADC,
    DIAGONAL_METRICS,
    FLOOR_BIAS,
    NOISE_RATIO,
    REFERENCE_ADC,
    SYSTEMATIC_BIAS,
    TOTAL_BIAS,
)
from ...protocols.protocol import ROLES, Protocol
from ..catalogue import METRICS
from ..tables import label_titles, with_interval

PARTS = {SYSTEMATIC_BIAS.name: "anisotropy", FLOOR_BIAS.name: "noise floor", B_VALUE_BIAS.name: "b-values"}


def rows_of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One for each label."""
    return table[table.metric == metric].reset_index(drop=True)


def has_parts(table: pd.DataFrame) -> bool:
    """Results of format 1 have anisotropy alone."""
    return bool((table.metric == TOTAL_BIAS.name).any())


def verdict_rows(table: pd.DataFrame) -> pd.DataFrame:
    """For each label: its title, its verdict, and the estimate and interval that the verdict rests on."""
    rows = rows_of(table, SYSTEMATIC_BIAS.name)
    rows["title"] = label_titles(rows)
    if not has_parts(table):
        return rows.assign(
            low=rows.low - abs(rows.offset), high=rows.high + abs(rows.offset), reason="", remedy=""
        )
    total = rows_of(table, TOTAL_BIAS.name)
    return rows.assign(estimate=total.estimate, low=total.low, high=total.high)


def _estimates(table: pd.DataFrame, metric: str) -> list[str]:
    return [METRICS[metric].show(value) for value in rows_of(table, metric).estimate]


def _intervals(rows: pd.DataFrame, metric: str) -> list[str]:
    return [
        with_interval(metric, *numbers) for numbers in zip(rows.estimate, rows.low, rows.high, strict=True)
    ]


def verdict_cells(table: pd.DataFrame) -> pd.DataFrame:
    """The verdict, the total bias and its parts."""
    rows = verdict_rows(table)
    cells = {
        "label": list(rows.title),
        "verdict": list(rows.verdict),
        "bias (%)": _intervals(rows, TOTAL_BIAS.name),
    }
    if has_parts(table):
        cells |= {f"from {title}": _estimates(table, metric) for metric, title in PARTS.items()}
    return pd.DataFrame(cells | {"voxels": [f"{count:,}" for count in rows.voxels]})


def decision_cells(table: pd.DataFrame) -> pd.DataFrame:
    """The verdict with what each protocol would read. Results of earlier formats have only the bias's parts."""
    cells = verdict_cells(table)
    if not (table.metric == NOISE_RATIO.name).any():
        return cells
    readings = {
        "reference ADC": _estimates(table, REFERENCE_ADC.name),
        "candidate ADC": _estimates(table, CANDIDATE_ADC.name),
        "noise ratio": _estimates(table, NOISE_RATIO.name),
    }
    return cells.iloc[:, :3].assign(**readings, voxels=cells.voxels)


def compared_cells(protocols: tuple[Protocol, Protocol]) -> pd.DataFrame:
    """A row for the reference, and one for the candidate."""
    rows = []
    for role, protocol in zip(ROLES, protocols, strict=True):
        shells = protocol.scheme.shells
        averages = np.bincount(shells, protocol.averages) / np.bincount(shells)
        rows.append(
            {
                "protocol": role,
                "directions": protocol.name,
                "b (s/mm²)": protocol.b_values_text,
                "averages": ", ".join(
                    f"{count:.3g}" for count in (averages if np.ptp(averages) else averages[:1])
                ),
                "images": str(protocol.averages.sum()),
                "relative SNR": f"{protocol.snr:g}",
            }
        )
    return pd.DataFrame(rows)


def doubt_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Why the undecided labels are so. Those with the same reason and remedy share a row, the commonest first."""
    rows = verdict_rows(table)
    doubts = rows[rows.reason != ""].groupby(["reason", "remedy"], sort=False).title
    return pd.DataFrame(
        [
            (", ".join(titles), f"{reason[0].upper()}{reason[1:]}.", remedy)
            for (reason, remedy), titles in sorted(doubts, key=lambda group: -len(group[1]))
        ],
        columns=["label", "why", "what would decide it"],
    )


def doubt_lines(table: pd.DataFrame) -> list[str]:
    """The same as sentences."""
    return [
        f"Undecided for {shorten(labels, 60, placeholder=' …')}: {why} {remedy}"
        for labels, why, remedy in doubt_cells(table).to_numpy()
    ]


def all_cells(table: pd.DataFrame) -> pd.DataFrame:
    """One wide table, for the window."""
    rows = verdict_rows(table)
    doubts = pd.DataFrame({"why undecided": rows.reason, "what would decide it": rows.remedy})
    cells = pd.concat([decision_cells(table), verdict_cells(table), detail_cells(table), doubts], axis=1)
    return cells.loc[:, ~cells.columns.duplicated()]


def detail_cells(table: pd.DataFrame) -> pd.DataFrame:
    """The cube diagonals, and what the voxels are like."""
    cells = {"label": list(verdict_rows(table).title)}
    for metric in DIAGONAL_METRICS:
        cells[f"{rows_of(table, metric).candidate[0]} (%)"] = _estimates(table, metric)
    for metric in ("mean_abs_bias", "noise_scatter", "md"):
        cells[METRICS[metric].label] = _estimates(table, metric)
    return pd.DataFrame(cells)


def protocol_cells(protocols: pd.DataFrame) -> pd.DataFrame:
    bounds = zip(protocols.worst_bias, protocols.least_bias, protocols.most_bias, strict=True)
    columns: dict[str, Iterable[object]] = {
        "protocol": protocols.protocol,
        "verdict": protocols.verdict,
        "images": protocols.images,
        "averages": protocols.averages,
        "worst bias (%)": [with_interval(TOTAL_BIAS.name, *numbers) for numbers in bounds],
        "noise": [f"{ratio:.2f}" for ratio in protocols.noise_ratio],
        "directions (RAS)": protocols.directions,
    }
    return pd.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()})
