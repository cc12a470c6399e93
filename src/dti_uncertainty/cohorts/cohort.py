"""A finished cohort: its subjects' rows, gathered, summarised and tested."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from ..cardiac.heart_metrics import MIXED_FRAMES, frame_of
from ..core.notices import Notice, Rank, listed
from ..study.analysis import Analysis
from ..study.description import is_one_protocol
from ..study.kind import Kind
from ..study.places import WHOLE_ORGAN, in_one_frame, with_common_labels, with_frame
from .coverage import uneven_coverage
from .differences import (
    compare_changes,
    compare_groups,
    compare_visits,
    corrected,
    only_of_repeats,
    with_primary,
)
from .quality import describe_quality
from .questions import Questions
from .reviews import Review
from .sheet import Subject
from .subjects import Outcome, title_of
from .summary import summarise_groups

TESTS = ("group_changes", "groups", "visits")  # the tables of tests, with the most telling first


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
        `visits`, `group_changes`, `ventricle` and `ventricle_summary`.
    pooled
        For a search, the one analysis of all subjects together.
    warnings
        What the comparisons as a whole should be read with.
    questions, visits
        The primary endpoint and what was adjusted for, and the visits in their order.
    """

    table: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    kept: tuple[str, ...]
    failures: dict[str, str]
    notices: dict[str, list[Notice]] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    pooled: Analysis | None = field(default=None, repr=False)
    warnings: tuple[Notice, ...] = ()
    questions: Questions = field(default_factory=Questions, repr=False)
    visits: tuple[str, ...] = ()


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


def _unadjusted(covariates: pd.DataFrame, done: Iterable[Subject], questions: Questions) -> list[Notice]:
    unknown = covariates.isna().any(axis=1)
    if not (lacking := [title_of(row) for row in done if row.group and unknown[row.subject, row.visit]]):
        return []
    text = (
        f"The sheet does not give {listed(questions.adjust)} for {listed(lacking, '; ')}. The tests between groups "
        "leave out those scans."
    )
    return [Notice("covariates-missing", Rank.WARNING, text)]


def _other_protocols(done: Mapping[Subject, Outcome]) -> list[Notice]:
    """The scans whose b-values or directions are not those of the most."""
    alike: list[list[Subject]] = []
    for subject, outcome in done.items():
        if outcome.acquisition:
            same = (
                scans for scans in alike if is_one_protocol(done[scans[0]].acquisition, outcome.acquisition)
            )
            if (scans := next(same, None)) is None:
                alike.append(scans := [])
            scans.append(subject)
    if not (
        odd := [title_of(subject) for scans in sorted(alike, key=len, reverse=True)[1:] for subject in scans]
    ):
        return []
    text = (
        f"Other b-values or directions than in most scans were used for {listed(odd, '; ')}. The same tissue then reads "
        "differently, which can look like an effect. Exclude those scans, or fit the same b-values in all with --b-min "
        "and --b-max."
    )
    return [Notice("protocols-differ", Rank.WARNING, text)]


def gather_cohort(
    kind: Kind,
    outcomes: Mapping[Subject, Outcome | str],
    reviews: Mapping[str, Review] | None = None,
    questions: Questions | None = None,
) -> Cohort:
    """From each row of the sheet, in its order, and that row's results or the reason for its failure."""
    questions = questions or Questions()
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
    covariates, warnings = questions.covariates(list(outcomes)), []
    comparisons: dict[str, Callable[[pd.DataFrame], list[pd.DataFrame]]] = {}
    if len(groups) > 1:
        comparisons["groups"] = partial(compare_groups, groups=groups, covariates=covariates)
    if len(visits) > 1:
        comparisons["visits"] = partial(compare_visits, visits=visits)
    if len(comparisons) > 1:
        comparisons["group_changes"] = partial(
            compare_changes, groups=groups, visits=visits, covariates=covariates
        )
    for name, compare in comparisons.items():
        if (tests := corrected(list(map(compare, measured)))) is not None:
            tables[name] = only_of_repeats(tests) if name == "visits" else tests
    if comparisons and WHOLE_ORGAN in tables:
        warnings += uneven_coverage(tables[WHOLE_ORGAN])
    warnings += _other_protocols(done)
    if covariates is not None:
        warnings += _unadjusted(covariates, done, questions)
    tables = {
        name: with_frame(_named(table, tables["cohort"]), tables["cohort"]) for name, table in tables.items()
    }
    if questions.primary and measured:
        places = questions.primary_places(measured)
        tables |= {
            name: with_primary(tables[name], questions.metric, places) for name in TESTS if name in tables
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
        warnings=tuple(warnings),
        questions=questions,
        visits=tuple(visits),
    )
