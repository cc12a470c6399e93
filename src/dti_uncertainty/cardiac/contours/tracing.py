"""From a click and the user's own contours to a mask, the insertions and their tables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...core.blocks import Control, in_threads
from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.points import Point
from ...core.result import Result
from ...core.scan import Scan, describe_shape
from ..helix import lacks_helix
from ..levels import listed_slices
from . import ENDO, EPI
from .fibres import fibres_between
from .finding import Ring, disc_around, find_rings, handles_of
from .handles import Curve, curves_of, wall_of
from .images import shell_mean
from .insertions import propose_insertions
from .wrong_cavity import refuse_right_ventricle

MISSING = "wall-missing"
DOUBTS = ("wall-no-helix", "wall-unsure")  # whether the ring is a ventricle at all
# Slices with a wall, two to a level. Such a stack usually ends on the apex cap or the valves, which show no ring.
WHOLE_STACK = 6
BY_HAND = "four or more handles on the endocardium, and as many on the epicardium"
NO_HELIX = Notice(
    "wall-no-helix",
    Rank.WARNING,
    "The ring that was found may not be a left ventricle, since its fibres show no helix. Check the contours. If they "
    "are on the ventricle, the scan is very noisy, or its gradient directions do not belong to its images.",
)


class NoWallError(InputError):
    """No wall shows round the click."""


def rough_wall(scan: Scan, click: Point | None, given: Sequence[Point], control: Control) -> np.ndarray:
    """Where to align the frames: on the wall as far as it shows yet, and elsewhere on a disc round the heart."""
    if click is not None and not click.lies_in(scan.shape):
        raise InputError(
            f"The voxel {click.voxel} is outside the scan, which has {describe_shape(scan.shape)} voxels. "
            "Give its indices, counted from zero."
        )
    scan.check()
    found = find_rings(scan, click, control, align=True) if click else {}
    wall = wall_of(_handles(scan, found, given)[0], scan.shape)
    middle = np.argwhere(wall)[:, :2].mean(axis=0) if wall.any() or click is None else np.array(click[1:3])
    wall[:, :, ~wall.any(axis=(0, 1))] = disc_around(scan, middle * scan.voxel_size[:2])[..., None]
    return wall


def trace_wall(scan: Scan, click: Point | None, given: Sequence[Point], control: Control) -> Result:
    """Of a scan whose frames are aligned."""
    from pandas import DataFrame

    found = find_rings(scan, click, control) if click else {}
    if click and found:
        refuse_right_ventricle(scan, click, found)
    handles, faint = _handles(scan, found, given)
    if not handles:
        raise NoWallError(
            "No ring of muscle shows round that voxel. Choose one near the middle of the left ventricle's "
            f"cavity, on a short-axis slice. Or draw the contours by hand: {BY_HAND}."
        )
    wall = wall_of(handles, scan.shape)
    rows = [
        (k, "wall_thickness", _thickness(curves, scan.voxel_size), int(wall[:, :, k].sum()))
        for k, curves in curves_of(handles).items()
    ]
    tables = {"slices": DataFrame(rows, columns=["slice", "metric", "estimate", "voxels"])}
    landmarks = propose_insertions(scan, wall)
    for name, points in (("contours", handles), ("landmarks", landmarks)):
        if points:
            tables[name] = DataFrame(points).astype({"k": int})
    doubts = [NO_HELIX] if found and lacks_helix(scan, fibres_between(scan, handles, wall)) else []
    notices = (*doubts, *(missing_slices(wall) if click else ()), *_notices(faint, landmarks))
    return Result(maps={"mask": wall, "aligned": sharp_image(scan, control)}, tables=tables, notices=notices)


def sharp_image(scan: Scan, control: Control) -> np.ndarray:
    """The mean of each slice's weighted frames, in which the wall shows best."""
    image = np.empty(scan.shape, np.float32, order="F")

    def fill(k: int) -> None:
        image[:, :, k] = shell_mean(scan.frames(k), scan.schemes[k], weighted=True)

    list(in_threads(fill, range(scan.shape[2]), control))
    return image


def _handles(scan: Scan, found: Mapping[int, Ring], given: Sequence[Point]) -> tuple[list[Point], list[int]]:
    """The given handles with those found on the other slices, and the slices where those are faint."""
    own_slices, size = {handle.voxel[2] for handle in given}, np.array(scan.voxel_size[:2])
    rings = {k: ring for k, ring in found.items() if k not in own_slices}
    handles = [
        *given,
        *(handle for k, ring in rings.items() for handle in handles_of(ring.contours, size, k)),
    ]
    return sorted(handles, key=lambda handle: handle.voxel[2]), sorted(k for k in rings if rings[k].is_faint)


def _thickness(curves: dict[str, Curve], voxel_size: tuple[float, ...]) -> float:
    """The mean distance in mm from the endocardium to the epicardium."""
    inner, outer = (curves[name].line(180) * voxel_size[:2] for name in (ENDO, EPI))
    return float(np.linalg.norm(inner[:, None] - outer, axis=-1).min(axis=1).mean())


def missing_slices(wall: np.ndarray) -> tuple[Notice, ...]:
    """The notice about the slices on which a search left no wall, if there are any."""
    if not (missed := np.flatnonzero(~wall.any(axis=(0, 1))).tolist()):
        return ()
    text = (
        f"No ring of muscle was found on {listed_slices(missed)}. If there is one, draw its contours by hand. "
        "The apex cap has no cavity, so paint it if you need it."
    )
    count = wall.shape[2]
    is_usual = set(missed) <= {0, count - 1} and count - len(missed) >= WHOLE_STACK
    return (Notice(MISSING, Rank.NOTE if is_usual else Rank.WARNING, text),)


def _notices(faint: Sequence[int], landmarks: Sequence[Point]) -> Iterator[Notice]:
    if faint:
        text = f"The ring is faint or broken on {listed_slices(faint)}. Check that the contours follow the left ventricle there."
        yield Notice("wall-faint", Rank.WARNING, text)
    if not landmarks:
        text = (
            "The slices do not agree on where the right ventricle lies, or do not show which end is the apex. "
            "Mark the two RV insertions yourself."
        )
        yield Notice("insertions-missing", Rank.WARNING, text)
