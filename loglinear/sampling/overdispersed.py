"""Overdispersed initial states: between them, they lie in every mode that can be found cheaply."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..domains import Grid
from ..exact import JunctionTree
from ..exact.tractability import has_small_junction_tree
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.modes import find_lattice_defects, find_tight_variables, is_ordinary_ferromagnet
from ..structure.symmetry import LabelGroup, find_interaction_symmetry, find_label_symmetry
from ..structure.terms import Matches, Tables
from .choosing import cluster_bonds, make_chains
from .starts import default_start, random_start

NEGLIGIBLE_LOG_WEIGHT = 7.0  # A mode whose weight is below exp(-this) of another's may be ignored.
_MAX_CANDIDATE_COUNT = 256
_MAX_CANDIDATE_LABELS = 2**23  # In all candidates together.
_MAX_EXACT_SIZE = 1024  # Variables.
_CLUSTER_CHAIN_COUNT = 2
_CLUSTER_BURN_IN = 24
_CLUSTER_DRAW_COUNT = 32
_MIN_UNIFORM_LABELS = 16
_MAX_SUBLATTICE_LABELS = 4
_MAX_SUBLATTICE_AXES = 3


class Origin(IntEnum):
    """Where an initial state comes from. It decides when a chain that stays apart may be ignored."""

    REQUIRED = 0  # A draw from the model, or a state under test: never.
    ORDERED = 1  # If its phase has negligible weight.
    RANDOM = 2  # On a regular lattice only: also if it consists of several domains.


@dataclass(frozen=True)
class Starts:
    states: np.ndarray  # Feasible label indices (chain, variable).
    origins: np.ndarray  # (chain,)

    @classmethod
    def from_states(cls, states: np.ndarray, origin: Origin = Origin.REQUIRED) -> Starts:
        return cls(states, np.full(len(states), origin))

    def __add__(self, other: Starts) -> Starts:
        return Starts(np.concatenate([self.states, other.states]), np.r_[self.origins, other.origins])


def draw_overdispersed_starts(
    lowered: Lowered,
    temperature: float,
    count: int,
    symmetry: LabelGroup,
    rng: np.random.Generator,
    workers: Workers,
) -> Starts:
    """Draw at most `count` initial states. States that `symmetry` relates count as the same mode."""
    if is_ordinary_ferromagnet(lowered):
        return Starts.from_states(_build_ferromagnet_phases(lowered, temperature, rng))
    if supports_exact_starts(lowered, temperature):
        candidates = _draw_exact_states(lowered, temperature, count, rng, workers)
    elif find_lattice_defects(lowered) is None and _supports_cluster_draws(lowered, temperature):
        candidates = _draw_cluster_states(lowered, temperature, rng, workers)
    else:
        return _draw_ordered_and_random_starts(lowered, count, rng)
    aligned = symmetry.relabel_states(candidates, symmetry.find_alignments(candidates, candidates[0]))
    rows = select_distant_rows(aligned, count)
    if len(tight := find_tight_variables(lowered, temperature)):
        # Thermal noise elsewhere would hide a difference in these few variables.
        rows = list(dict.fromkeys(select_distant_rows(aligned[:, tight], count // 2) + rows))[:count]
    return Starts.from_states(candidates[rows])


def select_distant_rows(rows: np.ndarray, count: int) -> list[int]:
    """Farthest-first traversal from row 0 (Gonzalez, 1985), by Hamming distance or for floats L1 distance."""
    selected = [0]
    distances = np.full(len(rows), np.inf)
    for _ in range(min(count, len(rows)) - 1):
        latest = rows[selected[-1]]
        differences = np.abs(rows - latest) if rows.dtype.kind == "f" else rows != latest
        distances = np.minimum(distances, differences.sum(axis=1))
        distances[selected[-1]] = -1
        selected.append(int(distances.argmax()))
    return selected


def build_extremal_states(lowered: Lowered) -> np.ndarray:
    """The two states of an unfrustrated Ising model that satisfy every bond between free spins."""
    assert lowered.spins is not None
    flipped = lowered.order.flipped
    pinned = lowered.spins.pinned
    pattern = np.zeros(lowered.domain.size, bool) if flipped is None else flipped
    states = np.stack([pattern, ~pattern])
    if pinned is not None:
        states = np.where(pinned == 0, states, pinned > 0)
    return states.astype(np.uint8)


def supports_exact_starts(lowered: Lowered, temperature: float) -> bool:
    """In a large model, exact draws are only worth their cost if tight factors may hide modes."""
    if lowered.domain.size > _MAX_EXACT_SIZE and not len(find_tight_variables(lowered, temperature)):
        return False
    return has_small_junction_tree(lowered, temperature)


def _build_ferromagnet_phases(lowered: Lowered, temperature: float, rng: np.random.Generator) -> np.ndarray:
    """The ordered state, and its image unless a field makes the image's weight negligible."""
    ordered = default_start(lowered, 1, rng)
    image = find_interaction_symmetry(lowered).relabel_states(ordered, np.ones(1, np.int64))
    energy_difference = lowered.energy(image)[0] - lowered.energy(ordered)[0]
    # Thermal excitations reduce the magnetization, and with it the difference, by up to about a half.
    is_negligible = energy_difference > 2 * NEGLIGIBLE_LOG_WEIGHT * temperature
    return np.concatenate([ordered, ordered if is_negligible else image])


