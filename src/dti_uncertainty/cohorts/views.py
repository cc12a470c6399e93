"""The tables and figures of a cohort's report."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from ..core.notices import listed
from ..core.settings import Settings
from ..figures.catalogue import METRICS
from ..figures.tables import plus_minus, with_interval
from ..study.difference_views import DIFFERENCE, difference_drawings, leading_metrics, readable_differences
from ..study.kind import Drawing, Kind, Sheet
from ..study.places import WHOLE_ORGAN, place_keys, place_titles
from .cohort import TESTS, Cohort
from .differences import LEVEL
from .findings import comparisons, in_words, main_rows, ranked_findings, show_p
from .quality import titles_of
from .questions import WHOLE
from .summary import by_subject, unwrapped

MOST_DRAWN = 6  # comparisons of each kind; the tables have all
MOST_RANKED = 15
MOST_PLOTTED = 4  # metrics


def _number(value: float, style: str) -> str:
    return "–" if pd.isna(value) else format(value, style)


def ranked_sheet(cohort: Cohort) -> Sheet | None:
    if not len(rows := ranked_findings(cohort)):
        return None
    more = f" (the first {MOST_RANKED} of {len(rows)})" if len(rows) > MOST_RANKED else ""
    rows = rows[:MOST_RANKED]
    cells = {
        "comparison": rows.title.tolist(),
        "metric": [METRICS[name].label for name in rows.metric],
        "place": [
            f"{where}, and {n} more" if n else where
            for where, n in zip(rows["where"], rows.others, strict=True)
        ],
        DIFFERENCE: list(map(with_interval, rows.metric, rows.estimate, rows.low, rows.high)),
        "corrected p": list(map(show_p, rows.p_holm)),
        "over all metrics": list(map(show_p, rows.p_holm_all)),
    }
    return Sheet(f"Findings by rank, each in its clearest place{more}", pd.DataFrame(cells), "groups")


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
    rows = main_rows(summary)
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
    cells["p"], cells["corrected p"] = rows.p.map(show_p).tolist(), rows.p_holm.map(show_p).tolist()
    if name == "visits" and rows.repeatability.notna().any():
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
    adjusted = (
        f", with the difference at equal {listed(cohort.questions.adjust)}" if cohort.questions.adjust else ""
    )
    for name in ("groups", "group_changes", "visits"):
        key = f": mean ± SD between subjects{adjusted}" if name == "groups" else ""
        for title, rows in comparisons(cohort, name):
            places = main_rows(rows)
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


def _plotted(cohort: Cohort) -> tuple[str, pd.DataFrame, list[str]]:
    """A place's title, its subjects' values, and the metrics to plot.

    The place is the primary endpoint's, or the clearest finding's, or else the first.
    """
    tests = [rows[rows.primary] for name in TESTS for _, rows in comparisons(cohort, name)]
    leading = next((rows[:1] for rows in (*tests, ranked_findings(cohort)) if len(rows)), None)
    for table in (cohort.tables.get(WHOLE_ORGAN, cohort.table), cohort.table):
        first = table[:1] if leading is None else leading
        is_there = np.logical_and.reduce([table[key].isin(first[key].dropna()) for key in place_keys(table)])
        if len(rows := table[is_there]):
            break
    metrics = list(dict.fromkeys([*(() if leading is None else leading.metric), *leading_metrics(rows)]))
    return (
        in_words(place_titles(rows[:1])[0]),
        unwrapped(by_subject(rows), ["metric"]),
        metrics[:MOST_PLOTTED],
    )


def _subject_drawings(cohort: Cohort) -> Iterator[Drawing]:
    from ..figures.differences import draw_bland_altman, draw_subjects

    place, values, metrics = _plotted(cohort)
    draw = partial(
        draw_subjects, values=values, metrics=metrics, visits=cohort.visits, title=f"Each subject: {place}"
    )
    lines = " Lines join a subject's visits." if "visit" in values else ""
    yield Drawing("subjects", f"Each subject's value, beside the mean of its group.{lines}", draw)
    if "visits" not in cohort.tables or not len(
        repeats := cohort.tables["visits"].dropna(subset="repeatability")
    ):
        return
    first, second = repeats[["against", "visit"]].iloc[0]
    values = values[values.group.isin(repeats.group[repeats.visit == second])]
    wide = values.pivot(index=["subject", "metric"], columns="visit", values="estimate")
    if {first, second} <= set(wide):
        pairs = pd.DataFrame(
            {"mean": wide[[first, second]].mean(axis=1), "change": wide[second] - wide[first]}
        )
        title = f"{second} − {first}: {place}"
        draw = partial(
            draw_bland_altman, pairs=pairs.dropna().reset_index(), metrics=metrics[:2], title=title
        )
        yield Drawing(
            "bland_altman", "Each subject's change, with the 95% limits of agreement (dashed).", draw
        )


def drawings(kind: Kind, cohort: Cohort, settings: Settings) -> Iterator[Drawing]:
    if cohort.pooled:
        yield from kind.drawings(cohort.pooled)
    if cohort.tables.keys() & set(TESTS):
        yield from _subject_drawings(cohort)
    for name in TESTS:
        for number, (title, rows) in enumerate(islice(comparisons(cohort, name), MOST_DRAWN), 1):
            yield from difference_drawings(rows, f"_{name}_{number}", title, f"corrected p under {LEVEL}")
    summary = cohort.summary
    if "visit" in summary:  # each visit of a group gets a disc of its own
        summary = summary.assign(group=(summary.group + " " + summary.visit).str.strip())
    if "metric" in summary:
        yield from kind.cohort_drawings(summary, settings)
