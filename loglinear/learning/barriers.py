"""Weights that are just large enough to suppress a very large, unobserved value of their feature.

Near such a weight the objective is a steep barrier toward 0, and has its ordinary curvature on the other
side. Samples never show the barrier, so PCD treats it as a bound.
"""

from dataclasses import dataclass, replace

import numpy as np

from .rules import Rules
from .units import Units

_MAX_VARIANCE_RATIO = 1e-6  # Of the sampled variance to that which the units imply.


@dataclass(frozen=True)
class Barriers:
    """Coordinates `signs * (weights - origin)` in which each barrier is a non-negativity constraint."""

    origin: np.ndarray  # 0 for a weight without a barrier
    signs: np.ndarray
    rules: Rules
    units: Units


def find_barriers(weights: np.ndarray, variances: np.ndarray, rules: Rules, units: Units) -> Barriers:
    """`variances` are those of the features' sums over the data, from samples at `weights`."""
    scope_counts = units.curvature * units.reach**2
    curvature = np.maximum(variances, scope_counts * units.median_gap**2 / 4)
    has_barrier = rules.free & (weights != 0) & (curvature < _MAX_VARIANCE_RATIO * units.curvature)
    origin = np.where(has_barrier, weights, 0)
    return Barriers(
        origin,
        np.where(origin < 0, -1, 1),
        replace(rules, nonnegative=rules.nonnegative | has_barrier),
        units.rescale(np.where(has_barrier, np.sqrt(scope_counts / curvature), units.reach)),
    )
