"""The ways into a study: from its sheet, or from the folder that a batch left."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..analyses import KINDS, batch_kinds
from ..core.blocks import Control
from ..core.errors import InputError
from ..core.settings import Settings
from ..io.names import absolute
from ..saving.analyses import RECORD
from ..saving.folder import read_record
from ..saving.migration import Record
from ..saving.results import INPUTS
from ..saving.routes import follow, route_to
from ..study.mark_files import read_marks
from ..study.marks import Marks
from ..study.protocol_files import with_protocol_files
from .cohort import Cohort
from .questions import Questions
from .sheet import read_cohort
from .study import COHORT_RECORD, Study
from .subjects import Task, title_of


def run_batch(
    sheet: str | Path,
    analysis: str,
    out: str | Path,
    settings: Settings | None = None,
    *,
    primary: str = "",
    adjust: Sequence[str] = (),
    title: str = "",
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
        A CSV file or an Excel workbook with the columns subject and scan and, as needed, mask, landmarks, points, frames, group
        and visit. Its paths are relative to it.
    analysis
        The name of the command to run, such as "bootstrap" or "heart".
    out
        The folder for the cohort's tables and report, with a folder for each scan in it.
    settings
        Those of the analysis.
    primary
        The endpoint that was chosen beforehand, such as "md" or "abs_e2a:septum". It comes first in the report,
        and is not corrected for the other tests.
    adjust
        Columns of the sheet, such as ["age", "sex"]. Groups are compared at equal values of them.
    title
        The heading of the cohort's report.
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
        A subject that fails is named in its `failures`, and the others go on. Corrections and exclusions
        that were made in the window, or through `open_study`, are applied.

    Notes
    -----
    Groups and their changes are compared by Welch's test and visits by a paired t test, with Holm's correction over the places.

    Examples
    --------
    >>> cohort = dti.run_batch("sheet.csv", "heart", "cohort")  # doctest: +SKIP
    >>> cohort.tables["groups"].query("p_holm < 0.05")  # doctest: +SKIP
    """
    task = new_task(analysis, out, settings)._replace(
        overwrite=overwrite, mask_by_index=mask_by_index, figures=tuple(figures)
    )
    return Study(absolute(sheet), task, Questions.of(primary, adjust, title)).update(control, scheduler)


def new_task(analysis: str, out: str | Path, settings: Settings | None, shared: Marks | None = None) -> Task:
    if analysis not in (kinds := batch_kinds()):
        raise InputError(f"{analysis!r} is no analysis of a scan. Choose one of {', '.join(kinds)}.")
    shared, settings = with_protocol_files(
        Marks() if shared is None else shared, settings or kinds[analysis].settings()
    )
    return Task(analysis, settings, shared, False, absolute(out), False, False, ("svg",), None)


def open_study(folder: str | Path, sheet: str | Path | None = None) -> Study:
    """Open the folder of a batch, to check, correct or exclude its scans.

    Parameters
    ----------
    folder
        What `run_batch` wrote.
    sheet
        The cohort's sheet, if it has moved away from the folder.

    Returns
    -------
    Study
        It has the batch's settings. Its methods are `read`, `correct`, `revert`, `check`, `exclude`, `include`
        and `update`.

    Examples
    --------
    >>> study = dti.open_study("cohort")  # doctest: +SKIP
    >>> marks = study.read("007").marks  # doctest: +SKIP
    >>> study.correct("007", dataclasses.replace(marks, decisions={(1, 12): True}))  # doctest: +SKIP
    >>> study.exclude("008", "arrhythmia")  # doctest: +SKIP
    >>> cohort = study.update()  # doctest: +SKIP
    """
    out = absolute(folder)
    if (record := read_record(out / COHORT_RECORD)) is None:
        raise InputError(f"{out} is not the folder of a batch. Choose one that holds {COHORT_RECORD}.")
    # Older batches left their settings only with each scan, and protocols from files are always kept there.
    first = next(
        (path for name in record["folders"].values() if (path := out / name / RECORD).exists()), None
    )
    saved, kind = ((first and read_record(first)) or {}) | record, KINDS[record["analysis"]]
    shared = read_marks(sorted(first.with_name(INPUTS).glob("*.b")) if first else [])
    task = Task(
        kind=kind.name,
        settings=kind.settings(**saved.get("settings", {})),
        shared=shared,
        masked=False,
        out=out,
        overwrite=False,
        mask_by_index=saved.get("mask_by_index", False),
        figures=tuple(saved.get("figures", ["svg"])),
        threads=None,
    )
    questions = Questions.of(**record.get("questions", {}))
    return Study(absolute(sheet) if sheet else _find_sheet(out, record), task, questions)


def _find_sheet(out: Path, record: Record) -> Path:
    """A route may fit several files, so the scans that they list decide."""
    for path in follow(record["sheet"] or "", out):
        with suppress(InputError):
            if record["folders"].keys() & set(map(title_of, read_cohort(path))):
                return path
    raise InputError(
        f"The sheet of {out.name} is no longer where it was, or cannot be read. Open the sheet, and then choose "
        "this folder for its results."
    )


def results_of(sheet: Path) -> Path | None:
    """The folder beside a sheet into which it was last run."""
    found = []
    for path in sheet.parent.glob(f"*/{COHORT_RECORD}"):
        with suppress(InputError, OSError):
            if (record := read_record(path)) and record["sheet"] == route_to(sheet, path.parent):
                found.append(path)
    return max(found, key=lambda path: path.stat().st_mtime).parent if found else None
