"""Adding each table to one whose scope contains its own, so that the two do not form a cycle."""

import math

import numpy as np

from ..kernels.table_graph import TableGraph
from ..runtime.memory import require_memory
from .colouring import grouped, owners
from .potentials import times

_BYTES_PER_ENTRY = 40  # Of a merged table, at the peak of building it.


def merge_nested_tables(graph: TableGraph) -> TableGraph:
    """The same energy, with no scope of two or more variables equal to or contained in another."""
    hosts = _find_hosts(graph)
    is_root = hosts == np.arange(len(hosts))
    if is_root.all():
        return graph
    arities = np.diff(graph.starts)
    is_merged = np.bincount(hosts, minlength=len(hosts))[hosts] > 1
    strides = graph.strides.copy()
    offsets = graph.offsets.copy()
    entries = [graph.entries]
    entry_count = len(graph.entries)
    for arity in np.unique(arities[hosts[is_merged]]):
        tables = np.flatnonzero(is_merged & (arities[hosts] == arity))
        shapes = graph.counts[graph.members[_get_slots(graph, hosts[tables], arity)]]
        for shape, group in _group_rows(shapes, tables):
            roots, sums = _sum_tables(graph, group, hosts[group], shape)
            offsets[roots] = entry_count + sums[0].size * np.arange(len(roots))
            strides[_get_slots(graph, roots, arity)] = np.array(sums.strides[1:]) // sums.itemsize
            entries.append(sums.ravel())
            entry_count += sums.size
    is_kept = np.repeat(is_root, arities)
    return TableGraph(
        graph.counts,
        np.r_[0, np.cumsum(arities[is_root])],
        graph.members[is_kept],
        strides[is_kept],
        offsets[is_root],
        np.where(is_merged, 1.0, graph.weights)[is_root],
        np.concatenate(entries),
    )


def _find_hosts(graph: TableGraph) -> np.ndarray:
    """Per table: the table with a maximal scope that it is added to, which may be itself."""
    arities = np.diff(graph.starts)
    hosts = np.arange(len(arities))
    for arity in np.unique(arities[arities > 1])[::-1]:
        tables = np.flatnonzero(arities == arity)
        scopes = graph.members[_get_slots(graph, tables, arity)]
        order = np.lexsort(scopes.T)
        is_first = np.diff(scopes[order], axis=0, prepend=-1).any(axis=1)
        first_indices = order[is_first]
        is_candidate = (arities > arity) & (hosts == np.arange(len(hosts)))
        supersets = _find_supersets(graph, scopes[first_indices], is_candidate)
        hosts[tables[order]] = np.where(supersets >= 0, supersets, tables[first_indices])[
            np.cumsum(is_first) - 1
        ]
    return hosts


def _find_supersets(graph: TableGraph, scopes: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """For each row of `scopes`: a candidate table that has all its variables, or -1."""
    slot_tables = owners(graph.starts)
    is_candidate_slot = is_candidate[slot_tables]
    members = graph.members[is_candidate_slot]
    starts, order = grouped(members, len(graph.counts))
    degrees = np.diff(starts)
    # Only the tables of the variable with the lowest degree are tried, so that a hub costs nothing.
    pivots = scopes[np.arange(len(scopes)), degrees[scopes].argmin(axis=1)]
    trial_starts = np.r_[0, np.cumsum(degrees[pivots])]
    rows = owners(trial_starts)
    tables = slot_tables[is_candidate_slot][
        order[(starts[pivots] - trial_starts[:-1])[rows] + np.arange(len(rows))]
    ]
    is_superset = (_find_slots(graph, tables, scopes[rows]) >= 0).all(axis=1)
    supersets = np.full(len(scopes), -1)
    supersets[rows[is_superset]] = tables[is_superset]
    return supersets


def _sum_tables(
    graph: TableGraph, tables: np.ndarray, hosts: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `hosts`, which all have this `shape`, and their summed tables, shape (host, *shape)."""
    roots, root_indices = np.unique(hosts, return_inverse=True)
    require_memory(
        _BYTES_PER_ENTRY * len(roots) * math.prod(shape),
        "merging repeated scopes",
        "use a method that samples",
    )
    sums = np.zeros((len(roots), *shape))
    slots = _find_slots(graph, tables, graph.members[_get_slots(graph, hosts, len(shape))])
    for has_axis, rows in _group_rows(slots >= 0, np.arange(len(tables))):
        column_shape = (len(rows),) + (1,) * len(shape)
        indices = graph.offsets[tables[rows]].reshape(column_shape)
        for axis, labels in enumerate(np.indices(shape, sparse=True)):
            if has_axis[axis]:
                indices = indices + graph.strides[slots[rows, axis]].reshape(column_shape) * labels
        energies = times(graph.weights[tables[rows]].reshape(column_shape), graph.entries[indices])
        np.add.at(sums, root_indices[rows], energies)
    return roots, sums


def _get_slots(graph: TableGraph, tables: np.ndarray, arity: int) -> np.ndarray:
    """The indices in `graph.members` of tables with one arity, shape (table, arity)."""
    return graph.starts[tables, None] + np.arange(arity)


def _find_slots(graph: TableGraph, tables: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """The index in `graph.members` of each of `variables[i]` within `tables[i]`, or -1 if it is absent."""
    keys = owners(graph.starts) * len(graph.counts) + graph.members
    queries = tables[:, None] * len(graph.counts) + variables
    slots = np.searchsorted(keys, queries).clip(max=len(keys) - 1)
    return np.where(keys[slots] == queries, slots, -1)


def _group_rows(rows: np.ndarray, items: np.ndarray) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """Each distinct row, with the `items` that have it."""
    order = np.lexsort(rows.T)
    boundaries = np.flatnonzero(np.diff(rows[order], axis=0).any(axis=1)) + 1
    return [(tuple(rows[group[0]].tolist()), items[group]) for group in np.split(order, boundaries)]
