"""Users' own observables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..runtime.checks import brief, read_only, real_array
from ..structure.lowered import Lowered

type Observables = Mapping[str, Callable[[np.ndarray], Any]]


def require_observables(observables: Observables | None) -> None:
    if observables is not None and not (
        isinstance(observables, Mapping) and all(map(callable, observables.values()))
    ):
        raise TypeError(f"observables must map names to functions of a state, got {brief(observables)}")


class Observer:
    """Applies functions of one state to every state that it is shown."""

    def __init__(self, lowered: Lowered, observables: Observables | None) -> None:
        require_observables(observables)
        self._lowered, self._functions = lowered, dict(observables or {})
        self._parts: dict[str, list[np.ndarray]] = {name: [] for name in self._functions}

    def __bool__(self) -> bool:
        return bool(self._functions)

    def see(self, indices: np.ndarray) -> None:
        """`indices` is (chain, draw, variable)."""
        if self._functions and indices.size:
            states = read_only(self._lowered.labels.decode(indices).reshape(-1, *self._lowered.domain.shape))
            for name, function in self._functions.items():
                values = real_array(f"observable {name!r}", [function(state) for state in states])
                self._parts[name].append(values.reshape(*indices.shape[:2], *values.shape[1:]))

    def series(self) -> dict[str, np.ndarray]:
        """Each has shape (chain, draw, *its own)."""
        return {name: np.concatenate(parts, axis=1) for name, parts in self._parts.items()}
