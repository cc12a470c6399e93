"""Each frame's displacement from the median position of its slice's frames."""

import numpy as np

from .offsets import measure_offsets
from .search import match_edges
from .window import REACH, Window

MIN_OFFSET = 0.35  # voxels; a slice is still unless a frame surely lies this far from its shell's mean
MIN_JUMP = 0.6  # voxels; the same for edges, which contrast can displace a little
MIN_LOG_ODDS = 12.0
SEARCHES, REFINEMENTS = 3, 2
DAMPING = 0.75  # finite differences flatten a sharp edge, so a whole step would overshoot


def measure_shifts(window: Window, shells: np.ndarray) -> np.ndarray:
    """Shifts (N, 2) in the scan's voxels; exactly zero unless some frame surely moved."""
    shifts = np.zeros((len(shells), 2))
    match = match_edges(window.sample(shifts, REACH + 1), window.near, shifts)
    jumped = (match.log_odds > MIN_LOG_ODDS) & (np.hypot(*match.steps.T) > MIN_JUMP)
    if not jumped.any() and not measure_offsets(window, shifts, shells).beyond(MIN_OFFSET).any():
        return shifts
    shifts = _centred(match.steps)
    for _ in range(SEARCHES - 1):
        shifts = _centred(shifts + match_edges(window.sample(shifts, REACH + 1), window.near, shifts).steps)
    for _ in range(REFINEMENTS):
        shifts = _centred(
            shifts + np.clip(DAMPING * measure_offsets(window, shifts, shells).steps, -0.5, 0.5)
        )
    return _centred(shifts + _shell_offsets(window, shifts, shells)[shells]) * window.binning


def _shell_offsets(window: Window, shifts: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """How far each shell's mean lies from the largest shell's. Blood differs between them, so edges decide."""
    images, sizes = window.sample(shifts, REACH + 1), np.bincount(shells)
    means = np.stack([images[shells == shell].mean(axis=0) for shell in range(len(sizes))])
    offsets = np.zeros((len(sizes), 2))
    for shell in np.flatnonzero(np.arange(len(sizes)) != sizes.argmax()):
        there, back = match_edges(means[[shell, sizes.argmax()]], window.near, np.zeros((2, 2))).steps
        offsets[shell] = (there - back) / 2
    return offsets


def _centred(shifts: np.ndarray) -> np.ndarray:
    return shifts - np.median(shifts, axis=0)
