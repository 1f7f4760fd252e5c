"""From sentences to arrays.

An *attribute* is a feature's name with a string that it gave, such as `("word", "the")`, or with True if it
gave a number. That number is the attribute's *amount*.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, compress
from operator import getitem
from typing import Any

import numpy as np

from ..kernels.chains import Corpus
from ..runtime.checks import brief
from .word_features import WordFeature, feature_values, require_value

type Attribute = tuple[str, str | bool]

_UNKNOWN = 0  # None of the first attribute.
_OTHER_AMOUNT = -2


class _Codes(dict[Any, int]):
    """From the values of one feature to twice their attribute's number, plus the amount if that is 0 or 1."""

    def __init__(self, name: str, growing: list[Attribute] | None) -> None:
        self._name, self._growing = name, growing

    def add(self, value: str | bool, number: int) -> None:
        self[value] = 2 * number + 1
        if value is True:
            self[False] = 2 * number

    def __missing__(self, value: Any) -> int:
        if value is None:
            return self[False]
        is_string = isinstance(value, str)
        if is_string and self._growing is None:
            return _UNKNOWN
        require_value(self._name, value)
        if (key := str(value) if is_string else True) not in self:
            if self._growing is None:
                return _UNKNOWN
            self.add(key, len(self._growing))
            self._growing.append((self._name, key))
        return self.get(value, _OTHER_AMOUNT)


class Vocabulary(dict[str, _Codes]):
    """Numbers the attributes. All that it knows is found by plain look-ups, with no loop in Python."""

    def __init__(
        self, features: dict[str, WordFeature] | None, attributes: list[Attribute] | None = None
    ) -> None:
        """`features` is None if words come as dicts. Without `attributes`, it adds all that it meets."""
        self.features, self.attributes = features, attributes or []
        self._growing = self.attributes if attributes is None else None
        for number, (name, value) in enumerate(self.attributes):
            if name not in self:
                self[name] = _Codes(name, None)
            self[name].add(value, number)

    def __missing__(self, name: str) -> _Codes:
        if not isinstance(name, str):
            raise TypeError(f"the name of a feature must be a string, got {brief(name)}")
        codes = _Codes(name, self._growing)
        return codes if self._growing is None else self.setdefault(name, codes)

    def encode(self, sentences: Sequence[Sequence[Any]]) -> Corpus:
        """Unknown attributes count for nothing."""
        starts = np.array([0, *accumulate(map(len, sentences))])
        words = list(chain.from_iterable(sentences))
        _require_kind(words, (Mapping, list) if self.features is None else (str,))
        if self.features is not None:
            names, columns = zip(*feature_values(self.features, sentences), strict=True)
            rows = list(zip(*columns, strict=True))
            return self._look_up(starts, [names] * len(rows), lambda: rows)
        try:
            return self._look_up(starts, words, lambda: map(dict.values, words))
        except TypeError:  # Some values are lists or dicts themselves.
            words = [dict(_flattened(word, "")) for word in words]
            return self._look_up(starts, words, lambda: map(dict.values, words))

    def _look_up(self, starts: np.ndarray, names: list[Any], values: Callable[[], Iterable[Any]]) -> Corpus:
        """`names` and `values()` have a collection for each word."""
        word_starts = np.array([0, *accumulate(map(len, names))])
        tables = map(self.__getitem__, chain.from_iterable(names))
        codes = np.fromiter(
            map(getitem, tables, chain.from_iterable(values()), strict=True), np.int32, word_starts[-1]
        )
        numbers, amounts = codes >> 1, (codes & 1).astype(np.float64)
        if np.count_nonzero(others := codes == _OTHER_AMOUNT):
            amounts[others] = list(compress(chain.from_iterable(values()), others.tolist()))
            numbers[others] = [
                self[name][True] >> 1 for name in compress(chain.from_iterable(names), others.tolist())
            ]
        return Corpus(starts, word_starts, numbers.view(np.uint32), amounts)


def describe(attribute: Attribute) -> str:
    name, value = attribute
    return name if value is True else f"{name}: {value}"


def _flattened(word: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """A collection of strings names features that are True."""
    if not isinstance(word, Mapping):
        if not all(isinstance(each, str) for each in word):
            raise TypeError(f"a list of features must hold strings, got {prefix} {brief(word)}")
        word = dict.fromkeys(sorted(word), True)
    for name, value in word.items():
        if isinstance(value, Mapping | list | tuple | set | frozenset):
            yield from _flattened(value, f"{prefix}{name}:")
        else:
            require_value(name, value)
            yield f"{prefix}{name}", value


def _require_kind(words: list[Any], kinds: tuple[type, ...]) -> None:
    for found in set(map(type, words)):
        if not issubclass(found, kinds):
            word = next(word for word in words if type(word) is found)
            wanted = "a string" if str in kinds else "a dict of its features"
            raise TypeError(f"this tagger takes each word as {wanted}, got {brief(word)}")
