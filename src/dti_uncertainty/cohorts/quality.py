"""Each subject's quality at a glance, with those that need a look first."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..core.notices import Rank
from ..figures.catalogue import METRICS
from .reviews import Review
from .sheet import Subject
from .subjects import Outcome

OUTLYING = 3.5  # robust standard deviations from the median (Iglewicz and Hoaglin)
MIN_PEERS = 5  # fewer give no usable median distance
MIN_SPREAD = 0.02  # of the median, so that a very even group makes no outlier of a trivial difference
SHOWN_METRICS = 2
COUNTS = ("rejected_frames", "warnings", "notes")


def _robust_sd(values: pd.Series) -> float:
    return 1.4826 * (values - values.median()).abs().median()


def _deviations(values: pd.Series) -> pd.Series:
    if values.count() < MIN_PEERS:
        return values * np.nan
    spread = _robust_sd(values)
    return (values - values.median()) / (max(spread, MIN_SPREAD * abs(values.median())) or np.nan)


def _row(subject: Subject, outcome: Outcome | str, table: str) -> dict[str, object]:
    row: dict[str, object] = {"subject": subject.subject, "group": subject.group, "visit": subject.visit}
    if isinstance(outcome, str):
        return row | {"failed": True} | dict.fromkeys(["snr", *COUNTS], np.nan)
    row |= {
        "failed": False,
        "snr": outcome.snr or np.nan,
        "rejected_frames": outcome.rejected_frames,
        "warnings": sum(notice.rank is Rank.WARNING for notice in outcome.notices),
        "notes": sum(notice.rank is Rank.NOTE for notice in outcome.notices),
    }
    rows = outcome.tables[table]
    if "estimate" in rows:
        estimates, metrics = rows.estimate.to_numpy(), rows.metric.to_numpy()
        # The places' own SNR, where they have one, replaces that of the scan, which breathing lowers.
        for metric in [*list(dict.fromkeys(metrics))[:SHOWN_METRICS], *({"snr"} & set(metrics))]:
            known = estimates[(metrics == metric) & np.isfinite(estimates)]
            row[metric] = np.median(known) if len(known) else np.nan
    return row


def _decisions(review: Review, outcome: Outcome | str) -> dict[str, object]:
    """A check holds only for the images that were seen."""
    is_as_seen = isinstance(outcome, str) or review.images in ("", outcome.images)
    return {
        "checked": review.is_checked and is_as_seen,
        "corrected": review.is_corrected,
        "excluded": bool(review.exclusion),
        "reason": review.exclusion,
    }


def describe_quality(
    outcomes: Mapping[Subject, Outcome | str], table: str, reviews: Mapping[Subject, Review] | None = None
) -> pd.DataFrame:
    """A row for each scan. Its values are medians over its places, and are set against its own group's."""
    quality = pd.DataFrame([_row(subject, outcome, table) for subject, outcome in outcomes.items()])
    signs = {"low SNR": -_deviations(quality.snr)}
    for metric in (column for column in quality if column in METRICS and column != "snr"):
        deviations = quality.groupby(["group", "visit"])[metric].transform(_deviations)
        signs |= {f"high {METRICS[metric].title}": deviations, f"low {METRICS[metric].title}": -deviations}
    # Most scans lose no frame, so the spread is taken as that of a count.
    if len(rejected := quality.rejected_frames.dropna()):
        spread = max(_robust_sd(rejected), np.sqrt(rejected.median() + 1))
        signs["many rejected frames"] = (rejected - rejected.median()) / spread
    scores = pd.DataFrame(signs)
    quality["outlier"] = [", ".join(scores.columns[row]) for row in (scores > OUTLYING).to_numpy()]
    decisions = [_decisions((reviews or {}).get(row, Review()), one) for row, one in outcomes.items()]
    quality = quality.join(pd.DataFrame(decisions))
    order = quality.assign(score=scores[scores > OUTLYING].max(axis=1).fillna(0)).sort_values(
        ["excluded", "failed", "score", "warnings"], ascending=[True, False, False, False], kind="stable"
    )
    counts = dict.fromkeys(COUNTS, "Int64")
    quality = quality.loc[order.index].astype(counts).reset_index(drop=True)
    return quality if quality.visit.any() else quality.drop(columns="visit")


def titles_of(quality: pd.DataFrame) -> pd.Series:
    return quality.subject + ", " + quality.visit if "visit" in quality else quality.subject