def _draw_exact_states(
    lowered: Lowered, temperature: float, min_count: int, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    size = lowered.domain.size
    count = max(min_count, min(_MAX_CANDIDATE_COUNT, _MAX_CANDIDATE_LABELS // size // 4))
    return JunctionTree(lowered, Watch(workers), temperature).draw(rng.random((count, size)))


def _supports_cluster_draws(lowered: Lowered, temperature: float) -> bool:
    """Swendsen-Wang reaches each phase of an unfrustrated model quickly, unless fields pin the clusters."""
    if lowered.is_frustrated or cluster_bonds(lowered, temperature) is None:
        return False
    if lowered.spins is None:
        return find_label_symmetry(lowered).has_shifts
    fields = (
        lowered.spins.field
        if lowered.spins.pinned is None
        else np.r_[lowered.spins.field, lowered.spins.pinned]
    )
    return not fields.any() or (lowered.order.flipped is None and not fields.min() < 0 < fields.max())


def _draw_cluster_states(
    lowered: Lowered, temperature: float, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """One chain starts ordered and one at random, which keeps both phases of a first-order transition."""
    start = np.concatenate([default_start(lowered, 1, rng), random_start(lowered, 1, rng)])
    temperatures = np.full(_CLUSTER_CHAIN_COUNT, temperature)
    chains = make_chains(lowered, "swendsen-wang", start, temperatures, rng, workers)
    for _ in chains.run(_CLUSTER_BURN_IN, workers):
        pass
    draw_count = int(np.clip(_MAX_CANDIDATE_LABELS // start.size, 2, _CLUSTER_DRAW_COUNT))
    draws = np.concatenate(
        [chains.indices(history) for _, history in chains.run(draw_count, workers, 1)], axis=1
    )
    return draws.reshape(-1, lowered.domain.size)


def _draw_ordered_and_random_starts(lowered: Lowered, count: int, rng: np.random.Generator) -> Starts:
    random_states = _draw_antithetic_states(lowered, count - 1, rng)
    max_energy = lowered.energy(random_states).mean()
    ordered = _select_ordered_states(lowered, count // 2, max_energy, rng)
    random_states = random_states[: count - len(ordered)]
    starts = Starts.from_states(ordered, Origin.ORDERED)
    defects = find_lattice_defects(lowered)
    if defects is not None and len(defects):
        # A random state may be ignored for its domains, so the defects also vary within the ordered phase.
        perturbed = np.repeat(ordered[:1], len(random_states), axis=0)
        perturbed[:, defects] = random_states[:, defects]
        starts += Starts.from_states(perturbed[lowered.energy(perturbed) < np.inf])
        random_states = random_states[:2]
    return starts + Starts.from_states(random_states, Origin.RANDOM)


def _draw_antithetic_states(lowered: Lowered, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random states in pairs that differ in every label, so that a pair falls on both sides of a barrier."""
    states = random_start(lowered, count, rng)
    if lowered.labels.shared:
        images = (states[:-1:2].astype(np.int32) + lowered.labels.most // 2) % lowered.labels.most
        if lowered.clamped is not None:
            images = np.where(lowered.clamped < 0, images, lowered.clamped)
        images = images.astype(states.dtype)
        is_feasible = lowered.energy(images) < np.inf
        states[1::2][is_feasible] = images[is_feasible]
    return states


def _select_ordered_states(
    lowered: Lowered, count: int, max_energy: float, rng: np.random.Generator
) -> np.ndarray:
    """The ordered states of least energy. Each energy gets one state before any gets a second."""
    ranked: list[tuple[int, float, np.ndarray]] = []
    for index, state in enumerate(_generate_ordered_states(lowered, rng)):
        if lowered.clamped is not None:
            state = np.where(lowered.clamped < 0, state, lowered.clamped)
        state = state.astype(lowered.labels.index_dtype)
        energy = lowered.energy(state[None])[0]
        if index and not energy < max_energy:
            continue
        degenerate = [
            other for _, other_energy, other in ranked if np.isclose(other_energy, energy, 1e-12, 0)
        ]
        if not any(np.array_equal(other, state) for other in degenerate):
            ranked = sorted([*ranked, (len(degenerate), energy, state)], key=lambda entry: entry[:2])[:count]
    return np.array([state for _, _, state in ranked])


def _generate_ordered_states(lowered: Lowered, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The first is feasible; the others need not be."""
    best = default_start(lowered, 1, rng)[0]
    yield best
    yield _impose_best_patterns(lowered, best)
    labels = lowered.labels
    if isinstance(lowered.domain, Grid) and labels.shared and lowered.is_frustrated:
        yield from _generate_sublattice_states(lowered.domain, min(labels.most, _MAX_SUBLATTICE_LABELS))
    group = find_interaction_symmetry(lowered)
    if not group.is_trivial:
        yield group.relabel_states(best, np.ones((), np.int64))
    label_count = min(
        labels.most, max(_MIN_UNIFORM_LABELS, _MAX_CANDIDATE_LABELS // lowered.domain.size // 8)
    )
    for label in np.linspace(0, labels.most - 1, min(label_count, _MAX_CANDIDATE_COUNT)).round():
        yield np.minimum(label, labels.counts - 1)


def _generate_sublattice_states(grid: Grid, label_count: int) -> Iterator[np.ndarray]:
    """Two labels that alternate along some axes: stripes and checkerboards."""
    coordinates = [axis for axis in np.indices(grid.shape, sparse=True) if axis.size > 1][
        :_MAX_SUBLATTICE_AXES
    ]
    for first, second in itertools.permutations(range(label_count), 2):
        for axis_count in range(1, len(coordinates) + 1):
            for axes in itertools.combinations(coordinates, axis_count):
                yield np.broadcast_to(np.where(sum(axes) % 2, second, first), grid.shape).ravel()


def _impose_best_patterns(lowered: Lowered, state: np.ndarray) -> np.ndarray:
    """Give each higher-order factor its best entry, whose basin may be too narrow for a chain to find."""
    state = state.copy()
    for term in lowered.potentials:
        if term.scopes.arity < 3 or not lowered.labels.shared:
            continue
        positions = term.scopes.positions
        multipliers = np.broadcast_to(term.multiplier, len(positions))
        if isinstance(term.values, Matches):
            patterns = np.broadcast_to(term.values.pattern, positions.shape)
            state[positions[multipliers < 0]] = patterns[multipliers < 0]
        elif isinstance(term.values, Tables):
            entries = term.values.bank.reshape(len(term.values.bank), -1)
            table_indices = term.values.which
            best = np.where(
                multipliers > 0, entries.argmin(axis=1)[table_indices], entries.argmax(axis=1)[table_indices]
            )
            state[positions] = np.column_stack(np.unravel_index(best, term.values.bank.shape[1:]))
    return state
