"""The user's paint and clicks: from layers to `Marks`, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes
from psygnal import Signal

from ..core.errors import InputError
from ..core.notices import Notice
from ..core.points import Point
from ..core.scan import Scan
from ..io.masks.layers import lacks_scale, landmarks_of_layer, mask_of_layer, points_of_layer
from ..study.marks import Marks
from .edits import Edits
from .grid import placement, share_grid
from .point_names import Guide, insertion_names, names_with_room, next_landmark, off_the_wall
from .styles import labels_layer, points_layer
from .tags import KEY, Role, Tag, find_layer, insert_layer, role_of, tag_of, under_points

LAYER_TYPES: dict[str, tuple[type[Layer], ...]] = {
    Role.MASK: (Labels, Shapes),
    Role.POINTS: (Points,),
    Role.LANDMARKS: (Points,),
}
_TOOLS = {Labels: "paint", Shapes: "add_polygon", Points: "add"}
FRAMES = "frames"  # what `changed` gives for a decision on a frame
CONTOURS = "contours"  # the same for the wall's handles, and the role of the layer that shows them


class MarkLayers:
    """Keeps `marks` as a snapshot of the layers in use, which background work can read while the user goes on.

    A layer comes into use when it is chosen or edited. For a mask, selecting the layer is enough.
    """

    changed = Signal(str)  # the role, or FRAMES
    edited = Signal(str)  # the same, if it was by the user's own hand
    begun = Signal(str)  # the role for which the user was handed a brush or pen
    layers_changed = Signal()  # which could be used, which are in use, or why one cannot be

    def __init__(self, viewer: ViewerModel, scan: Scan) -> None:
        self.viewer, self.scan, self.marks, self.guide = viewer, scan, Marks(), Guide()
        self.problems: dict[str, str] = {}  # by role: why its layer cannot be placed
        self.proposed: Layer | None = None  # a mask that waits for the user's leave to replace their paint
        self._painted: set[Layer] = set()
        self._as_in_file: set[Layer] = (
            set()
        )  # masks that hold no work of the user's, and so go with their scan
        self._notices: dict[Layer, tuple[Notice, ...]] = {}  # from reading a layer's file
        self._point_counts: dict[Layer, int] = {}
        self._selected: Layer | None = None  # the last that could be a mask
        self._is_adding = False
        self._edits = Edits(self._on_edit, self._on_move, self.layers_changed.emit)
        for layer in list(viewer.layers):
            self.watch(layer)
        self._as_in_file.clear()  # these may have been painted on already

    def close(self) -> None:
        self._edits.close()
        del (
            self._edits
        )  # it refers back to us, which would keep the scan until Python next collects all garbage
        for signal in (self.changed, self.edited, self.begun, self.layers_changed):
            signal.disconnect()

    # Which layers are in use.

    def layer(self, role: str) -> Any:
        return find_layer(self.viewer, role)

    def candidates(self, role: str) -> list[Layer]:
        """From the top of the list down."""
        return [layer for layer in reversed(self.viewer.layers) if self._could_be(layer, role)]

    @staticmethod
    def _could_be(layer: Layer, role: str) -> bool:
        return isinstance(layer, LAYER_TYPES[role]) and role_of(layer) in (Role.NONE, *LAYER_TYPES)

    def watch(self, layer: Layer) -> None:
        if any(self._could_be(layer, role) for role in LAYER_TYPES):
            self._edits.watch(layer)
            if isinstance(layer, Points):
                self._point_counts[layer] = len(layer.data)
            if (role := role_of(layer)) == Role.MASK:  # a sample brings its own marks
                self._as_in_file.add(layer)
            if role and self.layer(role) is not layer:
                self._adopt(layer, role)
            self._on_move(layer)
            self.layers_changed.emit()

    def forget(self, layer: Layer) -> None:
        self._edits.forget(layer)
        self._painted.discard(layer)
        self._as_in_file.discard(layer)
        self._notices.pop(layer, None)
        self._point_counts.pop(layer, None)
        if layer is self.proposed:
            self.proposed = None
        self._on_move(layer)
        self.layers_changed.emit()

    def on_selected(self, layer: Layer) -> None:
        # Only a layer that is on show: deleting a neighbour may select a hidden, earlier mask.
        if layer.visible and not self._is_adding and self._could_be(layer, Role.MASK):
            # Adding a result selects it and then the same layer again, which must not undo the user's choice.
            if layer is not self._selected:
                self.use(layer, Role.MASK)
            self._selected = layer

    def use(self, layer: Layer | None, role: str) -> None:
        """Take a layer for a role from now on."""
        if layer is self.layer(role):
            return
        other_role = Role.NONE if layer is None else role_of(layer)
        self._adopt(layer, role)
        if other_role:
            self.read(other_role)
        self.read(role)

    def _adopt(self, layer: Layer | None, role: str) -> None:
        if (earlier := self.layer(role)) is not None:
            is_users = earlier not in self._as_in_file or earlier.metadata[KEY].is_users
            earlier.metadata[KEY] = replace(earlier.metadata[KEY], role=Role.NONE, is_users=is_users)
        if layer is not None:
            tag = tag_of(layer) or Tag(role, self.scan, is_users=True)
            scan = self.scan if share_grid(tag.scan, self.scan) else tag.scan
            layer.metadata[KEY] = replace(tag, role=role, scan=scan)
            if lacks_scale(layer, self.scan):
                layer.scale = placement(tag, volumes=True)["scale"][-layer.ndim :]
            if layer.ndim in (3, 4) and not any((1 * unit).check("[length]") for unit in layer.units):
                layer.units = placement(tag, volumes=layer.ndim == 4)[
                    "units"
                ]  # or napari warns of mixed units
        if role == Role.MASK:
            self.proposed = None
        self.layers_changed.emit()

    # From layers to marks.

    def _on_move(self, layer: Layer) -> None:
        if role_of(layer) in LAYER_TYPES:
            self.read(role_of(layer))

    def _on_edit(self, layer: Layer) -> None:
        self._as_in_file.discard(layer)
        role = role_of(layer) or (Role.POINTS if isinstance(layer, Points) else Role.MASK)
        if layer is not self.layer(role):
            if (tag := tag_of(layer)) and not share_grid(tag.scan, self.scan):
                return
            self._adopt(layer, role)
        if isinstance(layer, Points):
            self._name_new_points(layer, role)
        else:
            self._painted.add(layer)
        self.read(role, by_hand=True)

    def _name_new_points(self, layer: Points, role: str) -> None:
        """napari gives a new point the last one's features, so its name is replaced."""
        known, total = self._point_counts[layer], len(layer.data)
        self._point_counts[layer] = total
        if total <= known:
            return
        names = [str(name) for name in layer.features.get("name", [])[:known]]
        while len(names) < total:
            names.append(next_landmark(names) if role == Role.LANDMARKS else self.guide.next_point(names))
        layer.features = layer.features.assign(name=names)
        if role == Role.LANDMARKS and layer.ndim >= 3:  # a new insertion replaces its namesake in that slice
            places = [(point.name, point.voxel[2]) for point in points_of_layer(layer, self.scan)]
            if replaced := [n for n, place in enumerate(places[:known]) if place in places[known:]]:
                layer.remove(replaced)

    def read(self, role: str, by_hand: bool = False) -> None:
        """Bring the snapshot up to date with a role's layer."""
        layer, earlier, problem = self.layer(role), self.marks, ""
        try:
            if layer is not None and layer.metadata[KEY].scan is not self.scan:
                raise InputError(
                    f"{layer.name!r} was drawn on another scan. Save it, and open the file on this one."
                )
            self.marks = self._with(role, layer)
        except InputError as error:
            self.marks, problem = self._with(role, None), str(error)
        if problem != self.problems.get(role, ""):
            self.problems[role] = problem
            self.layers_changed.emit()
        self._write_names()
        if self.marks is not earlier:
            if by_hand:  # first, so that results that follow the edit are never marked as out of date
                self.edited.emit(role)
            self.changed.emit(role)

    def _with(self, role: str, layer: Layer | None) -> Marks:
        """The marks with a layer's contents, or the very same marks if those are in them already."""
        marks = self.marks
        if role != Role.MASK:
            read = points_of_layer if role == Role.POINTS else landmarks_of_layer
            points: Any = () if layer is None else read(layer, self.scan)
            return marks if points == getattr(marks, role) else replace(marks, **{role: points})
        mask = None if layer is None else mask_of_layer(layer, self.scan)
        if layer is None or mask is None or not mask.labels.any():
            return marks if marks.labels is None else replace(marks, labels=None, label_names={}, notices=())
        if (
            marks.labels is not None
            and np.array_equal(mask.labels, marks.labels)
            and mask.names == marks.label_names
        ):
            return marks
        notices = (*self._notices.get(layer, ()), *mask.notices)
        return replace(marks, labels=mask.labels, label_names=mask.names, notices=notices)

    def _write_names(self) -> None:
        """On our own layers. The status bar gives the names for which there is no room."""
        points, landmarks, labels = self.marks.points, self.marks.landmarks, self.marks.labels
        if (layer := self._own_layer(Role.POINTS)) is not None and len(layer.data) == len(points) > 0:
            names = names_with_room(self.scan, points, labels)
            if list(np.atleast_1d(layer.text.values)) != names:
                layer.text.string = {"array": names, "default": ""}
        if (layer := self._own_layer(Role.LANDMARKS)) is not None and len(layer.data) == len(landmarks) > 0:
            layer.text.string = {"array": insertion_names(self.scan, landmarks), "default": ""}
            layer.text.translation = off_the_wall(self.scan, landmarks, labels)

    def _own_layer(self, role: str) -> Any:
        layer = self.layer(role)
        return None if layer is None or layer.metadata[KEY].is_users else layer

    # From marks to layers.

    def begin(self, role: str) -> None:
        """Hand the user a brush or pen, in a new layer if need be."""
        layer = self.layer(role)
        if layer is None or self.problems.get(role):
            layer = self._add(role, Marks())
            self.use(layer, role)
        self.viewer.dims.ndisplay = 2
        self.viewer.layers.selection.active = layer
        layer.visible = True
        layer.mode = next(mode for layer_type, mode in _TOOLS.items() if isinstance(layer, layer_type))
        self.begun.emit(role)

    def _add(self, role: str, marks: Marks, name: str = "") -> Any:
        """A layer that is not yet in use."""
        if role == Role.MASK:
            content = labels_layer(self.scan, marks.labels, names=marks.label_names)
        else:
            content = points_layer(self.scan, role, getattr(marks, role))
        content.tag.role = Role.NONE
        layer: Any = Layer.create(*content)
        layer.name = name or layer.name
        if role == Role.MASK:
            layer.brush_size = max(2, min(self.scan.shape[:2]) // 20)
            self._notices[layer] = marks.notices
            if name:
                self._as_in_file.add(layer)
        self._is_adding = True  # napari selects a new layer, which must not bring it into use
        try:
            insert_layer(
                self.viewer,
                layer,
                under_points(self.viewer) if role == Role.MASK else len(self.viewer.layers),
            )
        finally:
            self._is_adding = False
        return layer

    def _holds(self, role: str, marks: Marks) -> bool:
        if role != Role.MASK:
            return getattr(self.marks, role) == getattr(marks, role)
        labels: Any = self.marks.labels
        return np.array_equal(labels, marks.labels) and self.marks.label_names == marks.label_names  # type: ignore[arg-type]

    def put(self, role: str, marks: Marks, name: str = "") -> None:
        """Use other labels or points. Those that were in use stay, in a hidden layer."""
        if self._holds(role, marks):
            return
        if (earlier := self.layer(role)) is not None:
            if (
                self._holds(role, Marks(label_names=self.marks.label_names))
                and self._own_layer(role) is not None
            ):
                self.viewer.layers.remove(earlier)  # it is empty
            else:
                earlier.visible = False
                if not name and self._own_layer(role) is not None:
                    earlier.name = f"earlier {earlier.name}"
        layer = self._add(role, marks, name)
        self.use(layer, role)
        if role == Role.MASK:  # or the next stroke would go to the earlier layer
            self.viewer.layers.selection.active = layer

    def propose_mask(self, marks: Marks, name: str) -> Layer:
        """Use a mask from a file. If it would take the place of the user's own work, it waits as `proposed`."""
        layer = self.layer(Role.MASK)
        is_own_work = self.marks.labels is not None and (layer in self._painted or tag_of(layer).is_users)  # type: ignore[union-attr]
        if is_own_work and not self._holds(Role.MASK, marks):
            self.proposed = self._add(Role.MASK, marks, name)
            self.layers_changed.emit()
            return self.proposed
        self.put(Role.MASK, marks, name)
        return self.layer(Role.MASK)

    def withdraw(self, layer: Layer | None) -> None:
        """Remove a layer that came from a file, which is being read in another way, unless it has been edited."""
        if any(layer is one for one in self.viewer.layers) and (
            layer in self._as_in_file or not isinstance(layer, Labels)
        ):
            self.viewer.layers.remove(layer)

    def answer_proposal(self, accept: bool) -> None:
        """The layer that is not used is hidden."""
        proposed, self.proposed = self.proposed, None
        unused = self.layer(Role.MASK) if accept else proposed
        if unused is not None:
            unused.visible = False
        if accept and proposed is not None:
            self.use(proposed, Role.MASK)
            self.viewer.layers.selection.active = proposed
        self.layers_changed.emit()

    def replace_points(self, points: Sequence[Point]) -> None:
        """In our own layer, with no copy kept."""
        if (layer := self._own_layer(Role.POINTS)) is None:
            self.put(Role.POINTS, Marks(points=tuple(points)))
        elif tuple(points) != self.marks.points:
            content, self._point_counts[layer] = points_layer(self.scan, Role.POINTS, points), len(points)
            with self._edits.ignored():
                layer.data, layer.features = content.data, content.options["features"]
            self.read(Role.POINTS)

    def restore(self, marks: Marks, all_decisions: bool = False) -> None:
        """Show the marks that are given, and leave the others."""
        if marks.labels is not None:
            self.put(Role.MASK, marks)
        for role in (Role.POINTS, Role.LANDMARKS):
            if getattr(marks, role):
                self.put(role, marks)
        if marks.contours:
            self.set_contours(marks.contours)
        if (marks.decisions or all_decisions) and marks.decisions != self.marks.decisions:
            self.marks = replace(self.marks, decisions=marks.decisions)
            self.changed.emit(FRAMES)

    def rename(self, role: str, names: Sequence[str]) -> None:
        layer = self.layer(role)
        layer.features = layer.features.assign(name=list(names))
        self.read(role, by_hand=True)

    def set_contours(self, contours: Sequence[Point]) -> None:
        self.marks = replace(self.marks, contours=tuple(contours))
        self.changed.emit(CONTOURS)

    def decide(self, k: int, frame: int, rejected: bool) -> None:
        self.marks = replace(self.marks, decisions={**self.marks.decisions, (k, frame): rejected})
        self.changed.emit(FRAMES)
        self.edited.emit(FRAMES)
