"""Markov chains that start at the data, mostly, and follow the weights as they change."""

import math
from collections.abc import Sequence

import numpy as np

from ..kernels.totals import STATES
from ..runtime.memory import require_memory
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..sampling.choosing import cluster_bonds, make_chains
from ..sampling.overdispersed import draw_overdispersed_starts
from ..structure.lowered import Lowered
from ..structure.modes import is_ordinary_ferromagnet, is_weakly_coupled
from ..structure.potentials import weigh
from ..structure.symmetry import LabelGroup
from .examples import Example
from .mixing import MIN_ENERGY_SPREAD, find_unmixed_features

_FEWEST_CHAINS, _MOST_CHAINS = 4, 2**14
_LABELS_PER_STEP = 2**22  # Chains times variables times labels
_SCOPES_PER_STEP = 2**27  # Chains times scopes
_MOST_ROWS, _MOST_VALUES = 1024, 2**20  # Of features, for their covariance
_MIN_PROBE_CHAINS = 12  # Over all the examples.
_MAX_PROBE_CHAINS = 256
_MAX_PROBE_VALUES = 2**20  # Chains times scopes
_PROBE_BURN_IN_STEPS = 8
_PROBE_STEPS = 24
_SWEEPS_PER_CLUSTER_SWEEP = 8


class _Unmeasured(Lowered):
    """Chains begin by working out their energies. That costs many sweeps, and here nobody reads them."""

    def energy(self, indices: np.ndarray) -> np.ndarray:
        return np.zeros(len(indices))


