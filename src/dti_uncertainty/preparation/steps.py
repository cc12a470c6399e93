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
from .step import Request

if TYPE_CHECKING:
    from pandas import DataFrame

STEPS = (DENOISING, CLIPPING, NOISE_LEVELS, GRADIENT_AXES, FRAMES, B_RANGE, NOISE_MODEL, BENT_DECAY)


class Prepared(NamedTuple):
    scan: Scan
    tables: dict[str, "DataFrame"]
    notices: tuple[Notice, ...]


def prepare(scan: Scan, request: Request, checked: bool = True) -> Prepared:
    """The scan to analyse, with the steps' tables and all notices so far."""
    tables, notices = {}, list[Notice]()
    for step in STEPS:
        notices += step.check(scan, request) if checked else ()
        scan, table = step.apply(scan, request)
        if table is not None:
            tables[step.name] = table
    return Prepared(scan, tables, (*scan.notices, *notices))
