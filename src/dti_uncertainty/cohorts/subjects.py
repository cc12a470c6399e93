"""One row of a cohort sheet: its folder, and its analysis unless that is up to date."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..analyses import KINDS
from ..core.blocks import Control
from ..core.errors import ExistingResultsError, InputError
from ..core.notices import Notice
from ..core.settings import Settings
from ..io.scans.load import load_scan
from ..saving.analyses import RECORD, save_analysis
from ..saving.contents import changed_files
from ..saving.folder import read_record, update_record
from ..saving.migration import FORMAT, Record
from ..saving.provenance import describe_source, recipe_digest
from ..saving.results import read_notices, read_saved_table
from ..study.kind import OPTIONAL_MASK
from ..study.marks import Marks, gather_marks
from ..study.places import matched_tables
from ..study.running import run
from .sheet import Subject

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)  # by Windows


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


def run_subject(subject: Subject, task: Task) -> Outcome:
    kind, folder = KINDS[task.kind], task.out / folder_name(subject)
    files = {given.name: getattr(subject, given.name) for given in kind.inputs}
    for given in kind.inputs:
        if given.required and not any(files[name] for name in (given.name, *given.found_from)):
            instead = (
                f" To have it found, fill in the column {given.found_from[0]}." if given.found_from else ""
            )
            raise InputError(f"The sheet gives no {given.name}, which {task.kind} needs.{instead}")
    if task.masked and OPTIONAL_MASK in kind.inputs and kind.uses_foreground and not subject.mask:
        raise InputError(
            "The sheet gives no mask, though other subjects have one. Its whole image cannot be pooled with "
            "their labels. Fill in the cell."
        )
    scan = load_scan(
        subject.scan,
        bval=subject.bval,
        bvec=subject.bvec,
        grad=subject.grad,
        series=subject.series,
        steam_rr=subject.steam_rr,
    )
    marks = gather_marks(scan, **files, frames=subject.frames, mask_by_index=task.mask_by_index)
    marks = replace(marks, protocols=task.shared.protocols)
    earlier = read_record(folder / RECORD)
    if (
        earlier
        and not task.overwrite
        and (earlier["subject"], earlier["analysis"]) != (title_of(subject), kind.name)
    ):
        raise ExistingResultsError(
            f"{folder} holds results that this batch did not write. Replace them with --overwrite."
        )
    recipe = recipe_digest(kind, scan, marks, task.settings)
    if earlier and _is_current(earlier, folder, recipe, task):
        if (source := describe_source(scan, folder)) != earlier["scan"]:
            update_record(folder / RECORD, earlier, {"scan": source})
        return _outcome(folder, earlier, was_current=True)
    control = Control(task.threads)
    analysis = run(kind, scan, marks, task.settings, control)
    save_analysis(
        analysis, folder, overwrite=True, figures=task.figures, control=control, subject=title_of(subject)
    )
    record = read_record(folder / RECORD) or {}
    if (
        record["recipe"] != recipe
    ):  # the analysis found more marks, but the next run will know only the sheet's
        update_record(folder / RECORD, record, {"recipe": recipe})
    return _outcome(folder, record, was_current=False)


def _is_current(record: Record, folder: Path, recipe: str, task: Task) -> bool:
    """A table that was saved again by a spreadsheet does not count, since its copy is what is read."""
    if (record["format"], record["recipe"], record["figures"]) != (FORMAT, recipe, list(task.figures)):
        return False
    tables = {f"{name}.csv" for name in record["tables"]}
    return all(name in tables and (folder / name).exists() for name in changed_files(folder, record["files"]))


def _outcome(folder: Path, record: Record, was_current: bool) -> Outcome:
    names = matched_tables(KINDS[record["analysis"]], record["tables"])
    has_frames = "frames" in record["tables"]
    return Outcome(
        {name: read_saved_table(folder, record, name) for name in names},
        list(read_notices(record["notices"])),
        record["acquisition"].get("snr"),
        int(read_saved_table(folder, record, "frames").rejected.sum()) if has_frames else 0,
        was_current,
    )
