"""A quick look for motion and dropouts, which every analysis takes."""

import numpy as np

from ...core.blocks import Control
from ...core.scan import Scan
from .dropouts import find_dropouts
from .offsets import measure_offsets
from .wall_signal import wall_signal
from .window import Window, usable_frames

SLICES = 3
MIN_WIDTH = 16  # voxels; a smaller image shows too little
EVIDENT_SHIFT = 0.4  # voxels
EVIDENT_LOSS = 0.2
OFFER = "Tick Align frames and Reject corrupted frames, or pass --align --reject, with the wall as the mask."


def motion_notice(scan: Scan, mask: np.ndarray, control: Control) -> str | None:
    """A sentence that offers the clean-up, if a few of the mask's slices show evident motion or dropouts."""
    slices = np.flatnonzero(mask.any(axis=(0, 1)))
    if not len(slices) or min(scan.shape[:2]) < MIN_WIDTH:
        return None
    for k in np.unique(slices[((np.arange(SLICES) + 0.5) / SLICES * len(slices)).astype(int)]):
        control.check()
        scheme = scan.schemes[k]
        window = Window.around(mask[:, :, k] != 0, usable_frames(scan, k))
        unmoved = np.zeros((len(scheme), 2))
        dropouts = find_dropouts(wall_signal(window.sample(unmoved), window.wall, scheme), scheme)
        if measure_offsets(window, unmoved, scheme.shells).beyond(EVIDENT_SHIFT).any():
            return f"The frames of slice {k} move against each other, which biases the results. {OFFER}"
        if (dropouts.loss[dropouts.corrupted] > EVIDENT_LOSS).any():
            return f"Some frames of slice {k} lost signal, which biases the results. {OFFER}"
    return None
