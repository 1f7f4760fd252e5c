"""What the structure of a model says about its modes, before any chain runs."""

from collections import defaultdict
from functools import partial

import numpy as np
lazy from scipy import ndimage

from ..domains import Bonds, Grid, Sites
from .lowered import Lowered
from .scales import compute_energy_ranges
from .symmetry import find_label_symmetry
from .terms import Tables, Term

_MAX_INFLUENCE = 0.9  # Dobrushin's condition asks for less than 1; the margin bounds the mixing time.
_MAX_CHAIN_INFLUENCE = 0.98
_MIN_ASPECT_LIMIT = 1.5
_MAX_ANISOTROPY = 4  # Beyond it, weakly coupled layers reverse independently.
_MAX_CONTINUOUS_POTTS_LABELS = 4  # In two dimensions (Baxter, 1973).
_MAX_DEFECT_FRACTION = 0.05
_MAX_DEFECT_CLUSTER_SIZE = 8  # A larger one may be a seam that cuts a domain off.
_TIGHT_RANGE = 5.0  # Over T. A factor whose energies span more makes single-site updates slow.


def needs_mixing_test(lowered: Lowered, temperature: float) -> bool:
    """Whether the model may have modes besides the symmetric images of one phase."""
    return not is_ordinary_ferromagnet(lowered) and not is_weakly_coupled(lowered, temperature)


def is_weakly_coupled(lowered: Lowered, temperature: float) -> bool:
    """Whether Dobrushin's (1968) condition proves that single-site updates mix rapidly."""
    if lowered.is_entangled:
        return False
    influence = lowered.keep("influence", partial(_bound_influence, lowered)) / temperature
    if _is_zero_field_chain(lowered):  # The influence of both neighbors together is the tanh of this bound.
        return bool(np.tanh(influence) <= _MAX_CHAIN_INFLUENCE)
    return influence <= _MAX_INFLUENCE


def is_ordinary_ferromagnet(lowered: Lowered) -> bool:
    """Whether this is a uniform lattice model whose only modes are the symmetric images of one phase.

    These are unfrustrated Ising models, with a uniform field if they are ferromagnetic, and the
    two-dimensional Potts and clock models that have no first-order transition.
    """
    return lowered.keep("ordinary ferromagnet", partial(_is_ordinary_ferromagnet, lowered))


def find_lattice_defects(lowered: Lowered) -> np.ndarray | None:
    """The positions where an otherwise translation-invariant lattice with an ordered state is irregular.

    None if the model is not such a lattice. On one that is, a mode is a pure phase: a state with several
    domains has negligible weight.
    """
    return lowered.keep("lattice defects", partial(_find_lattice_defects, lowered))


def find_tight_scopes(lowered: Lowered, temperature: float) -> list[np.ndarray]:
    """For each interaction, the positions (scope, member) of its hard constraints and tight factors."""
    scope_arrays = []
    for term in lowered.potentials:
        if term.scopes.arity == 1:
            continue
        is_tight = np.isinf(term.multiplier) | (compute_energy_ranges(term)[0] > _TIGHT_RANGE * temperature)
        if isinstance(term.values, Tables):
            entries = term.values.bank.reshape(len(term.values.bank), -1)
            is_tight = is_tight | np.isinf(entries).any(axis=1)[term.values.which]
        scope_arrays.append(term.scopes.positions[np.broadcast_to(is_tight, len(term.scopes))])
    return scope_arrays


def find_tight_variables(lowered: Lowered, temperature: float) -> np.ndarray:
    """The positions of the variables in `find_tight_scopes`. At infinite T, those in hard constraints."""
    is_tight = np.zeros(lowered.domain.size, bool)
    for scopes in find_tight_scopes(lowered, temperature):
        is_tight[scopes] = True
    return np.flatnonzero(is_tight)


def _bound_influence(lowered: Lowered) -> float:
    """T times an upper bound on the total influence of a variable's neighbors on its conditional."""
    influence = np.zeros(lowered.domain.size)
    for term in lowered.potentials:
        arity = term.scopes.arity
        if arity > 1:
            ranges = np.broadcast_to(compute_energy_ranges(term)[0], len(term.scopes))
            for positions in term.scopes.positions.T:
                influence += np.bincount(positions, ranges * (arity - 1) / 2, len(influence))
    return float(influence.max())


def _is_zero_field_chain(lowered: Lowered) -> bool:
    """Whether this is an Ising model on a line or ring, with no field."""
    return (
        lowered.couplings is not None
        and len(lowered.couplings) == 1
        and not find_label_symmetry(lowered).is_trivial
    )


def _get_axis_lengths(lowered: Lowered) -> list[int]:
    return sorted(length for length in lowered.domain.shape if length > 1)