class Fantasies:
    _sums: np.ndarray
    _squares: np.ndarray
    _steps: int

    def __init__(
        self,
        examples: Sequence[Example],
        start: np.ndarray,
        chains: int | None,
        sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        """`chains` is for each example."""
        self.sweeps, self._examples, self._rng = sweeps, examples, rng
        counts = [chains or _default_chains(example, len(examples)) for example in examples]
        weights = len(examples[0].model.weights)
        self._rows = max(_FEWEST_CHAINS, min(_MOST_ROWS, max(32, _MOST_VALUES // weights)) // len(examples))
        sites = int(np.dot(counts, [example.model.domain.size for example in examples]))
        require_memory(
            8 * sites + 64 * weights * self._rows * len(examples),
            "these chains",
            "use fewer, or pseudolikelihood",
        )
        self._states = []
        for example, count in zip(examples, counts, strict=True):
            states = example.states[np.resize(rng.permutation(len(example.states)), count)]
            # Some start elsewhere, or all might stay in the data's basin and agree with each other.
            overdispersed_count = max(2, min(count, self._rows) // 4)
            lowered = example.model.with_weights(start).lowered
            states[:overdispersed_count] = self._draw_starts(lowered, overdispersed_count, workers)
            self._states.append(states)
        self._forget()

    def draw(self, weights: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
        """Advance the chains, and return an estimate of `E[F]` summed over the data, and *rows*.

        `rows.T @ rows` estimates the covariance of that sum.
        """
        expected, rows = np.zeros(len(weights)), []
        for number, example in enumerate(self._examples):
            states = self._advance(_apply_weights(example, weights), self._states[number], workers)
            self._states[number] = states
            features, count = example.model.lowered_features, len(example.states)
            values = features.of_indices(states[: self._rows])
            mean = (values.sum(axis=0) if len(values) == len(states) else features.total(states)) / len(
                states
            )
            expected += count * mean
            values -= mean
            values *= (count / len(values) * len(states) / (len(states) - 1)) ** 0.5
            rows.append(values)
        root = np.concatenate(rows) if len(rows) > 1 else rows[0]
        self._sums, self._squares = self._sums + root, self._squares + np.einsum("ij,ij->j", root, root)
        self._steps += 1
        return expected, root

    def have_mixed(self, free: np.ndarray, reach: np.ndarray) -> bool:
        """Whether, since the last call, each feature has varied more along the chains than between them."""
        between = np.einsum("ij,ij->j", self._sums, self._sums) / self._steps
        are_mixed = between <= self._squares / 2 + self._steps * (MIN_ENERGY_SPREAD / reach) ** 2
        self._forget()
        return bool(are_mixed[free].all())

    def agree_with_new_chains(
        self, weights: np.ndarray, free: np.ndarray, reach: np.ndarray, workers: Workers
    ) -> bool:
        """Whether, at `weights`, these chains mix with chains from the data and from overdispersed states.

        The persistent chains alone may all have entered one mode while the weights had other values.
        """
        for example, persistent_states in zip(self._examples, self._states, strict=True):
            lowered = _apply_weights(example, weights)
            if _is_known_to_mix(lowered):
                continue
            states = self._draw_probe_starts(example, persistent_states, weights, workers)
            for _ in range(_PROBE_BURN_IN_STEPS):
                states = self._advance(lowered, states, workers)
            draws = np.empty((_PROBE_STEPS, *states.shape), states.dtype)
            for step in range(_PROBE_STEPS):
                states = self._advance(lowered, states, workers)
                draws[step] = states
            if find_unmixed_features(example, draws, free, reach).any():
                return False
        return True

    def _draw_probe_starts(
        self, example: Example, persistent_states: np.ndarray, weights: np.ndarray, workers: Workers
    ) -> np.ndarray:
        """States of persistent chains, states of the data, and overdispersed states."""
        scope_count = sum(len(term.scopes) for term in example.model.lowered_features.terms)
        count = min(len(persistent_states), _MAX_PROBE_CHAINS, _MAX_PROBE_VALUES // (scope_count + 1))
        count = max(count, _FEWEST_CHAINS, _MIN_PROBE_CHAINS // len(self._examples))
        copy_count = max(1, count // 8)
        lowered = example.model.with_weights(weights).lowered
        return np.concatenate(
            [
                self._rng.choice(persistent_states, copy_count),
                self._rng.choice(example.states, copy_count),
                self._draw_starts(lowered, count - 2 * copy_count, workers),
            ]
        )

    def _draw_starts(self, lowered: Lowered, count: int, workers: Workers) -> np.ndarray:
        """Exactly `count` overdispersed states. Symmetric images are distinct, since a feature may differ."""
        no_symmetry = LabelGroup(lowered.labels.most)
        states = draw_overdispersed_starts(lowered, 1.0, count, no_symmetry, self._rng, workers).states
        return np.resize(states, (count, lowered.domain.size))

    def _forget(self) -> None:
        self._sums, self._squares, self._steps = np.zeros((1, 1)), np.zeros(1), 0

    def _advance(self, lowered: Lowered, states: np.ndarray, workers: Workers) -> np.ndarray:
        schedule = [("gibbs", self.sweeps)]
        if _supports_clusters(lowered):  # Only clusters cross between the phases of a ferromagnet.
            schedule.insert(0, ("swendsen-wang", math.ceil(self.sweeps / _SWEEPS_PER_CLUSTER_SWEEP)))
        for method, sweeps in schedule:
            chains = make_chains(lowered, method, states, np.ones(len(states)), self._rng, workers)
            chains.skip(sweeps, workers, Progress())
            states = chains.states()
        return states


def _apply_weights(example: Example, weights: np.ndarray) -> Lowered:
    lowered = example.model.lowered
    potentials = weigh(example.model.lowered_features.terms, weights, lowered.labels)
    return _Unmeasured(potentials, lowered.labels, lowered.clamped)


def _supports_clusters(lowered: Lowered) -> bool:
    return not lowered.is_frustrated and cluster_bonds(lowered, 1.0) is not None


def _is_known_to_mix(lowered: Lowered) -> bool:
    return is_weakly_coupled(lowered, 1.0) or (
        is_ordinary_ferromagnet(lowered) and _supports_clusters(lowered)
    )


def _default_chains(example: Example, examples: int) -> int:
    """In proportion to the data, as the precision that it allows is, but within a budget for each step."""
    model = example.model
    labels = model.domain.size * model.lowered.labels.most
    scopes = sum(len(term.scopes) for term in model.lowered_features.terms)
    room = min(_LABELS_PER_STEP // labels, _SCOPES_PER_STEP // (scopes + 1), _MOST_CHAINS) // examples
    count = min(max(len(example.states), min(4 * len(model.weights) + 16, _MOST_ROWS) // examples), room)
    return max(_FEWEST_CHAINS, count if count < STATES else count // STATES * STATES)
