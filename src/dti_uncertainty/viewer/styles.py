"""Arrays as napari layers: their names, colours and contrast."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.utils import Colormap

from ..core.points import Point
from ..core.scan import Scan, unit_axes
from ..figures.colours import ERROR, SIGNED, VALUE, coloured, look_of
from ..tensor.voxels import first_eigenvectors
from .grid import placement
from .tags import KEY, Role, Tag

HEADROOM = 1.25  # keeps tissue dark enough for the points' names to show
MAX_FIBRES = 30_000  # of more, every second or third is drawn
CONE_LINES, CONE_OPACITY = 10, 0.3
COLORMAPS: dict[tuple[str, ...], Colormap] = {
    colours: Colormap(list(colours), name=f"dti {name}", display_name=f"DTI {name}")
    for name, colours in (("value", VALUE), ("error", ERROR), ("signed", SIGNED))
}
HELIX = (
    "#1e50ff",
    "#00b4ff",
    "#00d800",
    "#ffb400",
    "#ff1e1e",
)  # from −90° to 90°; none is pale, as tissue is
MARKER = "#ffd21e"


class _PointStyle(NamedTuple):
    name: str
    symbol: str
    size: float
    colour: str
    anchor: str


_POINT_STYLES: dict[str, _PointStyle] = {
    Role.POINTS: _PointStyle("points", "disc", 0.8, MARKER, "upper_left"),
    Role.LANDMARKS: _PointStyle("RV insertions", "cross", 2, "#00e5ff", "center"),
}


class LayerData(NamedTuple):
    data: Any
    options: dict[str, Any]
    layer_type: str

    @property
    def tag(self) -> Tag:
        return self.options["metadata"][KEY]


def grey_limits(image: np.ndarray) -> tuple[float, float]:
    sample = image[np.isfinite(image)]
    brightest = float(np.percentile(sample[:: 1 + len(sample) // 200_000], 99.7)) if len(sample) else 0
    return 0, HEADROOM * brightest if brightest > 0 else 1


def _grey(scan: Scan, role: str, name: str, data: np.ndarray, visible: bool) -> LayerData:
    options = {
        "name": name,
        "contrast_limits": grey_limits(data[..., scan.shape[2] // 2, :, :]),
        "visible": visible,
        "rgb": False,
    }
    return LayerData(data, options | placement(Tag(role, scan), volumes=data.ndim == 4), "image")


def mean_image(scan: Scan) -> np.ndarray:
    """On napari's axes. The scan keeps it, so a worker can make it ahead of the layers."""

    def average() -> np.ndarray:
        mean = np.empty(scan.shape[::-1], np.float32)
        for k in range(scan.shape[2]):
            mean[k] = np.nan_to_num(scan.frames(k).mean(axis=0).T, posinf=0, neginf=0)
        return mean

    return scan.derived("mean image", average)


def scan_layers(scan: Scan) -> list[LayerData]:
    """The images, and their mean over the frames in use."""
    mean = mean_image(scan)
    return [_grey(scan, Role.DWI, "DWI", scan.data.T, False), _grey(scan, Role.MEAN, "mean DWI", mean, True)]


def sharp_layer(scan: Scan, image: np.ndarray, wall: np.ndarray | None) -> LayerData:
    """In place of the blurred mean of the frames, with a contrast that suits the wall."""
    layer = _grey(scan, Role.MEAN, "aligned mean DWI", np.ascontiguousarray(image.T), True)
    layer.options["contrast_limits"] = grey_limits(image if wall is None else image[wall > 0])
    return layer


def prepared_layer(scan: Scan, prepared: Scan) -> LayerData:
    return _grey(scan, Role.PREPARED, "prepared DWI", prepared.data.T, False)


def map_layer(tag: Tag, values: np.ndarray) -> LayerData:
    """In the unit that the legend shows. A map that needs no scaling is shared, so that it can fill in.

    The name has no unit, since napari proposes it for a file, which is in the files' own unit.
    """
    look = look_of(tag.metric)
    scale = look.metric.scale
    options = {
        "name": look.metric.title,
        "colormap": COLORMAPS[look.colours],
        "contrast_limits": look.limits(values),
        "blending": "translucent_no_depth",  # in 3-D it would otherwise hide behind the mask's surface
        "interpolation3d": "nearest",  # linear would spread NaN into the map
        "rgb": False,
        "visible": False,
    }
    return LayerData(
        (values if scale == 1 else values * np.float32(scale)).T,
        options | placement(tag),
        "image",
    )


