"""How high the noise floor lies, measured in the air around the body.

With one coil, a magnitude M of a signal S has E[M²] = S² + (1 + κ) σ² with κ = 1, where σ is the scatter of a
strong signal. L coils that are added in squares give κ = 2L − 1, and the mean of n magnitudes gives κ ≈ n. In air,
mean² ÷ variance shows how many there were, whatever σ is, but not which of the two they were.
"""

from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from .foreground import foreground_of_slice, has_noise, noise_level, sampled_slices

RAYLEIGH = np.pi / (4 - np.pi)  # mean² ÷ variance of one coil's noise
MIN_VOXELS = 150
BOX = 4  # voxels along a side of the squares that are judged as air or not
MOST_BOXES = 400  # of one slice, which give the floor to about a per cent
MOST_MAGNITUDES = 32  # a steadier signal is tissue that does not decay, such as fat
MOST_DECAY = 4.5  # of air, with 20 times as many complex averages at high b
MOST_TEXTURE = 2.0  # of air: the variance of the mean image within a box, over what noise alone gives
GHOSTS = 0.02  # of the mean: the SD that ringing and ghosts may leave in air
NEAR_FLOOR = 0.82  # the floor² over the weighted signal²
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
        if _is_dim_tissue(scan):
            return ASSUMED
        if_averaged, if_coils = magnitudes, (RAYLEIGH * magnitudes - 1.5) / 2
        return Floor(
            float(if_coils + if_averaged) / 2,
            MARGIN * float(abs(if_coils - if_averaged)) / 2,
            is_measured=True,
        )

    return scan.derived("noise floor", measure)


def _is_dim_tissue(scan: Scan) -> bool:
    """Whether what seems to be a high floor is a weak signal that hardly decays, as that of suppressed fat.

    A floor has no texture, and no tissue lies under it. A magnitude with the mean M above a floor F has the variance
    σ² (1 − F² / 2M²), so air has half of σ², and fat has all of it.
    """
    textures, variances, levels, tissue = [], [], [], []
    for k in sampled_slices(scan).tolist():
        scheme = scan.schemes[k]
        if len(samples := air_in(scan, k)[scheme.noise_levels == 1].astype(float)) > 1:
            textures += [len(samples) * _texture_of(samples.mean(axis=0))]
            variances += [samples.var(axis=0, ddof=1).mean(axis=-1)]
            levels += [samples.mean(axis=(0, 2))]
            weighted = scan.frames(k)[scheme.shells == scheme.shells.max()].mean(axis=0)
            tissue += [weighted[foreground_of_slice(scan, k) & np.isfinite(weighted)]]
    texture, variance, level = (np.median(np.concatenate(part)) for part in (textures, variances, levels))
    if texture > MOST_TEXTURE * variance:
        return True
    if not len(signals := np.concatenate(tissue)) or not has_noise(scan):
        return False
    if (nearness := (level / np.median(signals)) ** 2) > NEAR_FLOOR:  # their variances are alike either way
        return bool(nearness > 1 / NEAR_FLOOR**2)
    if_air = 0.5 / (1 - nearness / 2)
    return bool(variance / noise_level(scan) ** 2 > (if_air + 1) / 2)


def _texture_of(boxes: np.ndarray) -> np.ndarray:
    """The variance within each box, beyond a coil's smooth shading and what ringing and ghosts may leave."""
    squares = boxes.reshape(-1, BOX, BOX)
    rest = squares - squares.mean(axis=1, keepdims=True)
    rest -= rest.mean(axis=2, keepdims=True)
    return (rest**2).sum(axis=(1, 2)) / (BOX - 1) ** 2 - (GHOSTS * boxes.mean(axis=-1)) ** 2


def height_at(height: float, noise_levels: np.ndarray) -> np.ndarray:
    """κ of volumes with other noise than σ. A mean of more magnitudes has less noise, but the same floor."""
    return np.maximum(height / noise_levels**2, 1)


def four_coils_height(scan: Scan) -> float:
    """The κ that four coils would give, with the averaging of magnitudes that the shells' noise shows."""
    return FOUR_COILS * scan.single_image_noise**2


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


