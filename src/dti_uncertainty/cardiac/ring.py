"""The wall in one slice: a ring around a cavity, or a cap with none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..core.notices import counted
from .protrusions import right_ventricle_in

STRAY_SHARE = 0.15  # of the largest piece, or of the largest hole
MIN_VOXELS = 4
MAX_OPENING = 120.0  # degrees
MAX_UNEVENNESS = 1.7  # of a broken ring's outer radius, greatest over least
MIN_FILLED = 0.75  # of the band between a broken ring's bounds; less means a second wall
SOLID = 0.4  # a cap has voxels nearer its middle than this share of its radius; an arc has none
LONG_CAVITY, LONG_OUTLINE = 1.5, 1.25  # length over width, beyond both of which a ring is no short-axis view
_BINS = 36


class NoRingError(InputError):
    """The painted voxels of a slice are neither a ring nor a cap."""


@dataclass(frozen=True, eq=False)
class Ring:
    """Masks of a box around the wall, whose first voxel is `corner`. The box may reach beyond the image.

    Attributes
    ----------
    flaws
        What was mended, in words.
    right_ventricle
        How many voxels were left out as the right ventricle's.
    """

    corner: np.ndarray
    spacing: tuple[float, float]
    wall: np.ndarray
    cavity: np.ndarray
    outside: np.ndarray
    flaws: tuple[str, ...] = ()
    right_ventricle: int = 0

    @cached_property
    def is_cap(self) -> bool:
        return not self.cavity.any()

    @cached_property
    def voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """i and j of the wall in the image."""
        i, j = np.nonzero(self.wall)
        return i + self.corner[0], j + self.corner[1]

    @cached_property
    def centre(self) -> np.ndarray:
        """In mm along i and j."""
        return (
            np.argwhere(self.wall if self.is_cap else self.cavity).mean(axis=0) + self.corner
        ) * self.spacing

    @cached_property
    def offsets(self) -> np.ndarray:
        """(2, voxels): the wall's, in mm from the centre."""
        return (np.transpose(self.voxels) * self.spacing - self.centre).T

    @cached_property
    def radii(self) -> np.ndarray:
        """In mm, of the circles with the areas that the endocardium and the epicardium enclose."""
        return np.sqrt(np.array([self.cavity.sum(), (~self.outside).sum()]) * np.prod(self.spacing) / np.pi)

    @property
    def is_long(self) -> bool:
        """Whether it has the shape of a long-axis view. A flattened cavity within a round outline has not."""
        return (
            _elongation(self.cavity, self.spacing) > LONG_CAVITY
            and _elongation(~self.outside, self.spacing) > LONG_OUTLINE
        )


def find_ring(painted: np.ndarray, spacing: tuple[float, float], k: int) -> Ring | None:
    """None where a slice holds only stray voxels."""
    margin = 2 + int(0.1 * np.sqrt(painted.sum()))
    (box,) = ndimage.find_objects(painted.astype(np.int8))
    corner = np.array([box[0].start, box[1].start]) - margin
    painted = np.pad(painted[box], margin)
    wall, cavity, outside = _main_piece(painted, spacing)
    if wall.sum() < MIN_VOXELS:
        return None
    flaws, trimmed = [], 0
    if strays := int(painted.sum() - wall.sum()):
        flaws.append(
            f"Slice {k}: {counted(strays, 'stray voxel')} lay apart from the wall and did not count."
        )
    if cavity.any():
        other = right_ventricle_in(wall, cavity, spacing)
        if trimmed := int(other.sum()):
            if _elongation(cavity, spacing) > MAX_UNEVENNESS:
                raise NoRingError(_not_one_ring(k))
            whole = wall.sum()
            wall, cavity, outside = _main_piece(wall & ~other, spacing)
            trimmed = int(whole - wall.sum())
    elif not _is_solid(np.argwhere(wall).T * np.array(spacing)[:, None]):
        cavity, outside, opening = _bridge(wall, spacing, k)
        extent = f" over about {opening:.0f}°" if opening else ""
        flaws.append(f"Slice {k}: the ring is broken{extent}; its shape was bridged.")
    return Ring(corner, spacing, wall, cavity, outside, tuple(flaws), trimmed)


