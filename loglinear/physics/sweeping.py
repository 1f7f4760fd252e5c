"""The verb `sweep`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..model import Model, require_model
from ..runtime.checkpoints import checkpointing
from ..runtime.seeds import Seed, generator, recorded
from ..runtime.tasks import require_executor, running
from ..sampling.observing import Observables
from ..structure.fingerprints import fingerprint
from .curve import Curve
from .measuring import FORMS
from .request import MAX_SWEEPS, Request


def sweep(
    model: Model,
    temperatures: Any,
    *,
    sweeps: int | None = None,
    burn_in: int | None = None,
    method: str = "auto",
    chains: int | None = None,
    target_error: float | Mapping[str, float] | None = None,
    max_sweeps: int = MAX_SWEEPS,
    observables: Observables | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Curve:
    """Measure energy, magnetization, specific heat, susceptibility and Binder cumulant against temperature.

    Every sweep is measured, and the errors allow for autocorrelation. See Newman and Barkema, "Monte
    Carlo Methods in Statistical Physics" (1999).

    Args:
        model: Any model.
        temperatures: Shape (temperature,), in any order.
        sweeps: Measured sweeps of each chain: 10,000 by default. With `target_error`, the first 2,000.
        burn_in: Sweeps to discard first. By default a tenth as many, and at least 100.
        method: One that `sample` takes, or "auto" to choose for each temperature by short trials.
        chains: Independent chains at each temperature. By default 1, or 4 if the model has frustration,
            constraints, competing fields or a first-order transition, where only
            their disagreement shows that a chain is trapped.
        target_error: Sweep on at each temperature until it has converged and the specific heat and
            susceptibility have this relative error. A mapping such as `{"energy": 1e-4}` names others.
        max_sweeps: Where to give up on `target_error` and mark the temperature as not converged.
        observables: Functions of one state by name. They see about a thousand states of each chain.
        checkpoint: A file that keeps the work so far. The same call then continues from it, to the same
            result.
        executor: A `concurrent.futures.Executor` or a Dask client, to run groups of temperatures on. The
            result is the same as without.
        seed, threads, progress: As for `sample`.

    >>> import loglinear as ll
    >>> curve = ll.sweep(ll.ising(ll.Grid((16, 16), periodic=True)), [1.5, 3.5], seed=0)
    >>> curve.energy.value.round(1)
    array([-2. , -0.7])
    """
    require_model(model)
    require_executor(executor)
    request = Request.checked(
        temperatures, sweeps, burn_in, method, chains, target_error, max_sweeps, observables
    )
    request.require_room(model)

    def describe() -> dict[str, Any]:
        return {"call": "sweep", **request.parameters(), "model": fingerprint(model.lowered)}

    with (
        checkpointing(checkpoint, describe, seed, FORMS) as (journal, seed),
        running("sweeping", journal, executor, threads, progress) as context,
    ):
        record = recorded(seed)
        return replace(request.run(model, generator(seed), context), seed=record)
