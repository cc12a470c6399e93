"""Synthetic scans to time, and ways to time them."""

import contextlib
import io
import os
import subprocess
import sys
import time
import tracemalloc

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command sets it

import numpy as np

from dti_uncertainty.cli import main
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    cylinder,
    random_axes,
    scan_of,
    spiral_scheme,
)

THIRTY = spiral_scheme(27, 800, references=3)


def tissue(shape, scheme=THIRTY, snr=25, fa=0.4, md=1.2e-3, seed=0):
    """Every voxel is tissue, with its own axis. `snr` may be an array on the grid."""
    rng = np.random.default_rng(seed)
    data = np.empty((*shape, len(scheme)), np.float32, order="F")
    for k in range(shape[2]):
        tensors = cylinder(md, fa, random_axes(shape[0] * shape[1], rng)).reshape(*shape[:2], 6)
        data[:, :, k] = add_noise(
            np.broadcast_to(snr, shape)[:, :, k, None] * attenuation(tensors, scheme), 1, rng
        )
    return scan_of(data, scheme)


def seconds(work, trials=1):
    """The fastest of some trials, on the wall's clock."""
    times = []
    for _ in range(trials):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments):
    """The whole command, from reading to the report, in this process and so without its start-up."""
    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, arguments)), standalone_mode=False)


def fresh_command(*arguments, source=None):
    """With its start-up. `source` is the folder src of another version."""
    call = [sys.executable, "-m", "dti_uncertainty", *map(str, arguments)]
    variables = {"PYTHONPATH": source} if source else {}
    subprocess.run(call, check=True, capture_output=True, env=os.environ | variables)


def added_memory(work):
    """The outcome, and the most memory that its arrays and objects held at once, in bytes."""
    tracemalloc.start()
    outcome, (_, peak) = work(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return outcome, peak


def show(work, figure, floor="", goal=""):
    print(f"| {work} | {figure} | {floor} | {goal} |", flush=True)
