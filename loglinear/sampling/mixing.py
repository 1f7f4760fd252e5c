"""The test of convergence: chains from overdispersed starts must agree on the marginal of every variable.

The window of sweeps doubles until they agree or a budget ends, and each window is the burn-in of the next.
See Gelman and Rubin, "Inference from iterative simulation using multiple sequences" (1992).
"""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.modes import find_lattice_defects
from ..structure.symmetry import LabelGroup
from .factory import SamplerConfig, create_sampler, find_tempering
from .overdispersed import (
    NEGLIGIBLE_LOG_WEIGHT,
    Origin,
    Starts,
    build_extremal_states,
    draw_overdispersed_starts,
    select_distant_rows,
)
from .sampler import Sampler
from .starts import random_start
from .windows import DRAW_COUNT, Window, record_window

MIN_WINDOW = DRAW_COUNT  # Sweeps.
_MAX_CHAIN_COUNT = 64
_MIN_CHAIN_COUNT = 8
_LARGE_MODEL_SIZE = 2**15  # Variables. Larger models get half of `_MIN_CHAIN_COUNT`.
_TOTAL_VARIABLE_COUNT = 2**12  # In all chains together, for a small model.
_MAX_DOMAIN_WALL_FRACTION = 0.1  # Of the energy between the ordered phase and a random state.
_COEXISTENCE_CHAIN_COUNT = 12
_NUCLEUS_FRACTION = 0.25
_MIN_LATENT_HEAT = 2  # In standard deviations of the energy.
_MAX_MELTABLE_SIZE = 256  # Variables. Replica exchange bridges the latent heat of a smaller lattice.
_RESOLVED_FRACTION = 1 / 6  # Of the window. With a shorter autocorrelation time, the test is about to pass.
_BUDGET_EXTENSION = 4
_COUNTING_COST = 1.5  # Nanoseconds per variable, indicator and draw.


@dataclass(frozen=True)
class MixingReport:
    """Arrays describe the chains that are not negligible: the most probable first, then the most distant."""

    is_mixed: bool
    config: SamplerConfig  # With the ladder that tempering chose.
    window: int
    autocorrelation_time: float  # In sweeps, of the slowest variable. A lower bound unless `is_mixed`.
    sweep_cost: float  # Of one chain.
    states: np.ndarray  # Label indices (chain, variable).
    origins: np.ndarray
    energy_means: np.ndarray
    energy_deviations: np.ndarray
    free_energy_bounds: np.ndarray  # Lower bounds for the mode of each chain.
    differs_from_first: np.ndarray  # Per chain.
    trapped: np.ndarray  # The positions on which the chains disagree.
    is_symmetry_broken: bool  # Whether a chain keeps to one of the images that the test identified.
    is_first_order: bool = False  # Whether phases coexist whose latent heat replica exchange cannot bridge.

    def describe_failure(self, lowered: Lowered) -> str:
        subject = "the energy or the magnetization"
        if len(self.trapped):
            subject = f"variable {lowered.domain.variable(int(self.trapped[0]))!r}"
        return (
            f"chains of method {self.config.method!r} from overdispersed starts still disagree on {subject} "
            f"after {2 * self.window:,} sweeps"
        )

    def select_states(self, count: int) -> np.ndarray:
        """`count` states that cover as many modes as they can."""
        return self.states[np.arange(count) % len(self.states)]


