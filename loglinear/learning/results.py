"""What `fit` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..analysis.errors import Estimate
from ..exact import MAX_MEMORY
from ..features.feature import scope_text
from ..model import Model
from ..runtime.checks import one_of, read_only
from ..runtime.display import Table, Tabular
from .examples import as_examples, require_shared
from .scores import Score, score
lazy from ..plot.fits import plot_fit

_QUICK_ERRORS = 24  # Weights. Their errors then cost about as much as the fit did, so a table shows them.


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabular):
    """`result["coupling"]` gives the weights of the features with that name, with their errors.

    Attributes:
        model: With the learnt weights. For pairs it is the first one's; give `weights` to any other.
        converged: Whether the optimum was reached and, for "pcd", chains from overdispersed states agree
            there. If not, `warning` says why.
        method: "exact" maximises the likelihood. "pcd" does so to within Monte Carlo noise, and
            "pseudolikelihood" maximises a stand-in for it.
        history: The penalised objective at the start and after each iteration. For "pcd", by how much each
            step expected it to fall.
        held_out: The score of `valid`, if that was given.
    """

    model: Model
    converged: bool
    method: str
    history: np.ndarray
    warning: str | None
    held_out: Score | None
    _free: np.ndarray
    _find_errors: Callable[[], np.ndarray] | None

    @property
    def weights(self) -> np.ndarray:
        return self.model.weights

    @cached_property
    def errors(self) -> np.ndarray | None:
        """The standard error of each weight, worked out on first use.

        It is 0 for a fixed weight, and NaN for one at its bound or that the data cannot tell from others.
        There are none (None) with an L1 penalty, without convergence, or past 2,000 free weights.
        """
        return None if self._find_errors is None else read_only(self._find_errors())

    def __getitem__(self, name: str) -> Estimate:
        places = self.model.places_of(name)
        errors = np.full(len(self.weights), np.nan) if self.errors is None else self.errors
        return Estimate(self.weights, errors, name)[places if len(places) > 1 else places[0]]

    def score(
        self,
        data: Any,
        *,
        method: str | None = None,
        max_memory: float = MAX_MEMORY,
        threads: int | None = None,
    ) -> Score:
        """The mean log-likelihood or log-pseudolikelihood of other states or pairs.

        `method` is "exact" or "pseudolikelihood"; by default the first if the fit was exact.
        """
        is_exact = self.method == "exact"
        if method is not None:
            is_exact = one_of("method", method, ("exact", "pseudolikelihood")) == "exact"
        require_shared(examples := as_examples(self.model, data)[1], self._free)
        return score(examples, is_exact, max_memory, threads)

    def to_networkx(self, threshold: float = 0.0) -> Any:
        """The learnt graph, as `Model.to_networkx`: weights that L1 has set to 0 make no edge."""
        return self.model.to_networkx(threshold)

    def plot(self) -> Any:
        """The history, and the weights."""
        return plot_fit(self)

    def _as_table(self) -> Table:
        features, domain = self.model.features, self.model.domain
        errors = self.errors if len(self.weights) <= _QUICK_ERRORS else vars(self).get("errors")
        ends = np.cumsum([np.size(feature.weight) for feature in features])

        def row(at: int) -> list[Any]:
            number = int(np.searchsorted(ends, at, side="right"))
            feature, scope = features[number], features[number].scope
            if np.size(feature.weight) > 1:
                scope = map(domain.variable, scope.on(domain).positions[at - ends[number]].tolist())
            cells = [feature.name or feature.function_name, scope_text(scope), self.weights[at]]
            return cells if errors is None else [*cells, f"{errors[at]:.2g}"]

        headings = ["feature", "scope", "weight", *([] if errors is None else ["error"])]
        return Table(f"Fit: {self._verdict}", headings, len(self.weights), row, self.warning or "")

    @property
    def _verdict(self) -> str:
        scored = f", held-out {self.held_out}" if self.held_out else ""
        return f"{'converged' if self.converged else 'not converged'}, method {self.method!r}{scored}"

    def __repr__(self) -> str:
        parts = [str(Estimate(self.weights, self.errors))] if vars(self).get("errors") is not None else []
        shown = parts[0] if parts else np.array2string(self.weights, precision=4, threshold=6, separator=", ")
        return f"Fit(weights {' '.join(shown.split())}, {self._verdict})"
