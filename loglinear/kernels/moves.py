"""Moves in which many nodes each keep their label or take a proposed one, as a minimum cut decides.

An *expansion* offers every node one label, and a *swap* exchanges two: Boykov, Veksler and Zabih, "Fast
approximate energy minimization via graph cuts" (2001). A *jump* offers each node its own label plus a step.
"""

from typing import NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel, routine
from .max_flow import FREE, SINK, Network, max_flow
from .pair_graph import PairGraph, edge_of, follow, label_cost, links, pair_costs, weight_of
from .two_labels import set_edge
from .vectors import prefetch

_ROUNDING = 1e-13
_LOOK_AHEAD = 24  # Nodes. One label's costs lie far apart in memory.


class Mover(NamedTuple):
    graph: PairGraph
    network: Network
    state: np.ndarray
    proposal: np.ndarray  # Equal to `state` between moves
    paid: np.ndarray  # (node,): the cost of its label
    slack: np.ndarray  # (node,): the most that its edges could save by any change
    nodes: np.ndarray  # Room to list those that take part in a move


@kernel
def prepare(mover: Mover, ranges: np.ndarray) -> None:
    """Fill `paid` and `slack`, given the range of each table."""
    graph = mover.graph
    for node in range(np.uint32(len(mover.state))):
        mover.paid[node], mover.slack[node] = label_cost(graph, node, mover.state[node]), 0.0
        for link in links(graph.topology, node):
            edge = edge_of(follow(graph.topology, node, link)[1])
            mover.slack[node] += abs(weight_of(graph, edge)) * ranges[graph.which[edge]]


@inline
def _offer(mover: Mover, node: int, label: int, count: int) -> int:
    """Let a node take part, if the label could do it any good. Returns the new number of nodes."""
    change = label_cost(mover.graph, node, label) - mover.paid[node]
    takes_part = (label != mover.state[node]) & (change < mover.slack[node])
    mover.proposal[node] = label if takes_part else mover.state[node]
    mover.network.excess[node], mover.nodes[np.uint64(count)] = change if takes_part else 0.0, node
    return count + takes_part


@inline
def _get_choices(mover: Mover, node: int, is_swap: bool) -> tuple[int, int]:
    """A node's labels on the source's side and the sink's. A swap is submodular only in one shared order."""
    current = mover.state[node]
    proposed = mover.proposal[node]
    return (proposed, current) if is_swap and proposed < current else (current, proposed)


@inline
def _edge_costs(
    mover: Mover, node: int, other: int, arc: int, is_swap: bool
) -> tuple[float, float, float, float]:
    near, other_near = _get_choices(mover, node, is_swap)
    far, other_far = _get_choices(mover, other, is_swap)
    return pair_costs(mover.graph, arc, near, other_near, far, other_far)


@inline
def _build(mover: Mover, nodes: np.ndarray, flows: np.ndarray, is_swap: bool) -> None:
    """Set the network so that a cut costs what the move does. `flows` are those of an earlier, like move."""
    graph, network = mover.graph, mover.network
    if is_swap:
        for node in nodes:
            if mover.proposal[node] < mover.state[node]:
                network.excess[node] = -network.excess[node]
    # Where most nodes take part, it is quicker to go through all of them than to ask about each neighbour.
    is_dense = 3 * len(nodes) > len(mover.state)
    for turn in range(len(mover.state) if is_dense else len(nodes)):
        node = np.uint32(turn) if is_dense else nodes[turn]
        own = network.excess[node]
        for link in links(graph.topology, node):
            other, arc = follow(graph.topology, node, link)
            if not arc & 1:
                costs = _edge_costs(mover, node, other, arc, is_swap)
                wish = costs[2] - costs[0] - flows[edge_of(arc)] if len(flows) else -own
                own += set_edge(network, arc, other, costs, wish)
            elif not is_dense and mover.proposal[other] == mover.state[other]:
                own += set_edge(network, arc, other, _edge_costs(mover, node, other, arc, is_swap), 0.0)
        network.excess[node] = own


