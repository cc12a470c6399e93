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
    squares, freedom = np.zeros((2, 2))
    for tiles in survey:
        scheme = tiles.scheme
        terms = new_axes(fourth_order(scheme.bvals, scheme.bvecs), scheme.columns)
        if not len(terms) or scheme.spare - len(terms) < LEAST_SPARE:
            return False
        explained = np.linalg.qr(scheme.typically_weighted(np.hstack([scheme.columns, terms.T])), "complete")[
            0
        ]
        filled = tiles.is_tissue.any(axis=(1, 2))
        signals, fitted = (
            part.sum(axis=(2, 3), dtype=float)[:, filled] for part in (tiles.signals, tiles.fitted)
        )
        means = scheme.typically_weighted(signals / fitted - 1)
        parts = (explained.T @ (means - means.mean(axis=1, keepdims=True)))[scheme.columns.shape[1] :] ** 2
        parts /= parts.sum(axis=0).clip(
            1e-300
        )  # each tile has one vote, so that a few wild ones decide nothing
        squares += parts[: len(terms)].sum(), parts[len(terms) :].sum()
        freedom += (filled.sum() - 1) * np.array([len(terms), scheme.spare - len(terms)])
    if not freedom.all():
        return False
    inside, outside = squares / freedom
    return bool(inside > outside * max(LEAST_EXCESS, fdtri(*freedom / 2, 1 - CHANCE)))
