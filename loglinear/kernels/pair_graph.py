"""A pairwise model for the kernels that walk from node to node, on a lattice or on any graph.

Edge `e` has two *arcs*: `2 e` from its first node to its second, and `2 e + 1` back.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import by_class, inline
from .energy import distance

ABSENT = 0  # The table of an edge that is not there. It is all zeros.


class Lattice(NamedTuple):
    """It stores nothing per node. Each has an edge for every offset, ABSENT where it would leave the grid."""

    size: int
    steps: np.ndarray  # (2 * offset,): the jump in flat position along it and against it, modulo the size
    degree: tuple[int, ...]  # As long as `steps`, for loops to unroll


class Linked(NamedTuple):
    size: int
    starts: np.ndarray  # (node + 1,)
    heads: np.ndarray  # The neighbours of each node in turn
    arcs: np.ndarray  # The arcs that lead to them


class PairGraph(NamedTuple):
    """Edge `e` costs `weights[e] * tables[which[e], first label, second label]`, which is finite."""

    topology: Lattice | Linked
    which: np.ndarray
    weights: np.ndarray  # (edge or 1,)
    tables: np.ndarray
    costs: np.ndarray  # (node or 1, label), with +inf where a label is not allowed
    clamped: np.ndarray  # (node or 0,): its only label, or -1
    targets: np.ndarray  # (node or 0, 2): a target, and the weight of a label's distance from it
    metric: np.ndarray  # That distance's power and cap, then the label values


@by_class
def links(topology: Any, node: int) -> None:
    """The range of a node's links."""


@by_class
def follow(topology: Any, node: int, link: int) -> None:
    """The neighbour at the end of a link, and the arc that leads there."""


links.register(Lattice)(lambda lattice, node: range(np.uint64(len(lattice.degree))))
links.register(Linked)(lambda linked, node: range(linked.starts[node], linked.starts[np.uint32(node + 1)]))
follow.register(Linked)(lambda linked, node, link: (linked.heads[link], linked.arcs[link]))


@follow.register(Lattice)
def _step(lattice: Lattice, node: int, link: Any) -> tuple[Any, Any]:
    ahead = np.uint64(node) + lattice.steps[link]
    neighbour = min(ahead, ahead - np.uint64(lattice.size))  # Below 0 it wraps to a huge number.
    first = neighbour if link & np.uint64(1) else np.uint64(node)
    return np.uint32(neighbour), np.uint32(first * np.uint64(len(lattice.degree)) + link)


@inline
def edge_of(arc: int) -> Any:
    return np.uint32(arc >> 1)


@inline
def reverse(arc: int) -> Any:
    return np.uint32(arc ^ 1)


@inline
def weight_of(graph: PairGraph, edge: int) -> float:
    return graph.weights[np.uint32(edge if len(graph.weights) > 1 else 0)]


@inline
def pair_costs(
    graph: PairGraph, arc: int, near: int, other_near: int, far: int, other_far: int
) -> tuple[float, float, float, float]:
    """The table of an arc's edge, for two labels where it starts and two where it ends: row by row."""
    count, weight = np.uint32(graph.tables.shape[1]), weight_of(graph, edge_of(arc))
    down, across = (np.uint32(1), count) if arc & 1 else (count, np.uint32(1))
    entries, table = graph.tables.flat, graph.which[edge_of(arc)] * (count * count)
    top, bottom = table + near * down, table + other_near * down
    left, right = far * across, other_far * across
    return (
        weight * entries[top + left],
        weight * entries[top + right],
        weight * entries[bottom + left],
        weight * entries[bottom + right],
    )


@inline
def label_cost(graph: PairGraph, node: int, label: int) -> float:
    cost = graph.costs[np.uint32(node if len(graph.costs) > 1 else 0), label]
    if len(graph.targets):
        difference = graph.metric[np.uint32(2 + label)] - graph.targets[node, 0]
        cost += graph.targets[node, 1] * distance(difference, graph.metric[0], graph.metric[1])
    return np.inf if len(graph.clamped) and 0 <= graph.clamped[node] != label else cost
