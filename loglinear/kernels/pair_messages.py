"""Passing messages along the edges of a pairwise model, from node to node in order and then back.

A node sends a *share* of its belief. With a share of 1 this is belief propagation. With 1 over the number
of chains through the node it is TRW-S: Kolmogorov, "Convergent tree-reweighted message passing for energy
minimization" (2006). Either way the constants that normalise the messages add up to something useful:
the Bethe free energy, or a lower bound.
"""

from typing import Any, NamedTuple

import numpy as np

from .atomics import atomic_read
from .compiling import inline, kernel
from .elementary import minimum
from .lanes import least, lowest_bit, to_bits
from .routes import Routes
from .transforms import MARGIN, transform
from .vectors import lanes_of, load_line, prefetch, store

_LOOK_AHEAD = 3  # Nodes.


class Board(NamedTuple):
    """Nodes are in the order of their visits, and rows are padded to whole vectors."""

    costs: np.ndarray  # (node, label), from 0 up, with +inf as padding
    messages: np.ndarray  # (arc, label); or (edge, label), since TRW-S needs one direction at a time
    reweighted: tuple[int, ...]  # Not empty for TRW-S
    narrow: tuple[int, ...]  # Not empty if a row is one vector
    damping: float
    work: np.ndarray  # (6, MARGIN + label + MARGIN); see `kernels.transforms`


@inline
def _width(board: Board) -> int:
    return lanes_of(board.work) if len(board.narrow) else board.costs.shape[1]


@inline
def _row(board: Board, arc: int) -> int:
    """Where the message along an arc begins."""
    return np.int64(arc >> 1 if len(board.reweighted) else arc) * _width(board)


@inline
def _sum_into(row: np.ndarray, board: Board, routes: Routes, node: Any, first: Any, last: Any) -> None:
    """A node's costs, plus the messages that it has from some of its links."""
    for at in range(0, _width(board), lanes_of(row)):
        sums, link = load_line(board.costs, node * _width(board) + at), first
        while link != last:
            sums += load_line(board.messages, _row(board, routes.arcs[link] ^ 1) + at)
            link += np.uint32(1)
        store(row, at, sums)


@inline
def _prefetch(board: Board, routes: Routes, node: int, backwards: bool) -> None:
    """The rows that a node will need and that no recent node has touched."""
    if 0 <= node < len(board.costs):
        link, end = routes.starts[node, 1 - backwards], routes.starts[node, 2 - backwards]
        for at in range(0, _width(board), lanes_of(board.work)):
            prefetch(board.costs, node * _width(board) + at)
        while link != end:
            for at in range(0, _width(board), lanes_of(board.work)):
                prefetch(board.messages, _row(board, routes.arcs[link] ^ 1) + at)
            link += np.uint32(1)


@inline
def _lowest(board: Board, row: np.ndarray) -> float:
    lowest = load_line(row, 0)
    for at in range(lanes_of(row), _width(board), lanes_of(row)):
        lowest = minimum(lowest, load_line(row, at))
    return least(lowest)


@inline
def _send(
    rule: Any, board: Board, routes: Routes, link: int, share: float, changes: Any
) -> tuple[float, Any]:
    """Update the message along a link. `changes` keeps, lane by lane, minus the largest change."""
    work, width, arc = board.work, _width(board), routes.arcs[link]
    belief, fresh, lowest = work[4], work[5], load_line(work, 0)
    for at in range(0, width, lanes_of(work)):
        energies = load_line(belief, at) * share - load_line(board.messages, _row(board, arc ^ 1) + at)
        store(work, MARGIN + at, energies)
        lowest = minimum(lowest, energies)
    out = board.messages[np.uint32(arc >> 1)] if len(board.reweighted) else fresh
    constant = transform(rule, routes.tables[link], routes.weights[link], work, least(lowest), out, width)
    for at in range(0, 0 if len(board.reweighted) else width, lanes_of(work)):
        step = load_line(board.messages, _row(board, arc) + at) - load_line(fresh, at)
        store(board.messages, _row(board, arc) + at, load_line(fresh, at) + step * board.damping)
        changes = minimum(changes, minimum(step, 0 - step))
    return constant, changes


@kernel
def pass_messages(
    rule: Any, board: Board, routes: Routes, backwards: bool, stop: np.ndarray
) -> tuple[float, float, float]:
    """Returns the sum of the constants, the sum of their sizes, and the largest change in a message.

    The last is for belief propagation alone. If the pass was stopped, the first is NaN.
    """
    size, belief = len(board.costs), board.work[4]
    result, magnitude, changes = 0.0, 0.0, load_line(board.work[2], 0)
    for turn in range(size):
        if atomic_read(stop, 0):
            return np.nan, 0.0, 0.0
        node = np.uint32(size - 1 - turn if backwards else turn)
        first, middle, last = routes.starts[node, 0], routes.starts[node, 1], routes.starts[node, 2]
        if not len(board.narrow):
            _prefetch(board, routes, node + (-_LOOK_AHEAD if backwards else _LOOK_AHEAD), backwards)
        _sum_into(belief, board, routes, node, first, last)
        link, end = (first, middle) if backwards else (middle, last)
        chains = max(np.int64(middle - first), np.int64(last - middle), 1) if len(board.reweighted) else 1
        if len(board.reweighted) and end - link != chains:  # Some chains end here.
            constant = _lowest(board, belief) * (1 - (end - link) / chains)
            result, magnitude = result + constant, magnitude + abs(constant)
        while link != end:
            constant, changes = _send(
                rule, board, routes, link, belief.dtype.type(1) / belief.dtype.type(chains), changes
            )
            result, magnitude, link = result + constant, magnitude + abs(constant), np.uint32(link + 1)
    return result, magnitude, -least(changes)


@kernel
def label_in_turn(rule: Any, board: Board, routes: Routes, state: np.ndarray) -> None:
    """After a backward pass: each node's best label, given the earlier labels and the later messages."""
    scores, width, lanes = board.work[4], _width(board), lanes_of(board.work)
    for node in range(np.uint32(len(state))):
        _sum_into(scores, board, routes, node, routes.starts[node, 1], routes.starts[node, 2])
        for link in range(routes.starts[node, 0], routes.starts[node, 1]):
            row = rule.rows[np.uint32(routes.tables[link] ^ 1), state[routes.heads[link]]]
            for at in range(0, width, lanes):
                store(scores, at, load_line(scores, at) + load_line(row, at) * routes.weights[link])
        lowest, best = _lowest(board, scores), 0
        for at in range(width - lanes, -1, -lanes):
            ties = to_bits(load_line(scores, at) == lowest)
            best = at + lowest_bit(ties) if ties else best
        state[node] = best


@kernel
def fill_beliefs(board: Board, routes: Routes, beliefs: np.ndarray) -> None:
    for node in range(np.uint32(len(beliefs))):
        _sum_into(beliefs[node], board, routes, node, routes.starts[node, 0], routes.starts[node, 2])
