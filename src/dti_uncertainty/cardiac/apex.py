"""Which end of a stack is the base, as far as the scan shows it without the RV insertions."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.scan import Scan, unit_axes

NARROWING = 1.1  # between the areas within the epicardium of the stack's two halves
USUAL_LONG_AXIS = np.array([0.6, -0.6, 0.53])  # from a patient's apex to the base: right, back and up
USUAL_WITHIN = 35.0  # degrees


class Base(NamedTuple):
    """`direction` is +1 if the base lies at higher k, −1 if at lower k, and 0 if the scan does not show it."""

    direction: int
    clue: str = ""
    is_measured: bool = False  # from the wall itself, and not from how hearts usually lie


def find_base(scan: Scan, wall: np.ndarray) -> Base:
    """From the wall's taper or, failing that, from the slices' tilt in the scanner."""
    areas = [_area_within(wall[:, :, k]) for k in np.flatnonzero(wall.any(axis=(0, 1)))]
    if half := len(areas) // 2:
        first, last = sum(areas[:half]), sum(areas[-half:])
        if max(first, last) > NARROWING * min(first, last):
            return Base(1 if last > first else -1, "the ventricle narrows the other way", True)
    axes = unit_axes(scan.affine)
    normal = np.cross(axes[:, 0], axes[:, 1])
    cosine = normal @ USUAL_LONG_AXIS * np.sign(normal @ axes[:, 2])
    if abs(cosine) > np.cos(np.radians(USUAL_WITHIN)):
        return Base(
            int(np.sign(cosine)), "a patient's apex points the other way, to the left, front and feet"
        )
    return Base(0)


def _area_within(painted: np.ndarray) -> float:
    """Of the disc with the voxels' reach from their middle, which a gap in the ring hardly changes."""
    places = np.argwhere(painted & ~ndimage.binary_erosion(painted))
    squares = ((places - places.mean(axis=0)) ** 2).sum(axis=1)
    return float(np.pi * squares[squares >= np.median(squares)].mean())
