"""The order in which messages visit a pairwise model, and its links in that order.

A node's *level* is one more than that of its latest neighbour with a lower number. Going level by level
gives the same messages as going by number, and lets the processor work on several nodes at once.
"""

from typing import NamedTuple

import numpy as np

from .compiling import kernel
from .elementary import minimum
from .lanes import least
from .pair_graph import ABSENT, PairGraph, edge_of, follow, label_cost, links, weight_of
from .vectors import WORDS, load


class Routes(NamedTuple):
    """Nodes and edges are numbered anew. An even arc leads to a later node, and `arc ^ 1` leads back."""

    starts: np.ndarray  # (node, 3): its first link, its first to a later node, and the end
    heads: np.ndarray  # (link,)
    arcs: np.ndarray
    tables: np.ndarray  # `2 * table`, plus 1 if the link runs from the table's second label to its first
    weights: np.ndarray


@kernel
def find_levels(graph: PairGraph, levels: np.ndarray, degrees: np.ndarray) -> None:
    """`degrees` (node, 2) counts the links to lower and to higher numbers. Both start at 0."""
    for node in range(np.uint32(len(levels))):
        level = lower = higher = 0
        for link in links(graph.topology, node):
            other, arc = follow(graph.topology, node, link)
            if graph.which[edge_of(arc)] != ABSENT:
                level = max(level, levels[other] + 1) if other < node else level
                lower, higher = lower + (other < node), higher + (other > node)
        levels[node], degrees[node, 0], degrees[node, 1] = level, lower, higher


@kernel
def fill_routes(
    graph: PairGraph,
    scales: np.ndarray,
    order: np.ndarray,
    degrees: np.ndarray,
    numbers: np.ndarray,
    routes: Routes,
) -> None:
    """`order` lists the nodes by level, and `numbers` becomes its inverse. Tables are worth `scales`."""
    end = edge = 0
    for number, node in enumerate(order):
        numbers[node], middle = number, end + degrees[node, 0]
        routes.starts[number, 0] = routes.starts[number, 1] = middle  # The first falls as links arrive.
        routes.starts[number, 2] = end = middle + degrees[node, 1]
    for number, node in enumerate(order):
        out = routes.starts[number, 1]
        for link in links(graph.topology, node):
            other, arc = follow(graph.topology, node, link)
            table = graph.which[edge_of(arc)]
            if table != ABSENT and other > node:
                routes.starts[numbers[other], 0] -= 1
                back = routes.starts[numbers[other], 0]
                routes.heads[out], routes.heads[back] = numbers[other], number
                routes.arcs[out], routes.arcs[back] = 2 * edge, 2 * edge + 1
                routes.tables[out], routes.tables[back] = 2 * table + (arc & 1), 2 * table + (~arc & 1)
                routes.weights[out] = routes.weights[back] = weight_of(graph, edge_of(arc)) * scales[table]
                out, edge = np.uint32(out + 1), edge + 1


@kernel
def fill_costs(
    graph: PairGraph, scale: float, numbers: np.ndarray, costs: np.ndarray, row: np.ndarray
) -> float:
    """Each node's costs, from its lowest and times `scale`. Returns the sum of the lowest. `row` is +inf."""
    result = 0.0
    for node in range(np.uint32(len(costs))):
        for label in range(np.uint32(graph.costs.shape[1])):
            row[label] = label_cost(graph, node, label)
        lowest, out = load(row, 0, WORDS), costs[numbers[node]]
        for at in range(WORDS, len(row), WORDS):
            lowest = minimum(lowest, load(row, at, WORDS))
        for label in range(len(row)):
            out[label] = (row[label] - least(lowest)) * scale
        result += least(lowest)
    return result
