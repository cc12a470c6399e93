"""The helix of the whole heart, and what the fibres say about the gradient axes.

In a heart the first eigenvector lies in the wall, and its helix angle falls from the inside outwards. Directions
whose axes are swapped or flipped turn every eigenvector alike, and so break that pattern in a way that can be undone.
"""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.notices import Notice, Rank
from ..core.result import Result
from ..core.scan import Scan
from ..preparation.gradient_axes import IMAGE_AXES, SCANNER_AXES, axes_matrix
from ..regions.voxels import Voxels
from ..tensor.voxels import first_eigenvectors
from .wall import Wall, wall_axes

MIN_VOXELS, SAMPLED_VOXELS = 20, 2000
# Agreement is the mean squared cosine between the fibres and a normal helix: 1 at best, and ⅓ by chance. Rings in
# real legs, a brain and a pelvis gave 0.4–0.5 at their best, and synthetic hearts 0.68 or more at an SNR of 10.
GOOD_AGREEMENT, NO_AGREEMENT, CLEAR_GAIN = 0.62, 0.45, 0.1
# The mid-wall fibres' mean squared cosine with the slices' normal. A swap of axes gives at most 0.5.
THROUGH_SLICE = 0.7
# In degrees: a normal helix's fall across the wall, and its angle halfway through.
_NORMAL_SLOPES, _NORMAL_MIDDLES = (-60, -100, -140, -180), (-20, -10, 0, 10, 20)


class Helix(NamedTuple):
    """A line through the helix angle against depth, in degrees."""

    start: float
    slope: float

    def at(self, depth: np.ndarray) -> np.ndarray:
        return self.start + self.slope * depth


class Fibres(NamedTuple):
    """A sample of the wall's first eigenvectors (voxels, 3), with the wall's c, l and r there (3, voxels, 3)."""

    vectors: np.ndarray
    axes: np.ndarray
    depth: np.ndarray


def sample_fibres(voxels: Voxels, wall: Wall) -> Fibres:
    members = np.flatnonzero(np.isfinite(wall.depth[voxels.index]))
    members = members[:: 1 + len(members) // SAMPLED_VOXELS]
    index = tuple(axis[members] for axis in voxels.index)
    return Fibres(
        first_eigenvectors(voxels.tensors[members].T * 1e-3).T,
        wall_axes(wall.normal[index], wall.long_axis),
        wall.depth[index],
    )


def overall_helix(fibres: Fibres) -> Helix:
    """The line that fits the whole heart best, the angle being an axis."""
    around, along, _ = (fibres.axes * fibres.vectors).sum(axis=-1)
    slopes = np.arange(-240, 241, 10)
    resultants = np.exp(-2j * np.radians(slopes)[:, None] * fibres.depth) @ (around + 1j * along) ** 2
    best = abs(resultants).argmax()
    return Helix(float(np.degrees(np.angle(resultants[best])) / 2), float(slopes[best]))


def lacks_helix(scan: Scan, fibres: Fibres) -> bool:
    """Whether the fibres are unlike a heart's, however the gradient axes may be swapped or flipped."""
    if len(fibres.depth) < MIN_VOXELS:
        return False
    agreements, turns = _Agreements(fibres), (axes_matrix(text, scan.affine) for text in _corrections())
    return all(agreements(fibres.vectors @ turn.T).mean() < GOOD_AGREEMENT for turn in turns)


def check_gradient_axes(scan: Scan, fibres: Fibres, applied: str) -> Result:
    """Try every swap and flip, of the image's axes and of the scanner's. `applied` is the correction in force.

    If one fits clearly better, a notice says so, and the one-row table `gradient_axes` holds it.
    """
    if len(fibres.depth) < MIN_VOXELS:
        return Result()
    _refuse_long_axis(fibres)
    agreements = _Agreements(fibres)
    now, as_stored = agreements(fibres.vectors), fibres.vectors @ axes_matrix(applied, scan.affine)
    if now.mean() > 1 - CLEAR_GAIN:
        return Result()
    tried = {text: agreements(as_stored @ axes_matrix(text, scan.affine).T) for text in _corrections()}
    # Where the image's axes lie along the scanner's, the two kinds of correction tie, and the first is named.
    best = max(tried, key=lambda text: round(tried[text].mean(), 3))
    gain = tried[best] - now
    is_clear = gain.mean() > max(CLEAR_GAIN, 5 * gain.std() / np.sqrt(len(gain)))
    if is_clear and tried[best].mean() > GOOD_AGREEMENT:
        return _correction(fibres, best, now.mean(), tried[best].mean())
    if is_clear or now.mean() < NO_AGREEMENT:
        text = (
            "The fibres show no helix in the wall, and no swap or flip of the gradient axes gives one. The angles mean "
            "little. Check that the directions belong to these images, in this order, and that the mask is the wall."
        )
        return Result(notices=(Notice("no-helix", Rank.WARNING, text),))
    return Result()


class _Agreements:
    """Called with first eigenvectors, gives each voxel's agreement with the normal helix that fits them best."""

    def __init__(self, fibres: Fibres) -> None:
        lines = product(_NORMAL_MIDDLES, _NORMAL_SLOPES)
        angles = np.radians([middle + slope * (fibres.depth - 0.5) for middle, slope in lines])
        self.axes, self.cos, self.sin = fibres.axes[:2], np.cos(angles), np.sin(angles)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        around, along = (self.axes * vectors).sum(axis=-1)
        squares = (self.cos * around + self.sin * along) ** 2
        return squares[squares.sum(axis=1).argmax()]


def _correction(fibres: Fibres, best: str, before: float, after: float) -> Result:
    way_out = "leave --gradient-axes empty" if best == ",".join(IMAGE_AXES) else f"use --gradient-axes={best}"
    text = (
        "The fibres do not fit the wall, so the gradient directions' axes seem swapped or flipped, and every angle "
        f"is then wrong. MD and FA are not affected. To correct them, {way_out}, which takes the fibres' agreement "
        f"with a normal helix from {before:.0%} to {after:.0%}."
    )
    lie_in_wall = np.mean((fibres.axes[2] * fibres.vectors).sum(axis=-1) ** 2) < 0.15
    if lie_in_wall and overall_helix(fibres).slope > 0:
        text += " A helix that turns the other way can also be real, in situs inversus."
    table = pd.DataFrame([{"correction": best, "agreement": before, "corrected_agreement": after}])
    return Result(tables={"gradient_axes": table}, notices=(Notice("gradient-axes", Rank.WARNING, text),))


def _corrections() -> list[str]:
    """24 of each kind, since a direction and its opposite are one. Each is written with at most one minus."""
    return [
        ",".join(f"-{letter}" if place == flipped else letter for place, letter in enumerate(order))
        for letters in (IMAGE_AXES, SCANNER_AXES)
        for order, flipped in product(permutations(letters), (None, 0, 1, 2))
    ]


def _refuse_long_axis(fibres: Fibres) -> None:
    """Mid-wall fibres run around the cavity, so they cross a long-axis slice, whatever its outline."""
    middle = abs(fibres.depth - 0.5) < 0.2
    if (
        middle.sum() > MIN_VOXELS
        and np.mean((fibres.axes[1] * fibres.vectors).sum(axis=-1)[middle] ** 2) > THROUGH_SLICE
    ):
        raise InputError(
            "The mid-wall fibres cross the slices all around the wall, as in a long-axis view. Segments and angles "
            "need short-axis slices. For MD and FA in this view, use the bootstrap analysis with a mask."
        )
