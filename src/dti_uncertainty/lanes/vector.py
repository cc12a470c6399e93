"""The vector types and their operators, taught to numba through its extension interface."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

WIDTH = 16
Lanes: TypeAlias = Any  # exists only in compiled code: a vector, or an array or tuple of vectors
intrinsic: Any = extending.intrinsic  # numba's stubs type only calls from Python, which always fail

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)  # fused multiply-add only: NaN and infinity keep their meaning


class Vector(types.Type):
    """A vector, to which a plain number converts by filling every lane."""

    def __init__(self, name: str, element: types.Type) -> None:
        super().__init__(name)
        self.element = element

    def can_convert_from(self, context: Any, other: types.Type) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: types.Type) -> Any:
        return self if isinstance(other, types.Number) else None


floats, words, truths = (
    Vector("floats", types.float32),
    Vector("words", types.uint32),
    Vector("truths", types.boolean),
)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


@lower_cast(types.Number, Vector)
def _fill(context: Any, builder: Any, source: Any, vector: Vector, value: Any) -> Any:
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(
        empty, context.cast(builder, value, source, vector.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, empty, ir.Constant(_WORDS, None))


def _define(names: str, operand: Vector, result: Vector, emit: Callable[..., Any], arity: int = 2) -> None:
    """Give the named Python operators a meaning on vectors, and on a vector with a number."""

    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if operand in arguments and all(a == operand or isinstance(a, types.Number) for a in arguments):
                return result(*[operand] * arity)

    for name in names.split():
        function = abs if name == "abs" else getattr(operator, name)
        infer_global(function)(Typing)
        lower_builtin(function, *[operand] * arity)(lambda _, builder, __, values: emit(builder, *values))


def _llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **flags)


_define("add iadd", floats, floats, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define("sub isub", floats, floats, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define("mul imul", floats, floats, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define("truediv itruediv", floats, floats, lambda b, x, y: b.fdiv(x, y))
_define("neg", floats, floats, lambda b, x: b.fneg(x), arity=1)
_define("abs", floats, floats, lambda b, x: _llvm(b, f"llvm.fabs.v{WIDTH}f32", _FLOATS, x), arity=1)
_define("lt", floats, truths, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define("gt", floats, truths, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define("eq", floats, truths, lambda b, x, y: b.fcmp_ordered("==", x, y))
_define("and_ iand", truths, truths, lambda b, x, y: b.and_(x, y))
_define("or_ ior", truths, truths, lambda b, x, y: b.or_(x, y))
_define("invert", truths, truths, lambda b, x: b.xor(x, ir.Constant(x.type, [1] * WIDTH)), arity=1)
_define("add", words, words, lambda b, x, y: b.add(x, y))
_define("sub", words, words, lambda b, x, y: b.sub(x, y))
_define("and_", words, words, lambda b, x, y: b.and_(x, y))
_define("lshift", words, words, lambda b, x, y: b.shl(x, y))


def _function(operand: Vector, result: types.Type, emit: Callable[..., Any]) -> Any:
    def typing(context: Any, value: Any) -> Any:
        return result(operand), lambda _, builder, __, values: emit(builder, *values)

    return intrinsic(typing)


as_lanes = _function(floats, floats, lambda b, x: x)
sqrt = _function(floats, floats, lambda b, x: _llvm(b, f"llvm.sqrt.v{WIDTH}f32", _FLOATS, x))
to_bits = _function(floats, words, lambda b, x: b.bitcast(x, _WORDS))
from_bits = _function(words, floats, lambda b, x: b.bitcast(x, _FLOATS))
signed_value = _function(words, floats, lambda b, x: b.sitofp(x, _FLOATS))
any_lane = _function(
    truths, types.boolean, lambda b, x: _llvm(b, f"llvm.vector.reduce.or.v{WIDTH}i1", ir.IntType(1), x)
)
lane_sum = _function(
    floats,
    types.float32,
    lambda b, x: _llvm(
        b, f"llvm.vector.reduce.fadd.v{WIDTH}f32", ir.FloatType(), ir.FloatType()(0), x, fastmath=("reassoc",)
    ),
)


@intrinsic
def where(context: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`."""
    return floats(truths, floats, floats), lambda _, builder, __, values: builder.select(*values)
