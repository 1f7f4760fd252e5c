"""From terms to the graphs that they make."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import networkx

from ..domains import Domain
from .potentials import times
from .terms import Matches, Tables, Term

_RELATIVE_ROUNDING = 1e-14  # Below it, a sum of weights has cancelled.


class _WeightedScope(NamedTuple):
    """A function on a scope. Two with equal `key` differ only by a factor, the ratio of their `unit`s."""

    key: Hashable
    positions: list[int]
    weight: float
    unit: float
    is_hard: bool


def markov_network(terms: Sequence[Term], weights: np.ndarray, domain: Domain, threshold: float) -> Any:
    totals: dict[Hashable, _WeightedScope] = {}
    for term in terms:
        for scope in _iterate_weighted_scopes(term, weights):
            first = totals.setdefault(scope.key, scope)
            if first is not scope:
                increment = scope.weight * (scope.unit / first.unit)
                total = first.weight + increment
                if abs(total) < _RELATIVE_ROUNDING * abs(increment):
                    total = 0.0
                totals[scope.key] = first._replace(weight=total)
    variables = list(domain)
    graph = networkx.Graph()
    graph.add_nodes_from(variables)
    graph.add_weighted_edges_from(  # A later weight replaces an earlier one.
        (variables[first], variables[second], scope.weight)
        for scope in sorted(totals.values(), key=lambda scope: abs(scope.weight))
        if scope.is_hard or abs(scope.weight) > threshold
        for first, second in itertools.combinations(scope.positions, 2)
        if first != second
    )
    return graph


def _iterate_weighted_scopes(term: Term, weights: np.ndarray) -> Iterator[_WeightedScope]:
    if term.scopes.arity < 2:
        return
    count = len(term.scopes)
    rows = term.scopes.positions.tolist()
    strengths = np.broadcast_to(times(weights[term.slots], term.multiplier), count).tolist()
    if isinstance(term.values, Matches):
        patterns = np.broadcast_to(term.values.pattern, (count, term.scopes.arity)).tolist()
        for row, strength, pattern in zip(rows, strengths, patterns, strict=True):
            yield _WeightedScope(frozenset(zip(row, pattern, strict=True)), row, strength, 1.0, False)
        return
    assert isinstance(term.values, Tables)
    descriptions = list(map(_describe_table, term.values.bank))
    table_indices = np.broadcast_to(term.values.which, count).tolist()
    for row, strength, table_index in zip(rows, strengths, table_indices, strict=True):
        entries, unit, is_symmetric, is_hard = descriptions[table_index]
        if strength or is_hard:
            yield _WeightedScope(
                (entries, *(sorted(row) if is_symmetric else row)), row, strength, unit, is_hard
            )


def _describe_table(table: np.ndarray) -> tuple[bytes, float, bool, bool]:
    """Its entries over a unit, that unit, whether the order of its axes is irrelevant, and if it has +inf."""
    is_finite = np.isfinite(table)
    nonzero = table[is_finite & (table != 0)]
    unit = float(nonzero[0]) if len(nonzero) else 1.0
    is_symmetric = all(np.array_equal(table, table.swapaxes(0, axis)) for axis in range(1, table.ndim))
    normalized = np.where(is_finite, table / unit + 0.0, np.inf)  # Adding 0.0 turns -0.0 into 0.0.
    return normalized.tobytes(), unit, is_symmetric, not is_finite.all()


def distinct_scopes(terms: Sequence[Term], weights: np.ndarray) -> list[tuple[int, ...]]:
    """The factors of a factor graph, each as its positions in rising order."""
    rows = (
        row
        for term in terms
        if not _is_constant(term)
        for row in _select_active_scopes(term, weights).tolist()
    )
    return sorted({tuple(sorted(set(row))) for row in rows})


def _is_constant(term: Term) -> bool:
    return isinstance(term.values, Tables) and bool((term.values.bank == term.values.bank.flat[0]).all())


def _select_active_scopes(term: Term, weights: np.ndarray) -> np.ndarray:
    """The positions of the scopes that have a nonzero weight or forbid a state."""
    is_active = np.broadcast_to(times(weights[term.slots], term.multiplier), len(term.scopes)) != 0
    if isinstance(term.values, Tables):
        is_active |= (
            np.isinf(term.values.bank).reshape(len(term.values.bank), -1).any(axis=1)[term.values.which]
        )
    return term.scopes.positions[is_active]
