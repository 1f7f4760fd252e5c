"""A feature: a scope, a function and a weight."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..domains.scopes import Scopes, as_scope
from ..runtime.checks import brief, real_array
from ..runtime.display import Table, Tabular

_ONE_SCOPE = Scopes([()])


@dataclass(frozen=True, eq=False, repr=False)
class Feature(Tabular):
    """Adds `weight * scale * function(x[scope])` to the energy, summed over the scopes of a family.

    Args:
        scope: A family such as `grid.edges`, or a sequence of variables. One grid site is `[(0, 1)]`.
        function: One from `loglinear.features`, or any callable on label values.
        weight: One number shared by the family, or one per scope, which stands for that many features.
        scale: A fixed number per scope that is not a weight: a random coupling, an image's contrast.
        name: For `Model.weights_of`.

    >>> from loglinear.features import indicator
    >>> Feature(("a", "b"), indicator(0, 0), weight=-1.2)
    Feature(('a', 'b'), indicator(0, 0), weight=-1.2)
    """

    scope: Any
    function: Any
    weight: Any = 1.0
    scale: Any = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.scope, Scopes):
            object.__setattr__(self, "scope", as_scope(self.scope))
        if not callable(self.function):
            raise TypeError(
                f"a feature's function must be callable, got {brief(self.function)}; "
                "wrap an array in energy_table() or costs()"
            )
        if self.name is not None and not isinstance(self.name, str):
            raise TypeError(f"a feature's name must be a string, got {brief(self.name)}")
        if type(self.weight) is not float or math.isnan(self.weight):
            object.__setattr__(self, "weight", self._numbers("weight", self.weight, finite=False))
        if self.scale is not None:
            object.__setattr__(self, "scale", self._numbers("scale", self.scale, finite=True))

    @property
    def count(self) -> int:
        """The number of scopes."""
        return len(self.scope) if isinstance(self.scope, Scopes) else 1

    @property
    def arity(self) -> int:
        """The number of variables in each scope."""
        return self.scope.arity if isinstance(self.scope, Scopes) else len(self.scope)

    def per_scope(self, name: str, array: np.ndarray, table_axes: int = 0) -> np.ndarray:
        family = self.scope if isinstance(self.scope, Scopes) else _ONE_SCOPE
        return family.per_scope(name, array, table_axes)

    def _numbers(self, name: str, values: Any, finite: bool) -> float | np.ndarray:
        if isinstance(self.scope, Scopes):
            values = self.scope.align(name, values)
        array = real_array(name, values, finite=finite)
        return self.per_scope(name, array) if array.ndim else float(array)

    @property
    def function_name(self) -> str:
        return getattr(self.function, "__name__", None) or repr(self.function)

    def _as_table(self) -> Table:
        return feature_table("Feature", [self])

    def __repr__(self) -> str:
        parts = [brief(self.scope), self.function_name]
        for name, value in ("weight", self.weight), ("scale", self.scale), ("name", self.name):
            if value is not None:
                parts.append(f"{name}={f'<{len(value):,} values>' if np.ndim(value) else repr(value)}")
        return f"Feature({', '.join(parts)})"


def feature_table(caption: str, features: Sequence[Feature]) -> Table:
    """A row for each feature. Columns that none of them uses are left out."""
    optional = [
        name for name in ("scale", "name") if any(getattr(each, name) is not None for each in features)
    ]

    def row(at: int) -> list[Any]:
        feature = features[at]
        numbers = (getattr(feature, name) for name in ("weight", *optional))
        return [scope_text(feature.scope), feature.function_name, *map(_summary, numbers)]

    return Table(caption, ["scope", "function", "weight", *optional], len(features), row)


def scope_text(scope: Any) -> str:
    return repr(scope).strip("<>") if isinstance(scope, Scopes) else ", ".join(map(str, scope)) or "none"


def _summary(value: Any) -> Any:
    if not np.ndim(value):
        return value
    if len(value) <= 3:
        return ", ".join(f"{each:.6g}" for each in value)
    return f"{len(value):,} values from {value.min():.3g} to {value.max():.3g}"
