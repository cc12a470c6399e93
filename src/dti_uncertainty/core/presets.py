"""Schemes from directions and b-values."""

import numpy as np

from .directions import DIRECTIONS
from .scheme import Scheme

PAPER_B_VALUES = (50.0, 600.0, 900.0)


def scheme_of(
    directions: np.ndarray | list, b_values: np.ndarray | tuple[float, ...] = PAPER_B_VALUES
) -> Scheme:
    """Every direction at every b-value, but one image at b = 0."""
    units = np.asarray(directions, float) / np.linalg.norm(directions, axis=1, keepdims=True)
    shells = [units if b > 0 else np.zeros((1, 3)) for b in b_values]
    return Scheme(np.repeat(np.asarray(b_values, float), [len(shell) for shell in shells]), np.vstack(shells))


def paper_scheme() -> Scheme:
    """Blackledge's 18 volumes."""
    return scheme_of(DIRECTIONS["six"])
