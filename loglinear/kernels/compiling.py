"""The one place that says how kernels are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit
from numba.core.registry import cpu_target
from numba.extending import overload

from ..runtime.kernel_cache import KernelCache

# No `fastmath`: forbidden states are infinities. No runtime: kernels do not allocate, and without
# it Numba does not count references to arrays inside hot loops.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, with a disk cache wherever one can be written."""
    compiled = njit(**OPTIONS)(function)
    compiled._cache = KernelCache(compiled.py_func)
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call, and that is too large to copy into each."""
    return njit(no_cpython_wrapper=True, **OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that dissolves into the kernels that call it."""
    return njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


def by_class(generic: Callable[..., Any]) -> Any:
    """A helper whose body depends on its first argument: a named tuple's class, or a vector's element.

    The body for each kind is given with `@helper.register(kind)`, and is chosen when compiling.
    """
    bodies: dict[Any, Callable[..., Any]] = {}

    @overload(generic, jit_options={**OPTIONS, "forceinline": True}, strict=False)
    def choose(first: Any, *rest: Any) -> Callable[..., Any]:
        return bodies[getattr(first, "instance_class", None) or first.element]

    vars(generic)["register"] = lambda kind: lambda body: bodies.setdefault(kind, body)
    return generic


@cache
def has_wide_vectors() -> bool:
    """Whether kernels are compiled for AVX-512."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
