"""Keeps a study's folder up with the user, off the window's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd
from qtpy.QtCore import QObject, Signal

from ...cohorts.cohort import Cohort
from ...cohorts.study import Study
from ...cohorts.subjects import Shown
from ...core.blocks import Control
from ...core.errors import InputError
from ...io.text.tables import read_table
from ...viewer import warm_up
from ...viewer.styles import mean_image
from ..running.jobs import Worker

SOON, LATER = 0.3, 3.0  # seconds of quiet before an update: after a correction, and after a mere check


class Keeper(QObject):
    """Decisions are saved at once and in order. The tables and the report follow, even if the window closes.

    Attributes
    ----------
    quality
        The table of quality, as it was last worked out.
    waiting
        The scans whose results are known not to be up to date.
    """

    changed = Signal()  # any of these, or a review
    opened = Signal()  # another study, or the same after a run
    analysed = Signal(set)  # the scans that were waiting
    failed = Signal(Exception)
    _gathered = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.study: Study | None = None
        self.quality: pd.DataFrame | None = None
        self.waiting: set[str] = set()
        self.runner, self.updater, self.verifier = Worker(self), Worker(self), Worker(self)
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._written: Future = self._writer.submit(int)
        self._ahead: dict[str, Future[Shown]] = {}
        self._turn = threading.Lock()  # at the study's results
        self._overtaken = threading.Event()
        self._gathered.connect(self._take_tables)
        for worker in (self.runner, self.updater):
            worker.failed.connect(self.failed)
            worker.busy_changed.connect(self.changed)

    # Opening and running.

    def open(self, make: Callable[[], Study], and_run: bool = False) -> None:
        """An update that is under way ends first, unless the run replaces it."""
        self.verifier.cancel()
        if and_run:
            self._overtaken.set()
        written, updating = self._written, self.updater.job

        def work(control: Control) -> tuple[Study, pd.DataFrame | None]:
            wait([written, *([updating.outcome] if updating else [])])
            with self._turn:
                study, quality = make(), None
            with suppress(InputError):
                quality = read_table(study.out / "quality.csv")
            return study, quality

        def then(found: tuple[Study, pd.DataFrame | None]) -> None:
            (self.study, self.quality), self._ahead = found, {}
            self.waiting = set() if self.study.record else set(self.study.subjects)
            self.opened.emit()
            (self._run if and_run else self._verify)(self.study)

        self.runner.start(work, then)

    def _verify(self, study: Study) -> None:
        def work(control: Control) -> None:
            for scan in study.subjects if study.record else ():
                control.check()
                if scan not in study.outcomes and not study.verify(scan) and study is self.study:
                    self.waiting = self.waiting | {scan}

        self.verifier.start(work, lambda nothing: self.changed.emit())

    def _run(self, study: Study) -> None:
        self.runner.start(lambda control: self._update(study, control), lambda cohort: self.opened.emit())

    def _update(self, study: Study, control: Control) -> Cohort:
        warm_up.wait_for(study.kind.name, control)
        with self._turn:
            # A process would run the script that opened napari once more, and so open another window.
            return study.update(control, on_tables=partial(self._hand_over, study), in_processes=False)

    def _hand_over(self, study: Study, cohort: Cohort) -> None:
        with suppress(RuntimeError):  # the window has closed
            self._gathered.emit(study, cohort)

    def _take_tables(self, study: Study, cohort: Cohort) -> None:
        if study is self.study:
            earlier, self.quality = self.waiting, cohort.tables["quality"]
            self.waiting = study.subjects.keys() - study.outcomes.keys()
            for scan in earlier - self.waiting:
                self._ahead.pop(scan, None)
            self.analysed.emit(earlier - self.waiting)
            self.changed.emit()

    # Deciding.

    def decide(self, action: Callable[[Study], Any], corrected: str = "", quiet: float = SOON) -> None:
        """`corrected` is the scan whose marks the action changes."""
        if (study := self.study) is None:
            return
        if corrected:
            self._ahead.pop(corrected, None)
            self.waiting = self.waiting | {corrected}
        self._written = written = self._writer.submit(action, study)
        written.add_done_callback(self._on_written)
        self._overtaken.set()
        self._overtaken = overtaken = threading.Event()

        def work(control: Control) -> None:
            wait([written])
            # One thread leaves a core to the window, and still runs when Python is exiting.
            if not overtaken.wait(quiet) and (study.record or study.outcomes):
                self._update(study, Control(threads=1, cancel=overtaken))

        self.updater.start(work, lambda nothing: None, must_finish=True)

    def _on_written(self, written: Future) -> None:
        with suppress(RuntimeError):  # the window has closed
            if error := written.exception():
                self.failed.emit(InputError(f"That could not be kept. {error}"))
            self.changed.emit()

    # Reading.

    def read(self, scan: str, *ahead: str) -> "Future[Shown]":
        """Only these scans stay in memory."""
        study, written, known = self.study, self._written, self._ahead

        def read_one(title: str) -> Shown:
            wait([written])
            shown = study.read(title)  # type: ignore[union-attr]
            mean_image(shown.scan)
            return shown

        for title in known.keys() - {scan, *ahead}:
            known[title].cancel()
        self._ahead = {
            title: known.get(title) or self._reader.submit(read_one, title) for title in (scan, *ahead)
        }
        return self._ahead[scan]

    def shut_down(self) -> None:
        self.runner.cancel()
        self.verifier.cancel()
        self._ahead = {}

    def read_ahead(self) -> list[str]:
        return list(self._ahead)
