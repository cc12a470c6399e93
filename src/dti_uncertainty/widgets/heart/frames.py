"""The frames of the slice on show: play them, and reject or restore one with a click."""

from functools import partial
from typing import Any

import pandas as pd
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from ...figures.heart.frames import draw_frames
from ...viewer.grid import go_to, slice_shown
from ...viewer.session import Session
from ...viewer.tags import Role, find_layer
from ..controls.map_chooser import MapChooser
from ..controls.parts import button, column, row
from ..controls.plot import Plot

FRAME_TIME = 100  # ms
NO_FRAMES = pd.DataFrame(columns=["slice"])


class FramesView(QWidget):
    decided = Signal()

    def __init__(self, session: Session, maps: MapChooser) -> None:
        super().__init__()
        self._maps = maps
        self.session, self._table, self._rows, self._role = session, NO_FRAMES, NO_FRAMES, Role.DWI
        self._slice, self._step, self._hidden = -1, 0, list[Any]()
        self.plot = Plot(
            session, "Click a frame to reject it, or to restore it.", "Go to a slice of the mask."
        )
        self.players = {
            Role.DWI: button(
                "Play as acquired",
                "Run through this slice's frames. Press again to stop.",
                partial(self._play, Role.DWI),
            ),
            Role.PREPARED: button(
                "Play prepared",
                "The same, aligned and without the rejected frames.",
                partial(self._play, Role.PREPARED),
            ),
        }
        for player in self.players.values():
            player.setCheckable(True)
        column(self.plot, row(*self.players.values()), inside=self, stretch=self.plot)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._advance)
        self.plot.clicked.connect(self._toggle)
        session.viewer.dims.events.point.connect(self._follow_slice)

    def display(self, table: pd.DataFrame | None) -> None:
        self.stop()
        self._table, self._slice = NO_FRAMES if table is None else table, -1
        self._follow_slice()

    def _follow_slice(self, event: Any = None) -> None:
        if (scan := self.session.scan) and (k := slice_shown(self.session.viewer, scan)) != self._slice:
            self._slice, self._rows = k, self._table[self._table.slice == k]
            self.plot.draw(partial(draw_frames, table=self._rows) if len(self._rows) else None)

    def _toggle(self, x: float, y: float) -> None:
        if (mark_layers := self.session.mark_layers) and len(self._rows):
            nearest = self._rows.loc[(self._rows.frame - x).abs().idxmin()]
            place = self._slice, int(nearest.frame)
            mark_layers.decide(*place, rejected=not mark_layers.marks.decisions.get(place, nearest.rejected))
            go_to(self.session.viewer, mark_layers.scan, *place)
            self.decided.emit()

    def _play(self, role: Role) -> None:
        wanted, viewer = self.players[role].isChecked(), self.session.viewer
        self.stop()
        layer = self._maps.layer(role) or find_layer(viewer, Role.DWI)
        if wanted and layer is not None:
            self._role = role
            self._hidden = [other for other in viewer.layers if other.visible != (other is layer)]
            for other in self._hidden:
                other.visible = other is layer
            self.players[role].setChecked(True)
            self._timer.start(FRAME_TIME)

    def _advance(self) -> None:
        if (scan := self.session.scan) and len(self._rows):
            frames = self._rows.frame[~self._rows.rejected | (self._role == Role.DWI)]
            self._step += 1
            go_to(self.session.viewer, scan, self._slice, int(frames.iloc[self._step % len(frames)]))

    def stop(self) -> None:
        """And show the layers as they were."""
        self._timer.stop()
        for layer in self._hidden:
            layer.visible = not layer.visible
        self._hidden = []
        for player in self.players.values():
            player.setChecked(False)

    def hideEvent(self, event: Any) -> None:
        self.stop()
