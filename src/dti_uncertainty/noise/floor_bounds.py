"""How high the noise floor may lie where the air does not settle it, as far as its tissue can tell.

Three things bound its height κ (see `floor`):

- No voxel is darker than the floor, so the darkest tissue, such as bone, has E[M²] ≥ (1 + κ) σ².
- The floor lifts a magnitude with the mean M by κ σ² / 2M, and so bends the log signal upwards where it is dark.
- It steadies dark samples: their variance is about σ² (1 − κ σ² darkness / 2), where darkness = (1 + 2 σ² / M²) / M².

Perfusion and kurtosis bend the signal the same way, and pulsation adds scatter to bright samples. So each is only an
upper bound. It narrows what intervals must allow for, and is never taken for the floor itself.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import stdtrit

from ..core.scan import Scan
from ..core.scheme import ENOUGH_SPARE, Scheme
from ..tensor.estimators import BY_NOISE
from ..tensor.foreground import noise_level, sampled_slices
from ..tensor.voxels import fit_voxels
from .air import MIN_VOXELS
from .survey import Tiles

DARKEST_SHARE, RIM = 0.01, 3  # of the voxels; and how many voxels are left out along the background
BATCHES = 32  # of neighbouring voxels. They share little noise, so their scatter gives the standard error
STANDARD_ERRORS, CONFIDENCE = 2.0, 0.99  # of the scatter, and of the bend
SHELL_GAIN = 0.005  # the SD of a gain that a whole shell shares, from drift or an error in its b
LEAST_MEAN = 1.0  # σ; noise alone is brighter, so a fit that goes lower has failed
LEAST_SEPARATION = 0.2  # the share of a sign of the floor that the fit must leave to be seen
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


def bound_from_bend(scan: Scan, survey: Sequence[Tiles]) -> float:
    """The upper end of κ's interval, or NaN if the tissue cannot tell, as in one shell of isotropic tissue.

    Its standard error comes from how the volumes differ, so that it holds their gains as well as their noise. A gain
    that a whole shell shares looks just like a bend, so that is allowed for too.
    """
    if not survey or _hides_the_floor(scan):
        return np.nan
    if (freedom := min(len(tiles.scheme) for tiles in survey) - scan.model.unknowns - 1) < ENOUGH_SPARE:
        return np.nan
    sums = np.zeros((4, scan.data.shape[3]))
    samples = [_signals_and_means(tiles, noise_level(scan)) for tiles in survey]
    for tiles, (signals, means) in zip(survey, samples, strict=True):
        sums[:, tiles.volumes] += _bend(signals, means, tiles.scheme, np.random.default_rng(tiles.k))
    seen, per_height, squares, per_gain = sums
    if per_height.sum() <= LEAST_SEPARATION * squares.sum():
        return np.nan
    error = np.linalg.norm(seen - seen.sum() / squares.sum() * squares) * np.sqrt(len(seen) / freedom)
    by_shell = np.bincount(survey[0].scheme.shells, per_gain[survey[0].volumes])
    error = np.hypot(error, SHELL_GAIN * abs(by_shell).max())
    bound = _if_plausible((seen.sum() + stdtrit(freedom, CONFIDENCE) * error) / per_height.sum())
    darkness = np.median(np.concatenate([(means**-2).mean(axis=0) for _, means in samples]))
    return bound / (1 + bound * float(darkness) / 2)  # the floor steadies the residuals that gave σ


def bound_from_scatter(scan: Scan, survey: Sequence[Tiles]) -> float:
    """The upper end of κ's interval, or NaN if the tissue cannot tell."""
    if _hides_the_floor(scan):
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
    return _if_plausible(heights.mean() + STANDARD_ERRORS * heights.std(ddof=1) / np.sqrt(BATCHES))


def _hides_the_floor(scan: Scan) -> bool:
    """Clipping and unequal averages change the samples' means and scatter as a floor does.

    So does the part of a misfit that no pattern takes out. In white matter it can cancel the signs of four coils.
    """
    return scan.ceiling < np.inf or scan.noise_levels is not None or scan.misfit is not None


def _if_plausible(bound: float) -> float:
    return float(bound) if bound > LEAST_PLAUSIBLE else np.nan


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


def _signals_and_means(tiles: Tiles, noise: float) -> np.ndarray:
    """(2, volumes, voxels), in units of σ."""
    kept = tiles.fitted.min(axis=0) > LEAST_MEAN * noise
    return np.array([tiles.signals[:, kept], tiles.fitted[:, kept]]) / np.float32(noise)


def _bend(signals: np.ndarray, means: np.ndarray, scheme: Scheme, rng: np.random.Generator) -> np.ndarray:
    """(4, volumes): the lift that the residuals show; that for a unit of κ; its squares; that for a unit of gain.

    Noise in the fit both mimics a lift and blurs it. Two copies of the fit with opposite noise and no floor measure
    the first. They also err independently of each other, so the product of their lifts is free of the second.
    """

    def fitted(samples: np.ndarray) -> np.ndarray:
        return fit_voxels(samples.clip(LEAST_MEAN / 2), scheme, BY_NOISE, constrained=False).signals(scheme)

    def lift_of(fit: np.ndarray) -> np.ndarray:
        """What another fit would leave of it."""
        return (lifted := fit + 0.5 / fit) - fitted(lifted)

    white = rng.standard_normal(means.shape, np.float32)
    copies = [(copy, fitted(copy)) for copy in (means + white, means - white)]
    lift, more, less = lift_of(means), *(lift_of(fit) for _, fit in copies)
    mimicked = sum(own * (copy - fit) for own, (copy, fit) in zip((more, less), copies, strict=True)) / 2
    return np.array([lift * (signals - means) - mimicked, more * less, lift**2, lift * means]).sum(axis=2)


def _scatter(tiles: Tiles, noise: float) -> np.ndarray:
    """(voxels, bright and dark, 3): sums of the residuals' degrees of freedom, of their squares, and of the darkness."""
    scheme, (signals, means) = tiles.scheme, _signals_and_means(tiles, noise).swapaxes(1, 2).astype(float)
    design = scheme.columns
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    inverses = np.linalg.inv((means**2 @ products).reshape(-1, design.shape[1], design.shape[1]))

    def unexplained(values: np.ndarray) -> np.ndarray:
        """By the model and its misfit, in a fit to the magnitudes themselves."""
        return values - means * (np.einsum("vpq,vq->vp", inverses, (means * values) @ design) @ design.T)

    # The floor also lifts each sample by κ / 2M. That misfit would pass for scatter, so it is fitted too.
    lift = unexplained(1 / means)
    lift /= np.maximum(np.linalg.norm(lift, axis=1, keepdims=True), 1e-9)
    residuals = unexplained(signals - means)
    residuals -= lift * (lift * residuals).sum(axis=1, keepdims=True)
    freedom = 1 - lift**2 - means**2 * (inverses.reshape(len(means), products.shape[1]) @ products.T)
    terms = np.stack([freedom, residuals**2, freedom * (1 + 2 / means**2) / means**2], axis=-1)
    return _bright_and_dark(scheme).astype(float) @ terms
