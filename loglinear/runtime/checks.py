"""Argument checks whose messages name the argument."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from .memory import require_memory

_BYTES_PER_LISTED_INT = 56  # NumPy converts a range to a list of Python ints first.
MAX_COUNT = 10**15  # Of sweeps or draws. At a nanosecond each, they would take eleven days.


def whole_number(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an int from `minimum` to `maximum`. Floats such as `1e4` count as whole."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole:
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    if maximum is not None and value > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {brief(value)}")
    return int(value)


def real_array(name: str, values: Any, *, finite: bool = True) -> np.ndarray:
    """Return a read-only float64 copy of `values`, free of NaN and, if `finite`, of infinities."""
    if isinstance(values, range):
        length = (values.stop - values.start) // values.step  # `len` overflows above 2**63.
        require_memory(_BYTES_PER_LISTED_INT * length, name, f"use fewer values than {values}")
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO":
            raise TypeError
        array = np.array(given, dtype=np.float64, order="C")
    except TypeError, ValueError:
        raise TypeError(f"{name} must be a real number or an array of them, got {brief(values)}") from None
    bad = ~np.isfinite(array) if finite else np.isnan(array)
    if bad.any():
        index = tuple(np.argwhere(bad)[0].tolist())
        place = f" at index {index}" if index else ""
        raise ValueError(f"{name} must be {'finite' if finite else 'a number'}, got {given[index]}{place}")
    return read_only(array)


def positive_temperatures(name: str, values: Any) -> np.ndarray:
    """Return temperatures as float64: above zero, and possibly infinite."""
    array = real_array(name, values, finite=False)
    if (array <= 0).any():
        raise ValueError(f"{name} must be above 0, got {array.min():g}")
    return array


def one_temperature(value: Any) -> float:
    array = positive_temperatures("temperature", value)
    if array.ndim:
        raise TypeError("temperature must be one number; sweep() takes several")
    return float(array)


def number_in(name: str, value: Any, interval: str) -> float:
    """Return `value` as a float in an interval such as "[0, 1)"."""
    array, (low, high) = real_array(name, value, finite=False), map(float, interval[1:-1].split(","))
    ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
    if array.ndim or not (low < array < high or array in ends):
        wanted = f"{'at least' if low in ends else 'above'} {low:g}"
        wanted += "" if high in ends else " and finite" if high == np.inf else f" and below {high:g}"
        raise ValueError(f"{name} must be {wanted}, got {brief(value)}")
    return float(array)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def read_only(array: np.ndarray) -> np.ndarray:
    """A view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def brief(value: Any, width: int = 60) -> str:
    """A repr that fits in a one-line message."""
    text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return text if len(text) <= width else text[: width - 3] + "..."
