"""How high the noise floor lies. The air proposes a height, and the tissue must confirm it.

A magnitude M of a signal S has E[M²] = S² + (1 + κ) σ², where σ is the scatter of a strong signal and κ is the floor's
height. One coil gives κ = 1, L coils that are added in squares give 2L − 1, and the mean of n magnitudes about n.
Real-valued images have 0, and those whose floor was already taken off have less. In air, mean² ÷ variance shows how
many magnitudes went into an image, but not whether they were coils or averages.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import chdtri

from ..core.scan import Scan
from ..tensor.foreground import foreground_of_slice, has_noise, noise_level, sampled_slices
from .air import (
    BOX,
    MIN_VOXELS,
    MOST_TEXTURE,
    RAYLEIGH,
    brightest_air,
    describe_air,
    relative_variance,
    sampled_air,
)
from .correlation import noise_correlation
from .floor_bounds import RIM, bound_from_bend, bound_from_darkest, bound_from_scatter
from .survey import Tiles

ONE_COIL = 1.2  # magnitudes; filters and rounding move the count a little
MARGIN = 1.35  # the truth lies at one end of the doubt, and the correction is not quite linear
BOUND_MARGIN = 1.15  # the same of a bound
FOUR_COILS = 7.0  # the most that is allowed for when there is no air; few more coils see any one place
# Linear resampling averages about so many magnitudes, and correlates neighbours' noise by less. Zero-filling gives 0.64.
RESAMPLED, RESAMPLED_CORRELATION = 3, 0.5
NEAR_FLOOR = 0.82  # the floor² over the weighted signal², from which air and tissue scatter alike
LEAST_AGREEMENT = 0.5  # of the air's variance with what the tissue's noise predicts; GRAPPA gives 0.15
MOST_AMPLIFIED = 3.5  # the floor's power in tissue over that in the brightest air; GRAPPA gives about 2
REMOVED_DOUBT = 0.45  # real-valued images that were stored without their sign read as a height of −0.4
LEAST_EMPTIED = 0.25  # the share of the air that is zero or less, where the floor was taken off


class Floor(NamedTuple):
    """κ as it is corrected for, and how far the truth may lie from that.

    Attributes
    ----------
    doubt, hidden
        By how much it may be off either way, and by how much it may be higher still.
    scatter
        The standard error of `height`, by which two scans' corrections differ.
    air
        Whether there is any, and whether the tissue confirms it.
    """

    height: float
    doubt: float = 0.0
    hidden: float = 0.0
    scatter: float = 0.0
    air: Literal["confirmed", "unconfirmed", "none"] = "confirmed"

    @property
    def is_measured(self) -> bool:
        return self.air == "confirmed"

    @property
    def highest(self) -> float:
        return self.height + self.doubt + self.hidden


def height_at(height: float, noise_levels: np.ndarray) -> np.ndarray:
    """κ of volumes with other noise than σ. A mean of more magnitudes has less noise, but the same floor."""
    return np.maximum(height / noise_levels**2, 1) if height >= 1 else np.full_like(noise_levels, height)


def measure_floor(scan: Scan, survey: Sequence[Tiles]) -> Floor:
    """Where the scan cannot confirm a height, the floor is the least that it can be, and the rest of what it allows is `hidden`."""
    if removed := _removed_floor(scan):
        return removed
    air = sampled_air(scan)
    scatter = np.concatenate([[], *(relative_variance(samples).ravel() for samples in air)])
    if len(scatter) < MIN_VOXELS:
        return _without_air(scan, survey)
    by_chance = np.divide(*chdtri(min(map(len, air)) - 1, [0.001, 0.5]))  # few samples scatter widely
    scatter = scatter[scatter < max(3, by_chance) * np.median(scatter)]
    if (if_averaged := float(1 / (RAYLEIGH * scatter.mean()))) < ONE_COIL:
        return Floor(1.0)
    if_coils = (RAYLEIGH * if_averaged - 1.5) / 2
    level, variance, texture, _ = describe_air(air)
    agreement = _agreement(scan, variance, level)
    if texture > MOST_TEXTURE * variance or agreement == np.inf:  # a weak signal that hardly decays, as fat's
        return _without_air(scan, survey)
    if agreement < LEAST_AGREEMENT:
        amplified = MOST_AMPLIFIED * (brightest_air(scan) / noise_level(scan)) ** 2
        # The scatter reads a high floor too low where the noise varies across the image.
        of_tissue = MARGIN * bound_from_scatter(scan, survey), bound_from_bend(scan, survey)
        bound = np.nanmin([BOUND_MARGIN * min(if_coils, amplified), *of_tissue])
        # The tissue has at least the air's own noise, whose mean is √(π / 2) times its SD even if it is one coil's.
        least = max(2 / np.pi * (level / noise_level(scan)) ** 2, 1.0)
        return Floor(least, hidden=max(float(bound) - least, 0), air="unconfirmed")
    height = (if_coils + if_averaged) / 2
    error = height * scatter.std() / scatter.mean() / np.sqrt(len(scatter) / BOX)  # neighbours share noise
    return Floor(height, MARGIN * abs(if_coils - if_averaged) / 2, scatter=float(error))


def _without_air(scan: Scan, survey: Sequence[Tiles]) -> Floor:
    # A trace image has the floor of its three directions, and a third of their variance.
    of_trace = 1 if scan.schemes[scan.shape[2] // 2].direction_count else 3
    # Resampling averages magnitudes too. Zero-filling comes before the magnitude, and so does not raise the floor.
    correlation = noise_correlation(survey)
    resampled = min(1 + 2 * correlation.sum(), RESAMPLED) if correlation.max() < RESAMPLED_CORRELATION else 1
    doubt, most = 1 / 3, FOUR_COILS * max(scan.single_image_noise**2, of_trace, resampled)
    bounds = [most]
    if has_noise(scan):
        bounds += [bound_from_darkest(scan), bound_from_scatter(scan, survey), bound_from_bend(scan, survey)]
    bound = float(np.nanmin(bounds))
    return Floor(1.0, doubt, hidden=max(BOUND_MARGIN * (bound - 1) - doubt, 0), air="none")


def _agreement(scan: Scan, variance: float, level: float) -> float:
    """The air's variance over what the tissue's own noise predicts for it. Infinite if it is more like tissue.

    A magnitude with the mean M above a floor F has the variance σ² (1 − F² / 2M²). So air has half of σ², and a
    true signal all of it. Parallel imaging and denoising leave far less in the air than that.
    """
    tissue = []
    for k in sampled_slices(scan).tolist():
        shells = scan.schemes[k].shells
        weighted = scan.frames(k)[shells == shells.max()].mean(axis=0)
        tissue.append(weighted[foreground_of_slice(scan, k) & np.isfinite(weighted)])
    if not len(signals := np.concatenate(tissue)) or not has_noise(scan):
        return 1.0
    nearness = (level / np.median(signals)) ** 2
    expected, share = 0.5 / (1 - min(nearness, 1) / 2), variance / noise_level(scan) ** 2
    # Near the floor their variances are alike either way, but no tissue lies under a floor.
    is_tissue = nearness > 1 / NEAR_FLOOR**2 if nearness > NEAR_FLOOR else share > (expected + 1) / 2
    return np.inf if is_tissue else float(share / expected)


def _removed_floor(scan: Scan) -> Floor | None:
    """Negative air is that of real-valued images. If c σ² was taken off M², the share 1 − exp(−c / 2) of it is zero.

    Either way, what is left above zero is still the tissue's noise, and has no gap such as a threshold leaves.
    """
    parts = []
    for k in sampled_slices(scan).tolist():
        frames = scan.data.T[
            np.flatnonzero(scan.usable[k])[scan.schemes[k].noise_levels == 1][:8], k
        ].swapaxes(1, 2)
        if np.mean(frames <= 0) > 0.01:  # a rim that was blended with a masked background is no air
            outside = ~foreground_of_slice(scan, k) & (scan.frames(k) > 0).any(axis=0)
            outside = ndimage.binary_erosion(
                outside | ndimage.binary_closing(outside), iterations=RIM, border_value=1
            )
            parts.append(frames[:, outside].ravel())
    air = np.concatenate([[], *parts])
    emptied, left = np.mean(air <= 0) if len(air) > MIN_VOXELS else 0, air[air > 0]
    if not LEAST_EMPTIED < emptied < 1 - LEAST_EMPTIED:
        return None
    least, middle = np.percentile(left, [5, 50])
    if np.mean(air < 0) > emptied / 2:
        return Floor(0.0) if abs(air.mean()) < air.std() / 5 else None
    is_noise = least < 0.4 * middle and 0.4 < middle / max(noise_level(scan), 1e-37) < 2
    return Floor(max(1 + 2 * float(np.log(1 - emptied)), -1), doubt=REMOVED_DOUBT) if is_noise else None
