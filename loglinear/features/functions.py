"""Feature functions. Each can tabulate itself over the labels of a scope."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..domains import Labels, Scopes
from ..domains.alignment import is_pandas
from ..runtime.checks import brief, read_only, real_array

MAX_ENTRIES = 2**24

type LabelSets = tuple[tuple[Any, ...], ...]  # The label values of each place in a scope.


class Function:
    """A function of the labels in a scope. `-function` negates it."""

    name: str
    arity: int | None = None  # None for any
    _axes: Sequence[list[Hashable]] = ()  # The index and columns of per-scope data that came from pandas

    def table(self, labels: LabelSets) -> np.ndarray:
        """Its values, with one axis per place in the scope."""
        raise TypeError(f"{self} differs from scope to scope, so it has no single table")

    def _align(self, scopes: Scopes, labels: Labels) -> Function:
        """This function with its per-scope pandas data in the order of `scopes`."""
        return self

    def __call__(self, *values: Any) -> float:
        return self.table(tuple((value,) for value in values)).item()

    def __neg__(self) -> Function:
        return Negated(self)

    def __repr__(self) -> str:
        return self.name


class Indicator(Function):
    def __init__(self, labels: tuple[Any, ...]) -> None:
        self.labels, self.arity = labels, len(labels)

    def indices(self, labels: LabelSets) -> tuple[int, ...]:
        for label, known in zip(self.labels, labels, strict=True):
            if label not in known:
                raise ValueError(f"{self} asks for {brief(label)}, which is not among {brief(known)}")
        return tuple(map(tuple.index, labels, self.labels, strict=True))

    def table(self, labels: LabelSets) -> np.ndarray:
        table = np.zeros(table_shape(self, labels))
        table[self.indices(labels)] = 1
        return table

    def __call__(self, *values: Any) -> float:
        return float(values == self.labels)

    def __repr__(self) -> str:
        return f"indicator({', '.join(map(brief, self.labels))})"


class Costs(Function):
    def __init__(self, array: Any) -> None:
        self.array = energies("costs", array)
        self.name = f"costs(shape {self.array.shape})"
        self._axes = get_axes(array)

    def _align(self, scopes: Scopes, labels: Labels) -> Function:
        if len(self._axes) != 2:
            return self
        index, columns = self._axes
        rows = scopes.on(labels.domain).match_index("costs", index)
        array = self.array if rows is None else self.array[rows]
        return Costs(order_by_labels(array, [[], columns], [(), labels.sets[0]]) if labels.shared else array)


class Tabulated(Function):
    """A user's callable. Its tables are kept and pickled; the callable itself is not pickled."""

    def __init__(self, function: Callable[..., Any] | None, name: str | None = None) -> None:
        self._function = function
        self.tables: dict[LabelSets, np.ndarray] = {}
        self.name = name or getattr(function, "__name__", type(function).__name__)

    def table(self, labels: LabelSets) -> np.ndarray:
        if labels not in self.tables:
            if self._function is None:
                raise ValueError(f"{self} was stored as a table, and not for the labels {brief(labels)}")
            shape = table_shape(self, labels)
            results = list(itertools.starmap(self._function, itertools.product(*labels)))
            try:
                table = energies(self.name, results).reshape(shape)
            except TypeError, ValueError:
                self._blame(labels, results)
                raise
            self.tables[labels] = table
        return self.tables[labels]

    def _blame(self, labels: LabelSets, results: list[Any]) -> None:
        for values, result in zip(itertools.product(*labels), results, strict=True):
            if not isinstance(result, int | float | np.number | np.bool_) or not result > -math.inf:
                message = f"{self} returned {brief(result)} for {values}, where a number or +inf is needed"
                raise ValueError(message) from None

    def __call__(self, *values: Any) -> float:
        for labels, table in self.tables.items():
            if len(labels) == len(values) and all(map(tuple.__contains__, labels, values, strict=True)):
                return float(table[tuple(map(tuple.index, labels, values, strict=True))])
        return super().__call__(*values)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_function": None}


