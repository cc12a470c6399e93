"""Tests between groups and between visits. The subject is the unit."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..core.metrics import as_axis
from ..study.places import place_keys, stacked
from .summary import AXES, FLOORS, by_subject, floor_margins, unwrapped

MIN_SUBJECTS = 2
Z = stats.norm.ppf(0.975)


def _wide(rows: pd.DataFrame, column: str, places: pd.MultiIndex) -> pd.DataFrame:
    """A row for each place and metric, and a column for each subject."""
    return rows.pivot(index=list(places.names), columns="subject", values=column).reindex(places)


def _places_of(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[[*place_keys(rows), "metric"]].drop_duplicates())


def _tested(
    test: Callable[..., Any], estimate: pd.Series, se: pd.Series, floors: Sequence[pd.Series]
) -> pd.DataFrame:
    """`floors` are the two sides' difference in each of `FLOORS`. The p-value is the highest that they allow."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of places with no spread
        outcome = test(axis=1, nan_policy="omit")
        low, high = outcome.confidence_interval()
    down, up = floor_margins(floors[0], floors[1], se)
    least_size = (abs(estimate) - np.where(estimate > 0, down, up)).clip(lower=0)
    p = 2 * stats.t.sf(least_size / se, outcome.df)
    tests = pd.DataFrame({"estimate": estimate, "se": se, "low": low - down, "high": high + up, "p": p})
    # Values without any spread are no sample: the same scan was listed several times.
    tests.loc[~(se > 1e-9 * abs(estimate)), ["low", "high", "p"]] = np.nan
    return tests


def compare_groups(table: pd.DataFrame, groups: Sequence[str]) -> list[pd.DataFrame]:
    """Each later group − the first, by Welch's test, at each visit."""
    rows = by_subject(table)
    places, found = _places_of(rows), []
    rows = unwrapped(rows, list(places.names))
    for visit, visited in rows.groupby("visit", sort=False) if "visit" in rows else [(None, rows)]:
        first, *others = (_wide(visited[visited.group == group], "estimate", places) for group in groups)
        floors = [
            visited[visited.group == group].groupby(places.names)[FLOORS].mean().reindex(places).fillna(0)
            for group in groups
        ]
        for group, other, floor in zip(groups[1:], others, floors[1:], strict=True):
            enough = np.minimum(first.count(axis=1), other.count(axis=1)) >= MIN_SUBJECTS
            if not enough.any():
                continue
            a, b = first[enough], other[enough]
            tests = _tested(
                partial(stats.ttest_ind, b.to_numpy(), a.to_numpy(), equal_var=False),
                b.mean(axis=1) - a.mean(axis=1),
                np.hypot(a.sem(axis=1), b.sem(axis=1)),
                [(floor - floors[0])[name][enough] for name in FLOORS],
            )
            tests.insert(0, "group", group)
            tests = tests.assign(
                against=groups[0], subjects=b.count(axis=1), subjects_against=a.count(axis=1)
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
            floors = [_wide(later, name, places) - _wide(first, name, places) for name in FLOORS]
            tests = _tested(
                partial(stats.ttest_1samp, changes.to_numpy(), 0),
                changes.mean(axis=1),
                changes.sem(axis=1),
                [floor[enough].mean(axis=1) for floor in floors],
            )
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
