"""Families of scopes: one object for any number of tuples of variables."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..runtime.checks import brief, read_only
from .alignment import align_axis, is_pandas, match_index
lazy from .domain import Domain


class Scopes:
    """A family of scopes of one arity, given as rows of variables.

    A feature on a family ties one weight to all of its scopes. `grid.sites` and `grid.edges` are
    families too. Iterating over a family gives its scopes, and per-scope arrays have shape
    `(len(family),)`.

    >>> triples = Scopes([(0, 1, 2), (1, 2, 3)])
    >>> triples.gather(np.array([5, 6, 7, 8]))
    (array([5, 6]), array([6, 7]), array([7, 8]))
    """

    domain: Domain | None = None

    def __init__(self, rows: Any) -> None:
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu" and rows.ndim >= 2:
            self._rows: Any = read_only(rows.astype(np.int64))
        else:
            self._rows = [as_scope(row) for row in rows]
            if len(lengths := {len(row) for row in self._rows}) > 1:
                raise ValueError(f"the scopes of a family need one length, got lengths {sorted(lengths)}")
        self._count = len(self._rows)
        self.arity = len(self._rows[0]) if len(self._rows) else 0

    @staticmethod
    def from_positions(positions: Any) -> Scopes:
        """A family from flat, row-major positions, shape (scope, place)."""
        return Listed(positions)

    @property
    def rows(self) -> Any:
        """As they were given."""
        return self._rows

    @property
    def positions(self) -> np.ndarray:
        """Flat positions, shape (scope, place)."""
        raise TypeError("rows of variables have positions only on a domain: use family.on(domain).positions")

    def on(self, domain: Domain) -> Scopes:
        """This family on `domain`, with every variable checked."""
        if self.domain is None:
            return Listed(domain.positions(self._rows).reshape(len(self), self.arity), domain)
        if self.domain is domain or self.domain == domain:
            return self
        if self.domain.shape != domain.shape:
            raise ValueError(f"the scopes belong to {self.domain!r}, but the model is on {domain!r}")
        return Scopes(self).on(domain)

    def gather(self, array: Any) -> tuple[np.ndarray, ...]:
        """One array per place in the scope, holding `array`'s value there for every scope.

        On a grid or graph, leading batch axes give `(*batch, len(family))`, and otherwise trailing
        channels give `(len(family), *channels)`. Integers narrower than 64 bits and unsigned ones are
        widened, so that differences and their squares do not wrap.
        """
        if isinstance(array, Mapping):
            return tuple(np.array([array[row[place]] for row in self]) for place in range(self.arity))
        if is_pandas(array):
            array = self._align_variables(array)
        array = np.asarray(array)
        return self._gather(array.astype(np.int64, copy=False) if array.dtype.kind in "iu" else array)

    def _align_variables(self, values: Any) -> Any:
        """A Series, or a DataFrame with the variables as its columns or its index, in the domain's order."""
        if self.domain is None:
            return values
        if values.ndim == 1 or self.domain.variable(0) in values.columns:
            return self.domain.align("the array", values)
        aligned = align_axis("the array", values, self.domain, 0)
        return values if aligned is None else aligned.reshape(*self.domain.shape, -1)

    def _gather(self, array: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.domain is None:
            index = np.asarray(self._rows)
            if index.size and (index.dtype.kind not in "iu" or index.min() < 0):
                raise ValueError("these variables are not array indices: use family.on(domain).gather(array)")
            return tuple(array[tuple(np.atleast_2d(index[:, place].T))] for place in range(self.arity))
        shape, axes = self.domain.shape, len(self.domain.shape)
        if array.shape[-axes:] == shape:
            flat = array.reshape(*array.shape[:-axes], self.domain.size)
            return tuple(flat[..., place] for place in self.positions.T)
        if array.shape[:axes] == shape:
            flat = array.reshape(self.domain.size, *array.shape[axes:])
            return tuple(flat[place] for place in self.positions.T)
        raise ValueError(f"expected an array whose shape starts or ends with {shape}, got {array.shape}")

    @property
    def layout(self) -> tuple[int, ...] | None:
        """The shape of the box that the scopes fill, if they do."""
        return None

    def match_index(self, name: str, index: Iterable[Hashable]) -> list[int] | None:
        """The position of each scope in a pandas index of variables or scopes, or None if it names none.

        An edge may be listed in either direction.
        """
        if self.arity == 1:
            return match_index(name, index, (variable for (variable,) in self))
        entries = set(index)
        keys = (
            scope[::-1] if self.arity == 2 and scope not in entries and scope[::-1] in entries else scope
            for scope in self
        )
        return match_index(name, index, keys)

    def align(self, name: str, values: Any) -> Any:
        """A Series with a named entry per scope, in this family's order. Anything else is unchanged."""
        indices = self.match_index(name, values.index) if is_pandas(values) else None
        return values if indices is None else values.take(indices)

    def per_scope(self, name: str, array: np.ndarray, table_axes: int = 0) -> np.ndarray:
        """`array` with one leading axis over the scopes, before its last `table_axes` axes."""
        leading = array.shape[: array.ndim - table_axes]
        table = array.shape[array.ndim - table_axes :]
        shapes: list[tuple[int, ...]] = [(len(self),)]
        if self.layout is not None and len(self.layout) > 1:
            shapes.append(self.layout)
        if array.ndim < table_axes or (leading not in shapes and (leading or len(self) != 1)):
            expected = " or ".join(map(str, shapes)) + (" before the label axes" if table_axes else "")
            raise ValueError(
                f"{name} needs one entry per scope: expected shape {expected}, got {array.shape}"
            )
        return array.reshape(len(self), *table)

    @cached_property
    def runs(self) -> np.ndarray:
        """Rows of (first scope, length, *first positions), along which all of them go up by one."""
        return np.column_stack([np.arange(len(self)), np.ones(len(self), np.int64), self.positions])

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if self.domain is not None:
            return (tuple(map(self.domain.variable, row)) for row in self.positions.tolist())
        return map(as_scope, self._rows.tolist() if isinstance(self._rows, np.ndarray) else self._rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} scopes of {self.arity}>"


class Listed(Scopes):
    """Scopes stored as flat positions."""

    def __init__(self, positions: Any, domain: Domain | None = None) -> None:
        array = np.asarray(positions)
        if array.ndim != 2 or (array.size and array.dtype.kind not in "iu"):
            raise ValueError(f"positions must be integers of shape (scope, place), got {brief(positions)}")
        if array.size and array.min() < 0:
            raise ValueError(f"positions cannot be negative, got {array.min()}")
        if array.size and domain is not None and array.max() >= domain.size:
            raise ValueError(f"position {array.max()} is outside a domain of {domain.size} variables")
        self._rows, self.domain = read_only(np.array(array, np.int64, order="C")), domain
        self._count, self.arity = array.shape

    @property
    def positions(self) -> np.ndarray:
        return self._rows

    def on(self, domain: Domain) -> Scopes:
        return Listed(self._rows, domain) if self.domain is None else super().on(domain)

    def _gather(self, array: np.ndarray) -> tuple[np.ndarray, ...]:
        return super()._gather(array.reshape(-1) if self.domain is None else array)


class Sites(Scopes):
    """Every variable of a domain on its own."""

    domain: Domain

    def __init__(self, domain: Domain) -> None:
        self.domain, self._count, self.arity = domain, domain.size, 1

    @property
    def positions(self) -> np.ndarray:
        return np.arange(self._count)[:, None]

    @property
    def layout(self) -> tuple[int, ...]:
        return self.domain.shape

    @cached_property
    def runs(self) -> np.ndarray:
        return np.array([[0, self._count, 0]], np.int64)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sites) and self.domain == other.domain

    def __hash__(self) -> int:
        return hash(self.domain)

    def __repr__(self) -> str:
        return f"<{len(self):,} sites>"


def as_scope(variables: Any) -> tuple[Any, ...]:
    """One scope as a tuple of hashable variables."""
    if isinstance(variables, np.ndarray):
        variables = variables.tolist()
    if isinstance(variables, str | bytes) or not hasattr(variables, "__iter__"):
        raise TypeError(f"a scope is a sequence of variables: write [{variables!r}], not {variables!r}")
    if isinstance(variables, set | frozenset):
        raise TypeError(f"a scope needs an order, and the set {brief(variables)} has none")
    return tuple(tuple(each) if isinstance(each, list | np.ndarray) else each for each in variables)
