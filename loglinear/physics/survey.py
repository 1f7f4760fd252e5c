"""The initial states of a sweep's chains: one in each mode that matters at a temperature."""

from dataclasses import dataclass

import numpy as np

from ..model import Model
from ..runtime.tasks import Context
from ..sampling.factory import SamplerConfig
from ..sampling.mixing import MIN_WINDOW, MixingTest
from ..sampling.overdispersed import Origin
from ..structure.modes import find_lattice_defects
from ..structure.symmetry import find_label_symmetry

_MIN_START_COUNT = 8


@dataclass(frozen=True)
class Survey:
    states: np.ndarray  # Label indices (chain, variable).
    gibbs_mixes: bool  # Whether Gibbs chains from overdispersed starts came to agree.
    is_first_order: bool = False  # Whether phases coexist that tempering cannot connect.


def survey_modes(
    model: Model,
    temperature: float,
    chain_count: int,
    sweep_count: int,
    rng: np.random.Generator,
    context: Context,
) -> Survey:
    """A task. It runs overdispersed Gibbs chains, to leave out the phases of negligible weight."""
    lowered = model.lowered
    test = MixingTest(
        lowered, temperature, find_label_symmetry(lowered), rng, context.workers, context.progress
    )
    starts = test.draw_starts(max(2 * chain_count, _MIN_START_COUNT))
    if (starts.origins == Origin.REQUIRED).all():
        return Survey(starts.states[np.arange(chain_count) % len(starts.states)], gibbs_mixes=False)
    # Only on a regular lattice can a longer run show that a phase is metastable.
    max_window = MIN_WINDOW if find_lattice_defects(lowered) is None else sweep_count // 4
    report = test.run(SamplerConfig("gibbs"), starts, max_window, np.inf)
    return Survey(report.select_states(chain_count), report.is_mixed, report.is_first_order)
