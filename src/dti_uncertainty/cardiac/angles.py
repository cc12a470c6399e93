"""The angles and the shape of tensors in the wall's own axes: their maps, and their sums over places.

With r the outward normal, c = long axis × r and l = r × c: the helix angle is atan(e1·l / e1·c), the transverse
angle is atan(e1·r / e1·c), and E2A is atan(e2·r / e2·x), where x = cos(HA) l − sin(HA) c. All come from dyads e eᵀ,
so no sign is chosen.

Places add up replicates that are linear in the noise, for the reason that `bootstrap.linear` gives. An angle can
jump, so its slope is that of a chord as long as the noise, and not that of a tangent.
"""

import numpy as np

from ..bootstrap.linear import response
from ..bootstrap.regions import Terms
from ..core.blocks import Block, Control
from ..core.result import empty_maps
from ..lanes import (
    Lanes,
    allocate,
    as_lanes,
    atan2,
    bundle,
    inline,
    kernel,
    local,
    maximum,
    minimum,
    prefetch,
    sqrt,
    unbundle,
    view,
    where,
)
from ..tensor.algebra import determinant, eigen_dyad, eigenvalues, inner, load, shifted, store, trace
from .heart_metrics import HANDED
from .helix import Helix
from .wall import Wall

# The columns of a tally's "angles". The helix angle is unwrapped about the heart's line. The transverse angle is
# doubled, and weighted by the fibre's part in the short-axis plane. The deviator is the tensor less its MD.
HELIX, HELIX_BY_DEPTH, TRANSVERSE_COS, TRANSVERSE_SIN, ABS_E2A, DEVIATOR_SQUARE, DEVIATOR_DET = range(7)
# Whether the fibre is left-handed or right-handed, as ramps from 0 to 1, since a step has no slope.
LEFT, RIGHT, _RAMP = 7, 8, 12.0  # the last is in degrees
# The columns of a tally's "noise": what noise adds to the last two on average, the variance of each of the two
# elements that turn e2 about e1, and that of the linear |E2A|.
SQUARE_BIAS, DET_BIAS, SHEET_VARIANCE, E2A_VARIANCE = range(4)
VOXEL_DRAWS = 250  # replicates that go into one voxel's own variances
CHORD = 1.0  # SDs of the noise, either way
_COLUMNS = 9
_DEPTH, _EXPECTED = 6, 7  # rows of a voxel's frame
_DEGREES = 180 / np.pi


class FibreAngles:
    """Fills in the maps of the angles, and gives each block's sums to the bootstrap."""

    def __init__(self, wall: Wall, helix: Helix, control: Control | None = None) -> None:
        self.wall, self.helix = wall, helix
        names = "helix_angle", "helix_angle_se", "e2a", "transverse_angle"
        self.maps = empty_maps(names, wall.depth.shape, control)

    def _frames(self, block: Block) -> np.ndarray:
        """Each voxel's normal, the long axis, its depth and the heart's helix angle there."""
        frames = np.empty((8, block.size), np.float32)
        frames[:3], frames[3:6] = self.wall.normal[block.index].T, self.wall.long_axis[:, None]
        frames[_DEPTH] = self.wall.depth[block.index]
        frames[_EXPECTED] = self.helix.at(frames[_DEPTH])
        return bundle(frames)

    def fill_maps(self, block: Block, tensors: np.ndarray) -> None:
        out = allocate(len(tensors), len(self.maps))
        _voxel_angles(tensors, self._frames(block), out)
        for target, values in zip(self.maps.values(), unbundle(out, block.size), strict=True):
            target[block.index] = values

    def terms(self, block: Block, tensors: np.ndarray) -> Terms:
        slopes, noise = allocate(len(tensors), _COLUMNS, 7), allocate(len(tensors), 4)
        _linearise(tensors, self._frames(block), slopes, noise)
        depth = self.wall.depth[block.index].astype(float)
        return Terms(
            {"angles": slopes}, {"depth": np.array([depth, depth**2]), "noise": unbundle(noise, block.size)}
        )


