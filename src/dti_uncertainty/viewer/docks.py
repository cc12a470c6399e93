"""Opens our dock widgets in napari's window."""

from typing import Any

import npe2
from napari.components import ViewerModel

from .. import PRODUCT

LOAD = "Load"


def dock(viewer: ViewerModel, title: str) -> Any:
    """The widget of that title in napari.yaml, opened if need be. None where there is no window."""
    window, plugins = getattr(viewer, "window", None), npe2.PluginManager.instance()
    if window is None or PRODUCT not in plugins or not title:
        return None
    manifest = plugins.get_manifest(PRODUCT)
    # Under the name that the Plugins menu gives it, or that menu would open a second one.
    if (name := f"{title} ({manifest.display_name})") not in window.dock_widgets:
        offered = {widget.display_name: widget for widget in manifest.contributions.widgets or ()}
        window.add_dock_widget(offered[title].get_callable()(viewer), name=name, tabify=True).setWindowTitle(
            title
        )
    return window.dock_widgets[name]
