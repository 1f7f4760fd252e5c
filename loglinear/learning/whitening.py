"""Descent for nearly collinear features, in coordinates in which they are uncorrelated.

L1 penalties and bounds are not separable in those coordinates, so an active set handles them: Lawson and
Hanson, "Solving least squares problems" (1974), chapter 23.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .collinearity import (
    HESSIAN_STEP,
    Collinearity,
    compute_column_norms,
    compute_whitening_basis,
    count_exact_dependences,
)
from .descent import MAX_REMAINING_GAIN, Descent, descend, join_descents
from .lbfgs import Objective
from .rescaling import descend_with_rescaling
from .rules import Rules
from .units import Units

_MAX_CYCLES = 4
_MAX_ACTIVE_SET_CHANGES = 32  # Per cycle.
_ITERATIONS_PER_ACTIVE_SET = 100
_MIN_CURVATURE = 1e-4  # In whitened coordinates, where it is about 1 except on a plateau.


@dataclass(frozen=True)
class _Subspace:
    """The weights `origin + basis @ point`, of which only the active ones move."""

    objective: Objective
    origin: np.ndarray
    is_active: np.ndarray
    basis: np.ndarray

    def compute_weights(self, point: np.ndarray) -> np.ndarray:
        weights = self.origin.copy()
        weights[self.is_active] += self.basis @ point
        return weights

    def evaluate_point(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.objective(self.compute_weights(point))
        return value, gradient[self.is_active] @ self.basis


@dataclass(frozen=True)
class _WhitenedProblem:
    objective: Objective
    rules: Rules
    root: np.ndarray  # As in `Collinearity`.
    tolerance: float
    tick: Callable[[int], object]

    @property
    def is_nonsmooth(self) -> np.ndarray:
        return (self.rules.l1 > 0) | self.rules.nonnegative

    def minimize(self, start: np.ndarray, iterations: int) -> Descent:
        value, gradient = self._evaluate_in_orthant(start, np.sign(start))
        descent = Descent(start, np.array([value]), False, [(value, start)], gradient)
        signs = self._select_signs(start)
        for _ in range(_MAX_ACTIVE_SET_CHANGES):
            limit = min(iterations + 1 - len(descent.history), _ITERATIONS_PER_ACTIVE_SET)
            if limit < 1 or not signs.any():
                break
            trial = self._descend_in_orthant(descent.weights, signs, limit)
            is_crossing = self.is_nonsmooth & (signs * self.rules.select_free(trial.weights) < 0)
            if is_crossing.any():
                trial = self._stop_at_first_zero(descent, trial.weights, is_crossing)
                signs = np.where(is_crossing & (trial.weights == 0), 0, signs)
                descent = join_descents(descent, trial)
                continue
            descent = join_descents(descent, trial)
            previous_signs = signs
            signs = self._select_signs(descent.weights)
            if np.array_equal(signs, previous_signs):
                break
        return descent

    def is_stationary(self, weights: np.ndarray, *, measure_hessian: bool) -> bool:
        """Whether a Newton step would gain little, with the Hessian that `root` estimates or the true one.

        On a plateau, `root` overestimates the curvature. The measured Hessian then gives False.
        """
        signs = self._select_signs(weights)
        evaluate_point = self._build_subspace(weights, signs).evaluate_point
        identity = np.eye(np.count_nonzero(signs))
        gradient = evaluate_point(np.zeros(len(identity)))[1]
        curvatures = np.ones(len(identity))
        if measure_hessian and len(identity):
            changes = np.array([evaluate_point(step)[1] - gradient for step in HESSIAN_STEP * identity])
            curvatures, directions = np.linalg.eigh((changes + changes.T) / (2 * HESSIAN_STEP))
            gradient = gradient @ directions
            # Exact dependences leave as many directions flat, whatever the weights.
            flat_count = count_exact_dependences(self._select_columns(signs != 0))
            curvatures[:flat_count] = 1
            if not curvatures.min() > _MIN_CURVATURE:
                return False
        return bool(np.sum(gradient**2 / curvatures) / 2 <= max(self.tolerance, MAX_REMAINING_GAIN))

    def _build_subspace(self, origin: np.ndarray, signs: np.ndarray) -> _Subspace:
        is_active = signs != 0
        basis = compute_whitening_basis(self._select_columns(is_active))
        return _Subspace(partial(self._evaluate_in_orthant, signs=signs), origin, is_active, basis)

    def _select_columns(self, mask: np.ndarray) -> np.ndarray:
        return self.root[:, mask[self.rules.free]]

    def _evaluate_in_orthant(self, weights: np.ndarray, signs: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalized objective and its gradient, with the L1 penalty of the orthant `signs`."""
        value, gradient = self.objective(weights)
        free_weights = self.rules.select_free(weights)
        linear = self.rules.l1 * signs
        value += float(linear @ free_weights + self.rules.l2 @ free_weights**2)
        return value, gradient + linear + 2 * self.rules.l2 * free_weights

    def _select_signs(self, weights: np.ndarray) -> np.ndarray:
        """Per weight: the side of 0 on which it may move, 1 if it is smooth, and 0 if it stays."""
        signs = np.where(self.is_nonsmooth, np.sign(weights), self.rules.free)
        is_active = signs != 0
        is_held = self.rules.free & ~is_active
        if not is_held.any():
            return signs
        # The residual gradient of the active weights would hide that of a held weight collinear with them.
        gradient = self._evaluate_in_orthant(weights, signs)[1]
        columns = self._select_columns(is_active)
        norms = compute_column_norms(columns)
        coefficients = np.linalg.lstsq(columns / norms, self._select_columns(is_held))[0]
        reduced = gradient[is_held] - gradient[is_active] / norms @ coefficients
        signs[is_held] = np.where(np.abs(reduced) > self.rules.l1[is_held], -np.sign(reduced), 0)
        return np.where(self.rules.nonnegative & (signs < 0), 0, signs)

    def _descend_in_orthant(self, start: np.ndarray, signs: np.ndarray, iterations: int) -> Descent:
        """Descend over the weights with nonzero `signs`. The result may lie outside the orthant."""
        subspace = self._build_subspace(start, signs)
        zeros = np.zeros(len(subspace.basis))
        rules = Rules(zeros, zeros, np.ones(len(zeros), bool), np.zeros(len(zeros), bool))
        descent = descend(
            subspace.evaluate_point, zeros, rules, zeros + 1, iterations, self.tolerance, self.tick
        )
        trail = [(value, subspace.compute_weights(iterate)) for value, iterate in descent.trail]
        return replace(descent, weights=subspace.compute_weights(descent.weights), trail=trail)

    def _stop_at_first_zero(self, descent: Descent, target: np.ndarray, is_crossing: np.ndarray) -> Descent:
        """One step from `descent.weights` toward `target`. By convexity, it does not raise the objective."""
        start = descent.weights
        step = self.rules.select_free(target) - self.rules.select_free(start)
        fractions = -start[is_crossing] / step[is_crossing]
        weights = start + fractions.min() * step
        weights[np.flatnonzero(is_crossing)[fractions == fractions.min()]] = 0
        value, gradient = self._evaluate_in_orthant(weights, np.sign(weights))
        return Descent(weights, np.array([descent.history[-1], value]), False, [(value, weights)], gradient)


def descend_with_whitening(
    objective: Objective,
    start: np.ndarray,
    rules: Rules,
    initial_units: Units,
    collinearity: Collinearity,
    iterations: int,
    tolerance: float,
    tick: Callable[[int], object],
) -> tuple[Descent, Units]:
    """As `descend_with_rescaling`, with which it alternates if the objective also has plateaus."""
    problem = _WhitenedProblem(objective, rules, collinearity.root, tolerance, tick)
    descent = problem.minimize(start, iterations)
    units = initial_units
    for _ in range(_MAX_CYCLES):
        if (limit := iterations + 1 - len(descent.history)) < 1:
            break
        if problem.is_stationary(descent.weights, measure_hessian=True):
            return replace(descent, converged=True), initial_units
        rescaled, units = descend_with_rescaling(
            objective, descent.weights, rules, initial_units, limit, tolerance, tick
        )
        descent = join_descents(descent, rescaled)
        if descent.converged and problem.is_stationary(descent.weights, measure_hessian=False):
            return descent, units
        descent = join_descents(
            descent, problem.minimize(descent.weights, iterations + 1 - len(descent.history))
        )
    return replace(descent, converged=False), units
