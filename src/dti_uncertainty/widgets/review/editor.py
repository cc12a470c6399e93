"""A study's scan on the canvas, with the tools that correct it."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from ...cohorts.study import Study
from ...cohorts.subjects import Shown
from ...core.scan import Scan
from ...study.analysis import Analysis
from ...study.marks import Marks
from ...viewer.offers import offers_of
from ...viewer.session import Session
from ...viewer.tags import Role
from ..controls.map_chooser import MapChooser
from ..controls.parts import button, column, row
from ..heart.frames import FramesView
from ..heart.wall import WallRow
from ..masks import MaskRow
from ..running.jobs import Worker
from .keeper import Keeper

REDRAW = 50  # ms, in which the canvas is drawn
OWNER = "study"  # of the maps' layers, in place of a kind of analysis


def _correct(title: str, marks: Marks, scan: Scan, study: Study) -> None:
    study.correct(title, marks, scan)


class Editor(QWidget):
    """Whatever changes the marks of the scan on show becomes its correction.

    Attributes
    ----------
    title, shown
        The scan that was asked for, and what was read of it. It is None while another is on the canvas.
    problem
        Why the scan or its marks could not be read.
    """

    changed = Signal()

    def __init__(self, session: Session, keeper: Keeper) -> None:
        super().__init__()
        self.session, self.keeper, self.title, self.problem = session, keeper, "", ""
        self.shown: Shown | None = None
        self._kept = Marks()  # those on the canvas, when they were last saved or opened
        self.reader, self.maps = Worker(self), MapChooser(session, OWNER)
        self.frames = FramesView(session, self.maps)
        self.wall_row, self.mask_row = (
            WallRow(session, takes_saved_walls=False),
            MaskRow(session, offer_tissue=False),
        )
        self.insertions = button(
            "Mark RV insertions",
            "Click the anterior one, then the inferior one. To move one, drag it.",
            self._mark,
        )
        column(self.wall_row, self.mask_row, row(self.insertions, self.maps, stretch=self.maps), inside=self)
        self._soon = QTimer(self)  # one edit changes the mask and the contours in turn
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.keep)
        self._drawn = QTimer(self)
        self._drawn.setSingleShot(True)
        self._drawn.timeout.connect(keeper.go_on)
        self.reader.failed.connect(self._on_unreadable)
        self.wall_row.changed.connect(self.changed)
        keeper.analysed.connect(self._on_analysed)
        session.marks_changed.connect(self._on_marks)
        session.scan_closing.connect(self._leave)

    def shut_down(self) -> None:
        self.close_scan()
        self.wall_row.shut_down()

    @property
    def is_heart(self) -> bool:
        return bool(
            self.keeper.study and any(given.name == "contours" for given in self.keeper.study.kind.inputs)
        )

    # Showing.

    def open(self, title: str, *ahead: str) -> None:
        self.keep()
        self._drawn.stop()
        self.keeper.give_way([title, *ahead])
        self.title, self.problem, reading = title, "", self.keeper.read(title)
        self._leave()
        self.reader.start(lambda control: reading.result(), self._show)
        self.reader.hurry(0.02)
        self.changed.emit()

    def _show(self, shown: Shown) -> None:
        if (study := self.keeper.study) is None:
            return
        settings = self.session.settings[study.kind.name]
        analysis = shown.analysis
        self.session.turn_to(shown.scan, shown.marks, analysis.maps.get("aligned") if analysis else None)
        self.session.change_settings(study.kind.name, settings)
        self.shown, self._kept, self.problem = shown, self.session.marks, shown.problem
        for tool in (self.wall_row, self.insertions):
            tool.setVisible(self.is_heart)
        if analysis and analysis.settings.align and "aligned" not in analysis.maps:
            self.wall_row.sharpen(analysis)
        self._show_results(analysis)

    def _show_results(self, analysis: Analysis | None) -> None:
        """A frame that the user is looking at stays on show."""
        self.maps.offer([offer._replace(is_usual=False) for offer in offers_of(analysis)] if analysis else [])
        self.maps.update_layers()
        self._drawn.start(REDRAW)
        self.frames.describe(analysis.tables.get("frames") if analysis else None)
        self.changed.emit()

    def _on_unreadable(self, error: Exception) -> None:
        """The last scan goes, or it would be taken for this one."""
        self.problem = str(error)
        self.session.close_scan()
        self._show_results(None)

    def _on_analysed(self, titles: set[str]) -> None:
        if self.title in titles and self.shown:
            reading = self.keeper.read(self.title)
            self.reader.start(lambda control: reading.result(), self._take_results)

    def _take_results(self, fresh: Shown) -> None:
        """The marks on the canvas stay, unless the analysis has found what they lacked."""
        if self.shown is None or fresh.analysis is None or self.title in self.keeper.waiting:
            return
        marks = self.session.marks
        if (marks.labels is None and fresh.marks.labels is not None) or (
            fresh.marks.landmarks and not marks.landmarks
        ):
            self._show(fresh)
        else:
            self.shown = self.shown._replace(analysis=replace(fresh.analysis, loaded_scan=self.shown.scan))
            self._show_results(self.shown.analysis)

    # Correcting.

    def _mark(self) -> None:
        if self.session.mark_layers:
            self.session.mark_layers.begin(Role.LANDMARKS)

    def _on_marks(self) -> None:
        if self.shown:
            self._soon.start(0)

    def close_scan(self) -> None:
        """It stays on the canvas, but is no longer the study's."""
        self.reader.cancel()
        self._leave()

    def _leave(self) -> None:
        self.keep()
        self.shown = None

    def _on_canvas(self, study: Study) -> Marks:
        """A layer that is deleted takes no work along. Points that an analysis placed by itself are no correction."""
        marks, kept, wall = self.session.marks, self._kept, self.session.wall
        marks = replace(
            marks,
            points=marks.points if marks.points and study.kind.needs("points") else kept.points,
            landmarks=marks.landmarks or kept.landmarks,
            contours=marks.contours if wall and wall.is_followed else (),
        )
        if marks.labels is None:
            return replace(marks, labels=kept.labels, label_names=kept.label_names, contours=kept.contours)
        return marks

    def keep(self) -> None:
        """Save the marks, if they have changed."""
        self._soon.stop()
        if self.shown is None or (study := self.keeper.study) is None:
            return
        if (marks := self._on_canvas(study)).digest != self._kept.digest:
            self._kept, self.problem = marks, ""
            correction = replace(marks, at=self.shown.marks.at)
            self.keeper.decide(partial(_correct, self.title, correction, self.shown.scan), self.title)
