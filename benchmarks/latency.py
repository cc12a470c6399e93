"""How quickly the real window answers. speed.py runs this under Xvfb where there is no display."""

import os
import tempfile
import time
from pathlib import Path

from workloads import show  # isort: skip

os.environ["NAPARI_CONFIG"] = ""

import napari
import numpy as np
from harness.window import LEFT, Window, pause
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtTest import QTest

from dti_uncertainty.viewer import warm_up


class Stalls:
    """The gaps between the ticks of a timer, which are the times for which the window takes no input."""

    def __init__(self):
        self.ticks, self.timer = [time.perf_counter()], QTimer()
        self.timer.timeout.connect(lambda: self.ticks.append(time.perf_counter()))
        self.timer.start(1)

    def longest(self):
        self.timer.stop()
        return np.diff([*self.ticks, time.perf_counter()]).max()


class Paints(QObject):
    """When the window had finished the first update that painted a widget while a condition held."""

    def __init__(self, widget, condition):
        super().__init__(widget)
        self.condition, self.time = condition, None
        widget.installEventFilter(self)

    def eventFilter(self, widget, event):
        if event.type() == QEvent.Type.Paint and self.condition():
            self.condition = lambda: False
            QTimer.singleShot(0, lambda: setattr(self, "time", time.perf_counter()))
        return False


def click_time(window, voxel):
    pixel, native, rows = window.pixel(*voxel), window.canvas, len(window.points.table.cells.rows)
    QTest.mousePress(native, LEFT, pos=pixel)
    pause(0.08)
    paints = Paints(window.points.chosen, lambda: len(window.points.table.cells.rows) > rows)
    start = time.perf_counter()
    QTest.mouseRelease(native, LEFT, pos=pixel)
    window.wait_until(lambda: paints.time)
    window.settle()
    return paints.time - start


def timed_run(window, panel):
    """Seconds to the first values on the canvas and to the end, and the longest stall."""
    window.turn_to(panel)
    window.settle()
    earlier = getattr(window.layer("systematic_bias"), "data", None)

    def has_new_values():
        layer = window.layer("systematic_bias")
        return (
            layer is not None
            and layer.visible
            and layer.data is not earlier
            and np.isfinite(layer.data).any()
        )

    stalls, paints, start = Stalls(), Paints(window.canvas, has_new_values), time.perf_counter()
    window.press(panel.run_button, settle=False)
    window.wait_until(lambda: not panel.worker.job)
    finished = time.perf_counter()
    window.settle()
    return (paints.time or np.nan) - start, finished - start, stalls.longest()


def stroke_time(window, panel, role, row):
    """From the end of a stroke of about 200 voxels until its map is on the canvas. Its row is filled first."""
    start, end = (36, row, 12), (60, row, 12)
    window.hover(*start)
    QTest.mousePress(window.canvas, LEFT, pos=window.pixel(*start))
    window.hover(*end)
    painted = np.count_nonzero(window.map("mask"))

    def is_shown():
        return window.layer(role) is not None and np.isfinite(window.map(role)[48, row, 12])

    paints, began = Paints(window.canvas, is_shown), time.perf_counter()
    QTest.mouseRelease(window.canvas, LEFT, pos=window.pixel(*end))
    window.wait_until(lambda: paints.time)
    assert panel.analysis.tables["regions"].groupby("region").voxels.max().sum() > 0.9 * painted
    window.settle()
    return paints.time - began


def strokes(window, legs):
    for panel, role in ((window.masks, "fa_se"), (window.bias, "systematic_bias")):
        window.drop(legs / "dwi.nii.gz")
        window.turn_to(panel)
        window.press(panel.mask_row.paint)
        window.layer("mask").brush_size = 7
        first, *others = (stroke_time(window, panel, role, row) for row in (64, 72, 80, 88))
        voxels = np.count_nonzero(window.map("mask")) // 4
        figures = f"{np.median(others):.2f} s; the first, which adds the layers, {first:.2f} s"
        show(
            f"from a stroke of {voxels} voxels on the real legs to its {panel.kind} map and row",
            figures,
            "0.5 s",
        )
        window.viewer.layers.clear()


def main():
    window = Window(napari.Viewer())
    warm_up.start().join()
    if real := os.environ.get("DTI_REAL_DATA"):
        strokes(window, Path(real, "leg-muscle"))
    window.open_sample("heart")
    window.add_points()
    wall = np.argwhere(window.session.marks.labels[:, :, 5])[::7][:33]
    clicks = [click_time(window, (i, j, 5)) for i, j in wall]
    figures = f"{1e3 * np.median(clicks):.0f} ms; the 33rd point {1e3 * clicks[-1]:.0f} ms"
    show("from a click to its table and plot", figures, "150 ms", "50 ms")
    window.viewer.layers.remove(window.layer("points"))
    stalls = {
        panel.kind: [timed_run(window, panel)[2] for _ in range(2)] for panel in (window.masks, window.heart)
    }

    opening = Stalls()
    window.open_sample("body")
    opening = opening.longest()
    labels = window.session.marks.labels
    window.layer("mask").data = (labels * (np.cumsum(labels > 0).reshape(labels.shape) <= 2000)).T
    runs = []
    for seed in range(2):
        window.bias.form.change(seed=seed)
        runs.append(timed_run(window, window.bias))
    figures = "{:.2f} s; {:.1f} s (again: {:.2f} s; {:.1f} s)".format(*runs[0][:2], *runs[1][:2])
    show(
        "from Run to the first bias values; to a finished mask of 2,000 voxels",
        figures,
        "0.5 s; 3 s",
        "0.2 s; 1 s",
    )
    stalls["bias"] = [run[2] for run in runs]
    figures = ", ".join(
        f"{kind} {1e3 * first:.0f} ms (again {1e3 * again:.0f})" for kind, (first, again) in stalls.items()
    )
    show("longest stall of the window in a run", figures, "300 ms")
    show("for comparison, replacing a scan and its results with another", f"{1e3 * opening:.0f} ms")
    redraws = []
    for _ in range(9):
        window.canvas.update()
        redraws.append(Stalls())
        pause(0.15)
        redraws[-1] = redraws[-1].longest()
    show("for comparison, one redraw of the idle canvas", f"{1e3 * np.median(redraws):.0f} ms")

    window.layer("mask").data = np.ones_like(labels).T
    window.press(window.bias.run_button, settle=False)
    pause(1.5)
    job, start = window.bias.worker.job, time.perf_counter()
    job.outcome.add_done_callback(lambda _: setattr(job, "stopped", time.perf_counter()))
    window.press(window.bias.progress.cancel)
    show("from Cancel to stopped", f"{job.stopped - start:.2f} s", "0.3 s", "0.1 s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["DTI_DRAFTS"]:
        main()
