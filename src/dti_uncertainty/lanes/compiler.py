"""How kernels are compiled and cached."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])


def inline(function: Function) -> Function:
    """Compile a step that only kernels call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)  # type: ignore[call-overload]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is serial and frees the GIL, so threads can share it."""
    # numba's cache misses edits to other files, so they become part of the cached file's name.
    sources = [Path(sys.modules[name].__file__ or "") for name in _modules_behind(function)]
    sources += [*Path(__file__).parent.glob("*.py"), Path(__file__).parents[1] / "core" / "scheme.py"]
    function.__qualname__ += f"_{sum(map(_checksum, set(sources))):x}"
    return numba.njit(error_model="numpy", nogil=True, cache=True, no_cfunc_wrapper=True)(function)  # type: ignore[call-overload]


def _modules_behind(function: Any) -> set[str]:
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    steps = [step.py_func for step in named if isinstance(step, Dispatcher)]
    return {function.__module__}.union(*map(_modules_behind, steps))


@cache
def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
