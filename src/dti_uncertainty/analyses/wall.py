"""The left ventricle's wall and the RV insertions, found in a scan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from ..core.blocks import Control
from ..core.points import Point
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import ScanSettings, inherited
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Click, Decisions, Marks, Points, gather_marks

METHOD = (
    "Smooth endocardial and epicardial contours were fitted automatically to the edges of "
    "the mean diffusion-weighted image, leaving out the papillary muscles."
)


@dataclass(frozen=True, kw_only=True)
class WallSettings(ScanSettings):
    """How the wall is found. Frames are aligned and corrupted ones rejected by default.

    Examples
    --------
    >>> dti.WallSettings(reject=False).align
    True
    """

    gives_error_bars: ClassVar[bool] = False
    align: bool = inherited(ScanSettings, "align", True)
    reject: bool = inherited(ScanSettings, "reject", True)


def find_wall(
    scan: Scan,
    at: Click | None = None,
    settings: WallSettings | None = None,
    *,
    contours: Points | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Find the left ventricle's wall on every slice of a short-axis scan.

    Parameters
    ----------
    at
        A voxel (i, j, k) in the left ventricle's cavity, on any slice. With neither this nor `contours`, the
        ventricle is searched for.
    contours
        Handles named "endo" and "epi", at least four of each on a slice, or their file. Those slices keep
        them. Without `at`, no other slice gets a wall.
    scan, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The maps `mask` and `aligned`, which is the sharp image. The tables `contours` and `slices`, and
        `landmarks` if the RV insertions were found.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("heart") / "dwi.nii.gz")
    >>> wall = dti.find_wall(scan)
    >>> heart = dti.analyse_heart(scan, wall.maps["mask"], wall.tables["landmarks"])
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, frames=frames, at=at, contours=contours), settings, control)


def _complete_marks(scan: Scan, marks: Marks, settings: WallSettings, control: Control) -> Marks:
    from ..cardiac.contours.locating import locate_ventricle

    if marks.at or marks.contours:
        return marks
    scan.check()
    click, notices = locate_ventricle(scan, control)
    return replace(marks, at=click, notices=notices)


def _outline(scan: Scan, marks: Marks, control: Control) -> np.ndarray:
    from ..cardiac.contours.tracing import rough_wall

    return rough_wall(scan, marks.at, marks.contours, control)


def _run(job: Job[WallSettings]) -> Result:
    from ..cardiac.contours.tracing import trace_wall

    return trace_wall(job.scan, job.marks.at, job.marks.contours, job.control)


def marks_of(found: Analysis) -> Marks:
    """A wall's results as the marks of a heart's analysis, with the warnings about the wall itself."""
    contours, landmarks = (
        tuple(map(Point._make, found.tables[name].to_numpy().tolist())) if name in found.tables else ()
        for name in ("contours", "landmarks")
    )
    notices = tuple(notice for notice in found.notices if notice.code.startswith("wall-"))
    return Marks(found.maps["mask"].astype(np.int32), landmarks=landmarks, contours=contours, notices=notices)


def contour_drawing(analysis: Analysis, marks: Marks) -> Drawing:
    from ..figures.heart.contours import draw_contours

    draw = partial(
        draw_contours,
        image=analysis.maps["aligned"],
        affine=analysis.scan.affine,
        handles=marks.contours,
        insertions=marks.landmarks,
    )
    return Drawing(
        "contours", "The contours and their handles, on the mean of the aligned weighted frames.", draw
    )


def _drawings(analysis: Analysis) -> list[Drawing]:
    return [contour_drawing(analysis, marks_of(analysis))]


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    slices = analysis.tables["slices"]
    cells = slices[["slice", "voxels"]].assign(**{"mean thickness (mm)": slices.estimate.round(1)})
    yield Sheet("The wall on each slice", cells, "slices")


def _printed(analysis: Analysis) -> list[str]:
    return [next(_sheets(analysis)).cells.to_string(index=False), "Check the contours in the report."]


def _methods(analysis: Analysis) -> Iterator[str]:
    if analysis.marks.at:
        yield METHOD
    if analysis.marks.contours:
        yield "The user gave contours, as smooth curves through a few handles."


KIND = Kind(
    name="wall",
    title="Left ventricle's wall",
    summary="Find the left ventricle's wall and the RV insertions.",
    settings=WallSettings,
    run=_run,
    inputs=(
        Input(
            "at",
            "A voxel in the left ventricle's cavity, counted from zero. By default it is searched for.",
            numbers=("I", "J", "K"),
        ),
        Input("contours", "Handles named endo and epi, with the columns name,i,j,k. Their slices keep them."),
    ),
    uses_foreground=False,
    complete_marks=_complete_marks,
    outline=_outline,
    table="slices",
    printed=_printed,
    drawings=_drawings,
    sheets=_sheets,
    caveat="The contours are a proposal. Look at every slice before you use them.",
    methods=_methods,
    widget="Heart and error bars",
)
