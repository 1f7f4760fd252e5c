"""Pair graphs in which parallel edges are summed, for models too large to have that by default."""

from collections.abc import Callable

from ..runtime.memory import require_memory
from ..structure.lowered import Lowered
from ..structure.pair_facts import PairFacts
from ..structure.pair_graph import pair_graph
from ..structure.pairwise import Pairwise
from ..structure.parallel_edges import EdgeSums

_BYTES_PER_ENTRY = 64  # Of a summed table, at the peak of checking it or laying out messages.
_MAX_MESSAGE_ENTRIES = 2**25


def sum_edges_for_moves(lowered: Lowered) -> PairFacts:
    """A graph whose tables are all metrics if the sum of the features on every edge is one."""

    def merge_edges(model: Pairwise) -> Pairwise:
        sums = EdgeSums(model)
        if (rebased := sums.rebase_tables()) is not None:
            return rebased
        require_memory(
            _BYTES_PER_ENTRY * sums.entry_count, "summing the features on each edge", "use 'auto' or 'trws'"
        )
        return sums.merge_edges()

    return lowered.keep("edge sums for moves", lambda: _build_facts(lowered, merge_edges))


def sum_edges_for_messages(lowered: Lowered) -> PairFacts:
    """A graph with one edge per pair of nodes, unless its tables would exceed `_MAX_MESSAGE_ENTRIES`."""

    def merge_edges(model: Pairwise) -> Pairwise:
        sums = EdgeSums(model)
        return sums.merge_edges() if sums.entry_count <= _MAX_MESSAGE_ENTRIES else model

    return lowered.keep("edge sums for messages", lambda: _build_facts(lowered, merge_edges))


def _build_facts(lowered: Lowered, merge: Callable[[Pairwise], Pairwise]) -> PairFacts:
    graph = pair_graph(lowered.potentials, lowered.labels, lowered.clamped, merge)
    assert graph is not None
    return PairFacts(graph, None if lowered.labels.shared else lowered.labels.counts)
