"""Drives the real window as a user does, with mouse events. The tests, benchmarks and screenshots share it."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QComboBox, QOpenGLWidget

from dti_uncertainty import PRODUCT
from dti_uncertainty.viewer.grid import go_to
from dti_uncertainty.viewer.tags import Role, find_layer
from dti_uncertainty.widgets.controls.plot import Plot
from dti_uncertainty.widgets.running.jobs import Worker
from dti_uncertainty.widgets.window import TITLES, dock_widgets, size_dock

LEFT = Qt.MouseButton.LeftButton
MIN_ROUNDS = 4  # on a busy machine, one redraw can use up a whole pause
Voxel = Sequence[float]
_mouse: Any = QTest


def pause(seconds: float = 0.03) -> None:
    """Unlike QTest.qWait, this lets other Python threads run."""
    end, rounds = time.perf_counter() + seconds, 0
    while time.perf_counter() < end or rounds < MIN_ROUNDS:
        rounds += 1
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.002)


class Window:
    """A viewer with the three widgets docked."""

    def __init__(self, viewer: napari.Viewer, size: tuple[int, int] = (1366, 768)) -> None:
        self.viewer, self.session = viewer, dock_widgets(viewer)
        self.load, self.bootstrap, self.bias_widget = map(self.session.dock, TITLES)
        self.points, self.masks, self.heart = (
            self.bootstrap.points,
            self.bootstrap.masks,
            self.bootstrap.heart,
        )
        self.bias = self.bias_widget.panel
        self.main = self.load.window()
        self.main.setGeometry(0, 0, *size)
        size_dock(self.load.parentWidget())
        self.canvas = self.main.centralWidget().findChild(QOpenGLWidget)
        pause()

    def layer(self, role: str) -> Any:
        return find_layer(self.viewer, role)

    def map(self, role: str) -> np.ndarray:
        """A layer's values on the file's axes."""
        return self.layer(role).data.T

    def request(self, panel: Any, role: str) -> np.ndarray:
        """Choose a map from a panel's list, or from the Load widget's."""
        title = next(offer.title for offer in panel.maps.offers if offer.role == role)
        (top := panel.maps.menu()).aboutToShow.emit()
        menus = [top, *filter(None, (action.menu() for action in top.actions()))]
        next(action for menu in menus for action in menu.actions() if action.text() == title).trigger()
        self.settle()
        return self.map(role)

    def is_busy(self) -> bool:
        return any(
            any(worker.job for worker in dock.findChildren(Worker))
            or any(plot.is_busy() for plot in dock.findChildren(Plot))
            for dock in self.viewer.window.dock_widgets.values()
        )

    def wait_until(self, condition: Callable[[], Any], seconds: float = 80) -> None:
        """The default allows for compiling the kernels."""
        end = time.perf_counter() + seconds
        while not condition():
            if time.perf_counter() > end:
                raise TimeoutError("The window did not get there in time.")
            pause(0.01)

    def settle(self) -> None:
        pause(0.01)
        self.wait_until(lambda: not self.is_busy())
        pause(0.01)

    def turn_to(self, panel: Any) -> None:
        panel.wants_attention.emit()
        self.wait_until(panel.is_in_front, seconds=10)
        pause()

    def press(self, button: Any, settle: bool = True) -> None:
        if not (button.isVisible() and button.isEnabled()):
            raise RuntimeError(f"A user could not press {button.text()!r}.")
        _mouse.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if settle:
            self.settle()

    def choose(self, box: QComboBox, text: str) -> None:
        if (index := box.findText(text)) < 0:
            raise RuntimeError(f"The list does not offer {text!r}.")
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.settle()

    def pixel(self, i: float, j: float, k: float) -> QPoint:
        """Go to a voxel's slice, and find it on the canvas."""
        scan, dims, camera = self.session.scan, self.viewer.dims, self.viewer.scene.camera
        if scan is None:
            raise RuntimeError("No scan is open.")
        go_to(self.viewer, scan, k)
        world = (np.array([i, j, k]) * scan.voxel_size)[::-1]
        shown = world[[axis - dims.ndim for axis in dims.displayed]]
        vertical, horizontal = camera.orientation2d
        signs = 1 if vertical == "down" else -1, 1 if horizontal == "right" else -1
        down, across = (shown - camera.center[-2:]) * signs * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + across), round(self.canvas.height() / 2 + down))

    def hover(self, *voxel: float) -> None:
        _mouse.mouseMove(self.canvas, self.pixel(*voxel))
        pause()

    def click(self, *voxel: float) -> None:
        self.drag(voxel)

    def drag(self, *voxels: Voxel, settle: bool = True) -> None:
        self.hover(*voxels[0])
        _mouse.mousePress(self.canvas, LEFT, pos=self.pixel(*voxels[0]))
        pause()
        for voxel in voxels[1:]:
            self.hover(*voxel)
        _mouse.mouseRelease(self.canvas, LEFT, pos=self.pixel(*voxels[-1]))
        if settle:
            self.settle()

    def click_plot(self, plot: Plot, x: float, y: float, axes: int = 0) -> None:
        across, up = plot.figure.axes[axes].transData.transform((x, y))
        _mouse.mouseClick(plot, LEFT, pos=QPoint(round(across), round(plot.figure.bbox.height - up)))
        self.settle()

    def click_frame(self, frames: Any, frame: int) -> None:
        _mouse.mouseClick(frames.grid, LEFT, pos=frames.grid.places[frame].center())
        pause()

    def key(self, keys: str) -> None:
        """As in "Ctrl+Z", with the canvas in focus."""
        self.main.activateWindow()
        self.wait_until(self.main.isActiveWindow, seconds=10)
        _mouse.keySequence(self.canvas, QKeySequence(keys))

    def screenshot(self, path: str | Path) -> None:
        self.settle()
        self.viewer.window.screenshot(str(path), canvas_only=False, flash=False)

    def drop(self, path: str | Path) -> None:
        self.viewer.open(str(path), plugin=PRODUCT)
        self.settle()

    def open_sample(self, name: str) -> None:
        self.viewer.open_sample(PRODUCT, name)
        self.settle()

    def run(self, panel: Any, settle: bool = True) -> None:
        self.turn_to(panel)
        self.press(panel.run_button, settle)

    def paint(self, panel: Any, *voxels: Voxel, label: int = 1) -> None:
        self.turn_to(panel)
        self.press(panel.mask_row.paint)
        self.layer(Role.MASK).brush_size, self.layer(Role.MASK).selected_label = 1, label
        self.drag(*voxels)

    def add_points(self, *voxels: Voxel) -> None:
        self.turn_to(self.points)
        self.press(self.points.add)
        for voxel in voxels:
            self.click(*voxel)
