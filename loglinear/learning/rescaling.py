"""Descent for features whose values span many orders of magnitude.

With values (0, 1, 1e7) the objective has one curvature while the last value is probable, and a curvature
smaller by 1e14 once the weight has suppressed it. A descent in the first units stalls on that plateau,
so it is restarted in units that a search along each weight finds.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .descent import MAX_REMAINING_GAIN, Descent, descend, join_descents
from .lbfgs import Objective
from .rules import Rules
from .units import Units

_MAX_UNIT_MISMATCH = 100  # L-BFGS corrects units that are wrong by this factor.
_STEP_GROWTH = 10
_MIN_GAIN = 1e-6  # Nats that a restart must gain.
_TRIAL_ITERATIONS = 100  # Of a descent whose units may still change.
_MAX_RESTARTS = 20
_MAX_SEARCH_GROUPS = 16
_STEP_FRACTIONS = (1, 0.1, 0.01)


def descend_with_rescaling(
    objective: Objective,
    start: np.ndarray,
    rules: Rules,
    initial_units: Units,
    iterations: int,
    tolerance: float,
    tick: Callable[[int], object],
) -> tuple[Descent, Units]:
    """As `descend`. Also returns the units that suit the final weights."""
    units = initial_units
    is_multiscale = rules.free & (_MAX_UNIT_MISMATCH * units.min_gap * units.reach < 1)
    if not is_multiscale.any():
        return descend(objective, start, rules, units.curvature, iterations, tolerance, tick), units
    descent = descend(
        objective, start, rules, units.curvature, min(iterations, _TRIAL_ITERATIONS), tolerance, tick
    )
    is_cut_short = len(descent.history) > _TRIAL_ITERATIONS and not descent.converged
    for _ in range(_MAX_RESTARTS):
        magnitudes = np.where(is_multiscale, np.abs(descent.weights), 0)
        reach = np.maximum(initial_units.reach, magnitudes / _STEP_GROWTH)
        initial_steps = np.where(is_multiscale, -np.sign(descent.gradient) * reach, 0)
        start = _cross_plateaus(objective, descent, initial_steps, rules, units, max(tolerance, _MIN_GAIN))
        reach = np.maximum(reach, np.abs(rules.select_free(start) - rules.select_free(descent.weights)))
        mismatch = np.maximum(reach / units.reach, units.reach / reach)
        are_units_final = start is descent.weights and mismatch.max() <= _MAX_UNIT_MISMATCH
        if are_units_final and not is_cut_short:
            # A descent also stalls where the large values of two features cancel.
            remaining_gain = np.sum(descent.gradient**2 / (units.curvature + 2 * rules.l2))
            has_stalled = remaining_gain > max(tolerance, MAX_REMAINING_GAIN)
            return replace(descent, converged=descent.converged and not has_stalled), units
        remaining_iterations = iterations + 1 - len(descent.history)
        if remaining_iterations < 1:
            break
        units = initial_units.rescale(reach)
        limit = remaining_iterations if are_units_final else min(remaining_iterations, _TRIAL_ITERATIONS)
        restart = descend(objective, start, rules, units.curvature, limit, tolerance, tick)
        is_cut_short = len(restart.history) > limit and not restart.converged
        descent = join_descents(descent, restart)
    return replace(descent, converged=False), units


def _cross_plateaus(
    objective: Objective,
    descent: Descent,
    initial_steps: np.ndarray,
    rules: Rules,
    units: Units,
    min_gain: float,
) -> np.ndarray:
    """Weights that are better by `min_gain`, or else `descent.weights` itself.

    A step of one weight can change the gradient of another, so they are searched in small groups.
    """
    weights = descent.weights
    value = descent.history[-1]
    for indices in np.array_split(np.flatnonzero(initial_steps), _MAX_SEARCH_GROUPS):
        group_steps = np.zeros(len(weights))
        group_steps[indices] = initial_steps[indices]
        steps = _search_plateau(objective, weights, group_steps, rules, units, min_gain)
        for fraction in _STEP_FRACTIONS if steps.any() else ():
            trial = rules.clip(weights + fraction * steps)
            trial_value = objective(trial)[0] + rules.penalty(trial)
            if trial_value < value - min_gain:
                weights = trial
                value = trial_value
                break
    return weights


def _search_plateau(
    objective: Objective,
    weights: np.ndarray,
    initial_steps: np.ndarray,
    rules: Rules,
    units: Units,
    min_gain: float,
) -> np.ndarray:
    """Per weight: the longest step at whose end the objective still falls by `min_gain` per step, or 0.

    The steps grow geometrically, and only one longer than `initial_steps` shows a plateau. The test uses
    the gradient, since rounding hides changes of the value.
    """
    accepted_steps = np.zeros(len(weights))
    steps = initial_steps
    while steps.any():
        trial = rules.clip(weights + steps)
        moved = np.where(steps != 0, trial, 0)
        gradient = objective(trial)[1] + 2 * rules.l2 * moved + rules.l1 * np.sign(moved)
        gains = np.where(rules.nonnegative & (trial == 0), 0, -gradient * steps)
        accepted_steps = np.where((gains > min_gain) & (steps != initial_steps), steps, accepted_steps)
        can_grow = (gains > 0) & (np.abs(steps) < 1 / units.min_gap)
        steps = np.where(can_grow, _STEP_GROWTH * steps, 0)
    return accepted_steps
