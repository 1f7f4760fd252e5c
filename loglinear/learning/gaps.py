"""The *gap* of a scope: the smallest change of its feature from the value that it has in the data.

A feature's variance over uniform labels is dominated by its largest values. The gap gives its finest scale.
"""

from dataclasses import dataclass

import numpy as np

from ..domains import Labels
from ..structure.terms import Matches, Tables, Targets, Term

_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True)
class Gaps:
    """Each array has one entry per scope, or one for all scopes. The term's multiplier is not applied."""

    observed: np.ndarray  # The feature's value in the data
    sizes: np.ndarray  # +inf where the feature has no other finite value


def measure_gaps(term: Term, labels: Labels, state: np.ndarray) -> Gaps:
    """The gaps of `term` at one state of label indices. They are estimates unless `term` has tables."""
    values = term.values
    if isinstance(values, Matches):
        return Gaps(np.zeros(1), np.ones(1))
    if isinstance(values, Targets):
        size = values.distance.of(compute_label_spacing(values))
        return Gaps(np.zeros(1), np.atleast_1d(size))
    if len(values.bank) == 1 and labels.shared:
        return _measure_shared_gaps(term, values, state)
    return _measure_table_gaps(term, values, labels, state)


def compute_label_spacing(values: Targets) -> np.ndarray:
    """The smallest difference between two labels, with shape ()."""
    return np.diff(np.sort(values.labels)).min(initial=np.inf)


def _measure_shared_gaps(term: Term, tables: Tables, state: np.ndarray) -> Gaps:
    table = tables.bank[0]
    distinct = np.unique(table[table < np.inf])
    differences = np.diff(distinct, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(differences[:-1], differences[1:])
    if len(distinct) <= 2:  # The gap does not depend on the state.
        return Gaps(distinct[:1], nearest[:1])
    observed = table[tuple(state[term.scopes.positions].T)]
    return Gaps(observed, nearest[np.searchsorted(distinct, observed)])


def _measure_table_gaps(term: Term, tables: Tables, labels: Labels, state: np.ndarray) -> Gaps:
    positions = term.scopes.positions
    table_indices = np.broadcast_to(tables.which, len(positions))
    observed = tables.bank[(table_indices, *state[positions].T)]
    label_counts = labels.counts[positions]
    entry_labels = np.indices(tables.bank.shape[1:]).reshape(term.scopes.arity, -1)
    flat_tables = tables.bank.reshape(len(tables.bank), -1)
    sizes = np.empty(len(positions))
    chunk_size = max(1, _CHUNK_ENTRIES // flat_tables.shape[1])
    for start in range(0, len(positions), chunk_size):
        chunk = slice(start, start + chunk_size)
        distances = np.abs(flat_tables[table_indices[chunk]] - observed[chunk, None])
        distances[distances == 0] = np.inf
        if not labels.shared:  # Tables are padded to the largest label count.
            distances[(entry_labels >= label_counts[chunk, :, None]).any(axis=1)] = np.inf
        sizes[chunk] = distances.min(axis=1)
    return Gaps(observed, sizes)
