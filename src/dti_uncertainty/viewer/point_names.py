"""Names for new points, and where on the canvas there is room to write them."""

from collections.abc import Sequence

import numpy as np

from ..cardiac.segments import PLACES, place_of
from ..core.points import LANDMARKS, Point
from ..core.scan import Scan
from ..figures.drawing.upright import upright
from ..io.masks.layers import unused_name

LETTER = 0.013  # of the image's width, when it fills the canvas


def next_landmark(names: Sequence[str]) -> str:
    anterior, inferior = LANDMARKS
    return inferior if names and names[-1] == anterior else anterior


class Guide:
    """While it is on, new points are named for Pieciak's 33 places in turn."""

    def __init__(self) -> None:
        self.is_on, self.skipped = False, set[str]()

    def next_place(self, names: Sequence[str]) -> str | None:
        """The first that is neither placed nor skipped."""
        placed = set(map(place_of, names))
        open_places = (
            name for name, place in PLACES.items() if place not in placed and name not in self.skipped
        )
        return next(open_places, None) if self.is_on else None

    def next_point(self, names: list[str]) -> str:
        return self.next_place(names) or unused_name(names)


def _letter_in_voxels(scan: Scan) -> np.ndarray:
    """A letter's width, in voxels along i and along j."""
    in_plane = np.array(scan.voxel_size[:2])
    return LETTER * (in_plane * scan.shape[:2]).max() / in_plane


def names_with_room(scan: Scan, points: Sequence[Point], labels: np.ndarray | None) -> list[str]:
    """Each name, or nothing where it could cover the mask or another point, whichever way up the slice is."""
    names, voxels, letter = [], np.array([point.voxel for point in points]), _letter_in_voxels(scan)
    for point, voxel in zip(points, voxels, strict=True):
        reach = np.ceil((len(point.name) + 1) * letter).astype(int)
        neighbours = (abs(voxels - voxel) <= (*reach, 0)).all(axis=1).sum() - 1
        (i, j), (last_i, last_j) = np.maximum(voxel[:2] - reach, 0), voxel[:2] + reach + 1
        has_room = point.lies_in(scan.shape) and not neighbours
        if has_room and labels is not None:
            has_room = not labels[i:last_i, j:last_j, voxel[2]].any()
        names.append(f" {point.name}" if has_room else "")
    return names


def insertion_names(scan: Scan, landmarks: Sequence[Point]) -> list[str]:
    """The upper one is raised and the lower one dropped, so that both clear the right ventricle's own wall."""
    turn, places = upright(scan.affine), np.array([(point.i, point.j) for point in landmarks])
    depths, across = places.T if turn.swapped else places.T[::-1]
    if np.ptp(across) > np.ptp(depths):  # they lie side by side
        return [point.name for point in landmarks]
    is_lower = (depths > depths.mean()) == turn.downwards
    return [
        f" \n \n{point.name}" if lower else f"{point.name}\n \n "
        for point, lower in zip(landmarks, is_lower, strict=True)
    ]


def off_the_wall(scan: Scan, landmarks: Sequence[Point], labels: np.ndarray | None) -> np.ndarray:
    """The shift in k, j and i that takes the insertions' names away from the wall, towards the right ventricle."""
    outwards = np.array([0.0, -1.0])
    if landmarks and labels is not None:
        centre = np.argwhere(labels.any(axis=2)).mean(axis=0)
        outwards = np.mean([(point.i, point.j) for point in landmarks], axis=0) - centre
    i, j = 7 * _letter_in_voxels(scan) * outwards / (np.linalg.norm(outwards) or 1)
    return np.array([0, j, i])
