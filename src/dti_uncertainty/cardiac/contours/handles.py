"""A contour as a few handles, the smooth curve through them, and the wall between two curves."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.points import Point
from . import CONTOURS, ENDO, EPI

MIN_HANDLES = 4
SAME_ANGLE = np.radians(2)  # a handle this near to the one before it is a second click on that one


@dataclass(frozen=True, eq=False)
class Curve:
    """A closed curve through `handles` (count, 2), in voxels. Their order does not matter."""

    handles: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        """That of the best circle, which stays in place when handles crowd on one side."""
        middle = self.handles.mean(axis=0)
        offsets = self.handles - middle
        design = np.column_stack([2 * offsets, np.ones(len(offsets))])
        return middle + np.linalg.lstsq(design, (offsets**2).sum(axis=1))[0][:2]

    @property
    def is_closed(self) -> bool:
        """Whether there are enough handles, and they lie all round the centre."""
        angles = self._knots()[0]
        return len(angles) > MIN_HANDLES and np.diff(angles).max() < np.pi

    def radius(self, angles: np.ndarray) -> np.ndarray:
        """A periodic spline of the distance from the centre."""
        from scipy.interpolate import CubicSpline

        knots, radii = self._knots()
        return CubicSpline(knots, radii, bc_type="periodic")((angles - knots[0]) % (2 * np.pi) + knots[0])

    def line(self, count: int = 96) -> np.ndarray:
        """(count, 2) places along the curve, of which the last is the first."""
        angles = np.linspace(0, 2 * np.pi, count)
        return self.centre + self.radius(angles)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    def beyond(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """How far places lie outside the curve, along its radius. It is negative inside."""
        centre = self.centre
        along_i, along_j = i - centre[0], j - centre[1]
        return np.hypot(along_i, along_j) - self.radius(np.arctan2(along_j, along_i))

    def holds(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return self.beyond(i, j) < 0

    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        """The handles' rising angles and their radii, with the first once more at the end."""
        along_i, along_j = (self.handles - self.centre).T
        angles, radii = np.arctan2(along_j, along_i), np.hypot(along_i, along_j)
        # Each counts from the last one that was kept, so that a dense contour is thinned and not lost.
        order: list[int] = []
        for n in np.argsort(angles).tolist():
            if not order or (
                angles[n] - angles[order[-1]] > SAME_ANGLE
                and angles[n] < angles[order[0]] + 2 * np.pi - SAME_ANGLE
            ):
                order.append(n)
        return np.append(angles[order], angles[order[0]] + 2 * np.pi), np.append(
            radii[order], radii[order[0]]
        )


def curves_of(handles: Iterable[Point]) -> dict[int, dict[str, Curve]]:
    """By slice and by name, closed or not."""
    places: dict[int, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for handle in handles:
        places[handle.voxel[2]][handle.name].append((handle.i, handle.j))
    return {k: {name: Curve(np.array(own, float)) for name, own in places[k].items()} for k in sorted(places)}


def problem_of(curves: dict[str, Curve]) -> str:
    """What keeps one slice's curves from being a wall, with the way out; empty if nothing does."""
    for name in CONTOURS:
        if name not in curves or not curves[name].is_closed:
            return f"the {name}cardium needs at least {MIN_HANDLES} handles, spread all round it. Add some."
    if not curves[EPI].holds(*curves[ENDO].line().T).all():
        return "the endocardium is not inside the epicardium all the way round. Move its handles."
    return ""


def wall_between(curves: dict[str, Curve], shape: tuple[int, ...]) -> np.ndarray:
    """(X, Y): the voxels whose centres lie between one slice's two curves."""
    i, j = np.indices(shape[:2])
    return curves[EPI].holds(i, j) & ~curves[ENDO].holds(i, j)


def wall_of(handles: Iterable[Point], shape: tuple[int, int, int]) -> np.ndarray:
    """The mask of all slices. Contours that make no wall are refused."""
    wall = np.zeros(shape, np.int32, order="F")
    for k, curves in curves_of(handles).items():
        if not 0 <= k < shape[2]:
            raise InputError(f"There are contours on slice {k}, but the slices run from 0 to {shape[2] - 1}.")
        if problem := problem_of(curves):
            raise InputError(f"On slice {k}, {problem}")
        wall[:, :, k] = wall_between(curves, shape)
        if not wall[:, :, k].any():
            raise InputError(f"On slice {k}, no voxel lies between the contours. Give the handles in voxels.")
    return wall
