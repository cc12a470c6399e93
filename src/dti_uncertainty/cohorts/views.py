"""What a cohort's report says and shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from ..core.notices import Notice, Rank, counted, listed
from ..core.settings import Settings
from ..figures.catalogue import METRICS
from ..figures.tables import plus_minus, with_interval
from ..study.difference_views import difference_drawings, leading_metrics, readable_differences
from ..study.kind import Drawing, Kind, Sheet
from ..study.places import WHOLE_ORGAN, place_keys, place_titles
from .cohort import Cohort
from .quality import titles_of
from .summary import by_subject

LEVEL = 0.05
WHOLE = "whole"  # the place that is the whole ventricle
MOST_DRAWN = 6  # comparisons of each kind; the tables have all


def _comparisons(cohort: Cohort, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each comparison in `groups` or `visits`: its title, and its rows with `is_marked`."""
    if (tests := cohort.tables.get(name)) is None:
        return
    tests = tests.assign(is_marked=tests.p_holm < LEVEL, visit=tests.get("visit", ""))
    for (group, visit, against), rows in tests.groupby(["group", "visit", "against"], sort=False):
        later, within = (group, visit) if name == "groups" else (visit, group)
        yield f"{later} − {against}" + (f" ({within})" if within else ""), rows


def _ventricle_first(rows: pd.DataFrame) -> pd.DataFrame:
    return (
        rows.sort_values("place", key=lambda place: place == "", kind="stable") if "place" in rows else rows
    )


