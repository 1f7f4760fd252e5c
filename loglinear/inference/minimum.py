"""What `minimize` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model import Model
from ..runtime.display import Table, Tabular
lazy from ..plot.inference import plot_minimum


@dataclass(frozen=True, eq=False, repr=False)
class Minimum(Tabular):
    """The best state that was found.

    Attributes:
        state: Label values, in the domain's shape.
        energy: `model.energy(state)`.
        lower_bound: No state has less energy; `-inf` if the method proves nothing.
        optimal: Whether the state is proved to be a minimum.
        method: The methods that ran, joined by "+".
        trace: The best energy so far, after each stage of the search.
        energies: The best energy of each run of annealing; without any, `energy` alone.
    """

    state: np.ndarray
    energy: float
    lower_bound: float
    optimal: bool
    method: str
    trace: np.ndarray
    energies: np.ndarray
    model: Model

    def plot(self) -> Any:
        """A matplotlib figure of the trace and, on a grid, the state."""
        return plot_minimum(self)

    @property
    def verdict(self) -> str:
        """The energy, and how sure it is, in words."""
        proof = "optimal" if self.optimal else "not proved optimal"
        bound = (
            f", lower bound {self.lower_bound:.10g}"
            if self.lower_bound > -np.inf and not self.optimal
            else ""
        )
        return f"energy {self.energy:.10g}, {proof}{bound}, method {self.method!r}"

    def _as_table(self) -> Table:
        domain = self.model.domain
        return Table(
            f"Minimum: {self.verdict}",
            ["variable", "label"],
            domain.size,
            lambda at: [str(domain.variable(at)), str(self.state.flat[at])],
        )

    def __repr__(self) -> str:
        return f"Minimum({self.verdict})"
