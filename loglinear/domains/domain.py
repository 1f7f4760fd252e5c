"""A domain: the variables of a model, in a fixed order."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ..runtime.checks import brief
from .alignment import align_axis, is_pandas
from .scopes import Scopes, Sites


class Domain(ABC):
    """Each variable has a *position*: its place in a flattened state."""

    _shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one state."""
        return self._shape

    @property
    def size(self) -> int:
        """The number of variables."""
        return math.prod(self._shape)

    @property
    def sites(self) -> Scopes:
        """Every variable on its own."""
        return Sites(self)

    @property
    def edges(self) -> Scopes:
        raise TypeError(f"the list of names {self!r} has no edges; use Grid(shape) or a networkx graph")

    @abstractmethod
    def position(self, variable: Any) -> int:
        """Where `variable` is in a flattened state."""

    @abstractmethod
    def variable(self, position: int) -> Any:
        """The variable at a flat position."""

    def positions(self, rows: Any) -> np.ndarray:
        """Positions of rows of variables, shape (row, place)."""
        return np.array([[self.position(variable) for variable in row] for row in rows], np.int64)

    def align(self, name: str, values: Any) -> Any:
        """A Series, or a DataFrame with a row per state, as an array in this domain's order and shape.

        Anything else, and pandas data that does not name the variables, is returned unchanged. `name` is
        the argument that errors refer to.
        """
        aligned = align_axis(name, values, self, values.ndim - 1) if is_pandas(values) else None
        return values if aligned is None else aligned.reshape(*aligned.shape[:-1], *self._shape)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Any]:
        return map(self.variable, range(self.size))


class Names(Domain):
    """Variables with any hashable names."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names = tuple(names)
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._shape = (len(self.names),)
        if not self.names:
            raise ValueError("a domain needs at least one variable")
        if len(self._positions) < len(self.names):
            twice = Counter(self.names).most_common(1)[0][0]
            is_like_a_shape = isinstance(twice, int) and len(self.names) < 5
            hint = f"; for a lattice, write Grid({self.names})" * is_like_a_shape
            raise ValueError(f"variable {twice!r} is listed twice{hint}")

    def position(self, variable: Any) -> int:
        try:
            return self._positions[variable]
        except KeyError, TypeError:
            raise ValueError(f"{brief(variable)} is not one of the variables {brief(self.names)}") from None

    def variable(self, position: int) -> Any:
        return self.names[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names) and self.names == other.names

    def __hash__(self) -> int:
        return hash(self._shape)

    def __repr__(self) -> str:
        return brief(list(self.names))
