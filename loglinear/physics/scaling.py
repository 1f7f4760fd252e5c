"""Finite-size scaling: sweeps of several sizes that close in on where their Binder cumulants cross."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..model import Model, require_model
from ..runtime.checkpoints import checkpointing
from ..runtime.checks import real_array, whole_number
from ..runtime.seeds import Seed, generator, recorded
from ..runtime.tasks import Context, require_executor, running
from ..structure.fingerprints import fingerprint
from .crossings import NoCrossingError, Scaling, binder_crossing, require_symmetry
from .curve import Curve
from .measuring import FORMS
from .recording import TRACE
from .request import Request

_MAX_ROUNDS = 10
_MOST_RUNS = 128  # For each size, near the crossing.


def finite_size_scaling(
    build: Callable[[int], Model],
    sizes: Sequence[int],
    temperatures: Any,
    *,
    sweeps: int = 4000,
    target_error: float = 5e-4,
    max_sweeps: int = 1_000_000,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Scaling:
    """Find a continuous transition among `temperatures`, and sweep on near it until Tc is precise.

    Args:
        build: Makes the model of a given size.
        sizes: Two or more; three let the error allow for corrections to scaling.
        temperatures: A coarse range with the transition inside.
        sweeps: At each of those temperatures.
        target_error: The relative statistical error of Tc to reach.
        max_sweeps: The longest that a run may grow. Where length does not help, a size gets up to 128 runs.
        options: `method`, `burn_in` and `chains`, as for `sweep`.
        checkpoint, executor, seed, threads, progress: As for `sweep`.

    >>> import loglinear as ll
    >>> torus = lambda side: ll.ising(ll.Grid((side, side), periodic=True))
    >>> found = finite_size_scaling(torus, [8, 16], np.linspace(1.5, 3.5, 9), target_error=2e-3, seed=0)
    >>> round(found.critical_temperature.value, 1)
    2.3
    """
    sizes = sorted({whole_number("a size", size) for size in sizes})
    if not callable(build):
        raise TypeError("build must be a function from a size to a Model")
    if len(sizes) < 2:
        raise ValueError("finite-size scaling needs two or more different sizes")
    if not real_array("target_error", target_error) > 0:
        raise ValueError(f"target_error must be above 0, got {target_error}")
    require_executor(executor)
    request = Request.checked(temperatures, sweeps, **options)
    max_sweeps = whole_number("max_sweeps", max_sweeps)
    models = [require_model(build(size)) for size in sizes]
    request.require_room(models[-1])
    parameters = request.parameters() | {
        "sizes": sizes,
        "target_error": float(target_error),
        "max_sweeps": max_sweeps,
    }

    def describe() -> dict[str, Any]:
        return {
            "call": "finite_size_scaling",
            **parameters,
            "models": [fingerprint(each.lowered) for each in models],
        }

    with (
        checkpointing(checkpoint, describe, seed, FORMS) as (journal, seed),
        running("scaling", journal, executor, threads, progress) as context,
    ):
        record, rng = recorded(seed), generator(seed)
        coarse = [request.run(model, rng, context) for model in models]
        result = refine_crossing(coarse, sizes, target_error, max_sweeps, rng, context, **options)
    return replace(result, seed=record, parameters=parameters)


def refine_crossing(
    coarse: Sequence[Curve],
    sizes: Sequence[int],
    target_error: float,
    max_sweeps: int,
    rng: np.random.Generator,
    context: Context,
    **options: Any,
) -> Scaling:
    """Sweep on near the transition that `coarse` shows, from the smallest size to the largest."""

    def sweep(model: Model, temperatures: np.ndarray, sweeps: int) -> Curve:
        return Request.checked(temperatures, sweeps, **options).run(model, rng, context)

    sweeps, count, largest = min(2000, max_sweeps), 4, coarse[-1]
    coldest, hottest = largest.temperatures.min(), largest.temperatures.max()
    require_symmetry(largest.model)
    centre, heat = _peak(largest, partial(sweep, largest.model, sweeps=sweeps // 2 + 1))
    result = None
    for _ in range(_MAX_ROUNDS):
        curves, reach = [], 1.0 if result else 2.0
        for model in (curve.model for curve in coarse):
            # Energy histograms this far apart in relative temperature overlap well.
            width = min(reach / np.sqrt(model.domain.size * heat), 0.3)
            longer = min(np.sqrt(largest.model.domain.size / model.domain.size), 4)
            curves.append(
                sweep(model, centre * (1 + width * np.linspace(-1, 1, count)), int(sweeps * longer))
            )
        try:
            result = binder_crossing(curves, sizes)
        except NoCrossingError as missed:
            result, sweeps = None, min(sweeps * 3 // 2, max_sweeps)
            centre *= 1 + width if missed.hotter else 1 - width
            if coldest * (1 - 2 * width) < centre < hottest * (1 + 2 * width):
                continue
            break
        centre, shortfall = result.crossings.value[-1], result.crossings.error[-1] / (target_error * centre)
        is_outside = max(coldest - centre, centre - hottest) > 4 * result.crossings.error[-1]
        if is_outside or (shortfall <= 1 and result.converged):
            break
        growth = np.clip(1.4 * shortfall**2, 2, 16)
        # Reweighting keeps only so much of each run. Past that, more runs help and longer ones do not.
        room = TRACE / 2 / min(np.median(curve.ess) for curve in curves[-2:]) if result.converged else growth
        longer = min(growth, max(room, 1), max_sweeps / sweeps)
        more = min(round(count * growth / longer), _MOST_RUNS) if room < growth else count
        if longer * more < 1.2 * count:
            break
        sweeps, count = int(sweeps * longer), more
    if result is None or not coldest <= centre <= hottest:
        raise NoCrossingError(f"the Binder cumulants do not cross between T = {coldest:g} and {hottest:g}")
    return replace(result, curves=tuple(coarse), converged=result.converged and bool(shortfall <= 1))


def _peak(curve: Curve, sweep: Callable[[np.ndarray], Curve]) -> tuple[float, float]:
    """Close in on the susceptibility's peak until histograms overlap. Returns T and the specific heat."""
    while True:
        order = np.argsort(curve.temperatures)
        peak = int(curve.susceptibility.value[order].argmax())
        low, centre, high = curve.temperatures[order[np.clip([peak - 1, peak, peak + 1], 0, len(order) - 1)]]
        heat, high = max(curve.specific_heat.value[order[peak]], 0.5), min(high, 2 * centre)
        if high - low <= 3 * centre / np.sqrt(curve.model.domain.size * heat):
            return centre, heat
        curve = sweep(np.linspace(low, high, 7))
