"""What nearby voxels' errors share: noise, over the few voxels that filters reach, and gains, over patches."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from .survey import SIDE, Tiles

REACH = 3  # voxels; interpolation and filters correlate the noise no further
NEAR = [lag for lag in product(range(REACH + 1), range(-REACH, REACH + 1)) if lag > (0, 0)]
# These mark steps along one side of a tile. Voxels are far or close if the steps along both sides are.
_STEPS = abs(np.subtract.outer(*2 * [np.arange(SIDE)]))
FAR, CLOSE, SAME = ((least <= _STEPS) & (most >= _STEPS) for least, most in ((3, 6), (0, 2), (0, 0)))
LEAST_EXCESS = 0.15  # of what close voxels share; the shells' noise is known no better
MIN_TILES = 12
# Standard errors. A false finding only widens intervals a little, while a missed one leaves them too narrow.
MIN_SCORE = 2.0
SAMPLED_VOXELS = 256


def _products(values: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """For each tile of values (volumes, tiles, `SIDE`, `SIDE`): the sum of the products of the pairs that are marked."""
    paired = values.reshape(-1, SIDE**2) @ np.kron(down, across).astype(np.float32)
    return np.einsum(
        "ntv,ntv->t", *(part.reshape(len(values), -1, SIDE**2) for part in (values, paired))
    ).astype(float)


def _standard_residuals(tiles: Tiles) -> np.ndarray:
    """Each voxel's, with a length of 1.

    Of one residual that would leave only the sign, which a bend in the decay makes the same everywhere. So with few
    spare images, each tile loses its own bend, and is scaled as a whole.
    """
    residuals, fitted = (tiles.signals - tiles.fitted) / tiles.s0.max(), tiles.fitted / tiles.s0.max()
    if not tiles.scheme.borrows_noise:
        return residuals / np.linalg.norm(residuals, axis=0).clip(1e-15)
    in_tiles = partial(np.sum, axis=(-2, -1), keepdims=True)
    residuals -= fitted * in_tiles(residuals * fitted) / in_tiles(fitted**2).clip(1e-30)
    return residuals * np.sqrt(in_tiles(tiles.is_tissue) / in_tiles(residuals**2).sum(axis=0).clip(1e-30))


def noise_correlation(survey: Sequence[Tiles]) -> np.ndarray:
    """At each lag of `NEAR`. What far voxels share too is misfit or a gain, and is left out."""
    sums = np.zeros((2, SIDE**2, SIDE**2))
    for tiles in survey:
        residuals = _standard_residuals(tiles)
        for total, values in zip(sums, (residuals, tiles.is_tissue.astype(np.float32)), strict=True):
            total += values.reshape(-1, SIDE**2).T @ values.reshape(-1, SIDE**2)
    marks = [np.kron(np.eye(SIDE, k=down), np.eye(SIDE, k=across)) for down, across in NEAR] + [
        np.kron(FAR, FAR)
    ]
    products, pairs = np.tensordot(sums, marks, ([1, 2], [1, 2]))
    least = (
        -0.5 if any(tiles.scheme.borrows_noise for tiles in survey) else 0
    )  # without its mean, a tile shares less
    shared = np.clip(products[-1] / max(pairs[-1], 1), least, 0.9)
    return np.where(pairs > 0, (products / pairs.clip(1) - shared) / (1 - shared), 0)[:-1]


def variance_factor(correlation: np.ndarray, i: np.ndarray, j: np.ndarray) -> float:
    """By how much shared noise raises the variance of a mean over some voxels of a slice: 1 + Σ ρ × pairs ÷ voxels."""
    i, j = i - i.min() + REACH, j - j.min() + REACH
    inside, (down, across) = np.zeros((i.max() + REACH + 1, j.max() + REACH + 1), bool), np.transpose(NEAR)
    inside[i, j], every = True, 1 + len(i) // SAMPLED_VOXELS
    paired = inside[i[::every, None] + down, j[::every, None] + across].mean(axis=0)
    return max(1 + 2 * float(paired @ correlation), 1)


def patch_variance(survey: Sequence[Tiles]) -> float:
    """Of a gain that varies within frames, as pulsation makes it. 0 unless it stands out from chance.

    It is that of the lowest shell, on which MD rests. If that has no spare image, it is that of all frames.
    """
    shared, of_noise, per_gain = np.hstack([np.empty((3, 0)), *map(_patch_sums, survey)])
    excess = (shared - of_noise)[per_gain != 0]
    if len(excess) < MIN_TILES or excess.sum() < LEAST_EXCESS * of_noise.sum():
        return 0.0
    limit = np.percentile(abs(excess), 90)  # or one pulsing vessel would hide all else
    tamed = excess.clip(-limit, limit)
    return (
        max(float(excess.sum() / per_gain.sum()), 0.0)
        if tamed.sum() > MIN_SCORE * np.linalg.norm(tamed)
        else 0.0
    )


def _patch_sums(tiles: Tiles) -> np.ndarray:
    """(3, tiles): what voxels' residuals share, what noise alone would give, and what a gain of variance 1 would add.

    Notes
    -----
    Noise is alike in bright and dim frames, and a gain is not. So where the lowest shell has a spare image, the other
    frames show what noise gives close voxels. Otherwise only far voxels can tell. A scanner filters each axis on its
    own, so its noise gives them the correlation ρ(i, j) = ρ(i, 0) ρ(0, j).
    """
    scheme, scale = (
        tiles.scheme,
        (tiles.s0.max() * tiles.scheme.noise_levels).astype(np.float32)[:, None, None, None],
    )
    unexplained = (np.eye(len(scheme)) - scheme.fitted_axes @ scheme.fitted_axes.T).astype(np.float32)
    fitted, residuals = (
        tiles.fitted / scale,
        np.tensordot(unexplained, (tiles.signals - tiles.fitted) / scale, 1),
    )
    of_frames = (residuals * fitted).sum(axis=(1, 2, 3)) / (fitted**2).sum(axis=(1, 2, 3)).clip(1e-30)
    residuals -= of_frames[:, None, None, None] * fitted

    def sums(frames: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
        """For each degree of freedom: of the residuals, and of the signal."""
        slack = scheme.slack[frames]
        signal = np.sqrt(np.tensordot(slack, fitted[frames] ** 2, 1))[None]
        return (
            np.array([_products(values, down, across) for values in (residuals[frames], signal)])
            / slack.sum()
        )

    is_lowest = scheme.shells == 0
    if min(scheme.slack[is_lowest].sum(), scheme.slack[~is_lowest].sum()) > 0.5:
        (shared, bright), (of_noise, dim) = sums(is_lowest, CLOSE, CLOSE), sums(~is_lowest, CLOSE, CLOSE)
        return np.array([shared, of_noise, bright - dim])
    (shared, per_gain), *others = (sums(scheme.slack > 0, *marks) for marks in product((FAR, SAME), repeat=2))
    down, across, same = (products.sum() / max(pairs.sum(), 1e-30) for products, pairs in others)
    return np.array([shared, per_gain * down * across / max(same, 1e-30), per_gain])
