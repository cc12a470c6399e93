"""The errors of whole frames, which no number of voxels averages out. Each is a gain, in proportion to the signal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from ..core.scheme import Scheme
from .survey import Tiles

MIN_VOXELS = 32
FLICKER_SCORE = 3.5  # standard errors
CHANCE = 1e-3  # that a scan with no such fault is taken to have it
RIVAL_CHANCE = 0.01
LEAST_SCATTER = 0.004  # of the references' gains; less is harmless
LEAST_DRIFT, LEAST_STEP = 0.005, 0.015  # among so many steps, one fits any slight misfit
# Of a course's SD. If the directions follow the order, slight misfit would pass for a large drift.
LEAST_SHOWN = 0.3
WARM_UPS = 3, 10  # volumes in which a gain settles


class Gains(NamedTuple):
    """Of one slice, for all of the scan's volumes. Those that it does not use have 0.

    Attributes
    ----------
    halves
        (2, volumes): the gains, less 1, that the model and its misfit leave in two halves of the tissue.
    spare
        Their degrees of freedom.
    noise
        (volumes): the variance that noise alone gives the mean of the two halves.
    """

    k: int
    halves: np.ndarray
    spare: float
    noise: np.ndarray


class Flicker(NamedTuple):
    """The variance of a frame's log gain: the part that a volume's slices share, and each slice's own."""

    shared: float = 0.0
    own: float = 0.0
    is_sure: bool = False


class Drift(NamedTuple):
    """Log gains (volumes): the course that fits best, and of those that fit about as well, the one that moves MD most."""

    best: np.ndarray
    worst: np.ndarray


def frame_gains(survey: Sequence[Tiles], volumes: int) -> list[Gains]:
    """Of the slices that have enough tissue."""
    found = []
    for tiles in survey:
        scheme, tissue = tiles.scheme, np.flatnonzero(tiles.is_tissue)
        if len(tissue) < MIN_VOXELS or scheme.spare < 1:
            continue
        signals, fitted = (
            np.add.reduceat(part.reshape(len(scheme), -1), [0, tissue[len(tissue) // 2]], axis=1, dtype=float)
            for part in (tiles.signals, tiles.fitted)
        )
        first, second = (scheme.unexplained @ (signals / fitted)).T
        snrs = fitted.mean(axis=1) / scheme.noise_levels
        rows = np.zeros((3, volumes))
        rows[:, tiles.volumes] = (
            first,
            second,
            np.sum(((first - second) / 2 * snrs) ** 2) / scheme.spare / snrs**2,
        )
        found.append(Gains(tiles.k, rows[:2], scheme.spare, rows[2]))
    return found


def flicker_in(gains: Sequence[Gains]) -> Flicker:
    """What two distant halves of the tissue have in common cannot be noise."""
    if not gains:
        return Flicker()
    first, second = np.swapaxes([one.halves for one in gains], 0, 1)
    spare = sum(one.spare for one in gains)
    total = max(float((first * second).sum() / spare), 0.0)
    error = np.sqrt((first**2).sum() * (second**2).sum() / spare**3)
    between_slices = (first.sum(axis=0) @ second.sum(axis=0) / spare - total) / max(len(gains) - 1, 1)
    shared = float(np.clip(between_slices, 0, total))
    return Flicker(shared, total - shared, total > max(FLICKER_SCORE * error, (LEAST_SCATTER / 4) ** 2))


def reference_scatter(gains: Sequence[Gains], is_reference: np.ndarray) -> float:
    """The SD of the lowest shell's gains if neither noise nor the other frames' flicker explains it, and otherwise 0."""
    own_spare = is_reference.sum() - 1
    other_spare = min((one.spare for one in gains), default=0) - own_spare
    if own_spare < 1 or other_spare < 1:
        return 0.0
    variance = (
        np.mean([one.halves.mean(axis=0)[is_reference] ** 2 for one in gains], axis=0).sum() / own_spare
    )
    noise = np.mean([one.noise[is_reference] for one in gains])
    flicker = np.mean([one.halves.prod(axis=0)[~is_reference] for one in gains], axis=0).sum() / other_spare
    # Each slice has noise of its own, but all may share one flicker.
    by_chance = noise * fdtri(own_spare * len(gains), other_spare * len(gains), 1 - CHANCE)
    by_chance += max(flicker, 0) * fdtri(own_spare, other_spare, 1 - CHANCE)
    return float(np.sqrt(variance)) if variance > max(by_chance, LEAST_SCATTER**2) else 0.0


def drift_in(gains: Sequence[Gains], scheme: Scheme, usable: np.ndarray) -> Drift:
    """A steady change, a gain that settles, or the step between two runs. Zero unless it stands out from the flicker.

    It is never undone, since a file need not keep its volumes in the order of their acquisition.
    """
    order, none = np.arange(len(usable)), np.zeros(len(usable))
    if (freedom := min((one.spare for one in gains), default=0) - 1) < 1:
        return Drift(none, none)
    seen = np.mean([one.halves for one in gains], axis=(0, 1))[usable]
    smooth = np.array([order / len(order), *(np.exp(-order / time) for time in WARM_UPS)])
    courses = np.vstack([smooth, order >= order[1:, None]])
    is_step = np.arange(len(courses)) >= len(smooth)
    chances, least = CHANCE / 2 / np.where(is_step, len(order), 1), np.where(is_step, LEAST_STEP, LEAST_DRIFT)
    shown = courses[:, usable] @ scheme.unexplained
    sizes = shown @ seen / (shown**2).sum(axis=1).clip(1e-9)
    misfits = ((seen - sizes[:, None] * shown) ** 2).sum(axis=1)
    misfits[shown.std(axis=1) <= LEAST_SHOWN * courses.std(axis=1) + 1e-9] = np.inf
    is_sure = seen @ seen > misfits * (1 + fdtri(1, freedom, 1 - chances) / freedom)
    if not (is_sure & (abs(sizes) > least)).any():
        return Drift(none, none)
    is_rival = misfits <= misfits.min() * (1 + fdtri(1, freedom, 1 - RIVAL_CHANCE) / freedom)
    effects = sizes * (courses[:, usable] @ np.linalg.pinv(scheme.design, 1e-9)[:3].sum(axis=0))
    return Drift(
        *(sizes[n] * courses[n] for n in (misfits.argmin(), np.where(is_rival, abs(effects), -1).argmax()))
    )
