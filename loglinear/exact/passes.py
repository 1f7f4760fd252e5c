"""Laying a tree out for `kernels.buckets`, and running its passes."""

import numpy as np

from ..kernels.buckets import BLOCK, Scratch, Tree, collect, distribute
from ..kernels.table_graph import TableGraph
from ..kernels.vectors import WORDS
from ..runtime.memory import require_memory
from ..runtime.stopping import OutOfTime, Watch
from ..structure.colouring import owners
from ..structure.table_graph import by_table, constant_energy
from .plans import Plan

_BRIEF = 1e5  # Entries. Going to another thread would take about as long.


def pass_up(plan: Plan, tree: Tree, watch: Watch) -> float:
    """Send the messages. Returns the sum of the roots' messages and the constants: -log Z, or the minimum."""
    if not watch.run(collect, tree, _scratch(plan, tree), is_brief=plan.entries < _BRIEF):
        raise OutOfTime
    return constant_energy(tree.graph)


def pass_down(plan: Plan, tree: Tree, watch: Watch, most: int) -> np.ndarray:
    """After `pass_up`: the marginals, shape (step, most labels). It overwrites the messages."""
    graph = tree.graph
    is_certain = np.diff(graph.starts[: tree.first_factor + 1]) == 0  # Roots, and queries of evidence.
    graph.entries[graph.offsets[: tree.first_factor][is_certain]] = 1
    scratch, marginals = _scratch(plan, tree), np.zeros((len(plan.order), most))
    chances = np.zeros((2, len(scratch.energies) + WORDS * most))
    watch.run(
        distribute,
        tree,
        scratch,
        chances,
        np.zeros(plan.most_received),
        marginals,
        is_brief=plan.entries < _BRIEF,
    )
    return marginals / marginals.sum(axis=1, keepdims=True)


def lay_out(plan: Plan, factors: TableGraph, heats: np.ndarray, queries: int = 0) -> Tree:
    """Renumber the variables, put the messages in front of the tables, and sort them all into buckets."""
    require_memory(plan.memory, "exact inference", "use an approximate method")
    size, stored = len(plan.order), len(factors.entries)
    starts, members, strides = by_table(
        owners(factors.starts), np.argsort(plan.order)[factors.members], factors.strides, len(factors.offsets)
    )
    entries = np.empty(stored + plan.sizes.sum() + WORDS)
    entries[:stored], entries[-WORDS:] = factors.entries, 0
    graph = TableGraph(
        plan.counts,
        np.r_[plan.starts[:-1], plan.starts[-1] + starts],
        np.r_[plan.separators, members],
        np.r_[plan.strides, strides],
        np.r_[stored + np.cumsum(plan.sizes) - plan.sizes, factors.offsets],
        np.r_[np.ones(size), factors.weights],
        entries,
    )
    tables = np.flatnonzero(np.diff(graph.starts))
    buckets = graph.members[graph.starts[tables]]
    bucket_starts = np.r_[0, np.cumsum(np.bincount(buckets, minlength=size))]
    return Tree(graph, bucket_starts, tables[np.argsort(buckets, kind="stable")], size + queries, heats)


def _scratch(plan: Plan, tree: Tree) -> Scratch:
    last_counts = np.append(plan.counts[plan.separators], 1)[plan.starts[1:] - 1]
    widths = np.minimum(plan.sizes, np.maximum(BLOCK // plan.counts, last_counts))
    tables = np.diff(tree.starts)
    steady, energies = np.zeros((2, (plan.counts * widths).max(initial=0) + WORDS))
    kinds = np.empty(tables.max(initial=0), np.int64)
    spots = np.empty((tables * widths).max(initial=0), np.int64)
    return Scratch(np.zeros(len(plan.order), np.int64), kinds, spots, steady, energies)
