"""Paint and points, saved as the user works and offered back when the scan is next opened."""

import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_state_path

from .. import PRODUCT
from ..core.errors import InputError
from ..core.scan import Scan
from ..saving.folder import read_record, write_folder
from ..study.mark_files import read_marks, write_marks
from ..study.marks import Marks

DELAY = 0.3  # seconds, so that a run of strokes is saved once
KEPT = 5  # openings of each scan, and drafts that each opening sets aside
RECORD = "draft.json"
ASIDE = "+"  # in the name of a folder, between its opening's name and its own time
PLACES = ("points", "landmarks", "contours")


class Draft(NamedTuple):
    """`set_aside` are earlier marks of the same opening, most of which were later removed."""

    marks: Marks
    saved: datetime
    folders: tuple[Path, ...]
    set_aside: tuple[Marks, ...] = ()

    def after(self, earlier: "Draft") -> "Draft":
        """With the fullest of an earlier draft's marks set aside."""
        set_aside = sorted((*earlier.set_aside, earlier.marks), key=_size)[-KEPT:]
        return self._replace(folders=(*earlier.folders, *self.folders), set_aside=tuple(set_aside))

    def discard(self) -> None:
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)


def _size(marks: Marks) -> int:
    voxels = 0 if marks.labels is None else int(np.count_nonzero(marks.labels))
    return voxels + sum(len(getattr(marks, role)) for role in PLACES)


def _compare(fullest: Marks, marks: Marks) -> tuple[Marks, Marks]:
    """The parts that have lost half of their content, and each part at its fullest since it last did."""
    lost = Marks()
    for role in PLACES:
        then, now = getattr(fullest, role), getattr(marks, role)
        # A point that is moved is not lost.
        is_lost = len(now) < len(then) and 2 * len(set(then) & set(now)) <= len(then)
        lost = replace(lost, **{role: then}) if is_lost else lost
        fullest = replace(fullest, **{role: now}) if is_lost or len(now) >= len(then) else fullest
    before, after = (0 if one.labels is None else np.count_nonzero(one.labels) for one in (fullest, marks))
    common = np.count_nonzero(np.logical_and(fullest.labels, marks.labels)) if before and after else 0  # type: ignore[arg-type]
    if is_lost := bool(before and 2 * common <= before):
        lost = replace(lost, labels=fullest.labels, label_names=fullest.label_names)
    if is_lost or after >= before:
        fullest = replace(fullest, labels=marks.labels, label_names=marks.label_names)
    return lost, fullest


def _opening(folder: Path) -> str:
    return folder.name.partition(ASIDE)[0]


class Drafts:
    """Each opening of a scan has a draft of its own, so that new work never overwrites work on offer.

    Nor does an edit overwrite a draft of which it leaves half or less, as after a layer is deleted by accident.
    """

    def __init__(self, scan: Scan, on_failure: Callable[[str], None]) -> None:
        self.scan, self._on_failure, self._name = scan, on_failure, f"{time.time_ns()}-{os.getpid()}"
        self._root = Path(os.environ.get("DTI_DRAFTS") or user_state_path(PRODUCT) / "drafts")
        self._fullest = Marks()
        self._unsaved: dict[Path, Marks] = {}
        self._aside: dict[Path, int] = {}  # with their sizes
        self._lock = threading.Lock()

    def _folder(self, name: str = "") -> Path:
        return self._root / self.scan.digest[:32] / name

    def keep(self, marks: Marks) -> Draft | None:
        """Soon, and off the caller's thread. Python waits for it before it exits. Return what was set aside."""
        lost, self._fullest = _compare(self._fullest, marks)
        folder = self._folder(f"{self._name}{ASIDE}{time.time_ns()}")
        if lost:
            self._unsaved[folder] = lost
        if marks:
            self._unsaved[self._folder(self._name)] = marks
        threading.Timer(DELAY, self.flush).start()
        return Draft(lost, datetime.now(), (folder,)) if lost else None

    def flush(self) -> bool:
        """Save now, and first what was set aside. Return whether all is saved."""
        with self._lock:
            while self._unsaved:
                folder = min(list(self._unsaved), key=lambda folder: ASIDE not in folder.name)
                marks = self._unsaved.pop(folder)
                try:
                    self._write(folder, marks)
                except (OSError, InputError) as error:
                    self._unsaved.setdefault(folder, marks)
                    self._on_failure(f"Paint and points could not be saved automatically: {error}")
                    return False
            return True

    def _write(self, folder: Path, marks: Marks) -> None:
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        write_folder(folder / RECORD, {}, lambda staging: write_marks(staging, marks, self.scan.affine), True)
        if ASIDE in folder.name:
            self._aside[folder] = _size(marks)
        smallest = sorted(self._aside, key=self._aside.__getitem__)[:-KEPT]
        for old in [*smallest, *(old for own in self._openings()[:-KEPT] for old in own)]:
            shutil.rmtree(old, ignore_errors=True)

    def _openings(self) -> list[list[Path]]:
        """From the oldest. Each one's own draft comes before those that it set aside."""
        return [list(own) for _, own in groupby(sorted(self._folder().glob("[0-9]*")), _opening)]

    def latest(self) -> Draft | None:
        """The newest earlier draft that can be read."""
        for folders in reversed(self._openings()):
            found, times = [], []
            for folder in folders if _opening(folders[0]) != self._name else ():
                with suppress(OSError, InputError):
                    if record := read_record(folder / RECORD):
                        times.append((folder / RECORD).stat().st_mtime)
                        found.append(read_marks([folder / name for name in record["files"]]))
            if found:
                return Draft(found[0], datetime.fromtimestamp(max(times)), tuple(folders), tuple(found[1:]))
        return None
