"""Makes a panel's results follow the brush, for as long as that is quick."""

import time
from collections.abc import Callable

import numpy as np
from qtpy.QtCore import QObject, Signal

from .jobs import Job
from .runner import Runner

PATIENCE = 5.0  # s; the count of voxels cannot foresee slow settings


class Follower(QObject):
    """After an edit of the mask it asks for a run, unless more than `most_voxels` would be computed or dropped."""

    gave_up = Signal()

    def __init__(self, runner: Runner, most_voxels: int, run: Callable[[], None]) -> None:
        super().__init__(runner)
        self.runner, self.most_voxels, self._run = runner, most_voxels, run
        self._is_behind = False  # there was an edit during the present run
        self._slow_settings: object = None
        runner.ticked.connect(self._on_tick)
        runner.busy_changed.connect(self._on_busy)

    def on_edit(self) -> None:
        """A run in progress may finish first, so that its work is not lost."""
        session, kind = self.runner.session, self.runner.kind
        self._is_behind = self.runner.job is not None
        if self._is_behind or session.settings[kind] == self._slow_settings:
            return
        if (kind not in session.runs or session.is_out_of_date(kind)) and self._voxels() <= self.most_voxels:
            self._run()

    def stop(self) -> None:
        """Forget the edits that wait."""
        self._is_behind = False

    def reset(self) -> None:
        """For another scan."""
        self._is_behind, self._slow_settings, self.runner.remembered = False, None, None

    def _voxels(self) -> int:
        """Those to compute, and those whose results would go: a stray stroke in another layer must cost no long run."""
        session, kind = self.runner.session, self.runner.kind
        run, settings = session.runs.get(kind), session.settings[kind]
        now = np.False_ if session.marks.labels is None else session.marks.labels > 0
        then = np.False_ if run is None or run.marks.labels is None else run.marks.labels > 0
        is_reusable = (
            run is not None
            and self.runner.remembered is not None
            and run.analysis is self.runner.remembered.analysis
            and run.settings == settings
            and not (settings.align or settings.reject)  # these depend on the whole mask
        )
        return int(np.count_nonzero(now ^ then if is_reusable else now | then))

    def _on_tick(self, job: Job) -> None:
        runner = self.runner
        if (
            runner.kind in runner.session.following
            and runner.began
            and time.perf_counter() - runner.began > PATIENCE
        ):
            self._slow_settings, self._is_behind = runner.session.settings[runner.kind], False
            runner.cancel()
            self.gave_up.emit()

    def _on_busy(self, is_busy: bool) -> None:
        if is_busy and self.runner.kind not in self.runner.session.following:
            self._slow_settings = None  # after a whole run, a stroke adds little
        if not is_busy and self._is_behind:
            self.on_edit()
