"""What one run leaves in `Control.memory` for the next, so that only what is new is worked out."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from ..core.blocks import Control, in_threads
from ..core.scan import Scan

Kept = TypeVar("Kept")


def kept(control: Control, name: str, scan: Scan, recipe: Hashable, new: Callable[[], Kept]) -> Kept:
    """What was kept under a name for the same images, frames and recipe. Anything else is replaced by `new()`."""
    if control.memory is None:
        return new()
    recipe = recipe, scan.usable.tobytes(), scan.bvals.tobytes(), scan.bvecs.tobytes()
    earlier: Any = control.memory.get(name)
    if earlier is None or earlier[0] is not scan.data or earlier[1] != recipe:
        control.memory[name] = earlier = scan.data, recipe, new()
    return earlier[2]


def by_label(
    control: Control,
    name: str,
    scan: Scan,
    labels: np.ndarray,
    recipe: Hashable,
    compute: Callable[[int, tuple[np.ndarray, ...]], Kept],
) -> dict[int, Kept]:
    """What `compute` gives for each label and its voxels' indices. It is called only for labels that have changed."""
    flat = labels.ravel(order="F")
    places = np.flatnonzero(flat != 0)
    places = places[np.argsort(flat[places], kind="stable")]
    names, starts = np.unique(flat[places], return_index=True)
    members = dict(zip(names.tolist(), np.split(places, starts[1:]), strict=False))
    known: dict[int, tuple[np.ndarray, Kept]] = kept(control, name, scan, recipe, dict)

    def find(label: int) -> Kept:
        earlier = known.get(label)
        if earlier is None or not np.array_equal(earlier[0], members[label]):
            index = np.unravel_index(members[label], labels.shape, order="F")
            known[label] = earlier = members[label], compute(label, index)
        return earlier[1]

    return dict(zip(members, in_threads(find, members, control), strict=True))
