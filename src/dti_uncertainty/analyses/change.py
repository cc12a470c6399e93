"""Did it change? Two analyses, compared by label or by segment."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core.blocks import Control
from ..core.citations import citation
from ..core.errors import InputError
from ..core.notices import counted, listed
from ..core.result import Result
from ..core.settings import Settings, setting
from ..study.analysis import Analysis
from ..study.kind import Drawing, Kind, SavedJob, Sheet
from ..study.parts import MAX_PRINTED_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame

_PERCENTAGE = re.compile(r"[\s,;]*(?:([a-z]\w*?)\s*[=:\s]\s*)?(\d+(?:[.,]\d+)?)\s*%?[\s,;]*")
REPEATABILITY_HELP = (
    "By how many per cent unchanged tissue may differ between two visits. One number is for MD or the ADC; "
    "several are typed as 'md=8, fa=15'. For QIBA's figure, name an organ: brain, breast, liver or prostate."
)
ORGANS = {"brain": 8.0, "breast": 15.0, "liver": 27.0, "prostate": 27.0}  # per cent of a lesion's mean ADC
QIBA_PROFILE = citation(
    "Boss MA et al. The QIBA Profile for diffusion-weighted MRI: apparent diffusion coefficient as a quantitative "
    "imaging biomarker. Radiology 2024;313:e233055."
)
QIBA_METROLOGY = citation(
    "Raunig DL et al. Quantitative imaging biomarkers: a review of statistical methods for technical performance "
    "assessment. Statistical Methods in Medical Research 2015;24:27–67."
)


@dataclass(frozen=True, kw_only=True)
class ChangeSettings(Settings):
    """What a change must exceed, beyond the noise and the contour.

    Examples
    --------
    >>> dti.ChangeSettings(repeatability="md=8, fa=15").percentages
    {'md': 8.0, 'fa': 15.0}
    """

    repeatability: str = setting("", "Repeatability (%)", REPEATABILITY_HELP)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.repeatability.strip() and not self.organ:
            self._check_percentages()

    @property
    def organ(self) -> str:
        """The one whose repeatability is taken from QIBA's profile, if any."""
        return name if (name := self.repeatability.strip().lower()) in ORGANS else ""

    @property
    def percentages(self) -> dict[str, float]:
        """By metric. ADC is another name for MD."""
        if self.organ:
            return {"md": ORGANS[self.organ]}
        found = _PERCENTAGE.findall(self.repeatability.lower())
        return {
            "md" if name in ("", "adc") else name: float(number.replace(",", ".")) for name, number in found
        }

    def _check_percentages(self) -> None:
        from ..figures.catalogue import METRICS

        left_over, count = _PERCENTAGE.subn("", self.repeatability.lower())
        percentages = self.percentages
        known = all(name in METRICS and not METRICS[name].is_axis for name in percentages)
        if left_over or count != len(percentages) or not known or min(percentages.values()) < 1:
            raise InputError(
                f"repeatability is {self.repeatability!r}. Give per cent, from 1 up: one number for MD or the ADC, "
                f"or several as in 'md=8, fa=15'. Or name one of these organs: {', '.join(ORGANS)}."
            )


def measure_change(
    before: Analysis,
    after: Analysis,
    settings: ChangeSettings | None = None,
    *,
    control: Control | None = None,
) -> Analysis:
    """After − before for each label or segment of two scans, with a 95% interval and a verdict.

    Parameters
    ----------
    before, after
        Bootstrap, heart, points or bias analyses. `open_tables` reads saved ones without their scans.
    settings
        A repeatability between visits, if you know one.
    control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The table `change` and, for hearts, `ventricle`.

    Notes
    -----
    The two scans' noise is independent, so SE = √(SE₁² + SE₂²), with Welch's degrees of freedom. A change
    counts once it exceeds its interval's half-width plus the contour's effect, and any repeatability given.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> errors = dti.bootstrap_mask(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> dti.measure_change(errors, errors).tables["change"].verdict[0]
    'within noise'
    """
    from ..study.running import run_on_saved

    return run_on_saved(KIND, {"before": before, "after": after}, settings, control)


def _run(job: SavedJob[ChangeSettings]) -> Result:
    from ..study.changes import measure_changes

    return measure_changes(job.earlier["before"], job.earlier["after"], _by_metric(job.settings))


def _by_metric(settings: ChangeSettings) -> dict[str, float]:
    percentages = settings.percentages
    return percentages | ({"adc": percentages["md"]} if "md" in percentages else {})


def _all_rows(analysis: Analysis) -> "DataFrame":
    """The whole ventricle's first, with `is_marked` for those that changed."""
    from ..regions.difference import REAL
    from ..study.places import stacked

    rows = stacked(list(reversed(analysis.tables.values())))
    return rows.assign(is_marked=rows.verdict.isin(REAL))


