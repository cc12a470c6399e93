"""napari's window with the three widgets docked."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from ..core.scan import Scan
from ..viewer.docks import LOAD
from ..viewer.hooks import open_beside
from ..viewer.session import Session

TITLES = (LOAD, "Heart and error bars", "ADC bias")


def dock_widgets(viewer: napari.Viewer) -> Session:
    """As tabs, with Load in front."""
    session = Session.of(viewer)
    load, *_ = map(session.dock, TITLES)
    QApplication.processEvents()  # the tabs must exist before one can come forward
    load.bring_forward()
    return session


def size_dock(dock: Any) -> None:
    dock.window().resizeDocks([dock], [dock.window().width() * 3 // 10], Qt.Orientation.Horizontal)


def _use_the_screen(dock: Any) -> None:
    """napari's first window is too small for a canvas beside tables."""
    window, screen = dock.window(), dock.screen().availableGeometry()
    if window.width() < min(0.8 * screen.width(), 1366):
        window.setGeometry(screen.adjusted(0, 30, 0, 0))
    size_dock(dock)


def show_window(
    scan: Scan | None = None,
    analyses: Sequence[Path] = (),
    study: Path | None = None,
    on_shown: Callable[[], None] = lambda: None,
) -> None:
    """Return when the user closes it."""
    opened = []
    for path in analyses:
        opened.append(open_beside(path, scan))
        scan = opened[-1].scan
    viewer = napari.Viewer(title="DTI uncertainty")
    session = dock_widgets(viewer)
    _use_the_screen(session.dock(LOAD).parentWidget())
    for analysis in opened:
        session.open_analysis(analysis)
    if scan is not None:
        session.open_scan(scan)
    if study is not None:
        session.study_dropped.emit(study)
    on_shown()
    napari.run()
