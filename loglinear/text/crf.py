"""The estimator."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from ..model import Model
from ..runtime.checks import brief, number_in, whole_number
from ..runtime.display import Table, Tabular
from ..runtime.progress import progress_bar
from ..runtime.threads import Workers
from ..sampling import ConvergenceWarning
from .attributes import Vocabulary, describe
from .tag_schemes import Tag, find_invalid_span_tags, has_conclusive_span_spelling, parse_span_tags
from .tagger import Tagger
from .tags import allowed_steps, convert_to_bio, entity_scores, require_same_shape
from .training import TaggedCorpus
from .word_features import as_features

MOST_LABELS = 1024


class Weight(NamedTuple):
    label: Tag
    feature: str
    weight: float


@dataclass(eq=False)
class ChainCRF(Tabular):
    """A linear-chain conditional random field, with scikit-learn's conventions.

    Each feature, with one weight, says "the label is B-PER and the word is capitalised", or "the label is
    I-PER and the last was B-PER". See Lafferty, McCallum and Pereira, "Conditional random fields" (2001).

    Args:
        features: By name, functions of a word that give True or False, a number or a string; sets of names;
            or either at other words, by `at` or `among`. None means `default_features()`, unless the words
            come as dicts of their own features, as sklearn-crfsuite takes them.
        l1, l2: Training minimises the summed negative log-likelihood plus `l1 ‖w‖₁ + l2 ‖w‖²`.
        valid_spans: If the tags mark spans, read them as BIO, and let I-X follow only B-X or I-X.
        iterations: The most to take.
        tolerance: Stop when ten iterations lower the objective by less than this share.
        threads, progress: As for `sample`.

    Attributes:
        classes_: The labels, sorted.
        history_: The objective at the start and after each iteration.
        converged_: Whether the tolerance was met.

    >>> sentences = ["Ada lives in Lima".split(), "Bo works in Oslo".split()]
    >>> crf = ChainCRF().fit(sentences, [["B-PER", "O", "O", "B-LOC"]] * 2)
    >>> crf.predict(["Cy sleeps in Rome".split()])
    [['B-PER', 'O', 'O', 'B-LOC']]
    """

    features: Any = None
    l1: float = 0.0
    l2: float = 0.1
    valid_spans: bool = True
    iterations: int = 2000
    tolerance: float = 1e-6
    threads: int | None = None
    progress: bool | None = None

    def fit(self, sentences: Iterable[Sequence[Any]], tags: Iterable[Sequence[Tag]]) -> Self:
        """Learn from lists of words, and a list of tags for each: strings or integers."""
        l1, l2, tolerance = (
            number_in(name, getattr(self, name), "[0, inf)") for name in ("l1", "l2", "tolerance")
        )
        iterations, workers = whole_number("iterations", self.iterations), Workers(self.threads)
        sentences, tags = _as_sentences(sentences), list(tags)
        require_same_shape(sentences, tags, "words", "tags")
        labels, gold, spans_only = _encode_tags(tags, self.valid_spans)
        are_dicts = isinstance(next(chain.from_iterable(sentences)), Mapping | list)
        if are_dicts and self.features is not None:
            raise ValueError("these words are dicts of their own features, so features= must be None")
        vocabulary = Vocabulary(None if are_dicts else as_features(self.features))
        corpus = vocabulary.encode(sentences)
        if not vocabulary.attributes:
            raise ValueError("no word has any feature")
        data = TaggedCorpus(corpus, len(vocabulary.attributes), gold, allowed_steps(labels, spans_only), l2)

        with workers, progress_bar(self.progress, 0, "training", "iterations") as bar:
            weights, history, complaint = data.train(l1, iterations, tolerance, workers, bar)
        if complaint:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=2)

        transitions, own = np.split(weights, [len(labels) ** 2])
        matrix = csr_array((own, data.pattern.indices, data.pattern.indptr), data.pattern.shape)
        matrix.eliminate_zeros()
        used = np.flatnonzero(np.diff(matrix.indptr))
        vocabulary = Vocabulary(vocabulary.features, [vocabulary.attributes[at] for at in used.tolist()])
        self.tagger_ = Tagger(
            labels, spans_only, vocabulary, matrix[used], transitions.reshape(len(labels), -1)
        )
        self.history_, self.converged_ = np.array(history), complaint is None
        return self

    @property
    def classes_(self) -> list[Tag]:
        return list(self.tagger_.labels)

    def predict(self, sentences: Iterable[Sequence[Any]]) -> list[list[Tag]]:
        """The most probable tags of each sentence, by Viterbi's algorithm."""
        with Workers(self.threads) as workers:
            return self.tagger_.tags(_as_sentences(sentences), workers)

    def predict_proba(self, sentences: Iterable[Sequence[Any]]) -> list[np.ndarray]:
        """For each sentence, the marginals: shape (word, label), in the order of `classes_`."""
        with Workers(self.threads) as workers:
            return self.tagger_.probabilities(_as_sentences(sentences), workers)

    def score(self, sentences: Iterable[Sequence[Any]], tags: Iterable[Sequence[Tag]]) -> float:
        """Entity-level F1 from 0 to 1; or if the tags do not mark spans, the accuracy."""
        predicted = self.predict(sentences)
        expected = list(tags)
        require_same_shape(predicted, expected, "words", "tags")
        if self._is_scored_by_entities(expected):
            return entity_scores(expected, predicted).f1
        # As strings, because tags from a file are strings even if the tagger's labels are integers.
        pairs = zip(chain.from_iterable(expected), chain.from_iterable(predicted), strict=True)
        return float(np.mean([str(first) == str(second) for first, second in pairs]))

    def _is_scored_by_entities(self, expected_tags: Sequence[Sequence[Tag]]) -> bool:
        labels = self.tagger_.labels
        if self.tagger_.spans_only or has_conclusive_span_spelling(labels):
            return True
        return len(parse_span_tags(labels)) == len(labels) and find_invalid_span_tags(expected_tags) == []

    def model(self, sentence: Sequence[Any]) -> Model:
        """The distribution of a sentence's tags as a `Model`, on a `Grid` with a site for each word."""
        return self.tagger_.model(_as_sentences([sentence])[0])

    def strongest_features(self, count: int = 20, label: Tag | None = None) -> list[Weight]:
        """The weights of largest size, for one label or all. A positive one favours its label."""
        tagger, count = self.tagger_, whole_number("count", count)
        if label is not None and label not in tagger.labels:
            raise ValueError(f"{brief(label)} is not one of the labels {brief(tagger.labels)}")
        names = [*map(describe, tagger.vocabulary.attributes), *(f"follows {each}" for each in tagger.labels)]
        found = vstack([tagger.weights, csr_array(tagger.transitions)], "coo")
        places = np.flatnonzero(
            np.isin(found.col, [n for n, each in enumerate(tagger.labels) if label in (None, each)])
        )
        places = places[np.argsort(-np.abs(found.data[places]), kind="stable")[:count]]
        return [
            Weight(tagger.labels[found.col[at]], names[found.row[at]], float(found.data[at])) for at in places
        ]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise ValueError(
                f"ChainCRF has no parameter {min(unknown)!r}; it has {', '.join(self.get_params())}"
            )
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    def _as_table(self) -> Table:
        is_trained = "tagger_" in vars(self)
        strongest = self.strongest_features(12) if is_trained else []
        caption = f"ChainCRF: {'the strongest weights' if is_trained else 'untrained'}"
        return Table(caption, Weight._fields, len(strongest), strongest.__getitem__)

    def __repr__(self) -> str:
        changed = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return f"ChainCRF({', '.join(f'{name}={brief(getattr(self, name))}' for name in changed)})"

    def __getattr__(self, name: str) -> Any:
        if name in ("tagger_", "classes_", "history_", "converged_"):
            raise NotFitted("this ChainCRF has not been trained: call fit(sentences, tags) first")
        raise AttributeError(f"'ChainCRF' object has no attribute {name!r}")


