"""napari's window with the three widgets docked."""

import gc
from collections.abc import Sequence
from pathlib import Path

import napari

from ..core.scan import Scan
from ..study.folder import PRODUCT
from ..viewer.hooks import open_beside
from ..viewer.session import Session


def dock_widgets(viewer: napari.Viewer) -> Session:
    """As tabs, with Load in front."""
    docks = [
        viewer.window.add_plugin_dock_widget(PRODUCT, name, tabify=True)[0]
        for name in ("Load", "Bootstrap", "ADC bias")
    ]
    for dock in docks:
        dock.setWindowTitle(dock.windowTitle().partition(" (")[0])
    docks[0].raise_()
    gc.freeze()  # napari collects garbage at each removal of a layer, and need not search the libraries for it
    return Session.of(viewer)


def show_window(scan: Scan | None = None, analyses: Sequence[Path] = ()) -> None:
    """Return when the user closes it."""
    opened = []
    for path in analyses:
        opened.append(open_beside(path, scan))
        scan = opened[-1].scan
    viewer = napari.Viewer(title="DTI uncertainty")
    session = dock_widgets(viewer)
    for analysis in opened:
        session.open_analysis(analysis)
    if scan is not None:
        session.open_scan(scan)
    napari.run()
