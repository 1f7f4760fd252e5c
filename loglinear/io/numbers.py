"""A text file of numbers between white space, which can say on what line each one stands."""

import itertools
import os
import re
from collections import deque
from decimal import Context
from typing import Any, NoReturn

import numpy as np

from ..runtime.checks import brief
from ..runtime.text_files import read_text

_PIECE = re.compile(r".{1,1000000}\S*", re.DOTALL)  # Words take ten times the memory of their numbers.
_PAST_A_FLOAT = re.compile(r"[eE][-+]?\d{3}|\d{300}")
_WIDE = Context(Emin=-(10**15), Emax=10**15, traps=[])
_LINE_COMMENT_MARKERS = ("c", "C", "%", "//")
_COMMENT_LINE = re.compile(rf"\n[ \t]*(?:{'|'.join(_LINE_COMMENT_MARKERS)}).*")
_BINARY_PROBE_LENGTH = 32  # Leading characters to check for bytes that are not UTF-8.


class Numbers:
    """Reads from front to back, skipping comments."""

    def __init__(
        self, path: str | os.PathLike[str], headings: tuple[str, ...] = (), is_logarithmic: bool = False
    ) -> None:
        """The first word must be one of `headings`, if any are given.

        If `is_logarithmic`, table entries are natural logarithms, so they may be negative or -inf.
        """
        self._name = os.fspath(path)
        self._text = _remove_comments(read_text(path, errors="replace"))
        self._is_logarithmic = is_logarithmic
        self._logs: dict[int, float] = {}  # By place, for numbers that do not fit a float
        self._skipped = self.at = start = 0
        if "\ufffd" in self._text[:_BINARY_PROBE_LENGTH]:
            self.refuse(
                "this is not UTF-8 text; save it as UTF-8, or if it is compressed with gzip, bzip2 or xz, "
                "end its name in .gz, .bz2 or .xz"
            )
        if headings:
            word = re.search(r"\S+", self._text)
            if not word or word[0].upper() not in headings:
                found = brief(word[0], 30) if word else "an empty file"
                self.refuse(f"expected {' or '.join(headings)} first, got {found}")
            self._skipped, start = 1, word.end()
        parts = [np.empty(0)]
        for piece in _PIECE.finditer(self._text, start):
            parts.append(self._parse(piece[0], sum(map(len, parts))))
        self.values = np.concatenate(parts)

    @property
    def left(self) -> int:
        return len(self.values) - self.at

    def whole(self, what: str, lowest: int, highest: float = np.inf) -> int:
        """The next number."""
        if not self.left:
            self.refuse(f"the file ends where {what} should be")
        value = self.values.item(self.at) if self.at not in self._logs else np.nan
        if not (value.is_integer() and lowest <= value <= highest):
            allowed = f"of at least {lowest}" if highest == np.inf else f"from {lowest} to {highest:,}"
            self.refuse(f"{what} must be a whole number {allowed}, got {self._word(self.at)[0][:30]}")
        self.at += 1
        return int(value)

    def count(self, what: str, lowest: int = 0) -> int:
        """The next number, which promises that at least as many follow."""
        count = self.whole(what, lowest)
        if count > self.left:
            self.refuse(f"{what} is {count:,.15g}, but only {self.left:,} numbers follow", self.at - 1)
        return count

    def logarithms(self, places: np.ndarray) -> np.ndarray:
        """Of the numbers at `places`, even those too small or too large for a float."""
        if self._is_logarithmic:
            return self.values[places]
        with np.errstate(divide="ignore"):
            logs = np.log(self.values[places])
        for index in np.argwhere(np.isin(places, list(self._logs))) if self._logs else ():
            logs[tuple(index)] = self._logs[places[tuple(index)]]
        return logs

    def refuse(self, message: str, at: int | None = None) -> NoReturn:
        """Raise ValueError about the number at `at`, by default the next."""
        word = self._word(self.at if at is None else at)
        line = 1 + self._text.count("\n", 0, word.start() if word else 0)
        raise ValueError(f"{self._name}, line {line}: {message}")

    def _word(self, at: int) -> Any:
        """The match for a number, or for the last word if the file is shorter."""
        words = deque(itertools.islice(re.finditer(r"\S+", self._text), self._skipped + at + 1), maxlen=1)
        return words[0] if words else None

    def _parse(self, piece: str, first: int) -> np.ndarray:
        words = piece.split()
        try:
            values = np.array(words, np.float64)
        except ValueError:
            values = np.array(list(map(_float_or_nan, words)))
        if self._is_logarithmic:
            is_valid = values < np.inf
        else:
            self._store_extreme_logarithms(words, values, first)
            is_valid = (values >= 0) & (values < np.inf)
        if not is_valid.all():
            index = int(is_valid.argmin())
            self.refuse(self._describe_invalid_number(words[index]), first + index)
        return values

    def _store_extreme_logarithms(self, words: list[str], values: np.ndarray, first: int) -> None:
        """Store the logarithms of `words` outside float64's range, and put a placeholder in `values`."""
        indices = np.flatnonzero((values < 1e-300) | (values == np.inf)).tolist()
        if not _PAST_A_FLOAT.search(" ".join({words[index] for index in indices})):
            return
        for index in indices:
            exact = _WIDE.create_decimal(words[index])
            if exact.is_finite() and exact > 0:
                self._logs[first + index] = float(exact.ln(_WIDE))
                values[index] = 0.5

    def _describe_invalid_number(self, word: str) -> str:
        if self._is_logarithmic:
            return f"expected a finite number or -inf, got {brief(word, 30)}"
        message = f"expected a finite number of at least 0, got {brief(word, 30)}"
        if self._skipped and _float_or_nan(word) < 0:
            return f"{message}; if the entries are logarithms, end the file's name in .LG"
        return message


def _remove_comments(text: str) -> str:
    """Remove everything after `#`, and lines that start with a comment marker. Line numbers are preserved."""
    text = re.sub(r"#.*", "", text)
    if any(marker[0] in text for marker in _LINE_COMMENT_MARKERS):
        return _COMMENT_LINE.sub("\n", f"\n{text}")[1:]
    return text


def _float_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
