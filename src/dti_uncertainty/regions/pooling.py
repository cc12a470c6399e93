"""A region's variance on a scan with few spare images, by a moderated t.

With three b-values its own scatter has one degree of freedom, and may be a bend in its decay. So it is pooled with the
variance that the whole scan's noise and gains predict for it, which has many. If its scatter contradicts that
prediction, it is either a bend, and counts for nothing, or a fault of these frames, and stands alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ..core.scheme import ENOUGH_SPARE
from ..noise.model import noise_of
from .voxels import Voxels

CHANCE = 0.005  # that a region scatters so far beyond its prediction by chance
PATCH = 256  # voxels of a slice that may share one gain
STRAIGHT = 3.0  # standard errors by which a decay may seem to curve downwards


class Scatter(NamedTuple):
    """What a region's residual bootstrap found.

    Attributes
    ----------
    variance, freedom
        Of its ADC.
    answers, seen, of_noise
        (volumes): how its ADC answers each frame's log signal, the share of that frame's gain variance which the
        bootstrap finds, and the variance that noise gives that log signal.
    """

    variance: float
    freedom: float
    answers: np.ndarray
    seen: np.ndarray
    of_noise: np.ndarray


class Pooled(NamedTuple):
    """The variance of the region's gains, the degrees of freedom of the whole, and the weight of its own scatter."""

    gain_variance: float
    freedom: float
    kept: float = 1.0


def pool(voxels: Voxels, members: np.ndarray, slices: np.ndarray, own: Scatter) -> Pooled:
    """`slices` (Z) is the share of the members in each slice.

    The prediction's degrees of freedom are Satterthwaite's. They are few if it rests on the flicker of a few slices.
    """
    noise, in_slices, squares = noise_of(voxels.scan), float((slices**2).sum()), own.answers**2
    in_patches = noise.patch_variance * min(in_slices, PATCH / len(members))
    gains = np.array([noise.flicker.shared, noise.flicker.own * in_slices, in_patches])
    of_noise, of_gains = squares @ own.of_noise, gains * squares.sum()
    doubts = of_gains**2 / own.freedom / [1, max(len(noise.survey) - 1, 1), np.inf]
    freedom = (of_noise + of_gains.sum()) ** 2 / max(doubts.sum(), 1e-300)
    freedom = float(np.clip(freedom, own.freedom, ENOUGH_SPARE))
    kept, expected = own.freedom / freedom, of_noise + gains.sum() * (squares @ own.seen)
    if own.variance * own.freedom > expected * chdtri(own.freedom, CHANCE):
        is_bend = _may_be_a_bend(voxels, members, int(slices.argmax()), own.of_noise)
        kept, freedom = (0.0, freedom) if is_bend else (1.0, own.freedom)
    return Pooled(float(gains.sum()), freedom, kept)


def _may_be_a_bend(voxels: Voxels, members: np.ndarray, k: int, variances: np.ndarray) -> bool:
    """Perfusion, kurtosis and the floor all curve the log signal upwards, at every b."""
    scheme, usable = voxels.scan.schemes[k], voxels.scan.usable[k]
    if not scheme.hides_a_bend:
        return False
    signals = voxels.scan.data[tuple(axis[members] for axis in voxels.index)][:, usable]
    logs = np.log(signals[((signals > 0) & (signals < np.inf)).all(axis=1)])
    means = np.eye(scheme.shells.max() + 1)[:, scheme.shells] / np.bincount(scheme.shells)[:, None]
    bends = np.diff(np.diff(means, axis=0) / np.diff(scheme.shell_b_values)[:, None], axis=0)
    errors = np.sqrt(bends**2 @ variances[usable])
    return bool(len(logs) and (bends @ logs.mean(axis=0, dtype=float) > -STRAIGHT * errors).all())
