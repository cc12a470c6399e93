"""What a cohort's report says: the primary endpoint first, and then the other findings by rank."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from ..core.notices import Notice, Rank, counted, listed
from ..figures.catalogue import METRICS
from ..figures.tables import with_interval
from ..study.difference_views import leading_metrics
from ..study.places import place_titles
from .cohort import TESTS, Cohort
from .differences import LEVEL
from .questions import WHOLE


def _title(name: str, row: pd.Series) -> str:
    group, visit, against = row.group, row.get("visit", ""), row.against
    if name == "group_changes":
        return f"{group} − {against}, in the change from {row.since} to {visit}"
    later, within = (group, visit) if name == "groups" else (visit, group)
    return f"{later} − {against}" + (f" ({within})" if within else "")


def comparisons(cohort: Cohort, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each comparison in one table of tests: its title, and its rows with `is_marked`."""
    if (tests := cohort.tables.get(name)) is None:
        return
    tests = tests.assign(
        is_marked=tests.p_holm < LEVEL, visit=tests.get("visit", ""), primary=tests.get("primary", False)
    )
    for _, rows in tests.groupby(["group", "visit"], sort=False):
        yield _title(name, rows.iloc[0]), rows


def main_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The leading metrics, with the whole ventricle first, and without the halves of segments."""
    rows = rows[rows.metric.isin(leading_metrics(rows))]
    rows = rows[rows.layer.isin(["", "wall"])] if "layer" in rows else rows
    return (
        rows.sort_values("place", key=lambda place: place == "", kind="stable") if "place" in rows else rows
    )


def in_words(place: str) -> str:
    return {WHOLE: "the whole ventricle", "septum": "the septum"}.get(place, place)


def show_p(value: float) -> str:
    return "–" if pd.isna(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def overview(cohort: Cohort) -> str:
    quality = cohort.tables["quality"]
    done = quality[~quality.failed & ~quality.excluded]
    visits = f" with {counted(len(done), 'scan')}" if "visit" in done else ""
    sizes = cohort.table.groupby("group", sort=False).subject.nunique()
    named = [f"{size} in {group or 'no group'}" for group, size in sizes.items()]
    groups = f": {listed(named)}" if len(sizes) > 1 else ""
    sentences = [f"The cohort holds {counted(done.subject.nunique(), 'subject')}{visits}{groups}."]
    if cohort.failures:
        sentences.append(f"The analysis of {counted(len(cohort.failures), 'scan')} failed.")
    if quality[["checked", "corrected", "excluded"]].any(axis=None):
        sentences.append(
            f"Of {counted(len(quality), 'scan')}, the review has checked {quality.checked.sum()}, "
            f"corrected {quality.corrected.sum()} and excluded {quality.excluded.sum()}."
        )
    if outliers := int(((done.outlier != "") & ~done.checked).sum()):
        sentences.append(f"Look first at the {counted(outliers, 'outlier')} in the quality table.")
    return " ".join(sentences)


def _sentence(title: str, place: str, row: pd.Series) -> str:
    p = f"{'p' if row.p_holm == row.p else 'corrected p'} = {show_p(row.p_holm)}".replace("= <", "< ")
    size = with_interval(row.metric, row.estimate, row.low, row.high)
    return f"{title}: in {in_words(place)}, the difference in {METRICS[row.metric].label} is {size}, {p}."


def primary_findings(cohort: Cohort) -> list[str]:
    """Whether they are significant or not."""
    found = [
        _sentence(title, place, row)
        for name in TESTS
        for title, rows in comparisons(cohort, name)
        for place, (_, row) in zip(
            place_titles(rows[rows.primary]), rows[rows.primary].iterrows(), strict=True
        )
    ]
    return found or ["It could not be tested, since too few subjects have it."] * bool(
        cohort.questions.primary
    )


def ranked_findings(cohort: Cohort) -> pd.DataFrame:
    """For each comparison and metric that passes its correction, the place with the lowest p.

    Differences between groups come before those between visits, which for two phases of the heart are no news.
    """
    found = []
    for name in TESTS:
        for title, rows in comparisons(cohort, name):
            marked = rows[rows.is_marked & ~rows.primary].sort_values("p", kind="stable")
            best = marked.drop_duplicates("metric")
            others = best.metric.map(marked.metric.value_counts()) - 1
            found.append(
                best.assign(title=title, where=place_titles(best), others=others, is_paired=name == "visits")
            )
    return pd.concat(found).sort_values(["is_paired", "p"], kind="stable") if found else pd.DataFrame()


def other_findings(cohort: Cohort, most: int = 0) -> Iterator[str]:
    """With a sentence for each of the first `most` of the ranked findings."""
    if cohort.pooled:
        yield from cohort.pooled.definition.conclusion(cohort.pooled)
        if cohort.failures:
            yield "This does not cover the scans whose analysis failed."
    ranked, other = ranked_findings(cohort), "other " * bool(cohort.questions.primary)
    for _, row in ranked[:most].iterrows():
        yield _sentence(row.title, row["where"], row)
    if len(ranked):
        yield (
            f"The report ranks {counted(len(ranked), f'{other}finding')}. Each metric was corrected on its own, so one "
            f"may pass by chance; {(ranked.p_holm_all < LEVEL).sum()} also pass a correction over all metrics."
        )
    elif cohort.tables.keys() & set(TESTS):
        yield f"The corrected tests find no {other}difference. The intervals show how large one could still be."
    for title, rows in comparisons(cohort, "visits"):
        if len(first := main_rows(rows)[:1].dropna(subset="repeatability_percent")):
            (place,), row = place_titles(first), first.iloc[0]
            noise = (
                f", and noise explains {row.noise_share:.0%} of the scatter" if row.noise_share >= 0 else ""
            )
            yield (
                f"{title}: if the tissue stayed the same, the repeatability of {METRICS[row.metric].title} "
                f"in {in_words(place)} is {row.repeatability_percent:.1f}%{noise}."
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
    quality, tables, questions = cohort.tables["quality"], cohort.tables, cohort.questions
    if quality.corrected.any():
        yield f"The marks or frames of {counted(int(quality.corrected.sum()), 'scan')} were corrected by hand."
    if reasons := Counter(quality.reason[quality.excluded]):
        given = "; ".join(f"{reason} ({count})" for reason, count in reasons.items())
        yield f"The review excluded {counted(reasons.total(), 'scan')}: {given}."
    if "groups" in tables:
        compared = "Groups, and their changes between visits," if "group_changes" in tables else "Groups"
        yield f"{compared} were compared by Welch's two-sided t test" + (
            f", at equal {listed(questions.adjust)} in a linear model with common slopes."
            if questions.adjust
            else "."
        )
    if "visits" in tables:
        yield "Visits were compared by a two-sided paired t test within each group."
        yield (
            "The repeatability coefficient was 1.96 times the root mean square of the changes."
            if tables["visits"].repeatability.notna().any()
            else "They differed, so no repeatability is given."
        )
    if tables.keys() & set(TESTS):
        yield "For each metric, p-values were corrected by Holm's method over all places and comparisons."
        if questions.primary:
            yield "Those of the primary endpoint were corrected only over its own comparisons."
