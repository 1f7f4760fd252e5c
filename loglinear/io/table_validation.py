"""Detecting values that are more probably typing errors than categories."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..runtime.checks import brief
from .table_cells import Value

_MAX_RARE_FRACTION = 0.01  # Of the rows. One occurrence is always rare.
_MIN_RARITY_RATIO = 10  # Occurrences of the most frequent value per occurrence of a rare one.
_MIN_CATEGORY_COUNT = 10  # Occurrences of one value that are too many for an accident.
_MAX_TAIL_RATIO = 20  # Occurrences of a number per occurrence of the next, in the tail of a distribution.
_MIN_MISSPELLING_RATIO = 10  # Occurrences of a word per occurrence of its misspelling.
_MIN_WORD_LENGTH = 3
_MAX_NUMERIC_CATEGORIES = 16  # More numbers are a scale, whose extremes are expected to be rare.
_MAX_COMPARED_WORDS = 256
_MIN_GROUPED_ROWS = 30  # Fewer rows do not show which categories a column has.
_RANGE = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(-|\N{EN DASH}|to) ?\d+|(or )?(more|less))")
_CODE = re.compile(r"\d|[-+]$")  # "Q10" is no misspelling of "Q1", nor the blood group "AB+" of "A+".
_PLACEHOLDERS = frozenset({"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "missing", -99, -999, -9999})


class SuspectValue(NamedTuple):
    reason: str
    is_error: bool = True  # Otherwise the value is kept as a category, and reported.


def group_columns(code_sets: Sequence[Sequence[int]]) -> np.ndarray:
    """Number the groups of columns that are connected by shared codes, shape (column,)."""
    column_count = len(code_sets)
    columns = np.repeat(np.arange(column_count), list(map(len, code_sets)))
    nodes = column_count + np.array([code for codes in code_sets for code in codes], int)
    size = nodes.max(initial=column_count) + 1
    graph = coo_array((np.ones(len(nodes)), (columns, nodes)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][:column_count])


def find_suspect_values(values: list[Value], codes: np.ndarray) -> Iterator[tuple[int, int, SuspectValue]]:
    """Yield (column, code, suspect) for `codes` (row, column), which index `values`.

    Columns with a frequent value in common share their categories: a value is rare only if it is rare in all.
    """
    max_rare_count = max(1, _MAX_RARE_FRACTION * len(codes))
    counts = [
        Counter(dict(zip(*(part.tolist() for part in np.unique_counts(column)), strict=True)))
        for column in codes.T
    ]
    frequent = [[code for code, count in counter.items() if count > max_rare_count] for counter in counts]
    groups = group_columns(frequent) if len(codes) >= _MIN_GROUPED_ROWS else np.zeros(len(counts), int)
    for group in np.unique(groups):
        columns = np.flatnonzero(groups == group).tolist()
        totals = Counter[int]()
        for column in columns:
            totals.update(counts[column])
        categories = {code for column in columns for code in frequent[column]}
        suspects = _find_rare_values(values, totals, categories)
        suspects |= _find_misspellings(values, totals, categories)
        suspects |= _find_placeholders(values, totals)
        for column in columns:
            for code, suspect in (suspects | _find_mixed_types(values, counts[column])).items():
                if code in counts[column]:
                    yield column, code, suspect


def _find_rare_values(
    values: list[Value], totals: Counter[int], frequent: set[int]
) -> dict[int, SuspectValue]:
    """A rare value is an error unless it recurs. A number must also continue the scale of the others."""
    # A variable has at least two values, so the 1 of sparse binary data is never suspect.
    categories = frequent | {code for code, _ in totals.most_common(2)}
    rare = totals.keys() - categories
    is_numeric = not any(isinstance(values[code], str) for code in categories)
    if is_numeric and max(len(categories), len(rare)) > _MAX_NUMERIC_CATEGORIES:
        return {}
    if is_numeric:
        plausible = _extend_scale(values, totals, categories)
    else:
        plausible = {code for code in rare if totals[code] >= _MIN_CATEGORY_COUNT}
    expected = brief([values[code] for code in sorted(categories)])
    max_total = max(totals.values()) / _MIN_RARITY_RATIO
    return {
        code: SuspectValue(
            f"which is rare ({totals[code]:,} of {totals.total():,} cells) among {expected}",
            is_error=code not in plausible,
        )
        for code in rare
        if totals[code] <= max_total
    }


def _extend_scale(values: list[Value], totals: Counter[int], categories: set[int]) -> set[int]:
    """Add to `categories` each adjacent number that recurs or lies in the tail of a distribution."""
    numbers = {code: value for code in sorted(totals) if not isinstance(value := values[code], str)}
    scale = set(categories)
    for codes in list(numbers), list(reversed(numbers)):
        for previous, code in pairwise(codes):
            is_adjacent = previous in scale and abs(numbers[code] - numbers[previous]) == 1
            is_tail = len(categories) > 2 and totals[previous] <= _MAX_TAIL_RATIO * totals[code]
            if is_adjacent and (is_tail or totals[code] >= _MIN_CATEGORY_COUNT):
                scale.add(code)
    return scale


def _find_placeholders(values: list[Value], totals: Counter[int]) -> dict[int, SuspectValue]:
    """Customary marks for a missing value. Among single letters, "-" is a sign or a gap in an alignment."""
    placeholders = {code for code in totals if values[code] in _PLACEHOLDERS}
    others = [values[code] for code in totals.keys() - placeholders]
    is_alphabet = all(isinstance(value, str) and len(value) == 1 for value in others)
    if is_alphabet or not 2 <= len(others) <= _MAX_NUMERIC_CATEGORIES:
        return {}
    return dict.fromkeys(placeholders, SuspectValue("which usually marks a missing value"))


def _find_mixed_types(values: list[Value], counts: Counter[int]) -> dict[int, SuspectValue]:
    """In a column of numbers and text, the less frequent type is invalid. Ranges such as "3+" are neither."""
    texts = {code: value for code in counts if isinstance(value := values[code], str)}
    words = {code for code, text in texts.items() if not _RANGE.fullmatch(text) or counts[code] == 1}
    numbers = counts.keys() - texts.keys()
    if not numbers:
        return {}
    if 2 * sum(counts[code] for code in words) <= counts.total():
        return dict.fromkeys(words, SuspectValue("among numbers"))
    return dict.fromkeys(numbers, SuspectValue("among text"))


def _find_misspellings(
    values: list[Value], totals: Counter[int], frequent: set[int]
) -> dict[int, SuspectValue]:
    """A frequent word with one letter more or less ("atypical"), or a frequent code ("AGC"), is no error."""
    words = {
        code: word
        for code, _ in totals.most_common(_MAX_COMPARED_WORDS)
        if isinstance(word := values[code], str)
    }
    return {
        code: SuspectValue(
            f"which resembles the more frequent {brief(other_word)}",
            is_error=code not in frequent
            or totals[code] < _MIN_CATEGORY_COUNT
            or (len(word) == len(other_word) and not word.isupper()),
        )
        for code, word in words.items()
        for other_code, other_word in words.items()
        if _MIN_MISSPELLING_RATIO * totals[code] <= totals[other_code] and _is_misspelling(word, other_word)
    }


def _is_misspelling(word: str, expected: str) -> bool:
    """Whether `word` is the initial of `expected`, or differs by one insertion, deletion or transposition."""
    shorter, longer = sorted((word.casefold(), expected.casefold()), key=len)
    if word.casefold() == expected[0].casefold():
        return len(expected) > 1 and expected.isalpha()
    if len(longer) < _MIN_WORD_LENGTH or _CODE.search(longer):
        return False
    pairs = enumerate(zip(shorter, longer, strict=False))
    index = next((index for index, (left, right) in pairs if left != right), len(shorter))
    deleted = longer[:index] + longer[index + 1 :]
    transposed = longer[:index] + longer[index : index + 2][::-1] + longer[index + 2 :]
    return shorter in (deleted, transposed)
