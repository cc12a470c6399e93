"""Paint and points, saved as the user works and offered back when the scan is next opened."""

import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from .. import PRODUCT
from ..core.errors import InputError
from ..core.scan import Scan
from ..saving.folder import read_record, write_folder
from ..study.mark_files import read_marks, write_marks
from ..study.marks import Marks

DELAY = 0.3  # seconds, so that a run of strokes is saved once
KEPT = 5  # for each scan
RECORD = "draft.json"


class Draft(NamedTuple):
    marks: Marks
    saved: datetime
    folder: Path

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class Drafts:
    """Each opening of a scan has a draft of its own, so that new work never overwrites work on offer."""

    def __init__(self, scan: Scan, on_failure: Callable[[str], None]) -> None:
        self.scan, self._on_failure, self._name = scan, on_failure, f"{time.time_ns()}-{os.getpid()}"
        self._root = Path(os.environ.get("DTI_DRAFTS") or user_state_path(PRODUCT) / "drafts")
        self._latest = self._saved = Marks()
        self._lock = threading.Lock()

    def keep(self, marks: Marks) -> None:
        """Soon, and off the caller's thread. Python waits for it before it exits."""
        # A mask's layer that is deleted by accident must not take its draft along.
        self._latest = marks if marks.labels is not None else replace(marks, labels=self._latest.labels)
        threading.Timer(DELAY, self.flush).start()

    def flush(self) -> bool:
        """Save now. Return whether all is saved."""
        with self._lock:
            if (marks := self._latest) and marks is not self._saved:
                try:
                    self._write(marks)
                except (OSError, InputError) as error:
                    self._on_failure(f"Paint and points could not be saved automatically: {error}")
                    return False
                self._saved = marks
            return True

    def _write(self, marks: Marks) -> None:
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        folder = self._root / self.scan.digest[:32] / self._name
        write_folder(folder / RECORD, {}, lambda staging: write_marks(staging, marks, self.scan.affine), True)
        for old in sorted(folder.parent.iterdir())[:-KEPT]:
            shutil.rmtree(old, ignore_errors=True)

    def latest(self) -> Draft | None:
        """The newest earlier draft that can be read."""
        for folder in sorted((self._root / self.scan.digest[:32]).glob("*"), reverse=True):
            with suppress(OSError, InputError):
                if folder.name != self._name and (record := read_record(folder / RECORD)):
                    marks = read_marks([folder / name for name in record["files"]])
                    return Draft(marks, datetime.fromtimestamp((folder / RECORD).stat().st_mtime), folder)
        return None
