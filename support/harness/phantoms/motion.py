"""A heart that breathing moves from frame to frame, and whose beat wipes out some signal."""

from dataclasses import dataclass

import numpy as np

from dti_uncertainty.core.scan import Scan
from dti_uncertainty.core.scheme import UNWEIGHTED_B, Scheme
from dti_uncertainty.phantoms.heart import (
    AXES,
    S0,
    chest_signal,
    coil_sensitivity,
    heart_grid,
    heart_signal,
    left_ventricle,
    outer_radius,
)
from dti_uncertainty.phantoms.signal import add_noise, centred_affine, filled, scan_of, spiral_scheme

CHEST_OFFSET = 8.0  # mm along u and v, which brings the chest wall to within a few voxels of the heart
BREATH = np.array([0.5, 0.87])  # the main direction of the motion, along i and j
DROPOUT_DEPTH, DROPOUT_EXTENT = (0.3, 0.8), (0.25, 0.6)


@dataclass(frozen=True, eq=False)
class MovingHeart:
    """A synthetic scan with motion, and the truth about it.

    Attributes
    ----------
    still
        The same heart and the same draw of noise, with neither shifts nor dropouts.
    wall, angle
        The left ventricle's wall at the frames' median position, and each voxel's degrees on the bull's-eye.
    shifts, corrupted
        (Z, N, 2) in voxels along i and j, and (Z, N).
    """

    scan: Scan
    still: Scan
    wall: np.ndarray
    angle: np.ndarray
    shifts: np.ndarray
    corrupted: np.ndarray

    @property
    def segments(self) -> np.ndarray:
        """Labels from 1 for the six 60° sectors of each slice's wall."""
        return (self.wall * (1 + self.angle // 60 % 6 + 6 * np.arange(self.wall.shape[2]))).astype(np.int32)


def moving_heart(
    shape: tuple[int, int, int] = (72, 64, 3),
    voxel_size: tuple[float, float, float] = (2.2, 2.2, 8.0),
    scheme: Scheme | None = None,
    *,
    snr: float = 20.0,
    shift: float = 1.5,
    blood: float = 0.0,
    chest: float = 0.0,
    dropout_rate: float = 0.06,
    dropout_depth: tuple[float, float] = DROPOUT_DEPTH,
    dropout_extent: tuple[float, float] = DROPOUT_EXTENT,
    seed: int = 0,
) -> MovingHeart:
    """Each frame is drawn afresh at its own position, so no interpolation enters the truth.

    Parameters
    ----------
    scheme
        By default 75 frames: five repeats of b = 0 and 14 directions at b = 500.
    shift
        The SD of the motion along its main direction, in voxels. Across it, the SD is 40% of that.
    blood, chest
        The brightness at b = 0 of the blood, relative to muscle, and of a chest wall that does not move.
    dropout_rate
        The chance that a diffusion-weighted frame is corrupted.
    dropout_depth, dropout_extent
        The ranges of the share of signal that is lost, and of the share of the wall that loses it.
    """
    scheme = scheme or spiral_scheme(14, 500, repeats=5)
    rng = np.random.default_rng(seed)
    shifts = breaths(rng, (shape[2], len(scheme)), shift)
    losses = dropouts(rng, scheme, shape[2], dropout_rate, dropout_depth, dropout_extent)
    corrupted = losses[..., 0] > 0

    u, v, height = heart_grid(shape, voxel_size)
    moving, still = (np.empty((*shape, len(scheme)), np.float32, order="F") for _ in range(2))
    for k in range(shape[2]):
        x, y, level = u[:, :, k], v[:, :, k], height[:, :, k]
        around = chest * chest_signal(x - CHEST_OFFSET, y - CHEST_OFFSET, scheme)
        at_rest = heart_signal(x, y, level, scheme, blood) + around * _beyond_wall(x, y, level)[..., None]
        breathing = at_rest.copy()
        for n in np.flatnonzero(shifts[k].any(axis=1) | corrupted[k]):
            x_n, y_n = x - shifts[k, n, 0] * voxel_size[0], y - shifts[k, n, 1] * voxel_size[1]
            encoding = Scheme(scheme.bvals[n : n + 1], scheme.bvecs[n : n + 1])
            kept = signal_kept(_angle(x_n, y_n), *losses[k, n])
            breathing[..., n] = kept * heart_signal(x_n, y_n, level, encoding, blood)[..., 0]
            breathing[..., n] += around[..., n] * _beyond_wall(x_n, y_n, level)
        for data, signal in ((moving, breathing), (still, at_rest)):
            clean = S0 * signal * coil_sensitivity(x, y)[..., None]
            data[:, :, k] = add_noise(clean, S0 / snr, np.random.default_rng([seed, 1 + k]))
    affine = centred_affine(AXES, shape, voxel_size)
    wall = left_ventricle(u, v, height)["share"] > 0.5
    return MovingHeart(
        scan_of(moving, scheme, affine), scan_of(still, scheme, affine), wall, _angle(u, v), shifts, corrupted
    )


def breaths(rng: np.random.Generator, frames: tuple[int, int], shift: float) -> np.ndarray:
    """Shifts (Z, N, 2) about each slice's median position."""
    shifts = shift * rng.normal(size=(*frames, 2)) @ np.array([BREATH, 0.4 * BREATH[::-1] * [-1, 1]])
    return shifts - np.median(shifts, axis=1, keepdims=True)


def dropouts(
    rng: np.random.Generator,
    scheme: Scheme,
    slices: int,
    rate: float,
    depth: tuple[float, float] = DROPOUT_DEPTH,
    extent: tuple[float, float] = DROPOUT_EXTENT,
) -> np.ndarray:
    """(Z, N, 3): the share of signal that each frame loses, over what share of the wall, and about which angle."""
    frames = slices, len(scheme)
    corrupted = (rng.random(frames) < rate) & (scheme.bvals > UNWEIGHTED_B)
    depths = rng.uniform(*depth, frames) * corrupted
    return np.stack([depths, rng.uniform(*extent, frames), rng.uniform(0, 360, frames)], axis=-1)


def signal_kept(angle: np.ndarray, depth: float, extent: float, centre: float) -> np.ndarray:
    """The share of the signal that a dropout leaves at each angle."""
    off_centre = abs((angle - centre + 180) % 360 - 180)
    return 1 - depth * filled(180 * extent + 4 - off_centre, 2)


def _angle(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(-v, u)) % 360


def _beyond_wall(u: np.ndarray, v: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Where the chest wall can be: a deep breath pushes the ventricle against it, not through it."""
    return filled(np.hypot(u, v) - outer_radius(height) - 2)
