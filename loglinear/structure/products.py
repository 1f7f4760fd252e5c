"""Recognising a two-label model of higher order as a sum of products of spins.

Any table on k spins is such a sum, over the subsets of its scope: its Walsh-Hadamard transform.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..domains import Labels
from .potentials import scope_tables
from .spins import SPREAD
from .terms import Tables, Term

_MOST_SPINS = 8  # In a scope.
_MOST_PRODUCTS = 16  # For each scope. With more, looking its table up is quicker.
_MOST_ENTRIES = 2**25  # In the tables of a family.


@dataclass(frozen=True)
class Products:
    """`E = constant - sum J s s' s'' ... - sum h s`, with `s` as in `Spins`."""

    members: np.ndarray  # (product, place), filled up with the number of variables
    strengths: np.ndarray  # J
    field: np.ndarray  # h per variable
    largest: float  # Of the energies that went into them

    def resolves(self, temperature: float) -> bool:
        """Whether the products cancel closely enough where a table is 0."""
        return self.largest / SPREAD <= temperature


def as_products(potentials: Sequence[Term], labels: Labels) -> Products | None:
    width, size = max((each.scopes.arity for each in potentials), default=0), labels.domain.size
    if (labels.sizes != 2).any() or not 2 < width <= _MOST_SPINS or not all(map(_is_plain, potentials)):
        return None
    parts, field, largest = [(np.empty((0, width), int), np.empty(0))], np.zeros(size), 0.0
    for potential in potentials:
        tables, positions = scope_tables(potential, labels), potential.scopes.positions
        strengths, largest = -_walsh_hadamard(tables), max(largest, np.abs(tables).max())
        if np.count_nonzero(strengths) > _MOST_PRODUCTS * len(tables):
            return None
        for subset in np.argwhere(strengths.any(axis=0)):
            own, members = np.resize(strengths[:, *subset], len(positions)), positions[:, subset == 1]
            if subset.sum() == 1:
                field += np.bincount(members[:, 0], own, size)
            elif subset.any():
                filled = np.pad(members, [(0, 0), (0, width - members.shape[1])], constant_values=size)
                parts.append((filled[own != 0], own[own != 0]))
    members, strengths = map(np.concatenate, zip(*parts, strict=True))
    return Products(members, strengths, field, largest)


def _is_plain(potential: Term) -> bool:
    """Whether its energies are finite, its tables fit, and no scope holds a variable twice."""
    values, scopes = potential.values, potential.scopes
    is_shared = isinstance(values, Tables) and len(values.bank) == len(potential.multiplier) == 1
    fits = is_shared or len(scopes) * 2**scopes.arity <= _MOST_ENTRIES
    return fits and not potential.may_forbid and bool(np.diff(np.sort(scopes.positions)).all())


def _walsh_hadamard(tables: np.ndarray) -> np.ndarray:
    """Entry `[scope, a, b, ...]` is the coefficient of `s ** a * s' ** b * ...`."""
    for axis in range(1, tables.ndim):
        down, up = np.moveaxis(tables / 2, axis, 0)
        tables = np.stack([up + down, up - down], axis)
    return tables
