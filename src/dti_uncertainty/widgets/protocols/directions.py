"""The Directions tab: the search's map and protocols, of which a click makes one the candidate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...analyses.search import KIND, wanted_facts, with_tolerance
from ...core.blocks import Control
from ...core.directions import DIRECTIONS
from ...core.errors import InputError
from ...figures.protocols.tables import protocol_cells
from ...protocols.protocol import as_typed, directions_in, to_scanner
from ...protocols.settings import SearchSettings
from ...study.analysis import Analysis
from ...study.marks import Marks
from ...study.running import run
from ...viewer import warm_up
from ...viewer.closed_scans import FinishedRun
from ...viewer.session import Session
from ..controls.parts import Message, column
from ..controls.plot import Plot
from ..controls.progress import Progress
from ..controls.status import in_the_forms_words
from ..controls.table import Table
from ..running.jobs import Worker
from ..saving import Saving

SNAP = np.cos(np.radians(3))  # a click this near the best direction, an axis or a diagonal picks that
TABLE_HEIGHT = 148  # px: the heading, five protocols and a scroll bar


def shared_settings(settings: Any) -> dict[str, Any]:
    """Those that the bias and the search both have."""
    return {item.name: getattr(settings, item.name) for item in fields(SearchSettings)}


class DirectionsView(QWidget):
    """It searches by itself while it is on show, with the settings of the bias. `chosen` gives new ones."""

    chosen = Signal(dict)

    def __init__(self, session: Session, marks_to_use: Callable[[Marks], Marks]) -> None:
        super().__init__()
        self.session, self._marks_to_use, self.worker = session, marks_to_use, Worker(self)
        self.plot = Plot(
            session,
            "The worst label's bias for each single direction. Click one to make it the candidate.",
            "Paint or load a mask, and the best directions for its labels appear here.",
        )
        self.table = Table(
            "Protocols with the averages that match the reference's precision. Click one to try it."
        )
        self.message, self.progress = Message(), Progress(self.worker)
        self.saving = Saving(self, session, KIND.name, self._to_save, lambda: self.plot.drawing)
        self._asked: tuple = ()  # what the last search was started with
        self._shown: tuple = ()
        self.table.setFixedHeight(TABLE_HEIGHT)
        column(self.progress, self.message, self.plot, self.table, inside=self, stretch=self.plot)
        self.plot.clicked.connect(self._on_map)
        self.table.clicked.connect(self._on_row)
        self.worker.failed.connect(lambda error: self.message.say(error=str(error)))
        self.saving.worker.busy_changed.connect(self.follow)

    @property
    def search(self) -> Analysis | None:
        finished = self.session.runs.get(KIND.name)
        return finished.analysis if finished else None

    def _to_save(self) -> Callable[[], Analysis]:
        search = self.session.runs[KIND.name].analysis
        return lambda: search

    def showEvent(self, event: Any) -> None:
        self.follow()

    def follow(self) -> None:
        """Catch up with the session's marks and settings. A new tolerance needs no new search."""
        session = self.session
        if not self.isVisible():
            return
        session.settings[KIND.name] = settings = SearchSettings(**shared_settings(session.settings["bias"]))
        if session.scan is None or session.marks.labels is None:
            session.runs.pop(KIND.name, None)
            self.worker.cancel()
            self._asked = ()
        elif (found := session.runs.get(KIND.name)) and found.settings.tolerance != settings.tolerance:  # type: ignore[attr-defined]
            rejudged = with_tolerance(found.analysis, settings.tolerance)
            asked = replace(found.settings, tolerance=settings.tolerance)  # type: ignore[call-arg]
            session.runs[KIND.name] = FinishedRun(rejudged, found.marks, asked)
        is_current = self.search is not None and not session.is_out_of_date(KIND.name)
        if self.search and is_current:
            self.worker.cancel()
            self.message.say(*(in_the_forms_words(line, settings) for line in wanted_facts(self.search)))
            self._asked = ()
        elif session.marks.labels is not None:
            self._start(settings)
        for view in (self.plot, self.table):
            view.setEnabled(is_current or self.search is None)
        self.saving.allow(is_current)
        self._show()

    def _start(self, settings: SearchSettings) -> None:
        scan, marks = self.session.scan, self.session.marks
        if scan is None or self._asked == (asked := (scan, marks, replace(settings, tolerance=1))):
            return
        self._asked, used = asked, self._marks_to_use(marks)

        def work(control: Control) -> Analysis:
            warm_up.wait_for("bias", control)
            return run(KIND, scan, used, settings, control)

        def then(search: Analysis) -> None:
            if scan is self.session.scan:
                self.session.runs[KIND.name] = FinishedRun(search, marks, settings)
                self.follow()

        self.message.say("Searching…")
        self.worker.start(work, then, self.session.memory[KIND.name])

    def _show(self) -> None:
        search, bias = self.search, self.session.settings["bias"]
        if self._shown == (shown := (search, bias.direction, bias.frame)):
            return
        self._shown = shown
        self.table.fill(None if search is None else protocol_cells(search.tables["protocols"]))
        if search is None:
            self.plot.draw(None)
            return
        from ...figures.protocols.directions import draw_directions

        candidate = None
        with suppress(InputError):  # a file, or text that is still being typed
            candidate = to_scanner(directions_in(bias.direction), bias.frame, search.scan.affine)
        table, tolerance = search.tables["directions"], search.settings.tolerance
        self.plot.draw(partial(draw_directions, table=table, tolerance=tolerance, candidate=candidate))

    def _on_map(self, across: float, up: float) -> None:
        from ...figures.protocols.directions import from_map

        if (search := self.search) is None or (direction := from_map(across, up)) is None:
            return
        best = search.tables["directions"].loc[0, ["x", "y", "z"]].tolist()
        marked = np.array([best, *DIRECTIONS["orthogonal"], *DIRECTIONS["tetrahedral"]])
        nearness = abs(marked @ direction) / np.linalg.norm(marked, axis=1)
        self._choose(search, (marked[nearness.argmax()] if nearness.max() > SNAP else direction)[None])

    def _on_row(self, index: Any) -> None:
        if search := self.search:
            protocol = search.tables["protocols"].iloc[index.row()]
            self._choose(search, np.array(directions_in(protocol.directions)), averages=protocol.averages)

    def _choose(self, search: Analysis, directions: np.ndarray, **more: str) -> None:
        self.chosen.emit(
            {
                "direction": as_typed(directions, search.settings.frame, search.scan.affine),
                "prespecified": False,
                **more,
            }
        )
