"""Recognising a two-label pairwise model, however it was written, as an Ising model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..domains import Bonds, Grid, Labels, Scopes, Sites
from ..domains.grid import Offset, box_shape, box_size, opposite
from .potentials import scope_tables
from .terms import Term

_MAX_OFFSETS = 64
SPREAD = 1e9  # How much larger than the rest an energy may be before rounding in its sums shows.


@dataclass(frozen=True)
class Spins:
    """`E = constant - sum J s s' - sum h s`, where `s` is -1 for a variable's first label, else +1."""

    bonds: list[tuple[Scopes, np.ndarray]]  # Families, with J per scope or one J for all
    field: np.ndarray  # h per variable, or one h for all
    pinned: np.ndarray | None  # Per variable: the only spin that it may take, or 0 if it is free
    constant: float
    largest: float  # The extreme sizes of the nonzero energies that went into J and h
    smallest: float
    has_cancellation: bool  # Whether tables of pairs gave fields, which must cancel their J exactly

    @property
    def is_even(self) -> bool:
        """False if J and h have lost some energies next to a stand-in for infinity."""
        return self.largest / SPREAD <= self.smallest

    def resolves(self, temperature: float) -> bool:
        """Whether what J and h have lost to rounding is of no matter here."""
        return self.largest / SPREAD <= temperature or (self.is_even and not self.has_cancellation)


def all_edges(bonds: Sequence[tuple[Scopes, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The ends (edge, 2) and strength of every bond."""
    ends = np.concatenate([np.empty((0, 2), np.int64), *(scopes.positions for scopes, _ in bonds)])
    return ends, np.concatenate([[], *(np.broadcast_to(each, len(scopes)) for scopes, each in bonds)])


def edge_list(bonds: Sequence[tuple[Scopes, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """`all_edges` without self-loops and bonds of no strength."""
    ends, strengths = all_edges(bonds)
    real = (ends[:, 0] != ends[:, 1]) & (strengths != 0)
    return (ends, strengths) if real.all() else (ends[real], strengths[real])


def as_spins(potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> Spins | None:
    if (labels.sizes != 2).any() or any(potential.scopes.arity > 2 for potential in potentials):
        return None
    size, bonds, field, sizes = labels.domain.size, [], np.zeros(1), [(0.0, np.inf)]
    constant, has_cancellation = 0.0, False
    banned = None if clamped is None else np.stack([clamped == 1, clamped == 0], axis=1)
    for potential in potentials:
        scopes, tables = potential.scopes, scope_tables(potential, labels)
        if (forbidden := tables == np.inf).any():
            if scopes.arity == 2:
                return None
            banned = np.zeros((size, 2), bool) if banned is None else banned
            np.logical_or.at(banned, scopes.positions[:, 0], forbidden)
            tables = np.where(forbidden, 0, tables)
        magnitudes, constant = np.abs(tables), constant + tables.mean() * len(scopes)
        sizes.append((magnitudes.max(), magnitudes.min(where=magnitudes > 0, initial=np.inf)))
        if scopes.arity == 1:
            pulls = [(tables[:, 0] - tables[:, 1]) / 2]
        else:
            # Grouped so that a symmetric table gives fields of exactly zero.
            t00, t01, t10, t11 = tables.reshape(-1, 4).T
            pulls = [((t00 - t11) + (t01 - t10)) / 4, ((t00 - t11) - (t01 - t10)) / 4]
            bonds.append((scopes, ((t01 + t10) - (t00 + t11)) / 4))
        for place, pull in enumerate(pulls):
            if pull.any():
                field = field + _onto_variables(scopes, place, pull, size)
                has_cancellation |= scopes.arity == 2
    if banned is not None and banned.all(axis=1).any():
        return None  # The general path names the variable that has no label left.
    pinned = None if banned is None else banned[:, 0].astype(np.int8) - banned[:, 1]
    largest, smallest = max(pair[0] for pair in sizes), min(pair[1] for pair in sizes)
    return Spins(bonds, _collapsed(field), pinned, constant, largest, smallest, has_cancellation)


def lattice_couplings(
    bonds: Sequence[tuple[Scopes, np.ndarray]], grid: Grid
) -> dict[Offset, np.ndarray] | None:
    """J by offset: one number, or the grid's shape with each bond at its first site.

    None if the bonds are too irregular to be a lattice's.
    """
    couplings: dict[Offset, np.ndarray] = {}
    for scopes, strengths in bonds:
        if isinstance(scopes, Bonds):
            parts = _by_offset(scopes, strengths)
        elif (found := _by_displacement(grid, scopes.positions, strengths)) is not None:
            parts = found
        else:
            return None
        for offset, part in parts:
            if opposite(offset) in couplings:
                offset, part = (
                    opposite(offset),
                    np.roll(part, offset, range(grid.ndim)) if part.ndim else part,
                )
            couplings[offset] = np.asarray(couplings.get(offset, 0) + part)
    for offset, part in list(couplings.items()):
        span = grid.span(offset)
        present = part[span] if part.ndim else part
        if not box_size(span) or not present.any():
            del couplings[offset]
        elif (present == present.flat[0]).all():
            couplings[offset] = np.asarray(present.flat[0])
        else:  # A number that was added to an array also landed where there is no bond.
            couplings[offset] = np.zeros(grid.shape)
            couplings[offset][span] = present
    return couplings if len(couplings) <= _MAX_OFFSETS else None


def _by_offset(bonds: Bonds, strengths: np.ndarray) -> list[tuple[Offset, np.ndarray]]:
    if len(strengths) == 1:
        return [(offset, strengths.reshape(())) for offset in bonds.offsets]
    parts = []
    for offset, start, end in zip(bonds.offsets, bonds.starts, bonds.starts[1:], strict=False):
        span, part = bonds.domain.span(offset), np.zeros(bonds.domain.shape)
        part[span] = strengths[start:end].reshape(box_shape(span))
        parts.append((offset, part))
    return parts


def _by_displacement(
    grid: Grid, ends: np.ndarray, strengths: np.ndarray
) -> list[tuple[Offset, np.ndarray]] | None:
    """Sort listed pairs of sites by the shortest way from the first to the second."""
    lengths = np.array(grid.shape)
    first, second = (np.column_stack(np.unravel_index(end, grid.shape)) for end in ends.T)
    behind = (lengths - 1) // 2
    steps = np.where(grid.periodic, (second - first + behind) % lengths - behind, second - first)
    codes = np.ravel_multi_index(tuple((steps + lengths).T), tuple(2 * lengths))
    _, examples, which = np.unique(codes, return_index=True, return_inverse=True)
    if len(examples) > min(2 * _MAX_OFFSETS, 4 + 4 * len(ends) // grid.size):
        return None
    strengths, parts = np.broadcast_to(strengths, len(ends)), []
    for number, example in enumerate(examples):
        part = np.bincount(ends[which == number, 0], strengths[which == number], grid.size)
        parts.append((tuple(steps[example].tolist()), part.reshape(grid.shape)))
    return parts


def _onto_variables(scopes: Scopes, place: int, values: np.ndarray, size: int) -> np.ndarray:
    if isinstance(scopes, Sites):
        return values
    return np.bincount(scopes.positions[:, place], np.broadcast_to(values, len(scopes)), size)


def _collapsed(values: np.ndarray) -> np.ndarray:
    return values[:1].copy() if (values == values[0]).all() else values
