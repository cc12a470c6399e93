"""Where the right ventricle (RV) joins the left."""

import numpy as np
from scipy import ndimage

from ...core.points import LANDMARKS, Point
from ...core.scan import Scan
from ..apex import find_base, usual_right_side
from .images import SliceImages, blood_share, directions

RAYS = 120
DEPTHS = np.arange(0.05, 1.3, 0.025)  # beyond the epicardium, in its radii
BESIDE = 0.11  # radii: the RV's cavity has begun by here
SEPTUM = 60, 170  # degrees: the narrowest and the widest
FREE_WALL = 4, 27  # degrees of the epicardium under the RV's own wall: if that does not show, and at most
MIN_DEPTH = 0.3  # radii; a shallower dark space is a vein, or a gap in the fat
USUAL_SIDE = 0.5  # the least cosine between an open space and the RV's usual side
SAME_SIDE = 40.0  # degrees between two slices' septa
MIN_MATCH = 0.55  # the share of the septum's rays that show a cavity, less that share of the other rays


def right_ventricle_sides(scan: Scan, wall: np.ndarray) -> dict[int, np.ndarray]:
    """For each slice that shows the RV: its two ends (2, 2) on the epicardium, as (i, j).

    The septum runs from the first to the second in the sense that leads from i to j. One slice can mistake fat or
    a vein for the RV, so most of the slices that show one must agree, and two at least if there are two.
    """
    slices = np.flatnonzero(wall.any(axis=(0, 1))).tolist()
    found = {k: sides_in(SliceImages.of(scan, k), wall[:, :, k] != 0, usual_right_side(scan)) for k in slices}
    sides = {k: ends for k, ends in found.items() if ends is not None}
    if not sides:
        return {}
    chords = np.array([complex(*((ends[1] - ends[0]) * scan.voxel_size[:2])) for ends in sides.values()])
    agree = abs(np.angle(chords[:, None] * chords.conj(), deg=True)) < SAME_SIDE
    most = agree[agree.sum(axis=1).argmax()]
    if most.sum() < min(2, len(slices)) or most.mean() <= 0.5:
        return {}
    return {k: ends for (k, ends), agrees in zip(sides.items(), most, strict=True) if agrees}


def propose_insertions(scan: Scan, wall: np.ndarray) -> tuple[Point, ...]:
    """One named pair, on the slice that agrees best with the others. None if the RV or the apex does not show."""
    sides, base = right_ventricle_sides(scan, wall), find_base(scan, wall != 0).direction
    if not sides or not base:
        return ()
    slices = sorted(sides, key=lambda k: abs(k - np.median(list(sides))))
    ways = np.array([sides[k] - np.argwhere(wall[:, :, k]).mean(axis=0) for k in slices])
    ways /= np.linalg.norm(ways, axis=-1, keepdims=True)
    # Each end should lie where the other slices have it, and the septum should take about a third of the ring.
    strays = np.arccos((ways * ways[:, None]).sum(axis=-1).clip(-1, 1)).mean(axis=(1, 2))
    spans = np.angle((ways[:, 1] @ [1, 1j]) / (ways[:, 0] @ [1, 1j])) % (2 * np.pi)
    k = slices[int((strays + abs(spans - 2 * np.pi / 3) / 2).round(1).argmin())]
    # Seen from the apex, the septum runs counter-clockwise from the anterior insertion.
    ends = sides[k][::-1] if base * np.linalg.det(scan.affine[:3, :3]) > 0 else sides[k]
    return tuple(Point(name, i, j, k) for name, (i, j) in zip(LANDMARKS, ends.round(2).tolist(), strict=True))


