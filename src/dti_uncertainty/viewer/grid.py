"""How a scan's grid appears in napari: transposed, scaled by the voxel size, and never oblique.

On an oblique grid, one stroke of the brush would paint several slices.
"""

from typing import Any

import numpy as np
from napari.components import ViewerModel

from ..core.scan import Scan
from ..figures.drawing.upright import upright
from .tags import KEY, Tag


def placement(tag: Tag, volumes: bool = False) -> dict[str, Any]:
    """The keywords that put a layer on the grid of its tag's scan."""
    start = 0 if volumes else 1
    return {
        "scale": (1.0, *tag.scan.voxel_size[::-1])[start:],
        "units": ("pixel", "mm", "mm", "mm")[start:],
        "axis_labels": ("volume", "k", "j", "i")[start:],
        "metadata": {KEY: tag},
    }


def share_grid(first: Scan, second: Scan) -> bool:
    return first.shape == second.shape and np.allclose(first.affine, second.affine, atol=1e-3)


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
