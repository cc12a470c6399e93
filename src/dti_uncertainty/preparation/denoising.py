"""Recognises a scan that was denoised across its volumes, as MP-PCA does.

Such denoising takes noise out of the residuals but leaves much of it in the tensor, so error bars that are made from
the residuals come out too narrow. It leaves two signs in small patches, and both must be there:

- The residuals lie in few directions, so the smallest eigenvalues of their covariance fall away. Real misfit, as from
  motion or crossing fibres, raises the largest ones instead.
- The tensor's shape varies more from voxel to voxel than the residuals do. Fine anatomy alone can do that too.

Removing Gibbs ringing and realigning the volumes hide the first sign. But the air still shows the denoising: its volumes
have become nearly alike, while their mean keeps the fine grain of its noise.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.errors import DenoisedScanError
from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS, Scheme
from ..core.settings import ScanSettings
from ..noise.air import MIN_VOXELS, MOST_TEXTURE, RAYLEIGH, describe_air, sampled_air
from ..tensor.foreground import foreground_of_slice, has_noise, sampled_slices
from ..tensor.voxels import fit_voxels
from .frames.missing import is_missing
from .step import Request, Step

PATCHES, MIN_PATCHES = 96, 24
MIN_SPARE = 4  # volumes beyond the seven that a tensor takes
MAX_TAIL = 0.86  # raw scans give 0.95 or more, and denoised ones 0.4–0.85
MIN_MAGNITUDES = 6  # that the air seems to be the mean of; interpolation alone gives up to 4
MIN_GRAIN = 0.4  # fat at the edge of the image has texture too, but coarser
MIN_ROUGHNESS = 1.5  # noise alone gives 1


def _patches(scan: Scan, side: int) -> dict[int, np.ndarray]:
    """For some slices, the signals (patches, voxels, volumes) in squares of tissue that lack no sample."""
    volumes, found = len(scan.schemes[scan.shape[2] // 2]), {}
    slices = [k for k in sampled_slices(scan) if len(scan.schemes[k]) == volumes]
    for k in slices:
        squares = foreground_of_slice(scan, k)
        for _ in range(2):  # along i, then along j
            squares = np.transpose(sliding_window_view(squares, side, axis=0)[:: side // 2].all(axis=-1))
        corners = np.argwhere(squares) * (side // 2)
        corners = np.random.default_rng(k).permutation(corners)[: PATCHES // len(slices) + 1]
        i, j = corners.T[:, :, None] + np.indices((side, side)).reshape(2, 1, -1)
        signals = scan.signals(k, i.ravel(), j.ravel()).T.reshape(*i.shape, volumes)
        if (whole := ~is_missing(signals).any(axis=(1, 2))).any():
            found[k] = signals[whole]
    return found


def _misfit(signals: np.ndarray, scheme: Scheme) -> np.ndarray:
    fit = fit_voxels(signals.reshape(-1, len(scheme)).T, scheme, constrained=False)
    return signals - fit.signals(scheme).T.reshape(signals.shape)


def _tail_of(residuals: np.ndarray, rank: int) -> float:
    """The mean of the smallest quarter of each patch's eigenvalues, over that of the middle quarter: the median."""
    eigenvalues = np.linalg.eigvalsh(residuals @ residuals.swapaxes(1, 2))[:, ::-1]
    smallest, middle = (
        eigenvalues[:, int(a * rank) : int(b * rank)].mean(axis=1) for a, b in ((0.75, 1), (0.35, 0.6))
    )
    return float(np.median(smallest / np.maximum(middle, 1e-30)))


def shows_denoising(scan: Scan) -> bool | None:
    """Whether the air or both signs show it. None if the scan has too few volumes, too little tissue or no noise to judge by."""
    if _shows_in_air(scan) and has_noise(scan):
        return True
    volumes = len(scan.schemes[scan.shape[2] // 2])
    side = int(np.clip(np.ceil(np.sqrt(volumes)), 4, 8))
    if volumes < UNKNOWNS + MIN_SPARE or min(scan.shape[:2]) < side or not has_noise(scan):
        return None
    patches = _patches(scan, side)
    if sum(map(len, patches.values())) < MIN_PATCHES:
        return None
    signals = np.concatenate(list(patches.values()))
    designs = np.array([scan.schemes[k].design for k, own in patches.items() for _ in own])
    # A fit that is linear about each patch's mean signal. S0 comes first, so the next six axes are the tensor's.
    weights = signals.mean(axis=1, keepdims=True, dtype=float)
    axes = np.linalg.qr(designs[..., ::-1] * weights.swapaxes(1, 2))[0]

    def residuals_of(values: np.ndarray) -> np.ndarray:
        return values - values @ axes @ axes.swapaxes(1, 2)

    squares = np.log(signals / weights.astype(np.float32)).reshape(-1, side, side, volumes)
    detail = np.diff(np.diff(squares, 2, axis=1), 2, axis=2).reshape(len(signals), -1, volumes) * weights
    in_tensor = ((detail @ axes[..., 1:]) ** 2).mean(axis=(1, 2))
    in_residuals = (residuals_of(detail) ** 2).sum(axis=2).mean(axis=1) / (volumes - UNKNOWNS)
    if np.median(in_tensor / np.maximum(in_residuals, 1e-30)) <= MIN_ROUGHNESS:
        return False
    residuals = np.concatenate([_misfit(own, scan.schemes[k]) for k, own in patches.items()])
    residuals -= residuals.mean(axis=1, keepdims=True)
    residuals /= np.maximum(residuals.std(axis=(1, 2), keepdims=True), 1e-30)
    # The control takes each volume from another patch, which keeps the noise's smoothness but nothing else.
    others = (np.arange(len(signals))[:, None] + np.arange(volumes)) % len(signals)
    control = residuals_of(residuals[others, :, np.arange(volumes)].swapaxes(1, 2))
    rank = min(volumes - UNKNOWNS, side**2 - 1)
    return _tail_of(residuals, rank) < MAX_TAIL * _tail_of(control, rank)


def _shows_in_air(scan: Scan) -> bool:
    air = sampled_air(scan)
    if sum(samples[0].size for samples in air) < MIN_VOXELS:
        return False
    level, variance, texture, grain = describe_air(air)
    return (
        level**2 > MIN_MAGNITUDES * RAYLEIGH * variance
        and texture > MOST_TEXTURE * variance
        and grain > MIN_GRAIN
    )


def denoising_evidence(scan: Scan) -> str | None:
    """What shows that a scan was denoised across volumes, if anything does."""
    if scan.denoising:
        return f"its header names {scan.denoising}"
    is_shown = scan.derived("signs of denoising", lambda: shows_denoising(scan))
    return "its noise has the pattern that MP-PCA leaves" if is_shown else None


def _check(scan: Scan, request: Request) -> list[Notice]:
    if not (evidence := denoising_evidence(scan)):
        return []
    finding = f"This scan was denoised across its volumes: {evidence}."
    if not request.settings.gives_error_bars:
        return [Notice("denoised", Rank.NOTE, f"{finding} Error bars need the scan from before denoising.")]
    if request.settings.allow_denoised:
        text = f"{finding} That was overruled, so the error bars may be much too narrow."
        return [Notice("denoised", Rank.WARNING, text)]
    raise DenoisedScanError(
        f"{finding} Its error bars would be much too narrow. Use the scan from before denoising. "
        "If you know that it was not denoised, pass --allow-denoised."
    )


def _describe(settings: ScanSettings, table: object) -> list[str]:
    return ["The check for denoising across volumes was overruled."] if settings.allow_denoised else []


DENOISING = Step("denoising", check=_check, describe=_describe)
