"""How high the noise floor lies, measured in the air around the body.

With one coil, a magnitude M of a signal S has E[M²] = S² + (1 + κ) σ² with κ = 1, where σ is the scatter of a
strong signal. L coils that are added in squares give κ = 2L − 1, and the mean of n magnitudes gives κ ≈ n. In air,
mean² ÷ variance shows how many there were, whatever σ is, but not which of the two they were.
"""

from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from .foreground import noise_level, sampled_slices

RAYLEIGH = np.pi / (4 - np.pi)  # mean² ÷ variance of one coil's noise
MIN_VOXELS = 150
BOX = 4  # voxels along a side of the squares that are judged as air or not
MOST_MAGNITUDES = 32  # a steadier signal is tissue that does not decay, such as fat
LEAST_SIGNAL = 2.4  # the mean magnitude, in SDs of the residuals; noise alone gives 1.9
SCATTER_MARGIN = 1.4  # by which a few samples may understate their SD
MARGIN = 1.35  # the truth lies at one end of the doubt, and the correction is not quite linear
FOUR_COILS = 7.0  # the floor's height, if they are added in squares
ONE_COIL = 1.2  # magnitudes; filters and rounding move the count a little


class Floor(NamedTuple):
    """κ, and by how much it may be off in either direction."""

    height: float
    doubt: float
    is_measured: bool


ASSUMED = Floor(1.0, 1 / 3, is_measured=False)


def floor_of(scan: Scan) -> Floor:
    """That of one coil, with some doubt, if the images show no air."""

    def measure() -> Floor:
        scatter = np.concatenate([_scatter_in_air(scan, k) for k in sampled_slices(scan)])
        if len(scatter) < MIN_VOXELS:
            return ASSUMED
        magnitudes = 1 / (RAYLEIGH * scatter[scatter < 3 * np.median(scatter)].mean())
        if magnitudes < ONE_COIL:
            return Floor(1.0, 0.0, is_measured=True)
        if_averaged, if_coils = magnitudes, (RAYLEIGH * magnitudes - 1.5) / 2
        return Floor(
            float(if_coils + if_averaged) / 2,
            MARGIN * float(abs(if_coils - if_averaged)) / 2,
            is_measured=True,
        )

    return scan.derived("noise floor", measure)


def under_floor(scan: Scan, k: int, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Which voxels of a slice have so little signal over the upper half of b that their fit is mostly the floor's.

    With one coil, that is a true signal under about 2 σ. A higher floor raises the log signal by (κ − 1) σ² / 2S²,
    which is held under a tenth. Misfit inflates the scan's noise level, so a voxel's own scatter must agree.
    """
    b, least = scan.schemes[k].bvals, np.sqrt(LEAST_SIGNAL**2 + 6 * (floor_of(scan).height - 1))
    signals = scan.signals(k, i, j)[b >= b.max() / 2]
    with np.errstate(invalid="ignore"):
        mean = signals.mean(axis=0)
    if (np.isfinite(mean) & (mean > least * noise_level(scan))).all():  # as in most tissue
        return np.zeros(len(i), bool)
    present = (signals > 0) & (signals < np.inf)
    signals, count = np.where(present, signals, 0), np.maximum(present.sum(axis=0), 1)
    mean = signals.sum(axis=0, dtype=float) / count
    scatter = np.sqrt(((signals - mean) ** 2 * present).sum(axis=0) / np.maximum(count - 1, 1))
    noise = np.minimum(noise_level(scan), np.where(count > 3, SCATTER_MARGIN * scatter, np.inf))
    return present.any(axis=0) & (mean < least * noise)


def _scatter_in_air(scan: Scan, k: int) -> np.ndarray:
    """Variance ÷ mean² over the volumes, of voxels whose signal does not decay and that reach the image's edge."""
    scheme, (columns, rows) = scan.schemes[k], np.array(scan.shape[:2]) // BOX
    if min(columns, rows) < 2:
        return np.empty(0)
    frames = scan.data.T[scan.usable[k], k, : rows * BOX, : columns * BOX]
    boxes = frames.reshape(-1, rows, BOX, columns, BOX)
    with np.errstate(all="ignore"):
        means = boxes.mean(axis=(2, 4))
        decay = means[scheme.shells == 0].mean(axis=0) / means[scheme.shells == scheme.shells.max()].mean(
            axis=0
        )
        scatter = boxes.var(axis=0, ddof=1, dtype=float) / boxes.mean(axis=0, dtype=float) ** 2
        is_noise = scatter.min(axis=(1, 3)) > 0.25 / (RAYLEIGH * MOST_MAGNITUDES)
    is_air = _reaching_the_edge((abs(decay - 1) < 0.25) & is_noise)
    if not is_air.any():
        return np.empty(0)
    level = means.mean(axis=0)
    is_air &= level < 1.3 * np.percentile(level[is_air], 20)  # ghosts and fat are brighter
    return scatter.swapaxes(1, 2)[is_air].ravel()


def _reaching_the_edge(mask: np.ndarray) -> np.ndarray:
    """Those of a mask's cells from which an unbroken row or column of it leads to an edge."""
    reached = np.zeros_like(mask)
    for axis in (0, 1):
        reached |= np.logical_and.accumulate(mask, axis)
        reached |= np.flip(np.logical_and.accumulate(np.flip(mask, axis), axis), axis)
    return reached
