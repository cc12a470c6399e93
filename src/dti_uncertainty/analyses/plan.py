"""How many repeats, and how many subjects? A plan from a pilot scan."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.notices import counted, listed
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Decisions, Mask, gather_marks
from ..study.parts import MAX_PRINTED_ROWS, fit_sentences
from ..study.plan_settings import PlanSettings

if TYPE_CHECKING:
    from pandas import DataFrame

SHOWN_REPEATS = (1, 2, 4, 8)
FOUR_IN_FIVE = 1.4  # (1.96 + 0.84) ÷ 1.96: the change that has 80% power, over the one that has 50%


def plan_scans(
    scan: Scan,
    mask: Mask,
    settings: PlanSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Each label's standard error and least detectable change against the number of repeats.

    Parameters
    ----------
    scan
        The pilot.
    mask, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The tables `plan`, `repeats` (how many reach the wanted precision) and `protocol`.

    Notes
    -----
    The least detectable change is t × √2 × SE, plus the effect of the contour. Repeats reduce only the noise in
    that effect; the column `contour` is the rest.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> plan = dti.plan_scans(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> list(plan.tables["plan"].columns[:5])
    ['region', 'metric', 'repeats', 'se', 'detectable_change']
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, frames=frames), settings, control)


def _run(job: Job[PlanSettings]) -> Result:
    from ..study.plans import make_plan

    if bool(job.settings.effect) != bool(job.settings.spread):
        raise InputError("Counting subjects needs both an effect and the spread between people. Give both.")
    return make_plan(job)


def _whole(number: float) -> str:
    return f"{number:,.0f}" if number > 0 else "–"


def _protocol(analysis: Analysis) -> str:
    table = analysis.tables["protocol"]
    return Scheme(table.b.to_numpy(), table[["x", "y", "z"]].to_numpy()).describe()


def readable_plan(analysis: Analysis, column: str, only_main: bool = False) -> "DataFrame":
    """A row for each label and metric, with one of the plan's columns at each of `SHOWN_REPEATS`."""
    import pandas as pd

    from ..figures.catalogue import METRICS
    from ..figures.tables import label_titles, main_measures

    needs = analysis.tables["repeats"]
    values = analysis.tables["plan"].set_index(["region", "metric", "repeats"])[column].to_dict()
    needs, rows = needs[needs.metric.isin(main_measures(needs))] if only_main else needs, []
    for title, need in zip(label_titles(needs), needs.to_dict("records"), strict=True):
        metric = METRICS[need["metric"]]
        row = {"label": title, "metric": metric.label if column == "se" else metric.title}
        for repeats in SHOWN_REPEATS:
            value = values[need["region"], metric.name, repeats]
            shown = {"se": f"{value * metric.scale:.2g}", "subjects": _whole(value)}.get(
                column, f"{value:.1f}%"
            )
            row[f"×{repeats}"] = shown if value > 0 else "–"
        if column == "detectable_percent":
            needed = _whole(need["repeats"]) if need["repeats"] > 0 else need["verdict"]
            row[f"repeats for {analysis.settings.precision:g}%"] = needed
        rows.append(row)
    return pd.DataFrame(rows)


