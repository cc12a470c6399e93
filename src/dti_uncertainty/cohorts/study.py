"""A sheet with its analysis and its folder: what `batch` runs, and what the window reviews."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from ..analyses import KINDS
from ..core.blocks import Control
from ..core.errors import ExistingResultsError, InputError
from ..core.scan import Scan
from ..saving.analyses import open_tables
from ..saving.folder import check_free, read_record, write_folder
from ..saving.routes import route_to
from ..study.marks import Marks
from .cohort import Cohort, gather_cohort
from .executors import end_if_imported_by_a_worker, run_subjects
from .identity import refuse_another_cohort
from .questions import Questions
from .report import write_cohort
from .reviews import Review, images_digest, read_review, set_reviews_aside, write_review
from .sheet import Subject, read_cohort
from .subjects import (
    Outcome,
    Shown,
    Task,
    folder_name,
    given_marks,
    load_subject,
    saved_outcome,
    show_subject,
    title_of,
)

COHORT_RECORD = "cohort.json"
LOCK = ".batch-lock"
FAILED_BEFORE = "Its analysis failed in the last run. Run the study again to see why."


class Study:
    """A cohort under review. `open_study` gives one.

    A scan goes by its subject or, with visits, by both, as in "007, baseline". Each decision is saved at once,
    and reaches the tables and the report at the next `update` or `run_batch`.

    Attributes
    ----------
    subjects, reviews
        By scan: its row of the sheet, and what was decided about it.
    """

    def __init__(self, sheet: Path, task: Task, questions: Questions) -> None:
        self.sheet, self.questions, self.kind, self.out = sheet, questions, KINDS[task.kind], task.out
        self.subjects = {title_of(row): row for row in read_cohort(sheet, questions.adjust)}
        questions.check(list(self.subjects.values()))
        self.task = task._replace(masked=any(row.mask for row in self.subjects.values()))
        self.record = check_free(self.out / COHORT_RECORD, overwrite=True)
        self._replaces_another = False
        try:
            refuse_another_cohort(sheet, list(self.subjects.values()), self.out, self.record)
        except ExistingResultsError:
            if not task.overwrite:
                raise
            self._replaces_another = True
        if self.record and self.record["analysis"] != task.kind and not task.overwrite:
            raise ExistingResultsError(
                f"{self.out} holds a {self.record['analysis']} batch. Choose another folder, or replace it with "
                "--overwrite."
            )
        self.reviews = self._read_reviews()
        self.outcomes: dict[str, Outcome | str] = {}  # those that are known to be up to date
        self._edits = dict.fromkeys(self.subjects, 0)  # to tell an outcome that a correction has overtaken
        self._figures: dict[str, object] = {}
        self._writing = threading.RLock()

    def _read_reviews(self) -> dict[str, Review]:
        return {title: read_review(self.out, folder_name(row)) for title, row in self.subjects.items()}

    def _subject(self, scan: str) -> Subject:
        if scan not in self.subjects:
            raise InputError(
                f"{self.sheet.name} has no scan {scan!r}. Name one as in {next(iter(self.subjects))!r}."
            )
        return self.subjects[scan]

    # Looking, which changes no file.

    def read(self, scan: str) -> Shown:
        """A scan's images, its marks as they now are, and its analysis if that is up to date."""
        return show_subject(self._subject(scan), self.task)

    def verify(self, scan: str) -> bool:
        """Whether a scan's saved results are up to date. The next `update` then need not read it."""
        edits = self._edits[scan]
        try:
            outcome: Outcome | str | None = saved_outcome(self._subject(scan), self.task)
        except (InputError, OSError) as error:
            outcome = str(error)
        if (
            outcome is None
            and self.record
            and scan in self.record["failed"]
            and not self.reviews[scan].is_corrected
        ):
            outcome = FAILED_BEFORE
        if outcome is not None and scan not in self.outcomes:
            self._note(scan, outcome, edits)
        return outcome is not None

    def _note(self, scan: str, outcome: Outcome | str, edits: int) -> None:
        with self._writing:
            if self._edits[scan] == edits:
                self.outcomes[scan] = outcome

    # Deciding.

    def _decide(self, scan: str, correction: tuple[Scan, Marks] | None = None, **changes: object) -> None:
        with self._writing:
            earlier = read_review(self.out, name := folder_name(self._subject(scan)))
            review = replace(earlier, **changes)  # type: ignore[arg-type]
            write_review(self.out, name, review, correction)
            self.reviews = self.reviews | {scan: review}
            if correction or review.is_corrected != earlier.is_corrected:
                self._edits[scan] += 1
                self.outcomes.pop(scan, None)

    def correct(self, scan: str, marks: Marks, images: Scan | None = None) -> None:
        """Use `marks` in place of all that the sheet gives. `images` is the scan, if it has been read already."""
        subject, replaced = self._subject(scan), ""
        images = images or load_subject(subject)
        with suppress(InputError):  # the sheet's mask may be the fault that is being corrected
            replaced = given_marks(subject, self.task, images).digest
        # A click that stayed would bring back the contours of a slice that was cleared.
        own = replace(marks, protocols={}, at=marks.at if marks.labels is None else None)
        self._decide(scan, (images, own), is_corrected=True, images=images_digest(images), replaced=replaced)

    def revert(self, scan: str) -> None:
        """Delete a scan's correction, and go back to what the sheet gives."""
        self._decide(scan, is_corrected=False, is_checked=False, images="", replaced="")

    def check(self, scan: str, is_checked: bool = True, images: Scan | None = None) -> None:
        """Mark a scan as looked at, or take that back."""
        seen = {"images": images_digest(images)} if images and not self.reviews[scan].is_corrected else {}
        self._decide(scan, None, is_checked=is_checked, **seen)

    def exclude(self, scan: str, reason: str) -> None:
        """Leave a scan out of every table and test. The report gives the reason."""
        if not reason.strip():
            raise InputError(f"Give the reason for excluding {scan}. The report lists it.")
        self._decide(scan, exclusion=" ".join(reason.split()))

    def include(self, scan: str) -> None:
        """Undo `exclude`."""
        self._decide(scan, exclusion="")

    # Running.

    def update(
        self,
        control: Control | None = None,
        scheduler: str | None = None,
        on_tables: Callable[[Cohort], None] = lambda cohort: None,
        in_processes: bool = True,
    ) -> Cohort:
        """Analyse the scans that have changed, and save the cohort's tables and report.

        Parameters
        ----------
        control, scheduler
            As for `run_batch`.
        on_tables
            Called with the cohort as soon as its tables are known, before its figures are drawn.
        in_processes
            Whether several scans may run at once. Each process imports the script that Python was started with.
        """
        end_if_imported_by_a_worker()
        control = control or Control()
        with self._alone():
            if self._replaces_another:
                set_reviews_aside(self.out)
                self._replaces_another = False
            with self._writing:
                outcomes, edits = dict(self.outcomes), dict(self._edits)
            waiting = [row for title, row in self.subjects.items() if title not in outcomes]
            for subject, outcome in run_subjects(waiting, self.task, scheduler, control, in_processes):
                outcomes[title := title_of(subject)] = outcome
                self._note(title, outcome, edits[title])
            with self._writing:
                self.reviews = reviews = self._read_reviews()
            cohort = gather_cohort(
                self.kind,
                {row: outcomes[title] for title, row in self.subjects.items()},
                reviews,
                self.questions,
            )
            on_tables(cohort)
            # A sheet whose paths are all wrong must not cost the last run's tables.
            is_any_done = any(isinstance(outcome, Outcome) for outcome in outcomes.values())
            return self._save(cohort, control) if is_any_done else cohort

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """The system frees the lock of a batch that is killed."""
        self.out.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.out / LOCK).acquire(blocking=False)
        except Timeout:
            raise ExistingResultsError(
                f"Another batch is running in {self.out}. Wait for it, or choose another folder."
            ) from None
        with lock:
            if read_record(self.out / COHORT_RECORD) != self.record:
                raise ExistingResultsError(
                    f"Another batch has changed {self.out} meanwhile. Open it again, or choose another folder."
                )
            yield

    def _save(self, cohort: Cohort, control: Control) -> Cohort:
        done = {title: row for title, row in self.subjects.items() if title not in cohort.failures}
        folders = {title: folder_name(row) for title, row in done.items()}
        if self.kind.pooled and cohort.notices:
            analyses = {title: open_tables(self.out / folders[title]) for title in cohort.notices}
            pooled = self.kind.pooled(analyses, control)
            cohort = replace(cohort, pooled=pooled, tables=cohort.tables | pooled.tables)
        record = {
            "analysis": self.kind.name,
            "sheet": route_to(self.sheet, self.out),
            "folders": folders,
            "groups": {title: row.group for title, row in done.items()},
            "failed": list(cohort.failures),  # without the reasons, which name files
            "settings": asdict(self.task.settings),
            "figures": list(self.task.figures),
            "mask_by_index": self.task.mask_by_index,
            "questions": asdict(self.questions),
        }
        control = replace(control, memory=self._figures)
        write = partial(write_cohort, task=self.task, cohort=cohort, folders=folders, control=control)
        write_folder(self.out / COHORT_RECORD, record, write, overwrite=True)
        self.record = read_record(self.out / COHORT_RECORD)
        return cohort
