"""A job's progress bar and Cancel button."""

import time

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QProgressBar, QWidget

from .jobs import Job, Worker
from .parts import button, row

PROGRESS = 0.25  # s between updates of a bar


class Progress(QWidget):
    """A bar and a Cancel button, which show only for work that takes a moment."""

    cancelled = Signal()

    def __init__(self, worker: Worker, instead_of: QWidget | None = None) -> None:
        super().__init__()
        self._bar, self._due, self._other = QProgressBar(), 0.0, instead_of
        self.cancel = button("Cancel", "Stop the work. Earlier results, paint and points stay.", self._cancel)
        self._worker = worker
        row(self._bar, self.cancel, inside=self)
        self.hide()
        worker.ticked.connect(self._show)
        worker.busy_changed.connect(self._reset)

    def _cancel(self) -> None:
        self._worker.cancel()
        self.cancelled.emit()

    def _reset(self) -> None:
        self._due = time.perf_counter() + PROGRESS
        self._take_turn(False)

    def _take_turn(self, shown: bool) -> None:
        if self._other is not None:
            self._other.setVisible(not shown)
        self.setVisible(shown)

    def _show(self, job: Job) -> None:
        if time.perf_counter() > self._due:
            self._due = time.perf_counter() + PROGRESS
            self._bar.setValue(100 * job.progress[0] // max(job.progress[1], 1))
            self._take_turn(True)
