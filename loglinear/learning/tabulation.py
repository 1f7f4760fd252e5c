"""Tables of energies as a linear function of the weights.

Features on one scope then share one table, however many they are. The transpose of the same matrix turns
anything that is known per entry, such as its probability, into a value per weight.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ..domains import Labels
from ..domains.scopes import Listed
from ..runtime.memory import require_memory
from ..structure.terms import Matches, Term, widest


@dataclass(frozen=True)
class Tabulation:
    """The *entries* are the tables of all the families, end to end."""

    families: list[Listed]
    shapes: list[tuple[int, ...]]  # (scope, *table) for each
    matrix: csr_array  # (entry, weight)
    forbidden: np.ndarray  # The entries that are +inf at any weights

    def entries(self, weights: np.ndarray) -> np.ndarray:
        entries = self.matrix @ weights
        entries[self.forbidden] = np.inf
        return entries

    def split(self, entries: np.ndarray) -> list[np.ndarray]:
        """A view for each family."""
        ends = np.cumsum(list(map(math.prod, self.shapes)), dtype=int)
        return list(map(np.reshape, np.split(entries, ends[:-1]), self.shapes, strict=True))


def tabulate(terms: Sequence[Term], labels: Labels, weights: int) -> Tabulation:
    by_shape: dict[tuple[int, ...], list[Term]] = {}
    for term in terms:
        by_shape.setdefault(widest(term.scopes, labels), []).append(term)
    families, shapes, start = [], [], 0
    parts = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for shape, group in by_shape.items():
        positions = [term.scopes.positions for term in group]
        scopes, numbers = np.unique(np.concatenate(positions), axis=0, return_inverse=True)
        size = math.prod(shape)
        require_memory(80 * (start + len(scopes) * size), "a table for every scope", "use fewer labels")
        for term, own in zip(
            group, np.split(numbers.ravel(), np.cumsum(list(map(len, positions)))), strict=False
        ):
            scope, entry, values = _nonzeros(term, labels, shape)
            slots, scales = (np.broadcast_to(each, len(own))[scope] for each in (term.slots, term.multiplier))
            parts.append(
                (start + own[scope] * size + entry, slots, values * np.where(values < np.inf, scales, 1))
            )
        families.append(Listed(scopes, labels.domain))
        shapes.append((len(scopes), *shape))
        start += len(scopes) * size
    entries, slots, values = map(np.concatenate, zip(*parts, strict=True))
    kept = (values < np.inf) & (values != 0)  # A stored 0 would make NaN of an infinite weight.
    matrix = csr_array((values[kept], (entries[kept], slots[kept])), (start, weights))
    return Tabulation(families, shapes, matrix, entries[values == np.inf])


def _nonzeros(term: Term, labels: Labels, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The scope, the entry in its table, and the value."""
    count = len(term.scopes)
    if isinstance(term.values, Matches):
        entries = np.ravel_multi_index(tuple(term.values.pattern.T), shape)
        return np.arange(count), np.broadcast_to(entries, count), np.ones(count)
    tables = term.tables(labels)
    found = csr_array(tables.bank.reshape(len(tables.bank), -1))[np.resize(tables.which, count)].tocoo()
    return found.row, found.col, found.data
