"""The analyses. Each is one module, whose `KIND` defines it."""

from ..study.kind import Kind
from . import bias, bootstrap, change, confirm, fit, heart, plan, points, search, wall

KINDS: dict[str, Kind] = {
    module.KIND.name: module.KIND
    for module in (fit, points, bootstrap, wall, heart, bias, search, confirm, change, plan)
}


def batch_kinds() -> dict[str, Kind]:
    """Those that a cohort can run on each subject's scan."""
    return {name: kind for name, kind in KINDS.items() if not kind.saved_inputs}
