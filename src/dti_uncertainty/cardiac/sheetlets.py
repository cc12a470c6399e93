"""The median |E2A| of a place, freed of noise's pull towards 45°.

Noise scatters e2 about e1, and the scatter folds back at 0° and 90°. Tensors with the place's own shape and noise are
simulated, which gives the median that each true median would be read as. That curve is then read backwards.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .angles import e2a_of

SIMULATED = 1024
# Whose noise each voxel gets in a second scan. In any regular order, it would depend on its noise in the first.
SHUFFLED = np.random.default_rng(0).permutation(SIMULATED)
# The simulated tissues, in order of their median. Their E2A is normal about a mean, with a share of the wall's
# spread: a median near 0° or 90° leaves no room for all of it.
MEANS = np.array([0, 0, 0, 0, 12, 22, 33, 45, 57, 68, 78, 90, 90, 90, 90], np.float32)
SHARES = np.array([0, 1 / 3, 2 / 3, *[1] * 9, 2 / 3, 1 / 3, 0], np.float32)
SPREADS = np.arange(0, 41, 5.0)  # degrees: SDs between voxels


class Tissue(NamedTuple):
    """A place's typical deviator, the tensor less its MD, and the noise on it.

    Attributes
    ----------
    size, mode
        Its norm, and its shape from −1 for a disc to 1 for a cigar.
    noise_square
        The noise's mean squared norm.
    sheet_variance
        That of each of the two elements that turn e2 about e1.
    """

    size: float
    mode: float
    noise_square: float
    sheet_variance: float

    @property
    def eigenvalues(self) -> list[float]:
        turns = (math.acos(self.mode) - np.array([0, 2, 4]) * np.pi) / 3
        return (self.size * np.sqrt(2 / 3) * np.cos(turns)).tolist()


class Reading(NamedTuple):
    """For each simulated tissue: its median, what noise makes of that, and the SD that noise gives it, times √voxels."""

    true_medians: np.ndarray
    medians: np.ndarray
    scatters: np.ndarray

    def true_median(self, observed: np.ndarray | float) -> np.ndarray:
        return np.interp(observed, self.medians, self.true_medians)


class _Truth(NamedTuple):
    """The voxels' E2A (tissues, SIMULATED), the cosine and sine of twice that, and each tissue's median |E2A|."""

    angles: np.ndarray
    cos: np.ndarray
    sin: np.ndarray
    medians: np.ndarray


@cache
def _normals() -> np.ndarray:
    """(6, SIMULATED) standard normals that fill their space evenly: multiples of irrational numbers."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13])[:, None] * np.arange(1, SIMULATED + 1)
    return ndtri(steps % 1).astype(np.float32)


@lru_cache(maxsize=16)
def _truth(spread: float) -> _Truth:
    """All of a heart's places share it."""
    angles = MEANS[:, None] + spread * SHARES[:, None] * _normals()[5]
    doubled = np.radians(2 * angles)
    return _Truth(angles, np.cos(doubled), np.sin(doubled), _quantiles(_sizes(angles), 0.5)[0])


def _read_angles(tissue: Tissue, spread: float) -> np.ndarray:
    """E2A with noise. The fibre lies along x, and z is the wall's normal."""
    first, second, third = tissue.eigenvalues
    sheet, other = (
        math.sqrt(tissue.sheet_variance),
        math.sqrt(max(tissue.noise_square - 4 * tissue.sheet_variance, 0) / 6),
    )
    split, yz, xy, xz, along = (
        np.array([[sheet], [sheet], [other], [other], [other * 3**0.5]], np.float32) * _normals()[:5]
    )
    true, half_gap = _truth(spread), (second - third) / 2
    split, yz = split + half_gap * true.cos, yz + half_gap * true.sin
    tensors = np.broadcast_arrays(1 + 1.5 * first + along, 1 + split, 1 - split, xy, xz, yz)
    return e2a_of(np.reshape(tensors, (6, -1))).reshape(true.angles.shape)


def _sizes(angles: np.ndarray) -> np.ndarray:
    return abs(angles - 180 * np.rint(angles / 180))


def _quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """Of each row. Each is the mean of the nearest tenth of the values, which a simulation gives more exactly."""
    ordered = np.sort(values)
    return np.array(
        [ordered[:, int((s - 0.05) * SIMULATED) : int((s + 0.05) * SIMULATED)].mean(axis=1) for s in shares]
    )


def pull_of_mixing(tissue: Tissue, e2a: float) -> float:
    """Degrees by which |E2A| falls for each rad² of helix angle in a voxel, which adds to the cross-fibre diffusion."""
    first, second, third = tissue.eigenvalues
    along = first - (second + third) / 2
    return math.degrees(along / max(second - third, along / 4, 1e-12) * math.sin(math.radians(2 * e2a)) / 2)


def spread_of(tissue: Tissue, sizes: np.ndarray) -> float:
    """The true spread between voxels that, with noise, gives the quartiles of their |E2A|."""
    lower, median, upper = np.percentile(sizes, [25, 50, 75])
    widths = []
    for spread in SPREADS.tolist():
        lowers, medians, uppers = _quantiles(abs(_read_angles(tissue, spread)), 0.25, 0.5, 0.75)
        widths.append(np.interp(median, np.maximum.accumulate(medians), uppers - lowers))
    return float(np.interp(upper - lower, np.maximum.accumulate(widths), SPREADS))


def reading_of(tissue: Tissue, spread: float) -> Reading:
    """A median's variance from noise is half the share of voxels that change sides in a second scan, over density²."""
    true, read = _truth(spread), _read_angles(tissue, spread)
    first, second = abs(read), _sizes(true.angles + (read - true.angles).take(SHUFFLED, axis=1))
    below, medians, above = _quantiles(first, 0.4, 0.5, 0.6)
    changed = ((first > medians[:, None]) != (second > medians[:, None])).mean(axis=1)
    return Reading(
        true.medians,
        np.maximum.accumulate(medians),
        np.sqrt(changed / 2) * (above - below) / 0.2,
    )
