"""The wall's contours on the canvas, and the sharp image under them."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Points

from ..cardiac.contours.handles import curves_of
from ..core.points import Point
from ..core.scan import Scan
from ..figures.heart.contours import COLOURS
from .grid import placement
from .mark_layers import CONTOURS
from .refills import refill
from .styles import sharp_layer
from .tags import KEY, Role, Tag, find_layer, insert_layer

DRAWN = "dti_handles"  # in the metadata: those that the layer shows
DOTS = 150  # along a curve
DOT, HANDLE = 0.012, 0.05  # sizes, as shares of the heart's width


def show_contours(viewer: ViewerModel, scan: Scan, handles: Sequence[Point]) -> None:
    """Curves and handles are dots in one layer. It is not editable, as napari's tools would move single dots."""
    layer = find_layer(viewer, CONTOURS)
    if (layer is None and not handles) or (layer is not None and layer.metadata.get(DRAWN) == tuple(handles)):
        return
    width = max(np.ptp([handle[1:3] for handle in handles], axis=0).max(), 25) if handles else 0
    places, sizes, colours = [np.empty((0, 3))], list[float](), list[str]()
    for k, curves in curves_of(handles).items():
        for name, curve in curves.items():
            line = curve.line(DOTS) if curve.is_closed else np.empty((0, 2))
            for dots, size in ((line, DOT), (curve.handles, HANDLE)):
                places.append(np.column_stack([np.full(len(dots), k), dots[:, ::-1]]))
                sizes += [size * width] * len(dots)
                colours += [COLOURS[name]] * len(dots)
    if layer is None:
        layer = Points(ndim=3, name="contours", border_width=0, **placement(Tag(CONTOURS, scan)))
        insert_layer(viewer, layer, len(viewer.layers))
    layer.data = np.vstack(places)
    if sizes:
        layer.size, layer.face_color = np.array(sizes), colours
    layer.selected_data, layer.editable = set(), False
    layer.metadata[DRAWN] = tuple(handles)


def show_sharp_image(viewer: ViewerModel, image: np.ndarray, wall: np.ndarray | None) -> None:
    if (layer := find_layer(viewer, Role.MEAN)) is not None:
        scan = layer.metadata[KEY].scan
        refill(layer, scan, {Role.MEAN: sharp_layer(scan, image, wall)})
