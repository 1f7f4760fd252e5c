"""What a tagger may know about a word: functions of it and its neighbours, and lists of names."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, islice
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from ..runtime.checks import brief, whole_number

_NO_WORD = "<none>"  # The value of any feature past the ends of a sentence.
_FURTHEST = 100


class Gazetteer:
    """A list of names, each of one word or several.

    Its value is True on the first word of a name, "continued" on the others, and False elsewhere. The longest
    name wins. A plain set or list of strings among the features stands for one of these.
    """

    def __init__(self, names: Iterable[str], ignore_case: bool = False) -> None:
        self.names, self.ignore_case = [names] if isinstance(names, str) else list(names), bool(ignore_case)
        self._tree: dict[Any, Any] = {}  # From a word to what may follow it; True marks the end of a name.
        for name in self.names:
            if not isinstance(name, str):
                raise TypeError(f"a gazetteer holds strings, got {brief(name)}")
            node = self._tree
            for word in (name.casefold() if ignore_case else name).split():
                node = node.setdefault(word, {})
            node[True] = True

    def mark(self, words: Sequence[str | None]) -> list[bool | str]:
        """`words` must end with None, which also stands between sentences."""
        words = [word and word.casefold() for word in words] if self.ignore_case else words
        marks: list[bool | str] = [False] * len(words)
        for start in (place for place, word in enumerate(words) if word in self._tree):
            node, place = self._tree, start
            while marks[start] != "continued" and words[place] in node:
                node, place = node[words[place]], place + 1
                if True in node:
                    marks[start:place] = [True, *["continued"] * (place - start - 1)]
        return marks

    def __repr__(self) -> str:
        return f"Gazetteer({len(self.names):,} names)"


@dataclass(frozen=True)
class WordFeature:
    offsets: tuple[int, ...]
    source: Callable[[str], Any] | Gazetteer
    together: bool = True  # Whether it has one value for all the offsets, or one for each


def at(offsets: int | Sequence[int], feature: Any) -> WordFeature:
    """A feature of another word: `at(-1, str.lower)` is the word before, in lower case.

    With several offsets, it is their values together: `at((-1, 0), str.istitle)`.
    """
    given = offsets if isinstance(offsets, Sequence) else [offsets]
    places = tuple(whole_number("an offset", each, minimum=-_FURTHEST) for each in given)
    if not places or max(places) > _FURTHEST:
        raise ValueError(f"offsets must be from -{_FURTHEST} to {_FURTHEST}, got {brief(offsets)}")
    if isinstance(feature, set | frozenset | list | tuple):
        feature = Gazetteer(feature)
    if not callable(feature) and not isinstance(feature, Gazetteer):
        raise TypeError(f"a feature is a function of a word, or a set of names; got {brief(feature)}")
    return WordFeature(places, feature)


def among(offsets: Sequence[int], feature: Any) -> WordFeature:
    """A feature of several words, wherever each is: `among([1, 2, 3], str.lower)` are the next three."""
    return replace(at(offsets, feature), together=False)


def _shape(word: str) -> str:
    """`McCoy-2` is `XxXxx-d`."""
    return "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)


def _outline(word: str) -> str:
    """`McCoy-2` is `XxXx-d`."""
    return "".join(map(itemgetter(0), groupby(_shape(word))))


def _is_capitalised(word: str) -> bool:
    return word[:1].isupper()


def _always(word: str) -> bool:
    return True


@dataclass(frozen=True)
class _Letters:
    """Unlike `itemgetter`, it equals its copies."""

    start: int | None
    end: int | None

    def __call__(self, word: str) -> str:
        return word[self.start : self.end]


# Saved taggers refer to these by name, so none may ever change.
BUILT_IN: dict[str, Callable[[str], Any]] = {
    "bias": _always,
    "word": str.lower,
    "shape": _shape,
    "outline": _outline,
    "capitalised": _is_capitalised,
    "upper case": str.isupper,
    **{f"first {count}": _Letters(None, count) for count in range(1, 5)},
    **{f"last {count}": _Letters(-count, None) for count in range(1, 5)},
}


def default_features() -> dict[str, Any]:
    """The word, its shape, its first and last letters, and the words and shapes near it, by name.

    Add to them with `default_features() | {"in atlas": {"Lima", "New York"}}`.
    """
    features: dict[str, Any] = dict(BUILT_IN)
    features |= {f"word at {offset}": at(offset, str.lower) for offset in (-2, -1, 1, 2)}
    for offsets in (-1,), (1,), (-1, 0), (0, 1), (-1, 0, 1):
        features[f"outline at {' '.join(map(str, offsets))}"] = at(offsets, _outline)
    windows = {"before": range(-4, 0), "beside": range(-1, 2), "after": range(1, 5)}
    return features | {f"words {name}": among(window, str.lower) for name, window in windows.items()}


def as_features(features: Any) -> dict[str, WordFeature]:
    """From None, a mapping by name, or a list of named functions."""
    features = default_features() if features is None else features
    if isinstance(features, list | tuple):
        names = [getattr(each, "__name__", type(each).__name__) for each in features]
        names = [name if names.count(name) == 1 else f"{name} {place}" for place, name in enumerate(names)]
        features = dict(zip(names, features, strict=True))
    if (
        not isinstance(features, Mapping)
        or not features
        or not all(isinstance(name, str) for name in features)
    ):
        raise TypeError(
            f"features must map names to functions of a word or sets of names, such as "
            f"{{'capitalised': str.istitle}}; got {brief(features)}"
        )
    return {name: each if isinstance(each, WordFeature) else at(0, each) for name, each in features.items()}


def require_value(name: str, value: Any) -> None:
    if value is None or isinstance(value, str):
        return
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"feature {name!r} must give a string, a number, True or False; got {brief(value)}")
    if not abs(float(value)) <= 1e100:
        raise ValueError(f"feature {name!r} must be finite and at most 1e100 in size, got {value}")


def feature_values(
    features: Mapping[str, WordFeature], sentences: Sequence[Sequence[str]]
) -> Iterator[tuple[str, Iterable[Any]]]:
    """Names, each with a value for every word. A function is called once for each distinct word."""
    gap: list[Any] = [None] * max(1, *(abs(offset) for each in features.values() for offset in each.offsets))
    words = list(gap)
    for sentence in sentences:
        words += [*sentence, *gap]
    is_word = [word is not None for word in words[len(gap) :]]
    distinct = list(dict.fromkeys(words))[1:]
    columns: dict[int, list[Any]] = {}
    for name, feature in features.items():
        if isinstance(source := feature.source, Gazetteer) and id(source) not in columns:
            columns[id(source)] = source.mark(words)
        elif callable(source) and id(source) not in columns:
            table = dict(zip(distinct, map(source, distinct), strict=True)) | {None: _NO_WORD}
            for value in {type(value): value for value in table.values()}.values():
                require_value(name, value)
            columns[id(source)] = list(map(table.__getitem__, words))
        shifted = [
            compress(islice(columns[id(source)], len(gap) + at, None), is_word) for at in feature.offsets
        ]
        if feature.together and len(shifted) > 1:
            yield name, map(" ".join(["{}"] * len(shifted)).format, *shifted, strict=False)
        else:
            yield from ((name, values) for values in shifted)
