"""How much the correlation of neighbours' noise adds to the variance of a region's mean."""

from itertools import product

import numpy as np
from scipy import ndimage

from ..core.blocks import Control
from ..core.scan import Scan
from ..tensor.foreground import foreground_of_slice
from .voxels import fitted_voxels

REACH = 3  # voxels; interpolation and filters correlate the noise no further
MARGIN = 12  # voxels around the mask, so that a small one has enough pairs
MOST_SLICES = 4
# One of each pair of opposite lags.
LAGS = [lag for lag in product(range(REACH + 1), range(-REACH, REACH + 1)) if lag > (0, 0)]
# Off the axes, along which the correlation of zero-filled noise rings on far past the reach.
FAR_LAGS = [
    (i, sign * j)
    for i, j in product(range(REACH, REACH + 3), repeat=2)
    for sign in (1, -1)
    if max(i, j) > REACH
]


def _pairs(image: np.ndarray, lag: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The values at both ends of every step of `lag` in the first two axes."""
    first = tuple(slice(max(-step, 0), -step if step > 0 else None) for step in lag)
    second = tuple(slice(max(step, 0), step if step < 0 else None) for step in lag)
    return image[first], image[second]


def _residual_images(scan: Scan, mask: np.ndarray, control: Control) -> list[np.ndarray]:
    """For the mask's fullest slices, (X, Y, frames) residuals of unit length. They are 0 where there are none."""
    sizes, area = mask.sum(axis=(0, 1)), np.zeros(mask.shape, bool)
    slices = [k for k in np.argsort(-sizes)[:MOST_SLICES] if sizes[k]]
    for k in slices:
        near = ndimage.maximum_filter(mask[..., k], 2 * MARGIN + 1)
        area[..., k] = mask[..., k] | (near & foreground_of_slice(scan, k))
    voxels, images = fitted_voxels(scan, area, True, control), []
    for k in slices:
        own = voxels.index[2] == k
        i, j = voxels.index[0][own], voxels.index[1][own]
        signals = scan.signals(k, i, j).T
        expected = voxels.s0[own, None] * np.exp(voxels.tensors[own] @ scan.schemes[k].design[:, :6].T)
        residuals = np.where((signals > 0) & (signals < np.inf), signals - expected, 0)
        image = np.zeros((*mask.shape[:2], signals.shape[1]), np.float32)
        image[i, j] = residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-30)
        images.append(image)
    return images


def variance_factors(scan: Scan, labels: np.ndarray, control: Control) -> dict[int, float]:
    """For each label, 1 + Σ ρ(lag) × pairs(lag) / voxels, where ρ is the correlation of the fit's residuals."""
    images = _residual_images(scan, labels > 0, control)
    fitted = [np.linalg.norm(image, axis=2) > 0 for image in images]

    def correlation(lag: tuple[int, int]) -> float:
        total = sum(np.einsum("ijn,ijn->", *_pairs(image, lag), dtype=float) for image in images)
        return float(total / max(sum(np.logical_and(*_pairs(one, lag)).sum() for one in fitted), 1))

    # What distant voxels share too is misfit or a whole frame's fault, and not their noise.
    shared = np.clip(np.mean([correlation(lag) for lag in FAR_LAGS]), 0, 0.9)
    names, sizes = np.unique(labels[labels > 0], return_counts=True)
    added = np.zeros(len(names))
    for lag in LAGS:
        first, second = _pairs(labels, lag)
        pairs = np.bincount(
            np.searchsorted(names, first[(first == second) & (first > 0)]), minlength=len(names)
        )
        added += 2 * pairs * (correlation(lag) - shared) / (1 - shared)
    return dict(zip(names.tolist(), np.maximum(1 + added / sizes, 1), strict=True))
