"""Where the left ventricle is, if nobody has clicked in it."""

import numpy as np

from ...core.blocks import Control
from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.points import Point
from ...core.scan import Scan
from .circles import find_circles, likely_centres
from .finding import Ring, ring_in, slice_images

SLICES, CENTRES = 3, 4  # that are searched, and tried in each
RIVAL = 0.7  # of the best stack's strength: with more, another stack may be the ventricle
WAY_OUT = "a voxel in the left ventricle's cavity (--at I J K)"


def locate_ventricle(scan: Scan, control: Control) -> tuple[Point, tuple[Notice, ...]]:
    """The middle of the strongest ring of the strongest stack of rings, and a warning if that choice is close.

    The stomach and the right ventricle are rings too, but they have less muscle, or change from slice to slice.
    """
    slices = np.unique(((np.arange(SLICES) + 1) / (SLICES + 1) * scan.shape[2]).astype(int)).tolist()
    stacks: list[dict[int, Ring]] = []
    for k in slices:
        for place in likely_centres(slice_images(scan, k), CENTRES):
            control.check()
            if any(k in stack and _holds(stack[k], place) for stack in stacks):
                continue
            images = slice_images(scan, k, align_at=place)
            if ring := ring_in(images, find_circles(images, place)):
                _add(stacks, k, ring)
    if not stacks:
        raise InputError(
            f"{scan.name}: no ring of muscle was found, as a short-axis scan of a heart would show. If this is one, "
            f"give {WAY_OUT}, or contours."
        )
    best, *others = sorted(stacks, key=_strength, reverse=True)
    click, doubt = _middle(best, scan), ""
    if others and _strength(others[0]) > RIVAL * _strength(best):
        doubt = f"another ring, round the voxel {_middle(others[0], scan).voxel}, is nearly as strong"
    elif len(best) <= len(slices) / 2:
        doubt = "it shows on only one of the slices that were searched"
    elif all(ring.is_faint for ring in best.values()):
        doubt = "it is faint"
    text = (
        f"The ring round the voxel {click.voxel} was taken as the left ventricle, but {doubt}. "
        f"Check the contours. If they are on something else, give {WAY_OUT}."
    )
    return click, (Notice("wall-unsure", Rank.WARNING, text),) if doubt else ()


def _holds(ring: Ring, place: np.ndarray) -> bool:
    return bool(np.linalg.norm(ring.circles.centre - place) < ring.circles.inner)


def _add(stacks: list[dict[int, Ring]], k: int, ring: Ring) -> None:
    """To the stack that has a ring round the same place, or to a new one."""
    for stack in stacks:
        if any(
            _holds(other, ring.circles.centre) or _holds(ring, other.circles.centre)
            for other in stack.values()
        ):
            stack[k] = max(stack.get(k, ring), ring, key=lambda own: own.strength)
            return
    stacks.append({k: ring})


def _strength(stack: dict[int, Ring]) -> float:
    return sum(ring.strength for ring in stack.values())


def _middle(stack: dict[int, Ring], scan: Scan) -> Point:
    k = max(stack, key=lambda k: stack[k].strength)
    i, j = (
        np.rint(stack[k].circles.centre / scan.voxel_size[:2]).clip(0, np.array(scan.shape[:2]) - 1).tolist()
    )
    return Point("cavity", i, j, k)
