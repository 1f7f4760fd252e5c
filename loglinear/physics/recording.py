"""Everything that a sweep keeps while chains run at some temperatures."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from ..kernels.gauges import COUNTS, ENERGY
from ..kernels.series import MOMENTS, add_moments
from ..runtime.checkpoints import restore_attributes
from ..runtime.threads import Workers
from ..sampling.observing import Observables, Observer
from ..sampling.sampler import Sampler
from ..structure.lowered import Lowered
from ..structure.symmetry import find_label_symmetry
from .overlaps import pair_overlaps

_BINS = 1024  # When they are full, neighbours merge and the bins become twice as wide.
TRACE = 2**14  # Measurements kept of each run at each temperature, for reweighting.
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples are equidistributed modulo 1.
_SNAPSHOTS = 2**10  # States looked at, for observables and overlaps.


class Recording:
    """Its memory does not grow with the length of a run. Arrays start with (temperature, chain)."""

    def __init__(
        self, lowered: Lowered, temperatures: int, chains: int, observables: Observables | None
    ) -> None:
        self.lowered = lowered
        self.sweeps = self.planned = 0
        self._new: defaultdict[Any, list[np.ndarray]] = defaultdict(list)  # Slices that are yet to be joined
        self._width = 1
        self._first = 0  # These three are set by `plan`.
        self._trace_every = 1
        self._look_every = 0
        self._observed_count = 0  # States of each chain
        self._observables = observables
        self._sums = np.zeros((temperatures, chains, _BINS, MOMENTS))
        self.centre = np.zeros(temperatures)  # Total energies are measured from here.
        self.trace = np.empty((temperatures, chains, 0, 3))
        self.observed: dict[str, np.ndarray] = {}
        wanted = chains > 1 and lowered.labels.shared and lowered.labels.most > 1 and lowered.is_frustrated
        self.overlaps = np.empty((temperatures, chains // 2, 0)) if wanted else None

    def plan(self, sweeps: int, looks_per: int) -> None:
        """Prepare to measure more sweeps, and to look at about a thousand states in every `looks_per`."""
        self._first, self.planned = self.sweeps, self.sweeps + sweeps
        self._trace_every = min(-(-sweeps * self._sums.shape[1] // TRACE), sweeps)
        is_looking = self._observables or self.overlaps is not None
        self._look_every = min(-(-looks_per // _SNAPSHOTS), sweeps) if is_looking else 0
        self._make_room(sweeps)

    def run(self, sampler: Sampler, workers: Workers) -> Iterator[int]:
        """Make the rest of the planned sweeps, slice by slice, of chains ordered (temperature × chain)."""
        leading, every = self._sums.shape[:2], self._look_every
        # After a restore, first get back in step with the looks.
        lead = min((self._first - self.sweeps) % every, self.planned - self.sweeps) if every else 0
        is_look = every and (self.sweeps + lead - self._first) % every == 0
        rest = self.planned - self.sweeps - lead
        for series, history in chain(
            sampler.run(lead, workers, lead * is_look), sampler.run(rest, workers, every)
        ):
            kept = series[
                :, (self._first - self.sweeps - 1) % self._trace_every :: self._trace_every, :COUNTS
            ]
            self._new["trace"].append(kept.reshape(*leading, kept.shape[1], 3).copy())
            self._add(series)
            if history.shape[1]:
                self._look(sampler.indices(history))
            yield series.shape[1]
        self._gather()

    def snapshot(self) -> dict[str, Any]:
        self._gather()
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("lowered", "_observables", "_new")
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        restore_attributes(self, snapshot, self.snapshot())

    def _look(self, indices: np.ndarray) -> None:
        leading, observer = self._sums.shape[:2], Observer(self.lowered, self._observables)
        if observer:
            observer.see(self._symmetrize_states(indices))
        for name, values in observer.series().items():
            self._new["observed", name].append(values.reshape(*leading, *values.shape[1:]))
        if self.overlaps is not None:
            by_chain = indices.reshape(*leading, *indices.shape[1:])
            self._new["overlaps"].append(pair_overlaps(by_chain, self.lowered.labels.most))

    def _symmetrize_states(self, indices: np.ndarray) -> np.ndarray:
        """Spread the states over their symmetric images, which a cold chain does not visit by itself."""
        group = find_label_symmetry(self.lowered)
        draws = self._observed_count + np.arange(indices.shape[1])
        self._observed_count += len(draws)
        if group.is_trivial:
            return indices
        elements = group.select_elements(draws * _GOLDEN_RATIO % 1)
        return group.relabel_states(indices, np.broadcast_to(elements, indices.shape[:2]))

    def _gather(self) -> None:
        for key, parts in self._new.items():
            holder, name = (vars(self), key) if isinstance(key, str) else (self.observed, key[1])
            holder[name] = np.concatenate([holder.get(name, parts[0][:, :, :0]), *parts], axis=2)
        self._new.clear()

    def keep_only(self, rows: np.ndarray) -> None:
        """Forget the other temperatures."""
        self._sums = self._sums[rows]
        self.centre = self.centre[rows]
        self.trace = self.trace[rows]
        self.observed = {name: values[rows] for name, values in self.observed.items()}
        self.overlaps = None if self.overlaps is None else self.overlaps[rows]

    def means_and_residuals(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Means (moment, temperature), and each bin's sum less its share of them (moment, T, chain, bin)."""
        lengths = np.diff(np.r_[0 : self.sweeps : self._width, self.sweeps])
        sums = np.ascontiguousarray(np.moveaxis(self._sums[rows, :, : len(lengths)], 3, 0))
        means = sums.sum(axis=(2, 3)) / (self.sweeps * sums.shape[2])
        residuals = sums - means[..., None, None] * lengths
        # What is left of a constant series is rounding, not a fluctuation.
        rounding = 1e-12 * self._width * np.abs(means)
        rounding[0] += 1e-13 * self._width * np.abs(self.centre[rows]) / self.lowered.domain.size
        residuals[np.abs(residuals).max(axis=(2, 3)) <= rounding] = 0
        return means, residuals

    def _add(self, series: np.ndarray) -> None:
        chains, sums = self._sums.shape[1], self._sums.reshape(-1, _BINS, MOMENTS)
        if not self.sweeps:
            self.centre = series[::chains, 0, ENERGY].copy()
        centres = np.repeat(self.centre, chains)
        add_moments(
            np.ascontiguousarray(series), centres, self.lowered.domain.size, self.sweeps, self._width, sums
        )
        self.sweeps += series.shape[1]

    def _make_room(self, sweeps: int) -> None:
        """Before a run, not between its slices, so that the sums round the same however it is sliced."""
        while self.sweeps + sweeps > self._width * _BINS:
            if self.sweeps:
                self._sums[:, :, : _BINS // 2] = self._sums[:, :, ::2] + self._sums[:, :, 1::2]
                self._sums[:, :, _BINS // 2 :] = 0
            self._width *= 2
