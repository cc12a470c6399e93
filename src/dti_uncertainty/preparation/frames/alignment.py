"""Each frame's displacement from the median position of its slice's frames."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme
from .deformation import refine_motion
from .displacement import Motion
from .leftover import Doubts
from .offsets import measure_offsets
from .search import match_edges, match_frames
from .shells import likeness, main_shell
from .window import REACH, UNMOVED, Window

MIN_OFFSET = 0.35  # voxels; a slice is still unless a frame surely lies this far from its shell's mean
SEARCHES, REFINEMENTS = 3, 2
FOUND = 1.0  # voxels; the search ends once no frame moves further
DAMPING = 0.75  # finite differences flatten a sharp edge, so a whole step would overshoot
NEIGHBOURS = 3  # frames, so that one stray among them does not count
# The ratio of two likenesses. True steps of a noisy heart give 1.2 or more, and false ones of a prostate 0.8 or less.
CLEARLY = 1.1
# A reference in which the masked tissue does not show finds some other edge, far away, with under 0.4 of the main
# shell's own likeness. Little contrast alone can give as little, so the step must also be unusual: this many times the
# longest of the main shell's.
RESEMBLES, UNUSUAL = 0.4, 1.3


class Shifts(NamedTuple):
    """Shifts (N, 2) in the window's voxels, and the further steps that the scan can neither confirm nor rule out."""

    found: np.ndarray
    undecided: np.ndarray


def measure_motion(window: Window, scheme: Scheme) -> tuple[Motion, Doubts | None]:
    """The motion, which is exactly zero unless some frame surely moved, and what stays uncertain in it."""
    return refine_motion(window, *measure_shifts(window, scheme.shells), scheme)


def measure_shifts(window: Window, shells: np.ndarray) -> Shifts:
    """They are exactly zero unless some frame surely moved."""
    match = match_frames(window, UNMOVED)
    if not match.jumped.any() and not measure_offsets(window, UNMOVED, shells).beyond(MIN_OFFSET).any():
        return Shifts(*np.zeros((2, len(shells), 2)))
    # The first match was with a blurred mean. After a long step the wrong way, the right place would be out of reach.
    shifts = _centred(match.steps)
    shifts[np.hypot(*shifts.T) > REACH / 2] = 0
    for _ in range(SEARCHES - 1):
        steps = match_frames(window, shifts).steps
        shifts = _centred(shifts + steps)
        if abs(steps).max() < FOUND:
            break
    shifts, undecided = _confirmed(window, shifts + _shell_offsets(window, shifts, shells)[shells], shells)
    for _ in range(REFINEMENTS):
        steps = DAMPING * measure_offsets(window, shifts, shells).steps
        shifts = _centred(shifts + np.clip(steps, -0.5, 0.5))
    return Shifts(shifts, undecided)


def _confirmed(window: Window, shifts: np.ndarray, shells: np.ndarray) -> Shifts:
    """A frame lies where those taken just before and after it lie, unless it clearly looks better at its own place.

    Notes
    -----
    The search matches edges, and contrast can mislead it: at b = 0, the bladder's edge is far stronger than the
    prostate's, and a lesion may have none. Neither the order of the frames nor their `likeness` had any part in the search.
    """
    main, order = np.flatnonzero(shells == main_shell(shells)), np.arange(len(shells))
    apart = np.where(order[:, None] == main, np.inf, abs(order[:, None] - main))
    beside = np.median(shifts[main[np.argsort(apart, kind="stable")[:, :NEIGHBOURS]]], axis=1)
    lengths = np.hypot(*(shifts - beside).T)
    far = np.flatnonzero(lengths > FOUND)
    confirmed, undecided = shifts.copy(), np.zeros_like(shifts)
    if len(far):
        images = window.sample(shifts, margin=2)
        template = images[main].mean(axis=0)
        own = likeness(images[far], template, window.near)
        other = likeness(window.sample(beside, margin=2)[far], template, window.near)
        usual = np.median(likeness(images[main[:NEIGHBOURS]], template, window.near))
        is_like = (lengths[far] <= UNUSUAL * lengths[main].max()) | (own > RESEMBLES * usual)
        is_better, is_worse = is_like & (own >= CLEARLY * other), ~is_like | (other >= CLEARLY * own)
        returned, unclear = far[~is_better], far[~is_better & ~is_worse]
        confirmed[returned], undecided[unclear] = beside[returned], (shifts - beside)[unclear]
    return Shifts(_centred(confirmed), undecided)


def _shell_offsets(window: Window, shifts: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """How far each shell's mean lies from the main shell's. Blood differs between them, so edges decide."""
    images, count, main = window.sample_for_search(shifts), shells.max() + 1, main_shell(shells)
    means = np.stack([images[shells == shell].mean(axis=0) for shell in range(count)])
    offsets = np.zeros((count, 2))
    for shell in np.flatnonzero(np.arange(count) != main).tolist():
        there, back = match_edges(means[[shell, main]], window.near, UNMOVED).steps
        offsets[shell] = (there - back) / 2
    return offsets


def _centred(shifts: np.ndarray) -> np.ndarray:
    return shifts - np.median(shifts, axis=0)