def _main_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The leading metrics, with the whole ventricle first, and without the halves of segments."""
    rows = rows[rows.metric.isin(leading_metrics(rows))]
    return _ventricle_first(rows[rows.layer.isin(["", "wall"])] if "layer" in rows else rows)


def _overview(cohort: Cohort) -> str:
    quality = cohort.tables["quality"]
    done = quality[~quality.failed & ~quality.excluded]
    outliers = int(((done.outlier != "") & ~done.checked).sum())
    visits = f" with {counted(len(done), 'scan')}" if "visit" in done else ""
    sizes = cohort.table[cohort.table.group != ""].groupby("group", sort=False).subject.nunique()
    groups = f": {listed(f'{size} in {group}' for group, size in sizes.items())}" if len(sizes) > 1 else ""
    sentences = [f"The cohort holds {counted(done.subject.nunique(), 'subject')}{visits}{groups}."]
    if cohort.failures:
        sentences.append(f"The analysis of {counted(len(cohort.failures), 'scan')} failed.")
    if quality[["checked", "corrected", "excluded"]].any(axis=None):
        sentences.append(
            f"Of {counted(len(quality), 'scan')}, the review has checked {quality.checked.sum()}, "
            f"corrected {quality.corrected.sum()} and excluded {quality.excluded.sum()}."
        )
    if outliers:
        sentences.append(f"Look first at the {counted(outliers, 'outlier')} in the quality table.")
    return " ".join(sentences)


def conclusion(cohort: Cohort) -> Iterator[str]:
    yield _overview(cohort)
    if cohort.pooled:
        yield from cohort.pooled.definition.conclusion(cohort.pooled)
        if cohort.failures:
            yield "This does not cover the scans whose analysis failed."
    for name in ("groups", "visits"):
        yield from _findings(cohort, name)
    for title, rows in _comparisons(cohort, "visits"):
        first = _main_rows(rows)[:1]
        (place,), row = place_titles(first), first.iloc[0]
        noise = f", and noise explains {row.noise_share:.0%} of the scatter" if row.noise_share >= 0 else ""
        yield (
            f"{title}: if the tissue stayed the same, the repeatability of {METRICS[row.metric].title} "
            f"in {_in_words(place)} is {row.repeatability_percent:.1f}%{noise}."
        )


def _in_words(place: str) -> str:
    return {WHOLE: "the whole ventricle", "septum": "the septum"}.get(place, place)


def _difference_found(marked: pd.DataFrame) -> str:
    """Of one metric: its size in the first place, and the other places."""
    (first, *others), row = place_titles(marked), marked.iloc[0]
    metric, elsewhere = METRICS[row.metric], ""
    if others:
        elsewhere = (
            f" It also differs in {listed(others) if len(others) < 4 else f'{len(others):,} other places'}."
        )
    return (
        f"{metric.label} is {'higher' if row.estimate > 0 else 'lower'} in {_in_words(first)}, where the difference "
        f"is {with_interval(row.metric, row.estimate, row.low, row.high)}.{elsewhere}"
    )


def _findings(cohort: Cohort, name: str) -> Iterator[str]:
    for title, rows in _comparisons(cohort, name):
        marked = _ventricle_first(rows[rows.is_marked])
        for _, own in marked.groupby("metric", sort=False):
            yield f"{title}: {_difference_found(own)}"
        if marked.empty:
            yield (
                f"{title}: the corrected tests find no difference. The intervals show how large a difference "
                "could still be."
            )
    if (tests := cohort.tables.get(name)) is not None and (count := int((tests.p_holm < LEVEL).sum())):
        yield (
            f"Each of the {tests.metric.nunique()} metrics was corrected on its own, so one may pass by chance. "
            f"Of the {counted(count, 'difference')} between {name}, {(tests.p_holm_all < LEVEL).sum()} "
            "also pass a correction over all metrics together."
        )


def shared_notices(cohort: Cohort) -> Iterator[tuple[str, Notice]]:
    """One example of each kind of warning or note, after the scans that have it."""
    examples, scans = dict[str, Notice](), defaultdict(list)
    for title, notices in cohort.notices.items():
        for notice in notices:
            if notice.rank is not Rank.ROUTINE:
                examples.setdefault(notice.code, notice)
                scans[notice.code].append(title)
    for notice in sorted(examples.values(), key=lambda notice: notice.rank):
        first, *others = dict.fromkeys(scans[notice.code])
        yield first + (f" (and likewise {listed(others, '; ')})" if others else ""), notice


def methods(cohort: Cohort) -> Iterator[str]:
    yield "Each scan's own report gives the methods of its analysis. The subject was the unit of every summary."
    quality = cohort.tables["quality"]
    if quality.corrected.any():
        yield f"The marks or frames of {counted(int(quality.corrected.sum()), 'scan')} were corrected by hand."
    if quality.excluded.any():
        reasons = listed(
            (f"{reason} ({count})" for reason, count in Counter(quality.reason[quality.excluded]).items()),
            "; ",
        )
        yield f"The review excluded {counted(int(quality.excluded.sum()), 'scan')}: {reasons}."
    if "groups" in cohort.tables:
        yield "Groups were compared by Welch's two-sided t test."
    if "visits" in cohort.tables:
        yield (
            "Visits were compared by a two-sided paired t test within each group. The repeatability coefficient "
            "was 1.96 times the root mean square of the changes."
        )
    if {"groups", "visits"} & cohort.tables.keys():
        yield "For each metric, p-values were corrected by Holm's method over all places and comparisons."


def _number(value: float, style: str) -> str:
    return "–" if pd.isna(value) else format(value, style)


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else _number(value, ".3f")


def quality_cells(quality: pd.DataFrame) -> pd.DataFrame:
    cells = pd.DataFrame(
        {
            "scan": titles_of(quality),
            "look at": quality.outlier.mask(quality.failed, "failed: run the batch again to see why").mask(
                quality.excluded, ""
            ),
            "review": [
                ", ".join(word for word in ("checked", "corrected") if row[word])
                for row in quality.to_dict("records")
            ],
            "group": quality.group,
        }
    )
    cells["review"] = cells.review.mask(quality.excluded, "excluded")
    for column, heading in (
        ("snr", "SNR"),
        ("rejected_frames", "rejected frames"),
        ("warnings",) * 2,
        ("notes",) * 2,
    ):
        cells[heading] = [_number(value, ".0f") for value in quality[column]]
    for name in (column for column in quality if column in METRICS and column != "snr"):
        cells[METRICS[name].label] = quality[name].map(METRICS[name].show)
    return cells


def _summary_cells(summary: pd.DataFrame) -> pd.DataFrame:
    rows = _main_rows(summary)
    who = rows.group.replace("", "all") + (", " + rows.visit if "visit" in rows else "")
    places: dict[tuple[str, str], dict[str, str]] = {}
    for place, group, row in zip(place_titles(rows), who, rows.to_dict("records"), strict=True):
        cells = places.setdefault((place, group), {"place": place, "group": group, "n": str(row["subjects"])})
        cells[METRICS[row["metric"]].label] = plus_minus(row["metric"], row["mean"], row["sd"])
    order = {place: n for n, place in enumerate(dict.fromkeys(place for place, _ in places))}
    return pd.DataFrame([places[key] for key in sorted(places, key=lambda key: order[key[0]])]).fillna("")


def _group_means(cohort: Cohort, rows: pd.DataFrame, group: str) -> list[str]:
    """For each row of one comparison, that group's mean ± SD."""
    found: dict[tuple[str, str], str] = {}
    for name in ("summary", f"{WHOLE_ORGAN}_summary"):
        if (summary := cohort.tables.get(name)) is not None:
            own = summary[(summary.group == group) & (summary.get("visit", "") == rows.visit.iloc[0])]
            keys = zip(place_titles(own), own.metric, strict=True)
            found |= dict(zip(keys, map(plus_minus, own.metric, own["mean"], own.sd), strict=True))
    return [found[key] for key in zip(place_titles(rows), rows.metric, strict=True)]