def _is_compact_lattice(lowered: Lowered) -> bool:
    lengths = _get_axis_lengths(lowered)
    if not isinstance(lowered.domain, Grid) or len(lengths) < 2:
        return False
    # The longer and narrower a strip, the more weight its domain walls have.
    width = lengths[-2]
    return lengths[-1] <= width * max(_MIN_ASPECT_LIMIT, width / 2)


def _is_isotropic(lowered: Lowered) -> bool:
    """Whether the typical nearest-neighbor bond along each axis is comparable to the strongest bond."""
    strengths: defaultdict[tuple[int, ...], float] = defaultdict(float)
    if lowered.couplings is not None:
        for offset, coupling in lowered.couplings.items():
            strengths[offset] = float(np.median(np.abs(coupling)))
    else:
        for term in lowered.potentials:
            for offset in term.scopes.offsets if isinstance(term.scopes, Bonds) else ():
                strengths[offset] += float(np.median(compute_energy_ranges(term)[0]))
    shape = lowered.domain.shape
    unit_vectors = np.eye(len(shape), dtype=int)[np.array(shape) > 1]
    weakest = min(
        strengths[tuple(unit.tolist())] + strengths[tuple((-unit).tolist())] for unit in unit_vectors
    )
    return weakest > 0 and _MAX_ANISOTROPY * weakest >= max(strengths.values())


def _is_ordinary_ferromagnet(lowered: Lowered) -> bool:
    if not _is_compact_lattice(lowered) or lowered.clamped is not None or lowered.is_entangled:
        return False
    is_uniform = _is_uniform_potts_or_clock(lowered) if lowered.spins is None else _is_uniform_ising(lowered)
    return is_uniform and not lowered.is_frustrated and _is_isotropic(lowered)


def _is_uniform_ising(lowered: Lowered) -> bool:
    spins = lowered.spins
    couplings = lowered.couplings
    assert spins is not None
    if not couplings or any(coupling.ndim for coupling in couplings.values()):
        return False
    if len(spins.field) > 1 or spins.pinned is not None or not spins.is_even:
        return False
    return not spins.field.any() or lowered.order.flipped is None


def _is_uniform_potts_or_clock(lowered: Lowered) -> bool:
    if len(lowered.potentials) != 1 or len(_get_axis_lengths(lowered)) != 2:
        return False
    (term,) = lowered.potentials
    if not isinstance(term.scopes, Bonds) or np.abs(term.scopes.offsets).max() > 1:
        return False
    if not find_label_symmetry(lowered).has_shifts or len(term.multiplier) > 1:
        return False
    tables = term.tables(lowered.labels).bank
    if len(tables) > 1:
        return False
    if term.is_potts:
        return lowered.labels.most <= _MAX_CONTINUOUS_POTTS_LABELS
    energies = tables[0, 0] - tables[0, 0].mean()
    cosines = np.cos(2 * np.pi * np.arange(len(energies)) / len(energies))
    return bool(np.allclose(energies, energies[0] * cosines, rtol=0, atol=1e-9 * abs(energies[0])))


def _find_lattice_defects(lowered: Lowered) -> np.ndarray | None:
    if not _is_compact_lattice(lowered) or not lowered.order.is_clear or not lowered.labels.shared:
        return None
    max_defect_count = _MAX_DEFECT_FRACTION * lowered.domain.size
    is_defect = np.zeros(lowered.domain.size, bool) if lowered.clamped is None else lowered.clamped >= 0
    for term in lowered.potentials:
        if not _is_lattice_family(lowered, term):
            is_defect[term.scopes.positions] = True
        elif len(term.multiplier) > 1:
            is_defect[term.scopes.positions[term.multiplier != np.median(term.multiplier)]] = True
    if np.count_nonzero(is_defect) > max_defect_count or not _is_isotropic(lowered):
        return None
    if (
        is_defect.any()
        and _measure_largest_cluster(is_defect.reshape(lowered.domain.shape)) > _MAX_DEFECT_CLUSTER_SIZE
    ):
        return None
    return np.flatnonzero(is_defect)


def _measure_largest_cluster(mask: np.ndarray) -> int:
    cluster_indices, _ = ndimage.label(mask)
    return int(np.bincount(cluster_indices[mask]).max())


def _is_lattice_family(lowered: Lowered, term: Term) -> bool:
    """Whether `term` has one table, on every site or on every bond along some offsets."""
    if not isinstance(term.values, Tables) or len(term.values.bank) > 1:
        return False
    if isinstance(term.scopes, Bonds | Sites):
        return True
    is_listed_lattice = lowered.couplings is not None and term.scopes.arity == 2
    return is_listed_lattice and len(term.scopes) >= lowered.domain.size / 2
