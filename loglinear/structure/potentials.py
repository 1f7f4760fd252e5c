"""*Potentials*: terms with their weights applied, merged where that saves work. They sum to the energy."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..domains import Labels, Scopes
from ..domains.scopes import Listed
from .terms import ONE, SHARED, Matches, Tables, Term, widest

DENSE_ENOUGH = 64  # Indicators become a table when they set one entry in this many.
_MOST_MERGED = 2**20  # Entries.
_MODEST = 1e100  # A weight that cannot overflow.


def times(weight: np.ndarray | float, value: np.ndarray) -> np.ndarray:
    """`weight * value`, except that a value of 0 or +inf stays as it is at any weight."""
    with np.errstate(invalid="ignore", over="ignore"):
        if np.all((weight > 0) & (weight < np.inf)):
            return weight * value
        return np.where((value == 0) | (value == np.inf), value, weight * value)


def weigh(terms: Sequence[Term], weights: np.ndarray, labels: Labels) -> list[Term]:
    """Apply `weights`, and refuse those that would give some state an energy of -inf."""
    potentials: list[Term] = []
    shared: dict[Scopes, np.ndarray] = {}
    for term, weight in _merged(terms, weights, labels):
        multiplier = weight if term.multiplier is ONE else times(weight, term.multiplier)
        if len(multiplier) > 1 and (multiplier == multiplier[0]).all():
            multiplier = multiplier[:1]
        _refuse_minus_infinity(term, multiplier, labels)
        potential = densified(replace(term, multiplier=multiplier, slots=SHARED), labels)
        values = potential.values
        if isinstance(values, Tables) and len(values.bank) == len(potential.multiplier) == 1:
            weighted = times(potential.multiplier[0], values.bank)
            shared[potential.scopes] = shared.get(potential.scopes, 0) + weighted
        else:
            potentials.append(potential)
    return [
        Term(scopes, Tables(bank), ONE, SHARED) for scopes, bank in shared.items() if bank.any()
    ] + potentials


def apply_weights(terms: Sequence[Term], weights: np.ndarray) -> list[Term]:
    """As `weigh`, without merging or checking the terms."""
    return [
        replace(term, multiplier=times(weights[term.slots], term.multiplier), slots=SHARED) for term in terms
    ]


def _merged(terms: Sequence[Term], weights: np.ndarray, labels: Labels) -> list[tuple[Term, np.ndarray]]:
    """Terms with their weights. Those that are the entries of one table of pairs become that table."""
    groups: list[list[Term]] = []
    latest: dict[Scopes, list[Term]] = {}
    for term in terms:
        group, is_part = latest.get(term.scopes), _is_part_of_a_table(term, weights, labels)
        if is_part and group and np.array_equal(group[0].multiplier, term.multiplier):
            group.append(term)
        else:
            groups.append([term])
            if is_part:
                latest[term.scopes] = groups[-1]
    return [
        (_one_table(group, weights, labels), ONE) if len(group) > 1 else (group[0], weights[group[0].slots])
        for group in groups
    ]


def _is_part_of_a_table(term: Term, weights: np.ndarray, labels: Labels) -> bool:
    values = term.values
    if term.scopes.arity != 2 or len(term.slots) > 1 or not abs(weights[term.slots[0]]) < _MODEST:
        return False
    if isinstance(values, Matches):
        return len(values.pattern) == 1 and labels.most**2 <= _MOST_MERGED
    return isinstance(values, Tables) and len(values.bank) == 1 and not term.may_forbid


def _one_table(group: list[Term], weights: np.ndarray, labels: Labels) -> Term:
    table = np.zeros(widest(group[0].scopes, labels))
    for term in group:
        if isinstance(term.values, Matches):
            table[tuple(term.values.pattern[0])] += weights[term.slots[0]]
        else:
            table += weights[term.slots[0]] * term.tables(labels).bank[0]
    return replace(group[0], values=Tables(table[None]))


def scope_tables(potential: Term, labels: Labels) -> np.ndarray:
    """The weighted table of every scope, or a single one if they share it: shape (scope, *table)."""
    tables = potential.tables(labels)
    in_order = len(tables.which) == len(tables.bank) and (tables.which[1:] > tables.which[:-1]).all()
    bank = tables.bank if in_order else tables.bank[tables.which]
    multiplier = potential.multiplier
    return (
        bank
        if (multiplier == 1).all()
        else times(multiplier.reshape(-1, *[1] * potential.scopes.arity), bank)
    )


def lowest_conceivable(potentials: Sequence[Term]) -> float:
    """The energy if every scope could be at its own best."""
    return float(sum(_lowest(each, each.multiplier).mean() * len(each.scopes) for each in potentials))


def densified(potential: Term, labels: Labels) -> Term:
    """Indicators that share scopes, as one table per scope."""
    if not isinstance(potential.values, Matches) or not isinstance(potential.scopes, Listed):
        return potential
    shape = widest(potential.scopes, labels)
    scopes, which = np.unique(potential.scopes.positions, axis=0, return_inverse=True)
    if len(scopes) * math.prod(shape) > DENSE_ENOUGH * len(which):
        return potential
    bank = np.zeros((len(scopes), *shape))
    np.add.at(bank, (which.ravel(), *potential.values.pattern.T), potential.multiplier)
    return Term(Listed(scopes, labels.domain), Tables(bank, np.arange(len(bank))), ONE, SHARED)


def _lowest(term: Term, multiplier: np.ndarray) -> np.ndarray:
    """Per scope: an energy that it never falls below."""
    values = term.values
    if isinstance(values, Tables):
        bank = values.bank.reshape(len(values.bank), -1)
        highest = bank.max(axis=1, where=bank < np.inf, initial=-np.inf).clip(min=bank.min(axis=1))
        return np.minimum(*(times(multiplier, end[values.which]) for end in (bank.min(axis=1), highest)))
    if isinstance(values, Matches):
        return np.minimum(multiplier, 0)
    farthest = np.maximum(values.labels.max() - values.target, values.target - values.labels.min())
    return np.minimum(times(multiplier, values.distance.of(farthest)), 0)


def _refuse_minus_infinity(term: Term, multiplier: np.ndarray, labels: Labels) -> None:
    if np.abs(multiplier).max() < _MODEST:  # The usual case needs no look at the tables.
        return
    lowest = _lowest(term, multiplier)
    if lowest.min() == -np.inf:
        number = int(lowest.argmin())
        scope = tuple(map(labels.domain.variable, term.scopes.positions[number].tolist()))
        raise ValueError(
            f"weight {term.slots[number % len(term.slots)]} of the model gives scope {scope} an energy of "
            "-inf, an infinitely likely state; an infinite weight can only forbid states"
        )
