"""Independent draws from a junction tree, in the guise of chains that forget at once."""

import copy
from collections.abc import Iterator

import numpy as np

from ..exact import JunctionTree
from ..runtime.memory import require_memory
from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from .sampler import Memory, Sampler, measure_states, select_kept_sweeps

_SLICE = 2**20  # Labels drawn between looks at Ctrl-C.


class ExactDraws(Sampler):
    kernel = "junction-tree"

    def __init__(
        self, lowered: Lowered, temperatures: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """`temperatures` has one per chain."""
        self.lowered, self.count = lowered, len(temperatures)
        self.work = 30.0 * self.count * lowered.domain.size
        distinct, self._which = np.unique(temperatures, return_inverse=True)
        self._trees = [
            JunctionTree(lowered, Watch(workers), temperature) for temperature in distinct.tolist()
        ]
        require_memory(
            len(distinct) * self._trees[0].plan.memory, "a tree per temperature", "use fewer at once"
        )
        self._rng = np.random.default_rng(rng.integers(2**63, size=4))

    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        lowered, size = self.lowered, self.lowered.domain.size
        longest = max(1, _SLICE // (self.count * size))
        for done in range(0, sweeps, longest):
            uniforms = self._rng.random((min(longest, sweeps - done), self.count, size)).swapaxes(0, 1)
            states = np.empty(uniforms.shape, lowered.labels.index_dtype)
            for number, tree in enumerate(self._trees):
                chains = self._which == number
                states[chains] = tree.draw(uniforms[chains].reshape(-1, size)).reshape(-1, *states.shape[1:])
            self._last = states[:, -1:]
            yield measure_states(lowered, states), states[:, select_kept_sweeps(done, keep_every)]

    def skip(self, sweeps: int, workers: Workers, progress: Progress) -> None:
        """There is nothing to forget."""
        progress.tick(sweeps)

    def present(self) -> np.ndarray:
        return self._last

    def indices(self, history: np.ndarray) -> np.ndarray:
        return history

    def memory(self) -> Memory:
        return {"streams": copy.deepcopy(self._rng).integers(2**63, size=32), "exact": self._rng}

    def resume(self, memory: Memory) -> None:
        self._rng = copy.deepcopy(memory.get("exact", self._rng))

    def snapshot(self) -> Memory:
        return {"rng": self._rng, "last": self._last}

    def restore(self, snapshot: Memory) -> None:
        self._rng, self._last = snapshot["rng"], snapshot["last"]
