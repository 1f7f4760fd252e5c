"""Loading, storing and lane-by-lane functions of vectors. Each stands for an LLVM instruction or two."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vector_type import Vector, as_vector, common_vector

WORDS = 8  # 64-bit words in the standard vector of 512 bits


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: Vector, result: Any, *arguments: Any) -> Any:
    suffix = f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.element.bitwidth}"
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _lanewise(operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic whose operands are vectors of one type, or scalars to be repeated."""
    vector = common_vector(*operands)
    if vector is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, operands, strict=True)
        return emit(builder, vector, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    return vector(*operands), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.flat[index : index + lanes]` of a contiguous array; `lanes` is a constant."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, vector), align=1)

    return vector(array, index, lanes), generate


@intrinsic
def load_line(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, with as many lanes as fill the standard vector."""
    vector = Vector(array.dtype, 64 * WORDS // array.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, vector), align=1)

    return vector(array, index), generate


@intrinsic
def lanes_of(typing: Any, array: Any) -> Any:
    """The lanes that `load_line` gives, as a constant."""
    lanes = 64 * WORDS // array.dtype.bitwidth
    return types.intp(array), lambda context, *rest: context.get_constant(types.intp, lanes)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array.flat[index : index + lanes] = vector`."""
    if vector.element != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, vector), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the cache. Past the end it does nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments, Vector(types.uint8, 1))
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # Read, keep close, data.

    return types.void(array, index), generate


@intrinsic(prefer_literal=True)
def full(typing: Any, lanes: Any, scalar: Any) -> Any:
    """A vector with `scalar` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(scalar), lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return as_vector(context, builder, arguments[1], scalar, vector)

    return vector(lanes, scalar), generate


@intrinsic(prefer_literal=True)
def stack_array(typing: Any, length: Any, dtype: Any) -> Any:
    """An uninitialised local array of constant length. Indexed by constants, it lives in registers."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type, count = types.Array(dtype.dtype, 1, "C"), length.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        memory = cgutils.alloca_once(builder, ir.ArrayType(element, count))
        memory.align = 64
        size = context.get_constant(types.intp, context.get_abi_sizeof(element))
        array = context.make_array(array_type)(context, builder)
        data = builder.bitcast(memory, element.as_pointer())
        shape = [context.get_constant(types.intp, count)]
        context.populate_array(array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return array_type(length, dtype), generate


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """As `numpy.where`; one of the two choices may be a scalar."""
    vector = common_vector(chosen, other)
    if vector is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], (chosen, other), strict=True)
        return builder.select(arguments[0], *(as_vector(context, builder, *pair, vector) for pair in pairs))

    return vector(mask, chosen, other), generate


@intrinsic
def funnel(typing: Any, high: Any, low: Any, shift: Any) -> Any:
    """The low word of `(high, low) >> shift % 64`. With `high` equal to `low` it is a rotation."""
    return _lanewise((high, low, shift), lambda b, vector, *x: _call(b, "fshr", vector, x[0].type, *x))


@intrinsic
def popcount(typing: Any, words: Any) -> Any:
    """The number of set bits in each lane."""
    return _lanewise((words,), lambda builder, vector, x: _call(builder, "ctpop", vector, x.type, x))


@intrinsic
def square_root(typing: Any, values: Any) -> Any:
    return _lanewise((values,), lambda builder, vector, x: _call(builder, "sqrt", vector, x.type, x))


@intrinsic
def view(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits read as another type, as `ndarray.view`."""
    result = Vector(dtype.dtype, vector.lanes * vector.element.bitwidth // dtype.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


@intrinsic
def astype(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same values in another type, as `ndarray.astype`."""
    result = Vector(dtype.dtype, vector.lanes)
    wider = result.element.bitwidth > getattr(vector.element, "bitwidth", 1)
    if vector.is_float:
        instruction = ("fpext" if wider else "fptrunc") if result.is_float else "fptosi"
    elif result.is_float:
        instruction = "sitofp" if vector.is_signed else "uitofp"
    else:
        instruction = ("sext" if vector.is_signed else "zext") if wider else "trunc"

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if result == vector:
            return arguments[0]
        return getattr(builder, instruction)(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate
