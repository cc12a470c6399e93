"""Tells a click in the right ventricle, which is a ring too, by the stronger ring that shares its septum."""

from collections.abc import Mapping

import numpy as np

from ...core.errors import InputError
from ...core.points import Point
from ...core.scan import Scan
from .circles import find_neighbour
from .finding import Ring, ring_in
from .images import SliceImages, reach_of

SURE_CONTRAST, SURE_BULK = 0.75, 0.27  # of a ring that needs no check; the bulk is a share of the reach
JUDGED_SLICES = 3
STRONGER = 1.15  # the geometric mean, over those slices, of the neighbour's strength ÷ the ring's own
MOST_RATIO = 2.0  # so that no one slice decides


def refuse_right_ventricle(scan: Scan, click: Point, rings: Mapping[int, Ring]) -> None:
    """`rings` are those that were found from the click."""
    first, size = click.voxel[2], np.array(scan.voxel_size[:2])
    own = rings[first].circles
    if own.contrast >= SURE_CONTRAST and own.bulk >= SURE_BULK * reach_of(scan.shape, scan.voxel_size):
        return
    ratios, centres = [], []
    for k in sorted(rings, key=lambda k: abs(k - first))[:JUDGED_SLICES]:
        own = rings[k].circles
        place = np.array(click[1:3]) * size if k == first else own.centre
        ratio, centre = _neighbour_of(SliceImages.of(scan, k), place, rings[k])
        if k == first and ratio < 1 / STRONGER:
            return
        ratios.append(ratio)
        centres.append((*np.rint(centre / size).astype(int).tolist(), k))
    if np.log(ratios).mean() > np.log(STRONGER):
        raise InputError(
            f"The voxel {click.voxel} seems to lie in the right ventricle. A stronger ring of muscle lies beside it, "
            f"round the voxel {centres[np.argmax(ratios)]}, so choose that one. If your voxel is in the left "
            "ventricle, try another slice, or draw the contours by hand."
        )


def _neighbour_of(images: SliceImages, place: np.ndarray, ring: Ring) -> tuple[float, np.ndarray]:
    """How many times as strong the best ring beside `ring` is, and its centre."""
    other = find_neighbour(images, place, own := ring.circles)
    is_another = np.linalg.norm(other.centre - place) > other.inner
    # The stomach can touch the left ventricle, but it has a wall of its own.
    shares_wall = np.linalg.norm(other.centre - own.centre) < other.outer + own.middle + images.step / 2
    beside = ring_in(images, other) if is_another and shares_wall else None
    ratio = beside.strength / ring.strength if beside else 0
    return float(np.clip(ratio, 1 / MOST_RATIO, MOST_RATIO)), other.centre
