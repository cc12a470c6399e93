"""The left ventricle: its 17 segments with intervals, and its fibre angles."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..bootstrap.methods import BootstrapSettings
from ..cardiac.heart_metrics import SHARES, frame_note, frame_of
from ..core.blocks import Control
from ..core.citations import CERQUEIRA
from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import inherited, setting
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Click, Decisions, Marks, Mask, Points, gather_marks
from ..study.parts import (
    INTERVALS_KEY,
    UNEVEN_REVISION,
    as_text,
    bootstrap_sentences,
    label_place,
    label_sheets,
)
from . import wall
from .points import BullseyeSettings, point_drawings, point_sheets

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

SHOWN = ("md", "fa", "helix_slope", "abs_e2a")  # in the main table
VTK_MAPS = ("md", "fa", "helix_angle", "e2a", "transverse_angle", "depth", "segments", "left_out")
NO_INSERTIONS = (
    "The slices do not agree on where the right ventricle lies, or do not show which end is the apex. Mark the two RV "
    "insertions in the window, or give them as landmarks."
)
NO_VENTRICLE = (
    "The ring that was found is doubtful, and has no right ventricle beside it. Is this a short-axis scan of a heart? "
    "If so, run `wall` to see the ring, give a voxel in the cavity with --at, or give the RV insertions as landmarks."
)
REVISIONS = (
    "Only the labels of the left ventricle's wall are analysed, and edge voxels that are not myocardium stay out of "
    "the values, which mostly lowers MD. Angles use the wall's own normal and the heart's own long axis. A place's "
    "helix angle is now that at a fixed depth, and |E2A| is freed of noise's pull towards 45°. MD, FA, AD and RD are "
    "freed of the noise floor. Segments that were not scanned have no rows.",
    "Frames that deform are registered, and error bars include the error of the alignment.",
    f"{UNEVEN_REVISION} A frame that is too bright is rejected, and a scan of three slices keeps their levels.",
    "Distortion that follows the gradient is undone. A tilt is applied only as far as the fibres confirm it. A thin lesion "
    "beside dark blood is kept, and the first of three references is no longer rejected for being the brightest. "
    "Intervals allow for blur and for what is left in the edge voxels, and the angles' for the errors of whole "
    "frames and for the noise in the tilt. The floor that the air shows is corrected "
    "only if the tissue confirms it, and crossing fibres or a step in gain no longer count as noise. "
    "STEAM's reference image has the spoiler's direction in the exchange format too, and the spoiler's b where "
    "Siemens labels it 50.",
    "The angles' intervals allow for the contours' error. Differences between scans and groups allow for that too, and "
    "for walls that are blurred unequally.",
)


@dataclass(frozen=True, kw_only=True)
class HeartSettings(BullseyeSettings):
    """How a heart is analysed. Frames are aligned and corrupted ones rejected by default.

    Examples
    --------
    >>> dti.HeartSettings(levels="2,3,2").align
    True
    """

    align: bool = inherited(BootstrapSettings, "align", True)
    reject: bool = inherited(BootstrapSettings, "reject", True)
    wall_labels: str = setting(
        "",
        "Wall labels",
        "Which of the mask's labels are the left ventricle's wall, as in '1' or '1,3'. Empty finds the ring around a cavity.",
    )
    keep_edges: bool = setting(
        False, "Keep edge voxels", "Keep edge voxels in the values even if they do not look like myocardium."
    )
    levels: str = setting(
        "",
        "Levels",
        "How many slices are basal, mid and apical, as in '2,3,2'. Empty splits the slices with a cavity into thirds.",
    )
    angles: str = setting(
        "wall",
        "Frame of the angles",
        "The axes against which the fibres' angles are measured.",
        choices={
            "wall": "the wall's own, with its taper and tilt",
            "slice": "the slice's, as in most published values",
        },
    )
    vtk: bool = setting(
        False, "Write heart.vtk", "Also write the wall's voxels and fibres as heart.vtk, for ParaView."
    )


def analyse_heart(
    scan: Scan,
    mask: Mask | None = None,
    landmarks: Points | None = None,
    settings: HeartSettings | None = None,
    *,
    at: Click | None = None,
    contours: Points | None = None,
    points: Points | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """The 17 segments with intervals, from the left ventricle's wall and the two RV insertions.

    Parameters
    ----------
    mask
        The left ventricle's wall, without its cavity. Other labels, such as the right ventricle's, are left out.
    landmarks
        The points "anterior" and "inferior", where the right ventricle (RV) joins the left, or their file.
    at, contours
        As for `find_wall`, which finds the wall if there is no `mask`. Without `landmarks`, they are found too.
    points
        Points in place of Pieciak's 33, which are otherwise placed automatically.
    scan, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The maps of `bootstrap_mask` and those of the angles, and the tables `segments`, `ventricle`, `profile`,
        `regions` and `points`.

    Examples
    --------
    >>> folder = dti.sample_folder("heart")
    >>> scan = dti.load_scan(folder / "dwi.nii.gz")
    >>> heart = dti.analyse_heart(scan, folder / "mask.nii.gz", folder / "landmarks.csv")
    >>> heart.tables["segments"].segment.nunique()
    17
    >>> dti.compare(heart, "11", "8,9").set_index("metric").verdict["md"]
    'different'
    """
    from ..study.running import run

    marks = gather_marks(scan, mask, points, landmarks, frames, at=at, contours=contours)
    return run(KIND, scan, marks, settings, control)


def _complete_marks(scan: Scan, marks: Marks, settings: HeartSettings, control: Control) -> Marks:
    """The user's own mask and insertions stay. Whichever they left out comes from the wall that is found."""
    from ..cardiac.contours.insertions import propose_insertions
    from ..cardiac.contours.tracing import MISSING, missing_slices
    from ..cardiac.labels import choose_wall
    from ..study.running import prepared_scan, run
    from ..tensor.foreground import as_labels

    if marks.labels is not None:
        if any(
            notice.code == MISSING for notice in marks.notices
        ):  # the user may have drawn those slices since
            others = tuple(notice for notice in marks.notices if notice.code != MISSING)
            marks = replace(marks, notices=(*others, *missing_slices(as_labels(scan, marks.labels))))
        if not marks.landmarks:
            aligned = prepared_scan(KIND, scan, marks, settings, control)
            labels, _ = choose_wall(
                as_labels(scan, marks.labels), scan.voxel_size[:2], settings.wall_labels, marks.label_names
            )
            marks = replace(marks, landmarks=propose_insertions(aligned, labels), at=None, contours=())
        return _with_landmarks(marks)
    shared = wall.WallSettings(
        **{item.name: getattr(settings, item.name) for item in fields(wall.WallSettings)}
    )
    clues = Marks(decisions=marks.decisions, at=marks.at, contours=marks.contours)
    found = wall.marks_of(run(wall.KIND, scan, clues, shared, control))
    landmarks = marks.landmarks or found.landmarks
    return _with_landmarks(
        replace(
            marks, labels=found.labels, landmarks=landmarks, contours=found.contours, notices=found.notices
        )
    )


