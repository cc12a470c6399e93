"""From a painted wall and two RV insertions to segments, depth and the wall's own axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.notices import Notice, Rank, counted
from ..core.points import Point
from ..core.result import empty_maps
from ..core.scan import Scan, unit_axes
from .edges import trim_edges
from .landmarks import check_apex, check_right_ventricle, read_insertions
from .levels import choose_levels, listed_slices
from .ring import NoRingError, Ring, find_ring
from .segments import ANTERIOR_INSERTION, CAP, PLACES, SEGMENTS, segment_at
from .surfaces import Shape, find_shape

MAX_NOTICES = 5
MANY_SLICES = 20  # in a longer stack, open rings at its ends are left out, as nobody could erase them all
DEPTHS = {"endo": 0.25, "wall": 0.5, "epi": 0.75}


@dataclass(frozen=True, eq=False)
class Wall:
    """Maps on the scan's grid, and the long axis from apex to base in scanner RAS. The cap has no depth or normal.

    Attributes
    ----------
    left_out
        The edge voxels that are not myocardium, or only partly.
    thickness
        In mm, along the normal.
    angle
        Degrees on the bull's-eye.
    normal
        (X, Y, Z, 3): the outward unit vector, in scanner RAS.
    normal_doubt
        Degrees by which the normal may be off across the slices, where the scan cannot confirm a tilt or a taper.
    normal_scatter
        The SD in degrees by which it turns from scan to scan, as noisy fibres confirm more or less of them.
    radius
        In mm, halfway through the wall of a typical slice.
    angles
        The frame of the angles: "wall" if the normals allow for taper and tilt, and "slice" if they lie in the slice.
    """

    segments: np.ndarray
    left_out: np.ndarray
    depth: np.ndarray
    thickness: np.ndarray
    angle: np.ndarray
    normal: np.ndarray
    normal_doubt: np.ndarray
    normal_scatter: np.ndarray
    long_axis: np.ndarray
    radius: float
    angles: str
    notices: tuple[Notice, ...]


def wall_axes(normal: np.ndarray, long_axis: np.ndarray) -> np.ndarray:
    """(3, voxels, 3): the unit vectors around the wall, along it towards the base, and out of it."""
    around = np.cross(long_axis, normal)
    around /= np.maximum(np.linalg.norm(around, axis=1, keepdims=True), 1e-12)
    return np.array([around, np.cross(normal, around), normal])


def divide_wall(
    scan: Scan,
    painted: np.ndarray,
    landmarks: Sequence[Point],
    levels: str = "",
    keep_edges: bool = False,
    control: Control | None = None,
    angles: str = "wall",
) -> Wall:
    """The insertions fix both the numbering and which end is the apex, however the file is stored."""
    control = control or Control()
    rings, notices = _find_rings(painted, scan.voxel_size[:2], control)
    left_out = np.zeros(scan.shape, bool, order="F")
    slices = [] if keep_edges else list(rings)
    for k, trimmed in zip(
        slices, in_threads(lambda k: trim_edges(scan, k, rings[k]), slices, control), strict=True
    ):
        rings[k], left_out[*trimmed.ring.voxels, k] = trimmed
    hollow = {k: ring for k, ring in rings.items() if not ring.is_cap}
    insertions, axes = read_insertions(scan, hollow, landmarks), unit_axes(scan.affine)
    # Seen from the apex, the way from the anterior insertion through the septum is counter-clockwise.
    base = int(np.sign(-insertions.sense * np.linalg.det(axes)))
    base_first = sorted(rings, reverse=base > 0)
    _check_caps(base_first, rings)
    level_of, about_levels = choose_levels(rings, base_first, scan.shape[2], levels)
    used = "slice" if len(hollow) == 1 else angles
    shape = find_shape(scan, rings, used == "slice", control)
    maps = empty_maps(["depth", "thickness", "angle", "normal_doubt", "normal_scatter"], scan.shape, control)
    maps |= empty_maps(["normal"], (*scan.shape, 3), control)
    segments = np.zeros(scan.shape, np.int32, order="F")

    def fill(k: int) -> None:
        ring = rings[k]
        index, bearing = (*ring.voxels, k), np.degrees(np.arctan2(*ring.offsets[::-1]))
        angle = (ANTERIOR_INSERTION + insertions.sense * (bearing - insertions.anterior[k])) % 360
        maps["angle"][index] = angle
        if ring.is_cap:
            segments[index] = CAP
            return
        segments[index] = segment_at(_levels_along_axis(scan, shape, ring, k, level_of), angle)
        for name, values in zip(
            ("depth", "thickness", "normal", "normal_doubt", "normal_scatter"), shape.layers[k], strict=True
        ):
            maps[name][index] = values

    list(in_threads(fill, rings, control))
    notices += check_right_ventricle(scan, hollow, insertions)
    if len(hollow) == len(rings):  # a cap has settled it
        notices += check_apex(scan, segments > 0, base_first, base)
    notices += [
        *_describe_edges(left_out, segments),
        _describe_shape(scan, shape, angles),
        *about_levels,
    ]
    radius = float(np.median([ring.radii.mean() for ring in hollow.values()]))
    return Wall(
        segments,
        left_out,
        **maps,
        long_axis=base * shape.axis,
        radius=radius,
        angles=used,
        notices=tuple(notices),
    )


def _find_rings(
    painted: np.ndarray, spacing: tuple[float, float], control: Control
) -> tuple[dict[int, Ring], list[Notice]]:
    def ring_in(k: int) -> Ring | NoRingError | None:
        try:
            return find_ring(painted[:, :, k], spacing, k)
        except NoRingError as error:
            return error

    slices = np.flatnonzero(painted.any(axis=(0, 1))).tolist()
    found = dict(zip(slices, in_threads(ring_in, slices, control), strict=True))
    rings = {k: ring for k, ring in found.items() if isinstance(ring, Ring)}
    refusals = {k: error for k, error in found.items() if isinstance(error, NoRingError)}
    flaws = [f"Slice {k}: a few stray voxels were left out." for k, ring in found.items() if ring is None]
    hollow = [k for k, ring in rings.items() if not ring.is_cap]
    if sum(rings[k].is_long for k in hollow) > len(hollow) / 2:
        raise InputError(
            "The wall is long and not round, as in a long-axis view. Segments and angles need short-axis slices. "
            "For MD and FA in this view, use the bootstrap analysis with a mask."
        )
    for k, error_of_slice in refusals.items():
        if len(hollow) < MANY_SLICES or hollow[0] < k < hollow[-1]:
            raise error_of_slice
        rings = {other: ring for other, ring in rings.items() if (other < k) == (hollow[0] < k)}
    if not hollow:
        raise InputError(
            "No slice of the mask is a ring. Paint the left ventricle's wall alone, without its cavity."
        )
    flaws += [flaw for ring in rings.values() for flaw in ring.flaws]
    if len(flaws) > MAX_NOTICES:
        flaws[MAX_NOTICES - 1 :] = [
            f"There are {len(flaws) - MAX_NOTICES + 1} more such flaws in later slices."
        ]
    if refusals:
        flaws.append(f"Only {listed_slices(list(rings))} were used, as the wall is no ring beyond them.")
    notices = [Notice("wall-mended", Rank.NOTE, text) for text in flaws]
    if other := sum(ring.right_ventricle for ring in rings.values()):
        text = f"The mask seems to include the right ventricle, so the analysis leaves out {counted(other, 'voxel')}."
        notices.append(Notice("right-ventricle", Rank.NOTE, text))
    return rings, notices


def _check_caps(base_first: list[int], rings: dict[int, Ring]) -> None:
    """Slices with no cavity must come last."""
    caps = [rings[k].is_cap for k in base_first]
    if caps == sorted(caps):
        return
    k = base_first[caps.index(True)]
    if caps == sorted(caps, reverse=True):
        raise InputError(
            f"Slice {k} has no cavity, like the apex, but the landmarks put it at the base. "
            "If anterior and inferior are swapped, swap them back; otherwise paint only the wall in that slice."
        )
    raise InputError(
        f"Slice {k} has no cavity, but is not at the apex. Paint only its wall, or erase the slice."
    )


def _levels_along_axis(
    scan: Scan, shape: Shape, ring: Ring, k: int, level_of: dict[int, int]
) -> np.ndarray | int:
    """In a volume, a voxel has the level of the slice that the long axis crosses at the voxel's own height."""
    if not shape.is_volume:
        return level_of[k]
    rises = shape.axis @ unit_axes(scan.affine)
    crossed = np.rint(k + rises[:2] @ ring.offsets / (rises[2] * scan.voxel_size[2]))
    slices = list(shape.layers)
    return np.interp(crossed, slices, [level_of[other] for other in slices]).astype(int)


