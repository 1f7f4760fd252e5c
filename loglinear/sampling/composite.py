"""Gibbs sweeps that alternate with further moves on the whole states."""

import copy
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from ..runtime.threads import Workers
from .chains import Chains
from .sampler import Memory, Sampler, measure_states, select_kept_sweeps

_SLICE_COST = 5e7
_SWEEP_OVERHEAD = 6e4  # Nanoseconds in Python.
_CONVERSION_COST = 5.0  # Nanoseconds per variable to unpack, pack and measure a state.


class Move(Protocol):
    cost: float  # Of updating all chains, in rough nanoseconds.

    def update_states(self, states: np.ndarray, rng: np.random.Generator) -> None:
        """Update label indices `states` (chain, variable) in place, leaving the model invariant."""


class CompositeSampler(Sampler):
    """A sweep is one sweep of `chains`, followed by each of `moves`. Its history holds label indices."""

    def __init__(self, chains: Chains, moves: Sequence[Move], rng: np.random.Generator) -> None:
        self.lowered = chains.lowered
        self.count = chains.count
        self.kernel = chains.kernel
        conversion_cost = _CONVERSION_COST * chains.count * chains.lowered.domain.size
        self.work = chains.work + conversion_cost + _SWEEP_OVERHEAD + sum(move.cost for move in moves)
        self._chains = chains
        self._moves = moves
        self._rng = np.random.default_rng(rng.integers(2**63, size=4))

    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        slice_length = max(1, int(_SLICE_COST / self.work))
        for done in range(0, sweeps, slice_length):
            sweep_count = min(slice_length, sweeps - done)
            states = np.stack([self._run_sweep(workers) for _ in range(sweep_count)], axis=1)
            yield measure_states(self.lowered, states), states[:, select_kept_sweeps(done, keep_every)]

    def present(self) -> np.ndarray:
        return self._chains.states()[:, None]

    def indices(self, history: np.ndarray) -> np.ndarray:
        return history

    def memory(self) -> Memory:
        return self._chains.memory() | {"move_rng": self._rng}

    def resume(self, memory: Memory) -> None:
        self._chains.resume(memory)
        self._rng = copy.deepcopy(memory.get("move_rng", self._rng))

    def snapshot(self) -> Memory:
        return {"chains": self._chains.snapshot(), "rng": self._rng}

    def restore(self, snapshot: Memory) -> None:
        self._chains.restore(snapshot["chains"])
        self._rng = snapshot["rng"]

    def _run_sweep(self, workers: Workers) -> np.ndarray:
        next(self._chains.run(1, workers))
        states = np.ascontiguousarray(self._chains.states())
        for move in self._moves:
            move.update_states(states, self._rng)
        self._chains.overwrite_states(states)
        return states
