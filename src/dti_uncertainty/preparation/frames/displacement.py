"""The one definition of motion: where each frame of a slice shows each place of the heart."""

from dataclasses import dataclass

import numpy as np

from .shifting import moved_back, warped_back

BUMPS = 5  # along each axis, of which the outer two lie beyond the box
FADE = 4  # voxels beyond the box over which a deformation dies away


@dataclass(frozen=True, eq=False)
class Motion:
    """Frame n shows the place x at x + shift + deformation(x). Everything is in the scan's voxels.

    Attributes
    ----------
    shifts
        (N, 2), along i and j.
    heights
        (N, 2, BUMPS, BUMPS) of the Gaussian bumps whose sum is the deformation; None if there is none.
    box
        (2, 2): the lowest and the highest corner of the part of the slice that the bumps cover.
    """

    shifts: np.ndarray
    heights: np.ndarray | None = None
    box: np.ndarray | None = None

    def __bool__(self) -> bool:
        return bool(self.shifts.any()) or self.heights is not None

    def deformation(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """(N, 2, len(i), len(j)) on the grid of those rows and columns."""
        if self.heights is None or self.box is None:
            return np.zeros((*self.shifts.shape, len(i), len(j)))
        return bumps(i, *self.box[:, 0]) @ self.heights @ bumps(j, *self.box[:, 1]).T

    def at_voxels(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The whole displacement (N, 2, voxels) of the voxels at `i` and `j`."""
        (rows, row_of), (columns, column_of) = (np.unique(along, return_inverse=True) for along in (i, j))
        return self.shifts[..., None] + self.deformation(rows, columns)[..., row_of, column_of]

    def along(self, direction: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The displacement's dot product with a vector, which broadcasts to frames (N, *shape)."""
        shifts = (self.shifts @ direction)[:, None, None]
        if self.heights is None:
            return shifts
        return shifts + np.einsum("naij,a->nij", self.deformation(*map(np.arange, shape)), direction)

    def undo(self, frames: np.ndarray) -> np.ndarray:
        """Frames (N, X, Y) as they would be at rest."""
        aligned = moved_back(frames, self.shifts)
        if self.box is not None:
            low = np.maximum(self.box[0] - FADE, 0).astype(int)
            high = np.minimum(self.box[1] + FADE + 1, frames.shape[1:]).astype(int)
            part = aligned[:, low[0] : high[0], low[1] : high[1]]
            part[:] = warped_back(part, self.deformation(*map(np.arange, low, high)))
        return aligned


def bumps(places: np.ndarray, low: float, high: float) -> np.ndarray:
    """(places, BUMPS) along one axis. Heights of SD 1 give a deformation of SD 1 between `low` and `high`."""
    spacing = max(high - low, 1) / (BUMPS - 2)
    centres = (low + high) / 2 + spacing * (np.arange(BUMPS) - (BUMPS - 1) / 2)
    beyond = np.maximum(low - places, places - high)
    fading = np.clip(1 - beyond / FADE, 0, 1)
    return np.exp(-0.5 * ((places[:, None] - centres) / spacing) ** 2) * fading[:, None] / np.pi**0.25
