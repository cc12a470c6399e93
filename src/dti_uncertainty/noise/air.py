"""The air around the body: the places that hold noise alone."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from ..lanes import kernel
from ..tensor.foreground import sampled_slices

RAYLEIGH = np.pi / (4 - np.pi)  # mean² ÷ variance of one coil's noise
MIN_VOXELS = 150
BOX = 4  # voxels along a side of the squares that are judged as air or not
MOST_BOXES = 400  # of one slice, which give the floor to about a per cent
MOST_MAGNITUDES = 32  # a steadier signal is tissue that does not decay, such as fat
FEW_VOLUMES = 4  # with fewer, the air's scatter is also taken between voxels
MOST_DECAY = 4.5  # of air, with 20 times as many complex averages at high b
MOST_TEXTURE = 2.0  # of air, over its variance
GHOSTS = 0.02  # of the mean: the SD that ringing and ghosts may leave in air


class Air(NamedTuple):
    """The medians over its boxes.

    Attributes
    ----------
    variance
        Between volumes.
    texture
        The variance of the mean image beyond a coil's smooth shading and ghosts, times the volumes. Noise alone makes
        it equal to `variance`.
    grain
        The share of the mean image's variance that is so fine. It is 1 for white noise, and little for anatomy.
    """

    level: float
    variance: float
    texture: float
    grain: float


def sampled_air(scan: Scan) -> list[np.ndarray]:
    """`air_in` some slices, in the volumes whose noise is σ."""
    air = (
        air_in(scan, k)[scan.schemes[k].noise_levels == 1].astype(float)
        for k in sampled_slices(scan).tolist()
    )
    return [_with_neighbours(samples) for samples in air if samples.size]


def describe_air(air: Sequence[np.ndarray]) -> Air:
    """Of what `sampled_air` gives."""

    def of_boxes(samples: np.ndarray) -> np.ndarray:
        means = samples.mean(axis=0).reshape(-1, BOX, BOX)
        rest = means - means.mean(axis=1, keepdims=True)
        rest -= rest.mean(axis=2, keepdims=True)
        level, fine = means.mean(axis=(1, 2)), (rest**2).sum(axis=(1, 2)) / (BOX - 1) ** 2
        variance, whole = samples.var(axis=0, ddof=1).mean(axis=-1), means.var(axis=(1, 2), ddof=1)
        return np.array(
            [level, variance, len(samples) * (fine - (GHOSTS * level) ** 2), fine / whole.clip(1e-300)]
        )

    return Air(*np.median(np.hstack([*map(of_boxes, air)]), axis=1).tolist())


def boxes_of(images: np.ndarray) -> np.ndarray:
    """Images (..., j, i) as (..., rows, columns, `BOX`²). What is left over at their far edges is cut."""
    *others, (rows, columns) = *images.shape[:-2], np.array(images.shape[-2:]) // BOX
    boxes = images[..., : rows * BOX, : columns * BOX].reshape(*others, rows, BOX, columns, BOX)
    return boxes.swapaxes(-2, -3).reshape(*others, rows, columns, BOX**2)


def _levels_of_air(scan: Scan, k: int) -> np.ndarray:
    """(rows, columns): the mean of each box that may be air, and otherwise 0."""

    def find() -> np.ndarray:
        level, holds_noise = _holds_noise(scan, k)
        return np.where(_reaching_the_edge(holds_noise), level, 0)

    return scan.derived(("levels of air", k), find)


def brightest_air(scan: Scan) -> float:
    """Its level where shading and parallel imaging dim it least. The scan must have some."""
    levels = np.concatenate([_levels_of_air(scan, k).ravel() for k in sampled_slices(scan).tolist()])
    return float(np.percentile(levels[levels > 0], 90))


def air_in(scan: Scan, k: int) -> np.ndarray:
    """(volumes, boxes, `BOX`²): a sample of the boxes that hold noise alone, and that reach the image's edge."""

    def find() -> np.ndarray:
        if min(scan.shape[:2]) < 2 * BOX:
            return np.empty((len(scan.schemes[k]), 0, BOX**2), np.float32)
        level = _levels_of_air(scan, k)
        if (is_air := level > 0).any():
            is_air &= level < 1.3 * np.percentile(level[is_air], 20)  # ghosts and fat are brighter
        j, i = boxes_of(np.indices(scan.shape[1::-1]))[:, is_air]
        every = 1 + len(j) // MOST_BOXES
        samples = scan.signals(k, i[::every], j[::every])
        is_whole = (samples > 0).all(axis=(0, 2))  # a threshold leaves zeros, and a false scatter
        return samples if is_whole.all() or _is_rounded(samples) else samples[:, is_whole]

    return scan.derived(("air", k), find)


