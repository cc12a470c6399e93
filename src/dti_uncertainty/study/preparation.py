"""The step before every analysis: frames are cleaned up if asked, and otherwise checked for motion."""

from weakref import WeakKeyDictionary

import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import Settings
from ..preparation.frames import motion_notice, prepare_frames
from ..tensor.foreground import as_labels, foreground_of_slice
from .marks import Marks

CELL = 16  # voxels; motion is looked for in the cell that holds a point, and in the eight around it
SLICES = 3
_seen_at_points: WeakKeyDictionary[Scan, dict[tuple[int, int, int], str | None]] = WeakKeyDictionary()


def prepare(
    scan: Scan, labels: np.ndarray | None, marks: Marks, settings: Settings, control: Control
) -> tuple[Scan, Result]:
    """The scan to analyse, with the table of frames or a notice of motion."""
    tables = {}
    if labels is None and (settings.align or settings.reject):
        raise InputError(
            "Frames are aligned and rejected by how the wall looks. Paint or load it as the mask."
        )
    if settings.align or settings.reject or marks.decisions:
        wall = np.zeros(scan.shape, bool) if labels is None else labels
        prepared = prepare_frames(scan, wall, settings, marks.decisions, control)
        scan, tables = prepared.scan, {"frames": prepared.table()}
    notice = None
    if not (settings.align or settings.reject):
        notice = (
            _motion_at_points(scan, marks, control)
            if marks.points or labels is None
            else motion_notice(scan, labels, control)
        )
    return scan, Result(tables=tables, notices=(notice,) if notice else ())


def prepared_scan(scan: Scan, marks: Marks, settings: Settings, control: Control) -> Scan:
    """The frames that a finished analysis used. Their alignment is remembered, so this is quick."""
    if not (settings.align or settings.reject or marks.decisions):
        return scan
    return prepare(scan, as_labels(scan, marks.labels), marks, settings, control)[0]


def _motion_at_points(scan: Scan, marks: Marks, control: Control) -> str | None:
    """Remembered, since every click asks again."""
    seen = _seen_at_points.setdefault(scan, {})
    voxels = [point.voxel for point in marks.points if point.lies_in(scan.shape)]
    firsts = {k: (i // CELL * CELL, j // CELL * CELL, k) for i, j, k in reversed(voxels)}
    for i, j, k in list(firsts.values())[:SLICES]:
        if (i, j, k) not in seen:
            near, box = (
                np.zeros(scan.shape, bool, order="F"),
                np.s_[max(i - CELL, 0) : i + 2 * CELL, max(j - CELL, 0) : j + 2 * CELL],
            )
            near[(*box, k)] = foreground_of_slice(scan, k)[box]
            seen[i, j, k] = motion_notice(scan, near, control)
        if seen[i, j, k]:
            return seen[i, j, k]
    return None
