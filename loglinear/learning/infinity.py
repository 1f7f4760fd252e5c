"""Telling an optimum at infinity from a finite one, by the last stretch of a descent.

Near a true minimum the objective is a parabola, as steep on one side as on the other. On the way to infinity
it rises behind, and is flat ahead.
"""

import numpy as np

from .descent import Descent
from .lbfgs import Objective
from .rules import Rules
from .units import Units

_GAPS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # Nats above the end, where a stretch may begin.
_MIN_SPEED = 0.01  # Change of one scope's energy along a stretch.
_MAX_SPREAD_PER_GAP = 30


def runaways(objective: Objective, descent: Descent, rules: Rules, units: Units) -> np.ndarray:
    """The places of weights whose best values are infinite, the fastest first."""
    weights, level = descent.weights, descent.history[-1] - rules.penalty(descent.weights)
    may_run = rules.unpenalised & ~(rules.nonnegative & (weights == 0))
    # An unobserved large value also makes the objective steep behind and nearly flat ahead. Such a weight
    # diverges only if it moves on the scale of the values that the data has.
    is_multiscale = _MAX_SPREAD_PER_GAP * units.median_gap * units.reach < 1
    reach = np.where(is_multiscale, 1 / units.median_gap, units.reach)
    # A longer stretch shows a runaway more plainly, and on a shorter one the other weights have settled.
    latest = [sum(value > descent.history[-1] + gap for value, _ in descent.trail) for gap in _GAPS]
    for place in dict.fromkeys(max(each - 1, 0) for each in latest):
        direction = np.where(may_run, weights, 0) - np.where(may_run, descent.trail[place][1], 0)
        speeds = np.abs(direction) / reach
        direction[is_multiscale & (speeds <= _MIN_SPEED)] = 0
        if speeds.max() > _MIN_SPEED and _is_flat_ahead(
            objective, weights, direction, level, 1 / speeds.max()
        ):
            return np.argsort(-speeds, kind="stable")[: np.sum(speeds > speeds.max() / 5)]
    return np.empty(0, int)


def _is_flat_ahead(
    objective: Objective, weights: np.ndarray, direction: np.ndarray, level: float, min_length: float
) -> bool:
    near, far, length = 0.0, np.inf, 1.0
    for _ in range(30):  # Look for where the rise behind is a fraction of a nat.
        if 0.05 < (behind := objective(weights - length * direction)[0] - level) < 0.3:
            return objective(weights + max(length, min_length) * direction)[0] - level < behind / 3
        near, far = (length, far) if behind <= 0.05 else (near, length)
        length = min(2 * length, (near + far) / 2)
    return False
