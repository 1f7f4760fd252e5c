"""The shape and cost of a junction tree, known before any of its tables is made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..domains import Scopes
from ..runtime.memory import clamp_memory_budget
from ..structure.colouring import owners
from ..structure.lowered import Lowered
from ..structure.table_graph import table_memory
from .ordering import HOPELESS, Elimination, find_elimination

MAX_MEMORY = 4e9
WORK_PER_BYTE = 2.5  # Entries that may be worked through, case by case, for each byte of `max_memory`.


class TooLarge(MemoryError):
    """Exact inference would need more than it may have."""

    @classmethod
    def needing(cls, log2_bytes: float, max_memory: float) -> TooLarge:
        size = (
            f"{2**log2_bytes / 1e9:,.3g}" if log2_bytes < 39 else f"10^{log2_bytes * math.log10(2) - 9:.0f}"
        )
        budget = clamp_memory_budget(max_memory)
        limit_name = "max_memory" if budget == max_memory else "the budget under this process's memory limit"
        return cls(
            f"exact inference would need about {size} GB for its tables, and {limit_name} is "
            f"{budget / 1e9:.3g} GB; use an approximate method"
        )


@dataclass(frozen=True)
class Plan:
    """The shape of a tree, with variables numbered by their step of elimination."""

    order: np.ndarray
    counts: np.ndarray
    starts: np.ndarray
    separators: np.ndarray  # Each rising, so that the first is the parent

    @cached_property
    def strides(self) -> np.ndarray:
        """Of each member in its message. Sums of logarithms would round, so this goes from the last axis."""
        strides, lengths = np.ones(len(self.separators), np.int64), np.diff(self.starts)
        for back in range(2, lengths.max(initial=0) + 1):
            places = self.starts[1:][lengths >= back] - back
            strides[places] = strides[places + 1] * self.counts[self.separators[places + 1]]
        return strides

    @cached_property
    def has_parent(self) -> np.ndarray:
        return np.diff(self.starts) > 0

    @cached_property
    def sizes(self) -> np.ndarray:
        """The entries of each message."""
        sizes, firsts = np.ones(len(self.order), np.int64), self.starts[:-1][self.has_parent]
        sizes[self.has_parent] = self.strides[firsts] * self.counts[self.separators[firsts]]
        return sizes

    @cached_property
    def most_received(self) -> int:
        parents = self.separators[self.starts[:-1][self.has_parent]]
        return int(np.bincount(parents, self.sizes[self.has_parent], 1).max())

    @property
    def memory(self) -> float:
        return 8.0 * (self.sizes.sum() + self.most_received)

    @property
    def entries(self) -> float:
        """In all the cliques: a pass takes a nanosecond or two for each."""
        return float(self.sizes.astype(float) @ self.counts)

    def without(self, step: int) -> Plan:
        """The plan once this step's variable is clamped."""
        buckets = owners(self.starts)
        kept = (self.separators != step) & (buckets != step)
        lengths = np.delete(np.bincount(buckets[kept], minlength=len(self.order)), step)
        order, separators = np.delete(self.order, step), self.separators[kept]
        return Plan(
            order - (order > self.order[step]),
            np.delete(self.counts, step),
            np.r_[0, np.cumsum(lengths)],
            separators - (separators > step),
        )


def best_plan(lowered: Lowered, max_memory: float, queries: Sequence[Scopes] = ()) -> Plan:
    """The smallest found. It may be too large for `max_memory`, but not by so much as to be hopeless."""
    per_entry = 8 / lowered.labels.most  # A message is its clique less one variable.
    find = partial(_find_plan, lowered, queries, max_memory * max(1 / per_entry, WORK_PER_BYTE))
    plan = find() if queries else lowered.keep(("plan", max_memory), find)
    if not isinstance(plan, Plan):
        raise TooLarge.needing(max(plan + math.log2(per_entry), math.log2(max_memory)), max_memory)
    return plan


def plan_tree(lowered: Lowered, max_memory: float = MAX_MEMORY, queries: Sequence[Scopes] = ()) -> Plan:
    """Raises TooLarge, before any table is made, if the tree would take more than `max_memory` bytes."""
    plan = best_plan(lowered, max_memory, queries)
    size = plan.memory + table_memory(lowered.potentials, lowered.labels)
    if size > min(max_memory, clamp_memory_budget(size)):
        raise TooLarge.needing(math.log2(size), max_memory)
    return plan


def _find_plan(lowered: Lowered, queries: Sequence[Scopes], limit: float) -> Plan | float:
    found = find_elimination(lowered, queries, min(limit, HOPELESS))
    if not isinstance(found, Elimination):
        return found
    members = np.argsort(found.order)[found.separators]
    separators = members[np.argsort(owners(found.starts) * 2**31 + members)]
    return Plan(found.order, lowered.free.counts[found.order], found.starts, separators)
