"""The search for an order of elimination that keeps the junction tree small."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import breadth_first_order, reverse_cuthill_mckee

from ..domains import Bonds, Scopes
from ..kernels.elimination import MOST_NEIGHBOURS, OUT_OF_ROOM, Graph, Ranking, eliminate
from ..structure.lowered import Lowered

HOPELESS = 2.0**60  # Entries.
_SMALL_LIMIT = 2.0**28  # Entries.
_BLOCK = 48  # Sites along each axis: far too many.
_SAMPLE = 4096  # Variables. A larger graph is tried only if a piece of this size is within the limit.
_SEARCH_SHARE = 0.15  # Look-ups in search of a better order, per entry of the best so far.
_LONGEST_SEARCH = 3e8  # Look-ups: a few seconds.
_WITHIN_REACH = 32  # Times the limit. Further off, the search is shorter in proportion.


@dataclass(frozen=True)
class Elimination:
    """Step `s` eliminates the free variable `order[s]`, whose neighbours are then its *separator*."""

    order: np.ndarray
    starts: np.ndarray
    separators: np.ndarray
    entries: float  # In the tables of all the cliques


def find_elimination(
    lowered: Lowered, queries: Sequence[Scopes], limit: float, patience: float = _LONGEST_SEARCH
) -> Elimination | float:
    """The best order found, or if it has more than `limit` entries, log2 of about how many.

    Each scope of `queries` lies within a clique. The search makes at most about `patience` look-ups.
    """
    if (size := _lattice_cut(lowered)) > math.log2(limit) + 4:
        return size
    families = [*(each.scopes for each in lowered.potentials), *queries]
    sizes, numbers = np.log2(lowered.free.counts), lowered.free.numbers
    pairs = [np.empty(0, np.int64)]
    for rows in (numbers[family.positions] for family in families if family.arity > 1):
        rows.sort(axis=1)
        present = (rows >= 0) & (np.diff(rows, axis=1, prepend=-1) > 0)
        if (size := (np.append(sizes, 0)[rows] * present).sum(axis=1).max(initial=0)) > math.log2(limit):
            return float(size)
        rows = rows[:, (rows >= 0).any(axis=0)]
        first, second = (rows[:, places].ravel() for places in np.triu_indices(rows.shape[1], 1))
        pairs.append((first << 31 | second)[(first >= 0) & (first != second)])
    keys = np.sort(np.concatenate(pairs))
    return _search(
        sizes, np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2**31)), limit, patience
    )


def _lattice_cut(lowered: Lowered) -> float:
    """log2 of the states of a slice across a lattice that has all its bonds; else 0."""
    shape, labels = lowered.domain.shape, lowered.labels
    offsets = {
        offset
        for each in lowered.potentials
        if isinstance(each.scopes, Bonds)
        for offset in each.scopes.offsets
    }
    bonded = [
        length for axis, length in enumerate(shape) if tuple(np.eye(len(shape), dtype=int)[axis]) in offsets
    ]
    size = math.prod(sorted(bonded)[:-1]) * math.log2(labels.sizes.min()) if bonded else 0.0
    if lowered.clamped is None:
        return size
    # Evidence may cut the lattice up, but not if it leaves a whole block of it free.
    sides = [min(length, _BLOCK) for length in shape]
    blocks = (lowered.clamped < 0).reshape(shape)[
        tuple(slice(n - n % side) for n, side in zip(shape, sides, strict=True))
    ]
    blocks = blocks.reshape(
        [n for length, side in zip(shape, sides, strict=True) for n in (length // side, side)]
    )
    is_wide = math.prod(sorted(min(length, _BLOCK) for length in bonded)[:-1]) >= _BLOCK
    return size if is_wide and blocks.all(axis=tuple(range(1, blocks.ndim, 2))).any() else 0.0


def _search(sizes: np.ndarray, edges: np.ndarray, limit: float, patience: float) -> Elimination | float:
    count, rng = len(sizes), np.random.default_rng(0)  # The order belongs to the model, whatever the seed.
    if not count:
        return Elimination(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0, np.int64), 0.0)
    if count > _SAMPLE:
        estimate, ranks = _best_sweep(sizes, edges)
        if estimate > math.log2(limit) and not _piece_fits(
            sizes, edges, int(np.argmax(ranks == count // 2)), limit
        ):
            return estimate
    noise = 1 + 1e-6 * rng.random(count)  # So far it only breaks ties.
    # An order far above a large limit is still completed, to report its size.
    greedy_limit = HOPELESS if limit > _SMALL_LIMIT else limit * _WITHIN_REACH**2
    greedy, spent = _try(sizes, edges, noise, True, limit if count > _SAMPLE else greedy_limit)
    if greedy and greedy.entries <= min(limit, 20 * spent):
        return greedy
    estimate, ranks = _best_sweep(sizes, edges)
    best = _try(sizes, edges, ranks.astype(float), False, greedy.entries if greedy else limit)[0] or greedy
    if best is None:
        return estimate
    while (
        greedy
        and spent < _worth(best.entries, limit, patience)
        and greedy.entries < _WITHIN_REACH * best.entries
    ):
        varied = noise * np.exp(rng.normal(0, 0.6, count) * (rng.random(count) < 0.15))
        found, work = _try(sizes, edges, varied, True, greedy.entries)
        spent += work
        if found:
            greedy, noise, best = found, varied, found if found.entries < best.entries else best
    return best if best.entries <= limit else math.log2(best.entries)


def _worth(entries: float, limit: float, patience: float) -> float:
    """The look-ups that it is worth spending to improve on an order."""
    return min(_SEARCH_SHARE * min(entries, limit), patience) * min(1, _WITHIN_REACH * limit / entries)


def _try(
    sizes: np.ndarray, edges: np.ndarray, noise: np.ndarray, greedy: bool, limit: float
) -> tuple[Elimination | None, float]:
    """One elimination if it stays within `limit`, and the work that it took."""
    count, room = len(sizes), 4 * len(edges) + 2 * MOST_NEIGHBOURS**2
    while True:
        graph = Graph(
            sizes,
            np.full(count, -1),
            np.empty((room, 2), np.int64),
            np.full(1 << room.bit_length(), -1),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
            np.zeros(2, np.int64),
        )
        scratch = np.zeros(count), np.full(count, np.inf), np.tile(np.arange(count), 2)
        ranking = Ranking(greedy, noise, *scratch, np.empty(MOST_NEIGHBOURS, np.int64))
        order, starts, separators = (np.zeros(size, np.int64) for size in (count, count + 1, room))
        entries = eliminate(graph, ranking, edges, float(limit), order, starts, separators)
        if entries != OUT_OF_ROOM:
            found = (
                Elimination(order, starts, separators[: starts[-1]].copy(), entries) if entries > 0 else None
            )
            return found, float(graph.tallies[1] + 4 * room + 50 * count)
        room *= 4


def _adjacency(count: int, edges: np.ndarray) -> Any:
    return csr_array((np.ones(len(edges), bool), tuple(edges.T.astype(np.int32))), (count, count))


def _piece_fits(sizes: np.ndarray, edges: np.ndarray, centre: int, limit: float) -> bool:
    piece = np.zeros(len(sizes), bool)
    piece[breadth_first_order(_adjacency(len(sizes), edges), centre, False, False)[:_SAMPLE]] = True
    inner = (np.cumsum(piece) - 1)[edges[piece[edges].all(axis=1)]]
    return _try(sizes[piece], inner, np.ones(piece.sum()), True, limit)[0] is not None


def _best_sweep(sizes: np.ndarray, edges: np.ndarray) -> tuple[float, np.ndarray]:
    """The size and ranks of an order that moves a front across the graph. On lattices it beats greed."""
    sweeps = np.arange(len(sizes)), np.argsort(reverse_cuthill_mckee(_adjacency(len(sizes), edges)))
    return min(((_front_size(sizes, edges, ranks), ranks) for ranks in sweeps), key=lambda sweep: sweep[0])


def _front_size(sizes: np.ndarray, edges: np.ndarray, ranks: np.ndarray) -> float:
    """log2 of the entries if every clique held the whole front: each variable with a neighbour gone."""
    reached = ranks.copy()
    np.minimum.at(reached, edges.ravel(), ranks[edges[:, ::-1]].ravel())
    changes = np.bincount(reached, sizes, len(sizes) + 1) - np.bincount(ranks + 1, sizes, len(sizes) + 1)
    fronts = np.cumsum(changes)[:-1]
    return float(fronts.max() + np.log2(np.exp2(fronts - fronts.max()).sum()))