class NotFitted(ValueError, AttributeError):
    """Of the same kinds as scikit-learn's."""


def _as_sentences(sentences: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    result = list(sentences)
    for sentence in result:
        if isinstance(sentence, str | dict) or not hasattr(sentence, "__len__"):
            raise TypeError(
                f"expected a list of sentences, each a list of words; got {brief(sentence)} for one"
            )
    return result


def _encode_tags(tags: Sequence[Sequence[Tag]], valid_spans: bool) -> tuple[list[Tag], np.ndarray, bool]:
    """Return the sorted labels, the label index of each word, and whether only valid spans are allowed."""
    tag_type = _infer_tag_type(list(chain.from_iterable(tags)))
    invalid_tags = find_invalid_span_tags(tags) if valid_spans else None
    if invalid_tags:
        raise ValueError(
            f"most tags mark spans, and {brief(invalid_tags[0])} does not; "
            "correct it, or set valid_spans=False"
        )
    has_spans = invalid_tags is not None
    flat_tags = list(chain.from_iterable(convert_to_bio(tags) if has_spans else tags))
    labels: list[Tag] = [tag_type(tag) for tag in sorted(set(flat_tags))]
    if len(labels) > MOST_LABELS:
        raise ValueError(f"there are {len(labels):,} different tags, and the limit is {MOST_LABELS:,}")
    indices = {label: index for index, label in enumerate(labels)}
    return labels, np.array(list(map(indices.__getitem__, flat_tags))), has_spans


def _infer_tag_type(tags: list[Tag]) -> type[str] | type[int]:
    if not tags:
        raise ValueError("there are no words to learn from")
    expected_type = str if isinstance(tags[0], str) else Integral
    for tag in dict(zip(map(type, tags), tags, strict=True)).values():
        if not isinstance(tag, expected_type) or isinstance(tag, bool):
            raise TypeError(f"tags must be all strings or all integers, got {brief(tag)}")
    if "" in tags:
        raise TypeError("a tag must be a string that is not empty, got ''")
    return str if expected_type is str else int
