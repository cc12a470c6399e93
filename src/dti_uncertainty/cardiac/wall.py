"""From a painted wall and two RV insertions to segments, depth and the wall's own axes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..core.points import LANDMARKS, Point
from ..core.result import empty_maps
from ..core.scan import Scan, unit_axes
from .ring import Ring, find_ring
from .segments import ANTERIOR_INSERTION, CAP, LEVELS, PLACES, SEGMENTS, segment_at

SEPTAL_ARC = (20.0, 172.0)  # degrees between insertions that tell one way round from the other
MAX_NOTICES = 5
DEPTHS = {"endo": 0.25, "epi": 0.75}


@dataclass(frozen=True, eq=False)
class Wall:
    """Maps on the scan's grid, and the long axis from apex to base in scanner RAS.

    Attributes
    ----------
    angle
        Degrees on the bull's-eye.
    normal
        (X, Y, Z, 3): the outward unit vector in the slice's plane, in scanner RAS.
    """

    segments: np.ndarray
    depth: np.ndarray
    angle: np.ndarray
    normal: np.ndarray
    long_axis: np.ndarray
    notices: tuple[str, ...]


def divide_wall(scan: Scan, painted: np.ndarray, landmarks: Sequence[Point], levels: str = "") -> Wall:
    """The insertions fix both the numbering and which end is the apex, however the file is stored."""
    spacing, axes = scan.voxel_size[:2], unit_axes(scan.affine)
    found = {
        k: find_ring(painted[:, :, k], spacing, k) for k in np.flatnonzero(painted.any(axis=(0, 1))).tolist()
    }
    rings = {k: ring for k, ring in found.items() if ring}
    hollow = {k: ring for k, ring in rings.items() if not ring.is_cap}
    if not hollow:
        raise InputError(
            "No slice of the mask is a ring. Paint the left ventricle's wall alone, without its cavity."
        )
    notices = [f"Slice {k}: a few stray voxels left out." for k in found if k not in rings]
    notices += [notice for ring in rings.values() for notice in ring.notices]
    if len(notices) > MAX_NOTICES:
        notices[MAX_NOTICES - 1 :] = [
            f"There are {len(notices) - MAX_NOTICES + 1} more such flaws in later slices."
        ]
    anterior, sense = _insertions(scan, hollow, landmarks)
    # Seen from the apex, the way from the anterior insertion through the septum is counter-clockwise.
    long_axis = -sense * np.cross(axes[:, 0], axes[:, 1])
    base_first = sorted(rings, reverse=bool(long_axis @ axes[:, 2] > 0))
    notices += _check_order(base_first, rings)
    level_of = _levels([k for k in base_first if k in hollow], levels)
    maps = empty_maps(["depth", "angle"], scan.shape) | empty_maps(["normal"], (*scan.shape, 3))
    segments = np.zeros(scan.shape, np.int32, order="F")
    for k, ring in rings.items():
        index, bearing = (ring.i, ring.j, k), np.degrees(np.arctan2(*ring.offsets[::-1]))
        angle = (ANTERIOR_INSERTION + sense * (bearing - anterior.get(k, 0))) % 360
        segments[index] = segment_at(level_of.get(k, 3), angle)
        maps["depth"][index], maps["angle"][index] = ring.depth, angle
        maps["normal"][index] = ring.normal.T @ axes[:, :2].T
    notices.append(_describe_levels({k: level_of.get(k, 3) for k in rings}))
    return Wall(segments, **maps, long_axis=long_axis / np.linalg.norm(long_axis), notices=tuple(notices))


def _insertions(
    scan: Scan, rings: dict[int, Ring], landmarks: Sequence[Point]
) -> tuple[dict[int, float], int]:
    """Each slice's bearing of the anterior insertion, and the sense (±1) from it through the septum."""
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
    return {k: nearest("anterior", k) for k in rings}, next(iter(senses))


def _check_order(base_first: list[int], rings: dict[int, Ring]) -> list[str]:
    """The cap must come last, and the cavity should narrow towards it."""
    caps = [rings[k].is_cap for k in base_first]
    if caps != sorted(caps):
        k = base_first[caps.index(True)]
        if caps == sorted(caps, reverse=True):
            raise InputError(
                f"Slice {k} has no cavity, like the apex, but the landmarks put it at the base. "
                "If anterior and inferior are swapped, swap them back; otherwise paint only the wall in that slice."
            )
        raise InputError(
            f"Slice {k} has no cavity, but is not at the apex. Paint only its wall, or erase the slice."
        )
    hollow = [k for k in base_first if not rings[k].is_cap]
    areas, half = [rings[k].cavity_area for k in hollow], len(hollow) // 2
    if half and sum(areas[-half:]) > 1.1 * sum(areas[:half]):
        return [
            f"The landmarks put the apex at slice {hollow[-1]}, but the cavity is narrower at slice {hollow[0]}. "
            "Anterior and inferior may be swapped, which would mirror the segments."
        ]
    return []


def _levels(base_first: list[int], text: str) -> dict[int, int]:
    count = len(base_first)
    if not text.strip():
        return {k: int(3 * (n + 0.5) / count) for n, k in enumerate(base_first)}
    sizes = re.split(r"[\s,;]+", text.strip())
    if len(sizes) != 3 or not all(map(str.isdecimal, sizes)) or sum(map(int, sizes)) != count:
        raise InputError(
            f"levels is {text!r}. Give how many slices are basal, mid and apical: three whole numbers "
            f"that add up to the {count} with a cavity."
        )
    return dict(zip(base_first, np.repeat(range(3), list(map(int, sizes))).tolist(), strict=True))


def _describe_levels(level_of: dict[int, int]) -> str:
    parts = []
    for level, name in enumerate((*LEVELS, "apex cap")):
        if slices := sorted(k for k in level_of if level_of[k] == level):
            parts.append(f"{name} {slices[0]}" + f"–{slices[-1]}" * (len(slices) > 1))
    return f"Slices by level: {', '.join(parts)}."


def place_points(wall: Wall) -> tuple[Point, ...]:
    """Pieciak's points, in the middle of each segment and layer that the wall has."""
    voxels = np.nonzero(wall.segments)
    numbers, angles, depths = wall.segments[voxels], wall.angle[voxels], wall.depth[voxels]
    points = []
    for name, (number, layer) in PLACES.items():
        if not len(members := np.flatnonzero(numbers == number)):
            continue
        i, j, k = (axis[members] for axis in voxels)
        if number == CAP:
            distance = np.hypot(i - i.mean(), j - j.mean()) / len(members)
        else:
            turn = (angles[members] - SEGMENTS[number].middle + 180) % 360 - 180
            distance = np.hypot(turn / 60, depths[members] - DEPTHS[layer])
        slices = np.unique(k)
        best = (distance + 10 * (k != slices[len(slices) // 2])).argmin()
        points.append(Point(name, int(i[best]), int(j[best]), int(k[best])))
    return tuple(points)
