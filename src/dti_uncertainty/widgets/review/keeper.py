"""Keeps a study's folder up with the user, off the window's thread."""

import threading
from collections.abc import Callable, Collection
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

LONGEST_HOLD = 2.0  # seconds
SOON, LATER = 0.3, 3.0  # seconds of quiet before an update: after a correction, and after a mere check


def _read(study: Study, scan: str, written: Future) -> Shown:
    wait([written])
    shown = study.read(scan)
    mean_image(shown.scan)
    return shown


class _Overtaken(threading.Event):
    """Set when a later edit makes an update needless. The update looks at it often, and is held there for the window."""

    def __init__(self, is_calm: threading.Event) -> None:
        super().__init__()
        self._is_calm = is_calm

    def is_set(self) -> bool:
        if not self._is_calm.wait(LONGEST_HOLD):
            self._is_calm.set()
        return super().is_set()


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
    opened, ran = Signal(), Signal()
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
        self._wanted: Collection[str] = ()
        self._turn = threading.Lock()  # at the study's results
        self._is_calm = threading.Event()
        self._is_calm.set()
        self._overtaken = _Overtaken(self._is_calm)
        self._gathered.connect(self._take_tables)
        self.runner.busy_changed.connect(self._drop_finished)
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
            self.waiting = set() if self.study.record and not and_run else set(self.study.subjects)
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
        self.runner.start(lambda control: self._update(study, control), lambda cohort: self.ran.emit())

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
            self.quality = cohort.tables["quality"]
            self._drop_finished()
            self.changed.emit()

    def _drop_finished(self) -> None:
        """From those that wait. A correction that is not yet written has not yet put its scan out of date."""
        if self.study and self._written.done() and (finished := self.waiting & self.study.outcomes.keys()):
            self.waiting = self.waiting - finished
            for scan in finished:
                self._ahead.pop(scan, None)
            self.analysed.emit(finished)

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
        if corrected or not self.waiting:  # a check must not cost a correction its analysis
            self._overtaken.set()
        self._overtaken = overtaken = _Overtaken(self._is_calm)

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

    def read(self, scan: str) -> "Future[Shown]":
        if scan not in self._ahead and self.study:
            self._ahead[scan] = self._reader.submit(_read, self.study, scan, self._written)
        return self._ahead[scan]

    def give_way(self, wanted: Collection[str]) -> None:
        """Hold the update, which shares Python's lock with the window. Only the `wanted` scans stay in memory."""
        self._is_calm.clear()
        self._wanted = wanted
        for scan in self._ahead.keys() - set(wanted):
            self._ahead.pop(scan).cancel()

    def go_on(self) -> None:
        """Once the window has drawn a scan: read its neighbours ahead, and let the update go on."""
        self._is_calm.set()
        for scan in self._wanted:
            self.read(scan)

    def shut_down(self) -> None:
        self.runner.cancel()
        self.verifier.cancel()
        self._ahead, self._wanted = {}, ()
