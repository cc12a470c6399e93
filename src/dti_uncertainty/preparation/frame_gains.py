"""How much brighter each whole frame is than the tensors explain."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from ..tensor.foreground import foreground_of_slice, sampled_slices
from ..tensor.voxels import fit_voxels
from .frames.missing import is_missing
from .frames.wall_signal import unexplained_by

SLICES, VOXELS = 16, 400  # that are looked at, and of each slice
MIN_VOXELS = 32


class Gains(NamedTuple):
    """Of one slice, for all of the scan's volumes. Those that are not usable have 0.

    Attributes
    ----------
    halves
        (2, volumes): the gains, less 1, that no tensor explains in two halves of the tissue.
    spare
        Their degrees of freedom.
    noise
        The variance that noise alone gives the mean of the two halves.
    """

    halves: np.ndarray
    spare: float
    noise: np.ndarray


def frame_gains(scan: Scan) -> list[Gains]:
    """Of those sampled slices that have enough tissue and spare volumes."""
    slices = sampled_slices(scan, SLICES).tolist()
    return scan.derived("frame gains", lambda: [found for k in slices if (found := _gains_in(scan, k))])


def gain_variances(scan: Scan) -> tuple[float, float, float]:
    """The part that a volume's slices share, each slice's own, and their sum in its standard errors.

    What two distant halves of the tissue have in common cannot be noise.
    """
    if not (gains := frame_gains(scan)):
        return 0.0, 0.0, 0.0
    first, second = np.swapaxes([one.halves for one in gains], 0, 1)
    spare = sum(one.spare for one in gains)
    total = max(float((first * second).sum() / spare), 0.0)
    chance = np.sqrt((first**2).sum() * (second**2).sum() / spare**3)
    between_slices = (first.sum(axis=0) @ second.sum(axis=0) / spare - total) / max(len(gains) - 1, 1)
    shared = float(np.clip(between_slices, 0, total))
    return shared, total - shared, float(total / max(chance, 1e-30))


def _gains_in(scan: Scan, k: int) -> Gains | None:
    i, j = np.nonzero(foreground_of_slice(scan, k))
    step, scheme, volumes = 1 + len(i) // VOXELS, scan.schemes[k], np.flatnonzero(scan.usable[k])
    signals = scan.signals(k, i[::step], j[::step])
    signals = signals[:, ~is_missing(signals).any(axis=0)]
    spare = np.trace(unexplained := unexplained_by(scheme.design, scheme.shells))
    if signals.shape[1] < MIN_VOXELS or spare < 0.5:
        return None
    fitted = fit_voxels(signals, scheme, constrained=False).signals(scheme)
    halves = np.array_split(np.arange(signals.shape[1]), 2)
    ratios = [signals[:, half].sum(axis=1) / fitted[:, half].sum(axis=1) for half in halves]
    first, second = (unexplained @ values for values in ratios)
    snrs = fitted.mean(axis=1) / scheme.noise_levels
    noise = np.sum(((first - second) / 2 * snrs) ** 2) / spare / snrs**2
    rows = np.zeros((3, scan.data.shape[3]))
    rows[:, volumes] = first, second, noise
    return Gains(rows[:2], spare, rows[2]) if np.isfinite(rows).all() else None