def sides_in(images: SliceImages, wall: np.ndarray, usual_side: np.ndarray) -> np.ndarray | None:
    """The ends of the arc of the epicardium that has a second cavity beside it."""
    places = np.argwhere(wall) * images.voxel_size
    centre, rays = (places.min(axis=0) + places.max(axis=0)) / 2, directions(RAYS)
    distances = np.linspace(0, np.linalg.norm(places - centre, axis=1).max() + images.step, 100)
    along = (centre + rays[:, None] * distances[:, None]) / images.voxel_size
    inside = ndimage.map_coordinates(wall.astype(float), np.moveaxis(along, -1, 0), order=1) > 0.5
    if not inside.any(axis=1).all() or inside[:, 0].any():
        return None
    outer = ndimage.uniform_filter1d((inside * distances).max(axis=1), 5, mode="wrap")
    middle = inside @ distances / inside.sum(axis=1)
    radii = np.column_stack([middle, outer[:, None] + outer.mean() * DEPTHS])
    sampled = images.sample(centre + rays[:, None] * radii[..., None])
    shows_cavity, shows_muscle = _beside_wall(*sampled, usual_side)
    arc = _best_arc(shows_cavity)
    if arc is None:
        return None
    ends = np.array(
        [_across_free_wall(shows_muscle, end, way) for end, way in zip(arc, (-1, 1), strict=True)]
    )
    return (centre + outer[ends, None] * rays[ends]) / images.voxel_size


def _across_free_wall(shows_muscle: np.ndarray, end: int, way: int) -> int:
    """From the cavity's last ray to the far side of the RV's own wall, unless fat or liver hides that."""
    onwards = shows_muscle[(end + way * np.arange(1, FREE_WALL[1] * RAYS // 360)) % RAYS]
    last = np.flatnonzero(onwards[:-1] & ~onwards[1:])
    return (end + way * (1 + last[0] if len(last) else FREE_WALL[0] * RAYS // 360)) % RAYS


def _beside_wall(
    weighted: np.ndarray, decay: np.ndarray, usual_side: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each ray, of samples in the wall and then at `DEPTHS`: how surely a cavity lies beside the wall, and whether muscle does.

    The lung is dark too. A cavity is told from it by its blood, or else as `_dark_cavities` does.
    """
    brightness = weighted[:, 1:] / ndimage.median_filter(weighted[:, 0], 9, mode="wrap")[:, None]
    blood = blood_share(decay[:, 1:], float(np.median(decay[:, 0])))
    muscle = np.minimum(brightness, 1) * (1 - blood)
    beside = abs(DEPTHS - BESIDE) < 0.06
    is_cavity = _dark_cavities(muscle < 0.35, usual_side)[:, beside].any(axis=1)
    has_blood = blood[:, beside].mean(axis=1) > 0.5
    is_hollow = muscle[:, beside].mean(axis=1) < 0.45
    return is_hollow * np.where(has_blood, 1.0, 0.75 * is_cavity), ~is_hollow


def _dark_cavities(dark: np.ndarray, usual_side: np.ndarray) -> np.ndarray:
    """Of the dark samples (rays, depths), those in a space that is deep, and closed by a wall.

    A dilated RV reaches beyond the samples, as the lung does. It counts if it lies on the RV's usual side.
    """
    spaces = ndimage.label(np.tile(dark, (3, 1)))[0]  # three turns, so that a space can spread round the wall
    is_cavity = np.zeros(spaces.max() + 1, bool)
    for label, (around, depths) in enumerate(ndimage.find_objects(spaces), 1):
        middle = directions(2 * RAYS)[(around.start + around.stop - 1) % (2 * RAYS)]
        may_be_open = around.stop - around.start < RAYS / 2 and middle @ usual_side > USUAL_SIDE
        is_cavity[label] = DEPTHS[depths.stop - 1] > MIN_DEPTH and (depths.stop < len(DEPTHS) or may_be_open)
    return is_cavity[spaces[RAYS : 2 * RAYS]]


def _best_arc(shows_cavity: np.ndarray) -> tuple[int, int] | None:
    """The first and the last ray of the arc that most surely is the septum."""
    totals = np.cumsum(np.concatenate([[0], shows_cavity, shows_cavity]))
    starts, lengths = np.arange(RAYS)[:, None], np.arange(*(np.array(SEPTUM) * RAYS // 360))
    within = totals[starts + lengths] - totals[starts]
    start, n = np.unravel_index((within - 0.5 * lengths).argmax(), within.shape)
    match = within[start, n] / lengths[n] - (totals[RAYS] - within[start, n]) / (RAYS - lengths[n])
    return (int(start), int(start + lengths[n] - 1)) if match > MIN_MATCH else None
