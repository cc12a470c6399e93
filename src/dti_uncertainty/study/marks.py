"""What a user adds to a scan: paint, points, landmarks, decisions on frames, and protocols from files."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..core.errors import InputError
from ..core.notices import Notice, ranked
from ..core.points import Point
from ..core.scan import Scan
from ..core.scheme import Scheme

Mask: TypeAlias = np.ndarray | str | Path
Points: TypeAlias = Sequence[Point] | str | Path
Decisions: TypeAlias = Mapping[tuple[int, int], bool] | str | Path


@dataclass(frozen=True, eq=False)
class Marks:
    """`decisions[slice, frame]` rejects (True) or restores a frame. `protocols` is by the setting's name."""

    labels: np.ndarray | None = field(default=None, repr=False)
    points: tuple[Point, ...] = ()
    landmarks: tuple[Point, ...] = ()
    decisions: Mapping[tuple[int, int], bool] = field(default_factory=dict)
    protocols: Mapping[str, Scheme] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    label_names: Mapping[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.points or self.landmarks or self.decisions) or self.labels is not None

    @cached_property
    def digest(self) -> str:
        """Equal for marks that give equal results."""
        places = [
            [(name, *map(float, place)) for name, *place in points]
            for points in (self.points, self.landmarks)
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
) -> Marks:
    """Each may be given in memory or as a file."""
    from ..io.masks import read_mask
    from ..io.sheets import read_frame_decisions, read_landmarks, read_points

    labels, names, notices = (
        read_mask(mask, scan, mask_by_index) if isinstance(mask, str | Path) else (mask, {}, ())
    )
    return Marks(
        labels,
        read_points(points) if isinstance(points, str | Path) else tuple(map(_checked, points or ())),
        read_landmarks(landmarks)
        if isinstance(landmarks, str | Path)
        else tuple(map(_checked, landmarks or ())),
        read_frame_decisions(frames)
        if isinstance(frames, str | Path)
        else {(int(k), int(n)): bool(rejected) for (k, n), rejected in (frames or {}).items()},
        notices=ranked(notices),
        label_names=names,
    )


def _checked(point: Point) -> Point:
    """As it would come back from a file, so that a rerun gives the same table."""
    name, *place = point
    if not str(name).strip() or not np.isfinite(place).all():
        raise InputError(f"{point} needs a name and three finite indices.")
    return Point(str(name).strip(), *map(float, place))
