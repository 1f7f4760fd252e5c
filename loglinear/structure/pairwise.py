"""Recognising a pairwise model, and arranging its links for the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..domains import Labels, Sites
from ..domains.scopes import Listed
from ..runtime.memory import require_memory
from .colouring import colour_rows, grouped, owners
from .potentials import scope_tables, times
from .terms import SHARED, Matches, Tables, Targets, Term

_BYTES_PER_EDGE = 160  # At the peak of arranging them.
_SINGLE_PRECISION_RANGE = 2**12  # Up to this energy over temperature, float32 resolves a chance to 0.02%.


@dataclass(frozen=True)
class Links:
    """Both directions of every edge, with the variables renumbered by colour and then by degree.

    An edge with more than two ends has a link from each, to all the others.
    """

    order: np.ndarray  # The variable that has each new number
    numbers: np.ndarray  # The new number of each variable
    colours: np.ndarray  # By new number
    starts: np.ndarray  # (variable + 1,): where its links begin
    neighbours: np.ndarray  # Those of each link in turn, by new number
    edges: np.ndarray  # (link,): its edge, plus the number of edges times the place that it runs from

    @property
    def owners(self) -> np.ndarray:
        return owners(self.starts)


def link_up(size: int, ends: np.ndarray, last: np.ndarray | None = None) -> Links:
    """Variables marked in `last` get a colour of their own, after the others."""
    colours = colour_rows(size, ends)
    degrees = np.bincount(ends.ravel(), minlength=size)
    if last is not None:
        colours[last] = colours.max() + 1
    by_degree = grouped(degrees, int(degrees.max()) + 1)[1]
    order = by_degree[grouped(colours[by_degree], colours.max() + 1)[1]]
    numbers = np.empty(size, np.uint32)
    numbers[order] = np.arange(size)
    renumbered = numbers[ends.T].ravel()  # The first ends of all the edges, then the second ends.
    starts, edges = grouped(renumbered, size)
    others = [np.roll(renumbered, shift * len(ends))[edges] for shift in range(1, ends.shape[1])]
    return Links(order, numbers, colours[order], starts, np.column_stack(others).ravel(), edges)


@dataclass(frozen=True)
class Pairwise:
    """`E = sum costs[v, x[v]] + sum weights[e] * tables[which[e], x[first], x[second]] + the data term`."""

    size: int
    costs: np.ndarray  # (variable or 1, label), with +inf past a variable's labels
    data: Term | None  # A distance to targets on every site, which is not worth storing as costs
    ends: np.ndarray  # (edge, 2)
    tables: np.ndarray  # (table, label, label); a table that holds +inf has weights of 1
    which: np.ndarray
    weights: np.ndarray

    @cached_property
    def cheapest(self) -> np.ndarray:
        """The label of least cost in each row of `costs`."""
        # In pieces, because `argmin` copies a read-only array.
        pieces = np.array_split(self.costs, 1 + self.costs.size // 2**15)
        return np.concatenate([piece.argmin(axis=1) for piece in pieces])

    @cached_property
    def lowest_costs(self) -> np.ndarray:
        return self.costs[np.arange(len(self.costs)), self.cheapest]

    @cached_property
    def links(self) -> Links:
        return link_up(self.size, self.ends)

    @cached_property
    def oriented(self) -> tuple[np.ndarray, np.ndarray]:
        """Tables as (table, own label, neighbour's label), and the one that each link has."""
        transposed, which = self.tables.swapaxes(1, 2), self.which.astype(np.uint32)
        if np.array_equal(self.tables, transposed):
            return self.tables, np.tile(which, 2)[self.links.edges]
        return np.concatenate([self.tables, transposed]), np.r_[which, which + len(transposed)][
            self.links.edges
        ]

    @cached_property
    def reach(self) -> float:
        """The most that a variable's pairs can add to, or take from, the energy of a label."""
        largest = np.abs(self.tables).max(axis=(1, 2), where=self.tables < np.inf, initial=0)
        per_edge = np.abs(self.weights) * largest[self.which]
        return float(np.max(sum(np.bincount(end, per_edge, self.size) for end in self.ends.T)))

    @cached_property
    def spread(self) -> float:
        """About the largest finite difference between the costs of two labels."""
        spread = self.costs.max(where=self.costs < np.inf, initial=-np.inf) - self.lowest_costs.min()
        if self.data is not None and isinstance(data := self.data.values, Targets):
            spread += np.abs(self.data.multiplier).max() * data.distance.of(np.ptp(data.labels))
        return float(spread)

    def suits_float32(self, temperature: float) -> bool:
        """Whether float32, in units of `reach`, holds the costs and resolves the sums.

        Costs are taken from each variable's lowest, so only the pairs can make the sums coarse.
        """
        return self.spread < 1e20 * self.reach and self.reach <= _SINGLE_PRECISION_RANGE * temperature


def site_costs(potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> np.ndarray:
    """The one-variable `potentials` and the evidence as (variable or 1, label)."""
    size, indices = labels.domain.size, np.arange(labels.most)
    costs = np.where(indices < (labels.sizes if labels.shared else labels.counts)[:, None], 0.0, np.inf)
    for potential in potentials:
        require_memory(
            40 * len(potential.scopes) * labels.most, "the costs of every label", "use fewer labels"
        )
        tables = scope_tables(potential, labels)
        if isinstance(potential.scopes, Sites):
            costs = costs + tables if costs.any() or len(costs) > 1 else tables
        else:
            costs = np.broadcast_to(costs, (size, labels.most)).copy()
            np.add.at(costs[:, : tables.shape[1]], potential.scopes.positions[:, 0], tables)
    if clamped is not None:
        costs = np.where((clamped[:, None] < 0) | (clamped[:, None] == indices), costs, np.inf)
    return costs


def as_pairwise(potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> Pairwise | None:
    pairs = [potential for potential in potentials if potential.scopes.arity == 2]
    singles = [potential for potential in potentials if potential.scopes.arity == 1]
    sparse = sum(
        len(each.values.pattern) * labels.most**2 for each in pairs if isinstance(each.values, Matches)
    )
    if len(pairs) + len(singles) < len(potentials) or sparse > 2**22:
        return None
    edges = sum(len(pair.scopes) for pair in pairs)
    require_memory(_BYTES_PER_EDGE * edges, "the links of this model", "use a smaller domain")
    most, banks = labels.most, [pair.tables(labels) for pair in pairs]
    # Padding every table to the most labels must not outgrow the model.
    if sum(len(each.bank) for each in banks) * most**2 > 2**22 + 16 * sum(each.bank.size for each in banks):
        return None
    columns = [(np.empty((0, 2), np.int64), np.empty((0, most, most)), np.empty(0, np.int64), np.empty(0))]
    stored = 0
    for pair, tables in zip(pairs, banks, strict=True):
        ends, bank, weights = pair.scopes.positions, tables.bank, pair.multiplier
        chosen = np.broadcast_to(tables.which, len(ends))
        if len(weights) > 1 and not np.isfinite(weights).all():  # Each infinite weight needs its own table.
            rows, chosen = np.unique(
                np.c_[chosen, np.where(np.isinf(weights), weights, 1)], axis=0, return_inverse=True
            )
            bank = times(rows[:, 1, None, None], bank[rows[:, 0].astype(int)])
            chosen, weights = chosen.ravel(), np.where(np.isinf(weights), 1, weights)
        if (loops := ends[:, 0] == ends[:, 1]).any():
            weights = np.broadcast_to(weights, len(ends))
            diagonals = Tables(bank.diagonal(0, 1, 2), chosen[loops])
            singles.append(Term(Listed(ends[loops, :1], labels.domain), diagonals, weights[loops], SHARED))
            ends, chosen, weights = ends[~loops], chosen[~loops], weights[~loops]
        if len(weights) == 1:
            parts = [(times(weights[0], bank), np.ones(1))]
        elif (forbidden := bank == np.inf).any():
            parts = [(np.where(forbidden, 0, bank), weights), (np.where(forbidden, np.inf, 0), np.ones(1))]
        else:
            parts = [(bank, weights)]
        for part, factors in parts:
            # Tables hold the size of the energies, so that one unit suits them all in float32.
            size = 2.0 ** np.frexp(np.abs(factors).max(initial=0) / 2)[1]
            padded = np.pad(part * size, [(0, 0), (0, most - part.shape[1]), (0, most - part.shape[2])])
            columns.append((ends, padded, stored + chosen, np.broadcast_to(factors / size, len(ends))))
            stored += len(part)
    data = next((each for each in singles if most > 16 and _is_data_term(each)), None)
    costs = site_costs([each for each in singles if each is not data], labels, clamped)
    return Pairwise(labels.domain.size, costs, data, *map(np.concatenate, zip(*columns, strict=True)))


def _is_data_term(potential: Term) -> bool:
    on_all = isinstance(potential.scopes, Sites) and isinstance(potential.values, Targets)
    return on_all and bool(np.isfinite(potential.multiplier).all())