def _with_landmarks(marks: Marks) -> Marks:
    from ..cardiac.contours.tracing import DOUBTS

    if not marks.landmarks:
        is_doubted = any(notice.code in DOUBTS for notice in marks.notices)
        raise InputError(NO_VENTRICLE if is_doubted else NO_INSERTIONS)
    return marks


def _run(job: Job[HeartSettings]) -> Result:
    from ..cardiac.contours.tracing import sharp_image
    from ..cardiac.heart import study_heart
    from ..cardiac.labels import choose_wall
    from ..cardiac.wall import divide_wall

    scan, marks, settings = job.scan, job.marks, job.settings
    labels, notices = choose_wall(job.labels, scan.voxel_size[:2], settings.wall_labels, marks.label_names)
    divided = divide_wall(
        scan, labels > 0, marks.landmarks, settings.levels, settings.keep_edges, job.control, settings.angles
    )
    result = study_heart(scan, labels, divided, marks.points, settings, job.control)
    return replace(
        result,
        maps=result.maps | {"aligned": sharp_image(scan, job.control)},
        notices=notices + result.notices,
    )


def _printed(analysis: Analysis) -> Iterator[str]:
    if (parts := analysis.tables.get("ventricle")) is not None:
        yield as_text(parts[~parts.place.str.startswith("slice")], SHOWN)
        yield ""
    yield as_text(analysis.tables["segments"].query("layer == 'wall'"), ["md", "fa"])
    yield INTERVALS_KEY
    if note := frame_note(analysis.tables["segments"]):
        yield f"{note}."
    if analysis.marks.contours:
        yield "Check the contours in the report."


