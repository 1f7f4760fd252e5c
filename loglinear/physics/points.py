"""What a run is to reach, and what it has found at each temperature."""

from dataclasses import dataclass

import numpy as np

from ..analysis import Estimate, estimate, split_rhat
from ..runtime.threads import Workers
from ..sampling.observing import Observables
from ..sampling.sampler import Sampler
from ..sampling.tempering import Tempering
from ..sampling.walls import walled_in
from .mirror import allow_for_mirror_images
from .overlaps import summarize_overlaps
from .recording import Recording
from .thermodynamics import NAMES, thermodynamics

_MAX_OBSERVABLE_RHAT = 1.2


@dataclass(frozen=True)
class Goal:
    burn_in: int
    sweeps: int
    max_sweeps: int = 0
    relative_errors: tuple[tuple[str, float], ...] = ()  # Sweep on, up to `max_sweeps`, until these are met.
    observables: Observables | None = None
    is_trial: bool = False  # Whether the run only chooses a method.


@dataclass(frozen=True)
class Point:
    """The outcome at one temperature."""

    estimates: dict[str, Estimate]  # `NAMES`, and those of the overlap if there is one
    observables: dict[str, Estimate]
    ess: float
    mixed: bool  # Whether the chains agree with one another and with themselves
    converged: bool
    sweeps: int
    method: str
    kernel: str
    work: float  # Of one sweep of its chains
    swap_rate: float  # With the next hotter rung; NaN without tempering
    last: np.ndarray
    trace: np.ndarray  # (draw, measure)


def find_points(
    method: str,
    temperatures: np.ndarray,
    goal: Goal,
    sampler: Sampler,
    recording: Recording,
    workers: Workers,
) -> tuple[list[Point], np.ndarray]:
    """The outcome so far, and how many times longer each temperature would have to run to meet the goal."""
    result = thermodynamics(recording, temperatures)
    last = sampler.states()[:: sampler.count // len(temperatures)]
    if method != "exact":
        allow_for_mirror_images(result, sampler.lowered, last, temperatures)
    walled = method not in ("exact", "blocks") and walled_in(sampler.lowered, workers) is not None
    estimates = {
        name: Estimate(result.values[row], result.errors[row], name) for row, name in enumerate(NAMES)
    }
    if recording.overlaps is not None:
        overlap = summarize_overlaps(recording.overlaps)
        estimates |= {"overlap": overlap.mean_size, "overlap_binder": overlap.binder}
    # Draws go last, behind the observable's own axes.
    own = {
        name: estimate(np.moveaxis(values, (1, 2), (-2, -1)), name)
        for name, values in recording.observed.items()
    }

    for values in recording.observed.values() if method != "exact" else ():
        rhats = split_rhat(np.moveaxis(values, (1, 2), (-2, -1)))
        result.mixed[rhats.reshape(len(temperatures), -1).max(axis=1, initial=1) > _MAX_OBSERVABLE_RHAT] = (
            False
        )

    growth = np.maximum(result.needed_ess / result.ess, np.where(result.mixed, 0, 2))
    for name, relative in goal.relative_errors:
        wanted = relative * np.abs((estimates | own)[name].value)
        error = (estimates | own)[name].error
        ratio = np.divide(error, wanted, out=np.where(error > 0, np.inf, 0), where=wanted > 0)
        growth = np.maximum(growth, ratio.clip(max=1e9).reshape(len(growth), -1).max(axis=1) ** 2)
        # A constant series has an error of 0 because it has seen no fluctuation, not because it is precise.
        is_constant = (
            result.is_constant[NAMES.index(name)]
            if name in NAMES
            else ~error.reshape(len(growth), -1).any(axis=1)
        )
        growth[is_constant] = np.inf
    swap_rates = np.full(len(temperatures), np.nan)
    if isinstance(sampler, Tempering):
        swap_rates = np.append(sampler.swap_rates, np.nan)[np.searchsorted(sampler.ladder, temperatures)]
    points = [
        Point(
            estimates={name: each[row] for name, each in estimates.items()},
            observables={name: each[row] for name, each in own.items()},
            ess=1.0 if walled else result.ess[row],
            mixed=result.mixed[row] and not walled,
            converged=growth[row] <= 1 and not walled,
            sweeps=recording.sweeps,
            method=method,
            kernel=sampler.kernel,
            work=sampler.work / len(temperatures),
            swap_rate=swap_rates[row],
            last=last[row],
            trace=recording.trace[row].reshape(-1, 3),
        )
        for row in range(len(temperatures))
    ]
    return points, np.zeros_like(growth) if walled else growth
