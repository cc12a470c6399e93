"""How far each frame lies from the mean of its shell, to a few hundredths of a voxel."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .window import Window

GAIN_SPACING = 3.5  # voxels: close enough to follow the helix across the wall, too wide to mimic an edge
GAIN_REACH = 3  # spacings, beyond which a bump is cut off
NOISE_AREA = 8.0  # voxels over which noise is alike, from the blur and the scanner's own filters
MIN_SCORE = 4.5  # standard errors
USUAL_MISFIT = 1.2  # times the median voxel's variance
STENCIL = np.array([1, -8, 0, 8, -1], np.float32) / 12  # of a derivative


class Offsets(NamedTuple):
    """Offsets (N, 2) in the window's voxels, and each one's size in standard errors."""

    steps: np.ndarray
    scores: np.ndarray

    def beyond(self, distance: float) -> np.ndarray:
        """The frames that are surely displaced, and by more than `distance`."""
        return (self.scores > MIN_SCORE) & (np.hypot(*self.steps.T) > distance)


def measure_offsets(window: Window, shifts: np.ndarray, shells: np.ndarray) -> Offsets:
    """One Gauss–Newton step of frame(x) = gain(x) × mean(x − offset), after undoing `shifts`.

    Notes
    -----
    The gain is a smooth field of the frame's own. Without it, the fibres' turn through the wall, which
    brightens one side in some directions, would read as a shift of 0.1 voxel and lower FA by 0.02.
    It takes up dropouts too.
    """
    images = window.sample(shifts, margin=2)
    counted = window.near & window.in_view(shifts)
    steps, scores = np.zeros((len(shells), 2)), np.zeros(len(shells))
    for shell in np.unique(shells):
        inside = shells == shell
        if inside.sum() > 1 and counted.any():
            steps[inside], scores[inside] = _offsets_in_shell(images[inside], counted)
    return Offsets(steps, scores)


def _offsets_in_shell(images: np.ndarray, counted: np.ndarray) -> Offsets:
    padded_mean = images.mean(axis=0)
    padded_mean, images = (stack / (padded_mean.max() + np.float32(1e-30)) for stack in (padded_mean, images))
    mean = padded_mean[2:-2, 2:-2]
    fields = np.concatenate([-slopes(padded_mean), images[:, 2:-2, 2:-2] - mean])

    weights = counted.astype(np.float32)
    for _ in range(2):
        rest = without_gain(fields * weights, mean * weights)[:, counted].astype(float)
        jacobian, differences = rest[:2], rest[2:]
        normal = jacobian @ jacobian.T + 1e-4 * np.eye(2)  # a featureless image stays where it is
        steps = np.linalg.solve(normal, jacobian @ differences.T).T
        squares = (differences - steps @ jacobian) ** 2
        weights[counted] = steady_weights(squares, counted)
    explained = ((steps @ normal) * steps).sum(axis=1)
    return Offsets(steps, np.sqrt(explained / (NOISE_AREA * squares.mean(axis=1) + 1e-12)))


def steady_weights(squares: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Less for `counted` voxels at or beside large misfits (N, voxels): the chest wall passes there, or blood flows."""
    variances = np.zeros(np.add(counted.shape, 2))
    variances[1:-1, 1:-1][counted] = squares.mean(axis=0)
    for _ in range(2):
        variances = np.maximum.reduce([variances[:-2], variances[1:-1], variances[2:]]).T
    largest = variances[counted] + 1e-12
    return (np.minimum(USUAL_MISFIT * np.median(largest) / largest, 1) ** 2).astype(np.float32)


def slopes(image: np.ndarray) -> np.ndarray:
    """The derivatives along i and j inside a margin of 2. Three points would flatten an edge by a third."""
    along_i, along_j = sliding_window_view(image[:, 2:-2], 5, 0), sliding_window_view(image[2:-2], 5, 1)
    return np.stack([along_i @ STENCIL, along_j @ STENCIL])


def without_gain(fields: np.ndarray, tissue: np.ndarray, spacing: float = GAIN_SPACING) -> np.ndarray:
    """What is left of fields (N, X, Y) once the best smooth multiple of `tissue` is taken from each."""
    from .kernels import solve_banded

    (rows, row_pairs), (columns, column_pairs) = (_bumps(size, spacing) for size in tissue.shape)
    x, y = rows.shape[1], columns.shape[1]
    # The bumps are separable, so their normal matrix needs no design matrix.
    normal = (row_pairs.T @ tissue.astype(float) ** 2 @ column_pairs).reshape(x, x, y, y)
    normal = normal.transpose(0, 2, 1, 3).reshape(x * y, x * y)
    np.fill_diagonal(normal, normal.diagonal() + 1e-4 * normal.diagonal().max() + 1e-30)
    overlaps = rows.T @ (fields * tissue) @ columns
    heights = np.ascontiguousarray(overlaps.reshape(len(fields), -1).T, float)
    solve_banded(normal, 2 * GAIN_REACH * y, heights)
    heights = np.ascontiguousarray(heights.T, np.float32).reshape(overlaps.shape)
    return fields - tissue * (rows @ heights @ columns.T)


@lru_cache(maxsize=16)
def _bumps(size: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussians (size, count) that span the smooth functions along one axis, and each pair's product."""
    count = int(size // spacing) + 2
    distances = (np.arange(size)[:, None] - (size - 1) / 2) / spacing - np.arange(count) + (count - 1) / 2
    bumps = (np.exp(-0.5 * (distances / 0.8) ** 2) * (abs(distances) < GAIN_REACH)).astype(np.float32)
    return bumps, (bumps[:, :, None].astype(float) * bumps[:, None]).reshape(size, -1)
