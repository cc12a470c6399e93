"""Frames are aligned and rejected if that is asked for, and are otherwise checked for motion."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.notices import Notice
from ..core.scan import Scan
from ..core.settings import ScanSettings
from ..tensor.foreground import foreground_of_slice
from .frames import motion_notice, prepare_frames
from .step import Outcome, Request, Step

if TYPE_CHECKING:
    from pandas import DataFrame

CELL = 16  # voxels; motion is looked for in the cell that holds a point, and in the eight around it
SLICES = 3


def _clean_up(scan: Scan, request: Request) -> Outcome:
    labels, _, decisions, settings, control = request
    is_asked, table = settings.align or settings.reject, None
    if labels is None and is_asked:
        raise InputError(
            "Frames are aligned and rejected by how one organ looks. Paint or load it as the mask."
        )
    if is_asked or decisions:
        wall = np.zeros(scan.shape, bool) if labels is None else labels
        prepared = prepare_frames(scan, wall, settings, decisions, control)
        scan, table = prepared.scan, prepared.table()
    return Outcome(scan, table)


def _check(scan: Scan, request: Request) -> list[Notice]:
    if request.settings.align or request.settings.reject:
        return []
    # Frames that the user has rejected raise no alarm.
    notice = _look_for_motion(_clean_up(scan, request).scan, request)
    return [notice] if notice else []


def _look_for_motion(scan: Scan, request: Request) -> Notice | None:
    if request.labels is not None and not request.points:
        return motion_notice(scan, request.labels, request.control)
    voxels = [point.voxel for point in request.points if point.lies_in(scan.shape)]
    first_cells = {k: (i // CELL * CELL, j // CELL * CELL, k) for i, j, k in reversed(voxels)}
    for cell in list(first_cells.values())[:SLICES]:
        # Remembered, since every click asks again.
        if notice := scan.derived(("motion", cell), partial(_motion_around, scan, cell, request.control)):
            return notice
    return None


def _motion_around(scan: Scan, cell: tuple[int, int, int], control: Control) -> Notice | None:
    i, j, k = cell
    box = np.s_[max(i - CELL, 0) : i + 2 * CELL, max(j - CELL, 0) : j + 2 * CELL]
    near = np.zeros(scan.shape, bool, order="F")
    near[(*box, k)] = foreground_of_slice(scan, k)[box]
    return motion_notice(scan, near, control)


def _describe(settings: ScanSettings, frames: "DataFrame | None") -> list[str]:
    sentences = []
    if settings.align:
        sentences.append(
            "Each slice's frames were aligned in plane, by sub-voxel translation to their median position."
        )
    if frames is not None and "deformation" in frames and frames.deformation.any():
        sentences.append(
            "Where the frames deformed, a smooth displacement field was also fitted to each, and undone."
        )
    if frames is not None:
        rejected = f"Of {len(frames):,} frames, {frames.rejected.sum():,} were rejected"
        by_user = int((frames.decided_by == "user").sum())
        if settings.reject:
            decided = f"; the user decided on {by_user}" if by_user else ""
            sentences.append(f"{rejected} by their loss or excess of signal in the mask{decided}.")
        elif by_user:
            sentences.append(f"{rejected} by hand.")
    return sentences


FRAMES = Step("frames", _clean_up, _check, _describe)
