"""What `sweep` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..analysis.errors import Estimate
from ..model import Model
from ..runtime.display import Table
from ..runtime.results import Recorded, split_components
from .order_check import describe_missed_order
from .points import Point
from .reweighting import Smooth, reweight_traces
from .thermodynamics import NAMES, main_estimates
lazy from ..plot.curves import plot_curve


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Recorded):
    """Observables per site against temperature. Each has `.value` and `.error`, one standard error.

    Attributes:
        temperatures: In the order given; every array here follows it.
        magnetization: Signed. Two labels count as ∓1, and other numbers as themselves.
        order_parameter: ⟨|m|⟩, for the `m` that `order` names: "uniform", "staggered" or "potts".
        susceptibility: `N (⟨m²⟩ - ⟨|m|⟩²) / T`, of the same `m`.
        binder: `1 - ⟨m⁴⟩ / 3⟨m²⟩²`.
        ess: The effective sample size of the energy or the order parameter, whichever is smaller.
        converged: False where the run was too short for its values and errors to be trusted.
        overlap: ⟨|q|⟩ between pairs of chains if the model is frustrated, and otherwise None.
        overlap_binder: The Binder cumulant of that `q`.
        observables: Those passed to `sweep`, by name.
        sweeps: The measured sweeps of each chain at each temperature; `methods` and `kernels` likewise.
        swap_rates: With tempering, the share of swaps accepted with the next hotter rung; else NaN.
    """

    temperatures: np.ndarray
    energy: Estimate
    magnetization: Estimate
    abs_magnetization: Estimate
    order_parameter: Estimate
    specific_heat: Estimate
    susceptibility: Estimate
    binder: Estimate
    overlap: Estimate | None
    overlap_binder: Estimate | None
    observables: dict[str, Estimate]
    order: str
    ess: np.ndarray
    converged: np.ndarray
    model: Model
    sweeps: np.ndarray
    burn_in: int
    chains: int
    methods: tuple[str, ...]
    kernels: tuple[str, ...]
    swap_rates: np.ndarray
    _traces: list[np.ndarray]  # Per temperature, some of the measurements (draw, measure)
    _last: np.ndarray  # Label indices (temperature, variable), a quarter of the size of their values

    _axes = ("temperature",)

    @property
    def method(self) -> str:
        """The methods that ran, joined by "+"."""
        return "+".join(sorted(set(self.methods)))

    @property
    def kernel(self) -> str:
        """The kernels that ran, joined by "+"."""
        return "+".join(sorted(set(self.kernels)))

    @property
    def duration(self) -> str:
        """The length of the runs, in words."""
        bound = "up to " if len(set(self.sweeps)) > 1 else ""
        return f"{bound}{self.sweeps.max():,} sweeps at each temperature"

    @property
    def order_warning(self) -> str | None:
        """Why `order_parameter` does not describe the model's order, such as stripes along either axis."""
        return describe_missed_order(self.model.lowered, self._last, self.order_parameter.value)

    def snapshot(self, index: int) -> np.ndarray:
        """The last state at `temperatures[index]`."""
        return self.model.lowered.labels.decode(self._last[index]).reshape(self.model.domain.shape)

    def reweight(self, temperatures: Any = 200) -> Smooth:
        """Smooth curves, by multi-histogram reweighting of the runs (Ferrenberg and Swendsen, 1989).

        Args:
            temperatures: Values within the range that was swept, or an int for that many across it.
        """
        return reweight_traces(
            self._traces, self.temperatures, self.converged, self.model.domain.size, temperatures
        )

    def table(self) -> str:
        """The results as text. `1.234(56)` is 1.234 ± 0.056."""
        return self._as_table().text()

    def _as_table(self) -> Table:
        order_heading = "|m|" if self.order == "uniform" else f"|m| {self.order}"
        notes = [] if self.converged.all() else ["* not converged: run more sweeps"]
        if order_warning := self.order_warning:
            order_heading += " (!)"
            notes.append(f"(!) {order_warning}")
        shown = main_estimates(self, order_heading)
        shown |= {"|q|": self.overlap} if self.overlap else {}
        shown |= {f"⟨{name}⟩": each for name, each in self.observables.items() if each.value.ndim == 1}
        columns = {"T": [f"{each:.5g}" for each in self.temperatures], **shown}
        columns |= {"ESS": [f"{each:,.0f}" for each in self.ess], "method": self.methods}
        return Table.of_columns(
            f"Curve: {self.duration}",
            columns | {"": np.where(self.converged, "", "*")},
            "\n".join(notes),
        )

    def columns(self) -> dict[str, Any]:
        """An entry per temperature under each heading: every value and error, then the diagnostics.

        The components of array-valued observables come last, as "observable_name[0]" and so on.
        """
        columns = self._get_scalar_columns()
        for name, estimate in self._get_array_estimates().items():
            errors = split_components(estimate.error)
            for index, values in split_components(estimate.value).items():
                columns[f"observable_{name}{index}"] = values
                columns[f"observable_{name}{index}_error"] = errors[index]
        return columns

    def _get_array_estimates(self) -> dict[str, Estimate]:
        return {str(name): estimate for name, estimate in self.observables.items() if estimate.value.ndim > 1}

    def _get_array_values(self) -> dict[str, np.ndarray]:
        arrays = {}
        for name, estimate in self._get_array_estimates().items():
            arrays[name] = estimate.value
            arrays[f"{name}_error"] = estimate.error
        return arrays

    def _get_scalar_columns(self) -> dict[str, Any]:
        estimates = {name: getattr(self, name) for name in (*NAMES, "overlap", "overlap_binder")}
        estimates |= {
            f"observable_{name}": each for name, each in self.observables.items() if each.value.ndim == 1
        }
        columns: dict[str, Any] = {"temperature": self.temperatures}
        for name, each in estimates.items():
            columns |= {name: each.value, f"{name}_error": each.error} if each else {}
        return columns | {
            "ess": self.ess,
            "converged": self.converged,
            "sweeps": self.sweeps,
            "method": self.methods,
        }

    def plot(self) -> Any:
        """A matplotlib figure: the curves, over the exact solution where there is one, and snapshots."""
        return plot_curve(self)

    def __repr__(self) -> str:
        return f"Curve(up to {self.sweeps.max():,} sweeps, kernel {self.kernel!r})\n{self.table()}"