def _span(numbers: list[float], noun: str) -> str:
    least, most = int(min(numbers)), int(max(numbers))
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def _conclusion(analysis: Analysis) -> Iterator[str]:
    from ..figures.tables import label_titles, main_measures
    from ..study.plans import NEVER, REACHED

    settings, plan, needs = analysis.settings, analysis.tables["plan"], analysis.tables["repeats"]
    for metric in main_measures(needs):
        rows, parts = needs[needs.metric == metric], list[str]()
        for verdict, alike in rows.groupby("verdict", sort=False):
            named = (
                listed(label_titles(alike))
                if len(alike) <= 3
                else f"{len(alike):,} of the {len(rows):,} labels"
            )
            named = "every label" if len(alike) == len(rows) else named
            where = f" for {named}" if len(rows) > 1 else ""
            if verdict == REACHED:
                parts.insert(0, f"it takes {_span(alike.repeats.tolist(), 'repeat')}{where}")
            elif verdict == NEVER:
                parts.append(f"{verdict}{where}, since the contour is the limit")
            else:
                parts.append(f"{'it ' if str(verdict).startswith('needs') else ''}{verdict}{where}")
        yield f"For a measured change of {settings.precision:g}% in {metric.upper()} to count, {'; '.join(parts)}."
        subjects = (
            plan.subjects[(plan.metric == metric) & (plan.repeats == 1)].dropna() if settings.effect else ()
        )
        if len(subjects):
            yield (
                f"With one repeat, {settings.power:g}% power for an effect of {settings.effect:g}% in "
                f"{metric.upper()} takes {_span(list(subjects), 'subject')} in each of two groups."
            )
    yield (
        f"A true change of just {settings.precision:g}% then counts in half of all pairs of scans, and one of "
        f"{FOUR_IN_FIVE * settings.precision:.3g}% in four of five."
    )
    b_values = analysis.tables["protocol"].b
    yield f"One repeat is {counted(len(b_values), 'image')}, with b from {b_values.min():.0f} to {b_values.max():.0f}."


def _printed(analysis: Analysis) -> Iterator[str]:
    yield f"Protocol: {_protocol(analysis)}."
    yield "The least detectable change, by the number of repeats:"
    cells = readable_plan(analysis, "detectable_percent", only_main=True)
    yield cells.to_string(index=False, max_rows=MAX_PRINTED_ROWS)
    yield from _conclusion(analysis)


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.plans import draw_plan

    draw = partial(draw_plan, table=analysis.tables["plan"], wanted=analysis.settings.precision)
    yield Drawing("plan", "The least change between two scans that exceeds the noise and the contour.", draw)


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    captions = {
        "detectable_percent": "Least detectable change",
        "se": "Standard error",
        "subjects": "Subjects in each group",
    }
    for column, caption in captions.items():
        if column in analysis.tables["plan"]:
            yield Sheet(f"{caption}, by the number of repeats", readable_plan(analysis, column), "plan")


def _methods(analysis: Analysis) -> Iterator[str]:
    settings = analysis.settings
    yield from fit_sentences(analysis)
    yield (
        f"Scans with the planned protocol ({_protocol(analysis)}) were simulated from the tissue and the noise of "
        f"the pilot, at {settings.snr:g} times its SNR. Each label's variance allowed for the correlation "
        "of neighbours' residuals, and for the errors of whole frames in the pilot's budget."
    )
    if settings.effect:
        yield (
            f"Group sizes were those of a two-sided t test at the level {settings.alpha:g}, with {settings.power:g}% "
            f"power, an effect of {settings.effect:g}% and an SD between people of {settings.spread:g}%, to which "
            "the error of measurement was added."
        )


KIND = Kind(
    name="plan",
    title="Plan from a pilot scan",
    summary="Precision against repeats for this or another protocol, and the subjects needed.",
    settings=PlanSettings,
    run=_run,
    inputs=(Input("mask", "Paint or load the regions that the study will measure.", required=True),),
    needs_tensor=False,
    table="plan",
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=_sheets,
    definitions={
        "Repeats": "How many times the protocol's images are acquired. All are fitted; none are averaged first.",
        "Least detectable change": (
            "What two scans must differ by for `change` to count it. A true change of just this size is found in "
            f"half of the pairs, and one {FOUR_IN_FIVE} times as large in four of five."
        ),
    },
    caveat="A plan does not hold the differences between visits, such as those of position and physiology.",
    methods=_methods,
    widget="Heart and error bars",
    revisions=(
        "A plan now takes the errors of whole frames from the pilot's budget, and the noise floor cancels between its "
        "two scans as it does in `change`.",
        "The detectable change allows for the noise in the contour's effect, which `change` counts too.",
    ),
)
