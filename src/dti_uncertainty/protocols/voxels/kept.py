"""The posteriors and the finished voxels that the maps keep from run to run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil

from ...bayes.chains import Posterior, joined

MAX_KEPT_BYTES = 2**30  # of posteriors, and never over a quarter of the memory that is free


class KeptPosteriors:
    """Posteriors by voxel, for as many voxels as fit."""

    def __init__(self, bytes_each: int) -> None:
        self.room = min(MAX_KEPT_BYTES, psutil.virtual_memory().available // 4) // bytes_each
        self._by_key: dict[int, Posterior] = {}

    def make_room_for(self, keys: np.ndarray) -> None:
        """Give up the oldest voxels that are no longer in the mask, as far as its new voxels need the room."""
        held = np.array(list(self._by_key), np.int64)
        unused = held[~np.isin(held, keys)]
        for key in unused[: max(0, len(unused) + len(keys) - self.room)].tolist():
            self._by_key.pop(key, None)

    def get(self, keys: np.ndarray, sample: Callable[[np.ndarray], Posterior]) -> Posterior:
        """`sample` is called with the places in `keys` of the voxels that are not held."""
        found = [self._by_key.get(key) for key in keys.tolist()]
        lacking = np.flatnonzero([posterior is None for posterior in found])
        if len(lacking):
            fresh = sample(lacking)
            for v, key in enumerate(keys[lacking][: max(0, self.room - len(self._by_key))].tolist()):
                self._by_key[key] = fresh.of_voxel(v)
            if len(lacking) == len(keys):
                return fresh
            for v, place in enumerate(lacking):
                found[place] = fresh.of_voxel(v)
        return joined([posterior for posterior in found if posterior is not None])


class Finished(NamedTuple):
    """All that the maps need of some voxels, whatever the tolerance."""

    keys: np.ndarray
    values: np.ndarray  # (voxels, maps)
    counts: np.ndarray  # (voxels, knots), from `count_beyond`


class FinishedVoxels:
    """The voxels that have been worked out for one pair of protocols."""

    def __init__(self) -> None:
        self._parts: list[Finished] = []

    def add(self, part: Finished) -> None:
        self._parts.append(part)

    def among(self, keys: np.ndarray) -> Finished | None:
        if not (count := len(self._parts)):
            return None
        whole = Finished(*map(np.concatenate, zip(*self._parts[:count], strict=True)))
        self._parts[:count] = [whole]  # a cancelled run's threads may still be adding
        wanted = np.isin(whole.keys, keys)
        return Finished(*(part[wanted] for part in whole))
