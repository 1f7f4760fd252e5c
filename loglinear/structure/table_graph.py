"""Potentials as one flat list of tables, with the evidence put in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..domains import Labels
from ..kernels.table_graph import TableGraph
from ..runtime.memory import require_memory
from .factor_graph import columns
from .potentials import times
from .terms import Matches, Tables, Term, widest


@dataclass(frozen=True)
class FreeVariables:
    """The variables that have a choice of labels. They are numbered in the order of `positions`."""

    positions: np.ndarray
    labels: Labels
    fixed: np.ndarray  # Per position: its only label index, or 0 if it is free

    @property
    def counts(self) -> np.ndarray:
        return self.labels.counts[self.positions].astype(np.int64)

    @property
    def numbers(self) -> np.ndarray:
        """Per position: its number, or -1."""
        numbers = np.full(len(self.fixed), -1)
        numbers[self.positions] = np.arange(len(self.positions))
        return numbers

    def whole_states(self, states: np.ndarray) -> np.ndarray:
        """Label indices (state, position), from those of the free variables."""
        whole = np.tile(self.fixed, (len(states), 1))
        whole[:, self.positions] = states
        return whole

    def whole_marginals(self, chances: np.ndarray) -> np.ndarray:
        """Probabilities (position, label), from those of the free variables."""
        whole = self.labels.certain(self.fixed)
        whole[self.positions] = chances
        return whole


def free_variables(labels: Labels, clamped: np.ndarray | None) -> FreeVariables:
    clamped = np.full(labels.domain.size, -1) if clamped is None else clamped
    positions = np.flatnonzero((clamped < 0) & (labels.counts > 1))
    return FreeVariables(positions, labels, clamped.clip(min=0).astype(labels.index_dtype))


def table_graph(potentials: Sequence[Term], free: FreeVariables, temperature: float) -> TableGraph:
    """The weights are divided by the temperature. A table with no members is a constant."""
    labels = free.labels
    require_memory(table_memory(potentials, labels), "a table for every feature", "use a method that samples")
    tabulated = [replace(each, values=each.tables(labels)) for each in potentials]
    arities, positions, strides, _, _, offsets, weights, _, entries = columns(tabulated)
    tables = np.repeat(np.arange(len(arities)), arities)
    np.add.at(offsets, tables, strides * free.fixed[positions])
    starts, members, strides = by_table(tables, free.numbers[positions], strides, len(arities))
    with np.errstate(over="ignore"):
        weights = weights / min(temperature, 1e300)
    return TableGraph(free.counts, starts, members, strides, offsets, weights, entries)


def table_memory(potentials: Sequence[Term], labels: Labels) -> int:
    """In bytes, at the peak of making the graph."""
    return sum(
        100 * len(each.scopes) * each.scopes.arity + 16 * _entries(each, labels) for each in potentials
    )


def by_table(
    tables: np.ndarray, members: np.ndarray, strides: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `starts`, `members` and `strides` of a graph, from places in any order.

    A member of -1 is left out, and one that stands twice in a table gets the sum of its strides.
    """
    kept = members >= 0
    tables, members, strides = tables[kept], members[kept], strides[kept]
    order = np.argsort(keys := tables * 2**31 + members, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    starts = np.r_[0, np.cumsum(np.bincount(tables[order[firsts]], minlength=count))]
    return starts, members[order[firsts]], np.add.reduceat(strides[order], firsts)


def constant_energy(graph: TableGraph) -> float:
    """The sum of the tables that have no members."""
    constants = np.flatnonzero(np.diff(graph.starts) == 0)
    with np.errstate(invalid="ignore", over="ignore"):
        return float(times(graph.weights[constants], graph.entries[graph.offsets[constants]]).sum())


def _entries(potential: Term, labels: Labels) -> int:
    values = potential.values
    if isinstance(values, Tables):
        return values.bank.size
    rows = len(values.pattern if isinstance(values, Matches) else values.target)
    return rows * math.prod(widest(potential.scopes, labels))
