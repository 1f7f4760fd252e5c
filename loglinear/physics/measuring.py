"""Running one method at some temperatures, as tasks. How they are split depends on counted work alone."""

import copy
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..analysis import Estimate
from ..model import Model
from ..runtime.packing import dataclass_form
from ..runtime.tasks import Context
from ..structure.lowered import Lowered
from ..structure.modes import needs_mixing_test
from .points import Goal, Point
from .runs import run_chains
from .survey import Survey, survey_modes

FORMS = {kind.__name__: dataclass_form(kind) for kind in (Estimate, Point, Survey)}  # What checkpoints hold.

TASK_UPDATES = 2e10  # Of the spins of a lattice, one at a time.
_SLOWER = 20  # Times, for clusters or other models.
_MAX_SURVEYED_SWEEPS = 40_000  # The length that a survey assumes for a run with a target error.
_FULL_LANES = 16  # Chains, which the kernel for graphs sweeps at the cost of one.


@dataclass(frozen=True)
class Setting:
    """What all the runs of one sweep share."""

    model: Model
    chains: int
    rng: np.random.Generator
    context: Context
    surveys: dict[float, Survey] = field(default_factory=dict)  # By temperature.

    @property
    def lowered(self) -> Lowered:
        return self.model.lowered


def survey_temperatures(setting: Setting, temperatures: np.ndarray, goal: Goal) -> None:
    """Fill `setting.surveys` for the temperatures at which a rugged model may be multimodal."""
    lowered = setting.lowered
    if not lowered.is_rugged:
        return
    surveyed = [value for value in np.unique(temperatures).tolist() if needs_mixing_test(lowered, value)]
    rngs = map(np.random.default_rng, setting.rng.integers(2**63, size=(len(surveyed), 2)))
    sweep_count = max(goal.sweeps, min(goal.max_sweeps, _MAX_SURVEYED_SWEEPS))
    tasks = (
        partial(survey_modes, setting.model, temperature, setting.chains, sweep_count, rng)
        for temperature, rng in zip(surveyed, rngs, strict=True)
    )
    setting.surveys.update(zip(surveyed, setting.context.run(tasks, len(surveyed)), strict=True))


def measure(setting: Setting, method: str, temperatures: np.ndarray, goal: Goal) -> list[Point]:
    count, rng = _count_tasks(setting, method, len(temperatures), goal), setting.rng
    rngs = (
        [copy.deepcopy(rng)]
        if count == 1
        else list(map(np.random.default_rng, rng.integers(2**63, size=(count, 2))))
    )
    surveys = [setting.surveys.get(temperature) for temperature in temperatures.tolist()]
    tasks = (
        partial(
            run_chains,
            setting.model,
            setting.chains,
            method,
            temperatures[first::count],
            surveys[first::count],
            goal,
            own,
        )
        for first, own in enumerate(rngs)
    )
    results = setting.context.run(tasks, count)
    if count == 1:
        rng.bit_generator.state = results[0][1].bit_generator.state
    return [results[row % count][0][row // count] for row in range(len(temperatures))]


def _count_tasks(setting: Setting, method: str, temperatures: int, goal: Goal) -> int:
    if method == "tempering":  # A ladder needs all its rungs.
        return 1
    lowered, sweeps = setting.lowered, goal.burn_in + max(goal.sweeps, min(goal.max_sweeps, 10 * goal.sweeps))
    is_quick = method in ("gibbs", "metropolis") and lowered.couplings is not None
    updates = lowered.domain.size * setting.chains * temperatures * sweeps * (1 if is_quick else _SLOWER)
    has_lanes = (lowered.spins or lowered.products) is not None and lowered.couplings is None
    most = min(
        updates / TASK_UPDATES, temperatures * min(1, setting.chains / _FULL_LANES if has_lanes else 1)
    )
    return 2 ** int(np.log2(max(most, 1))) if most < temperatures else temperatures
