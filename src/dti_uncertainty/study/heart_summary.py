"""What a heart's analysis comes to, in a few sentences."""

from collections.abc import Iterator
from dataclasses import replace

from ..cardiac.heart_metrics import frame_of
from ..cardiac.segments import CAP, SEGMENTS
from ..cardiac.tables import HOLDS_BLOOD
from ..core.notices import listed
from ..figures.catalogue import METRICS
from ..figures.tables import with_interval
from ..regions.difference import REAL, difference, verdict
from ..regions.estimate import Estimate
from .analysis import Analysis
from .comparison import estimates_at

_SPOILS_ANGLES = ("gradient-axes", "no-helix")
UNEVEN = 0.1  # of MD, between the wall's highest and lowest quarter; uniform phantoms stay well under it


def summarise_heart(analysis: Analysis) -> Iterator[str]:
    """The whole ventricle's values, and the segment that stands out most, if one does."""
    codes = {notice.code for notice in analysis.notices}
    if (parts := analysis.tables.get("ventricle")) is not None:
        whole = {
            row.metric: row for row in parts[parts.place == "whole"].dropna(subset="estimate").itertuples()
        }
        shown = {name: with_interval(name, row.estimate, row.low, row.high) for name, row in whole.items()}
        if "md" in shown:
            key = ", with 95% intervals in brackets" if whole["md"].se >= 0 else ""
            yield f"Over the scanned wall, MD is {shown['md']} × {METRICS['md'].unit} and FA is {shown['fa']}{key}."
        if codes.intersection(_SPOILS_ANGLES):
            yield "The fibres do not fit the wall, so the angles should not be used until that is explained."
        elif "helix_slope" in shown and "abs_e2a" in shown:
            frame = f", in the {frame_of(parts)}'s frame" if frame_of(parts) else ""
            yield f"The helix slope is {shown['helix_slope']} °/%, and |E2A| is {shown['abs_e2a']}°{frame}."
    if HOLDS_BLOOD in codes:
        yield "Some segments hold blood, so correct the contours before you use these values."
    else:
        yield from _outlier(analysis)
    if "insertions-swapped" in codes or "insertions-side" in codes:
        yield "The RV insertions may be wrong, and with them the segments' numbers."


def _outlier(analysis: Analysis) -> Iterator[str]:
    """The segment whose MD lies furthest from the median was picked from all, so its test is Bonferroni's.

    Segments also differ by what no interval knows, such as their neighbours and their depth in the slice. So the
    one that is named must stand out from the scatter of the others too. A lesion of half the wall is that scatter,
    and shows between the highest and the lowest quarter.
    """
    table = analysis.tables["segments"]
    rows = table[(table.metric == "md") & (table.layer == "wall") & (table.segment != CAP)]
    if len(rows := rows.dropna(subset=["estimate", "se"])) < 3:
        return

    def md_of(segments: list[int]) -> Estimate:
        place = {"segment": segments, "layer": "wall", "metric": "md"}
        return estimates_at(table, analysis.replicates["segments"], place)["md"]

    furthest = rows.loc[(rows.estimate - rows.estimate.median()).abs().idxmax()]
    one, rest = (
        md_of([furthest.segment]),
        md_of([number for number in rows.segment if number != furthest.segment]),
    )
    # From the median distance, so that a lesion of several segments does not hide itself.
    scatter = 1.48 * (rows.estimate - rows.estimate.median()).abs().median()
    found = replace(found := difference(one, rest), se=max(found.se, scatter))
    if verdict(found, picked_from=len(rows)).item() in REAL:
        share = found.value / rest.value
        yield (
            f"MD stands out most in segment {furthest.segment} ({SEGMENTS[furthest.segment].name}): it is "
            f"{abs(share):.0%} {'above' if share > 0 else 'below'} that of the other segments, which is more than "
            "noise, the contour and the scatter between segments explain."
        )
        return
    ordered, quarter = rows.sort_values("estimate").segment.tolist(), max(len(rows) // 4, 1)
    spread = difference(md_of(ordered[-quarter:]), lowest := md_of(ordered[:quarter]))
    if verdict(spread, UNEVEN * lowest.value, picked_from=len(rows) ** 2).item() in REAL:
        highest = f"segment{'s' * (quarter > 1)} {listed(map(str, sorted(ordered[-quarter:])))}"
        yield (
            f"MD is uneven. In {highest} it is {spread.value / lowest.value:.0%} above that of the wall's lowest quarter, "
            "which is more than noise and the contour explain."
        )
    else:
        yield "No one segment's MD stands out by more than noise, the contour and the scatter between segments explain."
