"""What `sample` returns."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..analysis.diagnostics import autocorrelation_time, estimate, split_rhat
from ..domains import Grid
from ..model import Model
from ..runtime.display import Table
from ..runtime.progress import progress_bar
from ..runtime.results import Recorded, make_unique_name, split_components
from ..runtime.threads import Workers
from .factory import SamplerConfig
from .sampler import Memory
from .verification import FinishedRun, verify_run
lazy from ..io.arviz import to_arviz
lazy from ..plot.animation import save_gif
lazy from ..plot.samples import plot_samples

_MAX_RHAT = 1.05
_ENOUGH_SAMPLES = 50
_MAX_MARGINAL_ERROR = 0.035
_MAX_FAST_TIME = 3  # Draws.
_ENOUGH_SLOW_SAMPLES = 200  # The estimate of a long autocorrelation time is itself uncertain.


class _Mixing(NamedTuple):
    """The outcome of the test with overdispersed starts."""

    autocorrelation_time: float  # In sweeps, of the slowest variable.
    failure: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Recorded):
    """Draws from Markov chains. Successive draws are correlated.

    Attributes:
        states: Label values, shape (chain, draw, *shape); None with `keep_states=False`.
        energy: The total energy of each draw, shape (chain, draw).
        magnetization: Per site and signed, shape (chain, draw). Two labels count as ∓1.
        order_parameter: |m| for the uniform, staggered or Potts `m`, as in `Curve`.
        observables: The values of `sample(observables=...)` by name, each (chain, draw, ...).
        last: The final state of each chain, shape (chain, *shape).
        method: The method that ran.
        kernel: The name of the kernel that ran.
        ladder: With tempering, its temperatures; otherwise None.
        swap_rates: With tempering, the share of swaps accepted between each rung and the next.
        warning: Why the draws may not represent the model, if the sampler saw a reason.
    """

    states: Any
    energy: np.ndarray
    magnetization: np.ndarray
    order_parameter: np.ndarray
    observables: dict[str, np.ndarray]
    last: np.ndarray
    model: Model
    temperature: float
    burn_in: int
    thin: int
    method: str
    kernel: str
    ladder: np.ndarray | None
    swap_rates: np.ndarray | None
    warning: str | None
    _walled_in: bool
    _memory: Memory

    _axes = "chain", "draw"

    @cached_property
    def autocorrelation_time(self) -> float:
        """In draws, of the energy or the order parameter, whichever is slower. Independent draws have 1."""
        if self.method == "exact":
            return 1.0
        return float(self.energy.shape[1] if self._walled_in else autocorrelation_time(self._traces).max())

    @property
    def ess(self) -> float:
        """The effective sample size: how many independent draws all these are worth."""
        return max(self.energy.size / self.autocorrelation_time, 1.0)

    @cached_property
    def rhat(self) -> float:
        """The largest split R-hat of energy, order parameter and signed magnetization; inf if walled in."""
        return np.inf if self._walled_in else float(split_rhat([*self._traces, self.magnetization]).max())

    @property
    def converged(self) -> bool:
        """Whether the draws are exact, or pass the diagnostics and agree with overdispersed chains.

        Unless `sample` has already tested the method, the first access may run those chains, for about as
        long as the run itself and at most about a minute.
        """
        return self._diagnose_failure() is None

    def _diagnose_failure(self) -> str | None:
        """Why the draws have not converged, or None if they have."""
        too_few = "too few independent draws to tell"
        draw_count = self.energy.shape[1]
        if self.method == "exact" or self.warning:
            return self.warning
        if "mixing_failure" in self._memory:
            return self._memory["mixing_failure"]
        if self.rhat >= _MAX_RHAT:
            return "the chains drift or disagree" if draw_count >= 4 else too_few
        if self.ess < _ENOUGH_SAMPLES or self._has_slow_magnetization():
            return too_few
        slowest_time = max(self._mixing.autocorrelation_time / self.thin, 1)
        required_ess = np.clip(3 * slowest_time, _ENOUGH_SAMPLES, _ENOUGH_SLOW_SAMPLES)
        is_long_enough = self.energy.size >= required_ess * slowest_time
        is_burned_in = self.burn_in + draw_count * self.thin >= 10 * self._mixing.autocorrelation_time
        return self._mixing.failure or (None if is_long_enough and is_burned_in else too_few)

    def _has_slow_magnetization(self) -> bool:
        """Whether rare reversals, which `ess` does not cover, leave the weights of the phases uncertain."""
        max_error = _MAX_MARGINAL_ERROR * np.ptp(self.model.lowered.order.values)
        is_slow = autocorrelation_time(self.magnetization) > _MAX_FAST_TIME
        return bool(is_slow and estimate(self.magnetization).error > max_error)

    @cached_property
    def _mixing(self) -> _Mixing:
        memory = self._memory
        if "mixing_time" in memory or "mixing_failure" in memory:
            return _Mixing(memory.get("mixing_time", np.inf), memory.get("mixing_failure"))
        lowered = self.model.lowered
        config = SamplerConfig(self.method, self.ladder, memory.get("blocks"))
        run = FinishedRun(
            lowered,
            config,
            self.temperature,
            last_states=lowered.labels.encode(self.last.reshape(len(self.last), -1)),
            sweep_count=self.energy.size * self.thin,
            sweep_cost=memory.get("sweep_cost", lowered.domain.size),
            order_parameter=self.order_parameter.mean(),
            has_default_start=memory.get("has_default_start", False),
            is_symmetric_result=config.has_flips,
        )
        with Workers(1) as workers, progress_bar(None, 0, "testing convergence") as progress:
            report = verify_run(run, workers, progress)
        if report is None:
            return _Mixing(0.0)
        return _Mixing(
            report.autocorrelation_time, None if report.is_mixed else report.describe_failure(lowered)
        )

    def kept_states(self, purpose: str) -> np.ndarray:
        if self.states is None:
            raise ValueError(
                f"{purpose} needs the states, and these samples were drawn with keep_states=False"
            )
        return self.states

    def columns(self) -> dict[str, Any]:
        """A row for each draw of each chain, with a column for each variable unless the domain is a grid."""
        columns = self._get_scalar_columns()
        for name, values in self._get_array_values().items():
            components = split_components(values.reshape(self.energy.size, *values.shape[2:]))
            columns |= {f"observable_{name}{index}": column for index, column in components.items()}
        if self.states is not None and not isinstance(self.model.domain, Grid):
            for variable, labels in zip(
                self.model.domain, self.states.reshape(self.energy.size, -1).T, strict=True
            ):
                columns[make_unique_name(str(variable), columns, "variable_")] = labels
        return columns

    def to_xarray(self) -> Any:
        """With the states too, if they were kept, over the axes of the grid or the named variables."""
        dataset = super().to_xarray()
        domain = self.model.domain
        if self.states is None:
            return dataset
        if "states" in dataset:
            dataset = dataset.rename(states=make_unique_name("states", dataset.variables, "observable_"))
        dataset["states"] = [*self._axes, *(f"axis_{axis}" for axis in range(len(domain.shape)))], self.states
        if isinstance(domain, Grid):
            return dataset
        are_integers = all(type(variable) is int for variable in domain)
        return dataset.assign_coords(axis_0=list(domain) if are_integers else list(map(str, domain)))

    def _get_scalar_columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = dict(zip(self._axes, np.indices(self.energy.shape), strict=True))
        columns |= {name: getattr(self, name) for name in ("energy", "magnetization", "order_parameter")}
        columns |= {
            f"observable_{name}": values for name, values in self.observables.items() if values.ndim == 2
        }
        return {name: values.ravel() for name, values in columns.items()}

    def _get_array_values(self) -> dict[str, np.ndarray]:
        return {str(name): values for name, values in self.observables.items() if values.ndim > 2}

    def to_arviz(self) -> Any:
        """The draws as the posterior group of ArviZ's container. Needs the extra `loglinear[arviz]`."""
        return to_arviz(self)

    def plot(self) -> Any:
        """A matplotlib figure: traces, autocorrelation, swap rates if any and, on a grid, the last states."""
        return plot_samples(self)

    def animate(self, path: str | os.PathLike[str], *, chain: int = 0, fps: float = 20) -> None:
        """Save one chain's draws on a grid as a GIF."""
        save_gif(self, path, chain, fps)

    @property
    def _traces(self) -> np.ndarray:
        return np.stack([self.energy, self.order_parameter])

    def _as_table(self) -> Table:
        names = ["energy"] + ["magnetization", "order_parameter"] * self.model.lowered.labels.numeric
        series = {name: getattr(self, name) for name in names}
        series |= {f"⟨{name}⟩": each for name, each in self.observables.items() if each.ndim == 2}
        return Table.of_columns(repr(self), {"": list(series), "mean": [*map(estimate, series.values())]})

    def __repr__(self) -> str:
        chains, draws = self.energy.shape
        if self.method == "exact":
            return f"Samples({chains:,} x {draws:,} exact, independent draws at T = {self.temperature:g})"
        failure = self._diagnose_failure()
        verdict = "" if failure is None else f", not converged: {failure}"
        return (
            f"Samples({chains:,} x {draws:,} draws at T = {self.temperature:g}, method {self.method!r}, "
            f"kernel {self.kernel!r}, ESS {self.ess:,.0f}, R-hat {self.rhat:.2f}{verdict})"
        )


def require_samples(samples: Any) -> Samples:
    if not isinstance(samples, Samples):
        raise TypeError(f"expected a result of sample(), got a {type(samples).__name__}")
    return samples
