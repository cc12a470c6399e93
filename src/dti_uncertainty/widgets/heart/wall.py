"""The row that finds the left ventricle's wall from a click, and keeps the mask in step with its contours."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...analyses.wall import KIND, WallSettings, marks_of
from ...cardiac.contours import ENDO, EPI
from ...cardiac.contours.handles import MIN_HANDLES
from ...cardiac.contours.tracing import NoWallError, sharp_image
from ...core.blocks import Control
from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.points import Point
from ...core.scan import Scan
from ...study.analysis import Analysis
from ...study.marks import Marks
from ...study.running import prepared_scan, run
from ...viewer.contours import show_sharp_image
from ...viewer.grid import slice_shown
from ...viewer.session import Session
from ...viewer.tags import Role
from ..controls.parts import Message, button, column, row
from ..controls.progress import Progress
from ..running.jobs import Worker
from .handles import HandleMouse

CLICK_CAVITY = "Click in the left ventricle's cavity, on any slice."
NOT_FOUND = "No ring of muscle was found. Click in the middle of the cavity, or press Draw by hand."


class _NotFound(NamedTuple):
    sharp_image: np.ndarray


class WallRow(QWidget):
    """While there is no mask, a click on the canvas finds the wall with no button pressed."""

    changed = Signal()  # what the user is to do next

    def __init__(self, session: Session, takes_saved_walls: bool = True) -> None:
        super().__init__()
        self._takes_saved_walls = takes_saved_walls
        self.session, self.worker, self.message = session, Worker(self), Message()
        self.find_button = button(
            "Find wall",
            "Look for the left ventricle. If there is a mask already, then click in the cavity.",
            self._await_click,
        )
        self.draw_button = button("Draw by hand", "Four clicks a contour, on one slice.", self._await_handles)
        self.clear_button = button(
            "Clear slice", "Remove this slice's contours and their wall.", self._clear_slice
        )
        self.undo_button = button(
            "Undo",
            "Take back the last change of a contour or an insertion (Ctrl+Z). Ctrl+Shift+Z redoes it.",
            self._undo,
        )
        buttons = row(self.find_button, self.draw_button, self.clear_button, self.undo_button)
        column(buttons, Progress(self.worker, instead_of=buttons), self.message, inside=self)
        self.mouse = HandleMouse(self, session, lambda: not self.visibleRegion().isEmpty())
        self._sharpener = Worker(self)
        self.is_proposing = False  # while the marks change by themselves
        self._awaits_click = False
        self._drawn: list[Point] | None = None  # the clicks so far, while the user draws
        self._proposed = Marks()  # as they were found, to tell whether the user has changed them
        self.mouse.clicked.connect(self._on_click)
        self.mouse.dragged.connect(self._edit_slice)
        self.worker.failed.connect(lambda error: self.message.say(error=str(error)))
        self.worker.busy_changed.connect(lambda is_busy: self.changed.emit())
        session.scan_changed.connect(self._on_scan)
        session.wall_changed.connect(self._enable)
        session.analysis_opened.connect(self._on_opened)
        self._on_scan()

    def shut_down(self) -> None:
        self.mouse.shut_down()
        self.worker.cancel()
        self._sharpener.cancel()

    def showEvent(self, event: Any) -> None:
        if window := self.window():
            self.mouse.listen_to_keys(window)

    def next_step(self) -> str | None:
        if self.worker.job:
            return "Aligning the frames, and looking for the wall…"
        if self._drawn is not None:
            edge = (
                "endocardium, the inner edge"
                if len(self._drawn) < MIN_HANDLES
                else "epicardium, the outer edge"
            )
            return (
                f"Click round the {edge} of the wall: {len(self._drawn) % MIN_HANDLES + 1} of {MIN_HANDLES}."
            )
        if self.session.marks.labels is None:
            return "Press Find wall, or click in the left ventricle's cavity. Or paint or load its wall."
        return CLICK_CAVITY if self._awaits_click else None

    # What the clicks mean.

    def _await(self, click: bool = False, handles: bool = False) -> None:
        self._awaits_click, self._drawn = click, [] if handles else None
        if click or handles:
            self.session.viewer.dims.ndisplay = 2
            if (active := self.session.viewer.layers.selection.active) is not None:
                active.mode = "pan_zoom"
        self._draw()
        self.changed.emit()

    def _await_click(self) -> None:
        """With no mask yet, the scan may show the ventricle by itself."""
        self._await(click=not self._awaits_click)
        if self._awaits_click and self.session.marks.labels is None:
            self._look(Marks())

    def _await_handles(self) -> None:
        self._await(handles=self._drawn is None)

    def _on_click(self, place: Point) -> None:
        if self._drawn is not None:
            self._add_handle([handle for handle in self._drawn if handle.k == place.k], place)
        elif self._awaits_click or self.session.marks.labels is None:
            self._look(Marks(at=place._replace(name="cavity")))

    def _add_handle(self, drawn: list[Point], place: Point) -> None:
        self._drawn = [*drawn, place._replace(name=ENDO if len(drawn) < MIN_HANDLES else EPI)]
        if len(self._drawn) < 2 * MIN_HANDLES:
            self._draw()
            self.changed.emit()
            return
        handles = [*self._on_other_slices(place.voxel[2]), *self._drawn]
        self._await()
        if self._edit_slice(place.voxel[2], handles) and not self.session.marks.landmarks:
            self._look(Marks(contours=tuple(handles)))

    def _clear_slice(self) -> None:
        if scan := self.session.scan:
            k = slice_shown(self.session.viewer, scan)
            self._edit_slice(k, self._on_other_slices(k))

    def _undo(self) -> None:
        if self.session.wall:
            self.session.wall.undo()

    def _on_other_slices(self, k: int) -> list[Point]:
        return [handle for handle in self.session.marks.contours if handle.voxel[2] != k]

    # Finding the wall.

    def _look(self, marks: Marks) -> None:
        if scan := self.session.scan:
            self.message.say()
            self.worker.start(partial(_find, scan, marks), self._take)

    def sharpen(self, analysis: Analysis) -> None:
        """Put the image that an analysis rests on under the contours, as when a saved one is opened."""
        prepare = partial(
            prepared_scan, analysis.definition, analysis.scan, analysis.marks, analysis.settings
        )
        show = partial(show_sharp_image, self.session.viewer, wall=analysis.marks.labels)
        self._sharpener.start(lambda control: sharp_image(prepare(control), control), show)

    def _take(self, found: Analysis | _NotFound) -> None:
        if isinstance(found, _NotFound):
            show_sharp_image(self.session.viewer, found.sharp_image, None)
            self.message.say(error=NOT_FOUND)
        else:
            self._propose(found, with_contours=not found.marks.contours)

    def _propose(self, found: Analysis, with_contours: bool = True) -> None:
        """The user's own insertions stay, and a mask that they have changed stays in a hidden layer."""
        if (mark_layers := self.session.mark_layers) is None or (edits := self.session.wall) is None:
            return
        proposed = marks_of(found)
        contours, landmarks = proposed.contours, proposed.landmarks
        marks, wall, self.is_proposing = mark_layers.marks, found.maps["mask"], True
        try:
            if with_contours:
                if not np.array_equal(marks.labels, self._proposed.labels):  # type: ignore[arg-type]
                    edits.leave_mask()
                edits.set_wall(contours, wall)
            if landmarks and marks.landmarks in ((), self._proposed.landmarks):
                mark_layers.put(Role.LANDMARKS, Marks(landmarks=landmarks))
                self._proposed = Marks(wall, landmarks=mark_layers.marks.landmarks)
            else:
                self._proposed = Marks(wall)
        finally:
            self.is_proposing = False
        self.session.keep_draft()
        show_sharp_image(self.session.viewer, found.maps["aligned"], wall)
        self.message.say(notices=[notice for notice in found.notices if self._matters(notice)])
        self._await()

    def _matters(self, notice: Notice) -> bool:
        is_settled = notice.code == "insertions-missing" and bool(self.session.marks.landmarks)
        return notice.rank is Rank.WARNING and not is_settled

    # Editing.

    def _edit_slice(self, k: int, handles: Sequence[Point]) -> bool:
        self.message.say()
        try:
            if self.session.wall:
                self.session.wall.edit_slice(k, handles)
        except InputError as error:
            self.message.say(error=str(error))
            self._draw()
            return False
        return True

    def _draw(self) -> None:
        if wall := self.session.wall:
            drawn = self._drawn
            kept = self._on_other_slices(drawn[0].voxel[2]) if drawn else self.session.marks.contours
            wall.draw(None if drawn is None else [*kept, *drawn])
        self._enable()

    def _enable(self) -> None:
        wall = self.session.wall
        self.clear_button.setEnabled(bool(self.session.marks.contours and wall and wall.is_followed))
        self.undo_button.setEnabled(bool(wall and wall.done))

    def _on_scan(self) -> None:
        self.worker.cancel()
        self._sharpener.cancel()
        self.message.say()
        self._proposed, self._awaits_click, self._drawn = Marks(), False, None
        self._enable()
        self.changed.emit()

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.kind == KIND.name and self._takes_saved_walls:
            self._propose(analysis)


def _find(scan: Scan, marks: Marks, control: Control) -> Analysis | _NotFound:
    try:
        return run(KIND, scan, marks, None, control)
    except NoWallError:
        return _NotFound(sharp_image(prepared_scan(KIND, scan, marks, WallSettings(), control), control))
