"""Tests between groups, between visits, and between the groups' changes. The subject is the unit."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from ..core.metrics import as_axis
from ..regions.difference import difference, p_value
from ..regions.estimate import Estimate
from ..study.places import place_keys, place_titles, stacked
from .summary import AXES, SHARED, by_subject, mean_of_subjects, unwrapped

MIN_SUBJECTS = 2
LEVEL = 0.05
Z = ndtri(0.975)
SIDE = ["estimate", *SHARED, "se", "dof"]
REPEATABILITY = [
    *("repeatability", "repeatability_low", "repeatability_high", "repeatability_percent"),
    *("agreement_low", "agreement_high", "noise_share"),
]


def _tested(change: Estimate, places: pd.Index) -> pd.DataFrame:
    low, high = change.interval()
    numbers = {"estimate": change.value, "se": change.se, "low": low, "high": high, "p": p_value(change)}
    tests = pd.DataFrame(numbers, places)
    # Values without any spread are no sample: the same scan was listed several times.
    tests.loc[~(tests.se > 1e-9 * abs(tests.estimate)), ["low", "high", "p"]] = np.nan
    return tests


def _two_sides(values: np.ndarray, is_later: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """The later and the first group's parts of their difference at equal covariates.

    The difference is the group's coefficient in a least-squares fit with common slopes, which is a weighted sum of
    the subjects' values. Each group keeps its own variance, so with no covariates this is Welch's test.

    Parameters
    ----------
    values
        (1 + allowances, places, subjects): the estimates, then each of `SHARED`.
    is_later, covariates
        (subjects) and (subjects, columns).

    Returns
    -------
    numpy.ndarray
        (2, columns, places): for each side, the columns `SIDE`.
    """
    sides = np.full((2, len(SIDE), values.shape[1]), np.nan)
    centred = covariates - covariates.mean(axis=0)
    design = np.column_stack(
        [is_later, np.ones(len(is_later)), centred / np.fmax(centred.std(axis=0), 1e-300)]
    )
    inverse = np.linalg.pinv(design, 1e-9)
    if not np.isclose(inverse[0] @ design[:, 0], 1):  # these subjects' covariates tell their groups apart
        return sides
    hat = design @ inverse
    residuals = values[0] - values[0] @ hat
    for side, own, sign in zip(sides, (is_later, ~is_later), (1, -1), strict=True):
        weights, dof = sign * inverse[0, own], (1 - hat.diagonal()[own]).sum()
        if dof > 0.5:
            side[:-2] = values[..., own] @ weights
            side[-2], side[-1] = (
                np.sqrt((residuals[:, own] ** 2).sum(axis=1) / dof * (weights @ weights)),
                dof,
            )
    return sides


def _numbered(table: pd.DataFrame) -> tuple[np.ndarray, pd.MultiIndex]:
    """The distinct rows, and each row's place among them. `MultiIndex.factorize` makes a tuple of every row."""
    numbers = table.groupby(list(table), sort=False).ngroup().to_numpy()
    return numbers, pd.MultiIndex.from_frame(table.iloc[np.unique(numbers, return_index=True)[1]])


def _compare_two(rows: pd.DataFrame, later: str, covariates: pd.DataFrame | None) -> pd.DataFrame:
    """`rows` are of two groups at one visit. Places that have the same subjects are fitted together."""
    keys = [*place_keys(rows), "metric"]
    (place, places), (subject, who) = _numbered(rows[keys]), _numbered(rows[["subject", "group"]])
    names, is_later = who.get_level_values(0), who.get_level_values(1) == later
    values = np.full((1 + len(SHARED), len(places), len(names)), np.nan)
    values[:, place, subject] = rows[["estimate", *SHARED]].fillna(dict.fromkeys(SHARED, 0)).to_numpy(float).T
    columns = np.empty((len(names), 0)) if covariates is None else covariates.reindex(names).to_numpy(float)
    known = np.isfinite(values[0]) & np.isfinite(columns).all(axis=1)
    counts = np.array([(known & is_later).sum(axis=1), (known & ~is_later).sum(axis=1)])
    sides = np.full((2, len(SIDE), len(places)), np.nan)
    for own in np.unique(known[counts.min(axis=0) >= MIN_SUBJECTS], axis=0):
        alike = (known == own).all(axis=1)
        sides[..., alike] = _two_sides(values[:, alike][..., own], is_later[own], columns[own])
    enough = np.isfinite(sides[:, 0]).all(axis=0)
    estimates = [Estimate.of_rows(pd.DataFrame(side.T, columns=SIDE)) for side in sides[..., enough]]
    tests = _tested(difference(*estimates), places[enough])
    return tests.assign(subjects=counts[0, enough], subjects_against=counts[1, enough])


