"""Shares the window's thread between results, input and redraws, so that none waits for two others."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QApplication, QWidget

SLOW = 0.015  # s; quicker steps share a turn, since each turn may redraw the canvas
GAP = 2  # ms, in which input is served
IDLE = 1000  # ms


class Turns(QObject):
    def __init__(self) -> None:
        super().__init__(QApplication.instance())
        self._is_waiting, self._idle, usual = False, QTimer(self), gc.get_threshold()
        self._windows: list[QWidget] = []
        self._idle.setSingleShot(True)
        self._idle.timeout.connect(lambda: gc.set_threshold(*usual))

    def take(self, step: Callable[[], None]) -> None:
        """Do a step, unless the last slow one has yet to be seen."""
        if self._is_waiting:
            return
        # Python's search of all its objects for garbage takes a tenth of a second, and can wait.
        gc.set_threshold(*gc.get_threshold()[:2], 2**30)
        self._idle.start(IDLE)
        began = time.perf_counter()
        step()
        if time.perf_counter() - began > SLOW:
            self._is_waiting = True
            self._windows = [window for window in QApplication.topLevelWidgets() if window.isVisible()]
            for window in self._windows:  # Qt would redraw first, and then take input
                QApplication.removePostedEvents(window, QEvent.Type.UpdateRequest)
            QTimer.singleShot(GAP, self._redraw)

    def _redraw(self) -> None:
        while self._windows:
            with suppress(RuntimeError):  # it may have closed
                QApplication.sendEvent(self._windows.pop(), QEvent(QEvent.Type.UpdateRequest))
        QTimer.singleShot(GAP, self._resume)

    def _resume(self) -> None:
        self._is_waiting = False


@cache
def turns() -> Turns:
    return Turns()
