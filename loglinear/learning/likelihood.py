"""The exact negative log-likelihood, `w · F(data) + N log Z`. Its gradient is `F(data) - N E[F]`.

See Koller and Friedman, "Probabilistic Graphical Models" (2009), section 20.3.
"""

from collections.abc import Sequence

import numpy as np

from ..exact import Expectations, Plan, plan_tree
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from .examples import Example, feature_sums
from .tabulation import tabulate


class Likelihood:
    def __init__(self, examples: Sequence[Example], plans: Sequence[Plan], workers: Workers) -> None:
        self._watch, self._parts = Watch(workers), []
        self._sums = feature_sums(examples)
        for example, plan in zip(examples, plans, strict=True):
            lowered = example.model.lowered
            tables = tabulate(example.model.lowered_features.terms, lowered.labels, len(self._sums))
            self._parts.append((len(example.states), tables, Expectations(lowered, plan, tables.families)))

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._sums @ np.where(np.isfinite(weights), weights, 0), self._sums.copy()
        for count, tables, expectations in self._parts:
            log_partition, chances = expectations(tables.entries(weights), self._watch)
            value += count * log_partition
            gradient -= count * (chances @ tables.matrix)
        return float(value), gradient


def plan_for(example: Example, max_memory: float) -> Plan:
    """A tree for every feature, whatever its weight. Raises TooLarge if there is none."""
    lowered = example.model.lowered
    return plan_tree(
        Lowered(example.model.lowered_features.terms, lowered.labels, lowered.clamped), max_memory
    )
