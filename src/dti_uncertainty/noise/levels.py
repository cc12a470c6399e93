"""Scanners often average more images at high b than at low b, and store only the means. So shells differ in noise.

Residuals cannot show that: a lone image has none, and two shells with the same six directions share theirs.
The air can. Without air, smooth tissue sets a limit on the noise of each shell that has several images.
"""

from collections.abc import Callable

import numpy as np

from ..core.scan import Scan
from ..tensor.foreground import has_noise, sampled_slices
from .air import BOX, MIN_VOXELS, air_in, boxes_of

LEAST_RATIO = 1.4  # of two shells' variances. Two averages against three give 1.5, and ghosts in real air 1.2
MIN_SCORE = 4.0  # standard errors
BOX_DOUBT = 0.7  # what one box adds to the standard error of a log variance, if neighbours share noise
TENSOR_IMAGES = 12
CLEAR_SIGNAL = 5.0  # SDs; the floor steadies a darker signal


def _variances_in_air(scan: Scan, k: int, shells: np.ndarray) -> np.ndarray:
    """(volumes, boxes): between the voxels of each box."""
    return air_in(scan, k).var(axis=-1, dtype=float)


def _variances_in_shell(boxes: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Of each image less what its shell predicts: by a tensor if there are enough images, or else by their mean."""
    model = design if len(boxes) >= TENSOR_IMAGES else np.ones((len(boxes), 1))
    unexplained = np.eye(len(boxes)) - model @ np.linalg.pinv(
        model, 1e-3
    )  # b-values that jitter are one shell
    residuals = np.tensordot(unexplained, np.log(boxes), 1) * boxes.mean(axis=-1, keepdims=True)
    return residuals.var(axis=-1) / unexplained.diagonal().clip(0.01)[:, None]


def _variances_in_tissue(scan: Scan, k: int, shells: np.ndarray) -> np.ndarray:
    """The same of each image's residuals, in the smoother half of the tissue. NaN for a lone image."""
    boxes = boxes_of(scan.frames(k).swapaxes(1, 2)).reshape(len(shells), -1, BOX**2)
    boxes = boxes[:, ((boxes > 0) & (boxes < np.inf)).all(axis=(0, 2))].astype(float)
    variances, design = np.full(boxes.shape[:2], np.nan), scan.schemes[k].design
    for shell in np.flatnonzero(np.bincount(shells) > 1):
        variances[shells == shell] = _variances_in_shell(boxes[shells == shell], design[shells == shell])
    top, mean = shells == shells.max(), boxes.mean(axis=0)
    is_clear = boxes[top].mean(axis=(0, 2)) > CLEAR_SIGNAL * np.sqrt(variances[top].mean(axis=0))
    smoothest = np.argsort(mean[is_clear].std(axis=-1))[: np.count_nonzero(is_clear) // 2]
    return variances[:, is_clear][:, smoothest]


def _ratios_by_shell(
    scan: Scan, shells: np.ndarray, variances_in: Callable[[Scan, int, np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """Each shell's variance over the highest shell's: 1 unless it surely differs, and NaN if it is unknown."""
    found = [
        (own := shells[k, scan.usable[k]], variances_in(scan, k, own)) for k in sampled_slices(scan).tolist()
    ]
    if sum(variances.shape[1] for _, variances in found) * BOX**2 < MIN_VOXELS:
        return None
    by_shell = [
        np.concatenate([variances[own == shell].ravel() for own, variances in found])
        for shell in range(shells.max() + 1)
    ]
    # Medians, since ghosts cross some of the air.
    typical = np.array([np.median(values) if len(values) else np.nan for values in by_shell])
    if not typical[-1] > 0:
        return None
    counts = np.array([max(len(values), 1) for values in by_shell])
    chance = MIN_SCORE * BOX_DOUBT * np.sqrt(1 / counts + 1 / counts[-1])
    ratios = np.where(typical > 0, typical / typical[-1], np.nan)
    return np.where(abs(np.log(ratios)) <= np.maximum(chance, np.log(LEAST_RATIO)), 1, ratios)


def measure_noise_levels(scan: Scan) -> np.ndarray | None:
    """(slices, frames): each frame's noise SD over that of the highest shell. None if they are all alike."""
    b_values = scan.schemes[scan.shape[2] // 2].shell_b_values
    shells = abs(scan.bvals[..., None] - b_values).argmin(axis=-1)
    ratios = _ratios_by_shell(scan, shells, _variances_in_air)
    if ratios is None:
        ratios = _ratios_by_shell(scan, shells, _variances_in_tissue)
        if ratios is None:
            return None
        ratios = np.maximum(ratios, 1)  # fibres that turn add to the highest shell's variance
    known = np.isfinite(ratios)
    if (ratios[known] == 1).all() or not has_noise(scan):
        return None
    return np.sqrt(np.interp(b_values, b_values[known], ratios[known]))[shells]