def _with_neighbours(air: np.ndarray) -> np.ndarray:
    """Air (volumes, boxes, `BOX`²). If the volumes are few, each is joined by its voxels that lie half a box away."""
    if len(air) >= FEW_VOLUMES:
        return air
    squares, steps = air.reshape(*air.shape[:2], BOX, BOX), product((0, BOX // 2), repeat=2)
    return np.concatenate([np.roll(squares, step, (2, 3)).reshape(air.shape) for step in steps])


def _is_rounded(samples: np.ndarray) -> bool:
    """Whether the least values are 0, 1 and 2 steps. Zeros are then noise too, where a threshold would leave a gap."""
    step = np.where(samples > 0, samples, np.inf).min()
    second = np.where(samples > step, samples, np.inf).min()
    return bool(np.nanmin(samples) == 0 and second < np.inf and np.isclose(second / step, 2))


def _holds_noise(scan: Scan, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each box's mean, and whether it is like air.

    Air does not decay with b, unless more complex images were averaged there. It then scatters as one coil's does.
    """
    stored, volumes, shells = scan.data.T, np.flatnonzero(scan.usable[k]), scan.schemes[k].shells
    counts = np.bincount(shells)
    sums = np.zeros((2, len(counts), *stored.shape[2:]))
    _add_by_shell(stored, volumes, k, shells.astype(np.int64), sums)
    with np.errstate(all="ignore"):
        means = boxes_of(sums[0]).mean(axis=-1) / counts[:, None, None]
        references = boxes_of(stored[volumes[shells == 0], k])
        within_boxes = relative_variance(np.moveaxis(references, -1, 0)).mean(axis=0)
        over_frames = boxes_of(_from_sums(sums[:, -1], counts[-1])).mean(axis=-1)
        decay = means[0] / means[-1]
        is_rayleigh = np.minimum(within_boxes, over_frames) > 0.5 / RAYLEIGH
        is_rayleigh &= abs(np.log(decay)) < np.log(MOST_DECAY)
        steadiest = boxes_of(_from_sums(sums.sum(axis=1), len(volumes))).min(axis=-1)
        varies = steadiest > 0.25 / (RAYLEIGH * MOST_MAGNITUDES)
        return np.average(means, 0, counts), varies & ((abs(decay - 1) < 0.25) | is_rayleigh)


@kernel
def _add_by_shell(
    stored: np.ndarray, volumes: np.ndarray, k: int, shells: np.ndarray, sums: np.ndarray
) -> None:
    """Of the samples of some volumes of slice `k`, and of their squares."""
    for n in range(len(volumes)):
        samples = stored[volumes[n], k].ravel()
        totals, squares = sums[0, shells[n]].ravel(), sums[1, shells[n]].ravel()
        for v in range(len(samples)):
            totals[v] += samples[v]
            squares[v] += np.float64(samples[v]) ** 2


def relative_variance(samples: np.ndarray) -> np.ndarray:
    """Variance ÷ mean², over the first axis. It is 0 for a lone sample."""
    samples = samples.astype(float, copy=False)
    return _from_sums((samples.sum(axis=0), np.einsum("n...,n...->...", samples, samples)), len(samples))


def _from_sums(sums: np.ndarray | tuple[np.ndarray, np.ndarray], count: int) -> np.ndarray:
    total, squares = sums
    return count * (count * squares / total**2 - 1) / max(count - 1, 1)


def _reaching_the_edge(mask: np.ndarray) -> np.ndarray:
    """Those of a mask's cells from which an unbroken row or column of it leads to an edge."""
    reached = np.zeros_like(mask)
    for axis in (0, 1):
        reached |= np.logical_and.accumulate(mask, axis)
        reached |= np.flip(np.logical_and.accumulate(np.flip(mask, axis), axis), axis)
    return reached
