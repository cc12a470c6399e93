import pytest
from npe2 import PluginManager, PluginManifest
from qtpy.QtWidgets import QFileDialog
from window import Window


@pytest.fixture
def window(make_napari_viewer, qtbot):
    """The real window with the widgets docked. pytest-qt fails a test on any exception in the event loop."""

    viewer = make_napari_viewer(show=True)
    if "napari-dti-uncertainty" not in PluginManager.instance():
        PluginManager.instance().register(PluginManifest.from_distribution("napari-dti-uncertainty"))
    opened = Window(viewer)
    yield opened
    viewer.layers.clear()
    opened.settle()
    vars(opened).clear()  # napari checks that nothing still holds its window


@pytest.fixture
def answer(monkeypatch):
    """Gives the next file dialogs their answers."""

    def give(*paths):
        answers = iter(map(str, paths))
        for dialog in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *arguments, **options: (next(answers), ""))

    return give
