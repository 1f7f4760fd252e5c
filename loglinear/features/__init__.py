"""Features, and the functions that they are made from. Any Python callable on label values works too."""

from .distances import (
    Distance,
    distance_to,
    linear,
    quadratic,
    step,
    truncated_linear,
    truncated_quadratic,
)
from .feature import Feature
from .functions import Function, costs, energy_table, equal, indicator, product, value
from .metrics import DistanceKind, classify_distance

__all__ = [
    "Distance",
    "DistanceKind",
    "Feature",
    "Function",
    "classify_distance",
    "costs",
    "distance_to",
    "energy_table",
    "equal",
    "indicator",
    "linear",
    "product",
    "quadratic",
    "step",
    "truncated_linear",
    "truncated_quadratic",
    "value",
]
