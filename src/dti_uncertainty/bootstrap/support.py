"""What each method can learn from a scheme: whether it runs, and with how many degrees of freedom."""

import numpy as np

from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS, Scheme, quadratic_form
from ..core.settings import METHODS

LONE_LEVERAGE = 0.9  # above this, the fit follows a sample so closely that its residual says little


def obstacle(scan: Scan, method: str) -> str | None:
    """Why a method cannot run on this scan, if it cannot."""
    for scheme in dict.fromkeys(scan.schemes):
        if method != "roi" and len(scheme) <= UNKNOWNS:
            return f"{len(scheme)} volumes leave no residual, so the noise cannot be estimated from the fit"
        if method == "repetition" and unrepeated(scheme).mean() > 0.5:
            return "most encodings were acquired only once"
    return None


def require(scan: Scan, method: str) -> None:
    if reason := obstacle(scan, method):
        supported = ", ".join(name for name in METHODS if not obstacle(scan, name))
        raise InputError(
            f"{scan.name}: the {method} bootstrap cannot run, as {reason}. This scan supports: {supported}."
        )


def unrepeated(scheme: Scheme) -> np.ndarray:
    return np.bincount(scheme.repeats)[scheme.repeats] == 1


def _typical_fit(scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """The weighted design and its pseudo-inverse, in tissue whose signal falls by 1/e at the highest b."""
    design = scheme.design * np.exp(-scheme.bvals / scheme.bvals.max())[:, None]
    return design, np.linalg.pinv(design)


def lone_samples(scheme: Scheme) -> np.ndarray:
    """Samples with no residual to speak of, such as a single reference image."""
    design, inverse = _typical_fit(scheme)
    return (design * inverse.T).sum(axis=1) > LONE_LEVERAGE


def degrees_of_freedom(scheme: Scheme, method: str) -> np.ndarray:
    """Those of the variance of MD, and of the tensor's shape. For `roi`, those of each neighbour.

    Notes
    -----
    The bootstrap's variance is Σ cₙ vₙ, where vₙ estimates sample n's noise and cₙ is its influence.
    Welch and Satterthwaite's rule gives (Σ c)² / cᵀKc, with K = cov(v) / 2σ⁴.
    """
    spare = len(scheme) - UNKNOWNS
    if method == "residual":
        return np.full(2, float(spare))
    design, inverse = _typical_fit(scheme)
    if method == "roi":
        covariance = np.eye(len(scheme))
    else:
        if method == "wild":
            borrows, left = lone_samples(scheme), np.eye(len(scheme)) - design @ inverse
            own = left**2 / np.maximum(np.outer(left.diagonal(), left.diagonal()), 1e-12)
        else:
            borrows, together = unrepeated(scheme), scheme.repeats[:, None] == scheme.repeats
            own = together / np.maximum(together.sum(axis=1) - 1, 1)
        covariance = np.where(borrows[:, None] | borrows, 1 / spare, own)
    mean = quadratic_form(np.zeros((1, 3)))
    shapes = (
        quadratic_form(scheme.bvecs[(scheme.shells == scheme.shells.max()) & scheme.bvecs.any(axis=1)]) - mean
    )
    influence = (np.vstack([mean, shapes]) @ inverse[:6]) ** 2
    freedom = influence.sum(axis=1) ** 2 / (influence @ covariance * influence).sum(axis=1)
    return np.array([freedom[0], freedom[1:].mean() if len(shapes) else freedom[0]])
