"""Whether a finished run has seen every mode, judged by further chains from overdispersed starts."""

from dataclasses import dataclass

import numpy as np

from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.modes import is_ordinary_ferromagnet, is_weakly_coupled
from ..structure.symmetry import LabelGroup, find_label_symmetry
from .choosing import CLUSTER_METHODS
from .factory import SamplerConfig
from .mixing import MixingReport, MixingTest
from .overdispersed import Starts
from .selection import select_ferromagnet_method

_MIN_COST = 3e8
_MAX_COST = 2e10
_MAX_COSTLY_CHAIN_COUNT = 12  # For tempering and block updates.
_MAX_MONOTONE_WINDOW = 1024
_MAX_TESTED_STATES = 2  # Of the run itself.


@dataclass(frozen=True)
class FinishedRun:
    lowered: Lowered
    config: SamplerConfig
    temperature: float
    last_states: np.ndarray  # Label indices (chain, variable).
    sweep_count: int  # Summed over the chains.
    sweep_cost: float  # Of one chain.
    order_parameter: float
    has_default_start: bool
    is_symmetric_result: bool  # Whether what the run reports is invariant under the model's label symmetry.


def verify_run(run: FinishedRun, workers: Workers, progress: Progress) -> MixingReport | None:
    """Test the run's method for about the cost of the run. None if the model's structure settles it."""
    lowered = run.lowered
    if is_ordinary_ferromagnet(lowered):
        if run.config.method in CLUSTER_METHODS or (run.has_default_start and _covers_ferromagnet(run)):
            return None
    elif is_weakly_coupled(lowered, run.temperature):
        return None
    symmetry = find_label_symmetry(lowered) if run.is_symmetric_result else LabelGroup(lowered.labels.most)
    rng = np.random.default_rng(0)  # The verdict is a function of the run alone.
    test = MixingTest(lowered, run.temperature, symmetry, rng, workers, progress)
    max_cost = float(np.clip(run.sweep_count * run.sweep_cost, _MIN_COST, _MAX_COST))
    if run.config.method == "gibbs" and not is_ordinary_ferromagnet(lowered):
        report = test.run_monotone(run.config, min(run.sweep_count, _MAX_MONOTONE_WINDOW), max_cost)
        if report is not None:
            return report
    is_costly = run.config.base_method in ("tempering", "blocks")
    starts = test.draw_starts(_MAX_COSTLY_CHAIN_COUNT) if is_costly else test.draw_starts()
    starts += Starts.from_states(run.last_states[:_MAX_TESTED_STATES])
    return test.run(run.config, starts, run.sweep_count, max_cost)


def _covers_ferromagnet(run: FinishedRun) -> bool:
    required = select_ferromagnet_method(run.lowered, run.temperature, run.order_parameter)
    return required.method == "gibbs" or run.is_symmetric_result
