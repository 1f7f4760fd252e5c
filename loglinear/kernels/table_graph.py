"""Any model as a flat list of energy tables over its free variables."""

from typing import NamedTuple

import numpy as np

from .compiling import inline
from .energy import times


class TableGraph(NamedTuple):
    """Table `t` costs `weights[t] * entries[offsets[t] + sum of stride * label over its members]`."""

    counts: np.ndarray  # (variable,): its number of labels
    starts: np.ndarray  # (table + 1,): where its members begin
    members: np.ndarray  # The variables of each table in turn, rising and none twice
    strides: np.ndarray
    offsets: np.ndarray  # (table,)
    weights: np.ndarray  # (table,)
    entries: np.ndarray


@inline
def entry_for(graph: TableGraph, table: int, state: np.ndarray) -> int:
    entry = graph.offsets[table]
    for place in range(graph.starts[table], graph.starts[table + 1]):
        entry += graph.strides[np.uint64(place)] * state[np.uint64(graph.members[np.uint64(place)])]
    return entry


@inline
def energy_at(graph: TableGraph, table: int, entry: int) -> float:
    return times(graph.weights[table], graph.entries[np.uint64(entry)])


@inline
def count_on(variables: np.ndarray, counts: np.ndarray, state: np.ndarray) -> bool:
    """Step the labels of `variables` like an odometer, the last fastest. False once they are back at 0."""
    for place in range(len(variables) - 1, -1, -1):
        variable = np.uint64(variables[np.uint64(place)])
        state[variable] += 1
        if state[variable] < counts[variable]:
            return True
        state[variable] = 0
    return False
