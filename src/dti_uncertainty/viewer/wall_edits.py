"""Edits of the wall's contours and insertions: they keep the mask in step, and can be undone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from psygnal import Signal

from ..core.errors import InputError
from ..core.points import Point
from ..study.marks import Marks
from .grid import go_to
from .mark_layers import CONTOURS, MarkLayers
from .refills import set_changed
from .tags import Role, find_layer

FAINT_MASK = 0.12  # its opacity, so that the edges under it can be judged
Step = Callable[[], Any]  # it makes a change, and returns the step that takes it back


class WallEdits:
    """Of one scan. `on_edit` is called after each change by the user's hand."""

    changed = Signal()  # what can be undone, or whether the mask follows the contours

    def __init__(self, mark_layers: MarkLayers, on_edit: Callable[[], None]) -> None:
        self._layers, self._on_edit, self.viewer = mark_layers, on_edit, mark_layers.viewer
        self._mask: Any = None  # the layer that follows the contours
        self.undone: list[Step] = []
        self.done: list[Step] = []
        mark_layers.changed.connect(self._on_marks)

    @property
    def is_followed(self) -> bool:
        """Whether the mask in use is the one that was made from the contours."""
        return self._mask is not None and self._mask is self._layers.layer(Role.MASK)

    def _on_marks(self, role: str) -> None:
        if role == CONTOURS and (mask := self._layers.layer(Role.MASK)) is not self._mask:
            self._mask, self.done, self.undone = mask, [], []
        if role in (CONTOURS, Role.MASK):
            self.draw()
            self.changed.emit()

    def draw(self, unfinished: Sequence[Point] | None = None) -> None:
        """The contours in use, or handles that the user is still placing."""
        from .contours import show_contours  # which needs matplotlib and scipy

        handles = self._layers.marks.contours if unfinished is None else unfinished
        show_contours(self.viewer, self._layers.scan, handles)
        if (layer := find_layer(self.viewer, CONTOURS)) is not None:
            set_changed(layer, visible=self.is_followed or unfinished is not None)

    # The changes.

    def set_wall(self, handles: Sequence[Point], wall: np.ndarray) -> None:
        """In the layer that follows the contours. Any other mask stays, in a hidden layer."""
        if self.is_followed:
            where = np.nonzero(self._mask.data != wall.T)
            self._do(partial(self._put, tuple(handles), where, wall.T[where]))
            return
        if wall.any():
            self._layers.put(Role.MASK, Marks(wall))
            self._layers.layer(Role.MASK).opacity = FAINT_MASK
        self._layers.set_contours(handles)
        self._on_edit()

    def leave_mask(self) -> None:
        """The next wall gets a layer of its own."""
        self._mask = None

    def edit_slice(self, k: int, handles: Sequence[Point]) -> None:
        """Only voxels that the change takes in or gives up are set, so that the user's own paint stays."""
        from ..cardiac.contours.handles import curves_of, problem_of, wall_of

        if (curves := curves_of(handles).get(k)) and (problem := problem_of(curves)):
            raise InputError(f"That was not taken: {problem}")
        marks, shape = self._layers.marks, self._layers.scan.shape
        wall = wall_of(handles, shape)
        if self.is_followed and marks.labels is not None:
            wall = np.where(wall != wall_of(marks.contours, shape), wall, marks.labels)
        self.set_wall(handles, wall)

    def show_insertion(self, number: int, place: Point) -> None:
        """While it is dragged. The marks stay as they are."""
        layer = self._layers.layer(Role.LANDMARKS)
        world = np.array([place.k, place.j, place.i]) * self._layers.scan.voxel_size[::-1]
        layer.data[number, -3:] = layer.world_to_data(world)[-3:]
        layer.refresh()

    def move_insertion(self, number: int, place: Point) -> None:
        self._do(partial(self._move, self._layers.marks.landmarks[number], place))

    def _move(self, insertion: Point, place: Point) -> Step:
        if insertion not in (landmarks := self._layers.marks.landmarks):  # it has been replaced since
            return partial(self._move, insertion, place)
        self.show_insertion(number := landmarks.index(insertion), place)
        self._layers.read(Role.LANDMARKS, by_hand=True)
        go_to(self.viewer, self._layers.scan, place.k)
        return partial(self._move, self._layers.marks.landmarks[number], insertion)

    def _put(self, handles: tuple[Point, ...], where: tuple[np.ndarray, ...], values: np.ndarray) -> Step:
        if self._mask not in self.viewer.layers:  # it has been deleted since
            return partial(self._put, handles, where, values)
        earlier = self._layers.marks.contours
        back = partial(self._put, earlier, where, self._mask.data[where])
        self._layers.use(self._mask, Role.MASK)
        data = self._mask.data.copy()
        data[where] = values
        self._mask.data = data
        self._layers.read(Role.MASK)
        self._layers.set_contours(handles)
        if len(slices := {handle.k for handle in set(handles) ^ set(earlier)}) == 1:
            go_to(self.viewer, self._layers.scan, slices.pop())  # so that an undo is seen
        return back

    # Undo and redo.

    def _do(self, step: Step) -> None:
        self.undone = [step]
        self.redo()

    def undo(self) -> None:
        self._take(self.done, self.undone)

    def redo(self) -> None:
        self._take(self.undone, self.done)

    def _take(self, steps: list[Step], others: list[Step]) -> None:
        if steps:
            others.append(steps.pop()())
            self._on_edit()
            self.changed.emit()