def _describe_edges(left_out: np.ndarray, segments: np.ndarray) -> list[Notice]:
    if not (count := int(left_out.sum())):
        return []
    share = count / np.count_nonzero(segments)
    text = (
        f"The values leave out {counted(count, 'edge voxel')} ({share:.0%} of the wall), where blood, fat or air seems "
        "to be mixed with the muscle. The map 'Left out' shows them. To keep them, use --keep-edges."
    )
    return [Notice("edge-voxels", Rank.NOTE if share > 0.1 else Rank.ROUTINE, text)]


def _describe_shape(scan: Scan, shape: Shape, angles: str) -> Notice:
    if angles == "slice":
        return Notice(
            "taper", Rank.ROUTINE, "The angles are in the slice's frame, which takes the wall as a cylinder."
        )
    if len(shape.layers) == 1:
        text = (
            "One slice cannot show how the wall tapers, so the angles are in the slice's frame, which takes the wall "
            "as a cylinder. To compare them with those of a stack, analyse that with --angles slice."
        )
        return Notice("taper", Rank.NOTE, text)
    normal = np.linalg.inv(scan.affine[:3, :3])[2]
    tilt = np.degrees(np.arccos(min(abs(shape.axis @ normal) / np.linalg.norm(normal), 1)))
    source = "its surfaces in three dimensions" if shape.is_volume else "how the slices' rings widen"
    axis = f"lies {tilt:.0f}° off the slices' normal" if tilt >= 0.5 else "is taken as the slices' normal"
    text = f"The wall's taper comes from {source}. The heart's long axis {axis}."
    if shape.is_contradicted:
        text += " The rings suggest more tilt or taper than the fibres confirm, as separate breath-holds can make them."
    if (doubt := max(np.max(layer.doubt) for layer in shape.layers.values())) >= 5:
        text += f" The wall's slope is in doubt by up to {doubt:.0f}°, which widens the intervals of |E2A|."
    return Notice("taper", Rank.NOTE if doubt >= 5 else Rank.ROUTINE, text)


def place_points(wall: Wall) -> tuple[Point, ...]:
    """Pieciak's points, in the middle of each segment and layer that the wall has."""
    kept = [
        np.where(wall.left_out[:, :, k], 0, wall.segments[:, :, k]) for k in range(wall.segments.shape[2])
    ]
    is_there = np.array([np.bincount(numbers[numbers > 0], minlength=CAP + 1) > 0 for numbers in kept])
    points = []
    for name, (number, layer) in PLACES.items():
        if not len(slices := np.flatnonzero(is_there[:, number])):
            continue
        k = int(slices[len(slices) // 2])
        j, i = np.nonzero(np.equal(kept[k].T, number))
        if number == CAP:
            distance = np.hypot(i - i.mean(), j - j.mean())
        else:
            turn = (wall.angle[i, j, k] - SEGMENTS[number].middle + 180) % 360 - 180
            distance = np.hypot(turn / 60, wall.depth[i, j, k] - DEPTHS[layer])
        points.append(Point(name, int(i[best := distance.argmin()]), int(j[best]), k))
    return tuple(points)
