"""Maximum flow by two search trees that are repaired, not regrown, after each path.

See Boykov and Kolmogorov, "An experimental comparison of min-cut/max-flow algorithms for energy
minimization in vision" (2004). The source and the sink are not stored: a node's *excess* is the capacity
left from the source to it if positive, and from it to the sink if negative.
"""

from typing import Any, NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel
from .pair_graph import follow, links, reverse

SOURCE, SINK, FREE = 0, 1, 2  # The trees. `arc ^ tree` carries flow the way that the tree does.
_ROOT, _ORPHAN = 2**32 - 1, 2**32 - 2  # In place of a parent.
_FAR = 2**31
PARENT, ARC, STAMP, DEPTH = range(4)


class Network(NamedTuple):
    capacities: np.ndarray  # (arc,): what is left
    excess: np.ndarray  # (node,)
    trees: np.ndarray  # (node,), FREE between runs
    # (node, 4): its parent, the arc that carries flow between them, and its depth as of path number STAMP
    family: np.ndarray
    is_active: np.ndarray
    active: np.ndarray  # A ring of the nodes that may have room to grow; its length is a power of 2
    orphans: np.ndarray  # A ring too


@inline
def _along(arc: int, tree: int) -> Any:
    return np.uint32(arc ^ tree)


@inline
def _put(ring: np.ndarray, end: int, node: int) -> int:
    ring[np.uint64(end & (len(ring) - 1))] = node
    return end + 1


@inline
def _take(ring: np.ndarray, start: int) -> int:
    return ring[np.uint64(start & (len(ring) - 1))]


@inline
def _activate(network: Network, end: int, node: int) -> int:
    if network.is_active[node]:
        return end
    network.is_active[node] = True
    return _put(network.active, end, node)


@inline
def _attach(family: np.ndarray, node: int, parent: int, arc: int, stamp: int, depth: int) -> None:
    family[node, PARENT], family[node, ARC] = parent, arc
    family[node, STAMP], family[node, DEPTH] = stamp, depth


@inline
def _plant(topology: Any, network: Network, nodes: np.ndarray) -> int:
    """Make a root of every node with an excess. Returns the number that start active.

    Those are the sink's border alone. Once that tree cannot grow, the flow is maximal; and in a move, it
    is by far the smaller.
    """
    trees, end = network.trees, 0
    for node in nodes:
        excess = network.excess[node]
        trees[node] = (excess < 0) * SINK + (excess == 0) * FREE
        _attach(network.family, node, _ROOT, 0, 0, 1)
    for node in nodes:
        on_border = False
        if trees[node] == SINK:
            for link in links(topology, node):
                on_border |= trees[follow(topology, node, link)[0]] != SINK
        if on_border:
            end = _activate(network, end, node)
    return end


@inline
def _bottleneck(network: Network, node: int, flow: float) -> float:
    while network.family[node, PARENT] != _ROOT:
        flow = min(flow, network.capacities[network.family[node, ARC]])
        node = network.family[node, PARENT]
    return min(flow, abs(network.excess[node]))


@inline
def push(network: Network, arc: int, flow: float) -> None:
    network.capacities[arc] -= flow
    network.capacities[reverse(arc)] += flow


@inline
def _push_to_root(network: Network, node: int, flow: float, orphaned: int) -> int:
    """Nodes whose way up is now full become orphans."""
    family = network.family
    while True:
        parent = family[node, PARENT]
        if parent == _ROOT:
            network.excess[node] -= flow if network.excess[node] > 0 else -flow
            is_cut_off = network.excess[node] == 0
        else:
            push(network, family[node, ARC], flow)
            is_cut_off = network.capacities[family[node, ARC]] == 0
        if is_cut_off:
            family[node, PARENT], orphaned = _ORPHAN, _put(network.orphans, orphaned, node)
        if parent == _ROOT:
            return orphaned
        node = parent


@inline
def _depth(family: np.ndarray, start: int, stamp: int) -> int:
    """How far a node is from its root, or `_FAR` if it hangs from an orphan. Notes it along the way."""
    node, steps = start, 0
    while family[node, STAMP] != stamp and family[node, PARENT] < _ORPHAN:
        node, steps = family[node, PARENT], steps + 1
    if family[node, PARENT] == _ORPHAN:
        return _FAR
    depth, node = steps + (family[node, DEPTH] if family[node, PARENT] != _ROOT else 1), start
    for step in range(steps):
        family[node, STAMP], family[node, DEPTH] = stamp, depth - step
        node = family[node, PARENT]
    return depth


@inline
def _adopt(topology: Any, network: Network, orphaned: int, stamp: int, end: int) -> int:
    """Find each orphan the nearest parent that it can have, or set it free. Returns the end of `active`."""
    family, trees, done = network.family, network.trees, 0
    while done < orphaned:
        node, done, nearest = _take(network.orphans, done), done + 1, _FAR
        tree, parent, inlet = trees[node], node, node
        for link in links(topology, node):
            neighbour, arc = follow(topology, node, link)
            if (trees[neighbour] == tree) & (network.capacities[_along(reverse(arc), tree)] > 0):
                depth = _depth(family, neighbour, stamp)
                if depth < nearest:
                    nearest, parent, inlet = depth, neighbour, _along(reverse(arc), tree)
        if nearest < _FAR:
            _attach(family, node, parent, inlet, stamp, nearest + 1)
            continue
        trees[node] = FREE
        for link in links(topology, node):
            neighbour, arc = follow(topology, node, link)
            if trees[neighbour] == tree:
                if network.capacities[_along(reverse(arc), tree)] > 0:
                    end = _activate(network, end, neighbour)
                if family[neighbour, PARENT] == node:
                    family[neighbour, PARENT], orphaned = _ORPHAN, _put(network.orphans, orphaned, neighbour)
    return end


@kernel
def max_flow(topology: Any, network: Network, nodes: np.ndarray, stop: np.ndarray) -> bool:
    """Afterwards the SINK tree is the smallest sink side of a minimum cut. False if it was stopped.

    No arc between `nodes` and the other nodes may have any capacity.
    """
    family, trees, capacities = network.family, network.trees, network.capacities
    start, end, stamp = 0, _plant(topology, network, nodes), 0
    while start < end and not atomic_read(stop, 0):
        node = _take(network.active, start)
        tree, has_met = trees[node], False
        for link in links(topology, node):
            neighbour, arc = follow(topology, node, link)
            outlet = _along(arc, tree & 1)
            if (tree == FREE) | (trees[neighbour] == tree) | (capacities[outlet] == 0):
                continue
            if trees[neighbour] == FREE:
                trees[neighbour], end = tree, _activate(network, end, neighbour)
                _attach(family, neighbour, node, outlet, family[node, STAMP], family[node, DEPTH] + 1)
                continue
            flow = _bottleneck(network, neighbour, _bottleneck(network, node, capacities[outlet]))
            push(network, outlet, flow)
            orphaned = _push_to_root(
                network, neighbour, flow, _push_to_root(network, node, flow, np.int64(0))
            )
            stamp, has_met = stamp + 1, True
            end = _adopt(topology, network, orphaned, stamp, end)
            break
        if not has_met:  # Otherwise the node stays in front, and tries again.
            network.is_active[node], start = False, start + 1
    return start == end
