"""Functions that work across the lanes of a vector, and on masks held as integers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiling import has_wide_vectors
from .vector_type import Vector


def _shuffle(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, indices)


def _by_halves(vector: Vector, combine: Callable[[Any, Any, Any], Any]) -> Any:
    """A reduction in a fixed order, so that it rounds the same way on every processor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lanes = arguments[0], vector.lanes
        while lanes > 1:
            lanes //= 2
            halves = (_shuffle(builder, value, value, range(start, start + lanes)) for start in (0, lanes))
            value = combine(builder, *halves)
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.element(vector), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _by_halves(
        vector, lambda builder, a, b: builder.fadd(a, b) if vector.is_float else builder.add(a, b)
    )


@intrinsic
def least(typing: Any, vector: Any) -> Any:
    """The smallest lane of a vector of floats."""
    return _by_halves(vector, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def running_sum(typing: Any, vector: Any) -> Any:
    """As `numpy.cumsum`, for floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lanes, step = arguments[0], vector.lanes, 1
        while step < lanes:
            moved = _shuffle(
                builder, ir.Constant(value.type, None), value, range(lanes - step, 2 * lanes - step)
            )
            value, step = builder.fadd(value, moved), 2 * step
        return value

    return vector(vector), generate


@intrinsic
def slide(typing: Any, first: Any, second: Any) -> Any:
    """`first` moved up a lane and `second` moved down a lane. +inf fills the gaps."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        far, lanes = ir.Constant(arguments[0].type, float("inf")), first.lanes
        up = _shuffle(builder, far, arguments[0], range(lanes - 1, 2 * lanes - 1))
        down = _shuffle(builder, arguments[1], far, range(1, lanes + 1))
        return context.make_tuple(builder, signature.return_type, (up, down))

    return types.UniTuple(first, 2)(first, second), generate


@intrinsic
def look_up(typing: Any, table: Any, indices: Any) -> Any:
    """`table[indices]`, for sixteen float32 and sixteen int32. With AVX-512 it is one instruction."""
    result = Vector(table.element, indices.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if has_wide_vectors():
            kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
            permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.permvar.sf.512")
            return builder.call(permute, arguments)
        value = ir.Constant(context.get_value_type(result), ir.Undefined)
        for lane in map(ir.IntType(32), range(indices.lanes)):
            index = builder.extract_element(arguments[1], lane)
            value = builder.insert_element(value, builder.extract_element(arguments[0], index), lane)
        return value

    return result(table, indices), generate


@intrinsic
def to_bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit `i` is lane `i` of a boolean vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), generate


@intrinsic(prefer_literal=True)
def from_bits(typing: Any, bits: Any, lanes: Any) -> Any:
    """A boolean vector from the low bits of an integer."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    mask = Vector(types.boolean, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low_bits = builder.trunc(arguments[0], ir.IntType(mask.lanes))
        return builder.bitcast(low_bits, context.get_value_type(mask))

    return mask(bits, lanes), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(
        arguments[0]
    )


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate
