"""A choice between two labels at every node, as a flow network whose minimum cut is the best choice.

The sink's side of the cut takes the second label. See Greig, Porteous and Seheult, "Exact maximum a
posteriori estimation for binary images" (1989), and Kolmogorov and Zabih, "What energy functions can be
minimized via graph cuts?" (2004).
"""

from typing import Any

import numpy as np

from .compiling import inline, kernel
from .max_flow import Network, push
from .pair_graph import PairGraph, follow, label_cost, links, pair_costs, reverse

_OVERSHOOT = 0.75  # Half would level two excesses; more spreads them faster.


@inline
def clamp(value: float, least: float, most: float) -> float:
    """NaN, which two infinite excesses can give, becomes `least`."""
    value = value if value > least else least
    return value if value < most else most


@inline
def set_edge(
    network: Network, arc: int, other: int, costs: tuple[float, float, float, float], wish: float
) -> float:
    """Give an edge its capacities, and its far end its excess. Returns the excess for the near end.

    `costs` are for neither end taking the second label, the far end only, the near end only, and both.
    Any share of them between two limits may go to the near end; it gets the closest to `wish`. An edge that
    is not submodular is made so by overstating what its ends pay for parting.
    """
    neither, far, near, both = costs
    least, most = both - far, near - neither
    if most < least:
        least = most = (least + most) / 2
    share = clamp(wish, least, most)
    network.capacities[arc], network.capacities[reverse(arc)] = share - least, most - share
    network.excess[other] += (both - neither) - share
    return share


@inline
def _interleaved(turn: int, size: int) -> Any:
    """Nodes from four parts of the graph in turn, so that each need not wait for the one before."""
    part = size >> 2
    return np.uint32((turn & 3) * part + (turn >> 2) if turn < 4 * part else turn)


@kernel
def build_two_labels(graph: PairGraph, firsts: np.ndarray, network: Network) -> int:
    """`firsts` is the label that counts as each node's first; empty for 0. Returns as `even_out` does."""
    excess, meetings = network.excess, 0
    for node in range(np.uint32(len(excess))):
        change = label_cost(graph, node, 1) - label_cost(graph, node, 0)
        excess[node] = -change if len(firsts) and firsts[node] else change
    for turn in range(len(excess)):
        node = _interleaved(turn, len(excess))
        own = excess[node]
        for link in links(graph.topology, node):
            other, arc = follow(graph.topology, node, link)
            if arc & 1:
                continue
            near, far = (firsts[node], firsts[other]) if len(firsts) else (np.uint8(0), np.uint8(0))
            costs = pair_costs(graph, arc, near, np.uint8(near ^ 1), far, np.uint8(far ^ 1))
            meetings += own * excess[other] < 0
            own += set_edge(network, arc, other, costs, (excess[other] + costs[3] - costs[0] - own) / 2)
        excess[node] = own
    return meetings


@kernel
def even_out(topology: Any, network: Network, backwards: bool) -> int:
    """Let excess seep along every edge once. Noise cancels far more cheaply so than by paths.

    Returns the number of edges that it found between excesses of opposite signs.
    """
    excess, capacities, size, meetings = network.excess, network.capacities, len(network.excess), 0
    for turn in range(size):
        node = _interleaved(size - 1 - turn if backwards else turn, size)
        own = excess[node]
        for link in links(topology, node):
            other, arc = follow(topology, node, link)
            if not arc & 1:
                flow = clamp((own - excess[other]) * _OVERSHOOT, -capacities[reverse(arc)], capacities[arc])
                meetings += own * excess[other] < 0
                push(network, arc, flow)
                own -= flow
                excess[other] += flow
        excess[node] = own
    return meetings
