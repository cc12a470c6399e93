"""A cohort sheet, run subject by subject on this machine's cores or on a Dask cluster."""

import hashlib
import re
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..analyses import KINDS, batch_kinds
from ..core.blocks import Control, usable_cores
from ..core.errors import ExistingResultsError, InputError
from ..core.notices import Notice
from ..core.settings import Settings
from ..io.load import load_scan
from ..io.names import absolute
from ..io.sheets import Subject, read_cohort
from ..io.tables import read_table, write_table
from ..report.drawings import export_as
from ..saving.analyses import RECORD, save_analysis
from ..saving.folder import changed_files, read_record, write_folder
from ..saving.provenance import recipe_digest
from ..saving.results import read_notices
from ..study.kind import Kind
from ..study.marks import Marks, gather_marks
from ..study.protocol_files import with_protocol_files
from ..study.running import run
from .executors import open_executor
from .summary import summarise_groups

COHORT_RECORD = "cohort.json"
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)  # by Windows


@dataclass(frozen=True, eq=False)
class Cohort:
    """All subjects' rows, their summary by group, the subjects that were up to date, and why others failed."""

    table: pd.DataFrame
    summary: pd.DataFrame
    kept: tuple[str, ...]
    failures: dict[str, str]
    notices: dict[str, list[Notice]]


class _Done(NamedTuple):
    rows: pd.DataFrame
    notices: list[Notice]
    was_current: bool


class _Job(NamedTuple):
    kind: str
    settings: Settings
    shared: Marks
    out: Path
    overwrite: bool
    mask_by_index: bool
    figures: tuple[str, ...]
    threads: int | None


def folder_name(subject: str) -> str:
    """The name itself where it is safe on every system; otherwise a safe part of it, and a checksum."""
    safe = re.sub(r"[^\w\-]+", "_", subject)[:48]
    if safe == subject and not _RESERVED.fullmatch(subject):
        return subject
    return f"{safe.strip('_') or 'subject'}~{hashlib.sha256(subject.encode()).hexdigest()[:8]}"


def _run_subject(subject: Subject, job: _Job) -> _Done:
    kind = KINDS[job.kind]
    files = {given.name: getattr(subject, given.name) for given in kind.inputs}
    if lacking := [name for name, file in files.items() if kind.needs(name) and not file]:
        raise InputError(f"The sheet gives no {' or '.join(lacking)}, which {job.kind} needs.")
    scan = load_scan(
        subject.scan,
        bval=subject.bval,
        bvec=subject.bvec,
        grad=subject.grad,
        series=subject.series,
        steam_rr=subject.steam_rr,
    )
    marks = gather_marks(scan, **files, frames=subject.frames, mask_by_index=job.mask_by_index)
    marks = replace(marks, protocols=job.shared.protocols)
    folder, control = job.out / folder_name(subject.subject), Control(job.threads)
    earlier = read_record(folder / RECORD)
    if (
        earlier
        and not job.overwrite
        and (earlier["subject"], earlier["analysis"]) != (subject.subject, job.kind)
    ):
        raise ExistingResultsError(
            f"{folder} holds results that this batch did not write. Replace them with --overwrite."
        )
    current = (
        earlier is not None
        and (earlier["recipe"], earlier["figures"])
        == (recipe_digest(job.kind, scan, marks, job.settings), list(job.figures))
        and not changed_files(folder, earlier["files"])
    )
    if not current:
        analysis = run(kind, scan, marks, job.settings, control)
        save_analysis(
            analysis, folder, overwrite=True, figures=job.figures, control=control, subject=subject.subject
        )
    notices = read_notices((read_record(folder / RECORD) or {})["notices"])
    return _Done(read_table(folder / f"{kind.table}.csv"), list(notices), current)


def run_batch(
    sheet: str | Path,
    analysis: str,
    out: str | Path,
    settings: Settings | None = None,
    *,
    scheduler: str | None = None,
    overwrite: bool = False,
    mask_by_index: bool = False,
    figures: Sequence[str] = ("svg",),
    control: Control | None = None,
) -> Cohort:
    """Analyse each subject whose inputs or settings changed, and write cohort.csv and summary.csv.

    `scheduler` is a Dask scheduler's address; its workers must see the same files at the same paths.
    """
    if analysis not in (kinds := batch_kinds()):
        raise InputError(f"{analysis!r} is no analysis of a scan. Choose one of {', '.join(kinds)}.")
    subjects, out, control = read_cohort(sheet), absolute(out), control or Control()
    shared, settings = with_protocol_files(Marks(), settings or kinds[analysis].settings())
    earlier = read_record(out / COHORT_RECORD)
    if earlier and earlier["analysis"] != analysis and not overwrite:
        raise ExistingResultsError(
            f"{out} holds a {earlier['analysis']} batch. Choose another folder, or replace it with --overwrite."
        )
    cores = control.threads or usable_cores()
    workers = min(cores, len(subjects))
    threads = control.threads if scheduler else cores // workers
    job = _Job(analysis, settings, shared, out, overwrite, mask_by_index, tuple(figures), threads)
    outcomes = _run_all(subjects, job, workers, scheduler, control)
    done = {subject: outcome for subject, outcome in outcomes.items() if not isinstance(outcome, str)}
    parts = [
        rows.assign(subject=subject.subject, group=subject.group) for subject, (rows, _, _) in done.items()
    ]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["subject", "group"])
    cohort = Cohort(
        table[["subject", "group", *table.columns.drop(["subject", "group"])]],
        summarise_groups(table) if parts else pd.DataFrame(columns=["group"]),
        tuple(subject.subject for subject, outcome in done.items() if outcome.was_current),
        {subject.subject: outcome for subject, outcome in outcomes.items() if isinstance(outcome, str)},
        {subject.subject: outcome.notices for subject, outcome in done.items()},
    )
    if parts:  # a sheet whose paths are all wrong must not cost the last run's tables
        record = {
            "analysis": analysis,
            "folders": {s.subject: folder_name(s.subject) for s in done},
            "failures": cohort.failures,
            "notices": cohort.notices,
        }
        write_folder(
            out / COHORT_RECORD,
            record,
            partial(_write_cohort, kind=kinds[analysis], cohort=cohort, figures=figures),
            overwrite=True,
        )
    return cohort


def _run_all(
    subjects: Sequence[Subject], job: _Job, workers: int, scheduler: str | None, control: Control
) -> dict[Subject, _Done | str]:
    """In the sheet's order, each subject's rows or the reason for its failure."""
    with open_executor(workers, scheduler) as executor:
        futures = {subject: executor.submit(_run_subject, subject, job) for subject in subjects}
        pending = set(futures.values())
        while pending:
            control.check()
            pending = wait(pending, 0.1, FIRST_COMPLETED).not_done
            control.progress(len(futures) - len(pending), len(futures))
    outcomes: dict[Subject, _Done | str] = {}
    for subject, future in futures.items():
        if isinstance(error := future.exception(), BrokenExecutor) and len(subjects) > 1:
            # One process that is killed, as for lack of memory, breaks the pool for all. Alone, it fails alone.
            outcomes |= _run_all(
                [subject], job, workers, scheduler, replace(control, progress=Control.progress)
            )
        else:
            outcomes[subject] = future.result() if error is None else str(error) or type(error).__name__
    return outcomes


def _write_cohort(folder: Path, kind: Kind, cohort: Cohort, figures: Sequence[str]) -> None:
    write_table(folder / "cohort.csv", cohort.table)
    write_table(folder / "summary.csv", cohort.summary)
    for drawing in kind.cohort_drawings(cohort.summary):
        export_as(drawing.draw, folder / drawing.name, figures)
