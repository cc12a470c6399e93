"""The errors that a region has beside its noise. Each one in `SOURCES` reaches every interval and every budget.

A source gives random errors of each frame's log signal, which are the same throughout the region. Every metric's
answer to such an error is known from its fit, so no analysis needs to know which sources there are.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .model import NoiseModel

FRAMES = "frames"
# Times the scan's `patch_variance`: the most that a region may have. The rest is noise that neighbours share.
MOST_IN_PATCHES = 3.0


class Exposure(NamedTuple):
    """What a source may know of a region.

    Attributes
    ----------
    slices
        (Z): the share of its voxels in each slice.
    attenuation
        (volumes): its typical log(S ÷ S0).
    gain_variance
        What the frames' gains would need to explain the part of its scatter that is not surely noise.
    name
        Text that no other region has, for draws of its own.
    """

    slices: np.ndarray
    attenuation: np.ndarray
    gain_variance: float
    name: str
    seed: int
    replicates: int

    def draws(self, stream: str) -> np.ndarray:
        """Standard normals (replicates, volumes). Regions share a stream, so its errors cancel in their differences."""
        return _normals(self.seed, stream, self.replicates, len(self.attenuation))


class Source(NamedTuple):
    """One cause of error.

    Attributes
    ----------
    heading
        Its name in the budget, which several may share.
    errors
        Gives them as (replicates, volumes), or None if the scan does not have them.
    is_in_residuals
        Whether they scatter from frame to frame. A bootstrap then finds a part of them, and only the rest is added.
    """

    heading: str
    errors: Callable[[NoiseModel, Exposure], np.ndarray | None]
    is_in_residuals: bool = False


@lru_cache(maxsize=64)
def _normals(seed: int, stream: str, *shape: int) -> np.ndarray:
    return np.random.default_rng([seed, zlib.crc32(stream.encode())]).standard_normal(shape, np.float32)


def _flicker(noise: NoiseModel, region: Exposure) -> np.ndarray | None:
    """Each frame has a gain of its own. Once frames are aligned, the alignment's own error holds this."""
    shared, own, is_sure = noise.flicker
    if not is_sure or noise.scan.alignment_error:
        return None
    errors = shared**0.5 * region.draws("flicker")
    for k in np.flatnonzero(region.slices * own).tolist():
        errors += float(region.slices[k]) * own**0.5 * region.draws(f"flicker in slice {k}")
    return errors


def _patches(noise: NoiseModel, region: Exposure) -> np.ndarray | None:
    """Where the gain varies within frames, each region's own scatter shows how much of that its mean keeps."""
    if not noise.patch_variance:
        return None
    shared, own, is_sure = noise.flicker
    left = region.gain_variance - is_sure * (shared + own * (region.slices**2).sum())
    return float(np.clip(left, 0, MOST_IN_PATCHES * noise.patch_variance)) ** 0.5 * region.draws(region.name)


def _drift(noise: NoiseModel, region: Exposure) -> np.ndarray | None:
    """It counts as one SD, so that an interval reaches beyond it."""
    return region.draws("drift")[:, :1] * noise.drift.worst if noise.drift.worst.any() else None


def _references(noise: NoiseModel, region: Exposure) -> np.ndarray | None:
    """Their scatter is raised because so few frames measure it. The other frames count as one more."""
    if not noise.reference_scatter:
        return None
    raised = stdtrit(noise.is_reference.sum(), 0.975) / 1.96
    return region.draws("references") * (raised * noise.reference_scatter * noise.is_reference)


SOURCES = [
    Source(FRAMES, _flicker, is_in_residuals=True),
    Source(FRAMES, _patches, is_in_residuals=True),
    Source(FRAMES, _drift),
    Source(FRAMES, _references),
]
