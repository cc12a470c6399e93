"""Where fibres cross, the log signal varies with direction as no tensor's does. That is the same in every scan."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri

from ..core.scheme import new_axes
from .frames import CHANCE
from .survey import Tiles

LEAST_SPARE = 5  # volumes that must be left to measure the noise
LEAST_EXCESS = (
    1.5  # of the variance in those patterns over that in the others; less is not worth their freedom
)


def fourth_order(bvals: np.ndarray, bvecs: np.ndarray) -> np.ndarray:
    """(..., N, 15): the next terms of the log signal after a tensor's, which go as b² and the direction's fourth powers."""
    x, y, z = np.moveaxis(bvecs, -1, 0)
    powers = [x**a * y**b * z ** (4 - a - b) for a in range(5) for b in range(5 - a)]
    return 10 * (bvals / bvals.max())[..., None] ** 2 * np.stack(powers, axis=-1)


def shows_crossing(survey: Sequence[Tiles]) -> bool:
    """Whether the tiles' mean residuals lie in those terms more than in others. Noise and gains favour none."""
    within, overall = np.zeros(
        (2, 2, 2)
    )  # the squares and the degrees of freedom, in those terms and in the others
    for tiles in survey:
        scheme = tiles.scheme
        terms = new_axes(fourth_order(scheme.bvals, scheme.bvecs), scheme.columns)
        freedom = np.array([len(terms), scheme.spare - len(terms)])
        if not len(terms) or freedom[1] < LEAST_SPARE:
            return False
        filled = tiles.is_tissue.any(axis=(1, 2))
        signals, fitted = (
            part.sum(axis=(2, 3), dtype=float)[:, filled] for part in (tiles.signals, tiles.fitted)
        )
        snrs = (fitted.sum(axis=1) / fitted.sum() / scheme.noise_levels)[:, None]
        axes = np.linalg.qr(snrs * np.hstack([scheme.columns, terms.T]), "complete")[0]
        parts = axes.T[scheme.columns.shape[1] :] @ (snrs * (signals / fitted - 1))
        mean = parts.mean(axis=1, keepdims=True)
        within += (
            _votes(parts - mean, len(terms)),
            (filled.sum() - 1) * freedom / 2,
        )  # neighbouring tiles share errors
        overall += np.array([_votes(mean, len(terms)), freedom]) / len(
            survey
        )  # and all slices may share one flicker
    return any(
        freedom.all()
        and squares[0] / freedom[0] > squares[1] / freedom[1] * max(LEAST_EXCESS, fdtri(*freedom, 1 - CHANCE))
        for squares, freedom in (within, overall)
    )


def _votes(parts: np.ndarray, terms: int) -> np.ndarray:
    """The squares of the first `terms` rows, and of the rest. Each column counts as 1, so that a wild one decides nothing."""
    shares = parts**2 / (parts**2).sum(axis=0).clip(1e-300)
    return np.array([shares[:terms].sum(), shares[terms:].sum()])
