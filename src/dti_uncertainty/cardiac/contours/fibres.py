"""The fibres between a wall's contours. The search uses none of them, so they can tell a heart from another ring."""

from collections.abc import Sequence

import numpy as np

from ...core.points import Point
from ...core.scan import Scan, unit_axes
from ...tensor.voxels import first_eigenvectors, fit_voxels
from ..helix import SAMPLED_VOXELS, Fibres
from ..wall import wall_axes
from . import CONTOURS, ENDO
from .handles import curves_of


def fibres_between(scan: Scan, handles: Sequence[Point], wall: np.ndarray) -> Fibres:
    """A sample of the voxels of the handles' `wall`, which is taken as a cylinder."""
    stride, frame, parts = 1 + np.count_nonzero(wall) // SAMPLED_VOXELS, unit_axes(scan.affine), []
    for k, curves in curves_of(handles).items():
        voxels = np.argwhere(wall[:, :, k])[::stride]
        inner, outer = (abs(curves[name].beyond(*voxels.T)) for name in CONTOURS)
        outward = (voxels - curves[ENDO].centre) * scan.voxel_size[:2] @ frame[:, :2].T
        vectors = first_eigenvectors(fit_voxels(scan.signals(k, *voxels.T), scan.schemes[k]).tensor).T
        parts.append(np.column_stack([vectors, outward, inner / (inner + outer)]))
    rows = np.vstack(parts)
    vectors, outward, depth = np.split(rows[np.isfinite(rows).all(axis=1)], [3, 6], axis=1)
    normal = outward / np.linalg.norm(outward, axis=1, keepdims=True)
    return Fibres(vectors, wall_axes(normal, np.cross(*frame.T[:2])), depth[:, 0])
