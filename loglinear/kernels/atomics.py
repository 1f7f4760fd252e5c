"""Atomic access to int64 arrays, through which threads inside kernels take turns."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@intrinsic
def atomic_read(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_element(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def atomic_increment(typing: Any, array: Any, index: Any) -> Any:
    """Add one, and return the value before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", _element(context, builder, signature, arguments), one, "acq_rel")

    return types.int64(array, types.intp), generate


@intrinsic
def atomic_swap_if(typing: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    """Write `new` if the element equals `expected`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = _element(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(element, *arguments[2:], "acq_rel", "acquire"), 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate
