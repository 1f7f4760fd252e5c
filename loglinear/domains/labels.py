"""The labels of each variable, and the translation between label values and label indices.

Users see values. Everything below the model sees *indices*: a value's place among its variable's labels.
"""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from ..runtime.checks import brief, whole_number
from .alignment import is_pandas
from .domain import Domain

MAX_LABELS = 2**16


class Labels:
    """The distinct label sets of a domain, and which variable has which."""

    def __init__(self, domain: Domain, labels: Any) -> None:
        self.domain = domain
        if isinstance(labels, Mapping):
            numbers: dict[tuple[Any, ...], int] = {}
            self._which = np.full(domain.size, -1)
            for variable, own in labels.items():
                self._which[domain.position(variable)] = numbers.setdefault(_label_set(own), len(numbers))
            if self._which.min() < 0:
                raise ValueError(
                    f"no labels are given for variable {domain.variable(int(self._which.argmin()))!r}"
                )
            self.sets = list(numbers)
        else:
            self.sets = [_label_set(labels)]
        self.shared = len(self.sets) == 1
        self.sizes = np.array([len(values) for values in self.sets])
        self.most = int(self.sizes.max())
        self.index_dtype = np.dtype(np.uint8 if self.most <= 256 else np.uint16)
        self.dtype = _common_dtype([value for values in self.sets for value in values])
        self.numeric = self.dtype.kind in "bif"
        self._indices = [{value: index for index, value in enumerate(values)} for values in self.sets]
        # (set, label), with the last label repeated where a set is short.
        self.table = np.empty((len(self.sets), self.most), self.dtype)
        for row, values in zip(self.table, self.sets, strict=True):
            for index in range(self.most):
                row[index] = values[min(index, len(values) - 1)]

    @property
    def which(self) -> np.ndarray:
        """The number of each variable's label set."""
        return np.broadcast_to(0, self.domain.size) if self.shared else self._which

    @property
    def counts(self) -> np.ndarray:
        """The number of labels of each variable."""
        return self.sizes[self.which]

    def of(self, position: int) -> tuple[Any, ...]:
        return self.sets[0 if self.shared else self._which[position]]

    def as_given(self) -> tuple[Any, ...] | dict[Any, tuple[Any, ...]]:
        if self.shared:
            return self.sets[0]
        return {variable: self.of(position) for position, variable in enumerate(self.domain)}

    def index(self, position: int, value: Any) -> int:
        try:
            return self._indices[0 if self.shared else self._which[position]][value]
        except KeyError, TypeError:
            self._refuse(position, value)

    def as_states(self, states: Any) -> tuple[np.ndarray, tuple[int, ...]]:
        """Return the values of one or more states as (state, variable), and their batch shape."""
        shape = self.domain.shape
        if is_pandas(states):
            states = self._from_pandas(states)
        elif hasattr(states, "columns"):  # Other data frames are matched by name, if any column has one.
            variables = set(self.domain)
            states = {name: states[name] for name in states.columns if name in variables} or states
        if isinstance(states, Mapping):
            states = self._from_mapping(states)
        elif isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
            states = np.array(list(map(self._from_mapping, states)))
        elif isinstance(states, list | tuple) and states and is_pandas(states[0]):
            states = list(map(self._from_pandas, states))
        # NumPy would turn a list that mixes numbers and strings into strings.
        array = np.asarray(states, dtype=object if self.dtype == object else None)
        if array.shape[-len(shape) :] != shape:
            raise ValueError(
                f"expected states whose shape ends with {shape}, got {array.shape or brief(states)}"
            )
        return array.reshape(-1, self.domain.size), array.shape[: -len(shape)]

    def encode(self, values: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
        """Indices of `values` (state, variable), whose columns are all variables or `positions`."""
        if self.shared:
            indices, known = self._look_up(0, values)
        else:
            which = self.which if positions is None else self.which[positions]
            indices = np.empty(values.shape, self.index_dtype)
            known = np.empty(values.shape, bool)
            by_set = np.argsort(which, kind="stable")
            for columns in np.split(by_set, np.flatnonzero(np.diff(which[by_set])) + 1):
                if len(columns):
                    indices[:, columns], known[:, columns] = self._look_up(
                        which[columns[0]], values[:, columns]
                    )
        if not known.all():
            row, column = np.unravel_index(known.argmin(), known.shape)
            self._refuse(int(column if positions is None else positions[column]), values[row, column])
        return indices

    def decode(self, indices: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        """Values of `indices` (..., variable)."""
        table = self.table_as(dtype)
        if self.shared and self.dtype.kind == "i" and self.sets[0] == tuple(range(self.most)):
            return indices.astype(table.dtype)
        return table[0][indices] if self.shared else table[self.which, indices]

    def certain(self, indices: np.ndarray) -> np.ndarray:
        """Probabilities (variable, label) that are 1 at these indices."""
        return (indices[:, None] == np.arange(self.most)).astype(np.float64)

    def table_as(self, dtype: DTypeLike | None) -> np.ndarray:
        """`table` in a dtype that the user chose, which must hold every label exactly."""
        if dtype is None:
            return self.table
        try:
            with np.errstate(all="ignore"):
                table = self.table.astype(dtype)
            if table.tolist() == self.table.tolist():
                return table
        except ValueError, OverflowError:
            pass
        raise ValueError(f"dtype {np.dtype(dtype)} cannot hold the labels {brief(self.sets[0])}")

    def _look_up(self, number: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = self.table[number, : self.sizes[number]]
        if self.numeric and values.dtype.kind in "biuf":
            if self.dtype.kind == values.dtype.kind == "i" and (np.diff(labels) == 1).all():
                first, last = int(labels[0]), int(labels[-1])
                if values.size and first <= values.min() and values.max() <= last:
                    return np.subtract(values, first, dtype=self.dtype).astype(self.index_dtype), np.ones(
                        (), bool
                    )
            order = np.argsort(labels).astype(self.index_dtype)
            indices = order[np.searchsorted(labels[order][:-1], values)]
            return indices, labels[indices] == values
        find = self._indices[number].get
        found = np.array([find(value, -1) for value in values.ravel().tolist()], int).reshape(values.shape)
        return found.astype(self.index_dtype), found >= 0

    def _from_pandas(self, states: Any) -> np.ndarray:
        return np.asarray(self.domain.align("the state", states))

    def _from_mapping(self, states: Mapping[Any, Any]) -> np.ndarray:
        columns = {self.domain.position(variable): value for variable, value in states.items()}
        if len(columns) < self.domain.size:
            missing = next(position for position in range(self.domain.size) if position not in columns)
            raise ValueError(f"the state has no label for variable {self.domain.variable(missing)!r}")
        dtype = None if self.numeric else object
        ordered = np.broadcast_arrays(*(np.asarray(columns[position], dtype) for position in sorted(columns)))
        return np.stack(ordered, axis=-1).reshape(*ordered[0].shape, *self.domain.shape)

    def _refuse(self, position: int, value: Any) -> NoReturn:
        variable, labels = self.domain.variable(position), self.of(position)
        raise ValueError(f"{brief(value)} is not a label of variable {variable!r}, which has {brief(labels)}")


def _label_set(labels: Any) -> tuple[Any, ...]:
    if isinstance(labels, str | bytes | set | frozenset):
        raise TypeError(f"labels must be a count or a sequence of values, got {brief(labels)}")
    if not hasattr(labels, "__len__"):
        labels = range(whole_number("the number of labels", labels, maximum=MAX_LABELS))
    if not 1 <= len(labels) <= MAX_LABELS:
        raise ValueError(f"a variable needs 1 to {MAX_LABELS:,} labels, got {len(labels):,}")
    values = tuple(value.item() if isinstance(value, np.generic) else value for value in labels)
    for value in values:
        if not isinstance(value, str | Real) or value != value or value in (np.inf, -np.inf):
            raise ValueError(f"a label is a finite number or a string, got {brief(value)}")
    if len(set(values)) < len(values):
        raise ValueError(f"labels must differ from one another, got {brief(values)}")
    return values


def _common_dtype(values: list[Any]) -> np.dtype:
    if all(isinstance(value, bool) for value in values):
        return np.dtype(bool)
    if all(isinstance(value, Integral) for value in values):
        return np.dtype(np.int32 if min(values) >= -(2**31) and max(values) < 2**31 else np.int64)
    if all(isinstance(value, int | float) for value in values):
        return np.dtype(np.float64)
    return np.array(values).dtype if all(isinstance(value, str) for value in values) else np.dtype(object)
