"""Recognising an Ising or Potts model, with any fields, for the cluster kernels."""

from collections.abc import Sequence

import numpy as np

from ..domains import Grid, Labels, Scopes
from ..kernels.bonds import Bonds
from ..runtime.checks import read_only
from .diagonals import diagonals, mask_words
from .pairwise import site_costs
from .spins import Spins, all_edges, lattice_couplings
from .terms import Term

MAX_LABELS = 256


def spin_bonds(spins: Spins, labels: Labels, flipped: np.ndarray | None) -> Bonds:
    """A content bond has energy `-|J|`, and a broken one `2 |J|` more."""
    costs = np.column_stack([spins.field, -spins.field])
    if spins.pinned is not None:
        costs = np.where(spins.pinned[:, None] == (1, -1), np.inf, costs)
    constant = spins.constant - sum(np.abs(each).mean() * len(scopes) for scopes, each in spins.bonds)
    return _bonds([(scopes, 2 * each) for scopes, each in spins.bonds], costs, constant, labels, flipped)


def potts_bonds(potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> Bonds | None:
    """None unless every interaction is a finite, attractive Potts bond."""
    if not labels.shared or labels.most > MAX_LABELS:
        return None
    families, constant = [], 0.0
    for pair in (each for each in potentials if each.scopes.arity > 1):
        if not pair.is_potts or pair.may_forbid:
            return None
        tables = pair.tables(labels)
        equal, unequal = (tables.bank[tables.which, 0, label] * pair.multiplier for label in (0, 1))
        if (unequal < equal).any():
            return None
        families.append((pair.scopes, unequal - equal))
        constant += equal.mean() * len(pair.scopes)
    costs = site_costs([each for each in potentials if each.scopes.arity == 1], labels, clamped)
    return _bonds(families, costs, constant, labels, None)


def edge_strengths(bonds: Bonds) -> tuple[np.ndarray, np.ndarray]:
    """The ends and strength of every bond, whether it is listed or on a diagonal."""
    ends, strengths = [bonds.ends.astype(np.int64)], [bonds.strengths]
    for jump, mask, strength in zip(bonds.jumps[:, 0], bonds.masks, bonds.diagonal_strengths, strict=True):
        sites = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
        ends.append(np.column_stack([sites, sites + jump]))
        strengths.append(np.full(len(sites), strength))
    return np.concatenate(ends), np.concatenate(strengths)


def _bonds(
    families: list[tuple[Scopes, np.ndarray]],
    costs: np.ndarray,
    constant: float,
    labels: Labels,
    flipped: np.ndarray | None,
) -> Bonds:
    domain, words, rows = labels.domain, mask_words(labels.domain.size), []
    # Bonds of opposite signs would partly cancel when merged by offset, and change the constant.
    one_sign = all((each >= 0).all() for _, each in families) or (
        len(families) == 1 and (families[0][1] <= 0).all()
    )
    if isinstance(domain, Grid) and one_sign and not any(map(_has_loop, families)):
        by_offset = lattice_couplings(families, domain)
        if by_offset is not None and not any(each.ndim for each in by_offset.values()):
            rows = [
                (each, float(strength))
                for offset, strength in by_offset.items()
                for each in diagonals(domain, offset)
            ]
            rows.sort(key=lambda row: (row[0].jump, -row[0].bonds))
            families = []
    ends, strengths = all_edges(families)
    signs = np.zeros((2, 64 * words), bool)
    signs[0, : domain.size], signs[1, : domain.size] = True, False if flipped is None else flipped
    return Bonds(
        size=domain.size,
        jumps=np.array([(each.jump, *each.words) for each, _ in rows], np.int64).reshape(-1, 3),
        masks=np.array([each.mask for each, _ in rows], np.uint64).reshape(-1, words),
        diagonal_strengths=np.array([strength for _, strength in rows], np.float64),
        ends=ends.astype(np.uint32),
        strengths=strengths,
        costs=read_only(np.ascontiguousarray(costs)),
        has_costs=bool((costs != costs[:, :1]).any()),
        constant=float(constant),
        signs=np.packbits(signs, axis=1, bitorder="little").view("<u8"),
    )


def _has_loop(family: tuple[Scopes, np.ndarray]) -> bool:
    runs = family[0].runs
    return bool((runs[:, 2] == runs[:, 3]).any())
