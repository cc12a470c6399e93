"""How kernels are compiled and cached."""

import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])
_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)


class _CheckedCode(CompileResultCacheImpl):
    """Machine code with a checksum, since damaged code would crash the process or give wrong numbers."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        known, content = payload
        if zlib.crc32(content) != known:
            raise ValueError("The cached kernel is damaged.")
        return super().rebuild(target_context, pickle.loads(content))


class _MendingCache(FunctionCache):
    """A cache only saves time, so one that is damaged or full stops nothing.

    numba's own misses edits to other files, so their checksums join the signature that it looks code up by.
    """

    _impl_class = _CheckedCode  # type: ignore[assignment]

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function = function

    def _with_sources(self, sig: Any) -> Any:
        """Not worked out any earlier, since a kernel's steps may stand below it in its file."""
        own_files = map(_checksum, Path(__file__).parent.glob("*.py"))
        return sig, sum({*own_files, *_checksums_behind(self._function)})

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(self._with_sources(sig), target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(self._with_sources(sig), data)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call. It cannot allocate, and so counts no references to its arrays."""
    _checksum(
        Path(function.__code__.co_filename)
    )  # of the file as it is imported, in case it is edited later
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)  # type: ignore[call-overload]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is serial and frees the GIL, so threads can share it."""
    compiled = numba.njit(error_model="numpy", nogil=True, no_cfunc_wrapper=True)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled._cache = _MendingCache(function)
    return compiled


def _checksums_behind(function: Any) -> Iterator[int]:
    """Of the files of a function and of the steps that it calls, and of the constants that they name."""
    yield _checksum(Path(function.__code__.co_filename))
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for name, value in (named | dict(zip(function.__code__.co_freevars, enclosed, strict=True))).items():
        if isinstance(value, Dispatcher):
            yield from _checksums_behind(value.py_func)
        elif isinstance(value, np.ndarray):
            yield zlib.crc32(name.encode() + value.tobytes())
        elif isinstance(value, int | float | tuple | np.generic):
            yield zlib.crc32(repr((name, value)).encode())


@cache
def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
