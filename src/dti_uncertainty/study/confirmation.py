"""A pilot's predicted bias, beside the difference that scans with the two protocols then showed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..bootstrap.table import t_factor
from ..core.errors import InputError
from ..core.notices import Notice, Rank, listed
from ..core.result import Result
from ..core.scheme import Scheme
from ..protocols.bias_metrics import CANDIDATE_ADC, REFERENCE_ADC, TOTAL_BIAS
from ..protocols.protocol import ROLES
from ..regions.difference import REAL, Verdict, difference, verdict
from ..regions.estimate import FLOOR, Allowance, Estimate
from ..tensor.measures import ADC, MD
from .analysis import Analysis
from .changes import warnings_of
from .description import describe_protocol, differing_b_values, directions_differ
from .places import place_titles, with_common_labels

AGREES, DIFFERS, UNTESTED = "as predicted", "not as predicted", "noise unknown"


def _rows(analysis: Analysis, metric: str) -> pd.DataFrame:
    table = analysis.tables.get("regions", pd.DataFrame(columns=["metric", "estimate"]))
    return table[(table.metric == metric) & table.estimate.notna()]


def _readings(analysis: Analysis, role: str) -> pd.DataFrame:
    """What a scanner would read, floor and all, since that is what was predicted."""
    if role == "reference" and len(rows := _rows(analysis, REFERENCE_ADC.name)):
        return rows
    if (rows := _rows(analysis, ADC.name)).empty:
        instead = " If the reference was not scanned, give the bias analysis again." * (role == "reference")
        raise InputError(
            f"The {role} must be a bootstrap of a trace scan, or of one with under six directions, and this "
            f"{analysis.kind} analysis has no ADC.{instead}"
        )
    return rows.assign(estimate=rows.raw, se=rows.raw_se, low=np.nan, high=np.nan)


def _beyond_noise(rows: pd.DataFrame) -> np.ndarray:
    """How far a prediction's interval reaches down and up for what the pilot cannot show. A scan's rows give 0."""
    reaches = np.array([rows.estimate - rows.low, rows.high - rows.estimate])
    return np.fmax(reaches - t_factor(rows.dof.to_numpy(float)) * rows.se.to_numpy(float), 0)


def _in_percent(rows: pd.DataFrame, md: np.ndarray) -> Estimate:
    value, se, contour = 100 * rows[["estimate", "se", "contour"]].to_numpy(float).T / md
    allowances = {FLOOR: Allowance.between(*(100 * _beyond_noise(rows) / md))}
    return Estimate(value=value, se=se, dof=rows.dof.to_numpy(float), contour=contour, allowances=allowances)


def confirm(analyses: Mapping[str, Analysis]) -> Result:
    """The table `confirmation`, from the analyses `predicted`, `reference` and `candidate`."""
    pilot = analyses["predicted"]
    parts = [_rows(pilot, metric.name) for metric in (TOTAL_BIAS, MD, REFERENCE_ADC, CANDIDATE_ADC)]
    if any(part.empty for part in parts):
        raise InputError(
            f"The first analysis must be a bias analysis that predicts some label's ADC, and this {pilot.kind} "
            "analysis predicts none. One that an earlier release saved needs `rerun`."
        )
    if _is_one_scan(analyses["reference"], analyses["candidate"]):
        raise InputError("The reference and the candidate are the same scan. Give one scan of each protocol.")
    parts += [_readings(analyses[role], role) for role in ROLES]
    notices = [*_departures(analyses), *warnings_of(analyses)]
    parts = [part.set_index("region", drop=False) for part in with_common_labels(parts)]
    labels = [label for label in parts[0].index if all(label in part.index for part in parts)]
    if not labels:
        raise InputError("The three analyses share no label. Give a place the same label or name in each.")
    unmatched = dict.fromkeys(title for part in parts for title in place_titles(part.drop(labels)))
    bias, md, predicted_reference, predicted_candidate, *scans = (part.loc[labels] for part in parts)

    measured = difference(*(_in_percent(rows, md.estimate.to_numpy()) for rows in scans))
    below, above = measured.allowances[FLOOR].reaches() + _beyond_noise(bias)[::-1]
    gap = replace(
        difference(measured, Estimate.of_rows(bias)), allowances={FLOOR: Allowance.between(below, above)}
    )
    found, (low, high) = verdict(gap), measured.interval()
    is_untested = np.isin(found, [Verdict.UNKNOWN, Verdict.NOISE_UNKNOWN])
    table = bias[["region", "metric"]].assign(
        estimate=measured.value,
        se=measured.se,
        low=low,
        high=high,
        predicted=bias.estimate,
        predicted_low=bias.low,
        predicted_high=bias.high,
        verdict=np.select([np.isin(found, REAL), is_untested], [DIFFERS, UNTESTED], AGREES),
        reference_adc=scans[0].estimate,
        candidate_adc=scans[1].estimate,
        predicted_reference_adc=predicted_reference.estimate,
        predicted_candidate_adc=predicted_candidate.estimate,
        **({"label_name": bias.label_name} if "label_name" in bias else {}),
    )
    if unmatched:
        text = f"Not all three analyses have a value for {listed(unmatched)}."
        notices.append(Notice("unmatched-places", Rank.NOTE, text))
    return Result(tables={"confirmation": table.reset_index(drop=True)}, notices=tuple(notices))


def _departures(analyses: Mapping[str, Analysis]) -> Iterator[Notice]:
    """How the scans differ from the protocols that were predicted. Swapped scans would reverse the bias."""
    if (encodings := analyses["predicted"].tables.get("encodings")) is None:  # earlier releases kept none
        return
    planned = {
        role: describe_protocol(Scheme(rows.b.to_numpy(float), rows[["x", "y", "z"]].to_numpy(float)))
        for role, rows in encodings.groupby("protocol")
    }

    def departure(role: str, protocol: str) -> str:
        if "adc_of_tensor" not in (scanned := analyses[role].acquisition):  # the pilot stands in for it
            return ""
        if both := differing_b_values(scanned, planned[protocol]):
            return f"b-values ({both})"
        return "directions" if directions_differ(scanned, planned[protocol]) else ""

    found = {role: what for role in ROLES if (what := departure(role, role))}
    if len(found) == len(ROLES) and not any(map(departure, ROLES, reversed(ROLES))):
        raise InputError(
            "The two scans are swapped. Give that of the reference first, and then the candidate's."
        )
    for role, what in found.items():
        text = (
            f"The {role} was scanned with other {what} than were predicted, so the two need not agree. To predict "
            "for the protocol as it was scanned, give `bias` that scan as the protocol."
        )
        yield Notice("protocol-differs", Rank.WARNING, text)


def _is_one_scan(first: Analysis, second: Analysis) -> bool:
    return bool(first.acquisition == second.acquisition and first.acquisition.get("snr"))
