"""How well the wall and the insertions that were found match a phantom's."""

import numpy as np

from dti_uncertainty.study.analysis import Analysis

from ..phantoms.in_vivo import InVivoHeart


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Twice the masks' overlap over the sum of their sizes."""
    return (
        2
        * np.count_nonzero(np.logical_and(first, second))
        / (np.count_nonzero(first) + np.count_nonzero(second))
    )


def insertion_error(wall: Analysis, heart: InVivoHeart) -> float:
    """The larger of the two distances, in voxels; infinite if no insertions were proposed."""
    if "landmarks" not in wall.tables:
        return np.inf
    truth = {(name, k): (i, j) for name, i, j, k in heart.landmarks}
    found = wall.tables["landmarks"].to_numpy()
    return max(float(np.linalg.norm(np.subtract((i, j), truth[name, k]))) for name, i, j, k in found)
