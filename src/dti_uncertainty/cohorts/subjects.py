"""One row of a cohort sheet: its folder, and its analysis unless that is up to date."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..analyses import KINDS, wall
from ..core.blocks import Control
from ..core.errors import ExistingResultsError, InputError
from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..core.settings import Settings
from ..io.scans.load import load_scan
from ..saving.analyses import RECORD, open_analysis, save_analysis
from ..saving.contents import changed_files
from ..saving.folder import read_record, update_record
from ..saving.migration import FORMAT, Record
from ..saving.provenance import describe_source, recipe_digest
from ..saving.results import read_notices, read_saved_table
from ..study.analysis import Analysis
from ..study.kind import OPTIONAL_MASK
from ..study.marks import Marks, gather_marks
from ..study.places import matched_tables
from ..study.running import run
from .reviews import images_digest, read_correction, read_review
from .sheet import Subject

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)  # by Windows
OVERRULED = Notice(
    "correction-overrules",
    Rank.WARNING,
    "The sheet's marks for this scan have changed since it was corrected in the window. The correction is still "
    "in use. Press Revert there to use the sheet's.",
)


class Task(NamedTuple):
    """What all subjects of a batch share. `masked` is whether any of them has a mask."""

    kind: str
    settings: Settings
    shared: Marks
    masked: bool
    out: Path
    overwrite: bool
    mask_by_index: bool
    figures: tuple[str, ...]
    threads: int | None


class Outcome(NamedTuple):
    """What the cohort needs of one subject's results."""

    tables: dict[str, pd.DataFrame]
    notices: list[Notice]
    snr: float | None
    rejected_frames: int
    was_current: bool
    images: str = ""
    acquisition: Mapping[str, Any] = {}


class Shown(NamedTuple):
    """A scan to review. It has no `analysis` while its results are not up to date."""

    scan: Scan
    marks: Marks
    analysis: Analysis | None
    problem: str = ""  # why its marks could not be read


def title_of(subject: Subject) -> str:
    return f"{subject.subject}, {subject.visit}" if subject.visit else subject.subject


def _safe(name: str) -> str:
    """The name itself where it is safe on every system; otherwise a safe part of it, and a checksum."""
    safe = re.sub(r"[^\w\-]+", "_", name)[:48]
    if safe == name and not _RESERVED.fullmatch(name):
        return name
    return f"{safe.strip('_') or 'subject'}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def folder_name(subject: Subject) -> str:
    return f"{_safe(subject.subject)}@{_safe(subject.visit)}" if subject.visit else _safe(subject.subject)


def load_subject(subject: Subject) -> Scan:
    return load_scan(
        subject.scan,
        bval=subject.bval,
        bvec=subject.bvec,
        grad=subject.grad,
        series=subject.series,
        steam_rr=subject.steam_rr,
    )


def given_marks(subject: Subject, task: Task, scan: Scan) -> Marks:
    """Those that the sheet gives."""
    files = {given.name: getattr(subject, given.name) for given in KINDS[task.kind].inputs}
    return gather_marks(
        scan, **files, frames=subject.frames, mask_by_index=task.mask_by_index, structures=subject.structures
    )


def _refuse_empty_cells(subject: Subject, task: Task) -> None:
    kind = KINDS[task.kind]
    for given in kind.inputs:
        if given.required and not given.is_found and not getattr(subject, given.name):
            raise InputError(f"The sheet gives no {given.name}, which {task.kind} needs.")


def _marks_of(subject: Subject, task: Task, scan: Scan) -> Marks:
    """The user's correction, or else the sheet's."""
    review = read_review(task.out, name := folder_name(subject))
    if not review.is_corrected:
        return replace(given_marks(subject, task, scan), protocols=task.shared.protocols)
    if review.images != images_digest(scan):
        raise InputError(
            "It was corrected in the window on other images. Give that scan in the sheet again, or press Revert "
            "in the window."
        )
    marks = replace(read_correction(task.out, name), protocols=task.shared.protocols)
    with suppress(InputError):
        if given_marks(subject, task, scan).digest != review.replaced:
            return replace(marks, notices=(OVERRULED,))
    return marks


