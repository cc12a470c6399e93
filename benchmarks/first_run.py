"""From a window that has just opened to the first click's result, with nothing compiled. speed.py runs it."""

import time

from workloads import show  # isort: skip

import napari
import numpy as np
from harness.window import Window

if __name__ == "__main__":
    viewer = napari.Viewer()
    start = time.perf_counter()
    window = Window(viewer)
    window.open_sample("heart")
    window.add_points()
    i, j = np.argwhere(window.session.marks.labels[:, :, 5])[0]
    window.click(i, j, 5)
    window.wait_until(lambda: window.points.analysis)
    show(
        "first run, with compiling, to a click's result in the window",
        f"{time.perf_counter() - start:.0f} s",
        "20 s",
        "10 s",
    )
