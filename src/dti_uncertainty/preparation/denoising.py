"""Recognises a scan that was denoised across its volumes, as MP-PCA does.

Such denoising takes noise out of the residuals but leaves much of it in the tensor, so error bars that are made from
the residuals come out too narrow. It leaves two signs in small patches, and both must be there:

- The residuals lie in few directions, so the smallest eigenvalues of their covariance fall away. Real misfit, as from
  motion or crossing fibres, raises the largest ones instead.
- The tensor's shape varies more from voxel to voxel than the residuals do. Fine anatomy alone can do that too.

Smoothing within an image shows neither: it acts on the tensor and the residuals alike.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.errors import DenoisedScanError
from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..core.scheme import UNIT, UNKNOWNS
from ..core.settings import ScanSettings
from ..tensor.foreground import foreground_of_slice, has_noise, sampled_slices
from ..tensor.voxels import fit_voxels
from .step import Request, Step

PATCHES, MIN_PATCHES = 96, 24
MIN_SPARE = 4  # volumes beyond the seven that a tensor takes
MAX_TAIL = 0.86  # raw scans give 0.95 or more, and denoised ones 0.4–0.85
MIN_ROUGHNESS = 1.5  # noise alone gives 1


class Signs(NamedTuple):
    tail: float
    roughness: float

    @property
    def show_denoising(self) -> bool:
        return self.tail < MAX_TAIL and self.roughness > MIN_ROUGHNESS


def _patches(scan: Scan, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The signals and their fits (patches, voxels, volumes) in squares of tissue, and each square's design."""
    volumes, found = len(scan.schemes[scan.shape[2] // 2]), []
    slices = [k for k in sampled_slices(scan) if len(scan.schemes[k]) == volumes]
    for k in slices:
        corners = np.argwhere(
            sliding_window_view(foreground_of_slice(scan, k), (side, side)).all(axis=(2, 3))
        )
        corners = corners[(corners % (side // 2) == 0).all(axis=1)]
        if not len(corners := np.random.default_rng(k).permutation(corners)[: PATCHES // len(slices) + 1]):
            continue
        i, j = corners.T[:, :, None] + np.indices((side, side)).reshape(2, 1, -1)
        signals, scheme = scan.signals(k, i.ravel(), j.ravel()), scan.schemes[k]
        fit = fit_voxels(signals, scheme, constrained=False)
        fitted = fit.s0 * np.exp(scheme.design[:, :6] @ fit.tensor / UNIT)
        whole = (fit.samples == volumes).reshape(i.shape).all(axis=1)
        by_patch = (values.T.reshape(*i.shape, volumes)[whole] for values in (signals, fitted))
        found += [(*pair, scheme.design) for pair in zip(*by_patch, strict=True)]
    if len(found) < MIN_PATCHES:
        return None
    signals, fitted, designs = (np.array(part, float) for part in zip(*found, strict=True))
    return signals, fitted, designs


def _tail_of(residuals: np.ndarray, rank: int) -> float:
    """The mean of the smallest quarter of each patch's eigenvalues, over that of the middle quarter: the median."""
    eigenvalues = np.linalg.eigvalsh(residuals @ residuals.swapaxes(1, 2))[:, ::-1]
    smallest, middle = (
        eigenvalues[:, int(a * rank) : int(b * rank)].mean(axis=1) for a, b in ((0.75, 1), (0.35, 0.6))
    )
    return float(np.median(smallest / np.maximum(middle, 1e-30)))


def measure_signs(scan: Scan) -> Signs | None:
    """None if the scan has too few volumes, too little tissue or no noise to judge by."""
    volumes = len(scan.schemes[scan.shape[2] // 2])
    side = int(np.clip(np.ceil(np.sqrt(volumes)), 4, 8))
    if volumes < UNKNOWNS + MIN_SPARE or min(scan.shape[:2]) < side or not has_noise(scan):
        return None
    if (patches := _patches(scan, side)) is None:
        return None
    signals, fitted, designs = patches
    # A fit that is linear about each patch's mean signal. S0 comes first, so the next six axes are the tensor's.
    weights = signals.mean(axis=1, keepdims=True)
    axes = np.linalg.qr(designs[..., ::-1] * weights.swapaxes(1, 2))[0]

    def residuals_of(values: np.ndarray) -> np.ndarray:
        return values - values @ axes @ axes.swapaxes(1, 2)

    residuals = signals - fitted
    residuals -= residuals.mean(axis=1, keepdims=True)
    if not residuals.any():  # a phantom whose voxels are all alike
        return None
    residuals /= np.maximum(residuals.std(axis=(1, 2), keepdims=True), 1e-30)
    # The control takes each volume from another patch, which keeps the noise's smoothness but nothing else.
    others = (np.arange(len(signals))[:, None] + np.arange(volumes)) % len(signals)
    control = residuals_of(residuals[others, :, np.arange(volumes)].swapaxes(1, 2))
    rank = min(volumes - UNKNOWNS, side**2 - 1)
    squares = (np.log(signals) * weights).reshape(-1, side, side, volumes)
    detail = np.diff(np.diff(squares, 2, axis=1), 2, axis=2).reshape(len(signals), -1, volumes)
    in_tensor = ((detail @ axes[..., 1:]) ** 2).mean(axis=(1, 2))
    in_residuals = (residuals_of(detail) ** 2).sum(axis=2).mean(axis=1) / (volumes - UNKNOWNS)
    roughness = float(np.median(in_tensor / np.maximum(in_residuals, 1e-30)))
    return Signs(_tail_of(residuals, rank) / max(_tail_of(control, rank), 1e-30), roughness)


def denoising_evidence(scan: Scan) -> str | None:
    """What shows that a scan was denoised across volumes, if anything does."""
    if scan.denoising:
        return f"its header names {scan.denoising}"
    signs = scan.derived("signs of denoising", lambda: measure_signs(scan))
    return "its noise has the pattern that MP-PCA leaves" if signs and signs.show_denoising else None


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
