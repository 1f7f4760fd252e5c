"""From the arguments of `sample` to chains that are ready to draw: method, initial states and burn-in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.modes import is_ordinary_ferromagnet
from ..structure.symmetry import find_label_symmetry
from .burn_in import settle
from .factory import SamplerConfig, create_sampler
from .global_flips import SymmetrizedSampler
from .mixing import MixingReport, MixingTest
from .request import Request
from .sampler import Sampler
from .selection import Selection, select_ferromagnet_method, select_method
from .starts import default_start

_DECORRELATION_TIMES = 10  # The burn-in of chains that start in equilibrium, in autocorrelation times.
_CLUSTER_BURN_IN = 16


@dataclass(frozen=True)
class PreparedChains:
    sampler: Sampler
    config: SamplerConfig
    burn_in: int
    warning: str | None = None  # If the chains still drift.
    report: MixingReport | None = None  # If the method was tested.


@dataclass(frozen=True)
class ChainPreparer:
    options: Request
    rng: np.random.Generator
    workers: Workers
    progress: Progress

    def prepare_chains(self, start: np.ndarray | None, resumes_streams: bool) -> PreparedChains:
        """`start` has the user's initial states, if any. With `resumes_streams`, earlier chains run on."""
        options = self.options
        lowered = options.model.lowered
        is_selecting = options.is_automatic and not options.has_init
        selection = Selection(options.config)
        if is_selecting:
            symmetry = find_label_symmetry(lowered)
            test = MixingTest(lowered, options.temperature, symmetry, self.rng, self.workers, self.progress)
            selection = select_method(test)
        config = selection.config
        report = selection.report
        if report is not None:
            start = report.select_states(options.chains)
        sampler = self._create_sampler(config, start)
        del start  # As large as a draw, which may be much of the memory.
        if resumes_streams and options.earlier is not None:
            sampler.resume(options.earlier._memory)
        burn_in = self._find_fixed_burn_in(selection)
        if burn_in is not None:
            return PreparedChains(self._skip_sweeps(sampler, burn_in), config, burn_in, report=report)

        def recreate_sampler(method: str, states: np.ndarray) -> Sampler:
            return self._create_sampler(replace(config, method=method), states)

        result = settle(
            sampler, config.method, options.temperature, recreate_sampler, self.workers, self.progress
        )
        prepared = PreparedChains(result.sampler, config, result.sweep_count, result.warning, report)
        if is_selecting and is_ordinary_ferromagnet(lowered):
            return self._switch_method(
                prepared, select_ferromagnet_method(lowered, options.temperature, result.order_parameter)
            )
        return prepared

    def _find_fixed_burn_in(self, selection: Selection) -> int | None:
        """None if the burn-in must adapt."""
        report = selection.report
        if selection.config.method == "exact":
            return 0
        if report is None:
            return self.options.burn_in
        if selection.config.base_method == "tempering":  # Only the coldest rung starts in equilibrium.
            return 2 * report.window
        return min(math.ceil(_DECORRELATION_TIMES * report.autocorrelation_time), report.window)

    def _switch_method(self, prepared: PreparedChains, config: SamplerConfig) -> PreparedChains:
        if config.method == prepared.config.method:
            return prepared
        symmetry = find_label_symmetry(prepared.sampler.lowered)
        if not symmetry.is_trivial:
            return replace(
                prepared, sampler=SymmetrizedSampler(prepared.sampler, symmetry, self.rng), config=config
            )
        sampler = self._skip_sweeps(self._create_sampler(config, prepared.sampler.states()), _CLUSTER_BURN_IN)
        return PreparedChains(sampler, config, prepared.burn_in + _CLUSTER_BURN_IN, prepared.warning)

    def _skip_sweeps(self, sampler: Sampler, sweep_count: int) -> Sampler:
        self.progress.expect(sweep_count)
        sampler.skip(sweep_count, self.workers, self.progress)
        return sampler

    def _create_sampler(self, config: SamplerConfig, start: np.ndarray | None) -> Sampler:
        options = self.options
        lowered = options.model.lowered
        if start is None and config.method == "exact":
            start = np.empty((options.chains, 0), np.uint8)
        elif start is None:
            start = default_start(lowered, options.chains, self.rng)
        temperatures = np.array([options.temperature])
        return create_sampler(lowered, config, start, temperatures, self.rng, self.workers, options.memory)
