"""What the verbs need from a set of Markov chains."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.gauges import COUNTS, ENERGY, ORDER, gauge_states
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.symmetry import LabelGroup

type Memory = dict[str, Any]  # Besides their states, all that chains need to carry on as if unbroken.


class Sampler(ABC):
    """A *history* holds states in the sampler's own layout; `indices` and `write` read it."""

    lowered: Lowered
    count: int  # of chains
    kernel: str
    work: float  # Of one sweep of all chains, in rough nanoseconds. It is counted, never timed.

    @abstractmethod
    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Sweep in short slices, yielding for each the measures (chain, sweep, measure) and a history.

        The measures are the total energy, magnetization and order, followed for Potts order by the count of
        each label. The history holds every `keep_every`-th state.
        """

    @abstractmethod
    def present(self) -> np.ndarray:
        """A history of the present states alone."""

    @abstractmethod
    def indices(self, history: np.ndarray) -> np.ndarray:
        """Label indices (chain, draw, variable)."""

    @abstractmethod
    def memory(self) -> Memory: ...

    @abstractmethod
    def resume(self, memory: Memory) -> None:
        """Carry on with the random numbers of earlier chains, if they were laid out in the same way."""

    @abstractmethod
    def snapshot(self) -> Memory:
        """Everything that changes as it runs, uncopied."""

    @abstractmethod
    def restore(self, snapshot: Memory) -> None:
        """Become what a sampler that was made in the same way had become."""

    def reset_counts(self) -> None:  # noqa: B027
        """Forget any tallies of accepted moves."""

    def skip(self, sweeps: int, workers: Workers, progress: Progress) -> None:
        """Sweep and keep nothing."""
        for series, _ in self.run(sweeps, workers):
            progress.tick(series.shape[1])

    def write(self, history: np.ndarray, out: np.ndarray, first_draw: int) -> None:
        """Put the label values of `history` into `out` (chain, draw, variable)."""
        values = self.lowered.labels.decode(self.indices(history), out.dtype)
        out[:, first_draw : first_draw + values.shape[1]] = values

    def relabel_history(self, history: np.ndarray, group: LabelGroup, elements: np.ndarray) -> np.ndarray:
        """A copy of `history` with the group's `elements` (chain, draw) applied."""
        return group.relabel_states(history, elements)

    def states(self) -> np.ndarray:
        """The present states as label indices (chain, variable)."""
        return self.indices(self.present())[:, 0]


def with_potts_order(series: np.ndarray, sites: int) -> np.ndarray:
    """If labels were counted, set the order to `(K n - N) / (K - 1)` for the commonest label's count `n`."""
    if (labels := series.shape[2] - COUNTS) > 0:
        series[..., ORDER] = (labels * series[..., COUNTS:].max(axis=2) - sites) / (labels - 1)
    return series


def measure_states(lowered: Lowered, states: np.ndarray) -> np.ndarray:
    """The measures (chain, sweep, measure) of label indices `states` (chain, sweep, variable)."""
    flat_states = states.reshape(-1, lowered.domain.size)
    label_columns = lowered.labels.most if lowered.gauges.counts_labels else 0
    series = np.zeros((len(flat_states), COUNTS + label_columns))
    series[:, ENERGY] = lowered.energy(flat_states)
    gauge_states(lowered.gauges, flat_states, series)
    return with_potts_order(series.reshape(*states.shape[:2], -1), lowered.domain.size)


def select_kept_sweeps(done: int, keep_every: int) -> slice:
    """The sweeps of a slice that belong in its history, after `done` earlier sweeps of the same run."""
    return slice((-done - 1) % keep_every, None, keep_every) if keep_every else slice(0)
