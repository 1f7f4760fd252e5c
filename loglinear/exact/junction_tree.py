"""Exact inference on a junction tree.

See Lauritzen and Spiegelhalter, "Local computations with probabilities on graphical structures and their
application to expert systems" (1988).
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..domains import Labels, Scopes
from ..kernels.buckets import Tree
from ..kernels.table_graph import TableGraph
from ..kernels.tree_draws import choose
from ..kernels.vectors import WORDS
from ..runtime.memory import require_memory
from ..runtime.stopping import Watch
from ..structure.lowered import Lowered
from ..structure.table_graph import table_graph
from ..structure.terms import ONE, SHARED, Tables, Term, widest
from .passes import lay_out, pass_down, pass_up
from .plans import MAX_MEMORY, Plan, plan_tree


class NoAllowedState(ValueError):
    pass


def blank_tables(families: Sequence[Scopes], labels: Labels) -> list[Term]:
    """A table of zeros for every scope."""
    banks = (np.zeros((len(family), *widest(family, labels))) for family in families)
    return [
        Term(family, Tables(bank, np.arange(len(bank))), ONE, SHARED)
        for family, bank in zip(families, banks, strict=True)
    ]


class JunctionTree:
    """Each question makes its own pass, except that draws share one."""

    def __init__(
        self, lowered: Lowered, watch: Watch, temperature: float = 1.0, max_memory: float = MAX_MEMORY
    ) -> None:
        self._lowered = lowered
        self._watch = watch
        self._temperature = temperature
        self._max_memory = max_memory
        self.plan = plan_tree(lowered, max_memory)
        self.total = math.nan  # From the latest pass: -log Z, or the least energy

    def log_partition(self) -> float:
        return 0.0 - self._collect(self.plan, summing=True)[1]

    def best(self) -> np.ndarray:
        """The label indices of a state of least energy."""
        return self._choose(self._collect(self.plan, summing=False)[0], np.empty((0, 0)), 1)[0]

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        """Independent states as label indices, from uniform numbers of the same shape (state, variable)."""
        return self._choose(self._summed, uniforms, len(uniforms))

    def marginals(self) -> np.ndarray:
        """Shape (variable, label)."""
        tree = self._collect(self.plan, summing=True)[0]
        chances = pass_down(self.plan, tree, self._watch, self._lowered.labels.most)
        return self._lowered.free.whole_marginals(chances[np.argsort(self.plan.order)])

    def joints(self, families: Sequence[Scopes]) -> list[np.ndarray]:
        """For each family, shape (scope, *table)."""
        known = [each.scopes for each in self._lowered.potentials]
        are_known = all(family.arity == 1 or any(family is each for each in known) for family in families)
        plan = self.plan if are_known else plan_tree(self._lowered, self._max_memory, families)
        shapes = [(len(family), *widest(family, self._lowered.labels)) for family in families]
        sizes = list(map(math.prod, shapes))
        require_memory(24 * sum(sizes), "these joint marginals", "ask for fewer scopes")
        tree = self._collect(plan, True, blank_tables(families, self._lowered.labels))[0]
        pass_down(plan, tree, self._watch, self._lowered.labels.most)
        tables = np.split(tree.graph.entries[: sum(sizes)].copy(), np.cumsum(sizes)[:-1])
        return list(map(np.reshape, tables, shapes, strict=True))

    @cached_property
    def _summed(self) -> Tree:
        return self._collect(self.plan, summing=True)[0]

    def _collect(self, plan: Plan, summing: bool, queries: Sequence[Term] = ()) -> tuple[Tree, float]:
        """The tree with its messages, and the sum of the roots' messages and the constants."""
        lowered = self._lowered
        factors = table_graph([*queries, *lowered.potentials], lowered.free, self._temperature)
        heats = np.full(len(plan.order), float(summing))
        tree = lay_out(plan, factors, heats, sum(len(query.scopes) for query in queries))
        energy = self.total = pass_up(plan, tree, self._watch)
        if energy == np.inf:
            raise NoAllowedState(f"the model has no allowed state: {self._blame(plan, tree.graph)}")
        if not math.isfinite(energy):
            raise OverflowError(
                f"the energies over a temperature of {self._temperature:g} do not fit a float"
            )
        return tree, energy

    def _blame(self, plan: Plan, graph: TableGraph) -> str:
        for bucket, size in enumerate(plan.sizes.tolist()):
            if graph.entries[graph.offsets[bucket] :][:size].min() == np.inf:
                variable = self._lowered.domain.variable(
                    int(self._lowered.free.positions[plan.order[bucket]])
                )
                return f"no label is possible for variable {variable!r}"
        return "it forbids the evidence, or the only label that some variable has"

    def _choose(self, tree: Tree, uniforms: np.ndarray, count: int) -> np.ndarray:
        states = np.zeros((count, len(self.plan.order)), np.uint16)
        choose(tree, uniforms, states, np.zeros(self._lowered.labels.most + WORDS))
        return self._lowered.free.whole_states(states[:, np.argsort(self.plan.order)])
