"""What the results of random runs share: a record of their making, and ways out as tables."""

import os
from collections.abc import Container
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from .. import __version__
from .display import Tabular
from .files import write_csv

_MAX_NETCDF_INTEGER = 2**31 - 1  # In the classic format, which SciPy writes.
_MAX_EXACT_FLOAT = 2**53


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recorded(Tabular):
    """A result that knows how it was made.

    Attributes:
        seed: It repeats the run: the int given or drawn, or a copy of the generator or seed sequence.
        parameters: The other arguments, with their defaults filled in.
        version: Of loglinear.
    """

    seed: Any = None
    parameters: dict[str, Any] = field(default_factory=dict)
    version: str = __version__

    def columns(self) -> dict[str, Any]:
        """Equally long sequences by their headings. The first few, `_axes`, say where each row lies."""
        raise NotImplementedError

    _axes = ()  # type: tuple[str, ...]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `columns`, whole or not at all."""
        write_csv(path, self.columns())

    def to_pandas(self) -> Any:
        """`columns` as a data frame, with the seed, parameters and version in its `attrs`."""
        frame = _library("pandas").DataFrame(self.columns())
        frame.attrs = self._get_attributes()
        return frame

    def to_xarray(self) -> Any:
        """`columns` as a dataset over their axes, with the same `attrs`. Arrays keep their further axes."""
        xarray = _library("xarray")
        frame = _library("pandas").DataFrame(self._get_scalar_columns())
        dataset = xarray.Dataset.from_dataframe(frame.set_index(list(self._axes)))
        for name, values in self._get_array_values().items():
            name = make_unique_name(name, dataset.variables, "observable_")
            further_axes = [
                f"{name.removesuffix('_error')}_axis_{axis}" for axis in range(values.ndim - len(self._axes))
            ]
            dataset[name] = [*self._axes, *further_axes], values
        attributes = {name: _widen_integer(value) for name, value in self._get_attributes().items()}
        return dataset.assign_attrs(attributes)

    def _get_scalar_columns(self) -> dict[str, Any]:
        """`columns` without the components of arrays."""
        return self.columns()

    def _get_array_values(self) -> dict[str, np.ndarray]:
        """Array-valued observables by name, shape (*axes, ...)."""
        return {}

    def _get_attributes(self) -> dict[str, Any]:
        record = {**self.parameters, "seed": self.seed, "version": self.version}
        return {name: _as_attribute(value) for name, value in record.items() if value is not None}


def split_components(values: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of `values` (row, ...) by their index as text, such as "[0,2]"."""
    indices = np.ndindex(values.shape[1:])
    return {f"[{','.join(map(str, index))}]": values[:, *index] for index in indices}


def make_unique_name(name: str, used_names: Container[Any], prefix: str) -> str:
    while name in used_names:
        name = prefix + name
    return name


def _widen_integer(value: Any) -> Any:
    """NetCDF holds a large integer, such as a default seed, as a float if that is exact, or else as text."""
    if type(value) is not int or value <= _MAX_NETCDF_INTEGER:
        return value
    return float(value) if value <= _MAX_EXACT_FLOAT else str(value)


def _as_attribute(value: Any) -> Any:
    """In a form that NetCDF can hold."""
    if type(value) is float or (type(value) is int and value < 2**63):
        return value
    value = value.bit_generator.state if isinstance(value, np.random.Generator) else value
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ImportError(f"this needs {name}: pip install {name}") from None
