"""Eliminating the vertices of a graph one by one, each time joining the neighbours of the one that goes.

The greedy rule takes the vertex that adds the least *fill*: new edges, weighted by the sizes of their
ends. See Kjærulff, "Triangulation of graphs: algorithms giving small total state space" (1990).
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import inline, kernel, routine

MOST_NEIGHBOURS = 60  # No table over more could ever be stored.
TOO_WIDE, OUT_OF_ROOM = -1, -2
_LAST = 1e200  # The score of a vertex with too many neighbours.


class Graph(NamedTuple):
    """It starts with no edges: `heads` and `pairs` are -1, and the rest 0."""

    sizes: np.ndarray  # (vertex,): log2 of its number of labels
    heads: np.ndarray  # (vertex,): its latest link
    links: np.ndarray  # (link, 2): a neighbour, and the same vertex's link before
    pairs: np.ndarray  # A hash set of edges, with more slots than there can be links
    degrees: np.ndarray
    gone: np.ndarray
    tallies: np.ndarray  # The links in use, and the pairs looked up


class Ranking(NamedTuple):
    """A vertex's score is `(fill + 0.5) * noise`, or the noise alone if not greedy. The lowest goes."""

    greedy: bool
    noise: np.ndarray
    fills: np.ndarray
    scores: np.ndarray
    winners: np.ndarray  # (2 * vertex,): a tournament tree whose leaves are the vertices
    around: np.ndarray  # (MOST_NEIGHBOURS,), scratch


@inline
def _slot(graph: Graph, a: int, b: int) -> tuple[Any, Any]:
    key, mask = np.int64(min(a, b)) << 31 | max(a, b), len(graph.pairs) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
    while graph.pairs[slot] >= 0 and graph.pairs[slot] != key:
        slot = (slot + 1) & mask
    graph.tallies[1] += 1
    return slot, key


@inline
def _are_joined(graph: Graph, a: int, b: int) -> bool:
    return graph.pairs[_slot(graph, a, b)[0]] >= 0


@inline
def _join(graph: Graph, a: int, b: int) -> None:
    slot, key = _slot(graph, a, b)
    graph.pairs[slot] = key
    for vertex, other in (a, b), (b, a):
        link = graph.tallies[0]
        graph.links[link, 0], graph.links[link, 1] = other, graph.heads[vertex]
        graph.heads[vertex] = link
        graph.degrees[vertex] += 1
        graph.tallies[0] += 1


@inline
def _neighbours(graph: Graph, vertex: int, out: np.ndarray) -> int:
    """List them in `out` and return their number. This drops the links to vertices that have gone."""
    link, count = graph.heads[vertex], 0
    graph.heads[vertex] = -1
    while link >= 0:
        before = graph.links[link, 1]
        if not graph.gone[graph.links[link, 0]]:
            out[count], count = graph.links[link, 0], count + 1
            graph.links[link, 1], graph.heads[vertex] = graph.heads[vertex], link
        link = before
    return count


@inline
def _set_score(ranking: Ranking, vertex: int, score: float) -> None:
    scores, winners = ranking.scores, ranking.winners
    scores[vertex], node = score, (len(scores) + vertex) >> 1
    while node:
        left, right = winners[2 * node], winners[2 * node + 1]
        winners[node], node = right if scores[right] < scores[left] else left, node >> 1


@routine
def _rescore(graph: Graph, ranking: Ranking, vertex: int, recount: bool) -> None:
    if not ranking.greedy:
        return _set_score(ranking, vertex, ranking.noise[vertex])
    if graph.degrees[vertex] > MOST_NEIGHBOURS:
        return _set_score(ranking, vertex, _LAST)
    if recount:
        around, fill = ranking.around[: _neighbours(graph, vertex, ranking.around)], 0.0
        for place, a in enumerate(around):
            for b in around[:place]:
                fill += graph.sizes[a] * graph.sizes[b] * (not _are_joined(graph, a, b))
        ranking.fills[vertex] = fill
    return _set_score(ranking, vertex, (ranking.fills[vertex] + 0.5) * ranking.noise[vertex])


@inline
def _fill_in(graph: Graph, ranking: Ranking, a: int, b: int) -> None:
    """Join two vertices, which spares their common neighbours that work."""
    fewer, more = (a, b) if graph.degrees[a] < graph.degrees[b] else (b, a)
    link = graph.heads[fewer] if ranking.greedy else -1
    while link >= 0:
        common, link = graph.links[link, 0], graph.links[link, 1]
        if not graph.gone[common] and _are_joined(graph, common, more):
            ranking.fills[common] -= graph.sizes[a] * graph.sizes[b]
            _rescore(graph, ranking, np.int64(common), np.bool_(False))
    _join(graph, a, b)


@kernel
def eliminate(
    graph: Graph,
    ranking: Ranking,
    edges: np.ndarray,
    limit: float,
    order: np.ndarray,
    starts: np.ndarray,
    separators: np.ndarray,
) -> float:
    """Fill `order`, and list the neighbours that the vertex of each step had in `separators`.

    Returns the entries of all the cliques' tables, or `TOO_WIDE` once they pass `limit`.
    """
    for edge in range(len(edges)):
        _join(graph, edges[edge, 0], edges[edge, 1])
    for vertex in range(len(order)):
        _rescore(graph, ranking, vertex, np.bool_(True))
    entries = 0.0
    for step in range(len(order)):
        vertex = order[step] = ranking.winners[1]
        if graph.degrees[vertex] > MOST_NEIGHBOURS:
            return TOO_WIDE
        if graph.tallies[0] + MOST_NEIGHBOURS**2 > len(graph.links):
            return OUT_OF_ROOM
        starts[step + 1] = starts[step] + _neighbours(graph, vertex, separators[starts[step] :])
        around, size = separators[starts[step] : starts[step + 1]], graph.sizes[vertex]
        graph.gone[vertex] = True
        _set_score(ranking, vertex, np.inf)
        for place, a in enumerate(around):
            size += graph.sizes[a]
            graph.degrees[a] -= 1
            for b in around[:place]:
                if not _are_joined(graph, a, b):
                    _fill_in(graph, ranking, a, b)
        entries += 2.0**size
        if entries > limit:
            return TOO_WIDE
        for a in around:
            _rescore(graph, ranking, a, np.bool_(True))
    return entries
