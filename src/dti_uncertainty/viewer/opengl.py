"""A guard against a crash in napari. It is the only use of napari's private parts."""

from typing import Any


def guard_opengl(viewer: Any) -> None:
    """napari frees a removed layer's buffers in whichever context is current. In Qt's, a later draw crashes.

    Without a window, or in a napari that is built otherwise, this does nothing.
    """
    try:
        canvas = viewer.window._qt_viewer.canvas
        make_current, context = canvas.native.makeCurrent, canvas._scene_canvas.context
        finish = context.finish
    except AttributeError:
        return

    def finish_in_own_context() -> None:
        make_current()
        finish()

    context.finish = finish_in_own_context
