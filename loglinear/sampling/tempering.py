"""Parallel tempering: a ladder of temperatures, along which chains melt and freeze again."""

import copy
import itertools
from collections.abc import Iterator

import numpy as np

from ..kernels.exchange import Ladders, exchange, run_exchanging
from ..kernels.gauges import ENERGY
from ..runtime.memory import require_memory
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.scales import energy_scales
from .chains import WORTH_THREADS
from .choosing import make_chains
from .sampler import Memory, Sampler
from .starts import default_start

MAX_RUNGS = 256
_MAX_TEMPERED = 20_000  # Variables. The rungs needed grow with its root, and the time to climb them with it.
_CHANGING = "_holders", "_rng", "_swaps", "_sweeps", "_counted_from", "_last_kept"
_TRIAL_SWEEPS = 100
_SPACING = 1.0  # Between rungs, in standard deviations of the energy times the step in 1 / T.


def suits_tempering(lowered: Lowered) -> bool:
    """Whether the model is small enough for `auto` to temper it. Past four labels, a sweep costs more."""
    return lowered.domain.size * max(lowered.labels.most / 4, 1) <= _MAX_TEMPERED


class Tempering(Sampler):
    """Ladders of Gibbs chains. Its own chains are the rungs at `temperatures`: (temperature × ladder)."""

    def __init__(
        self,
        lowered: Lowered,
        start: np.ndarray,
        temperatures: np.ndarray,
        ladder: np.ndarray | None,
        rng: np.random.Generator,
        workers: Workers,
        memory: Memory | None = None,
    ) -> None:
        """`start` has a state per temperature and ladder. A given `ladder` rises and holds `temperatures`."""
        start = start.reshape(len(temperatures), -1, start.shape[-1])
        ladder_count = start.shape[1]
        if memory and _can_continue(lowered, start[0], ladder, memory):
            ladder = memory["ladder"]
            replicas = memory["replicas"]
            self._holders = memory["holders"].copy()
        else:
            ladder = make_ladder(lowered, temperatures, rng, workers) if ladder is None else ladder
            require_memory(
                4.0 * start[0].size * len(ladder), "tempering", "use fewer chains or a shorter ladder"
            )
            nearest = np.abs(np.arctan(ladder)[:, None] - np.arctan(temperatures)).argmin(axis=1)
            replicas = start[nearest].swapaxes(0, 1).reshape(-1, start.shape[2])
            self._holders = np.arange(len(replicas)).reshape(ladder_count, -1)
        assert ladder is not None
        by_chain = np.empty(len(replicas))
        by_chain[self._holders] = ladder
        self._chains = make_chains(lowered, "gibbs", replicas, by_chain, rng, workers)
        self._kept = np.searchsorted(ladder, temperatures)
        self._rng = np.random.default_rng(rng.integers(2**63, size=4))
        self._swaps = np.zeros(len(ladder) - 1, np.int64)
        self._sweeps = 0
        self._counted_from = 0
        self.lowered = lowered
        self.ladder = ladder
        self.count = ladder_count * len(temperatures)
        self.kernel, self.work = self._chains.kernel, self._chains.work + 20 * len(replicas)

    @property
    def swap_rates(self) -> np.ndarray:
        """The share of swaps accepted between each rung and the next, since `reset_counts`."""
        lower = np.arange(len(self._swaps))
        tries = (self._sweeps + 1 - lower % 2) // 2 - (self._counted_from + 1 - lower % 2) // 2
        return self._swaps / np.maximum(tries * len(self._holders), 1)

    def run(
        self, sweeps: int, workers: Workers, keep_every: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        chains, coldness = self._chains, 1 / np.maximum(self.ladder, 1e-300)
        for batch in chains.batches(sweeps, 1, keep_every):
            length = batch.series.shape[1]
            allowances = self._rng.standard_exponential((length, len(self._holders), len(self._swaps)))
            record = np.empty((length, *self._holders.shape), np.int64)
            parity = self._sweeps % 2
            ladders = Ladders(
                coldness, self._holders, self._swaps, chains.knobs, chains.width, parity, allowances, record
            )
            if chains.work < WORTH_THREADS:
                run_exchanging(chains.rule, batch, ladders, chains.new_scratch())
            else:
                for sweep in range(length):
                    chains.advance(batch, sweep, sweep + 1, workers)
                    exchange(ladders, chains.totals, sweep)
            self._sweeps += length
            kept = record[..., self._kept].T.reshape(self.count, length)
            self._last_kept = kept[:, -1]
            drawn = kept[:, batch.first_kept :: batch.thin]
            history = chains.indices(batch.history)[drawn, np.arange(drawn.shape[1])]
            yield chains.by_chain(batch.series)[kept, np.arange(length)], history

    def present(self) -> np.ndarray:
        return self._chains.states()[self._last_kept, None]

    def indices(self, history: np.ndarray) -> np.ndarray:
        return history

    def memory(self) -> Memory:
        ladders = {"ladder": self.ladder, "holders": self._holders, "sweeps": self._sweeps, "rng": self._rng}
        return {
            **self._chains.memory(),
            **ladders,
            "replicas": self._chains.states(),
            "last": self._last_kept,
        }

    def resume(self, memory: Memory) -> None:
        self._chains.resume(memory)
        if "rng" in memory:
            self._sweeps, self._rng = memory["sweeps"], copy.deepcopy(memory["rng"])

    def reset_counts(self) -> None:
        self._swaps[:], self._counted_from = 0, self._sweeps

    def snapshot(self) -> Memory:
        return {"chains": self._chains.snapshot(), **{name: getattr(self, name) for name in _CHANGING}}

    def restore(self, snapshot: Memory) -> None:
        self._chains.restore(snapshot["chains"])
        vars(self).update({name: snapshot[name] for name in _CHANGING})


def _can_continue(lowered: Lowered, start: np.ndarray, ladder: np.ndarray | None, memory: Memory) -> bool:
    """Whether the earlier ladders ended in `start`, with every rung in a state that this model allows."""
    if "ladder" not in memory:
        return False
    if ladder is not None and not np.array_equal(ladder, memory["ladder"]):
        return False
    replicas = memory["replicas"]
    return np.array_equal(replicas[memory["last"]], start) and bool((lowered.energy(replicas) < np.inf).all())


def make_ladder(
    lowered: Lowered, temperatures: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Rising temperatures that hold the given ones, reach where nothing is stuck, and swap freely.

    A short trial measures the energy against temperature. Neighbours swap freely when the step in
    1 / T times the step in mean energy is about 1, so rungs go at equal steps of its square root.
    """
    given, scales = np.unique(temperatures), energy_scales(lowered)
    coldest = max(given[0], min(scales.finest, scales.typical) / 20)
    hottest = scales.strongest
    if coldest >= hottest:
        return np.union1d(given, [2 * given[0]])
    trial = np.geomspace(coldest, hottest, 24)
    chains = make_chains(
        lowered, "gibbs", default_start(lowered, len(trial), rng, scattered=True), trial, rng, workers
    )
    series = np.concatenate([series for series, _ in chains.run(2 * _TRIAL_SWEEPS, workers)], axis=1)
    energy = series[:, _TRIAL_SWEEPS:, ENERGY]
    # The spread misses jumps between valleys, and the means of trapped chains are too high: take either.
    steps, spread = -np.diff(1 / trial), energy.std(axis=1)
    rises = np.diff(np.minimum.accumulate(energy.mean(axis=1)[::-1])[::-1])
    lengths = np.maximum(steps * (spread[:-1] + spread[1:]) / 2, np.sqrt(steps * rises)) + np.diff(
        np.log(trial)
    )
    along = np.r_[0, np.cumsum(lengths)]
    anchors = np.union1d(given, [hottest] if given[-1] < hottest else [])
    marks = np.interp(anchors, trial, along)
    spacing = max(_SPACING, along[-1] / MAX_RUNGS)
    between = [
        np.linspace(low, high, int(np.ceil((high - low) / spacing)) + 1)[1:-1]
        for low, high in itertools.pairwise(marks)
    ]
    return np.union1d(anchors, np.interp(np.concatenate([[], *between]), along, trial))
