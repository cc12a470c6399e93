"""A quick look for motion and dropouts, which every analysis takes."""

import numpy as np

from ...core.blocks import Control
from ...core.scan import Scan
from ...core.scheme import Scheme
from .dropouts import find_dropouts
from .offsets import measure_offsets
from .wall_signal import wall_signal
from .window import Window, usable_frames

SLICES = 3
MIN_WIDTH = 16  # voxels; a smaller image shows too little
MIN_VOXELS = 100  # a smaller mask is judged with its surroundings
EVIDENT_SHIFT = 0.5  # voxels
EVIDENT_LOSS = 0.2
OFFER = "Tick Align frames and Reject corrupted frames, or pass --align --reject, with the wall as the mask."


def motion_notice(scan: Scan, mask: np.ndarray, control: Control) -> str | None:
    """Two sentences that offer the clean-up, if a few of the mask's slices show evident motion or dropouts."""
    slices = np.flatnonzero(mask.any(axis=(0, 1)))
    if not len(slices) or min(scan.shape[:2]) < MIN_WIDTH:
        return None
    for k in np.unique(slices[((np.arange(SLICES) + 0.5) / SLICES * len(slices)).astype(int)]):
        control.check()
        if finding := _finding(Window.around(mask[:, :, k] != 0, usable_frames(scan, k)), scan.schemes[k]):
            return f"Some frames of slice {k} {finding}, which biases the results. {OFFER}"
    return None


def _finding(window: Window, scheme: Scheme) -> str | None:
    unmoved = np.zeros((len(scheme), 2))
    if measure_offsets(window, unmoved, scheme.shells).beyond(EVIDENT_SHIFT).any():
        return "are shifted against the others"
    region = window.wall if window.wall.sum() >= MIN_VOXELS else window.near
    dropouts = find_dropouts(wall_signal(window.sample(unmoved), region, scheme), scheme)
    return "lost signal" if (dropouts.loss[dropouts.corrupted] > EVIDENT_LOSS).any() else None
