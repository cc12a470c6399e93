"""The bend in a decay: how far the log signal lies from a straight line in b, as perfusion and kurtosis make it.

A pilot measures it at its own shells, the knots. Elsewhere it is taken to run straight from knot to knot, and on
past the ends. The log signal of any mixture of compartments is convex in b, so the truth lies under such a chord
between two knots, and above it beyond the ends. How far is limited by the neighbouring chords, and by what tissue does.
"""

import numpy as np

from ..core.scheme import UNIT, UNWEIGHTED_B

MOST_PERFUSION = 0.35  # in log signal, as from a blood fraction of 30%
SLOWEST_BLOOD, FASTEST_BLOOD = 0.007, 0.1  # mm²/s
MOST_KURTOSIS = 1.2  # about that of white matter and of dense tumours; most tissue has less
NEAR = 0.015  # a b-value within this share of a knot is that knot


def snapped(b_values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each b-value, or the knot that it stands for."""
    nearest = knots[abs(b_values[:, None] - knots).argmin(axis=1)]
    is_same = (abs(b_values - nearest) <= NEAR * nearest) | (np.maximum(b_values, nearest) <= UNWEIGHTED_B)
    return np.where(is_same, nearest, b_values)


def _intervals(b_values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The lower knot of each b-value's chord."""
    return (np.searchsorted(knots, b_values, side="right") - 1).clip(0, len(knots) - 2)


def interpolation(b_values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(b-values, knots): from the bend at the knots to that at some b-values."""
    b_values = snapped(b_values, knots)
    lower, rows = _intervals(b_values, knots), np.arange(len(b_values))
    share = (b_values - knots[lower]) / np.diff(knots)[lower]
    matrix = np.zeros((len(b_values), len(knots)))
    matrix[rows, lower], matrix[rows, lower + 1] = 1 - share, share
    return matrix


def turning(knots: np.ndarray) -> np.ndarray:
    """(knots − 2, knots): from the bend at the knots to the rise in its slope at each inner knot."""
    return np.diff(np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None], axis=0)


def gaps(b_values: np.ndarray, knots: np.ndarray, most_turns: np.ndarray, md: float) -> np.ndarray:
    """The most by which the true log signal can exceed `interpolation`'s; negative where it can only fall short.

    `most_turns` are upper limits of what `turning` gives, and MD is in 10⁻³ mm²/s.
    """
    b = snapped(b_values, knots)
    lower = _intervals(b, knots)
    left, right = knots[lower], knots[lower + 1]
    spanned = abs((b - left) * (b - right))
    blood = MOST_PERFUSION * np.exp(-SLOWEST_BLOOD * np.minimum(b, left))
    perfusion = blood * -np.expm1(-FASTEST_BLOOD * abs(b - left)) * abs(right - b) / (right - left)
    plausible = perfusion + MOST_KURTOSIS / 6 * (md * UNIT) ** 2 * spanned
    unknown = 1.0  # a turn that is far steeper than any decay
    turns = np.concatenate([[unknown], most_turns.clip(0), [unknown]])
    between = np.minimum((b - left) * turns[lower], (right - b) * turns[lower + 1])
    # Past the last knot, the decay may go on bending twice as sharply as it did over the last three.
    beyond = 2 * turns[-2] * spanned / (knots[-1] - knots[-min(3, len(knots))])
    return np.select(
        [b < knots[0], b > knots[-1]],
        [plausible, np.minimum(beyond, plausible)],
        -np.minimum(between, plausible),
    )
