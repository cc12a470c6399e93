"""Which voxels lie along a contour."""

import numpy as np


def edge_voxels(labels: np.ndarray) -> np.ndarray:
    """Those with another label beside them in the slice's plane. The image's own edge is no contour."""
    edge = np.zeros(labels.shape, bool, order="F")
    across_i, across_j = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    edge[1:] |= across_i
    edge[:-1] |= across_i
    edge[:, 1:] |= across_j
    edge[:, :-1] |= across_j
    return edge
