"""Elementary functions on vectors, where the C library would go lane by lane."""

import math
from typing import Any

import numpy as np
from numba import float32, float64
from numpy.polynomial import Chebyshev, Polynomial

from .compiling import by_class, inline
from .vectors import astype, view, where

_ROUNDER = 1.5 * 2.0**52  # Adding it leaves a number's nearest integer in the low bits.
_SINGLE_ROUNDER = 1.5 * 2.0**23
_HALF_ROOT = int(np.float32(0.5**0.5).view(np.int32))
_WIDE_HALF_ROOT = int(np.float64(0.5**0.5).view(np.int64))
LOG2_E = math.log2(math.e)
LN_2 = math.log(2)


def _fit(function: Any, degree: int, low: float, high: float) -> tuple[float, ...]:
    """Coefficients, highest first, of a polynomial that is close to `function` all along a range."""
    return tuple(
        Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial).coef[::-1].tolist()
    )


_EXP2 = _fit(np.exp2, 10, -0.5, 0.5)
_EXP2_SINGLE = _fit(np.exp2, 5, -0.5, 0.5)
_LOG2 = _fit(lambda x: np.log2(1 + x) / x, 7, 0.5**0.5 - 1, 2**0.5 - 1)
_ATANH = _fit(lambda square: 2 * np.arctanh(square**0.5) / square**0.5 * LOG2_E, 6, 0, 0.03)


@inline
def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    value = x * coefficients[0] + coefficients[1]
    for term in range(2, len(coefficients)):
        value = value * x + coefficients[term]
    return value


@inline
def minimum(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


@inline
def maximum(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


@inline
def _unclipped_exp2(x: Any) -> Any:
    rounded = x + _ROUNDER
    fraction = _polynomial(x - (rounded - _ROUNDER), _EXP2)
    return view(view(fraction, np.uint64) + (view(rounded, np.uint64) << 52), np.float64)


@inline
def exp2(x: Any) -> Any:
    """`2 ** x` in float64 to a relative 1e-14, with `x` clipped to ±1000."""
    return _unclipped_exp2(maximum(minimum(x, 1000.0), -1000.0))


@by_class
def boltzmann(excess: Any) -> None:
    """`2 ** -excess` to about its rounding. Where that is all but too small to hold, and for NaN, it is 0."""


@boltzmann.register(float64)
def _double_boltzmann(excess: Any) -> Any:
    return where(excess < 1000, _unclipped_exp2(0 - excess), 0)


@boltzmann.register(float32)
def _single_boltzmann(excess: Any) -> Any:
    rounded = _SINGLE_ROUNDER - excess
    fraction = _polynomial((_SINGLE_ROUNDER - rounded) - excess, _EXP2_SINGLE)
    return where(
        excess < 100, view(view(fraction, np.int32) + (view(rounded, np.int32) << 23), np.float32), 0
    )


@by_class
def log2(x: Any) -> None:
    """The binary logarithm of positive numbers, to about their rounding."""


@log2.register(float64)
def _double_log2(x: Any) -> Any:
    exponent = (view(x, np.int64) - _WIDE_HALF_ROOT) >> 52
    fraction = view(view(x, np.int64) - (exponent << 52), np.float64)
    ratio = (fraction - 1) / (fraction + 1)
    return ratio * _polynomial(ratio * ratio, _ATANH) + astype(exponent, np.float64)


@log2.register(float32)
def _single_log2(x: Any) -> Any:
    exponent = (view(x, np.int32) - _HALF_ROOT) >> 23
    excess = view(view(x, np.int32) - (exponent << 23), np.float32) - 1
    return excess * _polynomial(excess, _LOG2) + astype(exponent, np.float32)
