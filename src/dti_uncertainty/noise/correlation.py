"""What nearby voxels' errors share: noise, over the few voxels that filters reach, and gains, over patches."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from .survey import Tiles, lagged_products

REACH = 3  # voxels; interpolation and filters correlate the noise no further
NEAR = [lag for lag in product(range(REACH + 1), range(-REACH, REACH + 1)) if lag > (0, 0)]
# Off the axes, along which the correlation of zero-filled noise rings on.
FAR = [(i, sign * j) for i, j in ((2, 3), (3, 2), (3, 3), (3, 4), (4, 3), (4, 4)) for sign in (1, -1)]
MIN_TILES = 12
MIN_SCORE = 3.5  # standard errors
SAMPLED_VOXELS = 256


def noise_correlation(survey: Sequence[Tiles]) -> np.ndarray:
    """At each lag of `NEAR`. What `FAR` voxels share too is misfit or a gain, and is left out."""
    products, pairs = np.zeros((2, len(NEAR) + len(FAR)))
    for tiles in survey:
        residuals = tiles.signals - tiles.fitted
        residuals /= np.abs(residuals).max(axis=0).clip(1e-37)  # or their squares could leave float32's range
        residuals /= np.linalg.norm(residuals, axis=0).clip(1e-30)
        products += lagged_products(residuals, NEAR + FAR).sum(axis=1)
        pairs += lagged_products(tiles.is_tissue[None].astype(np.float32), NEAR + FAR).sum(axis=1)
    shared = np.clip(products[len(NEAR) :].sum() / max(pairs[len(NEAR) :].sum(), 1), 0, 0.9)
    return np.where(pairs > 0, (products / pairs.clip(1) - shared) / (1 - shared), 0)[: len(NEAR)]


def variance_factor(correlation: np.ndarray, i: np.ndarray, j: np.ndarray) -> float:
    """By how much shared noise raises the variance of a mean over some voxels of a slice: 1 + Σ ρ × pairs ÷ voxels."""
    i, j = i - i.min() + REACH, j - j.min() + REACH
    inside, (down, across) = np.zeros((i.max() + REACH + 1, j.max() + REACH + 1), bool), np.transpose(NEAR)
    inside[i, j], every = True, 1 + len(i) // SAMPLED_VOXELS
    paired = inside[i[::every, None] + down, j[::every, None] + across].mean(axis=0)
    return max(1 + 2 * float(paired @ correlation), 1)


def patch_variance(survey: Sequence[Tiles]) -> float:
    """Of the gain that voxels share with `FAR` ones, but not with their slice, as pulsation makes it. 0 unless sure.

    It is that of the lowest shell, on which MD rests. If that has no spare image, it is that of all frames.
    """
    products, weights = np.hstack([np.empty((2, 0)), *map(_patch_sums, survey)])
    if np.count_nonzero(weights) < MIN_TILES:
        return 0.0
    limit = np.percentile(abs(products[weights > 0]), 90)  # or one pulsing vessel would hide all else
    tamed = products.clip(-limit, limit)
    is_sure = tamed.sum() > MIN_SCORE * np.linalg.norm(tamed)
    return max(float(products.sum() / weights.sum()), 0.0) if is_sure else 0.0


def _patch_sums(tiles: Tiles) -> np.ndarray:
    """(2, tiles): the weighted products of the gains, and their weights. Dim voxels' gains are mostly noise."""
    slack, is_lowest = tiles.scheme.unexplained.diagonal(), tiles.scheme.shells == 0
    frames = is_lowest if slack[is_lowest].sum() > 0.5 else np.ones(len(slack), bool)
    gains, weights = tiles.gains()[frames], tiles.s0 / tiles.s0.max()
    gains -= (np.tensordot(gains, weights**2, 3) / (weights**2).sum())[:, None, None, None]
    products, pairs = (
        lagged_products(values, FAR).sum(axis=0) for values in (gains * weights, weights[None])
    )
    return np.array([products, pairs * slack[frames].sum()])
