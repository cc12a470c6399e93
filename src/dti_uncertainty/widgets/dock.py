"""What the three dock widgets share."""

from inspect import isfunction
from itertools import product
from typing import Any

import psygnal
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from ..viewer import warm_up
from ..viewer.session import Session
from .host import join_window

WIDTH = 440  # pixels; it leaves the canvas about 580 on a screen of 1366


class Dock(QScrollArea):
    """A top widget: it scrolls on a small screen, and says when napari has closed it."""

    closed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.session = Session.of(viewer)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(WIDTH)
        self.setViewportMargins(4, 2, 6, 2)
        warm_up.start()

    def showEvent(self, event: Any) -> None:
        # On docking, napari 0.9 holds a widget to its least height.
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        join_window(self.session, self)
        super().showEvent(event)

    def changeEvent(self, event: Any) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._stop_listening()
            self.closed.emit()
        super().changeEvent(event)

    def _stop_listening(self) -> None:
        """The session outlives a closed widget, and under PySide6 would go on calling its deleted parts."""
        signals = [
            getattr(self.session, name)
            for name, one in vars(Session).items()
            if isinstance(one, psygnal.Signal)
        ]
        for part in (self, *self.findChildren(QObject)):
            own = [base for base in type(part).__mro__ if base.__module__.startswith(__package__)]
            methods = [name for base in own for name, one in vars(base).items() if isfunction(one)]
            for name, signal in product(methods, signals):
                signal.disconnect(getattr(part, name))

    def turn_to(self, kind: str) -> None:
        """Show the controls of that kind of analysis."""
        self.bring_forward()

    def bring_forward(self) -> None:
        if (holder := self.parentWidget()) is not None:
            holder.show()
            holder.raise_()
