"""Laying out the messages of a pairwise model, for TRW-S and belief propagation."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..kernels.elementary import LN_2
from ..kernels.pair_messages import Board, fill_beliefs, label_in_turn, pass_messages
from ..kernels.routes import Routes, fill_costs, fill_routes, find_levels
from ..kernels.transforms import BANDED, DENSE, LINEAR, MARGIN, QUADRATIC, Least, Soft
from ..runtime.memory import aligned, aligned_zeros, require_memory
from ..runtime.stopping import Watch
from ..structure.colouring import grouped
from ..structure.pair_facts import PairFacts
from .uniqueness import is_forest

_SMALL = 2**16  # Nodes times labels, up to which float64 costs little.
_SINGLE_RANGE = 1e5  # The strongest edge over the unit, up to which float32 keeps what matters.
_NARROW = 4  # Up to this radius, a band is the quickest way even for a linear distance.
_MAX_BRIEF_ENTRIES = 10**5  # Up to this many per pass, handing it to another thread would take longer.


def message_memory(facts: PairFacts, directions: int) -> float:
    """In bytes, for a large model."""
    edges, row = len(facts.graph.which), 64 * -(-facts.labels // 16)
    return edges * (32 + directions * row) + facts.size * (32 + row)


class PairMessages:
    """The kernels work in a `unit` of energy: T ln 2 to sum at a temperature, else a typical edge's range."""

    def __init__(
        self, facts: PairFacts, watch: Watch, reweighted: bool, temperature: float | None = None
    ) -> None:
        graph, shapes, self._watch = facts.graph, facts.shapes, watch
        require_memory(message_memory(facts, 2 - reweighted), "the messages", "use cuts, or a smaller model")
        strongest, typical = _strengths(facts)
        self.unit = typical if temperature is None else min(temperature, 1e300) * LN_2
        is_large = facts.size * facts.labels > _SMALL and strongest < self.unit * (
            _SINGLE_RANGE if temperature is None else 100
        )
        dtype = np.float32 if is_large else np.float64
        self.rounding, lanes = float(np.finfo(dtype).eps), 64 // np.dtype(dtype).itemsize
        width, self._labels = -(-facts.labels // lanes) * lanes, facts.labels
        self._routes, self._numbers = _routes(facts, shapes.scales / self.unit, dtype)
        costs = aligned_zeros((facts.size, width), dtype)
        # Adding a constant to all the costs of a node or an edge changes no message.
        self.least_costs = fill_costs(graph, 1 / self.unit, self._numbers, costs, np.full(width, np.inf))
        self.constant = self.least_costs + float(sum(facts.pulls) @ shapes.levels)
        work = aligned_zeros((6, width + 2 * MARGIN), dtype)
        work[:2] = np.inf
        messages = aligned_zeros((len(self._routes.arcs) // (1 + reweighted), width), dtype)
        self._board = Board(costs, messages, (0,) * reweighted, (0,) * (width == lanes), 0.0, work)
        self._rule = _rule(facts, self.unit, width, dtype, temperature is not None)
        self._facts = facts
        self._is_brief = len(graph.which) * facts.labels * width <= _MAX_BRIEF_ENTRIES

    def iterate(self, damping: float = 0.0) -> tuple[float, float, float]:
        """Send every message once. Returns, in units, what `pass_messages` does on the way back."""
        board = self._board._replace(damping=damping)
        run_pass = partial(
            self._watch.run, pass_messages, self._rule, board, self._routes, is_brief=self._is_brief
        )
        change = run_pass(False)[2]
        constants, magnitude, last_change = run_pass(True)
        return constants, magnitude, math.inf if math.isnan(constants) else max(change, last_change)

    def restart_from(self, state: np.ndarray) -> None:
        """Make every message favor the receiver's label in `state` by the full range of its edge's table."""
        routes = self._routes
        labels = np.empty_like(state)
        labels[self._numbers] = state
        biases = np.empty_like(routes.weights)
        biases[routes.arcs] = 2 * np.abs(routes.weights)
        self._board.messages[:] = biases[:, None]
        self._board.messages[routes.arcs, labels[routes.heads]] = 0

    def state(self) -> np.ndarray:
        state = np.zeros(len(self._numbers), np.uint16)
        label_in_turn(self._rule, self._board, self._routes, state)
        return state[self._numbers]

    def beliefs(self) -> np.ndarray:
        """Each node's costs plus its messages, in units: shape (node, label)."""
        beliefs = np.empty_like(self._board.costs)
        fill_beliefs(self._board, self._routes, beliefs)
        return beliefs[self._numbers, : self._labels].astype(np.float64)

    @property
    def sent_backwards(self) -> np.ndarray:
        """The number of messages that each node sends on the way back."""
        starts = self._routes.starts.astype(np.int64)
        return (starts[:, 1] - starts[:, 0])[self._numbers]

    @property
    def has_parallel_edges(self) -> bool:
        return self._facts.has_parallel_edges

    def has_cycle(self) -> bool:
        """Whether the edges between free nodes form one."""
        return self._free_edges is None or not is_forest(self._free_edges, self._facts.size)

    def is_in_tree_order(self) -> bool:
        """Whether each free node has at most one earlier free neighbor. One iteration is then exact."""
        return self._free_edges is not None and bool(
            np.bincount(self._free_edges[:, 1], minlength=1).max() <= 1
        )

    @cached_property
    def _free_edges(self) -> np.ndarray | None:
        """Shape (edge, 2), with the earlier node first; None if there are plainly too many for a forest."""
        routes = self._routes
        is_free = np.ones(self._facts.size, bool)
        if len(clamped := self._facts.graph.clamped):
            is_free[self._numbers] = clamped < 0
        elif len(routes.arcs) >= 2 * len(is_free):
            return None
        tails = np.repeat(np.arange(len(is_free)), routes.starts[:, 2] - routes.starts[:, 0])
        is_kept = (tails < routes.heads) & is_free[tails] & is_free[routes.heads]
        return np.column_stack([tails[is_kept], routes.heads[is_kept]])


def _strengths(facts: PairFacts) -> tuple[float, float]:
    """The largest range of an edge's table, and a typical one."""
    graph, scales = facts.graph, np.abs(facts.shapes.scales)
    ranges = (
        scales * abs(graph.weights[0])
        if len(graph.weights) == 1
        else scales[graph.which] * np.abs(graph.weights)
    )
    ranges = ranges[ranges > 0]
    if not len(ranges):
        return 0.0, float(np.abs(graph.costs).max(where=graph.costs < np.inf, initial=0)) or 1.0
    return float(ranges.max()), float(np.quantile(ranges[:: 1 + len(ranges) // 1000], 0.5, method="lower"))


def _routes(facts: PairFacts, scales: np.ndarray, dtype: Any) -> tuple[Routes, np.ndarray]:
    """The routes, and the number that each node has in them."""
    levels, numbers = np.zeros((2, facts.size), np.uint32)
    degrees = np.zeros((facts.size, 2), np.uint32)
    find_levels(facts.graph, levels, degrees)
    count = int(degrees.sum())
    heads, arcs, tables = np.empty((3, count), np.uint32)
    routes = Routes(np.empty((facts.size, 3), np.uint32), heads, arcs, tables, np.empty(count, dtype))
    fill_routes(facts.graph, scales, grouped(levels, int(levels.max()) + 1)[1], degrees, numbers, routes)
    return routes, numbers


def _rule(facts: PairFacts, unit: float, width: int, dtype: Any, soft: bool) -> Least | Soft:
    shapes, count, weights = facts.shapes, facts.labels, facts.graph.weights
    both_ways = np.stack([shapes.units, shapes.units.swapaxes(1, 2)], axis=1, dtype=dtype).reshape(
        -1, count, count
    )
    rows = aligned(np.pad(both_ways, [(0, 0), (0, 0), (0, width - count)], "edge"))
    widest_band = min(MARGIN, max(count // 8, 1 if soft and len(weights) == 1 else _NARROW))
    kinds = np.where(shapes.is_distance & (shapes.radii <= widest_band), BANDED, DENSE)
    if not soft:
        kinds[shapes.is_quadratic & (kinds == DENSE) & (count > MARGIN)] = QUADRATIC
        kinds[shapes.is_linear & (shapes.radii > _NARROW) & (count > 16)] = LINEAR
        return Least(rows, kinds, shapes.radii)
    mild = 40.0 if dtype == np.float32 else 400.0
    shared = (
        np.repeat(shapes.scales * weights[0] / unit, 2).clip(-mild, mild)
        if len(weights) == 1
        else np.empty(0)
    )
    factors = np.exp2(-shared[:, None, None] * rows[: len(shared)]).astype(dtype)
    return Soft(rows, kinds, shapes.radii, aligned(factors), mild)
