"""Arrays of vectors, and their exchange with NumPy arrays whose last axis holds the lanes."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .vector import WIDTH, floats, intrinsic

_BYTES = 4 * WIDTH


def _array_of(context: Any, builder: Any, array_type: Any, data: Any, shape: list[Any]) -> Any:
    """An array that borrows its memory, so that passing it around counts no references."""
    array = context.make_array(array_type)(context, builder)
    strides = [cgutils.intp_t(_BYTES)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@intrinsic
def view(context: Any, array: Any) -> Any:
    """See a kernel's argument, of shape (..., 16), as an array of vectors of shape (...)."""
    if array.layout != "C" or array.dtype != types.float32:
        return None
    result = types.Array(floats, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        return _array_of(
            context, builder, result, source.data, cgutils.unpack_tuple(builder, source.shape)[:-1]
        )

    return result(array), emit


@intrinsic
def window(context: Any, row: Any, start: Any) -> Any:
    """The 16 consecutive numbers of a row of vectors that begin at any number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(row)(context, builder, values[0]).data
        first = cgutils.pointer_add(builder, data, builder.mul(values[1], cgutils.intp_t(4)))
        return builder.load(first, align=4, typ=context.get_value_type(floats))

    return floats(row, types.intp), emit


@intrinsic
def prefetch(context: Any, vectors: Any, turns: Any) -> Any:
    """Begin to fetch what a loop needs some turns later: the array of this size that lies that many further on.

    It is only a hint, so nothing need be there.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, hint = context.make_array(vectors)(context, builder, values[0]), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, hint, hint, hint])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first = builder.gep(array.data, [builder.mul(array.nitems, values[1])])
        with cgutils.for_range(builder, array.nitems) as loop:
            address = builder.bitcast(builder.gep(first, [loop.index]), cgutils.voidptr_t)
            builder.call(fetch, [address, hint(0), hint(3), hint(1)])  # to read, to keep near, and as data

    return types.none(vectors, types.intp), emit


def _on_stack(is_zeroed: bool) -> Any:
    def typing(context: Any, size: Any) -> Any:
        result = types.Array(floats, 1, "C", aligned=False)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = cgutils.alloca_once(builder, context.get_value_type(floats), size=size.literal_value)
            if is_zeroed:
                cgutils.memset(builder, data, cgutils.intp_t(size.literal_value * _BYTES), 0)
            return _array_of(context, builder, result, data, [cgutils.intp_t(size.literal_value)])

        return result(size), emit

    return intrinsic(prefer_literal=True)(typing)


# A constant number of vectors on the stack, which the compiler can keep in registers. `local` ones start at zero.
local, blank = _on_stack(is_zeroed=True), _on_stack(is_zeroed=False)


def allocate(*shape: int) -> np.ndarray:
    """An empty float32 array (*shape, 16) in which no vector straddles two cache lines."""
    size = math.prod(shape) * WIDTH
    memory = np.empty(size + WIDTH, np.float32)
    start = -memory.__array_interface__["data"][0] % _BYTES // 4
    return memory[start : start + size].reshape(*shape, WIDTH)


def bundle(values: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """From (rows, voxels) to (bundles, rows, 16), with `fill` in the spare lanes."""
    rows, voxels = values.shape
    whole, rest = divmod(voxels, WIDTH)
    bundles = allocate(whole + bool(rest), rows)
    bundles[:whole] = values[:, : whole * WIDTH].reshape(rows, whole, WIDTH).swapaxes(0, 1)
    bundles[whole:, :, :rest] = values[:, whole * WIDTH :]
    bundles[whole:, :, rest:] = fill
    return bundles


def unbundle(bundles: np.ndarray, voxels: int) -> np.ndarray:
    """From (bundles, ..., 16) to (..., voxels)."""
    return np.moveaxis(bundles, 0, -2).reshape(*bundles.shape[1:-1], -1)[..., :voxels]
