"""Work off the window's thread, and its results onto the screen in short steps."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from ...core.blocks import Control
from ...core.errors import CancelledError, InputError

POLL = 10  # ms


@dataclass(eq=False)
class Job:
    """What a worker shares with the window, which polls it."""

    outcome: Future = field(default_factory=Future)
    cancel: threading.Event = field(default_factory=threading.Event)
    progress: tuple[int, int] = (0, 0)
    preview: Any = None
    announcement: str = ""

    def run(self, work: Callable[[Control], Any], memory: dict | None) -> None:
        def report(done: int, total: int) -> None:
            self.progress = done, total

        control = Control(
            progress=report,
            preview=partial(setattr, self, "preview"),
            announce=partial(setattr, self, "announcement"),
            cancel=self.cancel,
            memory=memory,
        )
        try:
            self.outcome.set_result(work(control))
        except Exception as error:
            self.outcome.set_exception(error)


class Worker(QObject):
    """Runs one job at a time: a new one cancels the last, whose outcome is dropped.

    `then` may be a generator, which is advanced one step at a time so that the window stays live.
    """

    ticked = Signal(object)  # the job
    failed = Signal(Exception)
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.job: Job | None = None
        self._then: Callable[[Any], object] = lambda outcome: None
        self._steps: Iterator | None = None
        self._timer = QTimer(self)
        self._timer.setInterval(POLL)
        self._timer.timeout.connect(self._poll)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    def start(
        self,
        work: Callable[[Control], Any],
        then: Callable[[Any], object],
        memory: dict | None = None,
        must_finish: bool = False,
    ) -> None:
        """Python waits at its exit for a job that `must_finish`."""
        if self.job:
            self.job.cancel.set()
        self.job, self._then, self._steps = Job(), then, None
        threading.Thread(target=self.job.run, args=(work, memory), daemon=not must_finish).start()
        self._timer.start()
        self.busy_changed.emit(True)

    def hurry(self, seconds: float) -> None:
        """Wait for a job that is quicker than the redraw that would otherwise come first."""
        if self.job and wait([self.job.outcome], seconds).done:
            self._poll()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel.set()
            self._finish()

    def _finish(self) -> None:
        self.job = self._steps = None
        self._timer.stop()
        self.busy_changed.emit(False)

    def _poll(self) -> None:
        if (job := self.job) is None:
            return
        if not job.outcome.done():
            self.ticked.emit(job)
            return
        try:
            if self._steps is None:
                steps = self._then(job.outcome.result())
                if self.job is not job:
                    return
                self._steps = steps if isinstance(steps, Iterator) else iter(())
            next(self._steps)
        except (StopIteration, CancelledError):
            if self.job is job:
                self._finish()
        except Exception as error:
            self._finish()
            self.failed.emit(error)
            if not isinstance(error, InputError | OSError | MemoryError):
                sys.excepthook(type(error), error, error.__traceback__)  # raising in a slot would abort Qt