def _current_record(subject: Subject, task: Task, scan: Scan, marks: Marks) -> Record | None:
    record = read_record((folder := task.out / folder_name(subject)) / RECORD)
    if (
        record
        and not task.overwrite
        and (record["subject"], record["analysis"]) != (title_of(subject), task.kind)
    ):
        raise ExistingResultsError(
            f"{folder} holds results that this batch did not write. Replace them with --overwrite."
        )
    recipe = recipe_digest(KINDS[task.kind], scan, marks, task.settings)
    return record if record and _is_current(record, folder, recipe, task) else None


def saved_outcome(subject: Subject, task: Task) -> Outcome | None:
    """If the saved results are up to date."""
    marks = _marks_of(subject, task, scan := load_subject(subject))
    record = _current_record(subject, task, scan, marks)
    return _outcome(task.out / folder_name(subject), record, scan, marks, True) if record else None


def show_subject(subject: Subject, task: Task) -> Shown:
    scan = load_subject(subject)
    try:
        marks = _marks_of(subject, task, scan)
    except InputError as error:
        return Shown(scan, Marks(), None, str(error))
    try:
        is_current = _current_record(subject, task, scan, marks)
        analysis = open_analysis(task.out / folder_name(subject), scan) if is_current else None
    except (InputError, OSError):  # its results are being replaced
        analysis = None
    if analysis:
        marks = wall.marks_of(analysis) if analysis.definition is wall.KIND else analysis.marks
        marks = replace(marks, decisions=analysis.marks.decisions)
    return Shown(scan, marks, analysis)


def run_subject(subject: Subject, task: Task, control: Control | None = None) -> Outcome:
    kind, folder = KINDS[task.kind], task.out / folder_name(subject)
    if not read_review(task.out, folder.name).is_corrected:
        _refuse_empty_cells(subject, task)
    marks = _marks_of(subject, task, scan := load_subject(subject))
    if task.masked and OPTIONAL_MASK in kind.inputs and kind.uses_foreground and marks.labels is None:
        raise InputError(
            "The sheet gives no mask, though other subjects have one. Its whole image cannot be pooled with "
            "their labels. Fill in the cell."
        )
    if earlier := _current_record(subject, task, scan, marks):
        if (source := describe_source(scan, folder)) != earlier["scan"]:
            update_record(folder / RECORD, earlier, {"scan": source})
        return _outcome(folder, earlier, scan, marks, was_current=True)
    control, recipe = control or Control(task.threads), recipe_digest(kind, scan, marks, task.settings)
    analysis = run(kind, scan, marks, task.settings, control)
    save_analysis(
        analysis,
        folder,
        overwrite=True,
        figures=task.figures,
        control=control,
        subject=title_of(subject),
        every_figure=False,
    )
    record = read_record(folder / RECORD) or {}
    # The analysis may have found more marks, but the next run will know only the given ones.
    if record["recipe"] != recipe:
        update_record(folder / RECORD, record, {"recipe": recipe})
    return _outcome(folder, record, scan, marks, was_current=False)


def _is_current(record: Record, folder: Path, recipe: str, task: Task) -> bool:
    """A table that was saved again by a spreadsheet does not count, since its copy is what is read."""
    if (record["format"], record["recipe"], record["figures"]) != (FORMAT, recipe, list(task.figures)):
        return False
    tables = {f"{name}.csv" for name in record["tables"]}
    return all(name in tables and (folder / name).exists() for name in changed_files(folder, record["files"]))


def _outcome(folder: Path, record: Record, scan: Scan, marks: Marks, was_current: bool) -> Outcome:
    names = matched_tables(KINDS[record["analysis"]], record["tables"])
    notices = [notice for notice in read_notices(record["notices"]) if notice.code != OVERRULED.code]
    has_frames = "frames" in record["tables"]
    return Outcome(
        {name: read_saved_table(folder, record, name) for name in names},
        [OVERRULED, *notices] if OVERRULED in marks.notices else notices,
        record["acquisition"].get("snr"),
        int(read_saved_table(folder, record, "frames").rejected.sum()) if has_frames else 0,
        was_current,
        images_digest(scan),
        record["acquisition"],
    )
