"""All that a trained tagger knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..domains import Grid
from ..features import Feature, costs, energy_table
from ..inference import marginals
from ..kernels.chains import Chain
from ..model import Model
from ..runtime.threads import Workers
from .attributes import Vocabulary
from .chains import Layout, best_labels, word_marginals, word_scores
from .tag_schemes import Tag
from .tags import allowed_steps


@dataclass(frozen=True, eq=False)
class Tagger:
    """A positive weight favours its label."""

    labels: list[Tag]
    spans_only: bool
    vocabulary: Vocabulary
    weights: csr_array  # (attribute, label)
    transitions: np.ndarray  # (label, next label)

    @cached_property
    def _chain(self) -> Chain:
        layout = Layout(self.weights, allowed_steps(self.labels, self.spans_only))
        return layout.chain(np.r_[self.transitions.ravel(), self.weights.data])

    def tags(self, sentences: Sequence[Sequence[Any]], workers: Workers) -> list[list[Tag]]:
        corpus = self.vocabulary.encode(sentences)
        tags = list(map(self.labels.__getitem__, best_labels(self._chain, corpus, workers).tolist()))
        return _by_sentence(tags, corpus.sentence_starts)

    def probabilities(self, sentences: Sequence[Sequence[Any]], workers: Workers) -> list[np.ndarray]:
        corpus = self.vocabulary.encode(sentences)
        chances, unsound = word_marginals(self._chain, corpus, workers)
        result = _by_sentence(chances, corpus.sentence_starts)
        for number in unsound:  # The junction tree works in logarithms.
            result[number] = marginals(self.model(sentences[number]), method="exact", threads=1).probabilities
        return result

    def model(self, sentence: Sequence[Any]) -> Model:
        scores = word_scores(self._chain, self.vocabulary.encode([sentence]))
        if not len(scores):
            raise ValueError("a sentence with no words has no model")
        words, steps = Grid(len(scores)), self._chain.steps[:, : len(self.labels)]
        scores[0] += steps[-1]
        return Model(
            words,
            self.labels,
            [
                Feature(words.sites, costs(-scores), name="words"),
                Feature(words.edges, energy_table(-steps[:-1]), name="transitions"),
            ],
        )


def _by_sentence(items: Any, starts: np.ndarray) -> list[Any]:
    bounds = starts.tolist()
    return list(map(items.__getitem__, map(slice, bounds, bounds[1:], strict=False)))
