"""Independent chains on one kernel: slicing a run, and sharing it among threads."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..kernels.gauges import COUNTS, ENERGY
from ..kernels.sweeps import CLAIMS, LINE, OPEN, STOPPED, Batch, run_sweeps
from ..runtime.memory import aligned_zeros
from ..runtime.seeds import new_streams
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from .sampler import Memory, Sampler, with_potts_order

WORTH_THREADS = 1e6
WORK_PER_BLOCK = 20_000
_SLICE_WORK = 5e7
_SLICE_BYTES = 2**21


class Chains(Sampler):
    """Chains of one model, each at its own temperature. Subclasses lay them out for one kernel.

    A group has `lanes` lanes, and a chain takes `width` of them. Tallies are (measure, lane).
    """

    rule: Any
    changing: tuple[str, ...] = ()  # Arrays of the rule that depend on the past
    lanes = width = 1
    places: np.ndarray | slice  # Where in its state a chain keeps each variable

    def __init__(
        self,
        lowered: Lowered,
        count: int,
        rng: np.random.Generator,
        *,
        state: np.ndarray,
        bounds: np.ndarray,
        work: float,
        scratch: tuple[int, type] = (0, np.uint64),
        start_measures: np.ndarray | None = None,
    ) -> None:
        """See `kernels.sweeps.Batch`. A kernel that tallies changes needs `start_measures` (chain, 3)."""
        self.lowered, self.count, self.state, self.work = lowered, count, state, work
        self.streams = new_streams(rng, (len(state), bounds.shape[1] - 1))
        self._bounds = bounds
        self._cumulative = start_measures is not None
        self._scratch = scratch
        totals = np.zeros(
            (len(state) * self.lanes, COUNTS + lowered.labels.most * (lowered.order.name == "potts"))
        )
        if start_measures is not None:
            totals[: count * self.width : self.width] = start_measures
        self.totals = totals.reshape(len(state), self.lanes, -1).swapaxes(1, 2).reshape(len(state), -1).copy()

    @property
    def knobs(self) -> np.ndarray:
        """All that the rule knows of the temperatures, as words (group, setting, lane)."""
        return self.rule.coldness.view(np.uint64)[:, None]

    def set_temperatures(self, temperatures: np.ndarray) -> None:
        """One per chain."""
        self.rule.coldness[:] = self.coldness_by_lane(temperatures)

    def coldness_by_lane(self, temperatures: np.ndarray) -> np.ndarray:
        """`1 / (T ln 2)`, kept from 0 and infinity so that no product with it is NaN."""
        coldness = 1 / (np.clip(temperatures, 1e-300, 1e300) * np.log(2))
        return np.resize(np.repeat(coldness, self.width), (len(self.state), self.lanes))

    def present(self) -> np.ndarray:
        return self.state[:, None]

    def indices(self, history: np.ndarray) -> np.ndarray:
        if isinstance(self.places, slice):
            return history[..., self.places].astype(self.lowered.labels.index_dtype)
        return history.take(self.places, axis=2).astype(self.lowered.labels.index_dtype, copy=False)

    def overwrite_states(self, states: np.ndarray) -> None:
        """Replace the states by label indices (chain, variable). The running totals become stale."""
        self.state[:, self.places] = states

    def memory(self) -> Memory:
        return {"streams": self.streams, "totals": self.totals}

    def resume(self, memory: Memory) -> None:
        if (memory["streams"].shape, memory["totals"].shape) == (self.streams.shape, self.totals.shape):
            self.streams[...] = memory["streams"]
            # Running totals and fresh ones differ by rounding. If by more, the model has changed.
            fresh, running = (self.by_chain(each[:, None].copy()) for each in (self.totals, memory["totals"]))
            if np.abs(fresh - running).max() <= 1e-11 * np.abs(fresh[..., ENERGY]).max():
                self.totals[...] = memory["totals"]

    def snapshot(self) -> Memory:
        arrays = {"state": self.state, "streams": self.streams, "totals": self.totals, "knobs": self.knobs}
        return arrays | {name: getattr(self.rule, name) for name in self.changing}

    def restore(self, snapshot: Memory) -> None:
        for name, array in self.snapshot().items():
            if (array.shape, array.dtype) != (snapshot[name].shape, snapshot[name].dtype):
                raise ValueError(
                    "this checkpoint was written on a processor that lays the chains out otherwise"
                )
            array[...] = snapshot[name]

    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch in self.batches(sweeps, workers.count, keep_every):
            self.advance(batch, 0, batch.series.shape[1], workers)
            yield self.by_chain(batch.series), batch.history

    def batches(self, sweeps: int, threads: int, keep_every: int) -> Iterator[Batch]:
        """Room for one slice of the run after another."""
        size = self.totals.nbytes + (self.state.nbytes / keep_every if keep_every else 0)
        longest = max(1, int(min(_SLICE_WORK * threads / self.work, _SLICE_BYTES / size)))
        (groups, measures), blocks = self.totals.shape, self.streams.shape[1]
        tally = aligned_zeros((groups, blocks, -(-measures // LINE) * LINE), np.float64)
        for done in range(0, sweeps, longest):
            length, thin = min(longest, sweeps - done), keep_every or 1
            first_kept = (-done - 1) % keep_every if keep_every else length
            series = np.empty((groups, length, measures))
            history = np.empty(
                (groups, len(range(first_kept, length, thin)), self.state.shape[1]), self.state.dtype
            )
            boards = aligned_zeros((groups, CLAIMS + LINE * blocks), np.int64)
            shared = self._bounds, self.state, self.streams, tally, self.totals, self._cumulative
            yield Batch(*shared, series, history, first_kept, thin, boards)

    def advance(self, batch: Batch, done: int, until: int, workers: Workers) -> None:
        """Make the batch's sweeps from `done` to `until`."""
        (groups, blocks), work = self.streams.shape[:2], self.work * (until - done)
        threads = min(workers.count, max(groups, blocks)) if work > WORTH_THREADS else 1
        if groups % threads and blocks >= threads and groups < 4 * threads:  # All work on each group.
            shares = [(0, groups, blocks * thread // threads) for thread in range(threads)]
        else:
            shares = [
                (groups * each // threads, groups * (each + 1) // threads, 0) for each in range(threads)
            ]
        if threads == 1 and work < 4 * _SLICE_WORK:
            self._do_share(batch, until, *shares[0])
        else:
            jobs = [partial(self._do_share, batch, until, *share) for share in shares]
            workers.run(jobs, stop=lambda: batch.boards[:, OPEN].fill(STOPPED))

    def by_chain(self, series: np.ndarray) -> np.ndarray:
        """A batch's series as (chain, sweep, measure)."""
        if self.lanes == 1:
            return with_potts_order(series, self.lowered.domain.size)
        by_lane = series.reshape(*series.shape[:2], COUNTS, self.lanes)
        if self.width == self.lanes:
            return by_lane.sum(axis=3)
        return by_lane.transpose(0, 3, 1, 2).reshape(-1, series.shape[1], COUNTS)[: self.count]

    def new_scratch(self) -> np.ndarray:
        return aligned_zeros((self._scratch[0],), self._scratch[1])

    def _do_share(self, batch: Batch, until: int, first: int, last: int, home: int) -> None:
        scratch = self.new_scratch()
        while not run_sweeps(self.rule, batch, until, first, last, home, scratch):
            time.sleep(0)


def stored(start: np.ndarray, places: np.ndarray | slice, length: int, dtype: type) -> np.ndarray:
    """States of at least `length` entries with `start` at `places`. No cache line holds two chains."""
    state = aligned_zeros((len(start), -(-length // 64) * 64), dtype)
    state[:, places] = start
    return state


def spin_measures(lowered: Lowered, states: np.ndarray) -> np.ndarray:
    """The total energy, magnetization and order of two-label `states` (chain, variable)."""
    flipped, size = lowered.order.flipped, states.shape[1]

    def count(bits: np.ndarray) -> np.ndarray:
        # NumPy counts a whole array many times faster than along an axis.
        return np.array(list(map(np.count_nonzero, bits))) if size > 500 else bits.sum(axis=1, dtype=int)

    ups = count(states)
    aligned = ups if flipped is None else count(states ^ flipped)
    return np.column_stack([lowered.energy(states), 2 * ups - size, 2 * aligned - size])
