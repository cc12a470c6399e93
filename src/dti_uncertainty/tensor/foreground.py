"""Where a scan is clearly above its noise."""

import numpy as np

from ..core.errors import InputError
from ..core.scan import MAX_LABELS, Scan
from .estimators import BY_NOISE
from .pairs import MEDIAN_SQUARE, pair_variances
from .voxels import fit_voxels

MIN_SNR = 4.0  # pure noise passes this in 3 voxels of 10,000
MAX_SNR = 1e4  # above this, a scan is free of noise
_SAMPLED_SLICES, _SAMPLED_VOXELS = 8, 512


def reference_image(scan: Scan, k: int) -> np.ndarray:
    """The mean of a slice's least weighted frames, without their missing samples."""
    frames = scan.data[:, :, k, np.flatnonzero(scan.usable[k])[scan.schemes[k].shells == 0]]
    present = np.isfinite(frames) & (frames > 0)
    return np.where(present, frames, 0).sum(axis=-1) / np.maximum(present.sum(axis=-1, dtype=np.float32), 1)


def sampled_slices(scan: Scan, count: int = _SAMPLED_SLICES) -> np.ndarray:
    """A few slices, evenly spread, that stand for the whole scan."""
    return np.unique(np.linspace(0, scan.shape[2] - 1, count).round().astype(int))


def noise_level(scan: Scan) -> float:
    """The typical SD of the noise at the highest b, in signal units, from a sample of the brighter voxels."""

    def measure() -> float:
        levels = np.concatenate([_noise_in_slice(scan, k) for k in sampled_slices(scan)])
        levels = levels[np.isfinite(levels)]
        return float(np.median(levels)) if len(levels) else 0.0

    return scan.derived("noise level", measure)


def _reference_noise(scan: Scan, k: int) -> float:
    scheme = scan.schemes[k]
    return noise_level(scan) * float(scheme.noise_levels[scheme.bvals.argmin()])


def typical_snr(scan: Scan) -> float | None:
    """At the lowest b, the median over the foreground of a few slices. None if there is no noise to measure."""

    def measure() -> float | None:
        tissue = np.concatenate(
            [reference_image(scan, k)[foreground_of_slice(scan, k)] for k in sampled_slices(scan)]
        )
        noise = _reference_noise(scan, scan.shape[2] // 2)
        snr = float(np.median(tissue)) / noise if len(tissue) and noise else MAX_SNR
        return snr if snr < MAX_SNR else None

    return scan.derived("typical SNR", measure)


def has_noise(scan: Scan) -> bool:
    return typical_snr(scan) is not None


def _noise_in_slice(scan: Scan, k: int) -> np.ndarray:
    reference, scheme = reference_image(scan, k), scan.schemes[k]
    i, j = np.nonzero(bright := reference >= max(0.999 * reference.mean(), 1e-37))
    if not len(i):
        return np.empty(0)
    i, j = i[:: 1 + len(i) // _SAMPLED_VOXELS], j[:: 1 + len(i) // _SAMPLED_VOXELS]
    if scheme.borrows_noise:
        variances, unit = pair_variances(scan, k, bright)
        if np.isfinite(variances := variances[..., i, j].ravel()).any():
            return unit * np.sqrt(variances / MEDIAN_SQUARE)
    if scheme.spare:
        return fit_voxels(
            scan.signals(k, i, j), scheme, BY_NOISE, constrained=False, without_misfit=True
        ).noise
    # With no residual, neighbours' attenuations differ mostly by noise; 1.05 turns the median into an SD.
    beside = abs(i - 1) % scan.shape[0]
    with np.errstate(all="ignore"):
        expected = scan.signals(k, beside, j) * (reference[i, j] / reference[beside, j])
        return 1.05 * abs(scan.signals(k, i, j) - expected)[scheme.shells > 0].ravel()


def foreground_of_slice(scan: Scan, k: int) -> np.ndarray:
    """Read-only, as it is kept for the next click."""

    def measure() -> np.ndarray:
        foreground = reference_image(scan, k) > MIN_SNR * _reference_noise(scan, k)
        foreground.flags.writeable = False
        return foreground

    return scan.derived(("foreground", k), measure)


def as_labels(scan: Scan, mask: np.ndarray | None) -> np.ndarray:
    """Check a mask or label map against the scan. With none, the foreground is label 1."""
    if mask is None:
        mask = np.stack([foreground_of_slice(scan, k).T for k in range(scan.shape[2])]).T
        if not mask.any():
            raise InputError(f"{scan.name}: no voxel is clearly above the noise. Give a mask.")
    mask = np.asarray(mask)
    if mask.shape != scan.shape:
        raise InputError(
            f"The mask has shape {mask.shape} and the scan {scan.shape}. Give a mask on the scan's grid."
        )
    if mask.dtype.kind == "f":
        mask = np.nan_to_num(mask)
        if (mask != mask.round()).any():
            raise InputError("The mask holds fractions. Threshold it, or give whole-numbered labels.")
    if not mask.any():
        raise InputError("The mask is empty. Paint or load the voxels to analyse.")
    if mask.min() < 0:
        raise InputError("The mask holds negative labels. Use 0 outside and positive numbers inside.")
    if float(mask.max()) >= 2**31:
        raise InputError("The mask holds numbers too large to be labels. Number its regions from 1.")
    if mask.max() > MAX_LABELS and len(np.unique(mask[mask > 0])) > MAX_LABELS:
        raise InputError(f"The mask has more than {MAX_LABELS:,} labels. Is it an image rather than a mask?")
    return np.asfortranarray(mask, np.int32)
