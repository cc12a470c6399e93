"""Drives the real window as a user does, with mouse events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from dti_uncertainty.viewer.grid import find_layer, go_to
from dti_uncertainty.widgets.jobs import Worker
from dti_uncertainty.widgets.legend import Legend
from dti_uncertainty.widgets.plot import Plot
from dti_uncertainty.widgets.window import dock_widgets

LEFT = Qt.MouseButton.LeftButton


def pause(seconds=0.03):
    """Unlike QTest.qWait, this lets other Python threads run."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.001)


class Window:
    def __init__(self, viewer, size=(1366, 768)):
        self.viewer, self.session = viewer, dock_widgets(viewer)
        self.main = viewer.window._qt_window
        self.main.setGeometry(0, 0, *size)
        self.canvas = viewer.window._qt_viewer.canvas
        self.load, self.bootstrap, self.bias_widget = map(self.widget, ("Load", "Bootstrap", "ADC bias"))
        self.points, self.masks, self.heart = (
            self.bootstrap.points,
            self.bootstrap.masks,
            self.bootstrap.heart,
        )
        self.legend = self.canvas.native.findChild(Legend)
        self.bias = self.bias_widget.panel
        pause()

    def widget(self, name):
        return self.session.dock({"Load": "fit", "Bootstrap": "points", "ADC bias": "bias"}[name])

    def layer(self, role):
        return find_layer(self.viewer, role)

    def is_busy(self):
        return any(
            any(worker.job for worker in dock.findChildren(Worker))
            or any(plot.is_busy() for plot in dock.findChildren(Plot))
            for dock in self.viewer.window.dock_widgets.values()
        )

    def wait_until(self, condition, seconds=40):
        end = time.perf_counter() + seconds
        while not condition():
            assert time.perf_counter() < end, "the window did not get there in time"
            pause(0.01)

    def settle(self):
        pause()
        self.wait_until(lambda: not self.is_busy())
        pause()

    def turn_to(self, panel):
        panel.wants_attention.emit()
        pause()

    def press(self, button, settle=True):
        assert button.isVisible() and button.isEnabled()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if settle:
            self.settle()

    def pixel(self, i, j, k):
        """Go to a voxel's slice, and find it on the canvas."""
        go_to(self.viewer, self.session.scan, k)
        pause()
        world = (np.array([i, j, k]) * self.session.scan.voxel_size)[::-1]
        down, across = (world[axis - self.viewer.dims.ndim] for axis in self.viewer.dims.displayed)
        x, y = (self.canvas.view.transform * self.canvas.view.scene.transform).map([across, down])[:2]
        return QPoint(round(x), round(y))

    def click(self, *voxel):
        self.drag(voxel)

    def drag(self, *voxels, settle=True):
        pixels, native = [self.pixel(*voxel) for voxel in voxels], self.canvas.native
        QTest.mouseMove(native, pixels[0])
        pause()
        QTest.mousePress(native, LEFT, pos=pixels[0])
        for pixel in pixels[1:]:
            pause()
            QTest.mouseMove(native, pixel)
        pause()
        QTest.mouseRelease(native, LEFT, pos=pixels[-1])
        if settle:
            self.settle()

    def click_plot(self, plot, x, y, axes=0):
        across, up = plot.figure.axes[axes].transData.transform((x, y))
        QTest.mouseClick(plot, LEFT, pos=QPoint(round(across), round(plot.figure.bbox.height - up)))
        self.settle()

    def screenshot(self, path):
        self.settle()
        self.viewer.window.screenshot(str(path), canvas_only=False, flash=False)

    def drop(self, path):
        self.viewer.open(str(path), plugin="napari-dti-uncertainty")
        self.settle()

    def open_sample(self, name):
        self.viewer.open_sample("napari-dti-uncertainty", name)
        self.settle()

    def run(self, panel, settle=True):
        self.turn_to(panel)
        self.press(panel.run_button, settle)

    def paint(self, panel, *voxels, label=1):
        self.turn_to(panel)
        self.press(panel.mask_row.paint)
        self.layer("mask").brush_size, self.layer("mask").selected_label = 1, label
        self.drag(*voxels)

    def add_points(self, *voxels):
        self.turn_to(self.points)
        self.press(self.points.add)
        for voxel in voxels:
            self.click(*voxel)

    def map(self, role):
        """A layer's values on the file's axes."""
        return self.layer(role).data.T
