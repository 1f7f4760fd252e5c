"""The passes over a junction tree that has a clique, or *bucket*, for each variable.

Variables are numbered in the order of elimination. Bucket `v` holds the tables whose first member is `v`,
and sends on a table over its separator: a *message*. Everything is an energy, so nothing overflows.
See Dechter, "Bucket elimination: a unifying framework for reasoning" (1999).

A clique's table is never stored. It is made a *block* at a time: all the labels of `v` and of the last,
or *inner*, variables of the separator, for one labelling of the *outer* ones.
"""

from typing import NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel, routine
from .elementary import LN_2, LOG2_E, boltzmann, log2, maximum, minimum
from .energy import times
from .lanes import total
from .table_graph import TableGraph, count_on, energy_at, entry_for
from .vectors import WORDS, full, load, store

BLOCK = 2048  # Entries, unless two variables alone have more.
_INNER, _OUTER, _IN_ORDER = 1, 2, 4  # Which variables a table has, and whether it lies as the block does.


class Tree(NamedTuple):
    """The graph's table `v` is the message of bucket `v`. Then come the queries, and then the model's."""

    graph: TableGraph
    starts: np.ndarray  # (variable + 1,)
    tables: np.ndarray  # Those of each bucket in turn, rising
    first_factor: int  # The number of the model's first table
    heats: np.ndarray  # (variable,): its message is `-heat * log sum exp(-energy / heat)`, or at 0 the least


class Scratch(NamedTuple):
    state: np.ndarray  # (variable,), zero
    kinds: np.ndarray  # (table of a bucket,)
    spots: np.ndarray  # (table of a bucket * block): where the block's entries lie in each table
    steady: np.ndarray  # (label * block): the sum of the tables that are the same in every block
    energies: np.ndarray  # (label * block)


@inline
def _spread(graph: TableGraph, table: int, inner: np.ndarray, spots: np.ndarray) -> int:
    """Fill `spots`, and return the table's kind."""
    place, length, kind = graph.starts[table + 1] - 1, 1, _IN_ORDER
    spots[0] = 0
    for axis in range(len(inner) - 1, -1, -1):
        stride = 0
        if graph.members[place] == inner[axis]:
            stride, place, kind = graph.strides[place], place - 1, kind | _INNER
        if stride != length:
            kind &= ~_IN_ORDER
        for spot in range(length * (graph.counts[inner[axis]] - 1)):
            spots[np.uint64(spot + length)] = spots[np.uint64(spot)] + stride
        length *= graph.counts[inner[axis]]
    return kind | _OUTER if place > graph.starts[table] else kind


@routine
def _add(graph: TableGraph, table: int, entry: int, kind: int, spots: np.ndarray, row: np.ndarray) -> None:
    weight, entries = graph.weights[table], graph.entries[entry:]
    if kind & _IN_ORDER:
        for spot in range(len(row)):
            row[spot] += times(weight, entries[spot])
    elif weight == 1:
        for spot in range(len(row)):
            row[spot] += entries[np.uint64(spots[spot])]
    else:
        for spot in range(len(row)):
            row[spot] += times(weight, entries[np.uint64(spots[spot])])


@routine
def _open(tree: Tree, bucket: int, scratch: Scratch) -> tuple[int, int]:
    """Prepare a bucket. Returns the number of outer variables, and of labellings of the inner ones."""
    graph, count = tree.graph, tree.graph.counts[bucket]
    separator = graph.members[graph.starts[bucket] : graph.starts[bucket + 1]]
    outer, width = len(separator), 1
    while outer and (width == 1 or count * width * graph.counts[separator[outer - 1]] <= BLOCK):
        outer, width = outer - 1, width * graph.counts[separator[outer - 1]]
    scratch.steady[: count * width] = 0.0
    for number, table in enumerate(tree.tables[tree.starts[bucket] : tree.starts[bucket + 1]]):
        spots = scratch.spots[number * width :]
        kind = scratch.kinds[number] = _spread(graph, table, separator[outer:], spots)
        if not kind & _OUTER and not _is_query(tree, table):
            for label in range(count):
                entry = graph.offsets[table] + label * graph.strides[graph.starts[table]]
                _add(graph, table, entry, kind, spots, scratch.steady[label * width : (label + 1) * width])
    return outer, width


@inline
def _is_query(tree: Tree, table: int) -> bool:
    return len(tree.graph.counts) <= table < tree.first_factor


@routine
def _sum_block(tree: Tree, bucket: int, width: int, scratch: Scratch) -> None:
    """Fill `energies` (label, inner labelling) for the outer labels in `state`."""
    graph, tables = tree.graph, tree.tables[tree.starts[bucket] : tree.starts[bucket + 1]]
    for label in range(graph.counts[bucket]):
        scratch.state[bucket], level = label, 0.0
        row, steady = scratch.energies[label * width : (label + 1) * width], scratch.steady[label * width :]
        for number, table in enumerate(tables):
            if scratch.kinds[number] == _OUTER and not _is_query(tree, table):
                level += energy_at(graph, table, entry_for(graph, table, scratch.state))
        for spot in range(width):
            row[spot] = steady[spot] + level
        for number, table in enumerate(tables):
            kind = scratch.kinds[number]
            if kind & _OUTER and kind & _INNER and not _is_query(tree, table):
                _add(
                    graph,
                    table,
                    entry_for(graph, table, scratch.state),
                    kind,
                    scratch.spots[number * width :],
                    row,
                )
    scratch.state[bucket] = 0


@inline
def _lowest(energies: np.ndarray, spot: int, count: int, width: int) -> np.ndarray:
    lowest = load(energies, spot, WORDS)
    for label in range(1, count):
        lowest = minimum(lowest, load(energies, label * width + spot, WORDS))
    return lowest


