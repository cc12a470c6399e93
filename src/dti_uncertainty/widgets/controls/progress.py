"""A job's progress bar and Cancel button."""

import math
import time

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QProgressBar, QWidget

from ..running.jobs import Job, Worker
from .parts import button, row

PROGRESS = 0.25  # s between updates of a bar


def time_left(seconds: float, done: int, remaining: int) -> str:
    """At the pace so far; nothing until that is known."""
    if seconds < 2 or done <= 0 or remaining <= 0:
        return ""
    left = seconds * remaining / done
    return f", {math.ceil(left)} s left" if left < 90 else f", {left / 60:.0f} min left"


class Progress(QWidget):
    """A bar and a Cancel button, which show only for work that takes a moment."""

    cancelling = Signal()
    cancelled = Signal()

    def __init__(self, worker: Worker, instead_of: QWidget | None = None) -> None:
        super().__init__()
        self._bar, self._due, self._other = QProgressBar(), 0.0, instead_of
        self.cancel = button("Cancel", "Stop the work. Earlier results, paint and points stay.", self._cancel)
        self._worker, self._first = worker, (0.0, 0)  # the time and count from which the pace is taken
        row(self._bar, self.cancel, inside=self)
        self.hide()
        worker.ticked.connect(self._show)
        worker.busy_changed.connect(self._reset)

    def _cancel(self) -> None:
        self.cancelling.emit()
        self._worker.cancel()
        self.cancelled.emit()

    def _reset(self) -> None:
        self._due, self._first = time.perf_counter() + PROGRESS, (0.0, 0)
        self._swap_in(False)

    def _swap_in(self, shown: bool) -> None:
        if self._other is not None:
            self._other.setVisible(not shown)
        self.setVisible(shown)

    def _show(self, job: Job) -> None:
        if time.perf_counter() > self._due:
            self._due = time.perf_counter() + PROGRESS
            done, total = job.progress
            if not 0 < self._first[1] <= done:  # the first report, or a new stage's
                self._first = time.perf_counter(), done
            self._bar.setValue(100 * done // max(total, 1))
            self._bar.setFormat(
                "%p%" + time_left(time.perf_counter() - self._first[0], done - self._first[1], total - done)
            )
            self._swap_in(True)
