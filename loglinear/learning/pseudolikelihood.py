"""The negative log-pseudolikelihood, `-sum log P(x_i | the rest)` over the states and free variables.

It needs no partition function, and is consistent: Besag, "Statistical analysis of non-lattice data" (1975).
"""

import itertools
from collections.abc import Sequence

import numpy as np

from ..runtime.threads import Workers, even_ranges
from .examples import Example
from .label_conditionals import LabelConditionals
from .spin_conditionals import SpinConditionals, suits_spins

_JOB_WORK = 1.5e6  # In rough nanoseconds.


class Pseudolikelihood:
    def __init__(self, examples: Sequence[Example], workers: Workers) -> None:
        self._parts = [
            SpinConditionals(each) if suits_spins(each) else LabelConditionals(each) for each in examples
        ]
        self._jobs = [
            (number, *bounds)
            for number, part in enumerate(self._parts)
            for bounds in even_ranges(part.work, max(_JOB_WORK, part.least_work))
        ]
        is_long = sum(part.work.sum() for part in self._parts) > _JOB_WORK / 4 * (len(self._jobs) + 3)
        self._map = workers.map if is_long else map

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = self.losses(weights)
        return float(sum(each.sum() for each in losses)), gradient

    def losses(self, weights: np.ndarray, by_variable: bool = False) -> tuple[list[np.ndarray], np.ndarray]:
        """Those of each example, shape (variable or 1, state), and the gradient of their sum."""
        for part in self._parts:
            part.set_weights(weights)
        results = self._map(lambda job: self._parts[job[0]].evaluate(*job[1:], by_variable), self._jobs)
        losses, gradient = [], np.zeros(len(weights))
        for number, group in itertools.groupby(
            zip(self._jobs, results, strict=True), lambda pair: pair[0][0]
        ):
            pieces, slopes = [], np.zeros(1)
            for _, (own_losses, own_slopes) in group:
                pieces.append(own_losses)
                slopes = slopes + own_slopes
            losses.append(np.concatenate(pieces) if by_variable else np.sum(pieces, axis=0))
            gradient += self._parts[number].gradient(slopes)
        return losses, gradient
