"""Another scan's contents in the layers that there are. That takes a fraction of the time of new layers."""

from typing import Any

import numpy as np
from napari.layers import Image

from ..core.scan import Scan
from ..study.marks import Marks
from .grid import go_to, show_upright
from .mark_layers import CONTOURS
from .styles import LayerData, labels_layer, points_layer, scan_layers, sharp_layer
from .tags import KEY, Role, Tag

SURROUNDINGS = 2.0  # the view's width, in widths of the mask
LEAST_VIEW = 40  # voxels


def set_changed(layer: Any, **values: Any) -> None:
    """napari rebuilds its scene even for a value that the layer has already."""
    for name, value in values.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)


def contents_of(scan: Scan, marks: Marks, sharp_image: np.ndarray | None) -> dict[str, LayerData]:
    """By role."""
    contents = scan_layers(scan)
    if sharp_image is not None:
        contents[-1] = sharp_layer(scan, sharp_image, marks.labels)
    if marks.labels is not None:
        contents.append(labels_layer(scan, marks.labels, names=marks.label_names))
    contents += [
        points_layer(scan, role, points)
        for role, points in ((Role.POINTS, marks.points), (Role.LANDMARKS, marks.landmarks))
        if points
    ]
    return {content.tag.role: content for content in contents}


def refill(layer: Any, scan: Scan, contents: dict[str, LayerData]) -> bool:
    """Return whether there was anything for the layer's role."""
    role = layer.metadata[KEY].role
    if role == CONTOURS:  # they are drawn afresh at every change
        layer.metadata[KEY] = Tag(role, scan)
        set_changed(layer, scale=scan.voxel_size[::-1])
        return True
    if (content := contents.get(role)) is None:
        return False
    options = content.options
    layer.metadata[KEY], layer.data = content.tag, content.data
    if isinstance(layer, Image):
        layer.contrast_limits = options["contrast_limits"]
    else:
        layer.features = options.get("features")
    visible = options.get("visible", True)
    set_changed(layer, scale=options["scale"], name=options["name"], visible=visible, mode="pan_zoom")
    return True


def look_at_mask(viewer: Any, scan: Scan, labels: np.ndarray | None) -> None:
    """Upright, on the mask's middle slice, and near enough to judge its edges."""
    show_upright(viewer, scan)
    if labels is None:
        return
    i, j, k = (np.flatnonzero(labels.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    go_to(viewer, scan, k[len(k) // 2])
    size = np.array(scan.voxel_size[:2])
    middle = np.array([i[0] + i[-1], j[0] + j[-1]]) / 2 * size
    width = np.maximum(SURROUNDINGS * np.array([np.ptp(i), np.ptp(j)]), LEAST_VIEW) * size
    camera, ndim = viewer.scene.camera, viewer.dims.ndim
    camera.center = (0, *(middle[ndim - 1 - axis] for axis in viewer.dims.displayed))
    camera.zoom = max(camera.zoom, min(viewer.canvas.size) / width.max())
