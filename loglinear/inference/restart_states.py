"""Overdispersed states, as label indices, from which to restart belief propagation or mean field."""

import sys
from collections.abc import Iterator

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ..sampling.starts import default_start
from ..structure.lowered import Lowered

# The number of restarts is `_RESTART_BUDGET` over variables times labels, within these limits.
_RESTART_BUDGET = 2**14
_MIN_RESTARTS = 2
_MAX_RESTARTS = 24
_MAX_ORDERED_CANDIDATES = 256
_MAX_TIED_RESTARTS = 32  # Ordered states of equal energy are all tried, so that a mixture keeps the symmetry.
_MAX_TIED_ENTRIES = 2**25  # Of the probabilities of all their fixed points.
_BLOCKS_PER_RESTART = 16  # Block flips whose energy is evaluated, for each that is restarted from.
_MIN_MEAN_TOP_PROBABILITY = 0.6
_RELATIVE_TIE = 1e-9


def build_runner_up_state(lowered: Lowered, probabilities: np.ndarray) -> np.ndarray | None:
    """For a large model: each variable's second most probable label, which tests all regions in one restart.

    None for a small model, and if the probabilities are too flat to rank the labels.
    """
    if _count_restarts(lowered) > _MIN_RESTARTS:
        return None
    indices = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    if probabilities[indices].mean() < _MIN_MEAN_TOP_PROBABILITY:
        return None
    remaining = probabilities.copy()
    remaining[indices] = -1
    return _apply_evidence(lowered, np.minimum(remaining.argmax(axis=1), lowered.labels.counts - 1))


def generate_restart_states(
    lowered: Lowered, needs_feasible: bool, max_energy: float
) -> Iterator[np.ndarray]:
    """The ordered states of lowest energy, up to `max_energy`, and then for a small model random states."""
    count = _count_restarts(lowered)
    ordered_count = max(count // 2, _MIN_RESTARTS)
    labels = _select_ordered_labels(
        lowered, ordered_count, sys.float_info.max if needs_feasible else max_energy
    )
    for label in labels:
        yield _build_ordered_state(lowered, label)
    random_count = count - min(len(labels), ordered_count) if max_energy == np.inf else 0
    rng = np.random.default_rng(0)
    if needs_feasible and random_count:
        yield from default_start(lowered, random_count, rng, scattered=True)
        return
    label_counts = lowered.labels.counts
    for _ in range(random_count // 2):
        state = rng.integers(label_counts)
        yield _apply_evidence(lowered, state)
        yield _apply_evidence(lowered, label_counts - 1 - state)  # The global flip of two labels.


def generate_block_flips(lowered: Lowered, states: np.ndarray, needs_feasible: bool) -> Iterator[np.ndarray]:
    """`states[0]` with one block taken from another row of `states`; those of lowest energy.

    A block is a connected set of variables that differ from `states[0]` in the same rows.
    """
    count = _count_restarts(lowered) // 2
    differs = states != states[0]
    blocks = _find_blocks(lowered, differs)
    _, first_indices, sizes = np.unique(blocks, return_index=True, return_counts=True)
    candidates = first_indices[np.argsort(sizes, kind="stable")]
    candidates = candidates[differs[:, candidates].any(axis=0)][: _BLOCKS_PER_RESTART * count]

    def flip_block(variable: int) -> np.ndarray:
        return np.where(blocks == blocks[variable], states[differs[:, variable].argmax()], states[0])

    energies = np.array([lowered.energy(flip_block(variable)[None])[0] for variable in candidates])
    for index in np.argsort(energies, kind="stable")[:count]:
        state = flip_block(candidates[index])
        is_new = (states != state).any(axis=1).all()
        if is_new and (energies[index] < np.inf or not needs_feasible):
            yield state


def _count_restarts(lowered: Lowered) -> int:
    count = _RESTART_BUDGET // (lowered.domain.size * lowered.labels.most)
    return min(max(count, _MIN_RESTARTS), _MAX_RESTARTS)


def _select_ordered_labels(lowered: Lowered, count: int, max_energy: float) -> list[int]:
    label_count = lowered.labels.most
    labels = np.linspace(0, label_count - 1, min(label_count, _MAX_ORDERED_CANDIDATES)).round().astype(int)
    energies = np.array([lowered.energy(_build_ordered_state(lowered, label)[None])[0] for label in labels])
    order = np.argsort(energies, kind="stable")
    order = order[energies[order] <= max_energy]
    if energies.min() < np.inf:
        tie_count = np.count_nonzero(np.isclose(energies, energies.min(), rtol=_RELATIVE_TIE, atol=0))
        max_tie_count = min(_MAX_TIED_RESTARTS, _MAX_TIED_ENTRIES // (lowered.domain.size * label_count))
        count = max(count, min(int(tie_count), max_tie_count))
    return labels[order[:count]].tolist()


def _build_ordered_state(lowered: Lowered, label: int) -> np.ndarray:
    """`label` everywhere, mirrored on one sublattice if the model's order is staggered."""
    last_labels = lowered.labels.counts - 1
    state = np.minimum(label, last_labels)
    flipped = lowered.order.flipped
    return _apply_evidence(
        lowered, state if flipped is None else np.where(flipped, last_labels - state, state)
    )


def _apply_evidence(lowered: Lowered, state: np.ndarray) -> np.ndarray:
    return state if lowered.clamped is None else np.where(lowered.clamped < 0, state, lowered.clamped)


def _find_blocks(lowered: Lowered, differs: np.ndarray) -> np.ndarray:
    """Per variable: its connected component, among the variables with the same column of `differs`."""
    edges = [np.empty((2, 0), np.int64)]
    for potential in lowered.potentials:
        columns = potential.scopes.positions.T
        for axis in range(1, len(columns)):
            ends = columns[axis - 1 : axis + 1]
            edges.append(ends[:, (differs[:, ends[0]] == differs[:, ends[1]]).all(axis=0)])
    first, second = np.concatenate(edges, axis=1)
    adjacency = coo_array((np.ones(len(first)), (first, second)), (lowered.domain.size,) * 2)
    return connected_components(adjacency, directed=False)[1]
