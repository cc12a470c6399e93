"""Pulsation and breathing make parts of a frame brighter and other parts darker, which the frame's mean does not show."""

import numpy as np
from scipy import ndimage

from ..core.scan import Scan
from ..preparation.frame_gains import SLICES
from ..preparation.frames.missing import is_missing
from ..preparation.frames.wall_signal import unexplained_by
from ..tensor.foreground import foreground_of_slice, sampled_slices
from ..tensor.voxels import fit_voxels

LAG = 4, 5  # voxels; interpolation and filters do not correlate the noise so far
PAIRS = 8000  # in all slices together
PATCH = 8  # voxels along a side; the pairs in one patch may share their noise
MIN_PATCHES = 12
MIN_SCORE = 3.0  # standard errors


def measure_local_flicker(scan: Scan) -> float:
    """The variance of the gain that voxels share with others nearby, but not with their slice. Zero unless that is sure.

    It is that of the lowest shell, on which MD rests. If that has no spare image, it is that of all frames.
    """
    slices = sampled_slices(scan, SLICES).tolist()
    products, weights = np.hstack([_sums_by_patch(scan, k, PAIRS // len(slices)) for k in slices])
    if len(products) < MIN_PATCHES:
        return 0.0
    limit = np.percentile(abs(products), 90)  # or one pulsing vessel would hide all else
    tamed = products.clip(-limit, limit)
    is_sure = tamed.sum() > MIN_SCORE * np.linalg.norm(tamed)
    return max(float(products.sum() / weights.sum()), 0.0) if is_sure else 0.0


def _mean_of_squares(scan: Scan, k: int, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """(frames, squares) of 2×2 voxels, which have less noise than one. NaN where a sample is missing."""
    signals = np.array([scan.signals(k, i - across, j - down) for across, down in np.ndindex(2, 2)])
    return np.where(is_missing(signals), np.nan, signals).mean(axis=0)


def _sums_by_patch(scan: Scan, k: int, most_pairs: int) -> np.ndarray:
    """(2, patches): the weighted products of the gains at both ends of each pair, and the weights."""
    scheme, (across, down) = scan.schemes[k], LAG
    squares = ndimage.binary_erosion(foreground_of_slice(scan, k), np.ones((2, 2)))  # by their last voxel
    i, j = np.nonzero(squares[:-across:2, :-down:2] & squares[across::2, down::2])
    i, j = (2 * axis[:: 1 + len(axis) // most_pairs] for axis in (i, j))
    ends = np.array([_mean_of_squares(scan, k, i, j), _mean_of_squares(scan, k, i + across, j + down)])
    complete = ~is_missing(ends).any(axis=(0, 1))
    unexplained = unexplained_by(scheme.design, scheme.shells)
    slack = unexplained.diagonal()
    frames = scheme.shells == 0 if slack[scheme.shells == 0].sum() > 0.5 else np.ones(len(scheme), bool)
    if not complete.any() or slack.sum() < 0.5:
        return np.empty((2, 0))
    fits = [fit_voxels(end[:, complete], scheme, constrained=False) for end in ends]
    weights = np.nan_to_num(fits[0].s0.astype(float) * fits[1].s0)  # dim voxels' gains are mostly noise
    products = weights * np.ones((frames.sum(), 1))
    for end, fit in zip(ends, fits, strict=True):
        gains = np.nan_to_num(unexplained[frames] @ (end[:, complete] / fit.signals(scheme)))
        products *= gains - (gains @ weights / weights.sum())[:, None]
    patches = np.unique((i // PATCH * scan.shape[1] + j // PATCH)[complete], return_inverse=True)[1]
    return np.array(
        [np.bincount(patches, products.sum(axis=0)), np.bincount(patches, weights) * slack[frames].sum()]
    )