def colour_fa_layer(scan: Scan, tensor: np.ndarray, fa: np.ndarray) -> LayerData:
    """Red is left–right, green front–back and blue head–foot."""
    colours = np.zeros((*scan.shape[::-1], 3), np.uint8)
    for k in range(scan.shape[2]):
        known = np.isfinite(fa[:, :, k].T)
        if known.any():
            axes = first_eigenvectors(tensor.T[:, k][:, known])
            colours[k][known] = (255 * np.minimum(abs(axes) * fa[:, :, k].T[known] / 0.6, 1)).T
    return LayerData(
        colours,
        {"name": "colour FA", "rgb": True, "visible": False} | placement(Tag(Role.COLOUR_FA, scan)),
        "image",
    )


def _cone_lines(axes: np.ndarray, cones: np.ndarray) -> np.ndarray:
    """(voxels, CONE_LINES, 3): unit vectors that lie all round each axis (voxels, 3), at its cone's angle."""
    across = np.cross(axes, np.eye(3)[abs(axes).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    turns, angles = (
        np.linspace(0, 2 * np.pi, CONE_LINES, endpoint=False)[:, None],
        np.radians(cones)[:, None, None],
    )
    outwards = np.cos(turns) * across[:, None] + np.sin(turns) * np.cross(axes, across)[:, None]
    return np.cos(angles) * axes[:, None] + np.sin(angles) * outwards


def fibre_layer(
    scan: Scan, tensor: np.ndarray, cone: np.ndarray, helix_angle: np.ndarray | None = None
) -> LayerData:
    """Each first eigenvector as a line, within faint lines on its cone of uncertainty.

    The colour is the helix angle's or else, as in colour FA, the direction's.
    """
    voxels = np.argwhere(np.isfinite(cone if helix_angle is None else cone + helix_angle))
    voxels = voxels[(voxels[:, :2] % int(1 + np.sqrt(len(voxels) / MAX_FIBRES)) == 0).all(axis=1)]
    index = tuple(voxels.T)
    axes = first_eigenvectors(tensor[index].T).T
    lines = np.concatenate([_cone_lines(axes, cone[index]), axes[:, None]], axis=1)
    steps = 0.95 * min(scan.voxel_size) * (lines @ np.linalg.inv(unit_axes(scan.affine)).T) / scan.voxel_size
    colours = np.ones((*lines.shape[:2], 4))
    if helix_angle is None:
        colours[..., :3] = (abs(axes) / abs(axes).max(axis=1, keepdims=True))[:, None]
    else:
        colours[..., :3] = coloured(helix_angle[index] / 180 + 0.5, HELIX)[:, None] / 255
    colours[:, :-1, 3] = CONE_OPACITY
    options = {
        "name": "fibres and cones",
        "edge_width": 0.09,
        "edge_color": colours.reshape(-1, 4),
        "vector_style": "line",
        "blending": "translucent_no_depth",
        "opacity": 1,
        "visible": False,
    }
    vectors = np.stack([voxels[:, None] - steps / 2, steps], axis=2).reshape(-1, 2, 3)
    return LayerData(vectors[..., ::-1], options | placement(Tag(Role.FIBRES, scan)), "vectors")


def label_features(names: Mapping[int, str]) -> dict[str, Any]:
    """The keyword that gives a Labels layer its names, which napari shows in the status bar."""
    return {"features": pd.DataFrame({"index": list(names), "name": list(names.values())})} if names else {}


def labels_layer(
    scan: Scan, labels: np.ndarray | None, role: str = Role.MASK, names: Mapping[int, str] | None = None
) -> LayerData:
    data = np.zeros(scan.shape[::-1], np.int32)
    if labels is not None:
        data[:] = np.nan_to_num(labels.T)
    options = {"name": str(role), "opacity": 0.4} | label_features(names or {})
    return LayerData(data, options | placement(Tag(role, scan)), "labels")


def voxel_layer(scan: Scan, voxel: tuple[int, int, int]) -> LayerData:
    """A frame around one voxel."""
    options = {
        "name": "inspected voxel",
        "symbol": "square",
        "size": 2,
        "face_color": "transparent",
        "border_color": MARKER,
        "border_width": 0.2,
    }
    return LayerData(np.array([voxel[::-1]], float), options | placement(Tag(Role.INSPECTED, scan)), "points")


def points_layer(scan: Scan, role: str, points: Sequence[Point]) -> LayerData:
    """`point_names` writes the names on the canvas."""
    style = _POINT_STYLES[role]
    options = {
        "name": style.name,
        "ndim": 3,
        "features": pd.DataFrame({"name": pd.Series([point.name for point in points], dtype=object)}),
        "text": {"string": {"constant": ""}, "size": 8, "color": style.colour, "anchor": style.anchor},
        "symbol": style.symbol,
        "size": style.size,
        "face_color": style.colour,
        "border_color": "black",
    }
    places = np.array([(point.k, point.j, point.i) for point in points], float).reshape(-1, 3)
    return LayerData(places, options | placement(Tag(role, scan)), "points")
