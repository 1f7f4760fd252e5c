"""Reading a delimited text table with one sample per row."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ..runtime.checks import brief
from .table_cells import Value, normalize_text, read_cells
from .table_columns import describe_column, detect_variable_columns, resolve_columns
from .table_layout import Layout, detect_layout
from .table_validation import find_suspect_values

_MAX_VALUE_NOTES = 5
_MAX_SPELLING_COUNT = 8  # The most frequent spellings of a word, into which the others may be merged.


@dataclass(frozen=True)
class SampleTable:
    values: list[Value]  # Sorted: numbers, then text.
    codes: np.ndarray  # Shape (row, variable), indices into `values`.
    columns: list[int]  # The index in the file of each variable.
    layout: Layout
    notes: list[str]  # What was skipped or guessed.

    @property
    def names(self) -> list[str] | None:
        if self.layout.names is None:
            return None
        return [self.layout.names[column] or str(column + 1) for column in self.columns]

    def encode_labels(self, label_sets: Sequence[Sequence[Value]]) -> np.ndarray:
        """Return each cell's index among the labels of its variable, shape (row, variable)."""
        indices = np.empty(self.codes.shape, np.int16)
        for variable, labels in enumerate(label_sets):
            indices[:, variable] = match_labels(self.values, labels)[self.codes[:, variable]]
        if (indices < 0).any():
            row, variable = np.argwhere(indices < 0)[0]
            reason = f"which is not among the training values {brief(list(label_sets[variable]))}; correct it"
            _raise_cell_error(self.layout, row, self.columns[variable], reason)
        return indices


def read_table(
    path: str | os.PathLike[str],
    header: bool | None = None,
    columns: Sequence[str] | None = None,
    allow_rare: bool = False,
) -> SampleTable:
    """Read a table, without its title, footer and index columns.

    Args:
        header: Whether there is a row of names; None detects it.
        columns: Names, numbers from 1 or ranges of the columns to read.
        allow_rare: Accept every value that is not missing as a category.

    Raises:
        ValueError: For a missing or invalid value, with its line and column.
    """
    layout = detect_layout(read_cells(path), header)
    if columns:
        indices = resolve_columns(layout.cells.path, layout.names, layout.token_indices.shape[1], columns)
        table = _build_table(layout, indices, [])
    else:
        table = _build_table(layout, *detect_variable_columns(layout))
    if not allow_rare:
        table.notes.extend(_check_suspect_values(table))
    return table


def read_validation_table(
    path: str | os.PathLike[str], header: bool | None, training: SampleTable | None, variable_count: int
) -> SampleTable:
    """Read the variables of `training`: by name if both tables have names, and otherwise by position."""
    layout = detect_layout(read_cells(path), header)
    width = layout.token_indices.shape[1]
    if training and training.layout.names and layout.names and layout.names != training.layout.names:
        columns = resolve_columns(layout.cells.path, layout.names, width, training.names or ())
    elif training and width == training.layout.token_indices.shape[1]:
        columns = training.columns
    else:
        columns, _ = detect_variable_columns(layout, drop_constants=False)
    if len(columns) != variable_count:
        raise ValueError(f"{path} has {len(columns):,} variables, and the training data {variable_count:,}")
    return _build_table(layout, columns, [])


def match_labels(values: Sequence[Value], labels: Sequence[Value]) -> np.ndarray:
    """Return the index in `labels` of each value, or -1. An exact match precedes a case-insensitive one."""
    exact = {label: index for index, label in enumerate(labels)}
    folded = {_fold_case(label): index for label, index in exact.items()}
    return np.array([exact.get(value, folded.get(_fold_case(value), -1)) for value in values], np.int16)


def _build_table(layout: Layout, columns: list[int], notes: list[str]) -> SampleTable:
    path = layout.cells.path
    if len(columns) < 2:
        raise ValueError(
            f"{path} needs two or more columns of samples, separated by commas, semicolons, tabs or spaces; "
            f"found {len(columns)}{''.join(f'; {note}' for note in notes)}"
        )
    token_indices = layout.token_indices[:, columns]
    is_missing = np.array([value is None for value in layout.values])[token_indices]
    if is_missing.any():
        row, variable = np.argwhere(is_missing)[0]
        reason = "which counts as missing" if layout.cells.tokens[token_indices[row, variable]] else "missing"
        _raise_cell_error(layout, row, columns[variable], f"{reason}; fill it in, delete the row")
    value_by_token = _merge_spellings(layout, token_indices)
    values = sorted(set(value_by_token.values()), key=_get_sort_key)
    code_by_value = {value: code for code, value in enumerate(values)}
    code_by_token = np.zeros(len(layout.values), np.min_scalar_type(len(values)))
    code_by_token[list(value_by_token)] = [code_by_value[value] for value in value_by_token.values()]
    table = SampleTable(values, code_by_token[token_indices], columns, layout, layout.notes + notes)
    if table.names and len(set(table.names)) < len(columns):
        duplicate = Counter(table.names).most_common(1)[0][0]
        raise ValueError(f"{path} has several columns named {brief(duplicate)}; rename them")
    return table


