"""Which side of the patient lies at each edge of a picture."""

from typing import NamedTuple

import numpy as np

_LETTERS = ("LR", "PA", "IS")  # towards the negative and the positive end of each axis of RAS
OBLIQUE = 0.4  # a second letter is added past about 24°


class Sides(NamedTuple):
    left: str
    right: str
    top: str
    bottom: str


def letters_of(direction: np.ndarray) -> str:
    """As in "R", or "RA" for an oblique direction in scanner RAS. The nearest axis comes first."""
    unit = direction / np.linalg.norm(direction)
    axes = [axis for axis in np.argsort(-abs(unit), kind="stable") if abs(unit[axis]) > OBLIQUE]
    return "".join(_LETTERS[axis][int(unit[axis] > 0)] for axis in axes)


def sides_of(rightwards: np.ndarray, downwards: np.ndarray) -> Sides:
    """From the directions in scanner RAS in which the picture runs to the right and down."""
    return Sides(
        letters_of(-rightwards), letters_of(rightwards), letters_of(-downwards), letters_of(downwards)
    )
