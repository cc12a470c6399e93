"""A finished cohort: its subjects' rows, gathered, summarised and tested."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from ..cardiac.heart_metrics import MIXED_FRAMES, frame_of
from ..core.notices import Notice
from ..study.analysis import Analysis
from ..study.kind import Kind
from ..study.places import in_one_frame, with_common_labels, with_frame
from .differences import compare_groups, compare_visits, corrected
from .quality import describe_quality
from .questions import Questions
from .reviews import Review
from .sheet import Subject
from .subjects import Outcome, title_of
from .summary import summarise_groups


@dataclass(frozen=True, eq=False)
class Cohort:
    """What `run_batch` gives. With visits, a scan goes by its subject and its visit, as in "007, baseline".

    Attributes
    ----------
    table, summary
        All subjects' rows, and their summary by group.
    kept
        The scans that were up to date.
    failures, notices
        Why each of the failed ones failed, and what each of the others should be read with. Excluded scans are in
        neither.
    tables
        Every table by its file's name: `cohort`, `summary`, `quality` and, where they apply, `groups`,
        `visits`, `ventricle` and `ventricle_summary`.
    pooled
        For a search, the one analysis of all subjects together.
    """

    table: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    kept: tuple[str, ...]
    failures: dict[str, str]
    notices: dict[str, list[Notice]] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    pooled: Analysis | None = field(default=None, repr=False)


def _in_order(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def _visits_of(rows: Collection[Subject]) -> list[str]:
    """In the order of the subjects who have the most, since the sheet's first may have missed the baseline."""
    counts = Counter(row.subject for row in rows)
    return _in_order(row.visit for row in sorted(rows, key=lambda row: -counts[row.subject]))


def _gathered(done: Mapping[Subject, Outcome], name: str) -> pd.DataFrame:
    having = [subject for subject, outcome in done.items() if name in outcome.tables]
    parts = with_common_labels(in_one_frame([done[subject].tables[name] for subject in having]))
    who = pd.DataFrame(
        [(one.subject, one.group, one.visit) for one in having], columns=["subject", "group", "visit"]
    )
    who = who.loc[who.index.repeat([len(part) for part in parts])].reset_index(drop=True)
    table = pd.concat([who, pd.concat(parts, ignore_index=True)], axis=1)
    return table if any(subject.visit for subject in having) else table.drop(columns="visit")


def _named(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    if "label_name" not in rows or "region" not in table:
        return table
    return table.assign(label_name=table.region.map(rows.groupby("region").label_name.first()))


def _notices(outcome: Outcome, frame: str) -> list[Notice]:
    is_odd = any(frame_of(table) not in ("", frame) for table in outcome.tables.values())
    return [MIXED_FRAMES, *outcome.notices] if is_odd else outcome.notices


def gather_cohort(
    kind: Kind,
    outcomes: Mapping[Subject, Outcome | str],
    reviews: Mapping[str, Review] | None = None,
    questions: Questions | None = None,
) -> Cohort:
    """From each row of the sheet, in its order, and that row's results or the reason for its failure."""
    decided = {subject: (reviews or {}).get(title_of(subject), Review()) for subject in outcomes}
    included = {subject: outcome for subject, outcome in outcomes.items() if not decided[subject].exclusion}
    done = {subject: outcome for subject, outcome in included.items() if not isinstance(outcome, str)}
    tables = {
        "cohort": pd.DataFrame(columns=["subject", "group"]),
        "summary": pd.DataFrame(columns=["group"]),
    }
    measured = []
    for name in _in_order(name for outcome in done.values() for name in outcome.tables):
        rows_name, summary_name = ("cohort", "summary") if name == kind.table else (name, f"{name}_summary")
        tables[rows_name] = rows = _gathered(done, name)
        if {"metric", "estimate"} <= set(rows):
            if "place" in rows:  # a slice's number does not name the same place in two hearts
                rows = rows[~rows.place.str.startswith("slice")]
            tables[summary_name] = summarise_groups(rows)
            measured.append(rows)
    groups, visits = _in_order(one.group for one in outcomes), _visits_of(outcomes)
    for name, compare, levels in (("groups", compare_groups, groups), ("visits", compare_visits, visits)):
        if len(levels) > 1 and (tests := corrected([compare(rows, levels) for rows in measured])) is not None:
            tables[name] = tests
    tables = {
        name: with_frame(_named(table, tables["cohort"]), tables["cohort"]) for name, table in tables.items()
    }
    tables["quality"] = describe_quality(outcomes, kind.table, decided)
    return Cohort(
        tables["cohort"],
        tables["summary"],
        tuple(title_of(subject) for subject, outcome in done.items() if outcome.was_current),
        {title_of(subject): outcome for subject, outcome in included.items() if isinstance(outcome, str)},
        {
            title_of(subject): _notices(outcome, frame_of(tables["cohort"]))
            for subject, outcome in done.items()
        },
        tables,
    )
