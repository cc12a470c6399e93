"""Schemes from directions and b-values."""

import numpy as np

from .directions import DIRECTIONS
from .scheme import Scheme

PAPER_B_VALUES = (50.0, 600.0, 900.0)


def scheme_of(
    directions: np.ndarray | list, b_values: np.ndarray | tuple[float, ...] = PAPER_B_VALUES
) -> Scheme:
    """Every direction at every b-value, but one image at b = 0. A zero direction is a trace image."""
    units = np.asarray(directions, float) / np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-30)
    shells = [units if b > 0 else np.zeros((1, 3)) for b in b_values]
    return Scheme(np.repeat(np.asarray(b_values, float), [len(shell) for shell in shells]), np.vstack(shells))


def hemisphere(count: int) -> np.ndarray:
    """Unit vectors (count, 3) that cover z > 0 evenly, on a golden spiral."""
    steps = np.arange(count) + 0.5
    height, turn = steps / count, np.pi * (1 + 5**0.5) * steps
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])


def paper_scheme() -> Scheme:
    """Blackledge's 18 volumes."""
    return scheme_of(DIRECTIONS["six"])
