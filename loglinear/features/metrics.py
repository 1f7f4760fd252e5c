"""Whether a distance is a metric, a semimetric or neither."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..domains import Labels, Names
from .functions import as_function, energy_table

_ROUNDING = 1e-12  # Relative slack, so that 0.1 + 0.2 against 0.3 breaks nothing.


@dataclass(frozen=True)
class DistanceKind:
    """What `classify_distance` found.

    Attributes:
        kind: "metric", "semimetric" (only the triangle inequality fails) or "neither".
        witness: The pair of labels that rules out a semimetric, or the triple `(a, b, c)` with
            `d(a, c) > d(a, b) + d(b, c)`; None for a metric.
        reason: The same in words.
    """

    kind: Literal["metric", "semimetric", "neither"]
    witness: tuple[Any, ...] | None = None
    reason: str = ""

    @property
    def is_metric(self) -> bool:
        return self.kind == "metric"

    @property
    def is_semimetric(self) -> bool:
        """True for metrics too."""
        return self.kind != "neither"

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}" if self.reason else self.kind


def distance_table(distance: Any, labels: Any) -> tuple[tuple[Any, ...], np.ndarray]:
    """The label values, and the distance between every two of them."""
    values = Labels(Names([0]), labels).sets[0]
    function = as_function(distance) if callable(distance) else energy_table(distance)
    if function.arity not in (None, 2):
        raise TypeError(f"a distance is a function of two labels, and {function} takes {function.arity}")
    return values, function.table((values, values))


def classify_distance(distance: Any, labels: Any) -> DistanceKind:
    """Check the axioms of a metric, as in Boykov, Veksler and Zabih (2001).

    Args:
        distance: A function of two labels, or a (K, K) table.
        labels: A count or a sequence of values.

    >>> from loglinear.features import quadratic
    >>> print(classify_distance(quadratic, 3))
    semimetric: d(0, 2) = 4 is more than d(0, 1) + d(1, 2) = 2
    """
    values, table = distance_table(distance, labels)
    same = np.eye(len(values), dtype=bool)

    def entry(a: int, b: int) -> str:
        return f"d({values[a]!r}, {values[b]!r})"

    for broken, fault in (
        (same & (table != 0), "is not 0"),
        (~same & (table <= 0), "is not positive"),
        (~np.isclose(table, table.T, rtol=_ROUNDING, atol=0), "changes when the labels swap"),
    ):
        if broken.any():
            a, b = np.argwhere(broken)[0]
            return DistanceKind("neither", (values[a], values[b]), f"{entry(a, b)} = {table[a, b]:g} {fault}")
    direct = table * (1 - _ROUNDING)
    for b in range(len(values)):
        detour = table[:, b, None] + table[b]
        if (shorter := detour < direct).any():
            a, c = np.argwhere(shorter)[0]
            longer = f"{entry(a, b)} + {entry(b, c)} = {detour[a, c]:g}"
            reason = f"{entry(a, c)} = {table[a, c]:g} is more than {longer}"
            return DistanceKind("semimetric", (values[a], values[b], values[c]), reason)
    return DistanceKind("metric")
