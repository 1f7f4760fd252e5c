"""From terms back to the textbook's tables of potentials."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..domains import Labels
from ..runtime.memory import require_memory
from .potentials import apply_weights, densified, scope_tables
from .terms import Term, widest

LARGEST_EXPONENT = 708


def energy_tables(
    terms: Sequence[Term], weights: np.ndarray, labels: Labels, clamped: np.ndarray | None
) -> dict[tuple[int, ...], np.ndarray]:
    """One table of energies per distinct scope, keyed by positions, with no variable twice in a scope."""
    counts = labels.counts.tolist()
    merged: dict[tuple[int, ...], np.ndarray] = {}
    potentials = [densified(term, labels) for term in apply_weights(terms, weights)]
    entries = sum(len(each.scopes) * math.prod(widest(each.scopes, labels)) for each in potentials)
    require_memory(24 * entries, "a table for every scope", "keep the model as features")
    for potential in potentials:
        tables = scope_tables(potential, labels)
        for number, row in enumerate(potential.scopes.positions.tolist()):
            scope, table = tuple(dict.fromkeys(row)), tables[number % len(tables)]
            table = table[tuple(slice(counts[position]) for position in row)]
            if len(scope) < len(row):
                table = np.einsum(table, [scope.index(position) for position in row], range(len(scope)))
            merged[scope] = merged.get(scope, 0) + table
    covered = {position for scope in merged for position in scope}
    for position, count in enumerate(counts):
        if clamped is not None and clamped[position] >= 0:
            merged[position,] = merged.get((position,), 0) + np.where(
                np.arange(count) == clamped[position], 0, np.inf
            )
        elif position not in covered:
            merged[position,] = np.zeros(count)
    return merged


def potential_tables(
    terms: Sequence[Term], weights: np.ndarray, labels: Labels, clamped: np.ndarray | None
) -> dict[tuple[Any, ...], np.ndarray]:
    """`exp(-energy_tables(...))`, keyed by variables."""
    tables, factors = energy_tables(terms, weights, labels, clamped), {}
    variables = list(labels.domain)
    met = list(dict.fromkeys(itertools.chain.from_iterable(tables)))
    if met != sorted(met) and variables != list(range(len(met))):  # `from_factors` would reorder them.
        tables = {
            (position,): np.zeros(count) for position, count in enumerate(labels.counts.tolist())
        } | tables
    for positions, table in tables.items():
        scope = tuple(variables[position] for position in positions)
        if (largest := np.abs(table).max(where=table < np.inf, initial=0)) > LARGEST_EXPONENT:
            raise OverflowError(
                f"scope {scope} has an energy of size {largest:g}, and exp(-energy) fits a float only up to "
                f"{LARGEST_EXPONENT}; scale the weights down or subtract a constant"
            )
        factors[scope] = np.exp(-table)
    return factors
