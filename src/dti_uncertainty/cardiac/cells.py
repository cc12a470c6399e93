"""The wall's smallest parts. One pass of the bootstrap tallies them, and every place is then a sum of some."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.regions import Tally
from .segments import CAP, PARTS, SEGMENTS
from .wall import DEPTHS, Wall

STEPS = 10  # of depth, from the endocardium to the epicardium
MAX_SLICES = 24  # a stack with more is a volume, whose slices are no places of their own
_CODE = CAP + 1, STEPS + 1, 2  # of a code, after the label: the segment, the step and whether it is left out


def cell_codes(wall: Wall, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map with a number for each combination of label, segment, depth and edge, and the labels in order."""
    inside = (wall.segments > 0).T
    names = np.unique(own := labels.T[inside])
    step = np.nan_to_num(np.minimum(wall.depth.T[inside] * STEPS, STEPS - 1), nan=-1).astype(int)
    parts = np.searchsorted(names, own), wall.segments.T[inside], step + 1, wall.left_out.T[inside]
    codes = np.zeros(wall.segments.shape, np.int32, order="F")
    codes.T[inside] = np.ravel_multi_index(parts, (len(names), *_CODE))
    return codes, names


def has_few_slices(wall: Wall) -> bool:
    return bool(wall.segments.any(axis=(0, 1)).sum() <= MAX_SLICES)


class Cells:
    """Each array has an entry for each cell. `step` is −1 in the cap, and `k` is −1 in a volume.

    `tallies` are in order, by code or by code and slice.
    """

    def __init__(self, codes: np.ndarray, names: np.ndarray, tallies: Mapping[Any, Tally]) -> None:
        keys = np.array([key if isinstance(key, tuple) else (key, -1) for key in tallies])
        self._codes, self._keys, self.k = codes, keys, keys[:, 1]
        label, self.segment, step, left_out = np.unravel_index(keys[:, 0], (len(names), *_CODE))
        self.label, self.step, self.left_out = names[label], step - 1, left_out > 0
        self._tallies = list(tallies.values())
        self._sums: dict[bytes, Tally] = {}

    def of_voxels(self, index: tuple[np.ndarray, ...]) -> np.ndarray:
        """The cell of each voxel."""
        slices = self._codes.shape[2] + 1
        wanted = self._codes[index].astype(np.int64) * slices + (index[2] if self.k[0] >= 0 else -1)
        return np.searchsorted(self._keys @ [slices, 1], wanted)

    def tally(self, chosen: np.ndarray) -> Tally:
        """The sum of some cells' tallies."""
        if (key := chosen.tobytes()) not in self._sums:
            total = {name: np.zeros_like(part) for name, part in self._tallies[0].items()}
            for cell in np.flatnonzero(chosen):
                for name, part in self._tallies[cell].items():
                    total[name] += part
            self._sums[key] = total
        return self._sums[key]


class Place(NamedTuple):
    """Rows of one table. `cells` are the place's own, and `through` those of its wall's whole thickness."""

    table: str
    columns: dict[str, Any]
    cells: np.ndarray
    through: np.ndarray
    depth: float = 0.5


def places_in(cells: Cells) -> Iterator[Place]:
    """Every place, even one that has no cell."""
    halves = {"endo": (cells.step >= 0) & (cells.step < STEPS // 2), "epi": cells.step >= STEPS // 2}
    for number in SEGMENTS:
        own = cells.segment == number
        for layer, half in halves.items():
            yield Place("segments", {"segment": number, "layer": layer}, own & half, own, DEPTHS[layer])
        yield Place("segments", {"segment": number, "layer": "wall"}, own, own)
    parts = {name: np.isin(cells.segment, numbers) for name, numbers in PARTS.items()}
    for name, own in parts.items():
        yield Place("ventricle", {"place": name}, own, own)
    for layer, half in halves.items():
        yield Place("ventricle", {"place": layer}, half, parts["whole"], DEPTHS[layer])
    for k in np.unique(cells.k[cells.k >= 0]):
        yield Place("ventricle", {"place": f"slice {k}"}, cells.k == k, cells.k == k)
    for label in np.unique(cells.label).tolist():
        yield Place("regions", {"region": label}, cells.label == label, cells.label == label)
