"""The wall on every slice, from one place in the cavity."""

from typing import NamedTuple

import numpy as np

from ...core.blocks import Control
from ...core.points import Point
from ...core.scan import Scan
from ...preparation.frames.alignment import measure_shifts
from ...preparation.frames.shifting import moved_back
from ...preparation.frames.window import Window
from . import CONTOURS
from .circles import Circles, find_circles
from .edges import RAYS, Contours, fit_contours
from .images import SliceImages, directions, reach_of

HANDLES = 8  # of each contour
# A ring needs a cavity that is clearly darker than its wall, an endocardium that shows on most rays, though papillary
# muscles hide some, and tissue nearly all round, which a gap between organs beside the lung has not.
MIN_CONTRAST, MIN_SEEN, MIN_WHOLE = 0.3, 0.55, 0.8
CLEAR_CONTRAST = 0.65  # the rings that real legs, a brain and a pelvis gave were fainter in some slice
MAX_GAP = 2  # slices without a wall, after which the search stops
HEART = 0.6  # of the reach: the radius of a disc that holds a left ventricle


class Ring(NamedTuple):
    """One slice's contours, and the circles that they started from."""

    circles: Circles
    contours: Contours

    @property
    def strength(self) -> float:
        """How much it is like a left ventricle. The organs round a gap between them have no even thickness."""
        thin, thick = np.quantile(self.contours.radii[1] - self.contours.radii[0], [0.1, 0.9])
        return float(self.circles.strength * self.contours.whole**2 * thin / thick)

    @property
    def is_faint(self) -> bool:
        return self.circles.contrast < CLEAR_CONTRAST or bool(self.contours.gaps.any())


def find_rings(scan: Scan, click: Point, control: Control, align: bool = False) -> dict[int, Ring]:
    """By slice. There are none if the clicked slice shows no wall.

    The search goes from slice to slice, each of which tells the next where the heart is and how large.
    With `align`, it first undoes the frames' shifts round that place.
    """
    rings = {}

    def look(k: int, place: np.ndarray, beside: Circles | None) -> Circles | None:
        control.check()
        images = slice_images(scan, k, align_at=place if align else None)
        circles = find_circles(images, place, beside)
        if ring := ring_in(images, circles):
            rings[k] = ring
            return circles
        return None

    first = click.voxel[2]
    start = look(first, np.array(click[1:3]) * scan.voxel_size[:2], None)
    if start is None:
        return {}
    for slices in (range(first + 1, scan.shape[2]), range(first - 1, -1, -1)):
        beside, latest = start, first
        for k in slices:
            if abs(k - latest) <= MAX_GAP and (circles := look(k, beside.centre, beside)):
                beside, latest = circles, k
    return rings


def ring_in(images: SliceImages, circles: Circles) -> Ring | None:
    """None unless the images surely show a ring round a cavity."""
    if circles.contrast < MIN_CONTRAST:
        return None
    contours = fit_contours(images, circles)
    if contours.gaps.any():  # an oval wall may have been cut short through its papillary muscles
        way = directions(RAYS)[contours.gaps].mean(axis=0) * (step := (circles.outer - circles.inner) / 2)
        wider = circles._replace(
            centre=circles.centre + way, inner=circles.inner + step, outer=circles.outer + step
        )
        if not (again := fit_contours(images, wider)).gaps.any():
            circles, contours = wider, again
    inner, outer = contours.radii
    is_ring = inner.min() > images.step / 2 and (outer - inner).min() > images.step
    return (
        Ring(circles, contours)
        if is_ring and contours.seen > MIN_SEEN and contours.whole > MIN_WHOLE
        else None
    )


def handles_of(contours: Contours, voxel_size: np.ndarray, k: int) -> list[Point]:
    places = (contours.centre + contours.radii[..., None] * directions(RAYS))[
        :, :: RAYS // HANDLES
    ] / voxel_size
    return [
        Point(name, i, j, k)
        for name, own in zip(CONTOURS, places.round(2).tolist(), strict=True)
        for i, j in own
    ]


def disc_around(scan: Scan, place: np.ndarray) -> np.ndarray:
    """(X, Y): where the left ventricle may be, if its cavity holds `place`, which is in mm."""
    i, j = np.indices(scan.shape[:2])
    distance = np.hypot(i * scan.voxel_size[0] - place[0], j * scan.voxel_size[1] - place[1])
    return distance <= max(HEART * reach_of(scan.shape, scan.voxel_size), distance.min())


def slice_images(scan: Scan, k: int, align_at: np.ndarray | None = None) -> SliceImages:
    """With `align_at`, which is in mm, the frames' shifts round that place are undone first."""
    if align_at is None:
        return SliceImages.of(scan, k)
    frames, scheme = scan.frames(k), scan.schemes[k]
    window = Window.around(disc_around(scan, align_at), frames)
    shifts = measure_shifts(window, scheme.shells).found * window.binning
    return SliceImages.of_frames(
        moved_back(frames, shifts) if shifts.any() else frames, scheme, scan.voxel_size
    )
