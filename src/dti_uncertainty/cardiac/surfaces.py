"""The wall's depth, thickness and normal in each voxel, and the heart's long axis.

Thin slices show the wall's two surfaces in three dimensions. Thick ones show only how the rings widen and shift.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.blocks import Control, in_threads
from ..core.scan import Scan, unit_axes
from .ring import Ring
from .tilt import Shown, Slope, slopes_of_fibres

THIN = 0.4  # of the wall's thickness: the greatest spacing of slices that are treated as a volume
STAIRCASE = 1.4  # voxels: the SD over which a thick slice's contours are smoothed
NOTABLE = 0.15  # a slope of about 9°
MAX_TAPER = 1.5  # mm of radius for each mm of length
_SAMPLED_NORMALS = 20_000


class Layer(NamedTuple):
    """Of a ring's voxels. `normal` (voxels, 3) points outwards in scanner RAS, and `thickness` is in mm.

    `doubt` and `scatter` are those of the `Slope`, as degrees by which the normal turns across the slices.
    """

    depth: np.ndarray
    thickness: np.ndarray
    normal: np.ndarray
    doubt: np.ndarray | float = 0.0
    scatter: np.ndarray | float = 0.0


class Shape(NamedTuple):
    """`layers` has the slices with a cavity. `axis` is the long axis in scanner RAS, towards higher k."""

    layers: dict[int, Layer]
    axis: np.ndarray
    is_volume: bool
    is_contradicted: bool = False  # whether the fibres ruled out much of the slope that the rings suggested


def find_shape(scan: Scan, rings: dict[int, Ring], as_cylinder: bool, control: Control) -> Shape:
    """`rings` are in order of slice, and at least one has a cavity. `as_cylinder` ignores taper and tilt."""
    hollow = {k: ring for k, ring in rings.items() if not ring.is_cap}
    inner, outer = np.median([ring.radii for ring in hollow.values()], axis=0)
    spacing, has_gaps = scan.voxel_size[2], max(rings) - min(rings) >= len(rings)
    if as_cylinder or has_gaps or spacing > THIN * (outer - inner) or len(hollow) * spacing < outer:
        return _of_stack(scan, hollow, as_cylinder)
    layers = _layers_of_volume(scan, rings, outer - inner, control)
    axis = _axis_of_normals(scan, hollow, layers)
    if axis is None:
        axis = _slice_axes(scan) @ _unit(np.append(_line_of_centres(scan, hollow)[0], 1))
    return Shape(layers, axis, True)


def _distance_from(region: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """From the smooth edge that the region's voxels stand for. Within the region it is about −½ voxel."""
    voxel = min(sum(spacing) / len(spacing), 1.5 * min(spacing))
    # scipy's own distances are worked out in float64, for all axes at once, which takes far more memory.
    nearest = ndimage.distance_transform_edt(~region, spacing, return_distances=False, return_indices=True)
    squares = np.zeros(region.shape, np.float32)
    for axis, here in enumerate(np.ix_(*map(range, region.shape))):
        offsets = (nearest[axis] - here.astype(np.int32)).astype(np.float32)
        squares += (offsets * (spacing[axis] / voxel)) ** 2
    steps = np.sqrt(squares)
    # The nearest voxel centre lies beyond that edge: by half a voxel up close, and a quarter from afar.
    return voxel * (steps - 0.25 - 0.27 / np.maximum(steps, 1))


