"""The user's paint and clicks: from layers to `Marks`, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points
from psygnal import Signal

from ..cardiac.segments import PLACES, place_of
from ..core.points import LANDMARKS, Point
from ..core.scan import Scan
from ..study.marks import Marks
from .canvas import inserter, skip_hidden_text
from .grid import KEY, Tag, find_layer, placement, tag_of, to_indices
from .styles import labels_layer, points_layer

ROLES = ("mask", "points", "landmarks")


class Marking:
    """Keeps `marks` as a snapshot of the layers, which background work can read while the user goes on.

    The mask is the Labels layer last painted or selected, and the points are the Points layer last edited.
    """

    changed = Signal(str)  # the role, or "frames"
    edited = Signal()  # by the user's own hand

    def __init__(self, viewer: ViewerModel, scan: Scan) -> None:
        self.viewer, self.scan, self.marks = viewer, scan, Marks()
        self.guided = False
        self.skipped: set[str] = set()
        self._named: dict[Layer, int] = {}  # how many of a layer's points have had their names
        for layer in list(viewer.layers):
            self.watch(layer)

    def watch(self, layer: Layer) -> None:
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_paint)
            layer.events.labels_update.connect(self._on_update)
            layer.events.set_data.connect(self._on_refresh)  # undo emits nothing else
            self.offer_mask(layer)
        elif isinstance(layer, Points):
            self._named[layer] = len(layer.data)
            layer.events.data.connect(self._on_points)
        if (tag := tag_of(layer)) and tag.role in ROLES:
            self._read(tag.role)

    def forget(self, layer: Layer) -> None:
        self._named.pop(layer, None)
        if (tag := tag_of(layer)) and tag.role in ROLES:
            self._read(tag.role)

    def offer_mask(self, layer: Layer | None) -> None:
        """Take a Labels layer as the mask, if it lies on the scan's grid and holds paint."""
        tag = tag_of(layer) if layer else None
        if (
            isinstance(layer, Labels)
            and (tag is None or (tag.role == "" and tag.scan is self.scan))
            and layer.data.shape[-3:] == self.scan.shape[::-1]
            and np.allclose(to_indices(self.scan, layer.data_to_world(np.ones(layer.ndim))), 1, atol=0.01)
            and np.any(layer.data)
        ):
            self._adopt(layer, "mask")
            self._read("mask")

    def _adopt(self, layer: Layer, role: str) -> None:
        self._release(role)
        layer.metadata[KEY] = Tag(role, self.scan, is_users=True)
        if layer.ndim <= 4:
            layer.units = placement(self.scan, role, volumes=layer.ndim == 4)["units"]

    def _release(self, role: str) -> None:
        if (layer := find_layer(self.viewer, role)) is not None:
            layer.metadata[KEY] = Tag("", self.scan, is_users=True)

    def _on_paint(self, event: Any) -> None:
        self.offer_mask(event.source)
        self._on_refresh(event)

    def _on_update(self, event: Any) -> None:
        """Paint from a script is announced before it is applied. A stroke of the mouse waits for its end."""
        if not getattr(event.source, "_block_history", False):
            self._on_paint(event)

    def _on_refresh(self, event: Any) -> None:
        if event.source is find_layer(self.viewer, "mask"):
            self.read_mask()

    def read_mask(self) -> None:
        if self._read("mask"):
            self.edited.emit()

    def _on_points(self, event: Any) -> None:
        layer, tag = event.source, tag_of(event.source)
        if layer not in self._named or layer.ndim < 3 or str(event.action).endswith("ing"):
            return
        if (role := tag.role if tag and tag.role else "points") not in ROLES:  # it belongs to an earlier scan
            return
        if not (tag and tag.role):
            self._adopt(layer, role)
        self._name_new_points(layer, role)
        if self._read(role):
            self.edited.emit()

    def _name_new_points(self, layer: Points, role: str) -> None:
        """napari gives a new point the last one's features, so all of them are replaced."""
        known, total = self._named[layer] if "name" in layer.features else 0, len(layer.data)
        self._named[layer] = total
        if total <= known:
            return
        names = [str(name) for name in layer.features.get("name", [])[:known]]
        while len(names) < total:
            names.append(self.next_landmark(names) if role == "landmarks" else self.next_point(names))
        layer.features = layer.features.assign(name=names)
        if role == "landmarks":  # a new insertion takes the place of its namesake in that slice
            places = [(point.name, point.voxel[2]) for point in self._points_of(layer)]
            if replaced := [n for n, place in enumerate(places[:known]) if place in places[known:]]:
                layer.remove(replaced)

    @staticmethod
    def next_landmark(names: Sequence[str]) -> str:
        return LANDMARKS[bool(names) and names[-1] == LANDMARKS[0]]

    def next_place(self, names: Sequence[str]) -> str | None:
        """The first of Pieciak's points that is neither placed nor skipped."""
        placed = set(map(place_of, names))
        return next(
            (name for name, place in PLACES.items() if place not in placed and name not in self.skipped), None
        )

    def next_point(self, names: Sequence[str]) -> str:
        guided = self.next_place(names) if self.guided else None
        return guided or next(name for number in count(1) if (name := f"point {number}") not in names)

    def _points_of(self, layer: Points | None) -> tuple[Point, ...]:
        if layer is None or not len(layer.data):
            return ()
        places = [to_indices(self.scan, layer.data_to_world(place)).round(6).tolist() for place in layer.data]
        return tuple(
            Point(str(name), *place) for name, place in zip(layer.features["name"], places, strict=True)
        )

    def _read(self, role: str) -> bool:
        """Bring the snapshot up to date. Return whether it changed."""
        layer, marks = find_layer(self.viewer, role), self.marks
        if role == "mask":
            painted = None if layer is None else np.asarray(layer.data)
            if painted is not None and painted.ndim > 3:  # napari's own button makes one for each volume
                painted = painted.reshape(-1, *painted.shape[-3:]).max(axis=0)
            if marks.labels is None or painted is None or not np.array_equal(painted, marks.labels.T):
                labels = painted.astype(np.int32).T if painted is not None and painted.any() else None
                marks = marks if labels is marks.labels else replace(marks, labels=labels, notices=())
        elif (points := self._points_of(layer)) != getattr(marks, role):
            marks = replace(marks, **{role: points})  # type: ignore[arg-type]
        if changed := marks is not self.marks:
            self.marks = marks
            self.changed.emit(role)
        return changed

    def begin(self, role: str) -> None:
        """Make the layer if need be, and hand the user its brush or pen."""
        if (layer := find_layer(self.viewer, role)) is None:
            layer = self._add(role, None if role == "mask" else ())
        self.viewer.dims.ndisplay = 2
        self.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, "paint" if role == "mask" else "add"

    def _add(self, role: str, content: Any) -> Any:
        layer: Any = Layer.create(
            *(labels_layer(self.scan, content) if role == "mask" else points_layer(self.scan, role, content))
        )
        self.viewer.layers.append(layer)
        if role == "mask":
            layer.brush_size = max(2, min(self.scan.shape[:2]) // 20)
        else:
            skip_hidden_text(self.viewer, layer)
        return layer

    def put(self, role: str, content: Any) -> None:
        """Show other labels or points. Those that were there stay, in a hidden layer of their own."""
        current: Any = self.marks.labels if role == "mask" else getattr(self.marks, role)
        if np.array_equal(current, content) if role == "mask" else current == tuple(content):
            return
        if (earlier := find_layer(self.viewer, role)) is not None:
            self._release(role)
            if current is None or not len(current):
                self.viewer.layers.remove(earlier)
            else:
                earlier.name, earlier.visible = f"earlier {earlier.name}", False
        self._add(role, content)

    def replace_points(self, points: Sequence[Point]) -> Iterator[None]:
        """In short steps, and in their own layer, with no copy kept."""
        if points and find_layer(self.viewer, "points") is None:
            made: Any = Layer.create(*points_layer(self.scan, "points", points))
            with inserter(self.viewer, made) as insert:
                yield
                if find_layer(self.viewer, "points") is None:
                    with self.changed.paused():  # their analysis would slow the layer's first draw
                        insert(len(self.viewer.layers))
                        skip_hidden_text(self.viewer, made)
                        yield
        elif (layer := find_layer(self.viewer, "points")) is None or layer.metadata[KEY].is_users:
            self.put("points", points)
        elif tuple(points) != self.marks.points:
            content, self._named[layer] = points_layer(self.scan, "points", points), len(points)
            with layer.events.data.blocker(self._on_points):
                layer.data, layer.features = content.data, content.options["features"]
            layer.text.visible = content.options["text"]["visible"]
            self._read("points")

    def restore(self, marks: Marks, all_decisions: bool = False) -> None:
        """Show the marks that are given, and leave the others."""
        for role, content in zip(ROLES, (marks.labels, marks.points, marks.landmarks), strict=True):
            if content is not None and len(content):
                self.put(role, content)
        self.marks = replace(
            self.marks,
            notices=marks.notices or self.marks.notices,
            decisions=marks.decisions if marks.decisions or all_decisions else self.marks.decisions,
        )
        self.changed.emit("restored")

    def rename(self, role: str, names: Sequence[str]) -> None:
        layer = find_layer(self.viewer, role)
        layer.features = layer.features.assign(name=list(names))
        self._read(role)
        self.edited.emit()

    def decide(self, k: int, frame: int, rejected: bool) -> None:
        self.marks = replace(self.marks, decisions={**self.marks.decisions, (k, frame): rejected})
        self.changed.emit("frames")
        self.edited.emit()
