"""The exact minimum of a two-label model by one minimum cut."""

import numpy as np

from ..kernels.max_flow import FREE, SINK, Network, max_flow
from ..kernels.pair_graph import PairGraph
from ..kernels.two_labels import build_two_labels, even_out
from ..runtime.memory import require_memory
from ..structure.lowered import Lowered
from ..structure.pair_facts import PairFacts
from .search import Search

_MOST_EVENINGS = 8
_WORTH_EVENING = 0.15  # Meetings per node. With fewer, paths are the cheaper way to finish.


def require_pairwise(lowered: Lowered, method: str) -> PairFacts:
    if lowered.pair_facts is None:
        raise ValueError(
            f"method {method!r} needs features on one or two variables, with tables that fit in memory; "
            "use 'auto', 'bp', 'anneal' or 'icm'"
        )
    return lowered.pair_facts


def new_network(graph: PairGraph) -> Network:
    size = graph.topology.size
    require_memory(16 * len(graph.which) + 70 * size, "the flow network", "use a smaller domain")
    rings = (np.empty(1 << size.bit_length(), np.uint32) for _ in range(2))
    family, is_active = np.empty((size, 4), np.uint32), np.zeros(size, bool)
    return Network(
        np.zeros(2 * len(graph.which)),
        np.empty(size),
        np.full(size, FREE, np.uint8),
        family,
        is_active,
        *rings,
    )


def can_cut(lowered: Lowered) -> bool:
    facts = lowered.pair_facts if lowered.labels.most == 2 else None
    return facts is not None and facts.firsts is not None


def cut(search: Search) -> None:
    lowered, watch = search.lowered, search.watch
    facts = require_pairwise(lowered, "cut")
    if facts.labels != 2:
        raise ValueError(
            f"method 'cut' needs two labels, and this model has {facts.labels}; use 'auto' or 'expansion'"
        )
    if facts.firsts is None:
        raise ValueError(
            "method 'cut' needs a submodular model, with V(0, 0) + V(1, 1) <= V(0, 1) + V(1, 0) on every "
            "edge once some variables' labels are exchanged, and this one has a frustrated loop; use 'auto'"
        )
    search.begin("cut")
    topology, network = facts.graph.topology, new_network(facts.graph)
    meetings = build_two_labels(facts.graph, facts.firsts, network)
    for number in range(_MOST_EVENINGS):
        if watch.is_over or meetings < _WORTH_EVENING * facts.size:
            break
        earlier, meetings = meetings, even_out(topology, network, number % 2 == 0)
        meetings *= meetings < 0.9 * earlier
    is_finished = watch.run(max_flow, topology, network, np.arange(facts.size, dtype=np.uint32))
    seconds = (network.trees == SINK).view(np.uint8)
    search.offer(seconds ^ facts.firsts if len(facts.firsts) else seconds)
    if is_finished and search.state is not None:
        search.prove()
