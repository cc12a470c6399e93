"""Helix angle and E2A of replicate tensors, and their sums over segments.

With l the long axis, r the outward normal and c = l × r: the helix angle is atan(e1·l / e1·c), and E2A is
atan(e2·r / e2·x), where x = cos(HA) l − sin(HA) c. Both come from dyads e eᵀ, so no sign is chosen.
"""

import numpy as np

from ..bootstrap.regions import Tally, mean_of
from ..bootstrap.summaries import moments, sum_by_group
from ..core.blocks import Block
from ..core.metrics import as_axis
from ..core.result import empty_maps
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    atan2,
    bundle,
    inline,
    kernel,
    maximum,
    sqrt,
    unbundle,
    view,
    where,
)
from ..tensor.algebra import eigen_dyad, eigenvalues, load
from ..tensor.voxels import fit_voxels
from .wall import Wall

COS, SIN, UNWRAPPED, BY_DEPTH, CHANGE, E2A = range(6)  # of the doubled helix angle, of the angle, and E2A
BIN = 2.0  # degrees, in the histograms from which a median of |E2A| is read
_BINS = int(90 / BIN)
_DEGREES = 180 / np.pi
_SAMPLED_VOXELS = 300  # of a slice, for the heart's overall helix


class FibreAngles:
    """Fills in the maps of the angles, and gives each block's sums to the bootstrap."""

    def __init__(self, scan: Scan, wall: Wall) -> None:
        self.wall, self.line = wall, (0.0, 0.0)
        self.maps = empty_maps(["helix_angle", "helix_angle_se", "e2a"], scan.shape)
        self.line = self._overall_helix(scan)

    def measure(self, block: Block, tensors: np.ndarray) -> np.ndarray:
        normal, depth = self.wall.normal[block.index], self.wall.depth[block.index]
        around, along = np.cross(self.wall.long_axis, normal), np.tile(self.wall.long_axis, (block.size, 1))
        frames = np.column_stack([along, around, normal, depth, self.line[0] + self.line[1] * depth])
        out = allocate(*tensors.shape[:2], 6)
        _angles(tensors, bundle(frames.T), out)
        return out

    def _overall_helix(self, scan: Scan) -> tuple[float, float]:
        """The line through angle against depth that fits the whole heart best, the angle being an axis."""
        axes, depths = [], []
        for k in np.flatnonzero(np.isfinite(self.wall.depth).any(axis=(0, 1))).tolist():
            i, j = np.nonzero(np.isfinite(self.wall.depth[:, :, k]))
            stride = 1 + len(i) // _SAMPLED_VOXELS
            block = Block.of_voxels(i[::stride], j[::stride], k)
            tensors = fit_voxels(scan.signals(k, block.i, block.j), scan.schemes[k]).tensor / UNIT
            values = unbundle(self.measure(block, bundle(tensors)[:, None]), block.size)[0]
            axes.append(np.nan_to_num(values[COS] + 1j * values[SIN]))
            depths.append(self.wall.depth[block.index])
        slopes = np.arange(-240, 241, 10)
        resultants = np.exp(-2j * np.radians(slopes)[:, None] * np.concatenate(depths)) @ np.concatenate(axes)
        best = abs(resultants).argmax()
        return float(np.degrees(np.angle(resultants[best])) / 2), float(slopes[best])

    def fill_maps(self, block: Block, values: np.ndarray) -> None:
        estimates, _, errors = moments(values, block.size)
        self.maps["helix_angle"][block.index] = as_axis(estimates[UNWRAPPED])
        self.maps["helix_angle_se"][block.index] = errors[CHANGE]
        self.maps["e2a"][block.index] = estimates[E2A]

    def sums(self, block: Block, values: np.ndarray, groups: np.ndarray, count: int) -> Tally:
        histograms = np.zeros((count, values.shape[1], _BINS), np.float32)
        _count(values, groups.astype(np.int64), histograms)
        depth = self.wall.depth[block.index].astype(float)
        return {
            "angles": sum_by_group(values, groups, count),
            "histograms": histograms,
            "depth": np.bincount(groups + 1, depth, count + 1)[1:],
            "depth_squared": np.bincount(groups + 1, depth**2, count + 1)[1:],
        }


