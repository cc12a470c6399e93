"""The two images of a slice in which the wall is looked for, and what they say about each tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from ...core.scan import Scan
from ...core.scheme import Scheme
from ...preparation.frames.missing import is_missing
from ...preparation.frames.shells import main_shell

REACH = 60.0  # mm from the cavity's centre to the farthest place that matters
STEPS = 40  # within the reach; finer images are smoothed
FAT, BLOOD = 0.6, 1.55  # times muscle's decay; tissue that decays less is fat, and more is blood or fluid


@dataclass(frozen=True, eq=False)
class SliceImages:
    """Means (X, Y) of the least weighted shell, and of the largest other one. Places are in mm from voxel (0, 0)."""

    reference: np.ndarray
    weighted: np.ndarray
    voxel_size: np.ndarray

    @classmethod
    def of_frames(cls, frames: np.ndarray, scheme: Scheme, voxel_size: tuple[float, ...]) -> "SliceImages":
        return cls(
            shell_mean(frames, scheme, False), shell_mean(frames, scheme, True), np.array(voxel_size[:2])
        )

    @classmethod
    def of(cls, scan: Scan, k: int) -> "SliceImages":
        return cls.of_frames(scan.frames(k), scan.schemes[k], scan.voxel_size)

    @property
    def reach(self) -> float:
        return reach_of(self.weighted.shape, tuple(self.voxel_size))

    @property
    def step(self) -> float:
        """The size of the finest detail that is used, in mm."""
        return max(float(self.voxel_size.min()), self.reach / STEPS)

    def sample(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At `places` (..., 2): the weighted image, and its decay, which is log(reference / weighted)."""
        blur = 0.5 * np.sqrt(np.maximum((self.step / self.voxel_size) ** 2 - 1, 0))
        indices = np.moveaxis(places / self.voxel_size, -1, 0)
        reference, weighted = (
            ndimage.map_coordinates(ndimage.gaussian_filter(image, blur), indices, order=1, mode="nearest")
            for image in (self.reference, self.weighted)
        )
        scale = max(float(weighted.max()), 1e-300)
        reference, weighted = reference / scale + 1e-3, weighted / scale + 1e-3
        return weighted, np.log(reference / weighted)


def reach_of(shape: tuple[int, ...], voxel_size: tuple[float, ...]) -> float:
    """In mm; less in the small image of a small animal's heart."""
    return min(REACH, 0.6 * max(shape[0] * voxel_size[0], shape[1] * voxel_size[1]))


def shell_mean(frames: np.ndarray, scheme: Scheme, weighted: bool) -> np.ndarray:
    """The reference or the weighted image, of frames (N, X, Y). Missing samples do not count."""
    shell = main_shell(scheme.shells[scheme.shells > 0]) if weighted and scheme.shells.any() else 0
    own = frames[scheme.shells == shell]
    missing = is_missing(own)
    np.copyto(own, 0, where=missing)
    return own.sum(axis=0, dtype=float) / np.maximum(len(own) - missing.sum(axis=0, dtype=np.int32), 1)


def directions(count: int) -> np.ndarray:
    """Unit vectors (count, 2) at equal angles, from i towards j."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def blood_share(decay: np.ndarray, muscle_decay: float) -> np.ndarray:
    """From 0 to 1. Flowing blood loses its signal much faster than muscle, however bright it is."""
    return special.expit((decay / max(muscle_decay, 0.05) - BLOOD) / 0.12)


def fat_share(decay: np.ndarray, muscle_decay: float) -> np.ndarray:
    """From 0 to 1. Fat hardly loses any signal, and neither does the noise in the lungs."""
    return special.expit((FAT - decay / max(muscle_decay, 0.05)) / 0.08)
