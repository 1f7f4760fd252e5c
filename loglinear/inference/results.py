"""What `marginals` and `log_partition` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..analysis.errors import with_error
from ..domains import Scopes
from ..domains.scopes import Listed, as_scope
from ..exact import exact_solver
from ..model import Model
from ..runtime.display import Table, Tabular
from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
lazy from ..plot.inference import plot_marginals

_MOST_KEPT = 2**22  # Entries in the joint marginals of all the features' scopes.
_MOST_LABELS_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Tabular):
    """`result[variable]` gives the probabilities of that variable's labels, in their order.

    Attributes:
        probabilities: Shape (*shape, label), with zeros past the labels that a variable has.
        errors: Their standard errors if they were sampled, and otherwise None.
        exact: False for every approximation, however good.
        converged: Whether independent starts agree. It does not make "bp" or "mean-field" accurate.
    """

    probabilities: np.ndarray
    errors: np.ndarray | None
    exact: bool
    converged: bool
    method: str
    temperature: float
    model: Model
    _max_memory: float
    _reason: str = ""

    def __getitem__(self, variable: Any) -> np.ndarray:
        position = self.model.domain.position(variable)
        return self.probabilities.reshape(self.model.domain.size, -1)[
            position, : len(self._labels.of(position))
        ]

    def joint(self, scope: Any) -> np.ndarray:
        """The exact joint distribution of some variables, with an axis for each.

        For a family of scopes, such as `grid.edges`, the shape is (scope, *table).

        >>> import loglinear as ll
        >>> ll.marginals(ll.from_factors({("a", "b"): [[3, 1], [1, 5]]})).joint(["b", "a"])
        array([[0.3, 0.1],
               [0.1, 0.5]])
        """
        if not self.exact:
            raise ValueError(f"joint marginals need an exact method, and these are by {self.method!r}")
        if isinstance(scope, Scopes):
            return (
                self._joints([scope.on(self.model.domain)])[0]
                if len(scope)
                else np.empty((0,) * (1 + scope.arity))
            )
        positions = tuple(map(self.model.domain.position, as_scope(scope)))
        if not positions:
            return np.ones(())
        table = self._of_features.get(positions)
        table = self._joints([Listed([positions], self.model.domain)])[0][0] if table is None else table
        return table[tuple(slice(len(self._labels.of(position))) for position in positions)].copy()

    def plot(self) -> Any:
        """A matplotlib figure: on a grid the likeliest labels and their probabilities, or else a heat map."""
        return plot_marginals(self)

    @property
    def _labels(self) -> Any:
        return self.model.lowered.labels

    @cached_property
    def _of_features(self) -> dict[tuple[int, ...], np.ndarray]:
        """One pass serves every scope that a user is likely to ask for next."""
        families = [each.scopes for each in self.model.lowered.potentials]
        if sum(len(family) * self._labels.most**family.arity for family in families) > _MOST_KEPT:
            return {}
        pairs = zip(families, self._joints(families), strict=True)
        return {
            tuple(row): table
            for family, tables in pairs
            for row, table in zip(family.positions.tolist(), tables, strict=True)
        }

    def _joints(self, families: Sequence[Scopes]) -> list[np.ndarray]:
        with Workers(1) as workers:
            solver = exact_solver(
                self.method,
                self.model.lowered,
                Watch(workers),
                self.temperature,
                self._max_memory,
                Progress(),
            )
            return solver.joints(families) if families else []

    @property
    def verdict(self) -> str:
        """How far to trust the result, in words."""
        return _verdict(self) + ("" if self.errors is None else f", errors up to {self.errors.max():.2g}")

    def _as_table(self) -> Table:
        labels, domain = self._labels, self.model.domain
        chances = self.probabilities.reshape(domain.size, -1)
        errors = None if self.errors is None else self.errors.reshape(chances.shape)
        has_columns = labels.shared and labels.most <= _MOST_LABELS_SHOWN

        def cell(at: int, label: int) -> str:
            return (
                f"{chances[at, label]:.4g}"
                if errors is None
                else with_error(chances[at, label], errors[at, label])
            )

        def row(at: int) -> list[Any]:
            own = labels.of(at)
            if has_columns:
                return [str(domain.variable(at)), *(cell(at, label) for label in range(len(own)))]
            likeliest = np.argsort(-chances[at, : len(own)], kind="stable")[:4]
            return [
                str(domain.variable(at)),
                ", ".join(f"{own[label]}: {cell(at, label)}" for label in likeliest),
            ]

        headings = [f"P({label})" for label in labels.sets[0]] if has_columns else ["likeliest labels"]
        return Table(f"Marginals: {self.verdict}", ["variable", *headings], domain.size, row)

    def __repr__(self) -> str:
        return f"Marginals(shape {self.probabilities.shape}, {self.verdict})"


@dataclass(frozen=True, repr=False)
class LogPartition(Tabular):
    """The natural logarithm of Z.

    Attributes:
        error: One standard error: 0 if exact, and infinite for "bp" and "mean-field", which cannot tell.
        converged: Whether independent starts agree; for "ais", whether cooling and heating overlap. If they
            do not, the error is wide enough that three of it reach both.
    """

    value: float
    error: float
    exact: bool
    converged: bool
    method: str
    _reason: str = ""

    @property
    def verdict(self) -> str:
        """How far to trust the result, in words."""
        return _verdict(self)

    def _as_table(self) -> Table:
        cells = {
            "log Z": f"{self.value:.10g}",
            "error": f"{self.error:.2g}" if self.error < np.inf else "unknown",
        }
        return Table.of_one_row(f"LogPartition: {self.verdict}", cells)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        value = with_error(self.value, self.error) if 0 < self.error < np.inf else f"{self.value:.10g}"
        return f"LogPartition({value}, {self.verdict})"


def _verdict(result: Marginals | LogPartition) -> str:
    trust = "exact" if result.exact else "approximate" if result.converged else "approximate, not converged"
    if result._reason:
        trust += f" ({result._reason})"
    return f"{trust}, method {result.method!r}"
