"""The left ventricle: its 17 segments with intervals, and its fibre angles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ..bootstrap.methods import BootstrapSettings
from ..core.blocks import Control
from ..core.citations import CERQUEIRA
from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import inherited, setting
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Decisions, Mask, Points, gather_marks
from ..study.parts import INTERVALS_KEY, as_text, bootstrap_sentences, label_sheets
from .points import point_drawings, point_sheets

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True)
class HeartSettings(BootstrapSettings):
    """How a heart is analysed. Frames are aligned and corrupted ones rejected by default.

    Examples
    --------
    >>> dti.HeartSettings(levels="2,3,2").align
    True
    """

    align: bool = inherited(BootstrapSettings, "align", True)
    reject: bool = inherited(BootstrapSettings, "reject", True)
    levels: str = setting(
        "",
        "Levels",
        "How many slices are basal, mid and apical, as in '2,3,2'. Empty splits the slices with a cavity into thirds.",
    )


def analyse_heart(
    scan: Scan,
    mask: Mask,
    landmarks: Points,
    settings: HeartSettings | None = None,
    *,
    points: Points | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """The 17 segments with intervals, from the left ventricle's wall and the two RV insertions.

    Parameters
    ----------
    mask
        The left ventricle's wall, without its cavity.
    landmarks
        The points "anterior" and "inferior", where the right ventricle (RV) joins the left, or their file.
    points
        Points in place of Pieciak's 33, which are otherwise placed automatically.
    scan, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The maps of `bootstrap_mask` and those of the angles, and the tables `segments` and `points`.

    Examples
    --------
    >>> folder = dti.sample_folder("heart")
    >>> scan = dti.load_scan(folder / "dwi.nii.gz")
    >>> heart = dti.analyse_heart(scan, folder / "mask.nii.gz", folder / "landmarks.csv")
    >>> heart.tables["segments"].segment.nunique()
    17
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, points, landmarks, frames), settings, control)


def _run(job: Job[HeartSettings]) -> Result:
    from ..cardiac.heart import study_heart
    from ..cardiac.wall import divide_wall

    wall = divide_wall(job.scan, job.labels > 0, job.marks.landmarks, job.settings.levels)
    return study_heart(job.scan, job.labels, wall, job.marks.points, job.settings, job.control)


def _printed(analysis: Analysis) -> list[str]:
    return [as_text(analysis.tables["segments"].query("layer == 'wall'"), ["md", "fa"]), INTERVALS_KEY]


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.bullseye import draw_bullseyes
    from ..figures.metrics import measures_in

    table = analysis.tables["segments"]
    measures = measures_in(table.metric)
    yield Drawing(
        "bullseye_segments",
        "Whole segments, each above its standard errors, seen from the apex. Grey: no value.",
        partial(draw_bullseyes, table=table, metrics=(*measures, "helix_slope", "abs_e2a"), split=False),
    )
    yield Drawing(
        "bullseye_layers",
        "The endocardial and epicardial half of each segment.",
        partial(draw_bullseyes, table=table, metrics=(*measures, "helix_angle"), split=True),
    )
    yield from point_drawings(analysis, each_point=False)


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.tables import readable

    yield Sheet("Segments: estimate (95% interval)", readable(analysis.tables["segments"]), "segments")
    yield from label_sheets(analysis)
    yield from point_sheets(analysis)


def _methods(analysis: Analysis) -> Iterator[str]:
    yield (
        f"The left ventricle's wall was divided into the 17 AHA segments {CERQUEIRA} from the two right-ventricular "
        "insertions, and at half its depth into endocardium and epicardium."
    )
    yield from bootstrap_sentences(analysis)


def _place(analysis: Analysis, text: str) -> tuple[str, dict[str, Any]]:
    number, _, layer = text.strip().lower().partition(" ")
    if not number.isdecimal():
        raise InputError(f"{text!r} names no place. Give a segment, such as '11' or '11 endo'.")
    return "segments", {"segment": int(number), "layer": layer.strip() or "wall"}


def _cohort_drawings(summary: "DataFrame") -> Iterator[Drawing]:
    from ..figures.bullseye import draw_group_bullseyes
    from ..figures.metrics import measures_in

    for metric in (*measures_in(summary.metric), "helix_slope", "abs_e2a"):
        draw = partial(draw_group_bullseyes, summary=summary, metric=metric, split=False)
        yield Drawing(f"bullseye_{metric}", "Each group's mean over its subjects.", draw)


KIND = Kind(
    name="heart",
    title="Cardiac segments",
    summary="The 17 AHA segments with intervals, fibre angles, and bull's-eyes.",
    settings=HeartSettings,
    run=_run,
    inputs=(
        Input("mask", "Paint or load the left ventricle's wall.", required=True),
        Input(
            "landmarks",
            "The anterior and inferior RV insertions, with the columns name,i,j,k.",
            required=True,
        ),
        Input("points", "Points in place of the 33 automatic ones, with the columns name,i,j,k."),
    ),
    table="segments",
    printed=_printed,
    drawings=_drawings,
    sheets=_sheets,
    overlays=("md", "md_se", "fa", "fa_se", "helix_angle", "cone"),
    caveat="The cardiac analysis has been checked on simulated hearts only.",
    methods=_methods,
    place=_place,
    cohort_drawings=_cohort_drawings,
    layers=("helix_angle", "fa_se", "md_se", "segments"),
    widget="Bootstrap",
    sample="heart",
)
