"""One method at some temperatures, from burn-in until its errors are small enough. It can stop and resume."""

from dataclasses import replace

import numpy as np

from ..model import Model
from ..runtime.tasks import Context
from ..sampling.chains import Chains
from ..sampling.choosing import CLUSTER_METHODS, make_chains
from ..sampling.factory import SamplerConfig, create_sampler
from ..sampling.starts import default_start
from ..sampling.verification import FinishedRun, verify_run
from ..structure.lowered import Lowered
from ..structure.modes import needs_mixing_test
from .points import Goal, Point, find_points
from .recording import Recording
from .survey import Survey
from .thermodynamics import NAMES

_MIN_WITNESS_COUNT = 4  # With fewer chains, their agreement does not show that the modes mix.
_MAX_GROWTH = 8  # A short run's errors are too uncertain to plan further ahead on.


def run_chains(
    model: Model,
    chains: int,
    method: str,
    temperatures: np.ndarray,
    surveys: list[Survey | None],
    goal: Goal,
    rng: np.random.Generator,
    context: Context,
) -> tuple[list[Point], np.random.Generator]:
    """A task. It also returns the generator, which on an executor is a copy."""
    lowered, workers, progress = model.lowered, context.workers, context.progress
    saved = context.checkpoint.snapshot()
    active, points, burnt = saved["place"] if saved else (np.arange(len(temperatures)), dict[int, Point](), 0)
    start = _select_initial_states(lowered, chains, method, [surveys[row] for row in active], rng)
    sampler = create_sampler(lowered, SamplerConfig(method), start, temperatures[active], rng, workers)
    del start
    recording = Recording(lowered, len(active), chains, goal.observables)
    if saved:
        sampler.restore(saved["sampler"])
        recording.restore(saved["recording"])
        rng.bit_generator.state = saved["rng"].bit_generator.state

    def snapshot() -> dict[str, object]:
        return {
            "place": (active, points, burnt),
            "sampler": sampler.snapshot(),
            "recording": recording.snapshot(),
            "rng": rng,
        }

    def plan(sweeps: int) -> None:
        is_watched = any(name not in NAMES for name, _ in goal.relative_errors)
        recording.plan(sweeps, looks_per=goal.sweeps if is_watched else sweeps)
        sampler.reset_counts()

    to_burn = 0 if method == "exact" else goal.burn_in - burnt
    progress.expect(to_burn)
    for series, _ in sampler.run(to_burn, workers):
        burnt += series.shape[1]
        progress.tick(series.shape[1])
        context.checkpoint.offer(snapshot)
    if not recording.planned:
        plan(goal.sweeps)
    while True:
        progress.expect(recording.planned - recording.sweeps)
        for sweeps in recording.run(sampler, workers):
            progress.tick(sweeps)
            context.checkpoint.offer(snapshot)
        found, growth = find_points(method, temperatures[active], goal, sampler, recording, workers)
        points |= dict(zip(active.tolist(), found, strict=True))
        if not (unfinished := growth > 1).any() or recording.sweeps >= goal.max_sweeps:
            results = [points[row] for row in range(len(temperatures))]
            if not goal.is_trial:
                results = _verify_points(lowered, chains, temperatures, surveys, results, context)
            return results, rng
        # A ladder needs all its rungs.
        if not unfinished.all() and isinstance(sampler, Chains) and method != "blocks":
            states, active = sampler.states()[np.repeat(unfinished, chains)], active[unfinished]
            sampler = make_chains(
                lowered, method, states, np.repeat(temperatures[active], chains), rng, workers
            )
            recording.keep_only(unfinished)
        wanted = recording.sweeps * min(1.05 * growth[unfinished].min(), _MAX_GROWTH)
        plan(int(min(max(wanted, 1.15 * recording.sweeps + 1), goal.max_sweeps)) - recording.sweeps)


def _select_initial_states(
    lowered: Lowered, chains: int, method: str, surveys: list[Survey | None], rng: np.random.Generator
) -> np.ndarray:
    """Label indices (temperature × chain, variable)."""
    if method == "exact":
        return np.empty((len(surveys) * chains, 0), np.uint8)
    if not lowered.is_rugged:
        return default_start(lowered, chains * len(surveys), rng)
    return np.concatenate(
        [
            default_start(lowered, chains, rng, scattered=True) if survey is None else survey.states
            for survey in surveys
        ]
    )


def _verify_points(
    lowered: Lowered,
    chains: int,
    temperatures: np.ndarray,
    surveys: list[Survey | None],
    points: list[Point],
    context: Context,
) -> list[Point]:
    """Where the run's own chains cannot show that its method mixes, overdispersed chains must."""
    method = points[0].method
    if method == "exact" or (chains >= _MIN_WITNESS_COUNT and method != "blocks" and lowered.is_rugged):
        return points
    if method in CLUSTER_METHODS and lowered.spins is not None and not lowered.is_rugged:
        return points  # Cluster updates of a ferromagnetic Ising model mix rapidly (Guo and Jerrum, 2018).
    verified = list(points)
    for row in np.argsort(temperatures, kind="stable").tolist():
        point = points[row]
        survey = surveys[row]
        temperature = float(temperatures[row])
        if (
            not point.converged
            or (survey and survey.gibbs_mixes)
            or not needs_mixing_test(lowered, temperature)
        ):
            continue
        run = FinishedRun(
            lowered,
            SamplerConfig(method),
            temperature,
            last_states=point.last[None],
            sweep_count=point.sweeps * chains,
            sweep_cost=point.work / chains,
            order_parameter=point.estimates["order_parameter"].value,
            has_default_start=True,
            is_symmetric_result=True,
        )
        report = verify_run(run, context.workers, context.progress)
        if report is not None and not report.is_mixed:
            verified[row] = replace(point, mixed=False, converged=False)
        elif method == "tempering":
            break  # The ladder of this temperature spans all the higher ones.
    return verified
