"""A search for the least energy: the best state and bound so far, which every method adds to."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..sampling.starts import default_start
from ..structure.lowered import Lowered

RELATIVE_ROUNDING = 1e-12
_MAX_GAP_PER_STEP = 1e-4


@dataclass
class Search:
    lowered: Lowered
    watch: Watch
    progress: Progress
    rng: np.random.Generator
    state: np.ndarray | None = None  # Label indices, of an allowed state
    energy: float = math.inf
    bound: float = -math.inf
    trace: list[float] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    energies: np.ndarray | None = None  # Of independent runs, if there were any
    step: float = math.inf  # A typical small difference between energies, which a proof must resolve
    original: Lowered | None = None  # If `lowered` is rescaled: the model that `trace` and `energies` are of

    @property
    def max_gap(self) -> float:
        """A difference between energies that is negligible however large they are."""
        return _MAX_GAP_PER_STEP * self.step

    @property
    def is_proved(self) -> bool:
        tolerance = min(RELATIVE_ROUNDING * abs(self.energy), self.max_gap)
        return self.energy < math.inf and self.energy - self.bound <= tolerance

    @property
    def is_over(self) -> bool:
        return self.is_proved or self.watch.is_over

    def begin(self, method: str) -> None:
        if method not in self.methods:
            self.methods.append(method)

    def offer(self, state: np.ndarray, energy: float | None = None) -> None:
        """End a stage, and keep its state if it is the best. Its energy comes from the model itself."""
        energy = float(self.lowered.energy(state[None])[0]) if energy is None else energy
        if energy < self.energy:
            self.state, self.energy = state.astype(self.lowered.labels.index_dtype), energy
        if self.state is not None:
            self.trace.append(
                self.energy if self.original is None else float(self.original.energy(self.state[None])[0])
            )

    def prove(self) -> None:
        self.bound = self.energy

    def start(self) -> np.ndarray:
        """A copy of the best state, which is found first if there is none."""
        if self.state is None:
            self.offer(default_start(self.lowered, 1, self.rng)[0])
        if self.state is None:
            raise OverflowError("the energies of this model do not fit a float")
        return self.state.astype(np.uint16)
