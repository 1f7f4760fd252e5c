"""Belief propagation between tables of any arity and their variables, one table at a time.

See Kschischang, Frey and Loeliger, "Factor graphs and the sum-product algorithm" (2001). Messages are
energies. A label whose belief becomes +inf is impossible, so it stays out for good.
"""

from typing import NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel
from .table_graph import TableGraph, count_on, energy_at, entry_for


class Mail(NamedTuple):
    rows: np.ndarray  # (place + 1,): where the message from a table to this member begins
    messages: np.ndarray
    beliefs: np.ndarray  # (variable, label): the sum of its messages
    summing: bool  # Sum-product, or max-product
    ceiling: float  # Around loops, certainty feeds itself. No finite message passes this.
    state: np.ndarray  # (variable,), zero
    work: np.ndarray  # (3, member of a table, label)


@inline
def _joint(graph: TableGraph, mail: Mail, table: int, members: np.ndarray) -> float:
    """The table's belief in the labels of `state`."""
    energy = energy_at(graph, table, entry_for(graph, table, mail.state))
    for place, member in enumerate(members):
        energy += mail.work[0, place, mail.state[member]]
    return energy


@inline
def _marginalize(graph: TableGraph, mail: Mail, table: int, members: np.ndarray) -> None:
    """From what the members send in `work[0]`, put the table's belief in each of them in `work[1]`."""
    lowest, sums, state, more = mail.work[1], mail.work[2], mail.state, True
    while more:
        energy = _joint(graph, mail, table, members)
        for place, member in enumerate(members):
            lowest[place, state[member]] = min(lowest[place, state[member]], energy)
        more = count_on(members, graph.counts, state)
    more = mail.summing
    while more:
        energy = _joint(graph, mail, table, members)
        for place, member in enumerate(members):
            if energy < lowest[place, state[member]] + 40:  # Smaller terms are lost in rounding.
                sums[place, state[member]] += np.exp(lowest[place, state[member]] - energy)
        more = count_on(members, graph.counts, state)
    for place, member in enumerate(members):
        for label in range(graph.counts[member] * mail.summing):
            lowest[place, label] -= np.log(max(sums[place, label], 1.0))


@inline
def soft_minimum(energies: np.ndarray) -> float:
    lowest, weights = np.inf, 0.0
    for energy in energies:
        lowest = min(lowest, energy)
    for energy in energies:
        weights += np.exp(lowest - energy) if energy < np.inf else 0.0
    return lowest - np.log(max(weights, 1.0))


@inline
def _deliver(mail: Mail, message: np.ndarray, place: int, belief: np.ndarray, damping: float) -> float:
    """Replace a message, and return how much it changed."""
    sent, marginal, lowest, change = mail.work[0, place], mail.work[1, place], np.inf, 0.0
    for label in range(len(message)):
        marginal[label] -= sent[label] if marginal[label] < np.inf else 0.0
        lowest = min(lowest, marginal[label])
    for label in range(len(message)):
        if marginal[label] == np.inf:
            change, belief[label] = change if belief[label] == np.inf else np.inf, np.inf
        else:
            fresh = min(marginal[label] - lowest, mail.ceiling)
            change = max(change, abs(fresh - message[label]))
            message[label] = fresh + damping * (message[label] - fresh)
            belief[label] = sent[label] + message[label]
    return change


@kernel
def pass_tables(
    graph: TableGraph, mail: Mail, backwards: bool, damping: float, stop: np.ndarray
) -> tuple[float, float]:
    """Returns the largest change in a message, and the tables' part of the Bethe free energy."""
    change = free_energy = 0.0
    for turn in range(len(graph.offsets)):
        table = len(graph.offsets) - 1 - turn if backwards else turn
        first, members = graph.starts[table], graph.members[graph.starts[table] : graph.starts[table + 1]]
        if atomic_read(stop, 0):
            return np.inf, np.nan
        for place, member in enumerate(members):
            for label in range(graph.counts[member]):
                mail.work[0, place, label] = (
                    mail.beliefs[member, label] - mail.messages[mail.rows[first + place] + label]
                )
                mail.work[1, place, label], mail.work[2, place, label] = np.inf, 0.0
        if len(members):
            _marginalize(graph, mail, table, members)
            free_energy += soft_minimum(mail.work[1, 0, : graph.counts[members[0]]])
        else:
            free_energy += energy_at(graph, table, graph.offsets[table])
        for place, member in enumerate(members):
            message = mail.messages[mail.rows[first + place] : mail.rows[first + place + 1]]
            change = max(
                change, _deliver(mail, message, place, mail.beliefs[member], damping * (len(members) > 1))
            )
    return change, free_energy