@kernel
def collect(tree: Tree, scratch: Scratch, stop: np.ndarray) -> bool:
    """Send every message towards the roots. False if it was stopped."""
    graph, energies = tree.graph, scratch.energies
    for bucket in range(len(graph.counts)):
        (outer, width), heat = _open(tree, bucket, scratch), tree.heats[bucket]
        count, at, more = graph.counts[bucket], graph.offsets[bucket], True
        while more:
            _sum_block(tree, bucket, width, scratch)
            for spot in range(0, width, WORDS):  # What spills over is written again later.
                lowest, sums = _lowest(energies, spot, count, width), full(WORDS, 0.0)
                if heat:
                    for label in range(count):
                        sums += boltzmann(
                            (load(energies, label * width + spot, WORDS) - lowest) * (LOG2_E / heat)
                        )
                    lowest -= log2(maximum(sums, 0.5)) * (LN_2 * heat)
                store(graph.entries, at + spot, lowest)
            at += width
            more = count_on(graph.members[graph.starts[bucket] :][:outer], graph.counts, scratch.state)
            if atomic_read(stop, 0):
                return False
    return True


@inline
def _to_chances(
    energies: np.ndarray, count: int, width: int, heat: float, above: np.ndarray, out: np.ndarray
) -> None:
    """P(separator) P(label | separator). The rows of `out` are whole vectors long."""
    pitch = -(-width // WORDS) * WORDS
    for spot in range(0, width, WORDS):
        lowest, sums = _lowest(energies, spot, count, width), full(WORDS, 0.0)
        for label in range(count):
            weights = boltzmann((load(energies, label * width + spot, WORDS) - lowest) * (LOG2_E / heat))
            store(out, label * pitch + spot, weights)
            sums += weights
        shares = load(above, spot, WORDS) / maximum(sums, 0.5)
        for label in range(count):
            store(out, label * pitch + spot, load(out, label * pitch + spot, WORDS) * shares)


@inline
def _add_up(row: np.ndarray) -> float:
    whole, sums = len(row) // WORDS * WORDS, full(WORDS, 0.0)
    for spot in range(0, whole, WORDS):
        sums += load(row, spot, WORDS)
    result = total(sums)
    for spot in range(whole, len(row)):
        result += row[spot]
    return result


@inline
def _pour(row: np.ndarray, mass: float, kind: int, spots: np.ndarray, out: np.ndarray) -> None:
    if not kind & _INNER:
        out[0] += mass
    elif kind & _IN_ORDER:
        for spot in range(len(row)):
            out[spot] += row[spot]
    else:
        for spot in range(len(row)):
            out[np.uint64(spots[spot])] += row[spot]


@routine
def _pour_block(
    tree: Tree,
    bucket: int,
    width: int,
    chances: np.ndarray,
    is_outer: bool,
    scratch: Scratch,
    waiting: np.ndarray,
) -> None:
    """Add a block's probabilities to the messages and queries that have outer variables, or to the rest."""
    graph, pitch = tree.graph, -(-width // WORDS) * WORDS
    for label in range(graph.counts[bucket]):
        scratch.state[bucket], row, held = label, chances[label * pitch :][:width], 0
        mass = _add_up(row)
        for number, table in enumerate(tree.tables[tree.starts[bucket] : tree.starts[bucket + 1]]):
            kind, spots = scratch.kinds[number], scratch.spots[number * width :]
            if table < tree.first_factor and bool(kind & _OUTER) == is_outer:
                entry = entry_for(graph, table, scratch.state)
                out = (
                    waiting[held + entry - graph.offsets[table] :]
                    if table < bucket
                    else graph.entries[entry:]
                )
                _pour(row, mass, kind, spots, out)
            held += graph.offsets[table + 1] - graph.offsets[table] if table < bucket else 0
    scratch.state[bucket] = 0


@kernel
def distribute(
    tree: Tree,
    scratch: Scratch,
    chances: np.ndarray,
    waiting: np.ndarray,
    marginals: np.ndarray,
    stop: np.ndarray,
) -> None:
    """After `collect`, replace each message by the marginal of its separator, and fill the queries.

    The roots' messages must have been set to 1. A bucket's results lie in `waiting` until it is done with
    the messages that they replace. `chances` has room for two blocks, and `marginals` is (variable, label).
    """
    graph, block, sums = tree.graph, chances[0], chances[1]
    for bucket in range(len(graph.counts) - 1, -1, -1):
        outer, width = _open(tree, bucket, scratch)
        count, at, pitch, more = graph.counts[bucket], graph.offsets[bucket], -(-width // WORDS) * WORDS, True
        sums[: count * pitch] = 0.0
        while more:
            if atomic_read(stop, 0):
                return
            _sum_block(tree, bucket, width, scratch)
            _to_chances(scratch.energies, count, width, tree.heats[bucket], graph.entries[at:], block)
            for spot in range(count * pitch):
                sums[spot] += block[spot]
            if outer:
                _pour_block(tree, bucket, width, block, np.bool_(True), scratch, waiting)
            at += width
            more = count_on(graph.members[graph.starts[bucket] :][:outer], graph.counts, scratch.state)
        _pour_block(tree, bucket, width, sums, np.bool_(False), scratch, waiting)
        for label in range(count):
            marginals[bucket, label] = _add_up(sums[label * pitch :][:width])
        results = waiting
        for table in tree.tables[tree.starts[bucket] : tree.starts[bucket + 1]]:
            if table < bucket:
                message = graph.entries[graph.offsets[table] : graph.offsets[table + 1]]
                for spot in range(len(message)):
                    message[spot], results[spot] = results[spot], 0.0
                results = results[len(message) :]
