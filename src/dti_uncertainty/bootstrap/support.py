"""What a scheme lets each bootstrap learn: which samples show their own noise, and the degrees of freedom.

Degrees of freedom come as an array (2, pools): those of the tensor's size and of its shape, for a voxel with
each number of samples (or, for `roi`, of neighbours).
"""

import numpy as np

from ..core.scheme import Scheme, quadratic_form
from ..core.signal_models import TENSOR

SIZE, SHAPE = 0, 1
LONE_LEVERAGE = 0.9  # above this, the fit follows a sample so closely that its residual says little


def unrepeated(scheme: Scheme) -> np.ndarray:
    return np.bincount(scheme.repeats)[scheme.repeats] == 1


def lone_samples(scheme: Scheme) -> np.ndarray:
    """Samples with no residual to speak of, such as a single reference image."""
    return scheme.slack < 1 - LONE_LEVERAGE


def roi_freedom(scheme: Scheme, largest_pool: int) -> np.ndarray:
    """Each neighbour beyond the first gives every volume one more."""
    return _satterthwaite(scheme, np.eye(len(scheme))) * (np.arange(largest_pool + 1) - 1)


def residual_freedom(scheme: Scheme) -> np.ndarray:
    """The samples that the fit and its misfit leave spare. The misfit never takes the last."""
    spare = np.arange(len(scheme) + 1.0) - scheme.model.unknowns
    return np.tile(np.maximum(spare - len(scheme.misfit), np.minimum(spare, 1)), (2, 1))


def wild_freedom(scheme: Scheme) -> np.ndarray:
    """The squared residuals covary as the squared correlations of I − H."""
    axes = scheme.fitted_axes / np.sqrt(scheme.slack.clip(1e-6))[:, None]
    own = axes @ axes.T
    own **= 2
    np.fill_diagonal(own, 1)
    return _with_borrowing(scheme, own, lone_samples(scheme))


def repetition_freedom(scheme: Scheme) -> np.ndarray:
    together = scheme.repeats[:, None] == scheme.repeats
    return _with_borrowing(scheme, together / np.maximum(together.sum(axis=1) - 1, 1), unrepeated(scheme))


def _with_borrowing(scheme: Scheme, own: np.ndarray, borrows: np.ndarray) -> np.ndarray:
    own[borrows] = own[:, borrows] = (
        1 / residual_freedom(scheme)[SIZE, -1]
    )  # in place, as it can be very large
    return np.minimum(_satterthwaite(scheme, own), residual_freedom(scheme))


def _satterthwaite(scheme: Scheme, covariance: np.ndarray) -> np.ndarray:
    """Degrees of freedom (2, 1) of the size and the shape.

    Notes
    -----
    The bootstrap's variance is Σ cₙ vₙ, where vₙ estimates sample n's noise and cₙ is its influence.
    Welch and Satterthwaite's rule gives (Σ c)² / cᵀKc, with K = cov(v) / 2σ⁴ the `covariance`.
    """
    influence = influences(scheme) ** 2
    freedom = influence.sum(axis=1) ** 2 / (influence @ covariance * influence).sum(axis=1)
    return np.array([[freedom[0]], [freedom[1:].mean() if len(freedom) > 1 else freedom[0]]])


def influences(scheme: Scheme) -> np.ndarray:
    """(1 + shapes, N): how MD, and the anisotropy along each direction, answer each volume's noise in typical tissue."""
    mean = quadratic_form(np.zeros((1, 3)))
    strongest = (scheme.shells == scheme.shells.max()) & scheme.bvecs.any(axis=1) & (scheme.model is TENSOR)
    shapes = quadratic_form(scheme.bvecs[strongest]) - mean
    return np.vstack([mean, shapes]) @ np.linalg.pinv(scheme.typically_weighted(scheme.design), 1e-9)[:6]
