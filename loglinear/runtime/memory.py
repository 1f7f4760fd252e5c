"""Aligned arrays, and refusal of requests that cannot fit in memory."""

import math
lazy from decimal import Decimal

import numpy as np
from numpy.typing import DTypeLike

from .memory_limits import find_tightest_limit

CACHE_LINE = 64

_MIN_CHECKED_BYTES = 2**24  # Smaller requests skip the system calls of a check.
_BUDGET_FRACTION = 0.7  # Of the available memory. The rest is for results, thread stacks and the compiler.


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def require_memory(size: float, purpose: str, advice: str) -> None:
    """Raise MemoryError if this process cannot allocate `size` more bytes. Call it before allocating."""
    if size < _MIN_CHECKED_BYTES:
        return
    limit = find_tightest_limit()
    if size > limit.available_bytes:
        raise MemoryError(
            f"{purpose} would need {_format_bytes(size)}, but only {_format_bytes(limit.available_bytes)} "
            f"of {limit.name} ({_format_bytes(limit.total_bytes)}) is available; {advice}"
        )


def clamp_memory_budget(budget_bytes: float) -> float:
    """Return `budget_bytes`, or less if this process cannot allocate that much.

    A reduced budget is a power of two, so that small changes in memory use do not change an algorithm's plan.
    """
    usable_bytes = _BUDGET_FRACTION * find_tightest_limit().available_bytes
    if budget_bytes <= max(usable_bytes, _MIN_CHECKED_BYTES):
        return budget_bytes
    return 2.0 ** math.floor(math.log2(max(usable_bytes, _MIN_CHECKED_BYTES)))


def _format_bytes(size: float) -> str:
    # A Python int may be too large for a float.
    gigabytes = Decimal(size if isinstance(size, int) else float(size)) / 10**9
    return f"{gigabytes:,.2f} GB" if gigabytes < 10**6 else f"{gigabytes:.1e} GB"
