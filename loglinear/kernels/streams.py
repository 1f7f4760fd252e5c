"""Random numbers: xoshiro256++ generators side by side, held in registers.

A stream is two sets of eight that take turns, so that a draw need not wait for the one before.
Blackman and Vigna, "Scrambled linear pseudorandom number generators" (2021).
"""

from typing import Any

import numpy as np

from .compiling import inline
from .elementary import log2
from .vectors import astype, funnel, load, store, view, where

# The chance that a Metropolis or Wolff proposal is dropped. Without it, certain moves made in a fixed
# order can cycle for ever among a few states.
LAZINESS = 1 / 16


@inline
def _open(saved: np.ndarray) -> Any:
    return load(saved, 0, 8), load(saved, 8, 8), load(saved, 16, 8), load(saved, 24, 8)


@inline
def _close(saved: np.ndarray, generators: Any) -> None:
    for part in range(4):
        store(saved, 8 * part, generators[part])


@inline
def open_stream(saved: np.ndarray) -> Any:
    """Take the generators out of their (2, 4, 8) array."""
    return _open(saved[0]), _open(saved[1])


@inline
def close_stream(saved: np.ndarray, stream: Any) -> None:
    _close(saved[0], stream[0])
    _close(saved[1], stream[1])


@inline
def random_words(stream: Any) -> Any:
    """Return eight random 64-bit words and the advanced stream."""
    (a, b, c, d), waiting = stream
    words = funnel(a + d, a + d, 64 - 23) + a
    return words, (waiting, (a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), funnel(b ^ d, b ^ d, 64 - 45)))


@inline
def random_uniforms(stream: Any) -> Any:
    """Return eight uniforms of 52 bits, strictly between 0 and 1, and the advanced stream."""
    words, stream = random_words(stream)
    one_to_two = view((words >> 12) | 0x3FF0000000000000, np.float64)
    return one_to_two - (1 - 2.0**-53), stream


@inline
def fill_bits(out: np.ndarray, count: int, stream: Any) -> Any:
    """Fill int32 `out[:count]`, a multiple of 32, with random bits. Returns the advanced stream."""
    for first in range(0, count, 32):
        for half in range(2):
            words, stream = random_words(stream)
            store(out, first + 16 * half, view(words, np.int32))
    return stream


@inline
def as_logits(bits: Any) -> Any:
    """Turn random int32 into float32 `log2(u / (1 - u))`, for uniforms `u` of 32 bits.

    A gap in energy is below `T ln 2` times one of these with probability `1 / (1 + exp(gap / T))`.
    """
    # The sign is drawn apart, so that both tails get the fine spacing that floats have near zero.
    lower = astype(bits & 0x7FFFFFFF, np.float32) + 0.5
    negative = log2(lower / (2.0**32 - lower))
    return view(view(negative, np.int32) ^ (bits & -(2**31)), np.float32)


@inline
def as_uniforms(bits: Any) -> Any:
    """Turn random int32 into float32 from 0 up to, but not including, 1."""
    return astype(bits & 0xFFFFFF, np.float32) * 2.0**-24


@inline
def as_exponentials(bits: Any) -> Any:
    """Turn random int32 into float32 `-log2(u)`, for uniforms `u` of 31 bits."""
    return 0 - log2((astype(bits & 0x7FFFFFFF, np.float32) + 0.5) * 2.0**-31)


@inline
def as_thresholds(bits: Any, metropolis: bool, is_up: Any) -> Any:
    """A spin is next up if its gap in energy, over `T ln 2`, is below its threshold."""
    if not metropolis:
        return as_logits(bits)
    # The lowest bits say whether to stay: they all but vanish in the conversion to float.
    allowance = where((bits & (int(1 / LAZINESS) - 1)) == 0, -np.inf, as_exponentials(bits))
    return where(is_up, 0 - allowance, allowance)