def _conclusion(analysis: Analysis) -> Iterator[str]:
    from ..study.heart_summary import summarise_heart

    return summarise_heart(analysis)


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.heart.bullseye import draw_bullseyes
    from ..figures.heart.maps import draw_maps
    from ..figures.heart.profile import draw_profile

    segments, maps, ranges = analysis.tables["segments"], analysis.maps, analysis.settings.colour_ranges
    if {"aligned", "left_out"} <= set(maps):  # which earlier releases did not always save
        yield Drawing(
            "maps",
            "Each slice's maps over the mean weighted image, on fixed scales. A is anterior, and S septal. "
            "Edge voxels that were left out stay grey.",
            partial(
                draw_maps, maps=maps, affine=analysis.scan.affine, ranges=ranges, frame=frame_note(segments)
            ),
        )
        if analysis.marks.contours:
            yield wall.contour_drawing(analysis, analysis.marks)
    yield Drawing(
        "bullseye_segments",
        f"The segments, seen from the apex; grey ones have no value. {_usual_intervals(segments)}",
        partial(
            draw_bullseyes,
            table=segments,
            metrics=SHOWN,
            split=False,
            ranges=ranges,
            errors=False,
            note=frame_note(segments),
        ),
    )
    if "profile" in analysis.tables:
        yield Drawing(
            "profile",
            "The transmural profile of each level, with its 95% band.",
            partial(draw_profile, table=analysis.tables["profile"]),
            is_detail=True,
        )
    if "frames" in analysis.tables and analysis.tables["frames"][["shift_i", "shift_j"]].any(axis=None):
        yield Drawing(
            "frames",
            "A line through the ventricle in every frame. After alignment, the wall should run level between the "
            "blue lines of its mask. Triangles mark rejected frames.",
            partial(_draw_alignment, analysis=analysis),
        )
    for drawing in point_drawings(analysis, each_point=False):
        yield drawing._replace(is_detail=not analysis.marks.points)


def _usual_intervals(segments: "DataFrame") -> str:
    from ..figures.catalogue import METRICS

    rows = segments[segments.layer == "wall"]
    reaches = ((rows.high - rows.low) / 2).groupby(rows.metric).median().reindex(SHOWN).dropna()
    listed = ", ".join(
        f"±{METRICS[name].show(reach)} ({METRICS[name].title})" for name, reach in reaches.items()
    )
    return f"A typical 95% interval is {listed}." if listed else ""


def _draw_alignment(figure: "Figure", analysis: Analysis) -> None:
    from ..figures.heart.alignment import draw_alignment
    from ..study.running import prepared_scan

    aligned = prepared_scan(KIND, analysis.scan, analysis.marks, analysis.settings, Control(threads=1))
    draw_alignment(figure, analysis.scan, aligned, analysis.maps["segments"] > 0, analysis.tables["frames"])


