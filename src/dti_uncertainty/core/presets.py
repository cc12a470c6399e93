"""Named sets of encoding directions."""

import numpy as np

from .metrics import DIAGONALS
from .scheme import Scheme

PAPER_B_VALUES = (50.0, 600.0, 900.0)
DIRECTIONS = {
    "orthogonal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "tetrahedral": list(DIAGONALS.values()),
    "six": [(0, -1, 1), (0, -1, -1), (-1, 0, 1), (-1, 0, -1), (1, -1, 0), (-1, -1, 0)],
    **{name: [vector] for name, vector in DIAGONALS.items()},
    "x": [(1, 0, 0)],
    "y": [(0, 1, 0)],
    "z": [(0, 0, 1)],
}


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