def readable_changes(table: "DataFrame") -> "DataFrame":
    from ..figures.catalogue import METRICS
    from ..study.difference_views import readable_differences

    cells = readable_differences(table)
    for place, column in enumerate(("before", "after"), 2):
        shown = [METRICS[name].show(value) for name, value in zip(table.metric, table[column], strict=True)]
        cells.insert(place, column, shown)
    return cells.assign(change=list(map(_percent, table.percent)), verdict=table.verdict.tolist())


def _percent(value: float) -> str:
    return f"{value:+z.1f}%".replace("-", "−") if math.isfinite(value) else "–"


def main_rows(analysis: Analysis) -> "DataFrame":
    """Those of the first two metrics, without the halves of segments."""
    from ..study.difference_views import leading_metrics

    rows = _all_rows(analysis)
    rows = rows[rows.metric.isin(leading_metrics(rows)[:2])]
    return rows[rows.layer.isin(["", "wall"])] if "layer" in rows else rows


def _conclusion(analysis: Analysis) -> Iterator[str]:
    from ..figures.catalogue import METRICS
    from ..study.places import place_titles

    percentages, organ = _by_metric(analysis.settings), analysis.settings.organ
    for name, rows in main_rows(analysis).groupby("metric", sort=False):
        changed, metric = rows[rows.is_marked], METRICS[str(name)]
        causes = ["noise"] * bool(rows.se.notna().any()) + ["the contour"] * bool(rows.contour.notna().any())
        if name in percentages:
            whose = f" (QIBA's for the {organ})" if organ else ""
            causes.append(f"a repeatability of {percentages[name]:g}%{whose}")
        elif rows.se.isna().all():
            low, high = _percent(rows.percent.min()), _percent(rows.percent.max())
            moved = low if len(rows) == 1 else f"{low} to {high}"
            yield f"{metric.title} moved by {moved}. With no intervals, the scans cannot tell whether that is noise."
            continue
        allowed = f"{listed(causes)} explain{'s' * (len(causes) == 1)}"
        where = "no place"
        if len(changed):
            where = f"{len(changed):,} of {counted(len(rows), 'place')} ({listed(place_titles(changed))})"
        yield f"{metric.title} changed in {where} by more than {allowed}."
        if len(changed):
            largest = changed.loc[[changed.estimate.abs().idxmax()]]
            (place,), row = place_titles(largest), largest.iloc[0]
            yield (
                f"In {place}, {metric.label} went from {metric.show(row.before)} to {metric.show(row.after)}, "
                f"a change of {_percent(row.percent)}."
            )
    if not percentages:
        yield (
            "Visits also differ in position and physiology, so a change need not be biology. "
            "Give a repeatability to allow for that."
        )
    if len(main_rows(analysis).query("is_marked")):
        yield "Up to one unchanged place in 20 passes by chance."


def _printed(analysis: Analysis) -> Iterator[str]:
    yield readable_changes(main_rows(analysis)).to_string(index=False, max_rows=MAX_PRINTED_ROWS)
    yield from _conclusion(analysis)


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..study.difference_views import difference_drawings

    allowed = (
        "noise, contour and any repeatability given" if analysis.settings.percentages else "noise and contour"
    )
    return difference_drawings(_all_rows(analysis), "", "After − before", f"beyond {allowed}")


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    for name, table in reversed(analysis.tables.items()):
        whole_first = (
            table.sort_values("layer", key=lambda layer: layer != "wall", kind="stable")
            if "layer" in table
            else table
        )
        caption = "After − before" if name == "change" else "After − before, in the ventricle as a whole"
        yield Sheet(caption, readable_changes(whole_first), name)


def _methods(analysis: Analysis) -> Iterator[str]:
    table, organ = analysis.tables["change"], analysis.settings.organ
    yield (
        "The values had no intervals. A change had to exceed the effect of leaving out the contours' edge voxels."
        if table.se.isna().all()
        else "The standard error of each change was the root of the sum of the two scans' bootstrap variances, and its "
        "95% interval used Student's t with Welch's degrees of freedom. A change counted if it exceeded the "
        "interval's half-width plus the effect of leaving out the contours' edge voxels."
    )
    percentages = {
        name: size for name, size in _by_metric(analysis.settings).items() if name in set(table.metric)
    }
    if percentages:
        given = listed(f"{percent:g}% for {name.upper()}" for name, percent in percentages.items())
        source = (
            f", which is that of QIBA's profile {QIBA_PROFILE} for a lesion in the {organ}" if organ else ""
        )
        yield f"It also had to exceed a repeatability coefficient {QIBA_METROLOGY} of {given}{source}."


KIND = Kind(
    name="change",
    title="Change between two scans",
    summary="AFTER − BEFORE by label or segment, for two saved analyses, with intervals and verdicts.",
    settings=ChangeSettings,
    run=_run,
    inputs=(),
    saved_inputs=("before", "after"),
    table="change",
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=_sheets,
    definitions={
        "The contour's effect": "How far the two values move when the voxels along their contours are left out.",
        "Repeatability": "The change, in per cent, that 95% of unchanged tissue stays under between two visits.",
    },
    methods=_methods,
)
