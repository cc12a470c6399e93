"""Only the frames within the chosen range of b are fitted."""

from ..core.errors import InputError
from ..core.scan import Scan
from ..core.settings import ScanSettings
from .step import Outcome, Request, Step


def _restrict(scan: Scan, request: Request) -> Outcome:
    limits = request.settings.b_min, request.settings.b_max
    if limits[0] <= scan.bvals.min() and scan.bvals.max() <= limits[1]:
        return Outcome(scan)
    return Outcome(scan.derived(("within", limits), lambda: scan.within(*limits)))


def narrowed(scan: Scan, b_min: float, b_max: float) -> Scan | None:
    """The scan within a range that might be advised. None if that would no longer give its measures."""
    try:
        rest = scan.within(b_min, b_max)
    except InputError:
        return None
    return rest if rest.model is scan.model else None


def _describe(settings: ScanSettings, table: object) -> list[str]:
    limits = []
    if settings.b_min > ScanSettings.b_min:
        limits.append(f"below {settings.b_min:g}")
    if settings.b_max < ScanSettings.b_max:
        limits.append(f"above {settings.b_max:g}")
    return [f"Frames with b {' or '.join(limits)} s/mm² were left out."] if limits else []


B_RANGE = Step("b-range", _restrict, describe=_describe)
