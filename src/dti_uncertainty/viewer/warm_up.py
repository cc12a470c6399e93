"""Kernels are compiled once, in another process, since compiling here would hold up the window."""

import subprocess
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numba
import numpy as np

from ..analyses import KINDS
from ..core.blocks import Control
from ..samples import load_sample, sample_folder
from ..study.running import run
from ..tensor.voxels import _fit, first_eigenvectors

# Those that run by themselves come first, as a user waits for them soonest.
_REHEARSED = sorted((kind for kind in KINDS.values() if kind.sample), key=lambda kind: not kind.is_quick)
_NO_KERNELS = {"viewer", "widgets"}
_compiled = {name: threading.Event() for name in KINDS}


def rehearse() -> Iterator[str]:
    """Run each analysis on a little of a sample, which loads its libraries and its kernels."""
    for kind in _REHEARSED:
        scan, marks = load_sample(sample_folder(kind.sample), kind)
        labels = np.asarray(marks.labels) * (np.arange(scan.shape[2]) == 4)
        labels[np.cumsum(labels > 0).reshape(labels.shape) > (np.inf if kind.needs("mask") else 16)] = 0
        first_eigenvectors(np.ones((6, 1), np.float32))
        run(
            kind,
            scan,
            replace(marks, labels=labels, points=marks.points[:1]),
            control=Control(threads=1),
        )
        yield kind.name


def _stamp() -> Path:
    """A file in numba's own cache that says that it is complete for this code and this machine."""
    import llvmlite.binding as llvm

    package = Path(__file__).parents[1]
    files = [
        path for path in package.rglob("*.py") if _NO_KERNELS.isdisjoint(path.relative_to(package).parts)
    ]
    code = sorted((path.name, path.stat().st_mtime) for path in files)
    state = code, numba.__version__, sys.version, llvm.get_host_cpu_name()
    return Path(_fit.stats.cache_path) / f"complete-{zlib.crc32(repr(state).encode()):x}"  # type: ignore[attr-defined]


def _warm_up() -> None:
    try:
        if not _stamp().exists():
            command = [sys.executable, "-m", __name__]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            ) as compiler:
                for line in compiler.stdout or ():
                    _compiled.get(line.strip(), threading.Event()).set()
    finally:
        for event in _compiled.values():
            event.set()
    with suppress(RuntimeError):  # Python may be shutting down
        list(rehearse())


@cache
def start() -> threading.Thread:
    thread = threading.Thread(target=_warm_up, daemon=True)
    thread.start()
    return thread


def is_compiled(kind: str) -> bool:
    return _compiled[kind].is_set()


def wait_for(kind: str, control: Control) -> None:
    start()
    while not _compiled[kind].wait(0.03):
        control.check()


if __name__ == "__main__":
    for finished in rehearse():
        print(finished, flush=True)
    _stamp().touch()
