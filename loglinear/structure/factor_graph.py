"""Any model as flat arrays of factors, with an order in which to update its variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..domains import Labels
from ..kernels.energy import DISTANCE, MATCH, TABLE
from ..kernels.factors import Factors
from ..runtime.memory import require_memory
from .colouring import colour, grouped, owners
from .evaluation import flatten
from .terms import Term

_BYTES_PER_MEMBER = 150  # At the peak of building.


@dataclass(frozen=True)
class FactorGraph:
    factors: Factors
    order: np.ndarray  # The variables by colour; clamped ones come first
    colours: np.ndarray  # Their colours, in that order


def factor_graph(potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> FactorGraph:
    size = labels.domain.size
    places = sum(len(each.scopes) * each.scopes.arity for each in potentials)
    require_memory(_BYTES_PER_MEMBER * (size + places), "this model's factors", "use a smaller domain")
    clamped = np.full(size, -1, np.int32) if clamped is None else clamped.astype(np.int32)
    arities, members, strides, forms, hard, offsets, weights, targets, entries = columns(potentials)
    scope_starts = np.r_[0, np.cumsum(arities)]
    colours = np.where(clamped < 0, colour(size, members, scope_starts), -1)

    # A variable that stands twice in a scope has one link to it.
    by_variable = grouped(members, size)[1]
    variable = members[by_variable]
    factor = owners(scope_starts)[by_variable]
    firsts = np.flatnonzero(np.diff(variable, prepend=-1) | np.diff(factor, prepend=-1))
    variable, factor = variable[firsts], factor[firsts]
    turn = (colours + 1) * size + np.arange(size)
    closes = turn[variable] == np.maximum.reduceat(turn[members], scope_starts[:-1])[factor]
    needed = closes | (clamped[variable] < 0)
    link_starts = np.r_[0, np.cumsum(np.bincount(variable[needed], minlength=size))]

    factors = Factors(
        labels.counts.astype(np.uint32),
        clamped,
        link_starts.astype(np.uint32),
        factor[needed].astype(np.uint32),
        closes[needed],
        scope_starts.astype(np.uint32),
        members.astype(np.uint32),
        strides.astype(np.uint32),
        forms.astype(np.uint8),
        hard,
        offsets,
        weights,
        targets,
        entries,
    )
    order = grouped(colours + 1, colours.max() + 2)[1]
    return FactorGraph(factors, order.astype(np.uint32), colours[order])


def columns(potentials: Sequence[Term]) -> list[np.ndarray]:
    """The arity of every factor, then the fields of `Factors` from `members` on."""
    whole, real = np.empty(0, np.int64), np.empty(0)
    parts = [(whole, whole, whole, whole, np.empty(0, bool), whole, real, real, real)]
    stored = 0
    for potential in potentials:
        flat, members = flatten(potential), potential.scopes.positions
        count, arity = members.shape
        rows = np.broadcast_to(flat.which, count)
        entries = flat.bank.ravel() if flat.form == TABLE else flat.metric
        strides = flat.bank[rows].astype(np.int64) if flat.form == MATCH else np.tile(flat.strides, count)
        parts.append(
            (
                np.full(count, arity),
                members.ravel(),
                strides.ravel(),
                np.full(count, flat.form),
                np.isinf(flat.multiplier) | np.isinf(flat.bank).any(axis=1)[rows],
                stored + rows * (flat.bank.shape[1] if flat.form == TABLE else 0),
                np.broadcast_to(flat.multiplier, count),
                flat.bank[rows, 0] if flat.form == DISTANCE else np.zeros(count),
                entries,
            )
        )
        stored += len(entries)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
