"""Each frame's displacement from the median position of its slice's frames."""

import numpy as np

from ...core.scheme import Scheme
from .dropouts import find_dropouts
from .offsets import measure_offsets
from .search import match_edges
from .window import Window

MIN_OFFSET = 0.2  # voxels; a slice with no frame surely this far from its prediction is still
MIN_STEP = 0.6  # voxels; the same for edges, which contrast can displace a little
MIN_LOG_ODDS = 12.0
SEARCHES, REFINEMENTS = 3, 3


def measure_shifts(window: Window, scheme: Scheme) -> np.ndarray:
    """Shifts (N, 2) in the scan's voxels; exactly zero unless some frame surely moved."""
    shifts, everything = np.zeros((len(scheme), 2)), np.ones(len(scheme), bool)
    match = match_edges(window, shifts)
    jumped = (match.log_odds > MIN_LOG_ODDS) & (np.hypot(*match.steps.T) > MIN_STEP)
    if not jumped.any() and not measure_offsets(window, shifts, scheme, everything).beyond(MIN_OFFSET).any():
        return shifts
    shifts = _centred(match.steps)
    for _ in range(SEARCHES - 1):
        shifts = _centred(shifts + match_edges(window, shifts).steps)
    trusted = ~find_dropouts(window.sample(shifts), window.wall, scheme, everything).corrupted
    for _ in range(REFINEMENTS):
        offsets = measure_offsets(window, shifts, scheme, trusted)
        # Each offset is relative to a blend of the other frames, which are about to move as well.
        steps = np.linalg.lstsq(np.eye(len(scheme)) - offsets.prediction, offsets.steps, rcond=0.05)[0]
        shifts = _centred(shifts + np.clip(steps, -0.5, 0.5))
    return shifts * window.binning


def _centred(shifts: np.ndarray) -> np.ndarray:
    return shifts - np.median(shifts, axis=0)