def _test_cells(cohort: Cohort, name: str, rows: pd.DataFrame) -> pd.DataFrame:
    cells, first = readable_differences(rows), rows.iloc[0]
    if name == "groups":
        for group, counts in ((first.group, rows.subjects), (first.against, rows.subjects_against)):
            cells.insert(2, f"{group} (n = {counts.max()})", _group_means(cohort, rows, group))
    cells["p"], cells["corrected p"] = rows.p.map(_p).tolist(), rows.p_holm.map(_p).tolist()
    if name == "visits":
        cells["repeatability"] = [
            f"{METRICS[row.metric].show(row.repeatability)} ({_number(row.repeatability_percent, '.1f')}%)"
            for row in rows.itertuples()
        ]
        cells["noise"] = [_number(share, ".0%") for share in rows.noise_share]
    return cells


def sheets(cohort: Cohort) -> Iterator[Sheet]:
    """The table for a paper comes first."""
    if cohort.pooled:
        yield from cohort.pooled.definition.sheets(cohort.pooled)
    of_parts = []
    for name in ("groups", "visits"):
        key = ": mean ± SD between subjects" if name == "groups" else ""
        for title, rows in _comparisons(cohort, name):
            places = _main_rows(rows)
            if "place" in rows and len(whole := rows[rows.place == WHOLE]):
                cells = _test_cells(cohort, name, whole).drop(columns="place")
                yield Sheet(f"{title}, in the whole ventricle{key}", cells, name)
                places = places[places.place != WHOLE]
            if len(places):
                of_parts.append(
                    Sheet(f"{title}, in each place{key}", _test_cells(cohort, name, places), name)
                )
    yield from of_parts
    for name, caption in ((f"{WHOLE_ORGAN}_summary", "The ventricle"), ("summary", "Each place")):
        if "metric" in cohort.tables.get(name, ()) and len(cells := _summary_cells(cohort.tables[name])):
            yield Sheet(f"{caption}: mean ± SD between subjects", cells, name)


def _bland_altman(cohort: Cohort) -> Iterator[Drawing]:
    """Of the first two visits, in the whole ventricle or else in the first place."""
    from ..figures.differences import draw_bland_altman

    table, tests = cohort.tables.get(WHOLE_ORGAN, cohort.table), cohort.tables["visits"]
    keys, (first, second) = place_keys(table), tests[["against", "visit"]].iloc[0]
    table = table[np.logical_and.reduce([table[key] == table[key].iloc[0] for key in keys])]
    values = by_subject(table).pivot(index=["subject", "metric"], columns="visit", values="estimate")
    if {first, second} <= set(values):
        pairs = pd.DataFrame(
            {"mean": values[[first, second]].mean(axis=1), "change": values[second] - values[first]}
        )
        title = f"{second} − {first}: {place_titles(table[:1])[0]}"
        draw = partial(
            draw_bland_altman,
            pairs=pairs.dropna().reset_index(),
            metrics=leading_metrics(tests)[:2],
            title=title,
        )
        yield Drawing(
            "bland_altman", "Each subject's change, with the 95% limits of agreement (dashed).", draw
        )


def drawings(kind: Kind, cohort: Cohort, settings: Settings) -> Iterator[Drawing]:
    if cohort.pooled:
        yield from kind.drawings(cohort.pooled)
    for name in ("groups", "visits"):
        for number, (title, rows) in enumerate(islice(_comparisons(cohort, name), MOST_DRAWN), 1):
            yield from difference_drawings(rows, f"_{name}_{number}", title, f"corrected p under {LEVEL}")
    if "visits" in cohort.tables:
        yield from _bland_altman(cohort)
    summary = cohort.summary
    if "visit" in summary:  # each visit of a group gets a disc of its own
        summary = summary.assign(group=(summary.group + " " + summary.visit).str.strip())
    if "metric" in summary:
        yield from kind.cohort_drawings(summary, settings)