@inline
def _change(mover: Mover, nodes: np.ndarray) -> float:
    """What the move adds to the energy, once `proposal` is the new state. Within rounding, 0."""
    graph, state, proposal, change, size = mover.graph, mover.state, mover.proposal, 0.0, 0.0
    for node in nodes:
        before, after = mover.paid[node], label_cost(graph, node, proposal[node])
        for link in links(graph.topology, node):
            other, arc = follow(graph.topology, node, link)
            costs = _edge_costs(mover, node, other, arc, np.bool_(False))
            share = 1.0 if proposal[other] == state[other] else 0.5
            before, after = before + share * costs[0], after + share * costs[3]
        change, size = change + (after - before), size + abs(after) + abs(before)
    return change if abs(change) > _ROUNDING * size else 0.0


@routine
def _move(
    mover: Mover, count: int, flows: np.ndarray, is_warm: bool, is_swap: bool, stop: np.ndarray
) -> float:
    """Make the best move of the first `count` nodes, and return what it adds to the energy.

    `flows` (edge or 0,) gets the final flows. If `is_warm`, the search starts from those that it holds.
    """
    nodes, network, moved = mover.nodes[:count], mover.network, 0
    _build(mover, nodes, flows[: len(flows) * is_warm], is_swap)
    max_flow(mover.graph.topology, network, nodes, stop)
    for edge in range(len(flows)):
        flows[edge] = network.capacities[2 * edge + 1]
    for node in nodes:
        takes_it = (network.trees[node] == SINK) != (is_swap and mover.proposal[node] < mover.state[node])
        network.trees[node] = FREE
        mover.proposal[node] = mover.proposal[node] if takes_it else mover.state[node]
        nodes[np.uint64(moved)], moved = node, moved + takes_it
    change = _change(mover, nodes[:moved])
    for node in nodes[:moved]:
        mover.state[node] = mover.proposal[node] = mover.proposal[node] if change < 0 else mover.state[node]
        mover.paid[node] = label_cost(mover.graph, node, mover.state[node])
    return min(change, 0.0)


@kernel
def expand(mover: Mover, label: int, flows: np.ndarray, is_warm: bool, stop: np.ndarray) -> float:
    costs, count = mover.graph.costs, np.int64(0)
    for node in range(np.uint32(len(mover.state))):
        prefetch(costs, (np.int64(node) + _LOOK_AHEAD) * costs.shape[1] + label)
        count = _offer(mover, node, np.uint16(label), count)
    return _move(mover, count, flows, is_warm, np.bool_(False), stop)


@kernel
def jump(mover: Mover, step: int, stop: np.ndarray) -> float:
    costs, count = mover.graph.costs, np.int64(0)
    for node in range(np.uint32(len(mover.state))):
        ahead = min(int(node) + _LOOK_AHEAD, len(mover.state) - 1)
        prefetch(costs, ahead * costs.shape[1] + mover.state[ahead] + step)
        label = mover.state[node] + step
        count = _offer(
            mover, node, np.uint16(label if 0 <= label < costs.shape[1] else mover.state[node]), count
        )
    return _move(mover, count, mover.paid[:0], np.bool_(False), np.bool_(False), stop)


@kernel
def swap(
    mover: Mover, label: int, starts: np.ndarray, by_label: np.ndarray, held: np.ndarray, stop: np.ndarray
) -> float:
    """Swap `label` with each higher one. `by_label[starts[k]:starts[k + 1]]` have label `k` at first."""
    change, holders = 0.0, 0
    for other in range(label, len(starts) - 1):
        for node in by_label[starts[other] : starts[other + 1]]:
            held[holders], holders = node, holders + 1
        if other > label and not atomic_read(stop, 0):
            count = np.int64(0)
            for node in held[:holders]:
                count = _offer(mover, node, np.uint16(label + other - mover.state[node]), count)
            change += _move(mover, count, mover.paid[:0], np.bool_(False), np.bool_(True), stop)
        listed, holders = holders, 0
        for node in held[:listed]:
            held[holders], holders = node, holders + (mover.state[node] == label)
    return change
