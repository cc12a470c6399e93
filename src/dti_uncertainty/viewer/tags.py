"""What each layer is to us. It is kept in the layer's metadata, so that renaming the layer changes nothing."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer, Points, Shapes

from ..core.scan import Scan

KEY = "dti_uncertainty"


class Role(StrEnum):
    """The layers that are not maps. A map's role is its name, such as "md_se"."""

    NONE = ""  # it lies in the scan's space, and has no part in an analysis
    DWI = "dwi"
    MEAN = "mean"
    PREPARED = "prepared"
    MASK = "mask"
    POINTS = "points"
    LANDMARKS = "landmarks"
    COLOUR_FA = "colour_fa"
    SEGMENTS = "segments"
    FIBRES = "fibres"
    INSPECTED = "inspected"


@dataclass
class Tag:
    """A layer's role, and the scan in whose space it lies.

    Attributes
    ----------
    metric
        For a map, the name that gives its unit and colours.
    caption
        What the legend adds to a map's name.
    is_users
        The user made or adopted the layer, so it is never removed.
    """

    role: str
    scan: Scan
    metric: str = ""
    caption: str = ""
    is_users: bool = False

    def __deepcopy__(self, memo: dict) -> "Tag":
        """A duplicated layer is the user's own, and shares the scan."""
        return replace(self, role=Role.NONE, is_users=True)


def tag_of(layer: Layer) -> Tag | None:
    return layer.metadata.get(KEY)


def role_of(layer: Layer) -> str:
    return tag.role if (tag := tag_of(layer)) else Role.NONE


def find_layer(viewer: ViewerModel, role: str) -> Any:
    return next((layer for layer in viewer.layers if role_of(layer) == role), None)


def under_points(viewer: ViewerModel) -> int:
    """The position above every image and mask, and so under the points and shapes that lie on top."""
    return max(
        (n + 1 for n, layer in enumerate(viewer.layers) if not isinstance(layer, Points | Shapes)), default=0
    )


def insert_layer(viewer: ViewerModel, layer: Layer, position: int) -> None:
    """The selection stays as it was, so that the user keeps their tool."""
    active = viewer.layers.selection.active
    viewer.layers.insert(position, layer)
    if active is not None:
        viewer.layers.selection.active = active


def remove_layers(viewer: ViewerModel, layers: list[Layer]) -> None:
    """Together, since napari collects all garbage after each removal."""
    if layers:
        with viewer.layers.batched_update():
            for layer in layers:
                viewer.layers.remove(layer)
