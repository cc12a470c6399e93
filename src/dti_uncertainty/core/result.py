"""What an analysis gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .notices import Notice

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Maps on the scan's grid, long tables, and notices.

    `replicates` holds, for a table of that name, the bootstrap replicates of each of its rows.
    """

    maps: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict, repr=False)
    replicates: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    notices: tuple[Notice, ...] = ()


def empty_maps(names: Iterable[str], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """NaN everywhere, in the memory order of NIfTI files."""
    return {name: np.full(shape, np.nan, np.float32, order="F") for name in names}
