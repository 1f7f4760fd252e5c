"""Per-chain statistics of a window of sweeps, and how far the chains disagree on them."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..analysis.diagnostics import autocorrelation_time, split_rhat
from ..kernels.gauges import COUNTS, ENERGY
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.symmetry import LabelGroup, relabel_measures
from .sampler import Sampler, select_kept_sweeps

DRAW_COUNT = 128  # Recorded in each window, whatever its length.
_MAX_DEVIATION = 0.3  # Of a chain's marginal probability from the mean over chains.
_MAX_RHAT = 1.1
_MIN_ESS = 24  # Of the slowest variable in one chain.
_MAX_ONE_HOT_LABELS = 8  # With more, the binary digits of the label index are the indicators.
_MIN_IMAGE_CHANGE_RATE = 0.08  # Per draw, in a chain that moves between symmetric images by itself.


@dataclass(frozen=True)
class Window:
    """If `is_aligned`, the chains broke a symmetry, and each draw was relabeled to match one reference."""

    frequencies: np.ndarray  # (chain, indicator, variable)
    measures: np.ndarray  # (measure, chain, draw)
    is_one_hot: bool
    is_aligned: bool

    @property
    def energies(self) -> np.ndarray:
        return self.measures[ENERGY]

    def select_chains(self, chains: np.ndarray) -> Window:
        return replace(self, frequencies=self.frequencies[chains], measures=self.measures[:, chains])

    def bound_entropies(self) -> np.ndarray:
        """Per chain: the sum of its marginal entropies, which is at least the entropy of its mode."""
        parts = [self.frequencies] if self.is_one_hot else [self.frequencies, 1 - self.frequencies]
        terms = [part * np.log(np.maximum(part, 1e-30)) for part in parts]
        return -np.sum(terms, axis=(0, 2, 3), dtype=float)

    def find_trapped_variables(self) -> np.ndarray:
        """The positions at which some chain's marginal is far from the others'."""
        # The largest deviation that independent draws reach by chance, plus one standard deviation.
        noise = (np.sqrt(2 * np.log(self.frequencies.size)) + 1) * 0.5 / np.sqrt(DRAW_COUNT)
        deviations = np.abs(self.frequencies - self.frequencies.mean(axis=0))
        return np.flatnonzero((deviations > max(_MAX_DEVIATION, noise)).any(axis=(0, 1)))

    def find_rival_chains(self) -> np.ndarray:
        """Per chain: whether it differs from the first on most variables."""
        distances = np.abs(self.frequencies - self.frequencies[0]).sum(axis=1).mean(axis=1)
        return distances > _MAX_DEVIATION

    def diagnose_mixing(self, temperature: float) -> tuple[bool, float]:
        """Whether the chains agree as far as R-hat and the variances show, and the slowest time in draws."""
        # Running totals differ by rounding, which must not count as disagreement between frozen chains.
        precisions = 1e-9 * np.abs(self.measures).max(axis=(1, 2))
        precisions[ENERGY] = 1e-6 * temperature
        series = self.measures[np.ptp(self.measures, axis=(1, 2)) > precisions]
        rhat = split_rhat(series).max() if len(series) else 1.0
        measure_time = autocorrelation_time(series).max() if len(series) else 1.0
        variable_time = self._estimate_slowest_variable_time()
        do_chains_agree = rhat < _MAX_RHAT and variable_time * _MIN_ESS <= DRAW_COUNT
        return bool(do_chains_agree), float(max(measure_time, variable_time))

    def _estimate_slowest_variable_time(self) -> float:
        """From the largest variance of a frequency between chains, relative to one fair binary draw."""
        if len(self.frequencies) < 2:
            return 0.0
        # The largest of many sample variances is biased high, by about this (Laurent and Massart, 2000).
        tail = np.log(self.frequencies[0].size) / 2 / (len(self.frequencies) - 1)
        inflation_factor = 1 + 2 * np.sqrt(tail) + 2 * tail
        return float(4 * DRAW_COUNT * self.frequencies.var(axis=0, ddof=1).max() / inflation_factor)


@dataclass
class _Accumulator:
    counts: np.ndarray  # (chain, indicator, variable)
    is_one_hot: bool
    measure_parts: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def allocate_counts(cls, lowered: Lowered, chain_count: int) -> _Accumulator:
        label_count = lowered.labels.most
        is_one_hot = label_count != 2 and label_count <= _MAX_ONE_HOT_LABELS
        indicator_count = label_count if is_one_hot else (label_count - 1).bit_length()
        return cls(np.zeros((chain_count, indicator_count, lowered.domain.size), np.uint8), is_one_hot)

    def add_draws(self, draws: np.ndarray, measures: np.ndarray) -> None:
        """`draws` has label indices (chain, draw, variable), and `measures` is (chain, draw, measure)."""
        for index in range(self.counts.shape[1]):
            is_set = draws == index if self.is_one_hot else draws & (1 << index) != 0
            self.counts[:, index] += is_set.view(np.uint8).sum(axis=1, dtype=np.uint8)
        self.measure_parts.append(measures[..., :COUNTS].copy())

    def to_window(self, is_aligned: bool) -> Window:
        measures = np.moveaxis(np.concatenate(self.measure_parts, axis=1), 2, 0)
        return Window(self.counts / np.float32(DRAW_COUNT), measures, self.is_one_hot, is_aligned)


def record_window(
    sampler: Sampler, sweep_count: int, symmetry: LabelGroup, workers: Workers, progress: Progress
) -> Window:
    """Run `sweep_count` sweeps, a multiple of `DRAW_COUNT`."""
    lowered = sampler.lowered
    thin = sweep_count // DRAW_COUNT
    raw = _Accumulator.allocate_counts(lowered, sampler.count)
    aligned = _Accumulator.allocate_counts(lowered, sampler.count)
    element_parts = []
    reference = None
    done = 0
    progress.expect(sweep_count)
    for series, history in sampler.run(sweep_count, workers, thin):
        measures = series[:, select_kept_sweeps(done, thin)]
        done += series.shape[1]
        progress.tick(series.shape[1])
        if not history.shape[1]:
            continue
        draws = sampler.indices(history)
        raw.add_draws(draws, measures)
        if symmetry.is_trivial:
            continue
        if reference is None:
            reference = draws[measures[:, 0, ENERGY].argmin(), 0]
        elements = symmetry.find_alignments(draws, reference)
        element_parts.append(elements)
        relabel_measures(lowered, symmetry, measures, elements)
        aligned.add_draws(symmetry.relabel_states(draws, elements), measures)
    # Without global order the alignment is a random relabeling, which would hide locally trapped variables.
    if element_parts and (np.diff(np.hstack(element_parts)) != 0).mean(axis=1).min() < _MIN_IMAGE_CHANGE_RATE:
        return aligned.to_window(is_aligned=True)
    return raw.to_window(is_aligned=False)
