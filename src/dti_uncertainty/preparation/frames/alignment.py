"""Each frame's displacement from the median position of its slice's frames."""

import numpy as np

from ...core.scheme import Scheme
from .deformation import refine_motion
from .displacement import Motion
from .leftover import Doubts
from .offsets import measure_offsets
from .search import match_edges, match_frames
from .window import REACH, UNMOVED, Window

MIN_OFFSET = 0.35  # voxels; a slice is still unless a frame surely lies this far from its shell's mean
SEARCHES, REFINEMENTS = 3, 2
FOUND = 1.0  # voxels; the search ends once no frame moves further
DAMPING = 0.75  # finite differences flatten a sharp edge, so a whole step would overshoot


def measure_motion(window: Window, scheme: Scheme) -> tuple[Motion, Doubts | None]:
    """The motion, which is exactly zero unless some frame surely moved, and what stays uncertain in it."""
    return refine_motion(window, measure_shifts(window, scheme.shells), scheme)


def measure_shifts(window: Window, shells: np.ndarray) -> np.ndarray:
    """Shifts (N, 2) in the window's voxels; exactly zero unless some frame surely moved."""
    match = match_frames(window, UNMOVED)
    if not match.jumped.any() and not measure_offsets(window, UNMOVED, shells).beyond(MIN_OFFSET).any():
        return np.zeros((len(shells), 2))
    # The first match was with a blurred mean. After a long step the wrong way, the right place would be out of reach.
    shifts = _centred(match.steps)
    shifts[np.hypot(*shifts.T) > REACH / 2] = 0
    for _ in range(SEARCHES - 1):
        steps = match_frames(window, shifts).steps
        shifts = _centred(shifts + steps)
        if abs(steps).max() < FOUND:
            break
    for _ in range(REFINEMENTS):
        steps = DAMPING * measure_offsets(window, shifts, shells).steps
        shifts = _centred(shifts + np.clip(steps, -0.5, 0.5))
    return _centred(shifts + _shell_offsets(window, shifts, shells)[shells])


def _shell_offsets(window: Window, shifts: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """How far each shell's mean lies from the largest shell's. Blood differs between them, so edges decide."""
    images, sizes = window.sample(shifts, REACH + 1), np.bincount(shells)
    means = np.stack([images[shells == shell].mean(axis=0) for shell in range(len(sizes))])
    offsets = np.zeros((len(sizes), 2))
    for shell in np.flatnonzero(np.arange(len(sizes)) != sizes.argmax()):
        there, back = match_edges(means[[shell, sizes.argmax()]], window.near, UNMOVED).steps
        offsets[shell] = (there - back) / 2
    return offsets


def _centred(shifts: np.ndarray) -> np.ndarray:
    return shifts - np.median(shifts, axis=0)
