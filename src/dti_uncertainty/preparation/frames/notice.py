"""A quick look for motion and dropouts, which every analysis takes."""

import numpy as np

from ...core.blocks import Control
from ...core.notices import Notice, Rank
from ...core.scan import Scan
from ...core.scheme import Scheme
from .dropouts import find_dropouts
from .search import MIN_JUMP, match_frames
from .wall_signal import wall_signal
from .window import UNMOVED, Window

FRAMES = 240  # to look at, in two or three slices
MIN_WIDTH = 16  # voxels; a smaller image shows too little
MIN_VOXELS = 100  # a smaller mask is judged with its surroundings
EVIDENT_LOSS = 0.2  # more than rejection asks for, since these frames are not aligned and nobody asked
NOTICE = Notice(
    "motion",
    Rank.WARNING,
    "Some frames show motion or signal dropouts, which bias the results. "
    "Align the frames and reject the corrupted ones (--align --reject), with a mask of the one organ that you measure.",
)


def motion_notice(scan: Scan, mask: np.ndarray, control: Control) -> Notice | None:
    """Two sentences that offer the clean-up, if a few of the mask's slices show evident motion or dropouts."""
    slices = np.flatnonzero(mask.any(axis=(0, 1)))
    if not len(slices) or min(scan.shape[:2]) < MIN_WIDTH:
        return None
    count = np.clip(FRAMES // scan.data.shape[3], 2, 3)
    sampled = np.unique(slices[((np.arange(count) + 0.5) / count * len(slices)).astype(int)])
    spoilt = 0
    for k in sampled:
        control.check()
        window, scheme = Window.around(mask[:, :, k] != 0, scan.frames(k)), scan.schemes[k]
        spoilt += int((_shifted(window, scheme) | _darkened(window, scheme)).sum())
        if spoilt > 1:  # a sound scan may hold a stray frame, whereas breathing and beating recur
            return NOTICE
    return None


def _shifted(window: Window, scheme: Scheme) -> np.ndarray:
    """Shifts in proportion to the gradient do not count: they come from eddy currents, not from motion."""
    match = match_frames(window, UNMOVED)
    eddy = np.column_stack([np.sqrt(scheme.bvals)[:, None] * scheme.bvecs, np.ones(len(scheme))])
    motion = match.steps - eddy @ np.linalg.lstsq(eddy, match.steps)[0]
    return match.jumped & (np.hypot(*motion.T) > MIN_JUMP)


def _darkened(window: Window, scheme: Scheme) -> np.ndarray:
    region = window.wall if window.wall.sum() >= MIN_VOXELS else window.near
    dropouts = find_dropouts(wall_signal(window.sample(UNMOVED), region, scheme), scheme)
    return dropouts.corrupted & (dropouts.loss > EVIDENT_LOSS)
