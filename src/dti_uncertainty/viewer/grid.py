"""How a scan's grid appears in napari: transposed, scaled by the voxel size, and never oblique."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from ..core.scan import Scan
from ..figures.upright import upright

KEY = "dti_uncertainty"


@dataclass
class Tag:
    """In a layer's metadata, so that renaming the layer changes nothing. `scale` leads from file to screen."""

    role: str
    scan: Scan
    scale: float = 1.0
    is_users: bool = False  # such a layer is never removed

    def __deepcopy__(self, memo: dict) -> "Tag":
        """A duplicated layer is the user's own, and shares the scan."""
        return Tag("", self.scan, self.scale, is_users=True)


def tag_of(layer: Layer) -> Tag | None:
    return layer.metadata.get(KEY)


def find_layer(viewer: ViewerModel, role: str) -> Any:
    return next((layer for layer in viewer.layers if (tag := tag_of(layer)) and tag.role == role), None)


def remove_layers(viewer: ViewerModel, layers: list[Layer]) -> None:
    """Together, since napari collects all garbage after each removal."""
    if layers:
        with viewer.layers.batched_update():
            for layer in layers:
                viewer.layers.remove(layer)


def placement(scan: Scan, role: str, scale: float = 1.0, volumes: bool = False) -> dict[str, Any]:
    """The keywords that put a layer on the scan's grid."""
    start = 0 if volumes else 1
    return {
        "scale": (1.0, *scan.voxel_size[::-1])[start:],
        "units": ("pixel", "mm", "mm", "mm")[start:],
        "axis_labels": ("volume", "k", "j", "i")[start:],
        "metadata": {KEY: Tag(role, scan, scale)},
    }


def to_indices(scan: Scan, world: Any) -> np.ndarray:
    """Fractional i, j, k of a position in napari's world."""
    return np.asarray(world, float)[::-1][:3] / scan.voxel_size


def go_to(viewer: ViewerModel, scan: Scan, k: float, volume: int | None = None) -> None:
    viewer.dims.set_point(viewer.dims.ndim - 3, k * scan.voxel_size[2])
    if volume is not None and viewer.dims.ndim > 3:
        viewer.dims.set_point(viewer.dims.ndim - 4, volume)


def slice_shown(viewer: ViewerModel, scan: Scan) -> int:
    return round(to_indices(scan, viewer.dims.point)[2]) if viewer.dims.ndim >= 3 else 0


def show_upright(viewer: ViewerModel, scan: Scan) -> None:
    """The middle slice as a radiologist would have it, with the data untouched."""
    turn, order = upright(scan.affine), list(range(viewer.dims.ndim))
    viewer.dims.ndisplay = 2
    viewer.dims.order = (*order[:-2], *(order[-2:][::-1] if turn.swapped else order[-2:]))
    viewer.scene.camera.orientation2d = (
        "down" if turn.downwards else "up",
        "right" if turn.rightwards else "left",
    )
    go_to(viewer, scan, scan.shape[2] // 2, volume=0)
    viewer.fit_to_view()
