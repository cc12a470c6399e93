"""Reviewing a study of 60 hearts in the real window: the time to the next scan and to the tables, and the memory.

The study has 30 subjects in two groups and two phases. Its scans are seven synthetic hearts in turn, each of
96×96×3 voxels and 75 frames. Give a folder to keep the study for the next run.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
import psutil
from harness.phantoms.in_vivo import in_vivo_heart
from harness.window import Window, pause
from qtpy.QtCore import QTimer

import dti_uncertainty as dti
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.saving.folder import read_record, update_record
from dti_uncertainty.viewer import warm_up

SCANS, HEARTS = 60, 7
ONE = dti.Control(threads=1)


def make_study(folder):
    """Each heart is analysed once, and its results are copied."""
    names = [
        (f"s{n // 2}", ("control", "patient")[n // 30], ("diastole", "systole")[n % 2]) for n in range(SCANS)
    ]
    rows = [
        "subject,group,visit,scan",
        *(f"{','.join(name)},heart{n % HEARTS}" for n, name in enumerate(names)),
    ]
    sheet, out = folder / "sheet.csv", folder / "out"
    if not sheet.exists():
        for n in range(HEARTS):
            write_scan(folder / f"heart{n}", in_vivo_heart((96, 96, 3), seed=200 + n).scan)
        sheet.write_text("\n".join(rows[: HEARTS + 1]))
        dti.run_batch(sheet, "heart", out, control=ONE)
        places = [out / f"{subject}@{visit}" for subject, _, visit in names]
        for n in range(HEARTS, SCANS):
            record = shutil.copytree(places[n % HEARTS], places[n]) / "analysis.json"
            update_record(record, read_record(record), {"subject": f"{names[n][0]}, {names[n][2]}"})
        sheet.write_text("\n".join(rows))
    dti.run_batch(sheet, "heart", out, control=ONE)
    return out


class Clock:
    """The time that passes, the processor time of all threads, and the longest that the window did not answer."""

    def __init__(self):
        self.timer, self.longest, self.last = QTimer(), 0.0, time.perf_counter()
        self.began = self.last, time.process_time()
        self.timer.timeout.connect(self.tick)
        self.timer.start(5)

    def tick(self):
        self.longest, self.last = max(self.longest, time.perf_counter() - self.last), time.perf_counter()

    def read(self):
        self.tick()
        return self.last - self.began[0], time.process_time() - self.began[1], self.longest


def next_scan(window, panel):
    clock = Clock()
    window.key("PgDown")
    window.wait_until(lambda: panel.editor.shown)
    window.canvas.repaint()
    return clock.read()


def correct(window, panel):
    handle = max(
        (one for one in window.session.marks.contours if (one.name, one.k) == ("epi", 1)),
        key=lambda one: one.i,
    )
    window.drag(handle[1:], (handle.i + 0.8, handle.j, 1), settle=False)
    clock = Clock()
    window.wait_until(lambda: panel.keeper.waiting)
    return clock


def tell(what, readings):
    seconds, processor, longest = np.median(readings, axis=0)
    print(
        f"{what}: {seconds:.2f} s ({processor:.2f} s of processor time), longest pause {longest:.2f} s",
        flush=True,
    )


def main(folder):
    out, window = make_study(folder), Window(napari.Viewer())
    warm_up.start().join()
    window.viewer.open(out, plugin=dti.PRODUCT)
    window.wait_until(lambda: not window.is_busy(), 600)
    panel, tables, files, meanwhile, steps, memory = window.load.study.panel, [], [], [], [], []
    for _ in range(3):
        clock = correct(window, panel)
        window.wait_until(lambda: not panel.keeper.waiting)
        tables.append(clock.read())
        window.wait_until(lambda: not window.is_busy(), 600)
        files.append(clock.read())
    for _ in range(3):
        correct(window, panel)
        pause(1)
        meanwhile.append(next_scan(window, panel))
    window.wait_until(lambda: not window.is_busy(), 600)
    while panel.next.isEnabled():
        steps.append(next_scan(window, panel))
        window.settle()
        memory.append(psutil.Process().memory_info().rss / 1e6)
    tell("the next scan", steps)
    tell("the next scan, while a correction is analysed", meanwhile)
    tell("a correction, to the cohort's tables in the window", tables)
    tell("a correction, to their files and the report", files)
    print("memory in MB, at every tenth scan:", ", ".join(f"{size:.0f}" for size in memory[5::10]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
