"""Trading time for memory: clamp a few variables, and solve a smaller tree for each of their labellings.

See Pearl, "Probabilistic Reasoning in Intelligent Systems" (1988), on conditioning.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..domains import Scopes
from ..runtime.memory import clamp_memory_budget
from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..structure.colouring import owners
from ..structure.lowered import Lowered
from ..structure.table_graph import table_memory
from .junction_tree import JunctionTree, NoAllowedState
from .plans import WORK_PER_BYTE, Plan, TooLarge, best_plan

_COMFORTABLE = 4e8  # Bytes. A larger tree is split even though it fits, if that adds little work.
_CASE_WORK = 3e6  # What laying out one more tree costs, in entries.


def split_into_cases(lowered: Lowered, max_memory: float) -> tuple[Plan, list[int], float]:
    """The plan for each case, the positions to clamp, and the work. Raises TooLarge if that is too much."""
    plan = whole = best_plan(lowered, max_memory)
    table_bytes = table_memory(lowered.potentials, lowered.labels)
    room = clamp_memory_budget(max_memory) - table_bytes
    free, clamped, cases = lowered.free.positions.tolist(), list[int](), 1
    while plan.memory > min(room, _COMFORTABLE):
        step = int(np.bincount(plan.separators, plan.sizes[owners(plan.starts)], 1).argmax())
        smaller = plan.without(step) if room > 0 and len(plan.separators) else plan
        work = cases * plan.counts[step] * (smaller.entries + _CASE_WORK) if smaller is not plan else math.inf
        if plan.memory <= room and work > 1.3 * whole.entries:
            break
        if plan.memory > room and work > WORK_PER_BYTE * max_memory:
            raise TooLarge.needing(math.log2(whole.memory + table_bytes), max_memory)
        clamped.append(free.pop(plan.order[step]))
        plan, cases = smaller, cases * int(plan.counts[step])
    return plan, clamped, cases * plan.entries


class Cases:
    """As `JunctionTree`, for trees of any size that `split_into_cases` accepts. Most need one case."""

    def __init__(
        self, lowered: Lowered, watch: Watch, temperature: float, max_memory: float, progress: Progress
    ) -> None:
        self._lowered, self._progress = lowered, progress
        self._settings = watch, temperature, max_memory
        self._plan, self._clamped, self.work = split_into_cases(lowered, max_memory)

    def log_partition(self) -> float:
        return float(np.logaddexp.reduce([value for value, _ in self._solve(JunctionTree.log_partition)]))

    def best(self) -> np.ndarray:
        return min(self._solve(JunctionTree.best), key=lambda case: case[1])[0]

    def marginals(self) -> np.ndarray:
        return self._average(lambda tree: [tree.marginals()])[0]

    def joints(self, families: Sequence[Scopes]) -> list[np.ndarray]:
        return self._average(lambda tree: tree.joints(families))

    def _average(self, question: Callable[[JunctionTree], list[np.ndarray]]) -> list[np.ndarray]:
        """Each case weighs as much as its Z."""
        cases = self._solve(question)
        means, so_far = next(cases)
        for answers, total in cases:
            so_far = -np.logaddexp(-so_far, -total)
            for mean, answer in zip(means, answers, strict=True):
                mean += math.exp(so_far - total) * (answer - mean)
        return means

    def _solve(self, question: Callable[[JunctionTree], Any]) -> Iterator[tuple[Any, float]]:
        """The answer and the tree's total, for each case that has an allowed state."""
        counts, failures = self._lowered.labels.counts[self._clamped].tolist(), []
        self._progress.expect(math.prod(counts))
        for labels in itertools.product(*map(range, counts)):
            tree = JunctionTree(self._case(labels), *self._settings)
            try:
                yield question(tree), tree.total
            except NoAllowedState as failure:
                failures.append(str(failure))
            self._progress.tick(1)
        if len(failures) == math.prod(counts):
            raise NoAllowedState(failures[0])

    def _case(self, labels: tuple[int, ...]) -> Lowered:
        lowered = self._lowered
        if not labels:
            return lowered
        clamped = (
            np.full(lowered.domain.size, -1, np.int32) if lowered.clamped is None else lowered.clamped.copy()
        )
        clamped[self._clamped] = labels
        case = Lowered(lowered.potentials, lowered.labels, clamped)
        case.keep(("plan", self._settings[2]), lambda: self._plan)
        return case
