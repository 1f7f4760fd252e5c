"""Hysteresis: the magnetization that lags behind a changing field."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis import Estimate
from ..features import Feature, energy_table
from ..model import Model, require_model
from ..runtime.checks import one_of, real_array, whole_number
from ..runtime.display import Table, Tabular
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..sampling import sample
lazy from ..plot.studies import plot_loop


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Tabular):
    """A path through fields. It is out of equilibrium on purpose, and depends on the pace.

    Attributes:
        fields: In the order in which they were applied.
        magnetization: Per site, averaged over the sweeps at each field; errors are over the chains.
        area: `∮ h dm`, the work per site that is lost as heat.
    """

    fields: np.ndarray
    magnetization: Estimate
    area: Estimate
    temperature: float
    sweeps: int

    def plot(self) -> Any:
        """A matplotlib figure of the loop."""
        return plot_loop(self)

    def _as_table(self) -> Table:
        return Table.of_columns(repr(self), {"field": self.fields, "magnetization": self.magnetization})

    def __repr__(self) -> str:
        return f"Loop({len(self.fields)} fields at T = {self.temperature:g}, area {self.area})"


def hysteresis(
    model: Model,
    fields: Any,
    *,
    temperature: float = 1.0,
    sweeps: int = 10,
    chains: int = 8,
    method: str = "gibbs",
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Loop:
    """Add `-h Σ s` to a model and step `h` along a path (Chakrabarti and Acharyya, 1999).

    Args:
        model: Its variables must share their labels. Two labels count as ∓1. In a Potts model the
            first counts as 1, and the others as `-1 / (K - 1)`.
        fields: The path, or one number `H` for a loop from `H` to `-H` and back in 80 steps.
        sweeps: At each field. The chains first settle at the first one.
        method: "gibbs" or "metropolis".

    >>> import loglinear as ll
    >>> loop = hysteresis(ll.ising(ll.Grid((16, 16), periodic=True)), 2.0, temperature=1.5, seed=0)
    >>> loop.magnetization.value[[0, 20, 40, 60]].round()  # At h = 2, 0, -2, 0
    array([ 1.,  1., -1., -1.])
    """
    lowered, path = require_model(model).lowered, real_array("fields", fields)
    path = path * (np.abs(np.arange(-40, 41)) - 20) / 20 if path.ndim == 0 else path
    if path.ndim != 1 or len(path) < 2:
        raise ValueError(f"fields must be one number or a path of two or more, got shape {path.shape}")
    if not lowered.labels.shared:
        raise ValueError("a uniform field needs variables that share their labels")
    sweeps = whole_number("sweeps", sweeps)
    chains = whole_number("chains", chains, minimum=2)
    rng = generator(seed)
    options: dict[str, Any] = {
        "temperature": temperature,
        "chains": chains,
        "threads": threads,
        "keep_states": False,
    }
    options |= {"method": one_of("method", method, ("gibbs", "metropolis")), "seed": rng, "progress": False}
    values, potts = lowered.order.values[0], lowered.order.name == "potts"
    if potts:
        values = np.where(np.arange(len(values)) == 0, 1, -1 / (len(values) - 1))
        first = lowered.labels.sets[0][0]
        options["observables"] = {"m": lambda state: np.where(state == first, values[0], values[1]).mean()}
    field = Feature(model.domain.sites, energy_table(-values), path[0])
    driven = Model(model.domain, model.labels, [*model.features, field]).condition(model.evidence)
    result, means = sample(driven, 1, **options), np.empty((len(path), chains))
    with progress_bar(progress, len(path) * sweeps, "driving") as progressed:
        for step, strength in enumerate(path):
            result = sample(
                driven.with_weights(np.append(model.weights, strength)), sweeps, init=result, **options
            )
            means[step] = (result.observables["m"] if potts else result.magnetization).mean(axis=1)
            progressed.tick(sweeps)
    areas = (path + np.roll(path, 1)) / 2 @ (means - np.roll(means, 1, axis=0))

    def over_chains(values: np.ndarray, name: str) -> Estimate:
        return Estimate(values.mean(axis=-1), values.std(axis=-1, ddof=1) / np.sqrt(chains), name)

    return Loop(
        path, over_chains(means, "magnetization"), over_chains(areas, "area"), result.temperature, sweeps
    )
