"""Choosing the columns of a table that are variables."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..runtime.checks import brief
from .table_cells import Value, normalize_text
from .table_layout import Layout

_INDEX_NAME = re.compile(r"id|index|row|#|unnamed: \d+", re.IGNORECASE)
_MIN_INDEX_ROWS = 9  # In fewer rows, a variable may have no repeated value by chance.
_MIN_MEAN_REPEATS = 4  # Rows per distinct value in a categorical column.


def resolve_columns(path: str, names: list[str] | None, width: int, selectors: Sequence[str]) -> list[int]:
    """Return the indices for `selectors`: names, numbers from 1, ranges "2-5", or comma-separated lists."""
    index_by_name = {normalize_text(name).casefold(): index for index, name in enumerate(names or ())}
    index_by_name |= {name: index for index, name in enumerate(names or ())}
    columns: list[int] = []
    for selector in selectors:
        for item in [selector] if selector in index_by_name else filter(None, selector.split(",")):
            index = index_by_name.get(item, index_by_name.get(normalize_text(item).casefold()))
            bounds = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item.strip())
            if index is not None:
                columns.append(index)
            elif bounds and 1 <= int(bounds[1]) <= int(bounds[2] or bounds[1]) <= width:
                columns.extend(range(int(bounds[1]) - 1, int(bounds[2] or bounds[1])))
            else:
                available = f"{brief(names)}, or " if names else ""
                raise ValueError(f"{path} has no column {brief(item)}; expected {available}1 to {width}")
    if len(set(columns)) < len(columns):
        duplicate = Counter(columns).most_common(1)[0][0]
        raise ValueError(f"--columns selects {describe_column(names, duplicate)} twice")
    return columns


def select_array_columns(path: str, array: np.ndarray, selectors: Sequence[str] | None) -> np.ndarray:
    if not selectors:
        return array
    if array.ndim != 2:
        raise ValueError(
            f"--columns needs an array of shape (sample, variable), and {path} has {array.shape}"
        )
    return array[:, resolve_columns(path, None, array.shape[1], selectors)]


def detect_variable_columns(layout: Layout, drop_constants: bool = True) -> tuple[list[int], list[str]]:
    """Return the indices of the variables, and a note on each index or constant column that is omitted."""
    names = layout.names
    row_count = len(layout.token_indices)
    value_sets = {}
    for column, token_indices in enumerate(layout.token_indices.T):
        tokens = np.unique(token_indices).tolist()
        if (names and names[column]) or any(layout.cells.tokens[token] for token in tokens):
            value_sets[column] = {layout.values[token] for token in tokens}
    first_named = next((column for column, name in enumerate(names or ()) if name), 0)
    sizes = [len(values) for values in value_sets.values()]
    is_categorical = _MIN_MEAN_REPEATS * min(sizes, default=0) <= row_count and (
        2 * sum(size == row_count for size in sizes) <= len(sizes)
    )
    varying_values = set().union(*(values for values in value_sets.values() if len(values) > 1))
    drop_constants = drop_constants and bool(varying_values) and row_count >= _MIN_INDEX_ROWS

    columns = []
    notes = []
    for column, values in value_sets.items():
        if column < first_named or _is_index(layout, column, values, is_categorical):
            notes.append(f"skipped {describe_column(names, column)}, an index")
        elif drop_constants and values != {None} and len(values) == 1 and not values & varying_values:
            notes.append(f"skipped {describe_column(names, column)}, which is constant")
        else:
            columns.append(column)
    return columns, notes


def describe_column(names: list[str] | None, column: int) -> str:
    name = names[column] if names else ""
    return f"column {column + 1} ({brief(name, 30)})" if name else f"column {column + 1}"


def _is_index(layout: Layout, column: int, values: set[Value | None], is_categorical: bool) -> bool:
    """An index never repeats a value. Neither does a continuous variable, but that is unsorted numbers."""
    name = layout.names[column] if layout.names else ""
    row_count = len(layout.token_indices)
    if name.startswith("Unnamed: ") and column == 0:  # pandas has read and written its own index.
        return True
    if len(values) < row_count:
        return False
    if _INDEX_NAME.fullmatch(name):
        return True
    if row_count < _MIN_INDEX_ROWS:
        return False
    if not all(isinstance(value, int | float) for value in values):
        return any(isinstance(value, str) for value in values) and is_categorical
    steps = np.diff(np.array([layout.values[token] for token in layout.token_indices[:, column]], float))
    is_integer = all(isinstance(value, int) for value in values)
    return bool((steps > 0).all() or (steps < 0).all()) or (is_integer and is_categorical and column == 0)
