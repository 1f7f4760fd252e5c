"""L-BFGS with an L1 penalty, which is linear within each orthant.

See Andrew and Gao, "Scalable training of L1-regularized log-linear models" (2007). With many weights and a
cheap gradient, SciPy's L-BFGS-B would take most of the time.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.quasi_newton import LANES, solve
from ..runtime.memory import aligned_zeros

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # The value and the gradient

ROUNDING = 1e-14  # The share of an objective that its sums cannot resolve.
_MEMORY = 10


class Step(NamedTuple):
    point: np.ndarray
    value: float  # With the penalty
    slope: np.ndarray  # 0 where a weight is held at 0


class _Curvature:
    """What the latest moves have shown of the Hessian."""

    def __init__(self, size: int) -> None:
        self._size, self._order, self._scale = size, list[int](), 0.1
        self._moves, self._changes = aligned_zeros((2, _MEMORY + 1, -(-size // LANES) * LANES), np.float32)
        self._products, self._vector = np.zeros(_MEMORY + 1), aligned_zeros(self._moves[0].shape, np.float32)

    def learn(self, move: np.ndarray, change: np.ndarray) -> None:
        if (product := _dot(move, change)) > 1e-30:
            row = (self._order[0] + 1) % (_MEMORY + 1) if self._order else 0
            self._moves[row, : self._size], self._changes[row, : self._size] = move, change
            self._products[row], self._scale = product, product / _dot(change, change)
            self._order = [row, *self._order[: _MEMORY - 1]]
        else:  # The objective is straight here, and the line search can only shorten a step.
            self._scale *= 3

    def forget(self) -> bool:
        """Start afresh. False if there was nothing to forget."""
        had_learnt, self._order = bool(self._order), []
        return had_learnt

    def newton_step(self, gradient: np.ndarray) -> np.ndarray:
        if not self._order:
            return -self._scale * gradient
        self._vector[: self._size] = gradient
        rows = self._moves, self._changes, self._products, np.array(self._order)
        solve(self._vector, *rows, self._scale, np.empty(_MEMORY + 1))
        return np.negative(self._vector[: self._size], dtype=np.float64)


def steps_down(
    objective: Objective, point: np.ndarray, prices: np.ndarray, nonnegative: np.ndarray | None = None
) -> Iterator[Step]:
    """`point` and ever better ones for `objective(x) + prices @ |x|`, until rounding hides all gain."""
    is_kinked = prices > 0 if nonnegative is None else (prices > 0) | nonnegative
    curvature, has_kinks = _Curvature(len(point)), is_kinked.any()

    def penalised(at: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(at)
        return value + (_dot(prices, np.abs(at)) if has_kinks else 0), gradient

    value, gradient = penalised(point)
    while True:
        slope = gradient
        if has_kinks:  # A weight at 0 leaves it only if its gradient beats the price, and then downhill.
            signs = np.sign(point) - (point == 0) * (np.abs(gradient) > prices) * np.sign(gradient)
            if nonnegative is not None:
                signs[nonnegative & (signs < 0)] = 0
            slope = gradient * np.abs(signs) + prices * signs
        yield Step(point, value, slope)
        step = curvature.newton_step(slope)
        while np.inf > -_dot(slope, step) > ROUNDING * max(abs(value), 1):
            trial = point + step
            if has_kinks:
                trial *= (trial * signs > 0) | ~is_kinked
            (trial_value, trial_gradient), move = penalised(trial), trial - point
            if trial_value < value + 1e-4 * min(_dot(slope, move), 0):
                break
            step /= 3
        else:  # What was learnt in another orthant may point nowhere in this one.
            if curvature.forget():
                continue
            return
        change = trial_gradient - gradient
        curvature.learn(move, change * (move != 0) if has_kinks else change)
        point, value, gradient = trial, trial_value, trial_gradient


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Without BLAS, whose threads would change the rounding."""
    return float(np.einsum("i,i", first, second))
