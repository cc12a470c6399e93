"""The Load widget's contents: the open scan, and a tab for a study once one is opened."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QTabWidget, QWidget

from ..dock import Dock
from ..running.jobs import Worker

if TYPE_CHECKING:
    from .panel import StudyPanel


class StudyTabs(QTabWidget):
    def __init__(self, dock: Dock, scan_view: QWidget, open_scan: Callable[[Path], None]) -> None:
        super().__init__()
        self._dock, self._importer = dock, Worker(self)
        self._open_scan = open_scan
        self.panel: StudyPanel | None = None
        self.setTabBarAutoHide(True)
        self.addTab(scan_view, "Scan")
        dock.session.study_dropped.connect(self.open)
        dock.session.scan_changed.connect(self._on_scan)
        dock.closed.connect(self._shut_down)

    def open(self, path: Path) -> None:
        """The panel's module imports all that a batch needs, which takes a second or two."""
        self._importer.start(lambda control: import_module(".panel", __package__), partial(self._show, path))

    def _show(self, path: Path, module: ModuleType) -> None:
        if self.panel is None:
            self.panel = module.StudyPanel(self._dock.session)
            self.addTab(self.panel, "Study")
            self.panel.is_one_scan.connect(self._open_as_scan)
        self.setCurrentWidget(self.panel)
        self._dock.bring_forward()
        self.panel.open(path)

    def _open_as_scan(self, folder: Path) -> None:
        self.setCurrentIndex(0)
        self._open_scan(folder)

    def is_turning(self) -> bool:
        """Whether the scan that is being opened is the study's next, with the study on show."""
        return bool(self.panel and self.panel.editor.reader.job and self.currentWidget() is self.panel)

    def _on_scan(self) -> None:
        """A scan that the user opens beside the study gets its own summary."""
        if self._dock.session.scan and not self.is_turning():
            self.setCurrentIndex(0)

    def _shut_down(self) -> None:
        if self.panel:
            self.panel.shut_down()
