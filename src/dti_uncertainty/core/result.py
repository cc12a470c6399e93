"""What an analysis gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .blocks import Control, in_threads
from .notices import Notice

if TYPE_CHECKING:
    import pandas as pd

_PART = 2**21  # voxels that one thread fills at a time


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Maps on the scan's grid, long tables, and notices.

    `replicates` holds, for a table of that name, the bootstrap replicates of each of its rows.
    """

    maps: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict, repr=False)
    replicates: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    notices: tuple[Notice, ...] = ()


def empty_maps(
    names: Iterable[str], shape: tuple[int, ...], control: Control | None = None
) -> dict[str, np.ndarray]:
    """NaN everywhere, in the memory order of NIfTI files.

    The first touch of fresh memory is slow, so the threads of a `control` share that of large maps.
    """
    maps = {name: np.empty(shape, np.float32, order="F") for name in names}
    flat = [values.ravel(order="F") for values in maps.values()]
    parts = [values[start : start + _PART] for values in flat for start in range(0, values.size, _PART)]
    if control is None or len(parts) == len(maps):
        control = Control(threads=1)
    list(in_threads(lambda part: part.fill(np.nan), parts, control))
    return maps
