"""Mean field: independent variables, each in turn set to the best response to the others' averages.

See Koller and Friedman, "Probabilistic Graphical Models" (2009), section 11.5.1.
"""

from typing import NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel
from .energy import times
from .factor_messages import soft_minimum
from .table_graph import TableGraph, count_on, entry_for

_NEGLIGIBLE = 40  # A label that is this unlikely is dropped, which saves work and loses only rounding.


class Field(NamedTuple):
    starts: np.ndarray  # (variable + 1,)
    places: np.ndarray  # Where each variable in turn stands in `graph.members`
    tables: np.ndarray  # (place,): the table that it belongs to
    chances: np.ndarray  # (variable, label)
    state: np.ndarray  # (variable,), zero
    counts: np.ndarray  # A copy of the graph's
    energies: np.ndarray  # (2, label), scratch
    is_stale: np.ndarray  # (variable,): whether a neighbour has changed since its last update


@inline
def _add_average(graph: TableGraph, field: Field, place: int, energies: np.ndarray) -> None:
    """Add what a table costs on average for each label of one member, whose count has been set to 1."""
    table, variable, more = field.tables[place], graph.members[place], True
    members, weight = graph.members[graph.starts[table] : graph.starts[table + 1]], graph.weights[table]
    if len(members) == 2 and 0 < weight < np.inf:  # The usual case, without the odometer.
        beside = 2 * graph.starts[table] + 1 - place
        other, stride = graph.members[beside], graph.strides[place]
        for theirs in range(graph.counts[other]):
            share = weight * field.chances[other, theirs]
            entry = graph.offsets[table] + graph.strides[beside] * theirs
            for label in range(len(energies) * (share > 0)):
                energies[label] += share * graph.entries[np.uint64(entry + stride * label)]
        return
    while more:
        chance = 1.0
        for member in members:
            chance *= 1.0 if member == variable else field.chances[member, field.state[member]]
        if chance > 0:
            entry, stride = entry_for(graph, table, field.state), graph.strides[place]
            for label in range(len(energies)):
                energies[label] += chance * times(weight, graph.entries[np.uint64(entry + stride * label)])
        more = count_on(members, field.counts, field.state)


@kernel
def update_field(graph: TableGraph, field: Field, tolerance: float, stop: np.ndarray) -> tuple[float, float]:
    """One sweep of the stale variables. Returns the largest change in a probability.

    If all were stale, it also returns the free energy without the constants.
    """
    largest = free_energy = 0.0
    for variable in range(len(graph.counts)):
        if not field.is_stale[variable]:
            continue
        count, field.counts[variable] = graph.counts[variable], 1
        # A table counts towards the free energy at its last member, when all the others have been updated.
        energies, closed = field.energies[0, :count], field.energies[1, :count]
        energies[:], closed[:], lowest = 0.0, 0.0, np.inf
        places, change = field.places[field.starts[variable] : field.starts[variable + 1]], 0.0
        for place in places:
            is_last = place + 1 == graph.starts[field.tables[place] + 1]
            _add_average(graph, field, place, closed if is_last else energies)
        for label in range(count):
            energies[label] += closed[label]
            lowest = min(lowest, energies[label])
        for label in range(count):  # Next to a large offset, the chances would not sum to 1.
            energies[label] -= lowest
        level, field.counts[variable] = soft_minimum(energies), count
        for label in range(count):
            chance = np.exp(level - energies[label]) if energies[label] < level + _NEGLIGIBLE else 0.0
            change = max(change, abs(chance - field.chances[variable, label]))
            field.chances[variable, label] = chance
            free_energy += chance * (closed[label] + level - energies[label]) if chance else 0.0
        for place in places[: len(places) * (change >= tolerance)]:
            table = field.tables[place]
            for member in graph.members[graph.starts[table] : graph.starts[table + 1]]:
                field.is_stale[member] = True
        field.is_stale[variable], largest = False, max(largest, change)
        if atomic_read(stop, 0):
            break
    return largest, free_energy
