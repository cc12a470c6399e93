"""What a user adds to a scan: paint, points, landmarks, contours, decisions on frames, and protocols."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from ..cardiac.contours import CONTOURS
from ..core.errors import InputError
from ..core.notices import Notice, ranked
from ..core.points import Point
from ..core.scan import Scan
from ..core.scheme import Scheme

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..io.masks.layers import Layer
    from ..io.masks.matching import Mask as PlacedMask

MAX_HANDLES = 500  # of one contour in one slice
Mask: TypeAlias = Union[np.ndarray, "Layer", "PlacedMask", str, Path]
Points: TypeAlias = Union[Sequence[Point], "DataFrame", "Layer", str, Path]
Click: TypeAlias = Sequence[float] | Point | str
Decisions: TypeAlias = Mapping[tuple[int, int], bool] | str | Path


@dataclass(frozen=True, eq=False)
class Marks:
    """What the user gave beside the scan.

    Attributes
    ----------
    decisions
        `decisions[slice, frame]` rejects (True) or restores a frame.
    protocols
        By the setting's name.
    at, contours
        The click in the left ventricle's cavity, and the handles of its wall, named "endo" and "epi".
    """

    labels: np.ndarray | None = field(default=None, repr=False)
    points: tuple[Point, ...] = ()
    landmarks: tuple[Point, ...] = ()
    decisions: Mapping[tuple[int, int], bool] = field(default_factory=dict)
    protocols: Mapping[str, Scheme] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    label_names: Mapping[int, str] = field(default_factory=dict)
    at: Point | None = None
    contours: tuple[Point, ...] = ()

    def __bool__(self) -> bool:
        return (
            any((self.points, self.landmarks, self.decisions, self.at, self.contours))
            or self.labels is not None
        )

    @cached_property
    def digest(self) -> str:
        """Equal for marks that give equal results."""
        places = [
            [(name, *map(float, place)) for name, *place in points]
            for points in (self.points, self.landmarks, (self.at,) if self.at else (), self.contours)
        ]
        schemes = [
            (role, scheme.bvals.tolist(), scheme.bvecs.tolist())
            for role, scheme in sorted(self.protocols.items())
        ]
        described = places, sorted(self.decisions.items()), schemes, sorted(self.label_names.items())
        digest = hashlib.sha256(repr(described).encode())
        if self.labels is not None:
            digest.update(np.ascontiguousarray(self.labels.T, np.int32).data)
        return digest.hexdigest()


def gather_marks(
    scan: Scan,
    mask: Mask | None = None,
    points: Points | None = None,
    landmarks: Points | None = None,
    frames: Decisions | None = None,
    mask_by_index: bool = False,
    at: Click | None = None,
    contours: Points | None = None,
    structures: Sequence[str] = (),
) -> Marks:
    """Each may be given in memory or as a file."""
    from ..io.masks.layers import Layer, landmarks_of_layer, mask_of_layer, points_of_layer
    from ..io.masks.matching import Mask as PlacedMask
    from ..io.masks.matching import read_mask
    from ..io.text.sheets import read_frame_decisions, read_landmarks, read_points

    labels: np.ndarray | None
    if isinstance(mask, Layer):
        labels, names, notices = mask_of_layer(mask, scan)
    elif isinstance(mask, str | Path):
        labels, names, notices = read_mask(mask, scan, mask_by_index, structures)
    elif isinstance(mask, PlacedMask):
        labels, names, notices = mask
    elif structures:
        raise InputError(
            "Structures were chosen, but there is no file to choose them from. Give it as the mask."
        )
    else:
        labels, names, notices = mask, {}, ()
    return Marks(
        labels,
        _gathered(points, scan, read_points, points_of_layer),
        _gathered(landmarks, scan, read_landmarks, landmarks_of_layer),
        read_frame_decisions(frames)
        if isinstance(frames, str | Path)
        else {(int(k), int(n)): bool(rejected) for (k, n), rejected in (frames or {}).items()},
        notices=ranked(notices),
        label_names=names,
        at=None if at is None else _clicked(at),
        contours=_handles(_gathered(contours, scan, read_points, points_of_layer)),
    )


def _gathered(points: Any, scan: Scan, of_file: Callable, of_layer: Callable) -> tuple[Point, ...]:
    from ..io.masks.layers import Layer

    if isinstance(points, str | Path):
        return of_file(points)
    if isinstance(points, Layer):
        points = of_layer(points, scan)
    elif hasattr(points, "columns"):
        if lacking := [column for column in Point._fields if column not in points.columns]:
            raise InputError(f"The table of points has no column {lacking[0]!r}. It needs name, i, j and k.")
        points = points[list(Point._fields)].to_numpy().tolist()
    return tuple(map(_checked, points or ()))


def _clicked(at: Click) -> Point:
    """From three numbers, or from them as text, such as '38 29 1' or '(38, 29, 1)'."""
    if isinstance(at, Point):
        at = at[1:]
    words = re.split(r"[\s,;]+", at.strip("()[] ")) if isinstance(at, str) else at
    try:
        i, j, k = map(float, words)
    except (TypeError, ValueError):
        raise InputError(f"{at!r} is no voxel. Give three indices, such as 38 29 1.") from None
    return _checked(Point("cavity", i, j, k))


def _handles(points: tuple[Point, ...]) -> tuple[Point, ...]:
    handles = tuple(map(_as_handle, points))
    for (name, k), count in Counter((point.name, point.voxel[2]) for point in handles).most_common(1):
        if count > MAX_HANDLES:
            raise InputError(
                f"The {name} contour of slice {k} has {count:,} handles, and the limit is {MAX_HANDLES}. A smooth "
                "curve is drawn through them, so a dozen are enough."
            )
    return handles


def _as_handle(point: Point) -> Point:
    """Its name may be written out, and in any letter case."""
    for name in CONTOURS:
        if point.name.lower().startswith(name):
            return point._replace(name=name)
    raise InputError(f"{point.name!r} is no contour. Name each handle endo or epi.")


def _checked(point: Point) -> Point:
    """As it would come back from a file, so that a rerun gives the same table."""
    name, *place = point
    if not str(name).strip() or not np.isfinite(place).all():
        raise InputError(f"{point} needs a name and three finite indices.")
    return Point(str(name).strip(), *map(float, place))