class EnergyTable(Function):
    def __init__(self, array: Any) -> None:
        self.array = energies("an energy table", array)
        self.name, self.arity = f"energy_table(shape {self.array.shape})", self.array.ndim
        self._axes = get_axes(array)

    def _align(self, scopes: Scopes, labels: Labels) -> Function:
        positions = scopes.on(labels.domain).positions
        if not len(positions):
            return self
        return EnergyTable(order_by_labels(self.array, self._axes, list(map(labels.of, positions[0]))))

    def table(self, labels: LabelSets) -> np.ndarray:
        if self.array.shape != (shape := tuple(map(len, labels))):
            raise ValueError(f"expected an energy table of shape {shape}, got {self.array.shape}")
        return self.array


class Product(Function):
    def __init__(self, name: str, arity: int | None) -> None:
        self.name, self.arity = name, arity

    def table(self, labels: LabelSets) -> np.ndarray:
        table = np.ones(table_shape(self, labels))
        for axis in np.ix_(*(numbers(self, values) for values in labels)):
            table *= axis
        return table


class Equal(Function):
    name, arity = "equal", 2

    def table(self, labels: LabelSets) -> np.ndarray:
        table = np.zeros(table_shape(self, labels))
        columns = {value: i for i, value in enumerate(labels[1])}
        for row, label in enumerate(labels[0]):
            if label in columns:
                table[row, columns[label]] = 1
        return table


class Negated(Function):
    def __init__(self, function: Function) -> None:
        self.function, self.name, self.arity = function, f"-{function}", function.arity
        self._axes = function._axes

    def _align(self, scopes: Scopes, labels: Labels) -> Function:
        return Negated(self.function._align(scopes, labels))

    def table(self, labels: LabelSets) -> np.ndarray:
        return energies(self.name, 0.0 - self.function.table(labels))

    def __call__(self, *values: Any) -> float:
        return -self.function(*values)


value: Function = Product("value", 1)
"""The label itself, as a number."""

product: Function = Product("product", None)
"""The product of the labels in a scope of any size."""

equal: Function = Equal()
"""1 where two labels are the same, and otherwise 0."""


def indicator(*labels: Any) -> Function:
    """1 where the scope has exactly these label values, and otherwise 0.

    >>> indicator(0, 1)(0, 1), indicator(0, 1)(1, 1)
    (1.0, 0.0)
    """
    return Indicator(labels)


def energy_table(array: Any) -> Function:
    """One table of energies for every scope. Axis `i` runs over the labels of place `i`, in their order.

    An entry of `+inf` forbids that combination.
    """
    return EnergyTable(array)


def costs(array: Any) -> Function:
    """An energy table per scope, shape `(len(family), *table)`, or `(*grid.shape, labels)` on sites."""
    return Costs(array)


def get_axes(values: Any) -> list[list[Hashable]]:
    """The index and any columns of a pandas object; empty for anything else."""
    return [list(axis) for axis in values.axes] if is_pandas(values) else []


def order_by_labels(
    array: np.ndarray, axes: Sequence[list[Hashable]], label_sets: Sequence[tuple[Any, ...]]
) -> np.ndarray:
    """Put each axis of `array` whose pandas index names the labels into the order of its label set."""
    for axis, (index, labels) in enumerate(zip(axes, label_sets, strict=False)):
        is_default = index == list(range(len(index)))
        if not is_default and len(index) == len(labels) and set(index) == set(labels):
            array = array.take([index.index(label) for label in labels], axis)
    return array


def as_function(function: Any) -> Function:
    return function if isinstance(function, Function) else Tabulated(function)


def energies(name: str, values: Any) -> np.ndarray:
    array = real_array(name, values, finite=False)
    if array.size and array.min() == -np.inf:
        raise ValueError(
            f"{name} holds -inf, an infinitely likely state; only +inf (forbidden) has a meaning"
        )
    return read_only(array)


def numbers(function: Function, labels: Sequence[Any]) -> np.ndarray:
    if any(isinstance(label, str) for label in labels):
        raise TypeError(f"{function} needs labels that are numbers, got {brief(labels)}")
    return np.array(labels, np.float64)


def table_shape(function: Function, labels: LabelSets) -> tuple[int, ...]:
    shape = tuple(map(len, labels))
    if (entries := math.prod(shape)) > MAX_ENTRIES:
        raise ValueError(
            f"a table of {function} would have {entries:,} entries; the limit is {MAX_ENTRIES:,}"
        )
    return shape
