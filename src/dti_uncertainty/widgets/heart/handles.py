"""The mouse and the keys on the canvas, while the wall is edited: clicks, drags of handles and insertions, and undo."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QOpenGLWidget, QWidget

from ...cardiac.contours.handles import curves_of
from ...core.points import Point
from ...viewer.grid import to_indices
from ...viewer.mark_layers import CONTOURS
from ...viewer.session import Session
from ...viewer.tags import Role, find_layer

GRIP = 8  # pixels within which a press takes hold of a handle or a curve
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
STEADY = 4  # pixels; a press that moves less is a click


class HandleMouse(QObject):
    """It acts only while `is_wanted`, and while the user holds none of napari's own tools."""

    clicked = Signal(Point)
    dragged = Signal(int, list)  # the slice, and all handles as they now are

    def __init__(self, parent: QObject, session: Session, is_wanted: Callable[[], bool]) -> None:
        super().__init__(parent)
        self.session, self._is_wanted = session, is_wanted
        session.viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._window: QWidget | None = None

    def listen_to_keys(self, window: QWidget) -> None:
        """Keys that no control takes end at the window. The canvas would hand them to napari first."""
        if window is not self._window:
            self._window = window
            for target in (window, *window.findChildren(QOpenGLWidget)):
                target.installEventFilter(self)

    def eventFilter(self, target: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.KeyPress or not (wall := self.session.wall) or not self._is_free():
            return False
        for keys, steps, take in ((CTRL, wall.done, wall.undo), (CTRL | SHIFT, wall.undone, wall.redo)):
            if steps and (event.key(), event.modifiers()) == (Qt.Key.Key_Z, keys):
                take()
                return True
        return False

    def _is_free(self) -> bool:
        active = self.session.viewer.layers.selection.active
        return (active is None or active.mode == "pan_zoom") and self._is_wanted()

    def shut_down(self) -> None:
        self._is_wanted = lambda: False
        self.session.viewer.mouse_drag_callbacks.remove(self._on_mouse)

    def _place(self, event: Any) -> Point | None:
        if (scan := self.session.scan) is None or len(event.position) < 3:
            return None
        i, j, k = to_indices(scan, event.position).round(2).tolist()
        point = Point("", i, j, round(k))
        return point if point.lies_in(scan.shape) else None

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        scan, wall, dims = self.session.scan, self.session.wall, viewer.dims
        shows_slice = set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}
        is_ours = event.button == 1 and shows_slice and self._is_free()
        if scan is None or wall is None or not is_ours or (place := self._place(event)) is None:
            return
        camera, start, has_moved = viewer.scene.camera, np.array(event.pos), False
        grip = GRIP / camera.zoom / min(scan.voxel_size[:2])
        insertion = self._insertion(place, grip)
        held = self._held(place, grip) if insertion is None else None
        could_pan, camera.mouse_pan = (
            camera.mouse_pan,
            camera.mouse_pan and held is None and insertion is None,
        )
        end, handles = None, []
        try:
            # The release counts too, since napari drops moves when it is busy.
            while event.type != "mouse_release":
                yield
                has_moved = has_moved or np.hypot(*(event.pos - start)) >= STEADY
                if has_moved and self.session.scan is scan and (now := self._place(event)):
                    end = now._replace(k=place.k)
                    if held:
                        wall.draw(handles := [*held[1], end._replace(name=held[0])])
                    elif insertion is not None:
                        wall.show_insertion(insertion, end)
        finally:
            camera.mouse_pan = could_pan
        if not has_moved:
            self.clicked.emit(place)
        elif end and self.session.scan is scan:
            if held:
                self.dragged.emit(place.voxel[2], handles)
            elif insertion is not None:
                wall.move_insertion(insertion, end)

    def _insertion(self, place: Point, grip: float) -> int | None:
        """The one that a press takes hold of, by its number. They lie on the epicardium, whose handles may be nearer."""
        layer, marks = find_layer(self.session.viewer, Role.LANDMARKS), self.session.marks
        near = [point for point in (*marks.landmarks, *marks.contours) if point.voxel[2] == place.k]
        if layer is None or not layer.visible or layer.ndim != 3 or not near:
            return None
        nearest = min(near, key=lambda point: math.dist(point[1:3], place[1:3]))
        is_held = nearest in marks.landmarks and math.dist(nearest[1:3], place[1:3]) < 1.5 * grip
        return marks.landmarks.index(nearest) if is_held else None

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
