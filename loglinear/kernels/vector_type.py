"""A Numba type for LLVM's portable vectors, with Python's operators acting lane by lane.

LLVM maps a vector to whatever the processor has: eight 64-bit lanes are one AVX-512 register, two of
AVX2 or four of NEON. A scalar operand is repeated across the lanes. Comparisons give boolean vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element} x {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, types.Float)

    @property
    def is_signed(self) -> bool:
        return getattr(self.element, "signed", False)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """`value` itself if it is a vector, and otherwise the scalar repeated in every lane."""
    if isinstance(given, Vector):
        return value
    undefined = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), wanted.lanes), None)
    return builder.shuffle_vector(first, undefined, zeros)


def common_vector(*operands: Any) -> Vector | None:
    """The one vector type among the operands, if all the others are scalars."""
    vectors = {each for each in operands if not isinstance(each, types.Number | types.Boolean)}
    vector = vectors.pop() if len(vectors) == 1 else None
    return vector if isinstance(vector, Vector) else None


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(function)
    def typing(context: Any) -> Any:
        def result(left: Any, right: Any) -> Vector | None:
            vector = common_vector(left, right)
            return Vector(types.boolean, vector.lanes) if vector and compares else vector

        return result

    def lowering(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = common_vector(*signature.args)
        assert vector is not None
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, vector, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lowering)


def _arithmetic(name: str, unsigned: str, signed: str, real: str) -> None:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.is_float:
            return getattr(builder, real)(left, right, flags=["contract"])  # Allows a fused multiply-add.
        return getattr(builder, signed if vector.is_signed else unsigned)(left, right)

    _define(getattr(operator, f"__{name}__"), emit)
    _define(getattr(operator, f"__i{name}__"), emit)


def _comparison(function: Any, symbol: str) -> None:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.is_float:
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if vector.is_signed else builder.icmp_unsigned)(symbol, left, right)

    _define(function, emit, compares=True)


_arithmetic("add", "add", "add", "fadd")
_arithmetic("sub", "sub", "sub", "fsub")
_arithmetic("mul", "mul", "mul", "fmul")
_arithmetic("truediv", "udiv", "sdiv", "fdiv")
_arithmetic("and", "and_", "and_", "")
_arithmetic("or", "or_", "or_", "")
_arithmetic("xor", "xor", "xor", "")
_arithmetic("lshift", "shl", "shl", "")
_arithmetic("rshift", "lshr", "ashr", "")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.gt, ">")
_comparison(operator.ge, ">=")
_comparison(operator.eq, "==")
_comparison(operator.ne, "!=")


@type_callable(operator.invert)
def _invert_typing(context: Any) -> Any:
    return lambda operand: operand if isinstance(operand, Vector) else None


@lower_builtin(operator.invert, Vector)
def _invert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.xor(arguments[0], ir.Constant(arguments[0].type, -1))
