"""What is true of a pairwise model's tables: which cuts can minimize it, and where its energies start."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..kernels.graphs import satisfy_bonds
from ..kernels.pair_graph import Lattice, PairGraph
from .parallel_edges import has_parallel_edges
from .shapes import ROUNDING, Shapes, find_shapes

_RELATIVE_ROUNDING = 64 * np.finfo(float).eps


class PairFacts:
    def __init__(self, graph: PairGraph, counts: np.ndarray | None) -> None:
        """`counts` has each node's number of labels, if they differ."""
        self._counts = counts
        self.graph, self.size, self.labels = graph, graph.topology.size, graph.costs.shape[1]

    @cached_property
    def shapes(self) -> Shapes:
        return find_shapes(self.graph.tables)

    @cached_property
    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """For each table, the sum of its edges' positive weights, and that of the negative ones."""
        which, weights, count = self.graph.which, self.graph.weights, len(self.graph.tables)
        if len(weights) == 1:
            edges = (
                np.bincount(which, minlength=count)
                if count > 2
                else np.array([0, np.count_nonzero(which)])[:count]
            )
            return edges * max(weights[0], 0), edges * min(weights[0], 0)
        return np.bincount(which, weights.clip(min=0), count), np.bincount(which, weights.clip(max=0), count)

    @cached_property
    def least_pairs(self) -> float:
        """The energy of the edges if each could have its best labels."""
        tables, (positive, negative) = self.graph.tables, self.pulls
        return float(positive @ tables.min(axis=(1, 2)) + negative @ tables.max(axis=(1, 2)))

    @cached_property
    def firsts(self) -> np.ndarray | None:
        """With two labels: which to count as each node's first so that every edge is submodular, if any.

        It is empty if the labels will do as they are.
        """
        graph, firsts = self.graph, np.zeros(self.size, np.uint8)
        together, apart = (graph.tables[:, 0, end] + graph.tables[:, 1, 1 - end] for end in (0, 1))
        rooms = np.where(
            np.abs(apart - together) > _compute_rounding(graph.tables).ravel(), apart - together, 0
        )
        if (np.sign(rooms) * self.pulls[0] >= 0).all() and (np.sign(rooms) * self.pulls[1] >= 0).all():
            return firsts[:0]
        couplings = rooms[graph.which] * graph.weights
        ends = self.ends[couplings != 0]
        return (
            firsts if satisfy_bonds(ends, couplings[couplings != 0], np.arange(self.size), firsts) else None
        )

    @property
    def ends(self) -> np.ndarray:
        """Shape (edge, 2)."""
        topology = self.graph.topology
        if isinstance(topology, Lattice):
            first, steps = np.arange(self.size)[:, None], topology.steps[::2].astype(np.int64)
            return np.stack(np.broadcast_arrays(first, (first + steps) % self.size), axis=2).reshape(-1, 2)
        ends = np.empty(len(topology.arcs), np.int64)
        ends[topology.arcs ^ 1] = topology.heads
        return ends.reshape(-1, 2)

    @cached_property
    def has_parallel_edges(self) -> bool:
        return not isinstance(self.graph.topology, Lattice) and has_parallel_edges(self.ends, self.size)

    @cached_property
    def swap_fault(self) -> tuple[int, int, int] | None:
        """A table and labels with `V(a, a) + V(b, b) > V(a, b) + V(b, a)`, if there are any."""
        for numbers, tables in self._signed_tables():
            alike = tables.diagonal(0, 1, 2)
            broken = alike[:, :, None] + alike[:, None] - _compute_rounding(
                tables
            ) > tables + tables.swapaxes(1, 2)
            if broken.any():
                table, a, b = np.unravel_index(broken.argmax(), broken.shape)
                return int(numbers[table]), int(a), int(b)
        return None

    @cached_property
    def expansion_fault(self) -> tuple[int, int, int, int] | None:
        """A table and labels with `V(a, c) + V(b, b) > V(a, b) + V(b, c)`, if there are any."""
        for numbers, tables in self._signed_tables():
            rounding = _compute_rounding(tables)
            for b in range(self.labels if len(tables) else 0):
                detours = tables[:, :, b, None] + (
                    tables[:, None, b] - tables[:, b, b, None, None] + rounding
                )
                broken = tables > detours
                if broken.any():
                    table, a, c = np.unravel_index(broken.argmax(), broken.shape)
                    return int(numbers[table]), int(a), b, int(c)
        return None

    @cached_property
    def are_distances(self) -> bool:
        """Whether every edge costs more the further its labels lie apart."""
        return bool((self.shapes.is_distance & ~self._is_repulsive).all())

    @cached_property
    def is_convex(self) -> bool:
        """Whether the distances and all the costs are convex, so that a state no jump improves is optimal."""
        graph, profiles = self.graph, self.shapes.units[:, 0]
        if not self.are_distances or not _are_convex(profiles):
            return False
        if len(graph.targets):
            (power, cap), steps = graph.metric[:2], np.diff(graph.metric[2:])
            if (
                power == 0
                or cap < np.inf
                or graph.targets[:, 1].min() < 0
                or not np.allclose(steps, steps[0], ROUNDING, 0)
            ):
                return False
        return all(map(_are_convex, np.array_split(graph.costs, 1 + graph.costs.size // 2**16)))

    @property
    def _is_repulsive(self) -> np.ndarray:
        positive, negative = self.pulls
        return (positive * np.sign(self.shapes.scales) < 0) | (negative * np.sign(self.shapes.scales) < 0)

    def _signed_tables(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The tables as edges have them, but for size. Attractive linear distances suit any cut."""
        tables = self.graph.tables
        if self._counts is not None:  # Labels that no edge has break no rule.
            most = np.zeros((len(tables), 2, 1), np.int64)
            np.maximum.at(most[..., 0], self.graph.which, self._counts[self.ends])
            exists = np.arange(self.labels) < most
            tables = np.where(exists[:, 0, :, None] & exists[:, 1, None, :], tables, np.nan)
        is_known = self.shapes.is_linear & ~self._is_repulsive
        for sign, pulls in zip((1, -1), self.pulls, strict=True):
            numbers = np.flatnonzero((pulls != 0) & ~is_known)
            yield numbers, sign * tables[numbers]


def _compute_rounding(tables: np.ndarray) -> np.ndarray:
    """Shape (table, 1, 1). An entry of a sum of features may cancel to 0, so the largest sets the scale."""
    largest = np.abs(tables).max(axis=(1, 2), keepdims=True, where=~np.isnan(tables), initial=0)
    return 4 * _RELATIVE_ROUNDING * largest


def _exceeds(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By more than rounding."""
    return left - right > _RELATIVE_ROUNDING * (np.abs(left) + np.abs(right))


def _are_convex(rows: np.ndarray) -> bool:
    """Each row must be finite on one stretch, and convex there."""
    if (
        rows.max(initial=0) == np.inf
        and (np.diff(rows < np.inf, prepend=False, append=False).sum(axis=1) > 2).any()
    ):
        return False
    with np.errstate(invalid="ignore"):
        return not _exceeds(2 * rows[:, 1:-1], rows[:, :-2] + rows[:, 2:]).any()