def compare_groups(
    table: pd.DataFrame, groups: Sequence[str], covariates: pd.DataFrame | None = None
) -> list[pd.DataFrame]:
    """Each later group − the first, at each visit. `covariates` are by subject and visit."""
    rows, found = by_subject(table), []
    rows = unwrapped(rows, [*place_keys(rows), "metric"])
    for visit, visited in rows.groupby("visit", sort=False) if "visit" in rows else [("", rows)]:
        own = None if covariates is None else covariates.xs(visit, level="visit")
        for group in groups[1:]:
            pair = visited[visited.group.isin([groups[0], group])]
            if len(pair) and len(tests := _compare_two(pair, group, own)):
                tests.insert(0, "group", group)
                tests.insert(list(tests).index("subjects"), "against", groups[0])
                found.append((tests.assign(visit=visit) if visit else tests).reset_index())
    return found


def _changes(table: pd.DataFrame, visits: Sequence[str]) -> pd.DataFrame:
    """Each subject's later visits − its first, in its group at the first. `mean` is that of the two values."""
    rows = by_subject(table).dropna(subset="estimate")
    is_first = rows.visit == visits[0]
    pairs = (
        rows[~is_first]
        .drop(columns="group")
        .merge(
            rows[is_first].drop(columns="visit"),
            on=["subject", *place_keys(rows), "metric"],
            suffixes=("", "_first"),
        )
    )
    change, is_axis = pairs.estimate - pairs.estimate_first, pairs.metric.isin(AXES)
    pairs = pairs.assign(
        estimate=change.mask(is_axis, as_axis(change)),
        mean=(pairs.estimate_first + change / 2).mask(is_axis),
        se=np.hypot(pairs.se, pairs.se_first),
        **{name: pairs[name] - pairs[f"{name}_first"] for name in SHARED},
    )
    return pairs.sort_values("visit", key=lambda own: own.map(list(visits).index), kind="stable")


def compare_visits(table: pd.DataFrame, visits: Sequence[str]) -> list[pd.DataFrame]:
    """Each later visit − the first, by a paired test within each group, with the measures of repeatability."""
    changes, found = _changes(table, visits), []
    changes = changes.assign(square=changes.estimate**2, noise=changes.se**2)
    for (group, visit), own in changes.groupby(["group", "visit"], sort=False):
        grouped = own.groupby([*place_keys(own), "metric"], sort=False)
        means = mean_of_subjects(grouped).join(grouped[["square", "noise", "mean"]].mean())
        if len(means := means[means.subjects >= MIN_SUBJECTS]):
            tests = _tested(Estimate.of_rows(means), means.index)
            tests.insert(0, "group", group)
            tests = tests.assign(visit=visit, against=visits[0], subjects=means.subjects)
            found.append(
                tests.assign(**dict(zip(REPEATABILITY, _repeatability(means), strict=True))).reset_index()
            )
    return found


def compare_changes(
    table: pd.DataFrame, groups: Sequence[str], visits: Sequence[str], covariates: pd.DataFrame | None = None
) -> list[pd.DataFrame]:
    """Each later group's change − the first group's. The covariates are those of the first visit."""
    if covariates is not None:
        first = covariates.xs(visits[0], level="visit")
        covariates = pd.concat(dict.fromkeys(visits, first), names=["visit"])
    return [
        tests.assign(since=visits[0]) for tests in compare_groups(_changes(table, visits), groups, covariates)
    ]


def _repeatability(changes: pd.DataFrame) -> Iterator[pd.Series]:
    """QIBA's coefficient, which 95% of the changes stay under if the tissue stays the same, and then the others."""
    yield (coefficient := Z * np.sqrt(changes.square))
    for tail in (0.025, 0.975):
        yield coefficient * np.sqrt(changes.subjects / chdtri(changes.subjects, tail))
    yield 100 * coefficient / abs(changes["mean"])
    for sign in (-1, 1):
        yield changes.estimate + sign * Z * changes.sd
    yield (changes.noise / changes.sd**2).clip(upper=1)


def only_of_repeats(visits: pd.DataFrame) -> pd.DataFrame:
    """Visits that differ in anything, as systole and diastole do, are no repeats and give no repeatability."""
    p = visits.groupby(["group", "visit"], sort=False).p
    differ = p.transform("min") * p.transform("count") < LEVEL
    return visits.assign(**{name: visits[name].mask(differ) for name in REPEATABILITY})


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


def with_primary(tests: pd.DataFrame, metric: str, places: Collection[str]) -> pd.DataFrame:
    """The primary endpoint's rows are marked, and corrected only for each other."""
    is_primary = (tests.metric == metric) & pd.Series(place_titles(tests), tests.index).isin(places)
    own = _holm(tests.p[is_primary])
    return tests.assign(
        p_holm=tests.p_holm.mask(is_primary, own),
        p_holm_all=tests.p_holm_all.mask(is_primary, own),
        primary=is_primary,
    )
