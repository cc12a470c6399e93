"""The wall in one slice: a ring with a centre, a depth and a normal, or a cap with no cavity."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..core.notices import counted

STRAY_SHARE = 0.15  # of the largest piece
MIN_VOXELS = 4
MAX_OPENING = 120.0  # degrees
SOLID = 0.4  # a cap has voxels nearer its middle than this share of its radius; an arc has none
_BINS = 36


@dataclass(frozen=True, eq=False)
class Ring:
    """Positions are in mm along i and j. A cap has NaN for depth and normal.

    Attributes
    ----------
    depth, normal
        Of each voxel: from 0 at the endocardium to 1 at the epicardium, and the outward unit vector (2, voxels).
    """

    i: np.ndarray
    j: np.ndarray
    centre: np.ndarray
    offsets: np.ndarray  # (2, voxels), from the centre
    depth: np.ndarray
    normal: np.ndarray
    cavity_area: float
    notices: tuple[str, ...]

    @property
    def is_cap(self) -> bool:
        return self.cavity_area == 0


def find_ring(painted: np.ndarray, spacing: tuple[float, float], k: int) -> Ring | None:
    """None where a slice holds only stray voxels."""
    margin = 2 + int(0.1 * np.sqrt(painted.sum()))
    (box,) = ndimage.find_objects(painted.astype(np.int8))
    corner = np.array([box[0].start, box[1].start]) - margin
    painted = np.pad(painted[box], margin)
    wall = _without_strays(painted)
    if wall.sum() < MIN_VOXELS:
        return None
    notices = []
    if strays := int(painted.sum() - wall.sum()):
        notices.append(f"Slice {k}: {counted(strays, 'stray voxel')} apart from the wall left out.")
    grid = (np.indices(wall.shape) + corner[:, None, None]) * np.array(spacing)[:, None, None]
    cavity, outside = _cavity_of(wall), ~ndimage.binary_fill_holes(wall)
    if not cavity.any() and not _is_solid(grid[:, wall]):
        cavity, outside, opening = _bridge(wall, grid, k)
        notices.append(
            f"Slice {k}: the ring is broken{f' over about {opening:.0f}°' * (opening > 0)}; its shape was bridged."
        )
    centre = grid[:, cavity if cavity.any() else wall].mean(axis=1)
    depth, normal = np.full(wall.sum(), np.nan), np.full((2, wall.sum()), np.nan)
    if cavity.any():
        depth, normal = _depth_and_normal(wall, cavity, outside, spacing)
    i, j = np.array(np.nonzero(wall)) + corner[:, None]
    area = float(cavity.sum() * np.prod(spacing))
    return Ring(i, j, centre, grid[:, wall] - centre[:, None], depth, normal, area, tuple(notices))


def _without_strays(painted: np.ndarray) -> np.ndarray:
    """The largest piece if it is a closed ring; otherwise every piece that may belong to a broken one."""
    pieces, _ = ndimage.label(painted, np.ones((3, 3)))
    sizes = np.bincount(pieces[painted])
    largest = pieces == sizes.argmax()
    return largest if _cavity_of(largest).any() else painted & (sizes >= STRAY_SHARE * sizes.max())[pieces]


def _cavity_of(wall: np.ndarray) -> np.ndarray:
    """The largest hole, unless it lies too far off centre to be more than a voxel that the brush missed."""
    filled = ndimage.binary_fill_holes(wall)
    holes, count = ndimage.label(filled & ~wall)
    if not count:
        return holes > 0
    cavity = holes == np.bincount(holes[holes > 0]).argmax()
    off_centre = np.linalg.norm(np.argwhere(cavity).mean(axis=0) - np.argwhere(filled).mean(axis=0))
    return cavity & (off_centre < 0.5 * np.sqrt(filled.sum() / np.pi)) & (cavity.sum() > 0.01 * filled.sum())


def _is_solid(positions: np.ndarray) -> bool:
    """Whether the voxels form a roundish patch."""
    offsets = positions - positions.mean(axis=1, keepdims=True)
    radii, (narrow, wide) = np.hypot(*offsets), np.linalg.eigvalsh(np.cov(offsets))
    near = np.mean(radii < SOLID * radii.max())
    return len(radii) < 16 or (near > 0.6 * SOLID**2 and narrow > 0.25 * wide)


def _bridge(wall: np.ndarray, grid: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The cavity and the outside of a broken ring, and the degrees that it lacks."""
    x, y = grid[:, wall]
    circle = np.linalg.lstsq(np.column_stack([2 * x, 2 * y, np.ones(len(x))]), x * x + y * y)[0]
    offsets = (grid[0] - circle[0]) + 1j * (grid[1] - circle[1])
    radius, angle = abs(offsets), np.degrees(np.angle(offsets)) % 360
    gaps = np.diff(np.sort(angle[wall]), append=angle[wall].min() + 360)
    opening = float(gaps[gaps > 20].sum())
    bins = (angle * _BINS / 360).astype(int) % _BINS
    painted = np.unique(bins[wall])
    inner, outer = (
        np.interp(
            angle,
            (painted + 0.5) * 360 / _BINS,
            extreme(radius, np.where(wall, bins, -1), painted),
            period=360,
        )
        for extreme in (ndimage.minimum, ndimage.maximum)
    )
    cavity = ~wall & (radius < inner)
    if opening > MAX_OPENING or not cavity.any():
        raise InputError(
            f"Slice {k}: the painted wall is not a ring, as about {opening:.0f}° of it is missing. "
            "Close the ring, or erase that slice."
        )
    return cavity, ~wall & (radius > outer), opening


def _depth_and_normal(
    wall: np.ndarray, cavity: np.ndarray, outside: np.ndarray, spacing: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    voxel = min(sum(spacing) / 2, 1.5 * min(spacing))

    def distance_from(region: np.ndarray) -> np.ndarray:
        """Signed, and from the smooth edge that the region's voxels stand for."""
        steps = sum(ndimage.distance_transform_edt(part, spacing) for part in (~region, region)) / voxel
        # The nearest voxel centre lies beyond that edge: by half a voxel up close, and a quarter from afar.
        return np.where(region, -voxel, voxel) * (steps - 0.25 - 0.27 / np.maximum(steps, 1))

    inner, outer = distance_from(cavity), distance_from(outside)
    # Smoothing over a third of the wall's thickness takes the voxels' staircase out of the normals.
    blur = np.maximum(np.mean((inner + outer)[wall]) / 3 / np.array(spacing), 1.5)
    normal = np.array(np.gradient(ndimage.gaussian_filter(inner - outer, blur, mode="nearest"), *spacing))[
        :, wall
    ]
    return inner[wall] / (inner + outer)[wall], normal / np.maximum(np.hypot(*normal), 1e-12)
