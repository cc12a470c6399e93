"""Tests between groups and between visits. The subject is the unit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ..core.metrics import as_axis
from ..regions.difference import difference, p_value
from ..regions.estimate import Estimate
from ..study.places import place_keys, stacked
from .summary import AXES, FLOORS, by_subject, mean_of_subjects, unwrapped

MIN_SUBJECTS = 2
Z = stats.norm.ppf(0.975)


def _wide(rows: pd.DataFrame, column: str, places: pd.MultiIndex) -> pd.DataFrame:
    """A row for each place and metric, and a column for each subject."""
    return rows.pivot(index=list(places.names), columns="subject", values=column).reindex(places)


def _places_of(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[[*place_keys(rows), "metric"]].drop_duplicates())


def _tested(change: Estimate, places: pd.Index) -> pd.DataFrame:
    low, high = change.interval()
    numbers = {"estimate": change.value, "se": change.se, "low": low, "high": high, "p": p_value(change)}
    tests = pd.DataFrame(numbers, places)
    # Values without any spread are no sample: the same scan was listed several times.
    tests.loc[~(tests.se > 1e-9 * abs(tests.estimate)), ["low", "high", "p"]] = np.nan
    return tests


def compare_groups(table: pd.DataFrame, groups: Sequence[str]) -> list[pd.DataFrame]:
    """Each later group − the first, by Welch's test, at each visit."""
    rows = by_subject(table)
    places, found = _places_of(rows), []
    rows = unwrapped(rows, list(places.names))
    for visit, visited in rows.groupby("visit", sort=False) if "visit" in rows else [(None, rows)]:
        first, *others = (
            mean_of_subjects(visited[visited.group == group].groupby(places.names)).reindex(places)
            for group in groups
        )
        for group, other in zip(groups[1:], others, strict=True):
            if not (enough := (first.subjects >= MIN_SUBJECTS) & (other.subjects >= MIN_SUBJECTS)).any():
                continue
            a, b = first[enough], other[enough]
            tests = _tested(difference(Estimate.of_rows(b), Estimate.of_rows(a)), a.index)
            tests.insert(0, "group", group)
            tests = tests.assign(
                against=groups[0], subjects=b.subjects.astype(int), subjects_against=a.subjects.astype(int)
            )
            found.append((tests if visit is None else tests.assign(visit=visit)).reset_index())
    return found


def compare_visits(table: pd.DataFrame, visits: Sequence[str]) -> list[pd.DataFrame]:
    """Each later visit − the first, by a paired test within each group, with the measures of repeatability."""
    rows = by_subject(table)
    places, found = _places_of(rows), []
    is_axis = places.get_level_values("metric").isin(AXES)
    for group, first in rows[rows.visit == visits[0]].groupby("group", sort=False):
        before, before_se = (_wide(first, column, places) for column in ("estimate", "se"))
        for visit in visits[1:]:
            later = rows[(rows.visit == visit) & rows.subject.isin(first.subject)]
            after, after_se = (_wide(later, column, places) for column in ("estimate", "se"))
            changes = after - before
            changes.loc[is_axis] = as_axis(changes.loc[is_axis])
            enough = changes.count(axis=1) >= MIN_SUBJECTS
            if not enough.any():
                continue
            changes = changes[enough]
            floors = {
                name: (_wide(later, name, places) - _wide(first, name, places)).mean(axis=1)
                for name in FLOORS
            }
            paired = {
                "estimate": changes.mean(axis=1),
                "se": changes.sem(axis=1),
                "dof": changes.count(axis=1) - 1,
            }
            tests = _tested(Estimate.of_rows(pd.DataFrame(paired | floors, changes.index)), changes.index)
            tests.insert(0, "group", group)
            tests = tests.assign(visit=visit, against=visits[0], subjects=changes.count(axis=1))
            noise = (before_se**2 + after_se**2)[enough].where(changes.notna())
            means = (before[enough] + changes / 2).mean(axis=1).mask(is_axis[enough])
            found.append(tests.assign(**_repeatability(changes, noise, means)).reset_index())
    return found


def _repeatability(changes: pd.DataFrame, noise: pd.DataFrame, means: pd.Series) -> dict[str, pd.Series]:
    """QIBA's coefficient, which 95% of the changes stay under if the tissue stays the same."""
    count, spread = changes.count(axis=1), changes.std(axis=1)
    coefficient = Z * np.sqrt((changes**2).mean(axis=1))
    return {
        "repeatability": coefficient,
        "repeatability_low": coefficient * np.sqrt(count / stats.chi2.ppf(0.975, count)),
        "repeatability_high": coefficient * np.sqrt(count / stats.chi2.ppf(0.025, count)),
        "repeatability_percent": 100 * coefficient / abs(means),
        "agreement_low": changes.mean(axis=1) - Z * spread,
        "agreement_high": changes.mean(axis=1) + Z * spread,
        "noise_share": (noise.mean(axis=1) / spread**2).clip(upper=1),
    }


def _holm(p: pd.Series) -> pd.Series:
    """Holm's step-down correction. statsmodels' own collects garbage at each call, which takes far longer."""
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)


def corrected(families: Sequence[Sequence[pd.DataFrame]]) -> pd.DataFrame | None:
    """One table of tests, with Holm's correction within each family and metric, and over all of them."""
    tables = [pd.concat(family, ignore_index=True) for family in families if family]
    if not tables:
        return None
    for table in tables:
        within = pd.concat([_holm(p) for _, p in table.groupby("metric").p])
        table.insert(list(table).index("p") + 1, "p_holm", within)
    tests = stacked(tables)
    tests.insert(list(tests).index("p_holm") + 1, "p_holm_all", _holm(tests.p))
    return tests
