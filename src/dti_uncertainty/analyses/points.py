"""Error bars at single points, by Pieciak's ROI bootstrap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..bootstrap.methods import METHODS, ROI, BootstrapSettings
from ..core.blocks import Control
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import inherited, setting
from ..figures.heart.ranges import colour_ranges
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Decisions, Mask, Points, gather_marks
from ..study.parts import as_text, bootstrap_sentences

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True)
class BullseyeSettings(BootstrapSettings):
    """What the analyses that draw bull's-eyes share."""

    colour_ranges: str = setting(
        "",
        "Colour ranges",
        "The bull's-eyes' colour ranges, in the units that they show, as in 'md=1:2, fa=0.2:0.6, md_se=0:0.1'. "
        "The others keep their fixed default.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        colour_ranges(self.colour_ranges)


@dataclass(frozen=True, kw_only=True)
class PointSettings(BullseyeSettings):
    """How points are resampled. The default is the ROI bootstrap, with the residual one beside it.

    Examples
    --------
    >>> dti.PointSettings().method
    'roi'
    """

    method: str = inherited(BootstrapSettings, "method", ROI.name)


def bootstrap_points(
    scan: Scan,
    points: Points,
    settings: PointSettings | None = None,
    *,
    mask: Mask | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Each measure with its standard error, at points.

    Parameters
    ----------
    points
        `Point`s, or a file with the columns name,i,j,k.
    mask
        If it is given, a point inside it draws only on neighbours inside it.
    scan, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The table `points`, with its replicates.

    Notes
    -----
    For each volume, an ROI replicate takes the value of the voxel or of one of its four in-plane neighbours.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> clicked = dti.bootstrap_points(scan, [dti.Point("muscle", 62, 62, 3)])
    >>> list(clicked.tables["points"].method.unique())
    ['roi', 'residual']
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, points, frames=frames), settings, control)


def _run(job: Job[PointSettings]) -> Result:
    from ..bootstrap.points import bootstrap_at_points

    return bootstrap_at_points(job.scan, job.marks.points, job.labels, job.settings, job.control)


def point_drawings(analysis: Analysis, each_point: bool = True) -> Iterator[Drawing]:
    """By segment, if points are named for segments. Without `each_point`, those figures then stand alone."""
    from ..figures.densities import draw_point_densities, draw_segment_densities
    from ..figures.heart.bullseye import draw_bullseyes
    from ..figures.tables import by_segment

    table, replicates = analysis.tables["points"], analysis.replicates["points"]
    if len(named := by_segment(table)):
        yield Drawing(
            "bullseye_points",
            "Values and standard errors at the points that are named for a segment.",
            partial(
                draw_bullseyes,
                table=named,
                metrics=("md", "fa"),
                split=True,
                ranges=analysis.settings.colour_ranges,
            ),
        )
        yield Drawing(
            "densities_by_segment",
            "Bootstrap densities by segment. Each is scaled to its own peak.",
            partial(draw_segment_densities, table=table, replicates=replicates),
        )
    if each_point or not len(named):
        yield Drawing(
            "densities",
            "Bootstrap densities at each point. Each is scaled to its own peak.",
            partial(draw_point_densities, table=table, replicates=replicates),
        )


def point_sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.tables import paper_table, readable

    table = analysis.tables["points"]
    if len(paper := paper_table(table)):
        caption = "Points by segment: value ± standard error. A star marks each column's largest errors"
        yield Sheet(caption, paper, "points")
    yield Sheet("Points: estimate ± standard error", readable(table), "points")


def _conclusion(analysis: Analysis) -> Iterator[str]:
    """The range of the main measures and of their standard errors, by the first method."""
    from ..figures.catalogue import METRICS
    from ..figures.tables import main_measures, plus_minus

    table = analysis.tables["points"]
    method = METHODS[table.method.iloc[0]]
    for metric in map(METRICS.__getitem__, main_measures(table)):
        rows = table[(table.method == method.name) & (table.metric == metric.name)].dropna(subset="se")
        unit = f" × {metric.unit}" if metric.unit else ""
        if len(rows) == 1:
            (row,) = rows.itertuples()
            yield f"At '{row.name}', {metric.title} is {plus_minus(metric.name, row.estimate, row.se)}{unit}."
        elif len(rows):
            low, high, se = map(metric.show, (rows.estimate.min(), rows.estimate.max(), rows.se.median()))
            yield (
                f"At {len(rows):,} points, {metric.title} runs from {low} to {high}{unit}. Its median standard error is "
                f"{se}, and the largest is {metric.show(rows.se.max())}, at '{rows.name[rows.se.idxmax()]}'."
            )
    yield f"The {method.title} bootstrap's standard errors hold {method.answers}."


def _cohort_drawings(summary: "DataFrame", settings: BullseyeSettings) -> Iterator[Drawing]:
    import pandas as pd

    from ..figures.catalogue import measures_in
    from ..figures.heart.bullseye import draw_group_bullseyes
    from ..figures.tables import by_segment

    named = pd.concat([by_segment(rows) for _, rows in summary.groupby("group", sort=False)])
    for metric in measures_in(named.metric):
        draw = partial(
            draw_group_bullseyes, summary=named, metric=metric, split=True, ranges=settings.colour_ranges
        )
        yield Drawing(
            f"bullseye_{metric}", "Each group's mean at the points that are named for a segment.", draw
        )


KIND = Kind(
    name="points",
    title="Bootstrap at points",
    summary="Standard errors of MD and FA, or of the ADC, at points, by Pieciak's ROI bootstrap.",
    settings=PointSettings,
    run=_run,
    inputs=(
        Input("points", "The points, with the columns name,i,j,k.", required=True),
        Input("mask", "Neighbours outside this mask stay out of a point's pool."),
    ),
    needs_tensor=False,
    uses_foreground=False,
    table="points",
    printed=lambda analysis: [as_text(analysis.tables["points"])],
    conclusion=_conclusion,
    drawings=point_drawings,
    sheets=point_sheets,
    methods=bootstrap_sentences,
    cohort_drawings=_cohort_drawings,
    layers=("clicks",),
    widget="Heart and error bars",
    is_quick=True,
    revisions=("Crossing fibres and a step in gain no longer count as noise, which narrows the error bars.",),
    sample="heart",
)