def _write_files(analysis: Analysis, folder: Path) -> None:
    if analysis.settings.vtk:
        from ..io.images.vtk import write_vtk

        maps = analysis.maps
        shown = {name: maps[name] for name in VTK_MAPS}
        write_vtk(folder / "heart.vtk", maps["segments"] > 0, analysis.scan.affine, shown, maps["tensor"])


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.tables import readable

    for name, title in (("ventricle", "The ventricle"), ("segments", "Segments")):
        if (table := analysis.tables.get(name)) is not None:
            table = table[table.estimate.notna() | (table.voxels > 0)]
            is_main = table.metric.isin([*SHOWN, "helix_angle"])
            is_share = table.metric.isin([metric.name for metric in SHARES])
            frame = f". {note}" if (note := frame_note(table)) else ""
            yield Sheet(f"{title}: estimate (95% interval){frame}", readable(table[is_main]), name)
            if is_share.any():
                yield Sheet(
                    f"Shares of fibres: estimate (95% interval){frame}", readable(table[is_share]), name
                )
            more = table[~is_main & ~is_share & (table.get("layer", "wall") == "wall")]
            if len(more):
                yield Sheet(f"{title}, further metrics: estimate (95% interval){frame}", readable(more), name)
    if analysis.tables["regions"].region.nunique() > 1:
        yield from label_sheets(analysis)
    yield from point_sheets(analysis)


def _methods(analysis: Analysis) -> Iterator[str]:
    if analysis.marks.contours:
        yield wall.METHOD
    yield (
        f"The left ventricle's wall was divided into the 17 AHA segments {CERQUEIRA} from the two right-ventricular "
        "insertions, and at half its depth into endocardium and epicardium."
    )
    if (parts := analysis.tables.get("ventricle")) is not None:
        whole = parts[parts.place == "whole"].iloc[0]
        if not analysis.settings.keep_edges:
            yield (
                "A voxel on a contour was left out if it differed from the inner voxels beside it by over 15% in "
                "weighted signal, 20% in MD or 25% in FA (more in noisy slices), unless it had their full signal and "
                f"bordered only on dark voxels. That removed {whole.left_out:,} of {whole.left_out + whole.voxels:,} voxels."
            )
        frame = (
            "in the slice's frame, as if the wall were a cylinder"
            if frame_of(parts) == "slice"
            else "from the wall's own normal, with its taper and tilt as far as the scan showed them"
        )
        yield (
            f"Angles were measured {frame}. Helix angles were taken at fixed depths, and the median |E2A| was "
            "corrected for noise by a matched simulation."
        )
    yield from bootstrap_sentences(analysis)


def _place(analysis: Analysis, text: str) -> tuple[str, dict[str, Any]]:
    from ..cardiac.places import read_place

    if place := read_place(analysis.tables, text):
        return place
    try:
        return label_place(analysis, text.strip().lower().removeprefix("label"))
    except InputError:
        raise InputError(
            f"{text!r} names no place. Give segments ('11', '8,9', '7-12'), a part (whole, basal, mid, apical, septum), "
            "any of these with endo or epi, 'slice 2' or 'label 3'."
        ) from None


def _cohort_drawings(summary: "DataFrame", settings: HeartSettings) -> Iterator[Drawing]:
    from ..figures.heart.bullseye import draw_group_bullseyes

    for metric in SHOWN:
        note = frame_note(summary[summary.metric == metric])
        draw = partial(
            draw_group_bullseyes,
            summary=summary,
            metric=metric,
            split=False,
            ranges=settings.colour_ranges,
            note=note,
        )
        yield Drawing(f"bullseye_{metric}", "Each group's mean over its subjects.", draw)


KIND = Kind(
    name="heart",
    title="Cardiac segments",
    summary="The 17 AHA segments with intervals, fibre angles, and bull's-eyes.",
    settings=HeartSettings,
    run=_run,
    inputs=(
        Input("mask", "The left ventricle's wall. By default it is found.", required=True, is_found=True),
        Input(
            "landmarks",
            "The anterior and inferior RV insertions, with the columns name,i,j,k. By default they are found.",
            required=True,
            is_found=True,
        ),
        *wall.KIND.inputs,
        Input("points", "Points in place of the 33 automatic ones, with the columns name,i,j,k."),
    ),
    complete_marks=_complete_marks,
    table="segments",
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=_sheets,
    files=_write_files,
    overlays=("md_se", "fa_se", "helix_angle_se", "left_out"),
    caveat="The cardiac analysis has been checked on simulated hearts only.",
    methods=_methods,
    place=_place,
    cohort_drawings=_cohort_drawings,
    layers=("helix_angle", "fa_se", "md_se"),
    widget="Heart and error bars",
    sample="heart",
    revisions=REVISIONS,
)