def boxes_of(images: np.ndarray) -> np.ndarray:
    """Images (..., j, i) as (..., rows, columns, `BOX`²). What is left over at their far edges is cut."""
    *others, (rows, columns) = *images.shape[:-2], np.array(images.shape[-2:]) // BOX
    boxes = images[..., : rows * BOX, : columns * BOX].reshape(*others, rows, BOX, columns, BOX)
    return boxes.swapaxes(-2, -3).reshape(*others, rows, columns, BOX**2)


def air_in(scan: Scan, k: int) -> np.ndarray:
    """(volumes, boxes, `BOX`²): a sample of the boxes that hold noise alone, and that reach the image's edge."""

    def find() -> np.ndarray:
        frames = scan.frames(k).swapaxes(1, 2)  # in the order of their memory
        if min(frames.shape[1:]) < 2 * BOX:
            return np.empty((len(frames), 0, BOX**2), np.float32)
        is_air = _reaching_the_edge(_holds_noise(frames, scan.schemes[k].shells))
        if is_air.any():
            level = boxes_of(frames.mean(axis=0)).mean(axis=-1)
            is_air &= level < 1.3 * np.percentile(level[is_air], 20)  # ghosts and fat are brighter
        j, i = boxes_of(np.indices(frames.shape[1:]))[:, is_air]
        every = 1 + len(j) // MOST_BOXES
        samples = frames[:, j[::every], i[::every]]
        is_whole = (samples > 0).all(axis=(0, 2))  # a threshold leaves zeros, and a false scatter
        return samples if is_whole.all() or _is_rounded(samples) else samples[:, is_whole]

    return scan.derived(("air", k), find)


def _is_rounded(samples: np.ndarray) -> bool:
    """Whether the least values are 0, 1 and 2 steps. Zeros are then noise too, where a threshold would leave a gap."""
    least = np.unique(samples)[:3]
    return len(least) == 3 and least[0] == 0 and bool(np.isclose(least[2] / least[1], 2))


def _holds_noise(frames: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """Air does not decay with b, unless more complex images were averaged there. It then scatters as one coil's does."""
    ends = frames[shells == 0], frames[shells == shells.max()]
    with np.errstate(all="ignore"):
        low, high = (boxes_of(end.mean(axis=0)).mean(axis=-1) for end in ends)
        within_boxes = _scatter(np.moveaxis(boxes_of(ends[0]), -1, 0)).mean(axis=0)
        over_frames = boxes_of(_scatter(ends[1])).mean(axis=-1)
        is_rayleigh = (np.minimum(within_boxes, over_frames) > 0.5 / RAYLEIGH) & (
            abs(np.log(low / high)) < np.log(MOST_DECAY)
        )
        varies = boxes_of(_scatter(frames)).min(axis=-1) > 0.25 / (RAYLEIGH * MOST_MAGNITUDES)
        return varies & ((abs(low / high - 1) < 0.25) | is_rayleigh)


def _scatter(samples: np.ndarray) -> np.ndarray:
    """Variance ÷ mean², over the first axis. It is 0 for a lone sample."""
    shares, count = samples / samples.mean(axis=0), len(samples)
    return (np.einsum("n...,n...->...", shares, shares) - count) / max(count - 1, 1)


def _scatter_in_air(scan: Scan, k: int) -> np.ndarray:
    """Of each voxel, over the volumes whose noise is σ."""
    samples = air_in(scan, k)[scan.schemes[k].noise_levels == 1]
    return _scatter(samples.astype(float)).ravel() if len(samples) > 1 else np.empty(0)


def _reaching_the_edge(mask: np.ndarray) -> np.ndarray:
    """Those of a mask's cells from which an unbroken row or column of it leads to an edge."""
    reached = np.zeros_like(mask)
    for axis in (0, 1):
        reached |= np.logical_and.accumulate(mask, axis)
        reached |= np.flip(np.logical_and.accumulate(np.flip(mask, axis), axis), axis)
    return reached
