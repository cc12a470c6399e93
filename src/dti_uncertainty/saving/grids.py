"""Saved maps and masks on their scan's grid, which for overlapping stations is no longer the one that they had."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..io.scans.series import open_image
from ..study.marks import Marks

OTHER_SLICES = Notice(
    "other-slices",
    Rank.WARNING,
    "This was saved before overlapping stations were joined as they are now. Its maps and mask were moved to the "
    "nearest slices, but no points were. Check the marks, and run it again.",
)


def on_grid(values: np.ndarray, path: Path, scan: Scan) -> np.ndarray:
    """For each of the scan's slices, the nearest of those that were read from a file."""
    if values.shape[2] == scan.shape[2]:
        return values
    step, start = np.linalg.solve(open_image(path).affine, scan.affine)[2, 2:]
    return values.take((start + step * np.arange(scan.shape[2])).round().astype(int), axis=2, mode="clip")


def marks_on_grid(marks: Marks, mask: Path, scan: Scan) -> Marks:
    if marks.labels is None or (labels := on_grid(marks.labels, mask, scan)) is marks.labels:
        return marks
    return replace(marks, labels=np.asfortranarray(labels), notices=(OTHER_SLICES, *marks.notices))
