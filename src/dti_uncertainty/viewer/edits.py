"""Tells when the user has finished an edit of a Labels, Shapes or Points layer."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer
from napari.layers.base import ActionType

MAX_WATCHED_BYTES = 2**27
_UNFINISHED = (ActionType.ADDING, ActionType.CHANGING, ActionType.REMOVING)
_SILENT_IF_HIDDEN = ("undo", "redo")
_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine")


def _checksum(layer: Labels) -> int | None:
    """None for labels that would be too slow to read at each change of slice."""
    if not isinstance(layer.data, np.ndarray) or layer.data.nbytes > MAX_WATCHED_BYTES:
        return None
    return zlib.crc32(np.ravel(layer.data, order="K").data)


class Edits:
    """napari announces a stroke at its end, a script's paint before it is applied, and an undo only as a redraw.

    A hidden layer is not redrawn, so its `undo` and `redo` are wrapped.
    """

    def __init__(
        self, on_edit: Callable[[Layer], None], on_move: Callable[[Layer], None], on_rename: Callable[[], Any]
    ) -> None:
        self._on_edit, self._on_move, self._on_rename = on_edit, on_move, on_rename
        self._links: dict[Layer, list[tuple[Any, Callable[[Any], None]]]] = {}
        self._checksums: dict[Layer, int | None] = {}
        self._expects_paint = self._is_ignoring = False

    def watch(self, layer: Layer) -> None:
        events = layer.events
        links: list[tuple[Any, Callable[[Any], None]]] = [(events[name], self._moved) for name in _TRANSFORMS]
        links.append((events.name, self._renamed))
        if isinstance(layer, Labels):
            self._checksums[layer] = _checksum(layer)
            links += [
                (events.paint, self._painted),
                (events.labels_update, self._partly_redrawn),
                (events.set_data, self._redrawn),
                (events.features, self._relabelled),
            ]
            for name in _SILENT_IF_HIDDEN:
                setattr(layer, name, partial(self._step_through_history, layer, name))
        else:
            links.append((events.data, self._data_changed))
        self._links[layer] = links
        for event, slot in links:
            event.connect(slot)

    def forget(self, layer: Layer) -> None:
        self._checksums.pop(layer, None)
        for name in _SILENT_IF_HIDDEN:
            vars(layer).pop(name, None)
        for event, slot in self._links.pop(layer, ()):
            event.disconnect(slot)

    def close(self) -> None:
        for layer in list(self._links):
            self.forget(layer)

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """For our own changes to points."""
        self._is_ignoring = True
        try:
            yield
        finally:
            self._is_ignoring = False

    def _report_new_paint(self, layer: Labels) -> bool:
        earlier, self._checksums[layer] = self._checksums[layer], _checksum(layer)
        if is_new := earlier != self._checksums[layer]:
            self._on_edit(layer)
        return is_new

    def _painted(self, event: Any) -> None:
        self._expects_paint = not self._report_new_paint(event.source)
        if self._checksums[event.source] is None:
            self._on_edit(event.source)

    def _partly_redrawn(self, event: Any) -> None:
        if self._expects_paint:  # otherwise a stroke is under way
            self._expects_paint = False
            self._report_new_paint(event.source)

    def _redrawn(self, event: Any) -> None:
        self._report_new_paint(event.source)

    def _step_through_history(self, layer: Labels, name: str) -> None:
        getattr(type(layer), name)(layer)
        if not self._report_new_paint(layer) and self._checksums[layer] is None:
            self._on_edit(layer)

    def _relabelled(self, event: Any) -> None:
        self._on_edit(event.source)

    def _data_changed(self, event: Any) -> None:
        if event.action not in _UNFINISHED and not self._is_ignoring:
            self._on_edit(event.source)

    def _moved(self, event: Any) -> None:
        self._on_move(event.source)

    def _renamed(self, event: Any) -> None:
        self._on_rename()
