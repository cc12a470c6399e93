"""The two RV insertions: where they put the segments, and whether the scan agrees with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.notices import Notice, Rank
from ..core.points import LANDMARKS, Point
from ..core.scan import Scan
from .apex import find_base
from .contours.insertions import right_ventricle_sides
from .ring import Ring

SEPTAL_ARC = (20.0, 172.0)  # degrees between insertions that tell one way round from the other
OFF_SEPTUM = 45.0  # degrees between the middle of the insertions and that of the right ventricle
CHECKED_SLICES = 5


class Insertions(NamedTuple):
    """For each slice, bearings in degrees from i towards j. `sense` (±1) leads from anterior through the septum."""

    anterior: dict[int, float]
    inferior: dict[int, float]
    sense: int


def read_insertions(scan: Scan, rings: dict[int, Ring], landmarks: Sequence[Point]) -> Insertions:
    """`rings` are those with a cavity. A slice without its own landmarks takes the bearings of the nearest."""
    bearings: dict[str, dict[int, float]] = {name: {} for name in LANDMARKS}
    for point in landmarks:
        k = point.voxel[2]
        if point.name not in LANDMARKS or k in bearings[point.name]:
            raise InputError(
                f"Slice {k}: '{point.name}' is one landmark too many. A slice takes one anterior and one inferior."
            )
        ring = rings[min(rings, key=lambda other: abs(other - k))]
        offset = np.array([point.i, point.j]) * scan.voxel_size[:2] - ring.centre
        if (
            not point.lies_in(scan.shape)
            or not 0.4 < np.hypot(*offset) / np.hypot(*ring.offsets).mean() < 2.5
        ):
            raise InputError(
                f"Slice {k}: the {point.name} landmark is far from the wall. Put it where the right ventricle joins."
            )
        bearings[point.name][k] = float(np.degrees(np.arctan2(offset[1], offset[0])))
    for name, known in bearings.items():
        if not known:
            raise InputError(
                f"The {name} landmark is missing. Mark where the right ventricle's {name} wall joins the left."
            )

    def nearest(name: str, k: int) -> float:
        return bearings[name][min(bearings[name], key=lambda other: abs(other - k))]

    senses: dict[int, int] = {}
    for k in sorted({point.voxel[2] for point in landmarks}):
        arc = (nearest("inferior", k) - nearest("anterior", k) + 180) % 360 - 180
        if not SEPTAL_ARC[0] <= abs(arc) <= SEPTAL_ARC[1]:
            raise InputError(
                f"Slice {k}: the landmarks lie {abs(arc):.0f}° apart, so the septum's side is unclear. "
                "Put them on the two RV insertions, usually 90–150° apart."
            )
        senses.setdefault(int(np.sign(arc)), k)
    if len(senses) > 1:
        raise InputError(
            f"The landmarks of slices {senses[1]} and {senses[-1]} run opposite ways. One pair is swapped."
        )
    anterior, inferior = ({k: nearest(name, k) for k in range(scan.shape[2])} for name in LANDMARKS)
    return Insertions(anterior, inferior, next(iter(senses)))


def check_apex(scan: Scan, painted: np.ndarray, base_first: list[int], base: int) -> list[Notice]:
    """Swapped insertions put the base, which lies towards higher k if `base` is 1, at the wrong end."""
    found = find_base(scan, painted)
    if found.direction != -base:
        return []
    where = (
        f"at slice {base_first[-1]}"
        if len(base_first) > 1
        else f"on the side of {'lower' if base > 0 else 'higher'} slices"
    )
    text = (
        f"The landmarks put the apex {where}, but {found.clue}. Anterior and inferior may be swapped, which would "
        "mirror the segments' numbers. If so, swap them back."
    )
    if not found.is_measured:
        text += " For an excised heart or an animal, this clue does not hold."
    return [Notice("insertions-swapped", Rank.WARNING, text)]


def check_right_ventricle(scan: Scan, rings: dict[int, Ring], insertions: Insertions) -> list[Notice]:
    """The shorter arc between the insertions should face the right ventricle, in the slices that show one."""
    wall = np.zeros(scan.shape, bool, order="F")
    for k in list(rings)[:: -(-len(rings) // CHECKED_SLICES)]:
        wall[*rings[k].voxels, k] = True
    turns = []
    for k, ends in right_ventricle_sides(scan, wall).items():
        x, y = (ends * scan.voxel_size[:2] - rings[k].centre).T
        seen = np.exp(1j * np.arctan2(y, x)).sum()
        marked = np.exp(1j * np.radians([insertions.anterior[k], insertions.inferior[k]])).sum()
        turns.append(abs(np.angle(seen * marked.conjugate(), deg=True)))
    if not turns or np.mean(np.array(turns) > OFF_SEPTUM) <= 0.5:
        return []
    text = (
        f"The right ventricle seems to lie about {np.median(turns):.0f}° around the wall from where the landmarks put "
        "the septum, which would give the segments wrong numbers. Check that they are where it joins the left one."
    )
    return [Notice("insertions-side", Rank.WARNING, text)]
