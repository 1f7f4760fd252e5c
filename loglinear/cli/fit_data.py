"""The samples of `loglinear fit`, from an array or a table."""

import argparse
from dataclasses import dataclass

import numpy as np

from ..io.arrays import read_npy
from ..io.table_cells import Value
from ..io.table_columns import describe_column, select_array_columns
from ..io.tables import SampleTable, match_labels
from ..runtime.checks import brief
from .table_options import is_array_file, load_training_table, load_validation_table

MAX_LABEL_COUNT = 64

_MAX_COMPARED_CELLS = 10**7
_SERIAL_CORRELATION_Z = 3.5


@dataclass(frozen=True)
class Dataset:
    path: str
    values: list[Value]  # Sorted.
    codes: np.ndarray  # Indices into `values`, in the shape of the file's array.
    table: SampleTable | None = None

    @property
    def names(self) -> list[str] | None:
        return self.table.names if self.table else None

    def describe_variable(self, variable: int) -> str:
        if self.table:
            return describe_column(self.table.layout.names, self.table.columns[variable])
        return describe_column(None, variable)

    def encode_labels(self, label_sets: list[list[Value]]) -> np.ndarray:
        """Return label indices. `label_sets` has one entry per column, or one that all variables share."""
        if self.table:
            return self.table.encode_labels(label_sets * (self.codes.shape[1] // len(label_sets)))
        if label_sets == [self.values]:
            return self.codes
        lookup = np.array([match_labels(self.values, labels) for labels in label_sets])
        indices = lookup[np.arange(len(label_sets)), self.codes]
        if (indices < 0).any():
            position = tuple(np.argwhere(indices < 0)[0].tolist())
            value = brief(self.values[self.codes[position]])
            raise ValueError(f"{self.path} holds {value} at index {position}, which is not a training value")
        return np.asarray(indices)


def load_training_data(options: argparse.Namespace) -> Dataset:
    if is_array_file(options.samples):
        return _load_array(options.samples, options.columns)
    table = load_training_table(options.samples, options)
    return Dataset(options.samples, table.values, table.codes, table)


def load_validation_data(options: argparse.Namespace, training: Dataset) -> Dataset:
    if is_array_file(options.valid):
        return _load_array(options.valid, None if training.table else options.columns)
    table = load_validation_table(options.valid, options, training.table, training.codes.shape[-1])
    return Dataset(options.valid, table.values, table.codes, table)


def get_state_shape(shape: tuple[int, ...], dimension: int | None) -> tuple[int, ...]:
    """The last `dimension` axes. By default all but the first, if they make a row, a square or a cube."""
    if dimension is None and len(set(shape[1:])) > 1:
        raise ValueError(f"say with --dimension how many of the last axes of {shape} make one sample")
    if dimension is not None and dimension > len(shape):
        raise ValueError(f"--dimension is {dimension}, and the samples have shape {shape}")
    return shape[-dimension:] if dimension else shape[1:]


def has_serial_correlation(states: np.ndarray) -> bool:
    """Whether successive rows of `states` (sample, variable) overlap more than random pairs of rows do.

    The squared overlap also detects cluster updates, which keep the pattern but randomize the labels.
    """
    states = states[: max(2, _MAX_COMPARED_CELLS // states.shape[1])]
    if len(states) < 2:
        return False
    shuffled = np.random.default_rng(0).permutation(states)
    overlaps = np.array([np.mean(rows[1:] == rows[:-1], axis=1) for rows in (states, shuffled)])
    for statistic in overlaps, (overlaps - overlaps[1].mean()) ** 2:
        standard_error = np.sqrt(statistic.var(axis=1).sum() / statistic.shape[1])
        if statistic[0].mean() - statistic[1].mean() > _SERIAL_CORRELATION_Z * standard_error:
            return True
    return False


def _load_array(path: str, columns: list[str] | None) -> Dataset:
    samples = select_array_columns(path, read_npy(path), columns)
    if samples.ndim < 2 or samples[0].size < 2 or samples.dtype.kind not in "biufU":
        raise ValueError(
            f"{path} must hold samples of two or more variables, got {samples.dtype} of shape {samples.shape}"
        )
    distinct = np.unique(samples)
    if samples.dtype.kind == "f" and not np.isfinite(distinct).all():
        position = tuple(np.argwhere(~np.isfinite(samples))[0].tolist())
        raise ValueError(f"{path} holds a value that is not finite at index {position}")
    if len(distinct) > MAX_LABEL_COUNT:
        raise ValueError(
            f"the samples need 2 to {MAX_LABEL_COUNT} different values, and {path} has {len(distinct):,}: "
            f"{brief(distinct[:MAX_LABEL_COUNT].tolist())}"
        )
    codes = np.zeros(samples.shape, np.uint8)
    for value in distinct[1:]:  # `np.searchsorted` would allocate eight bytes per site.
        codes += samples >= value
    values = [
        int(value) if isinstance(value, float) and value.is_integer() else value
        for value in distinct.tolist()
    ]
    return Dataset(path, values, codes)