def stacked_columns(curves: Sequence[Curve], sizes: Sequence[float]) -> dict[str, Any]:
    parts = [
        {"size": [size] * len(curve.ess)} | curve.columns() for size, curve in zip(sizes, curves, strict=True)
    ]
    shared = (name for name in parts[0] if all(name in part for part in parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def join_points(
    model: Model, temperatures: np.ndarray, points: list[Point], burn_in: int, chains: int
) -> Curve:
    def joined(rows: list[dict[str, Estimate]]) -> dict[str, Any]:
        return {
            name: Estimate(
                np.array([row[name].value for row in rows]), np.array([row[name].error for row in rows]), name
            )
            for name in rows[0]
        }

    order = model.lowered.order.name
    estimates: dict[str, Any] = {"overlap": None, "overlap_binder": None}
    estimates |= joined([point.estimates for point in points])
    estimates["order_parameter"] = replace(estimates["order_parameter"], name=f"{order} order parameter")
    return Curve(
        temperatures=temperatures,
        **estimates,
        observables=joined([point.observables for point in points]),
        order=order,
        ess=np.array([point.ess for point in points]),
        converged=np.array([point.converged for point in points]),
        model=model,
        sweeps=np.array([point.sweeps for point in points]),
        burn_in=burn_in,
        chains=chains,
        methods=tuple(point.method for point in points),
        kernels=tuple(point.kernel for point in points),
        swap_rates=np.array([point.swap_rate for point in points]),
        _traces=[point.trace for point in points],
        _last=np.array([point.last for point in points]),
    )