def e2a_of(tensors: np.ndarray) -> np.ndarray:
    """E2A of tensors (6, count) whose x, y and z are the wall's c, l and r."""
    bundles = bundle(tensors)
    frames, out = allocate(len(bundles), 6), allocate(len(bundles), 4)
    frames[:] = np.array([0, 0, 1, 0, 1, 0])[:, None]
    _voxel_angles(bundles[:, None], frames, out)
    return unbundle(out, tensors.shape[1])[2]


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
def _plus(a: Lanes, b: Lanes, times: float) -> Lanes:
    """a + times · b, of tensors."""
    return (
        a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2],
        a[3] + times * b[3], a[4] + times * b[4], a[5] + times * b[5],
    )  # fmt: skip


@inline
def _deviator(tensor: Lanes) -> Lanes:
    return shifted(tensor, trace(tensor) * (1 / 3))


@inline
def _cross(u: Lanes, v: Lanes) -> Lanes:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@inline
def _axes(frame: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """c, l and r."""
    normal = frame[0], frame[1], frame[2]
    way = _cross((frame[3], frame[4], frame[5]), normal)
    shrink = 1.0 / sqrt(_dot(way, way) + 1e-24)
    around = way[0] * shrink, way[1] * shrink, way[2] * shrink
    return around, _cross(normal, around), normal


@inline
def _doubled_angle(dyad: Lanes, start: Lanes, towards: Lanes) -> tuple[Lanes, Lanes]:
    """In proportion, the cosine and sine of twice the axis's angle from one direction towards another."""
    image = _times(dyad, start)
    return _dot(image, start) - _dot(_times(dyad, towards), towards), 2.0 * _dot(image, towards)


@inline
def _angle(dyad: Lanes, start: Lanes, towards: Lanes) -> Lanes:
    cos, sin = _doubled_angle(dyad, start, towards)
    return 0.5 * _DEGREES * atan2(sin, cos)


@inline
def _nearest_turn(angle: Lanes, near: Lanes) -> Lanes:
    for _ in range(2):
        angle += where(angle < near - 90.0, 180.0, where(angle > near + 90.0, -180.0, 0.0))
    return angle


@inline
def _across(fibre: Lanes, around: Lanes, along: Lanes) -> Lanes:
    """x, the direction in the wall at right angles to the fibre."""
    cos, sin = _doubled_angle(fibre, around, along)
    cos /= sqrt(cos * cos + sin * sin + 1e-20)
    u = sqrt(maximum(0.5 + 0.5 * cos, 0.0))
    v = sqrt(maximum(0.5 - 0.5 * cos, 0.0)) * where(sin < 0.0, -1.0, 1.0)
    return u * along[0] - v * around[0], u * along[1] - v * around[1], u * along[2] - v * around[2]


@inline
def _dyads(tensor: Lanes) -> tuple[Lanes, Lanes]:
    first, second, _ = eigenvalues(tensor)
    return eigen_dyad(tensor, first), eigen_dyad(tensor, second)


@kernel
def _voxel_angles(tensors: np.ndarray, frames: np.ndarray, out: np.ndarray) -> None:
    """The helix angle, its standard error, E2A and the transverse angle."""
    count = min(tensors.shape[1] - 1, VOXEL_DRAWS)
    largest, cos, sin = local(VOXEL_DRAWS), local(VOXEL_DRAWS), local(VOXEL_DRAWS)
    for b in range(len(tensors)):
        draws, result = view(tensors)[b], view(out)[b]
        around, along, normal = _axes(view(frames)[b])
        fibre, sheet = _dyads(load(draws[0]))
        helix, total, squares = _angle(fibre, around, along), as_lanes(0.0), as_lanes(0.0)
        for r in range(count):  # short loops let the processor overlap replicates
            largest[r] = eigenvalues(load(draws[1 + r]))[0]
        for r in range(count):
            cos[r], sin[r] = _doubled_angle(eigen_dyad(load(draws[1 + r]), largest[r]), around, along)
        for r in range(count):
            prefetch(draws[1 + r], len(draws))  # the next bundle's
            change = _nearest_turn(0.5 * _DEGREES * atan2(sin[r], cos[r]), helix) - helix
            total, squares = total + change, squares + change * change
        result[0], result[1] = helix, sqrt(maximum(squares - total * total / count, 0.0) / (count - 1))
        result[2], result[3] = (
            _angle(sheet, _across(fibre, around, along), normal),
            _angle(fibre, around, normal),
        )


@inline
def _columns(tensor: Lanes, frame: Lanes, near: Lanes, out: Lanes) -> None:
    around, along, normal = _axes(frame)
    fibre, sheet = _dyads(tensor)
    out[HELIX] = _nearest_turn(_angle(fibre, around, along), near)
    out[HELIX_BY_DEPTH] = out[HELIX] * frame[_DEPTH]
    out[LEFT] = minimum(maximum(0.5 - (out[HELIX] + HANDED) * (1 / _RAMP), 0.0), 1.0)
    out[RIGHT] = minimum(maximum(0.5 + (out[HELIX] - HANDED) * (1 / _RAMP), 0.0), 1.0)
    out[TRANSVERSE_COS], out[TRANSVERSE_SIN] = _doubled_angle(fibre, around, normal)
    out[ABS_E2A] = abs(_angle(sheet, _across(fibre, around, along), normal))
    deviator = _deviator(tensor)
    out[DEVIATOR_SQUARE], out[DEVIATOR_DET] = inner(deviator, deviator), determinant(deviator)


@kernel
def _linearise(tensors: np.ndarray, frames: np.ndarray, slopes: np.ndarray, noise: np.ndarray) -> None:
    """Each column's slope along each of the tensor's six elements, and last its value; and each voxel's noise."""
    count = min(tensors.shape[1] - 1, VOXEL_DRAWS)
    probe, values = local(6), local(_COLUMNS)
    for b in range(len(tensors)):
        draws, frame, slope, found = view(tensors)[b], view(frames)[b], view(slopes)[b], view(noise)[b]
        fit, (around, along, normal) = load(draws[0]), _axes(frame)
        deviator, across = _deviator(fit), _across(_dyads(fit)[0], around, along)
        square, det, sheet = as_lanes(0.0), as_lanes(0.0), as_lanes(0.0)
        for r in range(1, 1 + count):
            prefetch(draws[r], len(draws))
            change = _deviator(_plus(load(draws[r]), fit, -1.0))
            cos, sin = _doubled_angle(change, across, normal)
            square, sheet = square + inner(change, change), sheet + (cos * cos + sin * sin) * 0.125
            either_way = determinant(_plus(deviator, change, 1.0)) + determinant(
                _plus(deviator, change, -1.0)
            )
            det += 0.5 * either_way - determinant(deviator)
        found[SQUARE_BIAS], found[DET_BIAS], found[SHEET_VARIANCE] = (
            square / count,
            det / count,
            sheet / count,
        )
        step = CHORD * sqrt(found[SQUARE_BIAS] * 0.1) + 1e-3
        for m in range(_COLUMNS):
            for p in range(7):
                slope[m, p] = as_lanes(0.0)
        # The fit comes first, so that the probes' helix angles can be unwrapped about its own.
        for n in range(12, -1, -1):
            p, side = n // 2, 1.0 - 2.0 * (n % 2)
            store(probe, fit)
            if p < 6:
                probe[p] += side * step
            _columns(load(probe), frame, slope[HELIX, 6] if p < 6 else frame[_EXPECTED], values)
            for m in range(_COLUMNS):
                slope[m, p] += values[m] * (side / (2.0 * step)) if p < 6 else values[m]
        variance = as_lanes(0.0)
        for r in range(1, 1 + count):
            turn = response(slope[ABS_E2A], _plus(load(draws[r]), fit, -1.0))
            variance += turn * turn
        found[E2A_VARIANCE] = variance / count
