"""The order that a model tends to when it is cold, and so its order parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..domains import Grid, Labels, Scopes
from ..domains.grid import Offset, box_size
from ..kernels.graphs import satisfy_bonds
from .spins import Spins, edge_list, lattice_couplings
from .terms import Matches, Tables, Term

_CLEAR = 0.34  # Just above the triangular antiferromagnet, which has no order at all.
_LARGE = 1e100  # Stands for infinity in sums.


@dataclass(frozen=True)
class Order:
    name: Literal["uniform", "staggered", "potts"]
    values: np.ndarray  # (label set, label): what a label adds to the magnetization
    flipped: np.ndarray | None  # Per variable: whether it counts upside down in the order parameter
    agreement: float  # From -1 to 1: content minus frustrated bond strength, in the ordered state
    is_partial: bool = False  # Whether the model can also order in ways that its order parameter misses

    @property
    def is_clear(self) -> bool:
        """Whether the ordered state is a good place to start from."""
        return self.agreement > _CLEAR

    @property
    def is_frustrated(self) -> bool:
        return self.agreement < 1 - 1e-9


def find_order(
    potentials: Sequence[Term],
    labels: Labels,
    spins: Spins | None,
    couplings: dict[Offset, np.ndarray] | None,
) -> Order:
    """`spins` and `couplings` are the model's own, if it has them."""
    values = np.array(labels.table if labels.numeric else np.indices(labels.table.shape)[1], np.float64)
    values[labels.sizes == 2] = np.resize([-1.0, 1.0], labels.most)
    pairs = [potential for potential in potentials if potential.scopes.arity == 2]
    domain = labels.domain
    if spins is not None:
        bonds = spins.bonds
    elif not labels.shared:
        return Order("uniform", values, None, float(not pairs))
    else:
        bonds = [(pair.scopes, _reward_for_agreeing(pair, values[0] - values[0].mean())) for pair in pairs]
        if labels.most > 2 and (not labels.numeric or (pairs and all(map(_is_cyclic, pairs)))):
            is_clock = labels.most > 4 and not all(pair.is_potts for pair in pairs)
            attracts = all((rewards >= 0).all() for _, rewards in bonds)
            return Order("potts", values, None, float(attracts), is_clock)
        couplings = lattice_couplings(bonds, domain) if isinstance(domain, Grid) else None
    flipped, agreement, has_rivals = None, 0.0, False
    if isinstance(domain, Grid) and couplings is not None:
        flipped, agreement, has_rivals = _best_wave(domain, couplings)
    if agreement < 1 - 1e-9 and (
        couplings is None or any(each.ndim for each in couplings.values()) or agreement <= _CLEAR
    ):
        flipped, agreement = _gauge(bonds, domain.size) or (flipped, agreement)
    flipped = flipped if agreement > _CLEAR else None
    is_partial = has_rivals and agreement < 1 - 1e-9
    return Order("uniform" if flipped is None else "staggered", values, flipped, agreement, is_partial)


def is_connected(size: int, ends: np.ndarray) -> bool:
    """Whether the variables that have an edge form one piece."""
    parent = np.arange(size)
    satisfy_bonds(ends, np.ones(len(ends)), parent, np.zeros(size, np.uint8))
    roots = (parent == np.arange(size)) & (np.bincount(ends.ravel(), minlength=size) > 0)
    return bool(roots.sum() <= 1)


def _is_cyclic(pair: Term) -> bool:
    """Whether only the difference of the labels counts, modulo their number: Potts and clock models."""
    if not isinstance(pair.values, Tables):
        return False
    bank = np.minimum(pair.values.bank, _LARGE)
    return np.allclose(
        bank,
        np.roll(bank, 1, (1, 2)),
        rtol=1e-12,
        atol=1e-12 * np.abs(bank).max(where=bank < _LARGE, initial=0),
    )


def _reward_for_agreeing(pair: Term, centred: np.ndarray) -> np.ndarray:
    """How much each scope's table favours a large product of the two centred label values."""
    if isinstance(pair.values, Matches):
        rewards = -centred[pair.values.pattern].prod(axis=1)
    else:
        assert isinstance(pair.values, Tables)
        rewards = -(np.minimum(pair.values.bank, _LARGE) @ centred @ centred)[pair.values.which]
    return rewards * np.clip(pair.multiplier, -_LARGE, _LARGE)


def _best_wave(grid: Grid, couplings: dict[Offset, np.ndarray]) -> tuple[np.ndarray | None, float, bool]:
    """The best pattern that alternates along some axes, its agreement, and whether another is as good."""
    if not couplings:
        return None, 1.0, False
    strength = sum(
        np.abs(each).sum() if each.ndim else abs(each) * box_size(grid.span(v))
        for v, each in couplings.items()
    )
    axes = np.flatnonzero(np.array(grid.shape) > 1)[:12]
    waves = np.indices((2,) * len(axes)).reshape(len(axes), -1).T
    agreements = np.zeros(len(waves))
    for offset, coupling in couplings.items():
        for box, jump in grid.shifts(
            offset
        ):  # Across the seam of an odd axis, the pattern does not alternate.
            corner = tuple(axis.start for axis in box)
            steps = np.subtract(grid.variable(grid.position(corner) + jump), corner)
            share = (coupling[box].sum() if coupling.ndim else coupling * box_size(box)) / strength
            agreements += (-1.0) ** (waves @ steps[axes]) * share
    wave, has_rivals = waves[agreements.argmax()], bool(np.sum(agreements > agreements.max() - 1e-9) > 1)
    if not wave.any():
        return None, float(agreements.max()), has_rivals
    flipped = np.zeros(grid.shape, bool)
    for axis in axes[wave == 1]:
        flipped[(slice(None),) * axis + (slice(1, None, 2),)] ^= True
    return flipped.ravel(), float(agreements.max()), has_rivals


def _gauge(bonds: Sequence[tuple[Scopes, np.ndarray]], size: int) -> tuple[np.ndarray | None, float] | None:
    """The pattern that contents every bond, if there is one."""
    flipped = np.zeros(size, np.uint8)
    if not satisfy_bonds(*edge_list(bonds), np.arange(size), flipped):
        return None
    return (flipped.view(bool) if flipped.any() else None), 1.0
