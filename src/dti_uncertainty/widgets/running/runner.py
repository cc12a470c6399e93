"""Runs one kind of analysis off the window's thread, and records it in the session."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd
from qtpy.QtCore import QObject

from ...analyses import fit
from ...core.blocks import Control
from ...core.scan import Scan
from ...core.settings import Settings
from ...figures.tables import readable
from ...study.analysis import Analysis
from ...study.marks import Marks
from ...study.running import prepared_scan
from ...viewer import warm_up
from ...viewer.closed_scans import FinishedRun
from ...viewer.offers import Offer, offers_of
from ...viewer.session import Session
from .jobs import Worker

Analyse = Callable[[Scan, Marks, Settings, Control], Analysis]


class Outcome(NamedTuple):
    """An analysis, with all that can be made ready for the screen off the window's thread."""

    analysis: Analysis
    offers: list[Offer]
    table: pd.DataFrame | None  # a panel whose table holds no estimates fills it itself


class Runner(Worker):
    """`show` puts an outcome on the screen in steps, and `caption` gives the legend's words for its maps."""

    def __init__(
        self,
        parent: QObject,
        session: Session,
        kind: str,
        show: Callable[[Outcome], Iterator],
        caption: Callable[[Analysis], str],
    ) -> None:
        super().__init__(parent)
        self.session, self.kind, self._show, self._caption = session, kind, show, caption
        self.remembered: FinishedRun | None = None  # the run whose work is in the session's memory
        self.began: float | None = None  # when the present run had its kernels, and could start
        self._memory_lock = threading.Lock()  # a cancelled run may not have stopped yet
        self.busy_changed.connect(self._on_busy)

    def analyse(self, analyse: Analyse, scan: Scan, marks: Marks, is_following: bool) -> None:
        """`marks` are those of the session's that the analysis uses."""
        asked, settings, self.began = self.session.marks, self.session.settings[self.kind], None

        def work(control: Control) -> Outcome:
            warm_up.wait_for(self.kind, control)
            with self._memory_lock:
                self.began = time.perf_counter()
                return self._make_ready(analyse(scan, marks, settings, control), control)

        def then(outcome: Outcome) -> Iterator:
            self.session.runs[self.kind] = self.remembered = FinishedRun(outcome.analysis, asked, settings)
            return self._show(outcome)

        if is_following:
            self.session.following.add(self.kind)
        else:
            self.session.following.discard(self.kind)
        self.start(work, then, self.session.memory[self.kind])

    def show_again(self, analysis: Analysis) -> None:
        def work(control: Control) -> Outcome:
            warm_up.wait_for(fit.KIND.name, control)
            return self._make_ready(analysis, control)

        self.session.following.discard(self.kind)
        self.start(work, self._show)

    def _make_ready(self, analysis: Analysis, control: Control) -> Outcome:
        kind = analysis.definition
        prepared = prepared_scan(kind, analysis.scan, analysis.marks, analysis.settings, control)
        offers = offers_of(analysis, prepared, self._caption(analysis))
        table = analysis.tables[kind.table]
        return Outcome(analysis, offers, readable(table) if "estimate" in table else None)

    def _on_busy(self, is_busy: bool) -> None:
        if is_busy:
            self.session.running.add(self.kind)
        else:
            self.session.running.discard(self.kind)
            self.session.following.discard(self.kind)
