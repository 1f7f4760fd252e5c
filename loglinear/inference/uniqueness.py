"""Sufficient conditions for belief propagation or mean field to have only one fixed point."""

from collections.abc import Iterator

import numpy as np

from ..kernels.graphs import satisfy_bonds
from ..structure.lowered import Lowered
from ..structure.terms import Tables


def is_forest(edges: np.ndarray, node_count: int) -> bool:
    """Whether the graph with `edges`, shape (edge, 2), has no cycle. Parallel edges are a cycle."""
    if len(edges) >= max(node_count, 1):
        return False
    nodes = np.arange(node_count)
    parents = nodes.copy()
    satisfy_bonds(np.ascontiguousarray(edges), np.ones(len(edges)), parents, np.zeros(node_count, np.uint8))
    return len(edges) + int(np.count_nonzero(parents == nodes)) == node_count


def is_bp_contraction(lowered: Lowered, temperature: float) -> bool:
    """For a pairwise model: at every variable, `tanh(J / T)` sums to less than 1 over all edges but any one.

    See Mooij and Kappen, "Sufficient conditions for convergence of the sum-product algorithm" (2007).
    """
    if any(potential.scopes.arity > 2 for potential in lowered.potentials):
        return False
    totals = np.zeros(lowered.domain.size)
    weakest = np.ones(lowered.domain.size)
    for variables, couplings in _iterate_couplings(lowered, temperature):
        strengths = np.tanh(couplings)
        totals += np.bincount(variables, strengths, len(totals))
        np.minimum.at(weakest, variables, strengths)
    return bool((totals - weakest < 1)[lowered.free.positions].all())


def is_mean_field_contraction(lowered: Lowered, temperature: float) -> bool:
    """Dobrushin's condition (1968): at every variable, `J / T` sums to less than 1 over its neighbors."""
    totals = np.zeros(lowered.domain.size)
    for variables, couplings in _iterate_couplings(lowered, temperature):
        totals += np.bincount(variables, couplings, len(totals))
    return bool((totals < 1)[lowered.free.positions].all())


def _iterate_couplings(lowered: Lowered, temperature: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each axis of each potential: its variables, and their total `J / T` to the rest of the scope.

    J is half the range of the scope's energies, and infinite for a hard constraint.
    """
    for potential in lowered.potentials:
        arity = potential.scopes.arity
        if arity < 2:
            continue
        couplings = np.array([np.inf])
        if not potential.may_forbid:
            ranges = np.abs(potential.multiplier)
            if isinstance(tables := potential.values, Tables):
                ranges = ranges * np.ptp(tables.bank.reshape(len(tables.bank), -1), axis=1)[tables.which]
            with np.errstate(over="ignore"):
                couplings = (arity - 1) * ranges / (2 * temperature)
        for variables in potential.scopes.positions.T:
            yield variables, np.broadcast_to(couplings, len(variables))
