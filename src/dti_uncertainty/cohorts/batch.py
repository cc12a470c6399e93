"""A cohort sheet, run subject by subject on this machine's cores or on a Dask cluster."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..analyses import batch_kinds
from ..core.blocks import Control, usable_cores
from ..core.errors import ExistingResultsError, InputError
from ..core.settings import Settings
from ..io.names import absolute
from ..saving.analyses import open_tables
from ..saving.folder import check_free, write_folder
from ..saving.routes import route_to
from ..study.marks import Marks
from ..study.protocol_files import with_protocol_files
from .cohort import Cohort, gather_cohort
from .executors import most_processes, open_executor
from .identity import refuse_another_cohort
from .report import write_cohort
from .sheet import Subject, read_cohort
from .subjects import Outcome, Task, folder_name, run_subject, title_of

COHORT_RECORD = "cohort.json"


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
    """Analyse each subject whose inputs or settings changed, then test the groups and the visits.

    It starts processes, so a script must call it under ``if __name__ == "__main__":``.

    Parameters
    ----------
    sheet
        A CSV file with the columns subject and scan and, as needed, mask, landmarks, points, frames, group
        and visit. Its paths are relative to it.
    analysis
        The name of the command to run, such as "bootstrap" or "heart".
    out
        The folder for the cohort's tables and report, with a folder for each scan in it.
    settings
        Those of the analysis.
    scheduler
        A Dask scheduler's address. Its workers must see the same files at the same paths.
    overwrite
        Whether to replace the results of another sheet or another analysis.
    mask_by_index
        Whether to ignore the header of a mask that has its scan's shape.
    figures
        The figures' formats: "svg", "pdf" or "png".
    control
        Threads, progress and cancel.

    Returns
    -------
    Cohort
        A subject that fails is named in its `failures`, and the others go on.

    Notes
    -----
    Groups are compared by Welch's test and visits by a paired t test, with Holm's correction over the places.

    Examples
    --------
    >>> cohort = dti.run_batch("sheet.csv", "heart", "cohort")  # doctest: +SKIP
    >>> cohort.tables["groups"].query("p_holm < 0.05")  # doctest: +SKIP
    """
    if analysis not in (kinds := batch_kinds()):
        raise InputError(f"{analysis!r} is no analysis of a scan. Choose one of {', '.join(kinds)}.")
    sheet, out, control, kind = absolute(sheet), absolute(out), control or Control(), kinds[analysis]
    subjects = read_cohort(sheet)
    shared, settings = with_protocol_files(Marks(), settings or kind.settings())
    earlier = check_free(out / COHORT_RECORD, overwrite=True)
    if not overwrite:
        if earlier and earlier["analysis"] != analysis:
            raise ExistingResultsError(
                f"{out} holds a {earlier['analysis']} batch. Choose another folder, or replace it with --overwrite."
            )
        refuse_another_cohort(sheet, subjects, out, earlier)
    cores = control.threads or usable_cores()
    workers = min(most_processes(cores), len(subjects))
    task = Task(
        kind=analysis,
        settings=settings,
        shared=shared,
        masked=any(subject.mask for subject in subjects),
        out=out,
        overwrite=overwrite,
        mask_by_index=mask_by_index,
        figures=tuple(figures),
        threads=control.threads if scheduler else cores // workers,
    )
    outcomes = _run_all(subjects, task, workers, scheduler, control)
    cohort = gather_cohort(kind, outcomes)
    done = [subject for subject in subjects if title_of(subject) not in cohort.failures]
    if done and kind.pooled:
        analyses = {title_of(subject): open_tables(out / folder_name(subject)) for subject in done}
        pooled = kind.pooled(analyses, control)
        cohort = replace(cohort, pooled=pooled, tables=cohort.tables | pooled.tables)
    if done:  # a sheet whose paths are all wrong must not cost the last run's tables
        folders = {title_of(subject): folder_name(subject) for subject in done}
        record = {
            "analysis": analysis,
            "sheet": route_to(sheet, out),
            "folders": folders,
            "groups": {title_of(subject): subject.group for subject in done},
            "failed": list(cohort.failures),  # without the reasons, which name files
        }
        write = partial(
            write_cohort,
            out=out,
            kind=kind,
            settings=settings,
            cohort=cohort,
            folders=folders,
            formats=figures,
        )
        write_folder(out / COHORT_RECORD, record, write, overwrite or earlier is not None)
    return cohort


def _run_all(
    subjects: Sequence[Subject], task: Task, workers: int, scheduler: str | None, control: Control
) -> dict[Subject, Outcome | str]:
    """In the sheet's order, each subject's results or the reason for its failure."""
    with open_executor(workers, scheduler) as (executor, check_executor):
        futures = {subject: executor.submit(run_subject, subject, task) for subject in subjects}
        pending = set(futures.values())
        while pending:
            control.check()
            pending = wait(pending, 0.1, FIRST_COMPLETED).not_done
            check_executor()
            control.progress(len(futures) - len(pending), len(futures))
    outcomes: dict[Subject, Outcome | str] = {}
    for subject, future in futures.items():
        if future.cancelled():
            outcomes[subject] = "The cluster cancelled it. Run the batch again."
        elif isinstance(error := future.exception(), BrokenExecutor) and len(subjects) > 1:
            # One process that is killed, as for lack of memory, breaks the pool for all. Alone, it fails alone.
            outcomes |= _run_all(
                [subject], task, workers, scheduler, replace(control, progress=Control.progress)
            )
        else:
            outcomes[subject] = future.result() if error is None else str(error) or type(error).__name__
    return outcomes
