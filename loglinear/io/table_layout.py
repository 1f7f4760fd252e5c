"""Locating the title, header, data rows and footer of a table.

Samples are discrete, so a data cell holds a value that recurs in its column. Other cells do not.
"""

import re
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from ..runtime.checks import brief
from .table_cells import EMPTY, Cells, Value, parse_value

_MAX_PREAMBLE_ROWS = 200
_MAX_SHORT_TABLE_ROWS = 20  # In a table this short, a data value need not recur in its column.
_PROFILED_ROW_COUNT = 500
_MIN_CONTINUOUS_FRACTION = 0.2  # Distinct values per row, above which any number counts as data.
_UNIT = re.compile(r"-?|\(\D.*\)|\[.*\]")
_FOOTER_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average|count)|[^\W\d][^:]*:(\s.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    cells: Cells
    values: list[Value | None]  # The value of each token.
    names: list[str] | None  # One per column; "" for an unnamed column.
    token_indices: np.ndarray  # Shape (row, column), of the data rows.
    line_numbers: np.ndarray
    notes: list[str]


def detect_layout(cells: Cells, header: bool | None) -> Layout:
    """`header` states whether the table has a row of names; None detects it."""
    classifier = _RowClassifier(cells)
    header_row, start = classifier.find_header(header)
    stop = classifier.find_footer(start)
    if start >= stop:
        raise ValueError(f"{cells.path} holds no samples")
    classifier.check_widths(start, stop)
    skipped = [row for row in (*range(start), *range(stop, len(cells.line_numbers))) if row != header_row]
    notes = []
    if skipped:
        lines = ", ".join(map(str, cells.line_numbers[skipped].tolist()))
        notes.append(f"skipped title or footer lines: {lines}")
    names = None
    if header_row is not None:
        names = classifier.align_names(cells.get_row(header_row))
        names[0] = re.sub(r"^#(?=\w)", "", names[0])
        if header is None and classifier.is_ambiguous_header(header_row):
            notes.append(f"read line {cells.line_numbers[header_row]} as names; --no-header reads it as data")
    elif header is not False:
        names = classifier.parse_comment_header(start)
    return Layout(
        cells, classifier.values, names, classifier.grid[start:stop], cells.line_numbers[start:stop], notes
    )


def _is_enumeration(names: list[str]) -> bool:
    """Whether `names` are 0, 1, 2, ... as pandas writes them, or 1, 2, 3, ..., or consecutive letters."""
    numbers = [str(number) for number in range(len(names) + 1)]
    letters = "".join(names)
    is_alphabetical = len(letters) == len(names) and (
        letters in ascii_lowercase or letters in ascii_uppercase
    )
    return is_alphabetical or names in (numbers[:-1], numbers[1:])


class _RowClassifier:
    """Compares the rows at both ends of a file with the columns between them."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.values = [parse_value(token, cells.delimiter) for token in cells.tokens]
        self.widths = np.diff(cells.row_offsets)
        width_counts = np.bincount(self.widths)
        self.width = int(np.flatnonzero(width_counts == width_counts.max())[-1])
        self.grid = self._build_grid()
        self.is_short = len(self.grid) <= _MAX_SHORT_TABLE_ROWS

        self._id_by_value = {value: index for index, value in enumerate(self.values)}
        self._value_ids = np.array([self._id_by_value[value] for value in self.values], np.int32)[self.grid]
        stride = 1 + len(self.grid) // _PROFILED_ROW_COUNT
        profiled_rows = np.flatnonzero(self.widths == self.width)
        profile = self.grid[profiled_rows[::stride]]
        is_number = np.array([isinstance(value, int | float) for value in self.values])
        is_filled = np.array(list(map(bool, cells.tokens)))
        self.filled_columns = np.flatnonzero(is_filled[profile].mean(axis=0) >= 0.5)
        self._is_numeric = is_number[profile].mean(axis=0) >= 0.5
        distinct_counts = 1 + np.count_nonzero(np.diff(np.sort(profile, axis=0), axis=0), axis=0)
        self._is_continuous = distinct_counts > _MIN_CONTINUOUS_FRACTION * len(profile)
        self._has_row_names = distinct_counts[0] == len(profile)

    def find_header(self, header: bool | None) -> tuple[int | None, int]:
        """Return the header row, if any, and the first data row."""
        rows = range(min(len(self.grid), _MAX_PREAMBLE_ROWS))
        anchor = next((row for row in rows if self._is_typical_row(row)), len(rows))
        header_row = None if header is False else self._select_header(anchor)
        if header_row is None:
            start = next((row for row in range(anchor) if not self._is_title(row, anchor)), anchor)
            if not header or start == len(self.grid):
                return None, start
            header_row = start
        start = header_row + 1
        while start < anchor and self._is_subheader(start, header_row):
            start += 1
        return header_row, start

    def find_footer(self, start: int) -> int:
        """Return the row after the last data row."""
        stop = len(self.grid)
        while stop > start and self._is_footer(stop - 1):
            stop -= 1
        return stop

    def check_widths(self, start: int, stop: int) -> None:
        """Rows may differ in width only by trailing empty cells."""
        for row in (start + np.flatnonzero(self.widths[start:stop] != self.width)).tolist():
            texts = self.cells.get_row(row)
            if any(texts[self.width :]) or len(texts) <= self.filled_columns.max(initial=0):
                raise ValueError(
                    f"{self.cells.path}, line {self.cells.line_numbers[row]}: it has {len(texts)} cells, "
                    f"and most lines have {self.width}: {brief(texts)}"
                )

    def align_names(self, texts: list[str]) -> list[str]:
        """Return one text per column. R's `write.table` writes no cell above the row names."""
        if self._has_row_names and len(texts) == self.filled_columns.max(initial=0):
            texts = ["", *texts]
        return (texts + [""] * self.width)[: self.width]

    def is_ambiguous_header(self, row: int) -> bool:
        """Whether `row` probably holds names, although its cells may also be data values.

        Such names are an enumeration, or differ from the data in case: "S,M,L" above "s", "m" and "l".
        """
        names = self.align_names(self.cells.get_row(row))
        labels = [name for name in names if name]
        if len(labels) < 2 or len({label.casefold() for label in labels}) < len(labels):
            return False
        is_data = self._match_data(names)[self.filled_columns]
        is_wide = len(self.filled_columns) > 2
        if _is_enumeration(labels) and (is_wide or not is_data.all()):
            return labels[0].isdecimal() or bool(is_data.any())
        is_letters = all(len(label) == 1 for label in labels)
        if not (all(map(str.isalpha, labels)) and is_data.any() and (is_wide or is_letters)):
            return False
        tokens = np.setdiff1d(self.grid[row], [EMPTY])
        return int(np.isin(self.grid, tokens).sum()) == len(tokens)

    def parse_comment_header(self, start: int) -> list[str] | None:
        """`np.savetxt` writes its header as a comment, with any delimiter."""
        comment = self.cells.comments.get(int(self.cells.line_numbers[start]) - 1, "")
        if re.search(r"[:=]\s", comment):
            return None
        for delimiter in self.cells.delimiter, ",", " ":
            names = [name.strip(' "') for name in comment.split(delimiter) if name.strip()]
            if len(set(names)) == len(names) == self.width and not any(name.endswith(",") for name in names):
                return None if self._match_data(names, min_count=1).all() else names
        return None

    def _build_grid(self) -> np.ndarray:
        """Token indices (row, column), with each row padded or truncated to the modal width."""
        if self.width * len(self.widths) > 4 * len(self.cells.token_indices) + 10**6:
            raise ValueError(f"{self.cells.path} is not a table: its lines differ widely in cell count")
        token_indices = self.cells.token_indices
        offsets = self.cells.row_offsets
        is_kept = np.ones(len(token_indices), bool)
        for row in np.flatnonzero(self.widths > self.width):
            is_kept[offsets[row] + self.width : offsets[row + 1]] = False
        grid = np.full((len(self.widths), self.width), EMPTY, np.int32)
        grid[np.arange(self.width) < self.widths[:, None]] = token_indices[is_kept]
        return grid

    def _match_data(self, texts: list[str], min_count: int = 2) -> np.ndarray:
        """For each column, whether its text is a plausible data value. `min_count` includes its own row."""
        texts = (texts + [""] * self.width)[: self.width]
        values = [parse_value(text, self.cells.delimiter) for text in texts]
        ids = np.array([self._id_by_value.get(value, -1) for value in values])
        is_number = np.array([isinstance(value, int | float) for value in values])
        is_missing = np.array([value is None for value in values])
        counts = np.count_nonzero(self._value_ids == ids, axis=0)
        if self.is_short:
            counts = np.bincount(self._value_ids.ravel(), minlength=len(self.values) + 1)[ids]
        is_recurrent = (counts >= min_count) & (is_number | ~self._is_numeric)
        is_data = is_recurrent | is_missing | (is_number & (self._is_continuous | self.is_short))
        return np.asarray(is_data & np.array(list(map(bool, texts))))

    def _compute_data_fraction(self, row: int) -> float:
        """The fraction of the non-empty cells of `row` that are plausible data values."""
        texts = self.cells.get_row(row)
        return np.count_nonzero(self._match_data(texts)) / sum(map(bool, texts))

    def _is_complete(self, row: int) -> bool:
        texts = self.cells.get_row(row)
        padded = texts + [""] * self.width
        return not any(texts[self.width :]) and all(padded[column] for column in self.filled_columns)

    def _is_typical_row(self, row: int) -> bool:
        if not self._is_complete(row):
            return False
        is_data = self._match_data(self.cells.get_row(row))[self.filled_columns]
        is_data = is_data[1:] if self._has_row_names and len(is_data) > 1 else is_data
        return bool(2 * is_data.sum() > len(is_data))

    def _select_header(self, anchor: int) -> int | None:
        """Return the highest-scoring row up to `anchor`, the first typical data row."""
        scores = {row: self._score_header(row) for row in range(min(anchor + 1, len(self.grid)))}
        if anchor in scores and (
            any(scores[row] for row in range(anchor)) or not self.is_ambiguous_header(anchor)
        ):
            del scores[anchor]
        # A title precedes the names. In a short table, data rows may also consist of unique values.
        rows = list(scores) if self.is_short else list(reversed(scores))
        return max((row for row in rows if scores[row]), key=scores.__getitem__, default=None)

    def _score_header(self, row: int) -> int:
        """0: not a header. 1: duplicate names. 2: some names are also data values. 3: a plain header."""
        texts = self.cells.get_row(row)
        names = self.align_names(texts)
        is_named = [bool(names[column]) for column in self.filled_columns]
        # Only leading columns, which hold an index, may be unnamed.
        if any(texts[self.width :]) or is_named != sorted(is_named) or 2 * sum(is_named) <= len(is_named):
            return 0
        if self.is_ambiguous_header(row):
            return 2
        if all(map(_UNIT.fullmatch, names)):
            return 0
        data_count = np.count_nonzero(
            self._match_data(names, min_count=2 if names[: len(texts)] == texts else 1)
        )
        named = [name for name in names if name]
        if len(set(named)) < len(named):
            return 0 if data_count else 1
        if not data_count:
            return 3
        return 2 if 2 * data_count < len(named) else 0

    def _is_title(self, row: int, anchor: int) -> bool:
        """For a table without a header. A damaged first data row or header must not pass for a title."""
        texts = [text for text in self.cells.get_row(row) if text]
        if self._compute_data_fraction(row) >= 0.5:
            return False
        if _FOOTER_LABEL.fullmatch(texts[0]) or len(texts) == 1:
            return True
        if self.cells.delimiter == " ":
            return not self._is_complete(row)
        return row + 1 < anchor or abs(len(texts) - len(self.filled_columns)) > 1

    def _is_subheader(self, row: int, header_row: int) -> bool:
        """A row of units, or the row on which pandas writes the name of the index."""
        texts = self.cells.get_row(row)
        if self._compute_data_fraction(row):
            return False
        has_unnamed_index = not self.align_names(self.cells.get_row(header_row))[0]
        return all(map(_UNIT.fullmatch, texts)) or (has_unnamed_index and not any(texts[1:]))

    def _is_footer(self, row: int) -> bool:
        texts = self.cells.get_row(row)
        is_data = self._match_data(texts)
        is_text = [isinstance(parse_value(text, self.cells.delimiter), str) for text in texts]
        # A line break in a cell may be an unclosed quote that has absorbed the remaining rows.
        if not any(is_text) or any("\n" in text for text in texts):
            return False
        if _FOOTER_LABEL.fullmatch(texts[0]) and not is_data[0] and not self._has_labeled_rows(row):
            return True
        if self._is_complete(row):
            return bool(self._is_numeric[self.filled_columns].all() and all(is_text) and len(set(texts)) > 1)
        return self._compute_data_fraction(row) < 0.5

    def _has_labeled_rows(self, row: int) -> bool:
        """Whether the row names of the data themselves look like footer labels, as "patient: 7" does."""
        return row > 1 and bool(_FOOTER_LABEL.fullmatch(self.cells.get_row(row // 2)[0]))
