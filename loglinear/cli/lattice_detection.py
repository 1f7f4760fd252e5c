"""Inferring the bonds and boundaries of a lattice from samples with one coupling.

All candidates have the same number of weights, so they are compared by their maximum pseudolikelihood on
one random subset of sites: Csiszár and Talata, "Consistent estimation of the basic neighborhood of Markov
random fields" (2006).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ..domains import Grid

_TRIANGULAR_OFFSETS = [(1, 0), (0, 1), (1, 1)]  # Those of `loglinear sample --lattice triangular`.
_MAX_SITE_COUNT = 2**15
_MAX_LOGIT_COUNT = 2**19  # Sites times labels.
_STRONG_COUPLING = 1.0  # Above it few sites differ from their neighbors, so a subset may miss them.
_RETRY_FACTOR = 32
# Gains in log-pseudolikelihood, in nats.
_MIN_GAIN = 3.0  # To prefer periodic to open boundaries, or a triangular to a square lattice.
_DECISIVE_GAIN = 6.0
_MIXED_BOUNDARY_GAIN = 12.0
_RIDGE = 0.01  # Keeps the optimum finite for frozen samples.
_MAX_NEWTON_STEPS = 100
_TOLERANCE = 1e-3  # In nats.


@dataclass(frozen=True)
class LatticeChoice:
    grid: Grid
    per_bond: bool
    is_lattice_ambiguous: bool
    is_boundary_ambiguous: bool


@dataclass(frozen=True)
class UniformModel:
    """A Potts model with one coupling, fitted to a subset of the sites."""

    grid: Grid
    weights: np.ndarray  # The coupling, then the field of each label.
    score: float  # The log-pseudolikelihood.


def build_grid(shape: tuple[int, ...], periodic: bool | list[bool], is_triangular: bool) -> Grid:
    return Grid(shape, periodic, _TRIANGULAR_OFFSETS if is_triangular else None)


def find_neighbors(grid: Grid, sites: np.ndarray) -> np.ndarray:
    """Positions (direction, site) of the neighbors, or -1: first along each offset, then against each."""
    coordinates = np.array(np.unravel_index(sites, grid.shape))
    lengths = np.array(grid.shape)[:, None]
    is_open = ~np.array(grid.periodic)
    neighbors = []
    for offset in np.concatenate([grid.offsets, np.negative(grid.offsets)]):
        shifted = coordinates + offset[:, None]
        positions = np.ravel_multi_index(tuple(shifted), grid.shape, mode="wrap")
        is_outside = ((shifted < 0) | (shifted >= lengths))[is_open].any(axis=0)
        neighbors.append(np.where(is_outside | (positions == sites), -1, positions))
    return np.array(neighbors)


def detect_uniform_model(
    states: np.ndarray, label_count: int, periodic: bool | None, is_triangular: bool | None
) -> tuple[UniformModel, LatticeChoice]:
    """`states` are label indices (sample, *shape). Arguments that are not None are not inferred."""
    site_count = min(_MAX_SITE_COUNT, _MAX_LOGIT_COUNT // label_count)
    model, choice = _compare_candidates(
        _SubsetFitter(states, label_count, site_count), periodic, is_triangular
    )
    is_ambiguous = choice.is_boundary_ambiguous or choice.is_lattice_ambiguous
    if is_ambiguous and abs(model.weights[0]) > _STRONG_COUPLING and states.size > site_count:
        fitter = _SubsetFitter(states, label_count, _RETRY_FACTOR * site_count)
        return _compare_candidates(fitter, periodic, is_triangular)
    return model, choice


def _compare_candidates(
    fitter: _SubsetFitter, periodic: bool | None, is_triangular: bool | None
) -> tuple[UniformModel, LatticeChoice]:
    shape = fitter.shape
    models = {
        (lattice, boundary): fitter.fit_model(build_grid(shape, boundary, lattice))
        for lattice in ([False, True] if is_triangular is None else [is_triangular])
        for boundary in ([False, True] if periodic is None else [periodic])
    }
    best_score = max(model.score for model in models.values())
    lattice, boundary = next(key for key, model in models.items() if model.score > best_score - _MIN_GAIN)
    plausible = [key for key, model in models.items() if model.score > best_score - _DECISIVE_GAIN]
    is_lattice_ambiguous, is_boundary_ambiguous = (
        len(set(flags)) > 1 for flags in zip(*plausible, strict=True)
    )
    best = models[lattice, boundary]
    for axis in range(len(shape)) if periodic is None and len(shape) > 1 else ():
        flags = list(best.grid.periodic)
        flags[axis] = not boundary
        toggled = fitter.fit_model(build_grid(shape, flags, lattice))
        if toggled.score > best.score + _MIXED_BOUNDARY_GAIN:
            best = toggled
            is_boundary_ambiguous = False
    return best, LatticeChoice(best.grid, False, is_lattice_ambiguous, is_boundary_ambiguous)


class _SubsetFitter:
    def __init__(self, states: np.ndarray, label_count: int, site_count: int) -> None:
        self.shape = states.shape[1:]
        self._states = states.reshape(len(states), -1)
        self._label_count = label_count
        self._samples, sites = np.divmod(_select_sites(states.shape, site_count), self._states.shape[1])
        self._labels = self._states[self._samples, sites]
        self._sites, self._site_indices = np.unique(sites, return_inverse=True)
        self._hashes = np.random.default_rng(0).integers(2**63, size=(2, label_count + 1), dtype=np.uint64)

    def fit_model(self, grid: Grid) -> UniformModel:
        neighbors = find_neighbors(grid, self._sites)[:, self._site_indices]
        neighbor_labels = np.where(neighbors < 0, self._label_count, self._states[self._samples, neighbors])
        # Sites with the same label and the same multiset of neighboring labels contribute equal terms.
        keys = self._hashes[0, self._labels] + self._hashes[1, neighbor_labels].sum(axis=0)
        _, representatives, multiplicities = np.unique(keys, return_index=True, return_counts=True)
        counts = np.sum(neighbor_labels[:, representatives, None] == np.arange(self._label_count), axis=0)
        return UniformModel(
            grid, *_maximize_pseudolikelihood(counts, self._labels[representatives], multiplicities)
        )


def _select_sites(shape: tuple[int, ...], max_count: int) -> np.ndarray:
    """Flat indices into an array (sample, *shape). Half are on a boundary, where the candidates differ."""
    if np.prod(shape) <= max_count:
        return np.arange(np.prod(shape))
    rng = np.random.default_rng(0)
    coordinates = np.array([rng.integers(length, size=max_count) for length in shape])
    moved = np.arange(max_count // 2)
    axes = rng.integers(1, len(shape), size=len(moved))
    coordinates[axes, moved] = rng.choice([0, -1], size=len(moved))
    return np.unique(np.ravel_multi_index(tuple(coordinates), shape, mode="wrap"))


def _maximize_pseudolikelihood(
    counts: np.ndarray, labels: np.ndarray, multiplicities: np.ndarray
) -> tuple[np.ndarray, float]:
    """Damped Newton's method for the coupling and the fields. `counts` (site, label) counts neighbors."""
    observed = (np.arange(len(labels)), labels)

    def evaluate_objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(weights[0] * counts + weights[1:], axis=1)
        objective = multiplicities @ log_probabilities[observed] - _RIDGE * weights @ weights / 2
        return float(objective), np.exp(log_probabilities)

    weights = np.zeros(1 + counts.shape[1])
    statistics = np.r_[
        multiplicities @ counts[observed], np.bincount(labels, multiplicities, counts.shape[1])
    ]
    objective, probabilities = evaluate_objective(weights)
    for _ in range(_MAX_NEWTON_STEPS):
        weighted_counts = probabilities * counts
        means = np.column_stack([weighted_counts.sum(axis=1), probabilities])
        gradient = statistics - multiplicities @ means - _RIDGE * weights
        moments = np.diag(
            np.r_[multiplicities @ (weighted_counts * counts).sum(axis=1), multiplicities @ probabilities]
        )
        moments[0, 1:] = moments[1:, 0] = multiplicities @ weighted_counts
        curvature = moments - (means.T * multiplicities) @ means + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _TOLERANCE:
            break
        while (trial := evaluate_objective(weights + step))[0] < objective:
            step /= 2
        weights = weights + step
        objective, probabilities = trial
    return weights, objective
