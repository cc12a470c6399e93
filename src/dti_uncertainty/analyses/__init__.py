"""The analyses. Each is one module, whose `KIND` defines it."""

from importlib import import_module
from pkgutil import iter_modules

from ..study.kind import Kind

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
KINDS: dict[str, Kind] = {module.KIND.name: module.KIND for module in _MODULES}


def batch_kinds() -> dict[str, Kind]:
    """Those that a cohort can run on each subject's scan."""
    return {name: kind for name, kind in KINDS.items() if not kind.saved_inputs}
