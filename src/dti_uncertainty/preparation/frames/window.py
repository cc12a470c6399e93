"""The part of a slice in which motion is measured."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .missing import filled_in, grown

REACH = 10  # voxels: the largest shift that is looked for
RIM = 2  # voxels round the wall that count: enough to see its edges, too few to reach the chest wall
MIN_AREA = 400  # voxels; a smaller wall takes a wider rim
MAX_RIM = 12
MAX_WIDTH = 56  # voxels; a wider wall is binned, and so is a zero-filled scan
NEARBY = 32  # voxels from the wall's middle, within which the noise is looked at
# For each binning, the least detail at its own step against that at twice the step. Independent noise gives 1, the
# usual filters 0.45, and voxels that are 1.5 and 2 times finer than those acquired give 0.3 and 0.15.
MIN_DETAIL = {1: 0.25, 2: 0.5, 3: 0.5}
BLUR = 0.6  # voxels: the narrowest Gaussian that samples alike at every fraction of a voxel
UNMOVED = np.zeros((1, 2))  # one shift for all frames, which is quicker to sample than one for each


@dataclass(frozen=True, eq=False)
class Window:
    """Frames (N, X, Y) round a wall, in voxels that are `binning` times as wide as the scan's.

    `near` marks the wall and its rim, and `wall` the wall alone, on a box that starts at `corner`. The frames
    start at the scan's voxel `origin`.
    """

    frames: np.ndarray
    near: np.ndarray
    wall: np.ndarray
    corner: np.ndarray
    binning: int
    origin: np.ndarray

    @classmethod
    def around(cls, wall: np.ndarray, frames: np.ndarray) -> "Window":
        """The window of a slice's `wall` (X, Y) on its `frames` (N, X, Y)."""
        low, high = _bounds(wall)
        least = int(np.ceil((high - low).max() / MAX_WIDTH))
        middle = (low + high) // 2
        nearby = frames[:: 1 + len(frames) // 6, *_box(np.maximum(middle - NEARBY, 0), middle + NEARBY)]
        binning = min(_acquired_voxel(nearby, least), *wall.shape)
        margin = (MAX_RIM + REACH) * binning
        origin = np.maximum(low - margin, 0)
        box = _box(origin, high + margin)
        crop = _binned(filled_in(frames[:, *box]), binning)
        share = _binned(wall[box].astype(np.float32), binning)
        wall = near = share >= share.max() / 2
        for rim in range(MAX_RIM):
            if rim < RIM or near.sum() < MIN_AREA:
                near = grown(near)
        low, high = _bounds(near)
        # Scaled to about 1, so that products of samples fit float32 whatever the scanner's units.
        crop = np.divide(crop, max(crop.max(), np.finfo(np.float32).tiny), order="C")
        return cls(crop, near[_box(low, high)], wall[_box(low, high)], low, binning, origin)

    @property
    def box_in_scan(self) -> np.ndarray:
        """(2, 2): the centres of the box's first and last voxel, in the scan's voxels."""
        corners = np.array([self.corner, self.corner + self.near.shape - 1])
        return self.origin + (corners + 0.5) * self.binning - 0.5

    def sample(self, shifts: np.ndarray, margin: int = 0) -> np.ndarray:
        """The box and a margin, slightly blurred, as it is after undoing `shifts` (N, 2)."""
        (rows, along_i), (columns, along_j) = (self._gaussian_taps(shifts, margin, axis) for axis in range(2))
        return rows @ self.frames[:, along_i, along_j] @ columns.transpose(0, 2, 1)

    def sample_for_search(self, shifts: np.ndarray) -> np.ndarray:
        """With the search's margin, and without the coil's shading, or the edges nearest the coil would decide alone."""
        return self.sample(shifts, REACH + 1) * self._unshading

    @cached_property
    def _unshading(self) -> np.ndarray:
        """From a plane through the wall's log signal. It goes no further beyond the wall than within it."""
        logs = np.log(self.sample(UNMOVED).mean(axis=0)[self.wall].clip(1e-3))
        places = np.argwhere(self.wall)
        slope = np.linalg.lstsq(places - places.mean(axis=0), logs - logs.mean())[0]
        plane = np.tensordot(
            slope, np.indices([size + 2 * REACH + 2 for size in self.near.shape]) - REACH - 1, 1
        )
        in_wall = places @ slope
        return np.exp(in_wall.mean() - plane.clip(in_wall.min(), in_wall.max())).astype(np.float32)

    def in_view(self, shifts: np.ndarray) -> np.ndarray:
        """The voxels of the box that lie inside the image in every frame."""
        places = (self._places(shifts, 0, axis) for axis in range(2))
        rows, columns = (
            (along.min(axis=0) > -0.5) & (along.max(axis=0) < size - 0.5)
            for along, size in zip(places, self.frames.shape[1:], strict=True)
        )
        return rows[:, None] & columns

    def _places(self, shifts: np.ndarray, margin: int, axis: int) -> np.ndarray:
        return self.corner[axis] + np.arange(-margin, self.near.shape[axis] + margin) + shifts[:, axis, None]

    def _gaussian_taps(self, shifts: np.ndarray, margin: int, axis: int) -> tuple[np.ndarray, slice]:
        """The weights (N, places, voxels), and the voxels that they reach. Beyond the image, its edge repeats."""
        whole, end = np.rint(shifts), self.frames.shape[1 + axis]
        places = np.clip(self._places(whole, margin, axis), 0, end - 1).astype(int)
        reached = slice(max(places.min() - 3, 0), min(places.max() + 4, end))
        size = reached.stop - reached.start
        # All of a frame's rows of weights are stretches of one Gaussian.
        gaussians = np.zeros((len(shifts), 2 * size + 5), np.float32)
        distances = np.arange(-3, 4) - (shifts - whole)[:, axis, None]
        gaussians[:, size - 1 : size + 6] = np.exp(-0.5 * (distances / BLUR) ** 2)
        gaussians /= gaussians.sum(axis=1, keepdims=True)
        stretches = sliding_window_view(gaussians, size, axis=1)
        taps = stretches[np.arange(len(shifts))[:, None], reached.stop + 2 - places]
        if places.min() < 3 or places.max() + 4 > end:
            taps /= taps @ np.ones((size, 1), np.float32)
        return taps, reached


def _acquired_voxel(frames: np.ndarray, least: int) -> int:
    """How many voxels wide the noise's grain is, or `least` if that is more.

    Zero-filling makes voxels smaller but adds no detail. Without binning, its noise would pass for anatomy.
    """

    def detail(step: int) -> float:
        images = frames
        for _ in range(2):  # second differences along both axes, which leave little but noise
            images = (images[:, 2 * step :] - 2 * images[:, step:-step] + images[:, : -2 * step]).swapaxes(
                1, 2
            )
        sizes = abs(images[np.isfinite(images)])
        return float(np.median(sizes)) if sizes.size else 0.0

    with np.errstate(invalid="ignore"):
        while least in MIN_DETAIL and detail(least) < MIN_DETAIL[least] * detail(2 * least):
            least += 1
    return least


def _bounds(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return np.array([rows[0], columns[0]]), np.array([rows[-1], columns[-1]]) + 1


def _box(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return slice(low[0], high[0]), slice(low[1], high[1])


def _binned(images: np.ndarray, binning: int) -> np.ndarray:
    """Sums over squares of the last two axes."""
    x, y = np.array(images.shape[-2:]) // binning * binning
    columns = reduce(np.add, (images[..., start:y:binning] for start in range(binning)))
    return reduce(np.add, (columns[..., start:x:binning, :] for start in range(binning)))
