"""The steps that every scan goes through before it is analysed, in order."""

from typing import TYPE_CHECKING, NamedTuple

from ..core.notices import Notice
from ..core.scan import Scan
from .b_range import B_RANGE
from .bent_decay import BENT_DECAY
from .clipping import CLIPPING
from .denoising import DENOISING
from .gradient_axes import GRADIENT_AXES
from .motion import FRAMES
from .noise import NOISE_LEVELS, NOISE_MODEL
from .outliers import ROBUST_FIT
from .step import Request

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

STEPS = (
    DENOISING,
    CLIPPING,
    NOISE_LEVELS,
    GRADIENT_AXES,
    FRAMES,
    B_RANGE,
    ROBUST_FIT,
    NOISE_MODEL,
    BENT_DECAY,
)


class Prepared(NamedTuple):
    scan: Scan
    tables: dict[str, "DataFrame"]
    maps: dict[str, "ndarray"]
    notices: tuple[Notice, ...]


def prepare(scan: Scan, request: Request, checked: bool = True) -> Prepared:
    """The scan to analyse, with the steps' tables and maps, and all notices so far."""
    tables, maps, notices = {}, dict[str, "ndarray"](), list[Notice]()
    for step in STEPS:
        notices += step.check(scan, request) if checked else ()
        scan, table, own_maps = step.apply(scan, request)
        maps |= own_maps
        if table is not None:
            tables[step.name] = table
    return Prepared(scan, tables, maps, (*scan.notices, *notices))
