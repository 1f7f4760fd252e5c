"""Laying a pairwise model out for cuts and messages."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..domains import Bonds, Labels
from ..domains.grid import Box, box_shape, box_size, opposite
from ..kernels.pair_graph import Lattice, Linked, PairGraph
from ..runtime.checks import read_only
from ..runtime.memory import require_memory
from .colouring import grouped
from .pairwise import Pairwise, as_pairwise
from .parallel_edges import merge_small
from .potentials import times
from .terms import Targets, Term


def pair_graph(
    potentials: Sequence[Term],
    labels: Labels,
    clamped: np.ndarray | None,
    merge: Callable[[Pairwise], Pairwise] = merge_small,
) -> PairGraph | None:
    """None unless every feature is on one or two variables. A forbidden pair gets a huge finite cost.

    `merge` sums the tables of parallel edges.
    """
    pairs = [each for each in potentials if each.scopes.arity == 2]
    bonds = _lattice_bonds(pairs, labels)
    model = as_pairwise([each for each in potentials if not bonds or each.scopes.arity != 2], labels, None)
    if model is None:
        return None
    topology, which, weights, tables = _lattice(pairs, bonds, labels) if bonds else _linked(merge(model))
    targets, metric = np.empty((0, 2)), np.empty(0)
    if model.data is not None and isinstance(data := model.data.values, Targets):
        columns = data.target, model.data.multiplier
        targets = np.column_stack([np.broadcast_to(column, model.size) for column in columns])
        metric = np.array([data.distance.power, data.distance.cap, *data.labels])
    tables = np.concatenate([np.zeros((1, labels.most, labels.most)), tables])
    costs = read_only(np.ascontiguousarray(model.costs))
    return PairGraph(
        topology,
        which,
        np.require(weights, requirements=["C", "W"]),
        tables,
        costs,
        np.empty(0, np.int32) if clamped is None else clamped,
        targets,
        metric,
    )


def _lattice_bonds(pairs: list[Term], labels: Labels) -> list[Bonds]:
    """The scopes of `pairs` if each bond is a fixed jump with one finite table, and otherwise none."""
    bonds = [each.scopes for each in pairs if isinstance(each.scopes, Bonds) and not each.may_forbid]
    if not pairs or len(bonds) < len(pairs) or not labels.shared or any(bonds[0].domain.periodic[1:]):
        return []
    grid, offsets = bonds[0].domain, [max(v, opposite(v)) for each in bonds for v in each.offsets]
    wraps_onto_itself = grid.periodic[0] and grid.shape[0] <= 2 * max(offsets)[0]
    return [] if wraps_onto_itself or len(set(offsets)) < len(offsets) else bonds


def _lattice(
    pairs: list[Term], bonds: list[Bonds], labels: Labels
) -> tuple[Lattice, np.ndarray, np.ndarray, np.ndarray]:
    grid, count = bonds[0].domain, sum(len(each.offsets) for each in bonds)
    if (edges := count * grid.size) >= 2**31:
        raise MemoryError(f"a model can have about 2 billion edges at most, and this one has {edges:,}")
    require_memory(12 * edges, "the links of this model", "use a smaller domain")
    which = np.zeros((*grid.shape, count), np.uint32)
    weights = np.ones(which.shape if any(len(pair.multiplier) > 1 for pair in pairs) else 1)
    banks: list[np.ndarray] = []
    steps: list[int] = []
    for pair, family in zip(pairs, bonds, strict=True):
        tables, first = pair.tables(labels), 1 + sum(map(len, banks))
        banks.append(tables.bank if len(pair.multiplier) > 1 else times(pair.multiplier[0], tables.bank))
        for offset, start in zip(family.offsets, family.starts, strict=False):
            span = grid.span(offset)
            places: Any = (*span, len(steps) // 2)
            which[places] = first + _on_span(tables.which, start, span)
            if len(pair.multiplier) > 1:
                weights[places] = _on_span(pair.multiplier, start, span)
            jump = int(np.dot(offset, np.cumprod((1, *grid.shape[:0:-1]))[::-1]))
            steps += [jump % grid.size, -jump % grid.size]
    lattice = Lattice(grid.size, np.array(steps, np.uint64), (0,) * len(steps))
    return lattice, which.ravel(), weights.ravel(), np.concatenate(banks)


def _on_span(per_scope: np.ndarray, start: int, span: Box) -> np.ndarray:
    return (
        per_scope[start : start + box_size(span)].reshape(box_shape(span))
        if len(per_scope) > 1
        else per_scope
    )


def _linked(model: Pairwise) -> tuple[Linked, np.ndarray, np.ndarray, np.ndarray]:
    starts, arcs = grouped(model.ends.ravel(), model.size)
    heads = model.ends.ravel()[arcs ^ 1].astype(np.uint32)
    tables = model.tables
    if np.isinf(tables).any():
        tables = np.where(tables == np.inf, _ruin(model), tables)
    return (
        Linked(model.size, starts.astype(np.uint64), heads, arcs),
        (model.which + 1).astype(np.uint32),
        model.weights,
        tables,
    )


def _ruin(model: Pairwise) -> float:
    """A cost that no allowed state could make up for."""
    largest = np.abs(model.tables).max(axis=(1, 2), where=model.tables < np.inf, initial=0)
    return float(4 * (np.abs(model.weights) @ largest[model.which] + model.size * model.spread)) or 1.0