def _main_piece(painted: np.ndarray, spacing: tuple[float, float]) -> tuple[np.ndarray, ...]:
    """Wall, cavity and outside: of the largest piece if it is a closed ring, or else of all that may be parts of one."""
    pieces, count = ndimage.label(painted, np.ones((3, 3)))
    sizes = np.bincount(pieces[painted])
    wall = pieces == sizes.argmax()
    cavity, outside = cavity_of(wall, spacing)
    if count > 1 and not cavity.any():
        wall = painted & (sizes >= STRAY_SHARE * sizes.max())[pieces]
        cavity, outside = cavity_of(wall, spacing)
    return wall, cavity, outside


def cavity_of(wall: np.ndarray, spacing: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """The cavity, which is empty if there is none, and the outside.

    Of several large holes the cavity is the roundest, since the right ventricle's is a crescent. A hole that is
    tiny or far off centre is only something that the brush missed.
    """
    holes = ndimage.label(np.pad(~wall, 1, constant_values=True))[0][1:-1, 1:-1]
    outside, sizes = holes == 1, np.bincount(holes[holes > 1])  # the padding is labelled first
    if not len(sizes):
        return np.zeros_like(wall), outside
    large = [holes == hole for hole in np.flatnonzero(sizes >= STRAY_SHARE * sizes.max())]
    cavity = min(large, key=lambda hole: _spread(hole, spacing).sum() / hole.sum())
    filled = np.argwhere(~outside)
    off_centre = np.linalg.norm(np.argwhere(cavity).mean(axis=0) - filled.mean(axis=0))
    return cavity & (off_centre < 0.6 * np.sqrt(len(filled) / np.pi)) & (
        cavity.sum() > 0.01 * len(filled)
    ), outside


def _spread(region: np.ndarray, spacing: tuple[float, float]) -> np.ndarray:
    """The region's variance across its width and along its length, in mm²."""
    places = np.argwhere(region) * spacing
    return np.linalg.eigvalsh(np.cov(places.T, bias=True) + np.diag(np.square(spacing)) / 12)


def _elongation(region: np.ndarray, spacing: tuple[float, float]) -> float:
    narrow, wide = _spread(region, spacing)
    return float(np.sqrt(wide / narrow))


def _is_solid(positions: np.ndarray) -> bool:
    """Whether the voxels form a roundish patch."""
    offsets = positions - positions.mean(axis=1, keepdims=True)
    radii, (narrow, wide) = np.hypot(*offsets), np.linalg.eigvalsh(np.cov(offsets))
    near = np.mean(radii < SOLID * radii.max())
    return len(radii) < 16 or (near > 0.6 * SOLID**2 and narrow > 0.25 * wide)


def _bridge(wall: np.ndarray, spacing: tuple[float, float], k: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The cavity and the outside of a broken ring, and the degrees that it lacks."""
    grid = np.indices(wall.shape) * np.array(spacing)[:, None, None]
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
        raise NoRingError(
            f"Slice {k}: the painted wall is not a ring, as about {opening:.0f}° of it is missing. "
            "Close the ring, or erase that slice. A long-axis slice cannot be divided into segments."
        )
    filled = np.mean(wall[(radius >= inner) & (radius <= outer)])
    if outer.max() > MAX_UNEVENNESS * outer.min() or filled < MIN_FILLED * (1 - opening / 360):
        raise NoRingError(_not_one_ring(k))
    return cavity, ~wall & (radius > outer), opening


def _not_one_ring(k: int) -> str:
    return (
        f"Slice {k}: the painted wall is not one round ring. It may hold the right ventricle, or be a long-axis "
        "slice. Paint the left ventricle's wall alone, as a closed ring in short-axis slices."
    )
