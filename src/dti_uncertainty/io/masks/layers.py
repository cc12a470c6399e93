"""napari's Labels, Shapes and Points layers on a scan's grid, by their position in the viewer's world.

That world has the scan's axes k, j and i, in mm from its first voxel. napari itself is not imported here.
"""

from itertools import count
from typing import Any, Protocol, runtime_checkable

import numpy as np
from nibabel.affines import apply_affine

from ...core.errors import InputError
from ...core.points import LANDMARKS, Point
from ...core.scan import Scan
from .matching import Mask, place_labels
from .outlines import enclosed

MAX_VOXELS = 2**28  # a layer is copied after each stroke
ELLIPSE_CORNERS = 96
FLAT = 0.05  # voxels; a shape whose corners are further from their plane has no inside
OPEN_SHAPES = ("line", "path")


@runtime_checkable
class Layer(Protocol):
    """What is needed of a napari layer."""

    name: str

    def data_to_world(self, position: Any) -> Any: ...


def _millimetres(unit: Any) -> float:
    """Pixels count as mm, since that is how napari shows them beside the scan."""
    one = 1 * unit
    return one.m_as("mm") if one.check("[length]") else 1.0


def to_scan_voxels(layer: Any, scan: Scan) -> np.ndarray:
    """The affine from a layer's last three axes, reversed, to the scan's i, j and k."""
    if layer.ndim < 3 and scan.shape[2] > 1:
        raise InputError(
            f"{layer.name!r} has two dimensions, so its slice is unknown. Select the scan's image, and make a new layer."
        )
    axes = min(layer.ndim, 3)
    sizes = np.array([_millimetres(unit) for unit in layer.units])

    def voxel_of(position: np.ndarray) -> np.ndarray:
        world = np.asarray(layer.data_to_world(position)) * sizes
        return world[::-1][:axes] / scan.voxel_size[:axes]

    affine = np.eye(4)
    affine[:axes, 3] = origin = voxel_of(np.zeros(layer.ndim))
    for axis, step in enumerate(np.eye(layer.ndim)[::-1][:axes]):
        affine[:axes, axis] = voxel_of(step) - origin
    return affine


def _in_voxels(positions: np.ndarray, to_voxels: np.ndarray) -> np.ndarray:
    """From rows of a layer's data to rows of fractional i, j and k."""
    spatial = np.asarray(positions, float)[:, ::-1][:, :3]
    return apply_affine(to_voxels, np.pad(spatial, [(0, 0), (0, 3 - spatial.shape[1])]))


def _check_size(layer: Any) -> None:
    if layer.multiscale or np.prod(layer.data.shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"{layer.name!r} is a pyramid, or has over {MAX_VOXELS:,} voxels. Paint on a layer of the scan's size."
        )


def label_names(layer: Any) -> dict[int, str]:
    """From a Labels layer's features `index` and `name`, which napari shows in its status bar."""
    if not {"index", "name"} <= set(layer.features):
        return {}
    names = layer.features.dropna(subset=["index", "name"])
    return {int(label): str(name) for label, name in zip(names["index"], names["name"], strict=True) if label}


def lacks_scale(layer: Any, scan: Scan) -> bool:
    """Whether a Labels layer has the scan's shape but no place of its own, as TIFF files and other plugins give."""
    return hasattr(layer, "selected_label") and _is_unplaced(layer) and _on_file_axes(layer) == scan.shape


def _is_unplaced(layer: Any) -> bool:
    probes = np.vstack([np.zeros(layer.ndim), np.eye(layer.ndim)])
    return all(np.allclose(layer.data_to_world(probe), probe) for probe in probes)


def _on_file_axes(layer: Any) -> tuple[int, ...]:
    return (*layer.data.shape[::-1], 1)[:3]


def _painted(layer: Any, scan: Scan) -> Mask:
    _check_size(layer)
    to_voxels, painted = to_scan_voxels(layer, scan), np.atleast_3d(np.asarray(layer.data).T)
    if painted.ndim > 3:  # napari's button makes a volume of labels for each of the scan's
        painted = painted.max(axis=tuple(range(3, painted.ndim)))
    labels = painted.astype(np.int32, order="F")
    if lacks_scale(layer, scan) or (
        labels.shape == scan.shape and np.allclose(to_voxels, np.eye(4), atol=1e-4)
    ):
        return Mask(labels, label_names(layer), ())
    if labels.any() and _is_unplaced(layer) and sorted(labels.shape) == sorted(scan.shape):
        raise InputError(
            f"{layer.name!r} has no scale, and has the scan's axes in another order, so its position is unknown. "
            "Open its file with this plugin."
        )
    if not labels.any():
        return Mask(np.zeros(scan.shape, np.int32), {}, ())
    placed, notices = place_labels(labels, scan.affine @ to_voxels, scan, label_names(layer), as_shown=True)
    if not placed.any():
        raise InputError(
            f"{layer.name!r} marks no voxel: its paint lies outside the scan, or fills less than half of any voxel."
        )
    return Mask(placed, label_names(layer), notices)


