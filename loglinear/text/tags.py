"""Tags that mark spans: `B-PER` begins a person, `I-PER` continues one, and `O` is outside any."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..runtime.checks import brief
from ..runtime.display import Table, Tabular
from .tag_schemes import OUTSIDE, SpanTag, Tag, parse_span_tags


class Entity(NamedTuple):
    """It covers `words[start:end]`."""

    kind: str
    start: int
    end: int


def entities(tags: Sequence[str]) -> list[Entity]:
    """The spans in one sentence's tags: BIO, IOB1, BIOES, BILOU or BMES, spelled `B-PER`, `PER-B` or `B`.

    >>> entities(["B-PER", "I-PER", "O", "I-LOC"])
    [Entity(kind='PER', start=0, end=2), Entity(kind='LOC', start=3, end=4)]
    """
    return _decode_spans(map(_parse_all_tags(frozenset(tags)).__getitem__, tags))


def convert_to_bio(tags: Sequence[Sequence[Tag]]) -> list[list[str]]:
    """Return span tags of shape (sentence, word) in the BIO scheme, spelled `B-PER`, or `B` if untyped."""
    result = [["O"] * len(row) for row in tags]
    for row, sentence_entities in zip(result, _extract_entities(tags), strict=True):
        for kind, start, end in sentence_entities:
            suffix = f"-{kind}" if kind else ""
            row[start:end] = [f"B{suffix}"] + [f"I{suffix}"] * (end - start - 1)
    return result


def _extract_entities(tags: Sequence[Sequence[Tag]]) -> list[list[Entity]]:
    parsed = _parse_all_tags(frozenset(chain.from_iterable(tags)))
    return [_decode_spans(map(parsed.__getitem__, row)) for row in tags]


@lru_cache(maxsize=1024)
def _parse_all_tags(tags: frozenset[Tag]) -> dict[Tag, SpanTag]:
    parsed = parse_span_tags(tags)
    if invalid_tags := tags - parsed.keys():
        raise ValueError(f"{min(map(brief, invalid_tags))} does not mark a span, as O, B-PER and I-PER do")
    return parsed


def _decode_spans(tags: Iterable[SpanTag]) -> list[Entity]:
    spans: list[Entity] = []
    previous = OUTSIDE
    for index, tag in enumerate(tags):
        if tag is not OUTSIDE:
            start = spans.pop().start if tag.continues(previous) else index
            spans.append(Entity(tag.kind, start, index + 1))
        previous = tag
    return spans


def allowed_steps(labels: Sequence[Tag], spans_only: bool) -> np.ndarray:
    """Shape (label + 1, label): whether one may follow another. The last row is for the first word."""
    if not spans_only:
        return np.ones((len(labels) + 1, len(labels)), bool)
    names = list(map(str, labels))
    return np.array(
        [
            [after[0] != "I" or (before != "O" and before[1:] == after[1:]) for after in names]
            for before in [*names, "O"]
        ]
    )


@dataclass(frozen=True, repr=False)
class EntityScores(Tabular):
    """An entity is `correct` if its kind and ends are. `by_kind` has these scores for each kind."""

    correct: int
    predicted: int
    actual: int
    by_kind: dict[str, EntityScores]

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.actual, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.predicted + self.actual, 1)

    def _as_table(self) -> Table:
        rows = [*self.by_kind.items(), ("all", self)]

        def row(at: int) -> list[str]:
            kind, each = rows[at]
            shares = (f"{100 * share:.2f}" for share in (each.precision, each.recall, each.f1))
            return [kind, *shares, f"{each.actual:,}"]

        return Table("EntityScores, in %", ["kind", "precision", "recall", "F1", "entities"], len(rows), row)

    def __str__(self) -> str:
        return self._as_table().text()

    def __repr__(self) -> str:
        return f"EntityScores(precision {self.precision:.4f}, recall {self.recall:.4f}, F1 {self.f1:.4f})"


def entity_scores(tags: Sequence[Sequence[Tag]], predicted: Sequence[Sequence[Tag]]) -> EntityScores:
    """Precision, recall and F1, from 0 to 1, as in Tjong Kim Sang and De Meulder's CoNLL-2003 task.

    >>> entity_scores([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]])
    EntityScores(precision 0.5000, recall 0.5000, F1 0.5000)
    """
    require_same_shape(tags, predicted, "tags", "predictions")
    actual, found = (
        {(entity, number) for number, row in enumerate(_extract_entities(rows)) for entity in row}
        for rows in (tags, predicted)
    )
    counts = [Counter(entity.kind for entity, _ in each) for each in (actual & found, found, actual)]
    by_kind = {
        kind: EntityScores(counts[0][kind], counts[1][kind], counts[2][kind], {})
        for kind in sorted(counts[1] + counts[2])
    }
    return EntityScores(len(actual & found), len(found), len(actual), by_kind)


def require_same_shape(
    first: Sequence[Sequence[object]], second: Sequence[Sequence[Tag]], *names: str
) -> None:
    if len(first) != len(second):
        raise ValueError(
            f"there are {len(first):,} sentences of {names[0]} but {len(second):,} of {names[1]}"
        )
    for number, rows in enumerate(zip(first, second, strict=True)):
        for row, name in zip(rows, names, strict=True):
            if isinstance(row, str):
                raise TypeError(f"expected a list of {name} for each sentence, got the string {row[:40]!r}")
        if len(rows[0]) != len(rows[1]):
            raise ValueError(f"sentence {number} has {len(rows[0])} {names[0]} but {len(rows[1])} {names[1]}")