def mean_helix_angle(tally: Tally) -> np.ndarray:
    """The estimate, then replicates that lie within 90° of it."""
    sums = mean_of(tally, "angles")
    angles = np.degrees(np.arctan2(sums[:, SIN], sums[:, COS])) / 2
    return angles[0] + as_axis(angles - angles[0])


def helix_slope(tally: Tally) -> np.ndarray:
    """Least squares of the unwrapped angle on depth, in degrees for each per cent."""
    means, depth = mean_of(tally, "angles"), mean_of(tally, "depth")
    spread = mean_of(tally, "depth_squared") - depth**2
    return (means[:, BY_DEPTH] - depth * means[:, UNWRAPPED]) / (100 * spread if spread > 1e-3 else np.nan)


def median_abs_e2a(tally: Tally) -> np.ndarray:
    """Midway between where the cumulative histogram reaches one half and where it leaves it."""
    counts = tally["histograms"]
    below = counts.cumsum(axis=1) - counts
    half = counts.sum(axis=1, keepdims=True) / 2
    shares = np.where(
        counts > 0, ((half - below) / np.maximum(counts, 1)).clip(0, 1), (np.sign(half - below) + 1) / 2
    )
    return np.where(half[:, 0] > 0, BIN * shares.sum(axis=1), np.nan)


@inline
def _times(dyad: Lanes, v: Lanes) -> Lanes:
    xx, yy, zz, xy, xz, yz = dyad
    return (
        xx * v[0] + xy * v[1] + xz * v[2],
        xy * v[0] + yy * v[1] + yz * v[2],
        xz * v[0] + yz * v[1] + zz * v[2],
    )


@inline
def _dot(u: Lanes, v: Lanes) -> Lanes:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inline
def _doubled_angle(dyad: Lanes, start: Lanes, towards: Lanes) -> tuple[Lanes, Lanes]:
    """In proportion, the cosine and sine of twice the axis's angle from one direction towards another."""
    image = _times(dyad, start)
    return _dot(image, start) - _dot(_times(dyad, towards), towards), 2.0 * _dot(image, towards)


@inline
def _nearest_turn(angle: Lanes, near: Lanes) -> Lanes:
    for _ in range(2):
        angle += where(angle < near - 90.0, 180.0, where(angle > near + 90.0, -180.0, 0.0))
    return angle


@kernel
def _angles(tensors: np.ndarray, frames: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(tensors)):
        f, result = view(frames)[b], view(out)[b]
        along, around, normal, depth, expected = (
            (f[0], f[1], f[2]),
            (f[3], f[4], f[5]),
            (f[6], f[7], f[8]),
            f[9],
            f[10],
        )
        for r in range(tensors.shape[1]):
            tensor = load(view(tensors)[b, r])
            first, second, _ = eigenvalues(tensor)
            cos, sin = _doubled_angle(eigen_dyad(tensor, first), around, along)
            helix, shrink = 0.5 * _DEGREES * atan2(sin, cos), 1.0 / sqrt(cos * cos + sin * sin + 1e-20)
            result[r, COS], result[r, SIN] = cos * shrink, sin * shrink
            result[r, UNWRAPPED] = _nearest_turn(helix, expected)
            result[r, BY_DEPTH] = depth * result[r, UNWRAPPED]
            result[r, CHANGE] = _nearest_turn(helix, result[0, UNWRAPPED])
            u = sqrt(maximum(0.5 + 0.5 * cos * shrink, 0.0))
            v = sqrt(maximum(0.5 - 0.5 * cos * shrink, 0.0)) * where(sin < 0.0, -1.0, 1.0)
            across = u * along[0] - v * around[0], u * along[1] - v * around[1], u * along[2] - v * around[2]
            cos, sin = _doubled_angle(eigen_dyad(tensor, second), across, normal)
            result[r, E2A] = 0.5 * _DEGREES * atan2(sin, cos)


@kernel
def _count(values: np.ndarray, groups: np.ndarray, histograms: np.ndarray) -> None:
    for b in range(len(values)):
        for r in range(values.shape[1]):
            for voxel in range(WIDTH * b, min(WIDTH * (b + 1), len(groups))):
                size = abs(values[b, r, E2A, voxel - WIDTH * b])
                if groups[voxel] >= 0 and size == size:
                    histograms[groups[voxel], r, min(int(size * (1 / BIN)), _BINS - 1)] += 1
