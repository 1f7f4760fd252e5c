"""A sweep's arguments, checked, and ready to run on any model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..domains import Grid
from ..model import Model
from ..runtime.checks import MAX_COUNT, one_of, positive_temperatures, real_array, whole_number
from ..runtime.memory import require_memory
from ..runtime.tasks import Context
from ..sampling.choosing import CLUSTER_METHODS, METHODS, require_cluster_bonds
from ..sampling.observing import Observables, require_observables
from ..structure.bit_lattice import estimate_coupling_bytes
from .curve import Curve, join_points
from .measuring import Setting, measure, survey_temperatures
from .planning import measure_by_best_methods
from .points import Goal
from .thermodynamics import NAMES

MAX_SWEEPS = 10_000_000
_BYTES_PER_SITE = 3  # Of each chain
_TRACE_BYTES_PER_SWEEP = 50
_BYTES_PER_CHAIN, _BYTES_PER_TEMPERATURE = 60_000, 800_000  # Binned moments; traces for reweighting.


@dataclass(frozen=True)
class Request:
    temperatures: np.ndarray
    method: str
    chains: int | None
    goal: Goal

    @classmethod
    def checked(
        cls,
        temperatures: Any,
        sweeps: int | None = None,
        burn_in: int | None = None,
        method: str = "auto",
        chains: int | None = None,
        target_error: float | Mapping[str, float] | None = None,
        max_sweeps: int = MAX_SWEEPS,
        observables: Observables | None = None,
    ) -> Request:
        temperatures = np.atleast_1d(positive_temperatures("temperatures", temperatures))
        if temperatures.ndim != 1 or not len(temperatures):
            raise ValueError(
                f"temperatures must be a list of one or more numbers, got shape {temperatures.shape}"
            )
        sweeps = whole_number(
            "sweeps", (10_000 if target_error is None else 2000) if sweeps is None else sweeps, 1, MAX_COUNT
        )
        burn_in = (
            max(100, sweeps // 10) if burn_in is None else whole_number("burn_in", burn_in, 0, MAX_COUNT)
        )
        max_sweeps = whole_number("max_sweeps", max_sweeps) if target_error is not None else 0
        require_observables(observables)
        if taken := set(observables or ()) & {*NAMES, "overlap", "overlap_binder"}:
            raise ValueError(f"the name {taken.pop()!r} belongs to a built-in observable; choose another")
        errors = _relative_errors(target_error, observables)
        return cls(
            temperatures,
            one_of("method", method, ("auto", *METHODS)),
            None if chains is None else whole_number("chains", chains),
            Goal(burn_in, min(sweeps, max_sweeps or sweeps), max_sweeps, errors, observables),
        )

    def parameters(self) -> dict[str, Any]:
        goal = self.goal
        return {
            "temperatures": self.temperatures,
            "sweeps": goal.sweeps,
            "burn_in": goal.burn_in,
            "method": self.method,
            "chains": self.chains,
            "target_error": dict(goal.relative_errors) or None,
            "max_sweeps": goal.max_sweeps or None,
            "observables": list(goal.observables or ()) or None,
        }

    def require_room(self, model: Model, at_once: int = 1) -> None:
        """Raise MemoryError unless `at_once` such sweeps of `model` fit in memory together."""
        site_count = model.domain.size
        self.check_memory(site_count, self.chains or 1, at_once)  # Lowering the model allocates too.
        couplings = None if self.method in CLUSTER_METHODS else model.lowered.couplings
        coupling_bytes = 0
        if couplings is not None and isinstance(model.domain, Grid):
            coupling_bytes = estimate_coupling_bytes(model.domain, len(couplings))
        self.check_memory(site_count, self._chains_for(model), at_once, coupling_bytes)

    def check_memory(
        self, site_count: int, chain_count: int = 1, concurrent_count: int = 1, model_bytes: int = 0
    ) -> None:
        """Raise MemoryError unless the chains at all temperatures, and `model_bytes` more, fit in memory."""
        chain_bytes = chain_count * (_BYTES_PER_SITE * site_count + _BYTES_PER_CHAIN)
        trace_bytes = min(_BYTES_PER_TEMPERATURE, _TRACE_BYTES_PER_SWEEP * self.goal.sweeps * chain_count)
        sweep_bytes = model_bytes + len(self.temperatures) * (chain_bytes + trace_bytes)
        advice = "use fewer temperatures"
        if chain_count > 1:
            advice += " or chains"
        if concurrent_count > 1:
            advice += " or threads"
        require_memory(concurrent_count * sweep_bytes, "this sweep", f"{advice}, or a smaller lattice")

    def run(self, model: Model, rng: np.random.Generator, context: Context) -> Curve:
        if self.method in CLUSTER_METHODS:  # Before the survey is run and checkpointed.
            require_cluster_bonds(model.lowered, self.method, self.temperatures.min())
        setting = Setting(model, self._chains_for(model), rng, context)
        observables = self.goal.observables or {}
        functions = {f"observable {name!r}": function for name, function in observables.items()}
        with context.checkpoint.track_functions(functions):
            if self.method != "exact":
                survey_temperatures(setting, self.temperatures, self.goal)
            if self.method == "auto":
                points = measure_by_best_methods(setting, self.temperatures, self.goal)
            else:
                points = measure(setting, self.method, self.temperatures, self.goal)
        curve = join_points(model, self.temperatures, points, self.goal.burn_in, setting.chains)
        return replace(curve, parameters=self.parameters())

    def _chains_for(self, model: Model) -> int:
        return self.chains or (4 if model.lowered.is_rugged else 1)


def _relative_errors(target: Any, observables: Observables | None) -> tuple[tuple[str, float], ...]:
    if target is None:
        return ()
    targets = target if isinstance(target, Mapping) else {"specific_heat": target, "susceptibility": target}
    for name, error in targets.items():
        one_of("a name in target_error", name, [*NAMES, *(observables or ())])
        if np.ndim(error) or not real_array("target_error", error) > 0:
            raise ValueError(f"target_error must be a number above 0, got {error!r}")
    return tuple((name, float(error)) for name, error in targets.items())
