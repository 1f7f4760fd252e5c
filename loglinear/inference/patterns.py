"""Rewards for whole patterns of two labels, as pairs that a minimum cut can solve.

Each reward gets one more variable, which claims it, and pays it back for every member that breaks the
pattern. See Kohli, Kumar and Torr, "P³ and beyond: solving energies with higher order cliques" (2007).
"""

from typing import NamedTuple

import numpy as np

from ..domains import Grid, Labels
from ..domains.scopes import Listed
from ..structure.lowered import Lowered
from ..structure.terms import SHARED, Matches, Tables, Term
from .cuts import can_cut, cut
from .search import Search

_CLAIM = Tables(np.array([[0.0, 1.0]]))
_BREACHES = np.array([[[0.0, 0], [0, 1]], [[0, 0], [1, 0]]])  # (wanted label, claimed, member's label)


class _Rewards(NamedTuple):
    members: np.ndarray  # (reward, place)
    wanted: np.ndarray  # The label of each member
    energies: np.ndarray  # Below 0


def cut_with_patterns(search: Search) -> None:
    """Find the minimum if a cut can, and otherwise do nothing."""
    if (pairs := _as_pairs(search.lowered)) is None or not can_cut(pairs):
        return
    larger = Search(pairs, search.watch, search.progress, search.rng)
    cut(larger)
    if larger.state is not None:
        search.begin("cut")
        search.offer(larger.state[: search.lowered.domain.size])
        if larger.is_proved:
            search.prove()


def _as_pairs(lowered: Lowered) -> Lowered | None:
    higher, size = [each for each in lowered.potentials if each.scopes.arity > 2], lowered.domain.size
    if not higher or (lowered.labels.sizes != 2).any():
        return None
    patterns: list[_Rewards] = []
    for potential in higher:
        if (found := _rewards(potential)) is None:
            return None
        patterns += [each for each in found if len(each.energies)]
    domain = Grid(size + sum(len(each.energies) for each in patterns))
    terms = [
        Term(Listed(each.scopes.positions, domain), each.tables(lowered.labels), each.multiplier, SHARED)
        for each in lowered.potentials
        if each.scopes.arity <= 2
    ]
    for members, wanted, energies in patterns:
        claims, arity = size + np.arange(len(members)), members.shape[1]
        links = Listed(np.column_stack([np.repeat(claims, arity), members.ravel()]), domain)
        terms.append(Term(Listed(claims[:, None], domain), _CLAIM, energies, SHARED))
        terms.append(Term(links, Tables(_BREACHES, wanted.ravel()), -np.repeat(energies, arity), SHARED))
        size += len(claims)
    clamped = lowered.clamped
    if clamped is not None:
        clamped = np.pad(clamped, (0, size - len(clamped)), constant_values=-1)
    return Lowered(terms, Labels(domain, 2), clamped)


def _rewards(potential: Term) -> list[_Rewards] | None:
    """The potential less a constant, if its scopes have one energy for all but two cheaper patterns."""
    values, members, weights = potential.values, potential.scopes.positions, potential.multiplier
    if potential.may_forbid or weights.min() < 0 < weights.max():
        return None
    if isinstance(values, Matches):
        return [_nonzero(members, values.pattern, weights)] if weights.max() <= 0 else None
    assert isinstance(values, Tables)
    tables = values.bank.reshape(len(values.bank), -1) * (1 if weights.max() > 0 else -1)
    savings = tables - tables.max(axis=1, keepdims=True)
    if np.count_nonzero(savings, axis=1).max() > 2:
        return None
    found = []
    for entries in np.argsort(savings, axis=1)[values.which, :2].T:
        wanted = np.column_stack(np.unravel_index(entries, values.bank.shape[1:]))
        found.append(_nonzero(members, wanted, np.abs(weights) * savings[values.which, entries]))
    return found


def _nonzero(members: np.ndarray, wanted: np.ndarray, energies: np.ndarray) -> _Rewards:
    energies = np.broadcast_to(energies, len(members))
    kept = energies < 0
    return _Rewards(members[kept], np.broadcast_to(wanted, members.shape)[kept], energies[kept])