def _smooth_distance_from(region: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """Signed. In a wall a few voxels wide, the staircase of its edge would blur the depth, and so flatten the helix."""
    signed = np.where(region, -_distance_from(~region, spacing), _distance_from(region, spacing))
    smooth = ndimage.gaussian_filter(signed, STAIRCASE, mode="nearest")
    return smooth + ndimage.gaussian_filter(
        signed - smooth, STAIRCASE, mode="nearest"
    )  # or the ring would shrink


def _slopes(
    level: np.ndarray, spacing: tuple[float, ...], thickness: float
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from indices (axes, places) to a field's gradients (places, axes).

    Smoothing over a third of the wall's thickness takes the voxels' staircase out of them. A coarser grid then does.
    """
    blur = np.maximum(thickness / 3 / np.array(spacing), 1.5)
    stride = (blur / 1.5).astype(int)
    coarse = level[tuple(slice(None, None, step) for step in stride)]
    margin = 8  # the field goes on in a straight line, so that the first and last slice keep their slope
    smooth = ndimage.gaussian_filter(
        np.pad(coarse, margin, "reflect", reflect_type="odd"), blur / stride, truncate=3
    )
    gradient = np.gradient(smooth, *(stride * spacing))

    def at(places: np.ndarray) -> np.ndarray:
        coarse_places = places / stride[:, None] + margin
        return np.column_stack([ndimage.map_coordinates(slope, coarse_places, order=1) for slope in gradient])

    return at


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _depth_and_thickness(inner: np.ndarray, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    thickness = np.maximum(inner + outer, 1e-3)
    return (inner / thickness).clip(0, 1), thickness


def _slice_axes(scan: Scan) -> np.ndarray:
    """As columns: along i, along j, and the slices' normal towards higher k."""
    axes = unit_axes(scan.affine)
    normal = _unit(np.cross(axes[:, 0], axes[:, 1]))
    return np.column_stack([axes[:, 0], axes[:, 1], normal * np.sign(normal @ axes[:, 2])])


def _line_of_centres(scan: Scan, rings: dict[int, Ring]) -> tuple[np.ndarray, np.ndarray]:
    """The drift of two or more rings along i and j, for each mm across the slices, and each one's height in mm."""
    frame = _slice_axes(scan)
    centres = np.array([[*ring.centre, k * scan.voxel_size[2]] for k, ring in rings.items()])
    centres = (centres - centres.mean(axis=0)) @ unit_axes(scan.affine).T @ frame
    heights = centres[:, 2]
    return heights @ centres[:, :2] / (heights @ heights), heights


def _tapers(rings: dict[int, Ring], heights: np.ndarray) -> np.ndarray:
    """How fast the mid-wall radius grows with height. Its square is a parabola if the wall is an ellipsoid."""
    radii = np.array([ring.radii.mean() for ring in rings.values()])
    squares = np.polynomial.Polynomial.fit(heights, radii**2, 3 if len(rings) > 5 else min(len(rings) - 1, 2))
    return (squares.deriv()(heights) / (2 * radii)).clip(-MAX_TAPER, MAX_TAPER)


def _of_stack(scan: Scan, rings: dict[int, Ring], as_cylinder: bool) -> Shape:
    frame, sizes, outward = _slice_axes(scan), {}, {}
    for k, ring in rings.items():
        inner, outer = (_smooth_distance_from(side, ring.spacing) for side in (ring.cavity, ring.outside))
        sizes[k] = _depth_and_thickness(inner[ring.wall], outer[ring.wall])
        slopes_at = _slopes(inner - outer, ring.spacing, float(np.ptp(ring.radii)))
        outward[k] = _unit(slopes_at(np.argwhere(ring.wall).T))
    suggested = [np.zeros(2), *np.zeros((len(rings), 1))]
    slopes = [Slope(zero, zero, zero) for zero in suggested]
    if not as_cylinder:
        drift, heights = _line_of_centres(scan, rings)
        suggested = [drift, *_tapers(rings, heights)[:, None]]
        slopes = list(map(Shown.confirm, slopes_of_fibres(scan, rings, outward, frame), suggested))
    (tilt, *tapers), layers = slopes, {}
    for (k, (depth, width)), taper in zip(sizes.items(), tapers, strict=True):
        rise = taper.value + outward[k] @ tilt.value
        normal = _unit(np.column_stack([outward[k], -rise]))
        turns = (
            np.degrees(np.arctan(np.hypot(of_taper, outward[k] @ of_tilt) / (1 + rise**2)))
            for of_taper, of_tilt in ((taper.doubt, tilt.doubt), (taper.scatter, tilt.scatter))
        )
        layers[k] = Layer(depth, width * np.hypot(*normal.T[:2]), normal @ frame.T, *turns)
    unused = max(np.linalg.norm(own - slope.value) for own, slope in zip(suggested, slopes, strict=True))
    return Shape(layers, frame @ _unit(np.append(tilt.value, 1)), False, bool(unused > NOTABLE))


def _layers_of_volume(
    scan: Scan, rings: dict[int, Ring], thickness: float, control: Control
) -> dict[int, Layer]:
    """The volume ends with the painted slices, so the cut across the base is no surface."""
    start = np.min([ring.corner for ring in rings.values()], axis=0)
    end = np.max([ring.corner + ring.wall.shape for ring in rings.values()], axis=0)
    cavity, outside = (
        np.zeros((len(rings), *(end - start)), bool),
        np.ones((len(rings), *(end - start)), bool),
    )
    places = {}
    for n, (k, ring) in enumerate(rings.items()):
        (i, j), (width, height) = ring.corner - start, ring.wall.shape
        cavity[n, i : i + width, j : j + height], outside[n, i : i + width, j : j + height] = (
            ring.cavity,
            ring.outside,
        )
        if not ring.is_cap:
            places[k] = np.array([np.full(ring.wall.sum(), n), *(np.array(ring.voxels) - start[:, None])])
    spacing = scan.voxel_size[2], *scan.voxel_size[:2]
    inner, outer = in_threads(lambda side: _distance_from(side, spacing), (cavity, outside), control)
    slopes_at = _slopes(inner - outer, spacing, thickness)
    to_scanner = np.linalg.inv(unit_axes(scan.affine))[[2, 0, 1]].astype(np.float32)

    def layer(at: np.ndarray) -> Layer:
        return Layer(*_depth_and_thickness(inner[*at], outer[*at]), _unit(slopes_at(at) @ to_scanner))

    return dict(zip(places, in_threads(layer, places.values(), control), strict=True))


def _axis_of_normals(scan: Scan, rings: dict[int, Ring], layers: dict[int, Layer]) -> np.ndarray | None:
    """The line that all normals come nearest to meeting, or None if no line stands out, as in a sphere.

    A normal n at p meets the line with direction a and moment m if a · (p × n) + m · n = 0.
    """
    stride = 1 + sum(len(layer.depth) for layer in layers.values()) // _SAMPLED_NORMALS
    indices = [
        np.column_stack([*ring.voxels, np.full(ring.wall.sum(), k)])[::stride] for k, ring in rings.items()
    ]
    places = np.vstack(indices) * scan.voxel_size @ unit_axes(scan.affine).T
    normals = np.vstack([layer.normal[::stride] for layer in layers.values()]).astype(float)
    moments = np.cross(places - places.mean(axis=0), normals)
    misses = moments - normals @ np.linalg.lstsq(normals, moments, rcond=0.05)[0]
    costs, directions = np.linalg.eigh(misses.T @ misses)
    axis = directions[:, 0] * np.sign(directions[:, 0] @ _slice_axes(scan)[:, 2])
    return axis if costs[0] < 0.4 * costs[1] and axis @ _slice_axes(scan)[:, 2] > 0.6 else None
