"""How high the noise floor may lie in a scan that shows no air, as far as its tissue can tell.

Two things bound its height κ (see `air`). No voxel is darker than the floor, so the darkest tissue, such as bone, has
E[M²] ≥ (1 + κ) σ². And the floor steadies dark samples, since a magnitude with the mean M has

    variance ≈ σ² (1 − κ σ² darkness / 2), where darkness = (1 + 2 σ² / M²) / M².

So the scatter at the highest b, against that at the lowest, measures κ. But pulsation and flow add scatter at low b,
which looks the same. So the result only widens intervals, and never corrects a value.
"""

import numpy as np

from ..core.scan import Scan
from ..core.scheme import Scheme
from .air import MIN_VOXELS, floor_of, four_coils_height
from .foreground import foreground_of_slice, has_noise, noise_level, sampled_slices
from .voxels import fit_voxels

DARKEST_SHARE, RIM = 0.01, 3  # of the voxels; and how many voxels are left out along the background
ENOUGH = 2**15  # spare bright samples, which give their variance to 0.8%
BATCHES = 32  # of neighbouring voxels. They share little noise, so their scatter gives the standard error
STANDARD_ERRORS = 2.0
MARGIN = 1.15  # the truth may lie at the bound itself, and the match there is rough
LEAST_MEAN = 1.0  # σ; noise alone is brighter, so a fit that goes lower has failed
LEAST_SEPARATION = 0.2
LEAST_PLAUSIBLE = 0.5  # a bound under this is the work of misfit at high b, which can hide any floor


def highest_floor(scan: Scan) -> float:
    """The greatest height to allow for. With no air, it is what the tissue allows, up to that of four coils."""
    floor = floor_of(scan)
    if floor.is_measured:
        return floor.height + floor.doubt
    bound = scan.derived("bound on the floor", lambda: _least_bound(scan))
    return floor.height + max(floor.doubt, MARGIN * (bound - floor.height))


def hidden_height(scan: Scan) -> float:
    """By how much the floor may lie above its doubt, unseen. 0 if the scan shows air."""
    floor = floor_of(scan)
    return highest_floor(scan) - (floor.height + floor.doubt)


def _least_bound(scan: Scan) -> float:
    if not has_noise(scan):
        return four_coils_height(scan)
    bounds = _bound_from_darkest(scan), _bound_from_scatter(scan)
    return min(bound for bound in (*bounds, four_coils_height(scan)) if not np.isnan(bound))


def _bound_from_darkest(scan: Scan) -> float:
    """NaN if there are too few voxels. Half of the frames find the darkest, and the other half measure them."""
    from scipy import ndimage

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


def _bound_from_scatter(scan: Scan) -> float:
    """The upper end of κ's interval, or NaN if the tissue cannot tell."""
    if scan.ceiling < np.inf or scan.noise_levels is not None:  # clipping and averaging steady samples too
        return np.nan
    parts, spare = [], 0.0
    for k in np.random.default_rng(0).permutation(scan.shape[2]).tolist():
        scheme = scan.schemes[k]
        if (bright := np.count_nonzero(_bright_and_dark(scheme)[0])) < 2:
            continue
        j, i = np.nonzero(foreground_of_slice(scan, k).T)
        step = 1 + len(i) * (bright - 1) // ENOUGH
        parts.append(_scatter(scan.signals(k, i[::step], j[::step]), scheme, noise_level(scan)))
        if (spare := spare + parts[-1][:, 0, 0].sum()) > ENOUGH:
            break
    if spare < BATCHES**2:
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
    axes, (bright, dark) = scheme.fitted_axes(), _bright_and_dark(scheme)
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


def _scatter(signals: np.ndarray, scheme: Scheme, noise: float) -> np.ndarray:
    """(voxels, bright and dark, 3): sums of the residuals' degrees of freedom, of their squares, and of the darkness."""
    fit = fit_voxels(signals, scheme, constrained=False)
    means = fit.signals(scheme).T / noise
    whole = (fit.samples == len(scheme)) & (means.min(axis=1) > LEAST_MEAN)
    means, design = means[whole], np.column_stack([scheme.design, scheme.bends.T])
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    inverses = np.linalg.inv((means**2 @ products).reshape(-1, design.shape[1], design.shape[1]))

    def unexplained(values: np.ndarray) -> np.ndarray:
        """By the tensor and the decay's bend, in a fit to the magnitudes themselves."""
        return values - means * (np.einsum("vpq,vq->vp", inverses, (means * values) @ design) @ design.T)

    # The floor also lifts each sample by κ / 2M. That misfit would pass for scatter, so it is fitted too.
    lift = unexplained(1 / means)
    lift /= np.maximum(np.linalg.norm(lift, axis=1, keepdims=True), 1e-9)
    residuals = unexplained(signals.T[whole] / noise - means)
    residuals -= lift * (lift * residuals).sum(axis=1, keepdims=True)
    freedom = 1 - lift**2 - means**2 * (inverses.reshape(len(means), products.shape[1]) @ products.T)
    terms = np.stack([freedom, residuals**2, freedom * (1 + 2 / means**2) / means**2], axis=-1)
    return _bright_and_dark(scheme).astype(float) @ terms
