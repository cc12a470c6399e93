"""How high the noise floor may lie where the air does not settle it, as far as its tissue can tell.

Two things bound its height κ (see `floor`). No voxel is darker than the floor, so the darkest tissue, such as bone, has
E[M²] ≥ (1 + κ) σ². And the floor steadies dark samples, since a magnitude with the mean M has

    variance ≈ σ² (1 − κ σ² darkness / 2), where darkness = (1 + 2 σ² / M²) / M².

So the scatter at the highest b, against that at the lowest, measures κ. But pulsation and flow add scatter at low b,
which looks the same. So the result only widens intervals, and never corrects a value.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..core.scan import Scan
from ..core.scheme import Scheme
from ..tensor.foreground import noise_level, sampled_slices
from .air import MIN_VOXELS
from .survey import Tiles

DARKEST_SHARE, RIM = 0.01, 3  # of the voxels; and how many voxels are left out along the background
BATCHES = 32  # of neighbouring voxels. They share little noise, so their scatter gives the standard error
STANDARD_ERRORS = 2.0
LEAST_MEAN = 1.0  # σ; noise alone is brighter, so a fit that goes lower has failed
LEAST_SEPARATION = 0.2
LEAST_PLAUSIBLE = 0.5  # a bound under this is the work of misfit at high b, which can hide any floor


def bound_from_darkest(scan: Scan) -> float:
    """NaN if there are too few voxels. Half of the frames find the darkest, and the other half measure them."""
    halves = []
    for k in sampled_slices(scan):
        frames = scan.data.T[np.flatnonzero(scan.usable[k])[_bright_and_dark(scan.schemes[k])[1]], k]
        # Beside a masked background, resampling blends voxels with its zeros.
        is_imaged = np.isfinite(frames).all(axis=0) & ((frames > 0).mean(axis=0) > 0.8)
        squares = (
            frames[:, ndimage.binary_erosion(is_imaged, iterations=RIM, border_value=1)].astype(float) ** 2
        )
        if len(squares) > 1:
            halves.append([squares[::2].mean(axis=0), squares[1::2].mean(axis=0)])
    finding, measuring = np.hstack([np.empty((2, 0)), *halves])
    if len(finding) < MIN_VOXELS:
        return np.nan
    darkest = np.argsort(finding)[: max(MIN_VOXELS, int(DARKEST_SHARE * len(finding)))]
    return float(measuring[darkest].mean() / noise_level(scan) ** 2 - 1)


def bound_from_scatter(scan: Scan, survey: Sequence[Tiles]) -> float:
    """The upper end of κ's interval, or NaN if the tissue cannot tell."""
    if scan.ceiling < np.inf or scan.noise_levels is not None:  # clipping and averaging steady samples too
        return np.nan
    parts = [
        _scatter(tiles, noise_level(scan)) for tiles in survey if _bright_and_dark(tiles.scheme)[0].sum() > 1
    ]
    if sum(part[:, 0, 0].sum() for part in parts) < BATCHES**2:
        return np.nan
    batches = np.array([batch.sum(axis=0) for batch in np.array_split(np.concatenate(parts), BATCHES)])
    freedom, squares, darkness = batches.T  # each is (bright and dark, batches)
    bright, dark = squares / freedom
    darker_by = np.diff(darkness.sum(axis=1) / freedom.sum(axis=1))
    separation = _separation(scan.schemes[scan.shape[2] // 2])
    if not (darker_by > 0 and separation > LEAST_SEPARATION):
        return np.nan
    heights = 2 * (bright - dark) / (bright.mean() ** 2 * darker_by * separation)
    bound = float(heights.mean() + STANDARD_ERRORS * heights.std(ddof=1) / np.sqrt(BATCHES))
    return bound if bound > LEAST_PLAUSIBLE else np.nan


def _separation(scheme: Scheme) -> float:
    """How much of a difference between the bright and the dark samples' variances their residuals show.

    The fit spreads each sample's noise over the others' residuals. Two shells of the same six directions share all.
    """
    axes, (bright, dark) = scheme.fitted_axes, _bright_and_dark(scheme)
    shares = (np.eye(len(scheme)) - axes @ axes.T) ** 2
    darkness = np.exp(2 * scheme.bvals / scheme.bvals.max())
    freedom = shares.sum(axis=1)

    def contrast(sums: np.ndarray) -> float:
        return float(
            sums[dark].sum() / freedom[dark].sum() - sums[bright].sum() / max(freedom[bright].sum(), 1e-9)
        )

    return contrast(shares @ darkness) / contrast(freedom * darkness)


def _bright_and_dark(scheme: Scheme) -> np.ndarray:
    """(2, volumes): which belong to each."""
    return np.array([scheme.bvals <= scheme.bvals.max() / 3, scheme.bvals > scheme.bvals.max() / 2])


def _scatter(tiles: Tiles, noise: float) -> np.ndarray:
    """(voxels, bright and dark, 3): sums of the residuals' degrees of freedom, of their squares, and of the darkness."""
    signals, means = (
        part[:, tiles.is_tissue].T.astype(float) / noise for part in (tiles.signals, tiles.fitted)
    )
    scheme, whole = tiles.scheme, means.min(axis=1) > LEAST_MEAN
    means, design = means[whole], scheme.columns
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    inverses = np.linalg.inv((means**2 @ products).reshape(-1, design.shape[1], design.shape[1]))

    def unexplained(values: np.ndarray) -> np.ndarray:
        """By the model and its misfit, in a fit to the magnitudes themselves."""
        return values - means * (np.einsum("vpq,vq->vp", inverses, (means * values) @ design) @ design.T)

    # The floor also lifts each sample by κ / 2M. That misfit would pass for scatter, so it is fitted too.
    lift = unexplained(1 / means)
    lift /= np.maximum(np.linalg.norm(lift, axis=1, keepdims=True), 1e-9)
    residuals = unexplained(signals[whole] - means)
    residuals -= lift * (lift * residuals).sum(axis=1, keepdims=True)
    freedom = 1 - lift**2 - means**2 * (inverses.reshape(len(means), products.shape[1]) @ products.T)
    terms = np.stack([freedom, residuals**2, freedom * (1 + 2 / means**2) / means**2], axis=-1)
    return _bright_and_dark(scheme).astype(float) @ terms
