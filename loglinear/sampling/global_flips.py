"""Global flips: relabeling every variable at once, to cross between modes that are images of one another."""

import copy
from collections.abc import Iterator

import numpy as np

from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.symmetry import LabelGroup, find_interaction_symmetry, relabel_measures
from .sampler import Memory, Sampler, select_kept_sweeps

_COST_PER_VARIABLE = 6.0  # Nanoseconds to relabel a state and evaluate two energies.


class SymmetrizedSampler(Sampler):
    """Applies a uniformly random symmetry of the model to each state that another sampler reports.

    A symmetry is always accepted and commutes with the updates, so the chains themselves are not relabeled.
    """

    def __init__(self, sampler: Sampler, group: LabelGroup, rng: np.random.Generator) -> None:
        self.inner = sampler
        self.lowered = sampler.lowered
        self.count = sampler.count
        self.kernel = sampler.kernel
        self.work = sampler.work
        self._group = group
        self._rng = np.random.default_rng(rng.integers(2**63, size=4))
        self._last_elements = np.zeros((self.count, 1), np.int64)

    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        done = 0
        for series, history in self.inner.run(sweeps, workers, keep_every):
            elements = self._group.select_elements(self._rng.random((series.shape[1], self.count))).T
            self._last_elements = elements[:, -1:]
            relabel_measures(self.lowered, self._group, series, elements)
            kept_elements = elements[:, select_kept_sweeps(done, keep_every)]
            done += series.shape[1]
            yield series, self.inner.relabel_history(history, self._group, kept_elements)

    def present(self) -> np.ndarray:
        return self.inner.relabel_history(self.inner.present(), self._group, self._last_elements)

    def indices(self, history: np.ndarray) -> np.ndarray:
        return self.inner.indices(history)

    def write(self, history: np.ndarray, out: np.ndarray, first_draw: int) -> None:
        self.inner.write(history, out, first_draw)

    def reset_counts(self) -> None:
        self.inner.reset_counts()

    def memory(self) -> Memory:
        return self.inner.memory() | {"flip_rng": self._rng, "flip_elements": self._last_elements[:, 0]}

    def resume(self, memory: Memory) -> None:
        self.inner.resume(memory)
        self._rng = copy.deepcopy(memory.get("flip_rng", self._rng))

    def snapshot(self) -> Memory:
        return {"inner": self.inner.snapshot(), "rng": self._rng, "elements": self._last_elements}

    def restore(self, snapshot: Memory) -> None:
        self.inner.restore(snapshot["inner"])
        self._rng = snapshot["rng"]
        self._last_elements = snapshot["elements"]


class GlobalFlipMove:
    """A Metropolis move that proposes a symmetry of the interactions, where fields or evidence break it."""

    def __init__(self, lowered: Lowered, temperatures: np.ndarray) -> None:
        """`temperatures` has one per chain."""
        self.cost = _COST_PER_VARIABLE * lowered.domain.size * len(temperatures)
        self._lowered = lowered
        self._temperatures = temperatures
        self._group = find_interaction_symmetry(lowered)

    def update_states(self, states: np.ndarray, rng: np.random.Generator) -> None:
        lowered = self._lowered
        proposals = self._group.relabel_states(states, self._group.select_elements(rng.random(len(states))))
        if lowered.clamped is not None:
            proposals = np.where(lowered.clamped < 0, proposals, states)
        energy_changes = lowered.energy(proposals) - lowered.energy(states)
        is_accepted = energy_changes < self._temperatures * rng.standard_exponential(len(states))
        states[is_accepted] = proposals[is_accepted]