def _ellipse(box: np.ndarray) -> np.ndarray:
    """napari keeps the four corners of an ellipse's box."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS, endpoint=False)[:, None]
    return box.mean(axis=0) + np.cos(angles) * (box[1] - box[0]) / 2 + np.sin(angles) * (box[3] - box[0]) / 2


def _enclosed(outline: np.ndarray, shape: tuple[int, ...], name: str) -> tuple[np.ndarray, int]:
    """The voxels (rows of i, j, k) in a flat outline, and the axis that is nearest to its normal."""
    centre = outline.mean(axis=0)
    normal = np.linalg.svd(outline - centre, full_matrices=False).Vh[-1]
    if abs((outline - centre) @ normal).max() > FLAT:
        raise InputError(f"A shape of {name!r} is not flat. Draw each shape in one slice.")
    through = int(abs(normal).argmax())
    normal *= np.sign(normal[through])
    slab = centre @ normal + np.array([-0.5, 0.5]) * normal[through]
    return enclosed([outline], normal, slab, shape, np.eye(4)), through


def _drawn(layer: Any, scan: Scan) -> Mask:
    """Each closed shape is a region, together with those that it overlaps in the slices on either side."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    to_voxels, shapes, drawn = to_scan_voxels(layer, scan), np.zeros(scan.shape, np.int32, order="F"), []
    for corners, form in zip(layer.data, layer.shape_type, strict=True):
        if form in OPEN_SHAPES or len(corners) < 3:
            continue
        outline = _in_voxels(corners, to_voxels)
        voxels, through = _enclosed(
            _ellipse(outline) if form == "ellipse" else outline, scan.shape, layer.name
        )
        if len(voxels):
            drawn.append((voxels, through))
            shapes[tuple(voxels.T)] = len(drawn)
    links = [(0, 0)]
    for voxels, through in drawn:
        own = voxels[voxels[:, through] > 0]
        pairs = np.column_stack(
            [shapes[tuple(own.T)], shapes[tuple((own - np.eye(3, dtype=int)[through]).T)]]
        )
        links += np.unique(pairs[pairs.all(axis=1)], axis=0).tolist()
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(drawn) + 1,) * 2)
    labels = connected_components(graph, directed=False)[1].astype(np.int32)[shapes]
    if len(layer.data) and not labels.any():
        raise InputError(
            f"No shape of {layer.name!r} encloses the centre of a voxel. Draw a polygon, an ellipse or a rectangle on the scan."
        )
    return Mask(labels, {}, ())


def mask_of_layer(layer: Any, scan: Scan) -> Mask:
    """A Labels or Shapes layer as labels on the scan's grid. They are all 0 if the layer is empty."""
    if hasattr(layer, "shape_type"):
        return _drawn(layer, scan)
    if hasattr(layer, "selected_label"):
        return _painted(layer, scan)
    raise InputError(f"{layer.name!r} cannot be a mask. Choose a Labels or a Shapes layer.")


def unused_name(names: list[str]) -> str:
    return next(name for number in count(1) if (name := f"point {number}") not in names)


def points_of_layer(layer: Any, scan: Scan) -> tuple[Point, ...]:
    """A Points layer's points, with the names in its feature `name` or else numbered."""
    if not hasattr(layer, "symbol"):
        raise InputError(f"{layer.name!r} holds no points. Choose a Points layer.")
    places = _in_voxels(layer.data, to_scan_voxels(layer, scan)).round(6).tolist()
    given = layer.features.get("name", [None] * len(places))
    names = [name.strip() if isinstance(name, str) else "" for name in given]
    for number, name in enumerate(names):
        names[number] = name or unused_name(names)
    return tuple(Point(name, *place) for name, place in zip(names, places, strict=True))


def landmarks_of_layer(layer: Any, scan: Scan) -> tuple[Point, ...]:
    """Points that are not named for an insertion are taken in pairs: anterior, then inferior."""
    points = points_of_layer(layer, scan)
    if all(point.name.lower() in LANDMARKS for point in points):
        return tuple(point._replace(name=point.name.lower()) for point in points)
    return tuple(point._replace(name=LANDMARKS[number % 2]) for number, point in enumerate(points))
