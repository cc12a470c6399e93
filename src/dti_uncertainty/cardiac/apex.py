"""Which end of a stack is the base, as far as the scan shows it without the RV insertions."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.scan import Scan, unit_axes

NARROWING = 1.1  # between the areas within the epicardium of the stack's two halves
SURE_NARROWING = 1.5  # a thick mid wall or a narrow base can give less, the wrong way
USUAL_LONG_AXIS = np.array([0.6, -0.6, 0.53])  # from a patient's apex to the base: right, back and up
USUAL_RIGHT_SIDE = np.array([0.7, 0.7, 0.0])  # from the left ventricle to the right: right and front
USUAL_WITHIN = 35.0  # degrees


class Base(NamedTuple):
    """`direction` is +1 if the base lies at higher k, −1 if at lower k, and 0 if the scan does not show it."""

    direction: int
    clue: str = ""
    is_measured: bool = False  # from the wall itself, and not from how hearts usually lie


def find_base(scan: Scan, wall: np.ndarray) -> Base:
    """From the wall's taper and the slices' tilt in the scanner. If they disagree, only a steep taper decides."""
    taper, usual = _taper(wall), _usual_direction(scan)
    direction = int(np.sign(taper)) if abs(taper) > np.log(NARROWING) else 0
    if direction and (direction != -usual or abs(taper) > np.log(SURE_NARROWING)):
        return Base(direction, "the ventricle narrows the other way", True)
    if usual and not direction:
        return Base(usual, "a patient's apex points the other way, to the left, front and feet")
    return Base(0)


def usual_right_side(scan: Scan) -> np.ndarray:
    """The unit vector along i and j to where a patient's RV lies. Zero unless the slices lie as a heart's do."""
    side = USUAL_RIGHT_SIDE @ unit_axes(scan.affine)[:, :2]
    return side / np.linalg.norm(side) if _usual_direction(scan) else np.zeros(2)


def _taper(wall: np.ndarray) -> float:
    """The log of the ratio of the later slices' area to the earlier ones'. 0 if the cavity widens the other way."""
    areas = np.array([_areas_within(wall[:, :, k]) for k in np.flatnonzero(wall.any(axis=(0, 1)))])
    if not (half := len(areas) // 2):
        return 0.0
    cavity, whole = np.log((areas[-half:].sum(axis=0) + 1) / (areas[:half].sum(axis=0) + 1))
    return float(whole) if cavity * whole > 0 else 0.0


def _usual_direction(scan: Scan) -> int:
    axes = unit_axes(scan.affine)
    normal = np.cross(axes[:, 0], axes[:, 1])
    cosine = normal @ USUAL_LONG_AXIS * np.sign(normal @ axes[:, 2])
    return int(np.sign(cosine)) if abs(cosine) > np.cos(np.radians(USUAL_WITHIN)) else 0


def _areas_within(painted: np.ndarray) -> np.ndarray:
    """Of discs with the reach of the inner and of the outer edge, which a gap in the ring hardly changes."""
    places = np.argwhere(painted & ~ndimage.binary_erosion(painted))
    squares = ((places - places.mean(axis=0)) ** 2).sum(axis=1)
    return np.pi * np.array([np.percentile(squares, 20), squares[squares >= np.median(squares)].mean()])
