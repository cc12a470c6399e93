"""Arrays as napari layers: their names, colours and contrast."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.utils import Colormap

from ..core.points import Point
from ..core.scan import Scan, unit_axes
from ..figures.colours import ERROR, SIGNED, VALUE, coloured, look_of
from ..tensor.voxels import first_eigenvectors
from .grid import KEY, placement

HEADROOM = 1.25  # keeps tissue dark enough for the points' names to show
MAX_NAMES = 12  # more points would hide the wall under their names, which the status bar gives too
MAX_VECTORS = 40_000
COLORMAPS: dict[tuple[str, ...], Colormap] = {
    colours: Colormap(list(colours), name=f"dti {name}", display_name=f"DTI {name}")
    for name, colours in (("value", VALUE), ("error", ERROR), ("signed", SIGNED))
}
MARKER = "#ffd21e"
_POINT_STYLES = {"points": ("points", "disc", MARKER), "landmarks": ("RV insertions", "cross", "#00e5ff")}


class LayerData(NamedTuple):
    data: Any
    options: dict[str, Any]
    kind: str

    @property
    def role(self) -> str:
        return self.options["metadata"][KEY].role


def _grey(scan: Scan, role: str, name: str, data: np.ndarray, visible: bool) -> LayerData:
    middle = data[..., scan.shape[2] // 2, :, :]
    sample = middle[np.isfinite(middle)]
    brightest = float(np.percentile(sample[:: 1 + len(sample) // 200_000], 99.7)) if len(sample) else 0
    options = {
        "name": name,
        "contrast_limits": (0, HEADROOM * brightest if brightest > 0 else 1),
        "visible": visible,
        "rgb": False,
    }
    return LayerData(data, options | placement(scan, role, volumes=data.ndim == 4), "image")


def scan_layers(scan: Scan) -> list[LayerData]:
    """The images, and their mean over the frames in use."""
    mean = np.empty(scan.shape[::-1], np.float32)
    for k, usable in enumerate(scan.usable):
        mean[k] = np.nan_to_num(scan.data.T[usable, k].mean(axis=0), posinf=0, neginf=0)
    return [_grey(scan, "dwi", "DWI", scan.data.T, False), _grey(scan, "mean", "mean DWI", mean, True)]


def prepared_layer(scan: Scan, prepared: Scan) -> LayerData:
    return _grey(scan, "prepared", "prepared DWI", prepared.data.T, False)


def map_layer(scan: Scan, role: str, name: str, values: np.ndarray, suffix: str = "") -> LayerData:
    """In the unit that its name shows. A map that needs no scaling is shared, so that it can fill in."""
    look = look_of(name)
    scale = look.metric.scale
    options = {
        "name": look.metric.label + suffix,
        "colormap": COLORMAPS[look.colours],
        "contrast_limits": look.limits(values),
        "blending": "translucent_no_depth",  # in 3-D it would otherwise hide behind the mask's surface
        "interpolation3d": "nearest",  # linear would spread NaN into the map
        "rgb": False,
        "visible": False,
    }
    return LayerData(
        (values if scale == 1 else values * np.float32(scale)).T,
        options | placement(scan, role, scale),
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
        colours, {"name": "colour FA", "rgb": True, "visible": False} | placement(scan, "colour_fa"), "image"
    )


def fibre_layer(scan: Scan, tensor: np.ndarray, helix_angle: np.ndarray) -> LayerData:
    """First eigenvectors, coloured by helix angle."""
    voxels = np.argwhere(np.isfinite(helix_angle))
    voxels = voxels[(voxels[:, :2] % int(1 + np.sqrt(len(voxels) / MAX_VECTORS)) == 0).all(axis=1)]
    index = tuple(voxels.T)
    in_mm = np.linalg.solve(unit_axes(scan.affine), first_eigenvectors(tensor[index].T)).T
    steps = 0.95 * min(scan.voxel_size) * in_mm / scan.voxel_size
    options = {
        "name": "first eigenvectors",
        "edge_width": 0.2,
        "vector_style": "line",
        "opacity": 1,
        "visible": False,
    }
    options["edge_color"] = coloured(helix_angle[index] / 180 + 0.5, SIGNED) / 255
    return LayerData(
        np.stack([voxels - steps / 2, steps], axis=1)[..., ::-1],
        options | placement(scan, "fibres"),
        "vectors",
    )


def labels_layer(scan: Scan, labels: np.ndarray | None, role: str = "mask") -> LayerData:
    data = (
        np.zeros(scan.shape[::-1], np.int32)
        if labels is None
        else np.nan_to_num(labels.T).astype(np.int32, order="C")
    )
    return LayerData(data, {"name": role, "opacity": 0.4} | placement(scan, role), "labels")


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
    return LayerData(np.array([voxel[::-1]], float), options | placement(scan, "inspected"), "points")


def points_layer(scan: Scan, role: str, points: Sequence[Point]) -> LayerData:
    name, symbol, colour = _POINT_STYLES[role]
    options = {
        "name": name,
        "ndim": 3,
        "features": pd.DataFrame({"name": pd.Series([point.name for point in points], dtype=object)}),
        "text": {
            "string": " {name}" if role == "points" else "{name}  ",
            "visible": len(points) <= MAX_NAMES,
            "size": 8,
            "color": colour,
            "anchor": "upper_left" if role == "points" else "upper_right",  # off the wall, towards the RV
        },
        "symbol": symbol,
        "size": 0.8 if role == "points" else 2,
        "face_color": colour,
        "border_color": "black",
    }
    places = np.array([point[:0:-1] for point in points], float).reshape(-1, 3)
    return LayerData(places, options | placement(scan, role), "points")
