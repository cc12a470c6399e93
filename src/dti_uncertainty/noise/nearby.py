"""The noise around each voxel, which it borrows if the scan has few spare images. Coils make it vary across a slice."""

import numpy as np
from scipy import ndimage

from ..core.scan import Scan
from ..tensor.foreground import foreground_of_slice, noise_level
from ..tensor.pairs import APART, pair_variances

BOXES = 3  # along each side of the neighbourhood, of `APART` voxels each
PAIRS_PER_FREEDOM = 4  # each voxel is in four pairs, and neighbours share noise
LEAST_FREEDOM = 8  # the scan's own level counts for this much, and serves where there are no pairs


def noise_near(scan: Scan, k: int, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """σ around some voxels of a slice, and its degrees of freedom. NaN if no image is spare."""

    def measure() -> np.ndarray:
        variances, unit = pair_variances(scan, k, foreground_of_slice(scan, k))
        known = np.isfinite(variances)
        sums = np.array(
            [np.fmax(variances, 0).sum(axis=(0, 1)).T, known.sum(axis=(0, 1), dtype=np.float32).T]
        )
        for axis in (1, 2):
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], APART), axis)
        total, freedom = ndimage.correlate(
            sums / PAIRS_PER_FREEDOM, np.ones((1, BOXES, BOXES)), float, "constant"
        )
        total *= np.nan_to_num(unit) ** 2
        total, freedom = total + LEAST_FREEDOM * noise_level(scan) ** 2, freedom + LEAST_FREEDOM
        return np.array([np.sqrt(total / freedom), freedom], np.float32)

    if not scan.schemes[k].spare:
        return np.full(len(i), np.nan), np.full(len(i), np.nan)
    sigma, freedom = scan.derived(("noise nearby", k), measure)
    return sigma[box := (j // APART, i // APART)], freedom[box]
