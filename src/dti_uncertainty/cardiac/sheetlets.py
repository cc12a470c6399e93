"""The median |E2A| of a place, freed of noise's pull towards 45°.

Noise scatters e2 about e1, and the scatter folds back at 0° and 90°. Tensors with the place's own shape and noise are
simulated, which gives the median that each true median would be read as. That curve is then read backwards.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.metrics import as_axis
from .angles import e2a_of

SIMULATED = 2048
TRUE_MEDIANS = np.array([0, 4, 9, 15, 22, 30, 38, 45, 52, 60, 68, 75, 81, 86, 90], float)
SPREADS = np.arange(0, 2.1, 0.25)  # SDs of log tan |E2A| between voxels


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


class Reading(NamedTuple):
    """How noise reads each of `TRUE_MEDIANS`, and the SD that it gives the median, times √voxels."""

    medians: np.ndarray
    scatters: np.ndarray

    def true_median(self, observed: np.ndarray | float) -> np.ndarray:
        return np.interp(observed, self.medians, TRUE_MEDIANS)


@cache
def _normals() -> np.ndarray:
    """(6, SIMULATED) standard normals that fill their space evenly: multiples of irrational numbers."""
    from scipy.special import ndtri

    steps = np.sqrt([2, 3, 5, 7, 11, 13])[:, None] * np.arange(1, SIMULATED + 1)
    return ndtri(steps % 1).astype(np.float32)


def _errors(tissue: Tissue) -> np.ndarray:
    """The E2A of noisy tensors whose own is 0."""
    spectrum = (
        tissue.size * np.sqrt(2 / 3) * np.cos((np.arccos(tissue.mode) - np.array([0, 2, 4]) * np.pi) / 3)
    )
    other = np.sqrt(max(tissue.noise_square - 4 * tissue.sheet_variance, 0) / 6)
    scales = np.array([*[np.sqrt(tissue.sheet_variance)] * 2, other, other, other * np.sqrt(3)])
    split, yz, xy, xz, along = scales[:, None] * _normals()[:5]
    return e2a_of(
        np.array([1 + spectrum[0] + along, 1 + spectrum[1] + split, 1 + spectrum[2] - split, xy, xz, yz])
    )


def _observed(errors: np.ndarray, spread: float) -> np.ndarray:
    """(true medians, SIMULATED): the voxels' |E2A| as it would be read."""
    tangents = np.tan(np.radians(TRUE_MEDIANS))[:, None] * np.exp(spread * _normals()[5])
    return abs(as_axis(np.degrees(np.arctan(tangents)).astype(np.float32) + errors))


def _quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """Of each row. Each is the mean of the nearest tenth of the values, which a simulation gives more exactly."""
    ordered = np.sort(values)
    return np.array(
        [ordered[:, int((s - 0.05) * SIMULATED) : int((s + 0.05) * SIMULATED)].mean(axis=1) for s in shares]
    )


def spread_of(tissue: Tissue, sizes: np.ndarray) -> float:
    """The true spread between voxels that, with noise, gives the quartiles of their |E2A|."""
    errors, (lower, median, upper) = _errors(tissue), np.percentile(sizes, [25, 50, 75])
    widths = []
    for spread in SPREADS:
        lowers, medians, uppers = _quantiles(_observed(errors, spread), 0.25, 0.5, 0.75)
        widths.append(np.interp(median, np.maximum.accumulate(medians), uppers - lowers))
    return float(np.interp(upper - lower, np.maximum.accumulate(widths), SPREADS))


def reading_of(tissue: Tissue, spread: float) -> Reading:
    """A median's variance from noise is half the share of voxels that change sides in a second scan, over density²."""
    errors = _errors(tissue)
    first, second = _observed(errors, spread), _observed(np.roll(errors, SIMULATED // 3), spread)
    below, medians, above = _quantiles(first, 0.4, 0.5, 0.6)
    changed = ((first > medians[:, None]) != (second > medians[:, None])).mean(axis=1)
    return Reading(np.maximum.accumulate(medians), np.sqrt(changed / 2) * (above - below) / 0.2)
