"""Minimising a convex objective plus the penalties: in what units, and when to stop."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .lbfgs import ROUNDING, Objective, steps_down
from .rules import Rules

MAX_REMAINING_GAIN = 1e-3  # Nats at convergence, as estimated from the gradient.
_LAST_STRETCH = 0.01  # Nats.


@dataclass(frozen=True)
class Descent:
    weights: np.ndarray
    history: np.ndarray  # The penalised objective at the start and after each iteration
    converged: bool
    trail: list[tuple[float, np.ndarray]]  # Some objectives and weights on the last stretch of the way
    gradient: np.ndarray  # Of the penalized objective at `weights`; 0 where a weight is fixed or held at 0


def descend(
    objective: Objective,
    start: np.ndarray,
    rules: Rules,
    curvature: np.ndarray,
    iterations: int,
    tolerance: float,
    tick: Callable[[int], object] = lambda count: None,
) -> Descent:
    """`curvature` is a rough diagonal of the Hessian. `tolerance` is in the objective's units, nats."""
    places = np.flatnonzero(rules.free)
    units, l2 = (curvature + 2 * rules.l2)[places] ** -0.5, rules.l2[places]
    history: list[float] = []
    trail: list[tuple[float, np.ndarray]] = []

    def weights_at(point: np.ndarray) -> np.ndarray:
        weights = start.copy()
        weights[places] = point * units + 0.0  # No minus sign on a zero.
        return weights

    def with_l2(point: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), free = objective(weights_at(point)), point * units
        return value + np.sum(l2 * free**2), (gradient[places] + 2 * l2 * free) * units

    # Iterations that must together gain less than the tolerance. With few weights they are cheap.
    patience = 12 if len(places) <= 200 else 4
    first = rules.clip(start)[places] / units
    for step in steps_down(with_l2, first, rules.l1[places] * units, rules.nonnegative[places]):
        history.append(step.value)
        if len(history) % 2 ** max(0, len(history).bit_length() - 5) == 0:  # Ever more sparsely.
            trail.append((step.value, weights_at(step.point)))
        while len(trail) > 1 and trail[1][0] > step.value + _LAST_STRETCH:
            del trail[0]
        gain = history[-1 - patience] - step.value if len(history) > patience else np.inf
        converged = gain < max(tolerance, ROUNDING * abs(step.value))
        if converged or len(history) > iterations:
            break
        tick(1)
    else:  # Rounding hides all further gain, and the slope shows whether any is left.
        converged = step.slope @ step.slope < 1e-4 + 1e-12 * abs(step.value) < np.inf
    final_gradient = np.zeros(len(start))
    final_gradient[places] = step.slope / units
    return Descent(weights_at(step.point), np.array(history), bool(converged), trail, final_gradient)


def join_descents(first: Descent, second: Descent) -> Descent:
    """`second`, which continues `first`, with the history and the trail of both."""
    history = np.concatenate([first.history, second.history[1:]])
    history[-1] = second.history[-1]
    return replace(second, history=history, trail=first.trail + second.trail)


def better_start(objective: Objective, weights: np.ndarray, rules: Rules) -> np.ndarray:
    """The model's own weights or zeros. Only a way from zeros can show that the optimum is at infinity."""
    starts = rules.clip(weights), np.where(rules.free, 0, weights)
    if rules.unpenalised.any() or np.array_equal(*starts):
        return starts[1]
    return min(
        starts, key=lambda start: np.nan_to_num(objective(start)[0] + rules.penalty(start), nan=np.inf)
    )
