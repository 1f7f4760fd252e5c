"""Distances between two labels, and from a label to a target."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..domains import Labels, Scopes
from ..runtime.checks import read_only, real_array
from .functions import Function, LabelSets, as_function, equal, get_axes, numbers, table_shape
lazy from ..plot.distances import draw_distance


class Distance(Function):
    """`min(|a - b| ** power, cap)`, where power 0 stands for `a != b`."""

    arity = 2

    def __init__(self, name: str, power: int, cap: float = math.inf) -> None:
        self.name, self.power, self.cap = name, power, cap

    def of(self, difference: np.ndarray) -> np.ndarray:
        return np.minimum(np.abs(difference) ** self.power, self.cap) * (difference != 0)

    def table(self, labels: LabelSets) -> np.ndarray:
        if self.power == 0:  # Labels of any type can differ.
            return 1 - equal.table(labels)
        table_shape(self, labels)
        return self.of(np.subtract.outer(numbers(self, labels[0]), numbers(self, labels[1])))

    def plot(self, labels: Any = 16) -> Any:
        """A matplotlib figure: the heat map over `labels`, a count or a sequence of values."""
        return draw_distance(self, labels).figure

    def __call__(self, *values: Any) -> Any:
        if any(isinstance(each, str) for each in values):
            return super().__call__(*values)
        return self.of(np.subtract(*values, dtype=np.float64))[()]


class DistanceTo(Function):
    arity = 1

    def __init__(self, target: Any, distance: Function) -> None:
        self._axes = get_axes(target)
        given = np.array(target.to_numpy().tolist() if self._axes else target)  # pandas boxes strings.
        self.target = read_only(given) if given.dtype.kind == "U" else real_array("the target", target)
        self.distance, self.name = distance, f"distance_to(target, {distance})"
        self.whole = given.dtype.kind in "biu"  # A callable then gets ints, as it does for labels.

    def _align(self, scopes: Scopes, labels: Labels) -> Function:
        if len(self._axes) != 1:
            return self
        rows = scopes.on(labels.domain).match_index("the target", self._axes[0])
        if rows is None:
            return self
        return DistanceTo(
            self.target[rows].astype(np.int64 if self.whole else self.target.dtype), self.distance
        )


step = Distance("step", 0)
"""0 for equal labels, and otherwise 1."""

linear = Distance("linear", 1)
"""`|a - b|`."""

quadratic = Distance("quadratic", 2)
"""`(a - b) ** 2`."""


def truncated_linear(cap: float) -> Distance:
    """`min(|a - b|, cap)`.

    >>> float(truncated_linear(4)(1, 3)), float(truncated_linear(4)(0, 9))
    (2.0, 4.0)
    """
    return _truncated("truncated_linear", 1, cap)


def truncated_quadratic(cap: float) -> Distance:
    """`min((a - b) ** 2, cap)`."""
    return _truncated("truncated_quadratic", 2, cap)


def distance_to(target: Any, distance: Callable[..., Any]) -> Function:
    """`distance(label, target)` with one target per scope: a data term that stores no cost volume.

    `target` is one value, or has shape `(len(family),)` or, on `grid.sites`, the grid's shape.
    """
    if not callable(distance) or getattr(distance, "arity", None) not in (None, 2):
        raise TypeError(f"distance must be a function of two labels, got {distance!r}")
    return DistanceTo(target, as_function(distance))


def _truncated(name: str, power: int, cap: float) -> Distance:
    limit = real_array("cap", cap, finite=False)
    if limit.ndim or limit < 0:
        raise ValueError(f"cap must be one number of at least 0, got {cap!r}")
    return Distance(f"{name}({limit:g})", power, float(limit))
