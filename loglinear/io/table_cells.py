"""Splitting delimited text into cells, and parsing the value of a cell."""

import csv
import itertools
import math
import os
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ..runtime.text_files import read_text

type Value = int | float | str

EMPTY = 0  # The token index of an empty cell.

_DELIMITERS = "\t;,|"  # By priority: a table with semicolons may also contain decimal commas.
_SAMPLED_LINE_COUNT = 200
_SEPARATOR_LINE = re.compile(r'\A\s*"?sep=([^\n"])"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_COMMENT_LINE = re.compile(r"#(\s.*)?")  # Without the space it may be a spreadsheet error such as #N/A.
_MARKDOWN_LINE = re.compile(r"```\w*|[+|: ]*---[-+|: ]*")
_SPACED_DECIMAL_COMMAS = re.compile(r"(^| )[-+]?\d+,\d\S* +[-+]?\d+(,\d[^ ,]*)?( |$)")
_MISSING_MARKERS = frozenset({"", "na", "<na>", "nan", "n/a", "null", "?"})
_SPREADSHEET_ERROR = re.compile(r"#(n/a|div/0!|name\?|null!|num!|ref!|value!)")
_ACCOUNTING_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_COMMA_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ]\d{3})+),\d+(e[-+]?\d+)?")


@dataclass(frozen=True)
class Cells:
    """The rows of a file that are neither blank nor comments. Each distinct cell text is one token."""

    path: str
    delimiter: str
    tokens: list[str]
    token_indices: np.ndarray  # All rows, concatenated.
    row_offsets: np.ndarray  # Shape (row + 1,), into `token_indices`.
    line_numbers: np.ndarray  # Shape (row,), from 1.
    comments: dict[int, str]  # By line number, without the "#".

    def get_row(self, row: int) -> list[str]:
        indices = self.token_indices[self.row_offsets[row] : self.row_offsets[row + 1]]
        return [self.tokens[index] for index in indices.tolist()]


def read_cells(path: str | os.PathLike[str]) -> Cells:
    text = read_text(path)
    if declaration := _SEPARATOR_LINE.match(text):
        text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
    lines = [line.strip(" ") for line in text.split("\n")]
    comments = _extract_comments(lines)
    delimiter = declaration[1] if declaration else _detect_delimiter(lines)

    index_by_token = defaultdict(itertools.count(EMPTY + 1).__next__, {"": EMPTY})
    token_indices = array("i")
    row_offsets = array("q", [0])
    line_numbers = array("q")
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                token_indices.extend(map(index_by_token.__getitem__, row))
                row_offsets.append(len(token_indices))
                line_numbers.append(line_number)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line_number}: {error}; check for an unclosed quote") from None
    if not line_numbers:
        raise ValueError(f"{path} holds no samples")
    return Cells(
        path=os.fspath(path),
        delimiter=delimiter,
        tokens=[token.strip() for token in index_by_token],
        token_indices=np.asarray(token_indices),
        row_offsets=np.asarray(row_offsets),
        line_numbers=np.asarray(line_numbers),
        comments=comments,
    )


def parse_value(token: str, delimiter: str) -> Value | None:
    """Return a finite number, the normalized and case-folded text, or None for a missing value.

    >>> [parse_value(token, ";") for token in ("+1,0", "1.234,5", "(2)", "Light  Rain", "#N/A")]
    [1, 1234.5, -2, 'light rain', None]
    """
    text = normalize_text(token).casefold()
    if text in _MISSING_MARKERS or _SPREADSHEET_ERROR.fullmatch(text):
        return None
    try:
        number = float(_normalize_number(text, delimiter))
    except ValueError:
        return text
    if "_" in text:  # `float` accepts "1_2", which in a table is a category.
        return text
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number


def normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").split())


def _normalize_number(text: str, delimiter: str) -> str:
    if match := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = f"-{match[1] or match[2]}"
    if "," not in text:
        return text
    # "1,500" is an integer only in a comma-separated file, whose locale has a decimal point.
    if _COMMA_GROUPED.fullmatch(text) and (delimiter == "," or not _DECIMAL_COMMA.fullmatch(text)):
        return text.replace(",", "")
    if _DECIMAL_COMMA.fullmatch(text):
        return re.sub("[. ]", "", text).replace(",", ".")
    return text


def _extract_comments(lines: list[str]) -> dict[int, str]:
    """Blank the comments and Markdown rules in `lines`, and return the comments by line number."""
    comments = {}
    for index, line in enumerate(lines):
        if _COMMENT_LINE.fullmatch(line):
            comments[index + 1] = line[1:].strip(" ")
            lines[index] = ""
        elif _MARKDOWN_LINE.fullmatch(line):
            lines[index] = ""
    return comments


def _detect_delimiter(lines: list[str]) -> str:
    """Prefer a delimiter that most lines contain equally often. The fallback is a run of spaces."""
    lines = [line for line in lines if line.strip()]
    stride = 1 + len(lines) // _SAMPLED_LINE_COUNT
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in lines[::stride]]
    candidates = _DELIMITERS
    if 2 * sum(bool(_SPACED_DECIMAL_COMMAS.search(line)) for line in unquoted) > len(unquoted):
        candidates = candidates.replace(",", "")
    frequencies = {
        delimiter: Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        for delimiter in candidates
    }
    for aggregate in max, sum:
        for delimiter, frequency in frequencies.items():
            if 2 * aggregate([0, *frequency.values()]) > len(unquoted):
                return delimiter
    return " "