def _merge_spellings(layout: Layout, token_indices: np.ndarray) -> dict[int, Value]:
    """Return the value of each token in use. Variants in case get their most frequent spelling."""
    value_by_token: dict[int, Value] = {}
    spelling_counts = defaultdict[Value | None, Counter[str]](Counter)
    # For each spelling, the values of the columns in which it occurs.
    column_sets = defaultdict[str, list[set[Value | None]]](list)
    for column in token_indices.T:
        tokens, counts = (array.tolist() for array in np.unique_counts(column))
        column_values = {layout.values[token] for token in tokens}
        for token, count in zip(tokens, counts, strict=True):
            value = layout.values[token]
            if isinstance(value, int | float):
                value_by_token[token] = value
            else:
                value_by_token[token] = spelling = normalize_text(layout.cells.tokens[token])
                spelling_counts[value][spelling] += count
                column_sets[spelling].append(column_values)
    replacements: dict[Value, Value] = {}
    for counter in spelling_counts.values():
        if len(counter) == 1:
            continue
        frequent = [spelling for spelling, _ in counter.most_common(_MAX_SPELLING_COUNT)]
        for spelling in counter:
            matches = (
                other for other in frequent if _is_same_category(column_sets[spelling], column_sets[other])
            )
            replacements[spelling] = next(matches, spelling)
    return {token: replacements.get(value, value) for token, value in value_by_token.items()}


def _is_same_category(left: list[set[Value | None]], right: list[set[Value | None]]) -> bool:
    """Whether two spellings of a word are one category, given the case-folded values of their columns.

    They are not if case alone distinguishes a column's values (alleles "A" and "a"), or if their columns
    have no other value in common (the size "m" and the sex "M").
    """
    smaller, larger = sorted((max(left, key=len), max(right, key=len)), key=len)
    if len(smaller) == 1:
        return len(larger) > 1
    is_same_column = not set(map(id, left)).isdisjoint(map(id, right))
    return is_same_column or len(smaller & larger) > 1


def _fold_case(value: Value) -> Value:
    return value.casefold() if isinstance(value, str) else value


def _get_sort_key(value: Value) -> tuple[bool, float, str, str]:
    """Numbers, then "-" (which must precede "+"), then other text without regard to case."""
    if isinstance(value, str):
        return True, value != "-", value.casefold(), value
    return False, value, "", ""


def _check_suspect_values(table: SampleTable) -> list[str]:
    """Raise ValueError at the first invalid cell. Return notes on the suspect values that are kept."""
    suspects = sorted(
        (int(np.argmax(table.codes[:, variable] == code)), table.columns[variable], code, suspect)
        for variable, code, suspect in find_suspect_values(table.values, table.codes)
    )
    notes: dict[int, str] = {}
    for row, column, code, suspect in suspects:
        if suspect.is_error:
            advice = "correct it, accept it as a category with --allow-rare"
            if row == 0 and table.names is None:
                advice += ", pass --header if this line holds names"
            _raise_cell_error(table.layout, row, column, f"{suspect.reason}; {advice}")
        location = f"line {table.layout.line_numbers[row]}, {describe_column(table.layout.names, column)}"
        notes.setdefault(
            code, f"kept the category {brief(table.values[code])} ({location}), {suspect.reason}"
        )
    return list(notes.values())[:_MAX_VALUE_NOTES]


def _raise_cell_error(layout: Layout, row: int, column: int, reason: str) -> NoReturn:
    text = layout.cells.tokens[layout.token_indices[row, column]]
    problem = f"{brief(text)}, {reason}" if text else reason
    name = brief(layout.names[column], 30) if layout.names and layout.names[column] else column + 1
    raise ValueError(
        f"{layout.cells.path}, line {layout.line_numbers[row]}: the value in column {column + 1} is "
        f"{problem}, or omit column {name} with --columns"
    )