@dataclass(frozen=True)
class MixingTest:
    """Tests whether methods mix on one model at one temperature.

    States that `symmetry` relates count as the same, which suits methods with global flips and results
    that are invariant under it.
    """

    lowered: Lowered
    temperature: float
    symmetry: LabelGroup
    rng: np.random.Generator
    workers: Workers
    progress: Progress

    def draw_starts(self, max_count: int = _MAX_CHAIN_COUNT) -> Starts:
        size = self.lowered.domain.size
        min_count = _MIN_CHAIN_COUNT // 2 if size > _LARGE_MODEL_SIZE else _MIN_CHAIN_COUNT
        count = min(max_count, max(min_count, _TOTAL_VARIABLE_COUNT // size))
        return draw_overdispersed_starts(
            self.lowered, self.temperature, count, self.symmetry, self.rng, self.workers
        )

    def run(self, config: SamplerConfig, starts: Starts, max_window: int, max_cost: float) -> MixingReport:
        """Run the chains. The first window always runs, whatever `max_window` and `max_cost` allow."""
        report = self._compare_chains(config, starts, max_window, max_cost)
        has_phases = report.differs_from_first.any() and (report.origins == Origin.ORDERED).any()
        if report.is_mixed or not has_phases or find_lattice_defects(self.lowered) is None:
            return report
        return self._resolve_coexistence(report, max_window, max_cost)

    def run_monotone(self, config: SamplerConfig, max_window: int, max_cost: float) -> MixingReport | None:
        """A report if two chains show that single-site updates mix, and otherwise None.

        In an unfrustrated Ising model with any fields, the chains from the two ordered states bound every
        other chain (Propp and Wilson, 1996).
        """
        lowered = self.lowered
        if lowered.spins is None or not lowered.spins.is_even or lowered.is_frustrated:
            return None
        test = replace(self, symmetry=LabelGroup(2))
        starts = Starts.from_states(build_extremal_states(lowered))
        report = test._compare_chains(config, starts, MIN_WINDOW, max_cost)
        if not report.is_mixed and not report.differs_from_first.any():
            report = test._compare_chains(config, Starts.from_states(report.states), max_window, max_cost)
        return report if report.is_mixed else None

    def _resolve_coexistence(self, report: MixingReport, max_window: int, max_cost: float) -> MixingReport:
        """Nucleate each phase inside the other. If all chains end in one phase, the other is metastable."""
        rivals = report.states[report.differs_from_first]
        nucleus = slice(int(_NUCLEUS_FRACTION * self.lowered.domain.size))
        states = np.empty((_COEXISTENCE_CHAIN_COUNT, self.lowered.domain.size), rivals.dtype)
        for chain, state in enumerate(states):
            phases = report.states[0], rivals[chain // 2 % len(rivals)]
            state[:] = phases[chain % 2]
            state[nucleus] = phases[1 - chain % 2][nucleus]
        if self.lowered.energy(states).max() == np.inf:
            return report
        starts = Starts.from_states(states) + Starts.from_states(
            report.states[report.origins == Origin.REQUIRED]
        )
        resolved = self._compare_chains(report.config, starts, max_window, max_cost)
        if resolved.is_mixed:
            return resolved
        has_latent_heat = np.ptp(report.energy_means) > _MIN_LATENT_HEAT * report.energy_deviations.max()
        is_large = self.lowered.domain.size > _MAX_MELTABLE_SIZE
        return replace(report, is_first_order=bool(has_latent_heat and is_large))

    def _compare_chains(
        self, config: SamplerConfig, starts: Starts, max_window: int, max_cost: float
    ) -> MixingReport:
        # Alignment undoes exact symmetries, so applying them first would only cost time.
        sampler_config = config if self.symmetry.is_trivial else replace(config, method=config.base_method)
        temperatures = np.array([self.temperature])
        sampler = create_sampler(
            self.lowered, sampler_config, starts.states, temperatures, self.rng, self.workers
        )
        if tempering := find_tempering(sampler):
            config = replace(config, ladder=tempering.ladder)
        self.progress.expect(MIN_WINDOW)
        sampler.skip(MIN_WINDOW, self.workers, self.progress)
        length = MIN_WINDOW
        cost = MIN_WINDOW * sampler.work
        while True:
            window = record_window(sampler, length, self.symmetry, self.workers, self.progress)
            report = self._summarize_window(window, length, sampler, starts.origins, config)
            counting_cost = _COUNTING_COST * MIN_WINDOW * window.frequencies.size
            cost += length * sampler.work + counting_cost
            is_progressing = report.autocorrelation_time < _RESOLVED_FRACTION * length
            budget = _BUDGET_EXTENSION * max_cost if is_progressing else max_cost
            length *= 2
            next_cost = length * sampler.work + counting_cost
            if report.is_mixed or length > max_window or cost + next_cost > budget:
                return report

    def _summarize_window(
        self, window: Window, length: int, sampler: Sampler, origins: np.ndarray, config: SamplerConfig
    ) -> MixingReport:
        energy_means = window.energies.mean(axis=1)
        free_energy_bounds = energy_means - min(self.temperature, 1e200) * window.bound_entropies()
        chains = np.flatnonzero(~self._find_negligible_chains(origins, energy_means, free_energy_bounds))
        chains = chains[np.argsort(free_energy_bounds[chains], kind="stable")]
        chains = chains[select_distant_rows(window.frequencies[chains].reshape(len(chains), -1), len(chains))]
        window = window.select_chains(chains)
        trapped = window.find_trapped_variables()
        do_chains_agree, slowest_time = window.diagnose_mixing(self.temperature)
        return MixingReport(
            is_mixed=do_chains_agree and not len(trapped),
            config=config,
            window=length,
            autocorrelation_time=max(slowest_time * length / DRAW_COUNT, 1.0),
            sweep_cost=sampler.work / sampler.count,
            states=sampler.states()[chains],
            origins=origins[chains],
            energy_means=energy_means[chains],
            energy_deviations=window.energies.std(axis=1),
            free_energy_bounds=free_energy_bounds[chains],
            differs_from_first=window.find_rival_chains(),
            trapped=trapped,
            is_symmetry_broken=window.is_aligned,
        )

    def _find_negligible_chains(
        self, origins: np.ndarray, energy_means: np.ndarray, free_energy_bounds: np.ndarray
    ) -> np.ndarray:
        """Per chain: whether it may be ignored. The free energy of a mode is at most its mean energy."""
        margin = NEGLIGIBLE_LOG_WEIGHT * self.temperature
        is_negligible = (origins == Origin.ORDERED) & (free_energy_bounds > energy_means.min() + margin)
        is_random = origins == Origin.RANDOM
        if is_random.all() or not is_random.any() or find_lattice_defects(self.lowered) is None:
            return is_negligible
        ordered_energy = energy_means[~is_random].min()
        # Domain walls add a significant energy, yet far less than a disordered phase would.
        max_wall_energy = _MAX_DOMAIN_WALL_FRACTION * (_compute_random_energy(self.lowered) - ordered_energy)
        excess_energies = energy_means - ordered_energy
        has_domains = (excess_energies > margin) & (excess_energies < max_wall_energy)
        return is_negligible | (is_random & (has_domains | (free_energy_bounds > ordered_energy + margin)))


def _compute_random_energy(lowered: Lowered) -> float:
    return float(lowered.energy(random_start(lowered, 1, np.random.default_rng(0)))[0])
