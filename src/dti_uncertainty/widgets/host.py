"""Our two additions to napari's main window: the voxel in its status bar, and a question before it closes."""

from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QLabel, QMainWindow, QMessageBox, QWidget

from ..core.points import Point
from ..viewer.grid import to_indices
from ..viewer.session import Session


class VoxelLabel(QLabel):
    """napari's own coordinates are in mm, and in the order k, j, i."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setToolTip("The voxel under the mouse, counted from 0 as in the tables and the commands.")
        self.setContentsMargins(8, 0, 8, 0)
        session.viewer.cursor.events.position.connect(self._update)
        session.scan_changed.connect(self._update)

    def _update(self, event: Any = None) -> None:
        scan, viewer = self.session.scan, self.session.viewer
        text = ""
        if scan and viewer.dims.ndisplay == 2 and len(viewer.cursor.position) >= 3:
            point = Point("", *to_indices(scan, viewer.cursor.position))
            if point.lies_in(scan.shape):
                text = "voxel i, j, k = {}, {}, {}".format(*point.voxel)
        self.setText(text)


class CloseGuard(QObject):
    def __init__(self, session: Session, window: QMainWindow) -> None:
        super().__init__(window)
        self.session = session
        window.installEventFilter(self)

    def eventFilter(self, window: Any, event: Any) -> bool:
        # A script's `viewer.close()` empties the layers first, and must not wait for an answer.
        is_users = event.type() == QEvent.Type.Close and (
            event.spontaneous() or len(self.session.viewer.layers) > 0
        )
        if is_users and not self._may_close(window):
            event.ignore()
            return True
        return False

    def _may_close(self, window: QWidget) -> bool:
        if not (unsaved := self.session.unsaved()):
            return True
        titles = ", ".join(dict.fromkeys(analysis.definition.title for analysis in unsaved))
        buttons = QMessageBox.StandardButton
        answer = QMessageBox.warning(
            window,
            "Unsaved results",
            f"These results are not saved: {titles}.\n\nTo keep them, press Cancel and then Save… in their widget. "
            "The paint and points in use are kept either way.",
            buttons.Discard | buttons.Cancel,
            buttons.Cancel,
        )
        return answer == buttons.Discard


def join_window(session: Session, widget: QWidget) -> None:
    """Once for each window. The additions belong to it, and so outlive the widgets."""
    window = widget.parentWidget()
    while window is not None and not isinstance(window, QMainWindow):
        window = window.parentWidget()
    if window is not None and window.findChild(CloseGuard) is None and (bar := window.statusBar()):
        CloseGuard(session, window)
        bar.addPermanentWidget(VoxelLabel(session))
