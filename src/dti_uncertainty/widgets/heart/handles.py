"""The mouse on the canvas, while the wall is edited: plain clicks, and drags of the contours' handles."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QObject, Signal

from ...cardiac.contours.handles import curves_of
from ...core.points import Point
from ...viewer.contours import show_contours
from ...viewer.grid import to_indices
from ...viewer.mark_layers import CONTOURS
from ...viewer.session import Session
from ...viewer.tags import find_layer

GRIP = 8  # pixels within which a press takes hold of a handle or a curve
STEADY = 4  # pixels; a press that moves less is a click


class HandleMouse(QObject):
    """It acts only while `is_wanted`, and while the user holds none of napari's own tools."""

    clicked = Signal(Point)
    dragged = Signal(int, list)  # the slice, and all handles as they now are

    def __init__(self, parent: QObject, session: Session, is_wanted: Callable[[], bool]) -> None:
        super().__init__(parent)
        self.session, self._is_wanted = session, is_wanted
        session.viewer.mouse_drag_callbacks.append(self._on_mouse)

    def shut_down(self) -> None:
        self.session.viewer.mouse_drag_callbacks.remove(self._on_mouse)

    def _place(self, event: Any) -> Point | None:
        if (scan := self.session.scan) is None or len(event.position) < 3:
            return None
        i, j, k = to_indices(scan, event.position).round(2).tolist()
        point = Point("", i, j, round(k))
        return point if point.lies_in(scan.shape) else None

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        active, scan, dims = viewer.layers.selection.active, self.session.scan, viewer.dims
        shows_slice = set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}
        is_free = event.button == 1 and shows_slice and (active is None or active.mode == "pan_zoom")
        if scan is None or not (is_free and self._is_wanted()) or (place := self._place(event)) is None:
            return
        camera, start, has_moved = viewer.scene.camera, np.array(event.pos), False
        held = self._held(place, GRIP / camera.zoom / min(scan.voxel_size[:2]))
        could_pan, camera.mouse_pan = camera.mouse_pan, camera.mouse_pan and held is None
        handles = None
        try:
            # The release counts too, since napari drops moves when it is busy.
            while event.type != "mouse_release":
                yield
                has_moved = has_moved or np.hypot(*(event.pos - start)) >= STEADY
                if held and has_moved and self.session.scan is scan and (now := self._place(event)):
                    name, others = held
                    handles = [*others, Point(name, now.i, now.j, place.k)]
                    show_contours(viewer, scan, handles)
        finally:
            camera.mouse_pan = could_pan
        if handles and self.session.scan is scan:
            self.dragged.emit(place.voxel[2], handles)
        elif not has_moved:
            self.clicked.emit(place)

    def _held(self, place: Point, grip: float) -> tuple[str, list[Point]] | None:
        """The contour that a press takes hold of, and the handles that stay. On a curve, the drag adds one."""
        layer, handles = find_layer(self.session.viewer, CONTOURS), self.session.marks.contours
        own = [handle for handle in handles if handle.voxel[2] == place.k]
        if layer is None or not layer.visible or not own:
            return None
        distances = np.linalg.norm(np.array([handle[1:3] for handle in own]) - place[1:3], axis=1)
        if distances.min() < 1.5 * grip:
            nearest = own[distances.argmin()]
            return nearest.name, [handle for handle in handles if handle != nearest]
        curves = curves_of(own)[place.voxel[2]]
        gaps = {
            name: np.linalg.norm(curve.line(360) - place[1:3], axis=1).min() for name, curve in curves.items()
        }
        name = min(gaps, key=gaps.__getitem__)
        return (name, list(handles)) if gaps[name] < grip else None
