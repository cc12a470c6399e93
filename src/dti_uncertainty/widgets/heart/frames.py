"""The frames of the slice on show: look at them, play them, and reject or restore one."""

from functools import partial
from typing import Any

import pandas as pd
from napari.layers import Image
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QFrame, QScrollArea, QWidget

from ...viewer.grid import go_to, slice_shown
from ...viewer.mark_layers import FRAMES
from ...viewer.session import Session
from ...viewer.tags import Role, find_layer, role_of
from ..controls.map_chooser import MapChooser
from ..controls.parts import Message, button, column, row
from .thumbnails import Thumbnails

FRAME_TIME = 100  # ms
HINT = "Click a frame to look at it. Rejected ones have a red cross."
NO_FRAMES = pd.DataFrame(columns=["slice", "frame", "rejected"])


class FramesView(QWidget):
    """Only the button decides on a frame. While one is looked at or played, the other images are hidden."""

    decided = Signal()

    def __init__(self, session: Session, maps: MapChooser) -> None:
        super().__init__()
        self.session, self._maps, self._table, self._role = session, maps, NO_FRAMES, Role.DWI
        self._slice, self._step = -1, 0
        self._changed: list[tuple[Any, str, Any]] = []  # layers' attributes, with their earlier values
        self.grid, self.facts, self._scroller = Thumbnails(), Message(), QScrollArea()
        self.grid.setToolTip("As acquired: a column for each direction, and a row for each repeat.")
        self._scroller.setWidget(self.grid)
        self._scroller.setWidgetResizable(True)
        self._scroller.setFrameShape(QFrame.Shape.NoFrame)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setMinimumHeight(150)
        self.decide = button("Reject frame", "Leave the chosen frame out, or take it back in.", self._decide)
        self.players = {
            role: button(title, tooltip, partial(self._play, role))
            for role, title, tooltip in (
                (Role.DWI, "Play as acquired", "Run through this slice's frames. Press again to stop."),
                (Role.PREPARED, "Play prepared", "The same, aligned and without the rejected frames."),
            )
        }
        for player in self.players.values():
            player.setCheckable(True)
        buttons = row(self.decide, *self.players.values())
        column(self._scroller, self.facts, buttons, inside=self, stretch=self._scroller)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._advance)
        self.grid.chosen.connect(self._look)
        session.viewer.dims.events.point.connect(self._follow_slice)
        session.marks_changed.connect(self._on_marks)
        session.scan_closing.connect(self.stop)

    def display(self, table: pd.DataFrame | None) -> None:
        """For results whose maps have come on show."""
        self.stop()
        self.describe(table)

    def describe(self, table: pd.DataFrame | None) -> None:
        """`table` says what the preparation found, if anything."""
        self._table, self._slice = NO_FRAMES if table is None else table, -1
        self.players[Role.PREPARED].setVisible(
            any(offer.role == Role.PREPARED for offer in self._maps.offers)
        )
        self._follow_slice()

    def _follow_slice(self, event: Any = None) -> None:
        scan = self.session.scan if self.isVisible() else None
        k = min(max(slice_shown(self.session.viewer, scan), 0), scan.shape[2] - 1) if scan else -1
        if k != self._slice or scan is None:
            self._slice = k
            self.grid.fill(scan, k, self.session.marks.labels)
            self._say()

    def _on_marks(self, role: str) -> None:
        if role == FRAMES:
            self._say()

    def _say(self) -> None:
        rows = self._table[self._table.slice == self._slice].set_index("frame")
        decisions = {
            n: rejected for (k, n), rejected in self.session.marks.decisions.items() if k == self._slice
        }
        self.grid.rejected = {n for n, rejected in (rows.rejected.to_dict() | decisions).items() if rejected}
        self.grid.update()
        frame, scan = self.grid.selected, self.session.scan
        self.decide.setEnabled(frame in self.grid.places)
        self.decide.setText("Restore frame" if frame in self.grid.rejected else "Reject frame")
        if scan is None or frame is None or frame not in self.grid.places:
            self.facts.say(HINT)
            return
        facts = [f"Frame {frame}: b = {scan.bvals[self._slice, frame]:.0f}"]
        if frame in rows.index:
            found = rows.loc[frame]
            facts.append(f"moved {abs(complex(found.shift_i, found.shift_j)):.1f} voxels")
            facts += [f"{found.misfit:.0%} of signal lost"] if found.misfit > 0 else []
        if frame in decisions:
            facts.append(f"{'rejected' if decisions[frame] else 'kept'} by you")
        self.facts.say(", ".join(facts) + ".")

    def _look(self, frame: int) -> None:
        """A second click on a frame brings back what was on show."""
        is_again, scan = frame == self.grid.selected, self.session.scan
        if is_again or self._timer.isActive():
            self.stop()
        if not is_again and scan and (layer := find_layer(self.session.viewer, Role.DWI)) is not None:
            self._show_only(layer)
            self._set(layer, "contrast_limits", [0, self.grid.whites[frame]])
            self.grid.selected = frame
            go_to(self.session.viewer, scan, self._slice, frame)
            self._scroller.ensureVisible(0, self.grid.places[frame].center().y(), 0, 30)
            self._say()

    def _decide(self) -> None:
        if (mark_layers := self.session.mark_layers) and (frame := self.grid.selected) is not None:
            mark_layers.decide(self._slice, frame, rejected=frame not in self.grid.rejected)
            self.decided.emit()

    def _set(self, layer: Any, name: str, value: Any) -> None:
        if getattr(layer, name) != value:
            self._changed.append((layer, name, getattr(layer, name)))
            setattr(layer, name, value)

    def _show_only(self, shown: Any) -> None:
        """Contours and points stay, since the frame is judged against them."""
        for layer in self.session.viewer.layers:
            if isinstance(layer, Image) or role_of(layer) in (Role.MASK, Role.SEGMENTS, Role.FIBRES):
                self._set(layer, "visible", layer is shown)

    def _play(self, role: Role) -> None:
        wanted = self.players[role].isChecked()
        self.stop()
        layer = self._maps.layer(role) or find_layer(self.session.viewer, Role.DWI)
        if wanted and layer is not None:
            self._role = role
            self._show_only(layer)
            self.players[role].setChecked(True)
            self._timer.start(FRAME_TIME)

    def _advance(self) -> None:
        frames = [
            n for n in sorted(self.grid.places) if self._role == Role.DWI or n not in self.grid.rejected
        ]
        if (scan := self.session.scan) and frames:
            self._step += 1
            go_to(self.session.viewer, scan, self._slice, frames[self._step % len(frames)])

    def stop(self) -> None:
        """And show the layers as they were."""
        self._timer.stop()
        while self._changed:
            setattr(*self._changed.pop())
        for player in self.players.values():
            player.setChecked(False)
        self.grid.selected = None
        self._say()

    def showEvent(self, event: Any) -> None:
        self._slice = -1
        self._follow_slice()

    def resizeEvent(self, event: Any) -> None:
        bar = self._scroller.verticalScrollBar()
        self.grid.fit(self.width() - (bar.sizeHint().width() if bar else 0), self._scroller.height())

    def hideEvent(self, event: Any) -> None:
        self.stop()
