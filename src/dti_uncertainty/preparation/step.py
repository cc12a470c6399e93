"""What a step of preparation takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.blocks import Control
from ..core.notices import Notice
from ..core.points import Point
from ..core.scan import Scan
from ..core.settings import ScanSettings

if TYPE_CHECKING:
    from pandas import DataFrame


class Request(NamedTuple):
    """Where a scan is to be analysed, and how. `decisions[slice, frame]` rejects (True) or restores a frame."""

    labels: np.ndarray | None
    points: Sequence[Point]
    decisions: Mapping[tuple[int, int], bool]
    settings: ScanSettings
    control: Control

    def analysed(self, scan: Scan, reach: int = 0) -> np.ndarray:
        """The mask or, with none, the points and all within `reach` of them in their slices."""
        if self.labels is not None:
            return self.labels > 0
        near = np.zeros(scan.shape, bool, order="F")
        for i, j, k in (point.voxel for point in self.points if point.lies_in(scan.shape)):
            near[max(i - reach, 0) : i + reach + 1, max(j - reach, 0) : j + reach + 1, k] = True
        return near


class Outcome(NamedTuple):
    scan: Scan
    table: "DataFrame | None" = None
    maps: Mapping[str, np.ndarray] = {}


class Step(NamedTuple):
    """One step of preparation.

    Attributes
    ----------
    name
        Also that of its table.
    apply
        Gives the scan for the next step.
    check
        Looks at the scan that the step is given, and gives notices or refuses it. It changes nothing.
    describe
        Its sentences for a methods paragraph, given its table.
    """

    name: str
    apply: Callable[[Scan, Request], Outcome] = lambda scan, request: Outcome(scan)
    check: Callable[[Scan, Request], Sequence[Notice]] = lambda scan, request: ()
    describe: Callable[[ScanSettings, "DataFrame | None"], list[str]] = lambda settings, table: []
