import gc

import napari
import pytest
from harness.window import Window
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QFileDialog

from dti_uncertainty.analyses import KINDS
from dti_uncertainty.viewer.closed_scans import ClosedScans


@pytest.fixture(scope="session")
def viewer(qapp):
    """One real window serves all tests, as opening one takes seconds."""
    opened = napari.Viewer()
    main = Window(opened).main
    for dock in main.findChildren(QDockWidget):  # napari's own take long to paint
        if main.dockWidgetArea(dock) == Qt.DockWidgetArea.LeftDockWidgetArea:
            dock.setUpdatesEnabled(False)
    yield opened
    opened.close()


@pytest.fixture
def window(viewer, qtbot):
    """With the widgets docked. pytest-qt fails a test on any exception in the event loop."""
    gc.collect()
    gc.freeze()  # napari collects garbage at each removal of a layer, and need not search what is older
    opened = Window(viewer)
    opened.bootstrap.tabs.setCurrentIndex(0)
    # Without a graphics card, drawing after every event takes a third of the time. So a test's layers are drawn once.
    opened.canvas.setUpdatesEnabled(False)
    yield opened
    opened.canvas.grabFramebuffer()
    viewer.layers.clear()
    opened.session.closed_scans = ClosedScans()
    for kind, settings in {name: kind.settings for name, kind in KINDS.items()}.items():
        opened.session.change_settings(kind, settings())
    for panel in (opened.points, opened.masks, opened.heart, opened.bootstrap.plan, opened.bias):
        panel.views.setCurrentIndex(0)
    opened.settle()


@pytest.fixture
def answer(monkeypatch):
    """Gives the next file dialogs their answers."""

    def give(*paths):
        answers = iter(map(str, paths))
        for dialog in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *arguments, **options: (next(answers), ""))

    return give
