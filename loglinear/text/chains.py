"""Laying weights out for `kernels.chains`, and running it on all the threads."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..kernels.chains import LANES, Chain, Corpus, forward_backward, score_words, viterbi
from ..runtime.memory import aligned, aligned_zeros
from ..runtime.threads import Workers, even_ranges
from ..structure.colouring import grouped, owners

_JOB_WORK = 1.2e6  # In rough nanoseconds.


class Layout:
    """*Weights* are flat: the transitions (label, label), then those in `pattern` (attribute, label)."""

    def __init__(self, pattern: csr_array, allowed: np.ndarray) -> None:
        self.allowed, self.labels = allowed, pattern.shape[1]
        self.width = width = -(-self.labels // LANES) * LANES
        counts = np.diff(pattern.indptr)
        is_row = counts > width // 16  # Then whole vectors are quicker than single cells.
        sizes, order = np.where(is_row, width, counts), np.argsort(~is_row, kind="stable")
        firsts = np.empty(len(sizes), np.int64)
        firsts[order] = self.labels * width + np.cumsum(sizes[order]) - sizes[order]
        attributes = owners(pattern.indptr)
        within = np.where(
            is_row[attributes], pattern.indices, np.arange(pattern.nnz) - pattern.indptr[attributes]
        )
        transitions = np.arange(self.labels * width).reshape(-1, width)[:, : self.labels]
        self.places = np.r_[transitions.ravel(), firsts[attributes] + within]  # The cell of each weight
        self.size = self.labels * width + int(sizes.sum())
        self._spots = np.zeros((max(len(sizes), 1), 2), np.uint32)  # Unknown attributes read the first.
        self._spots[: len(sizes)] = np.column_stack([firsts, sizes])
        self._labels = np.zeros(self.size, np.uint16)
        self._labels[self.places[self.labels**2 :]] = pattern.indices

    def sorted(self, corpus: Corpus) -> Corpus:
        """With each word's rows before its single cells, so that the kernel's branch is foreseen."""
        keys = 2 * owners(corpus.word_starts) + (self._spots[:, 1] < self.width)[corpus.attributes]
        order = grouped(keys, 2 * len(corpus.word_starts))[1]
        return corpus._replace(attributes=corpus.attributes[order], amounts=corpus.amounts[order])

    def chain(self, weights: np.ndarray) -> Chain:
        labels, cells = self.labels, aligned_zeros((self.size,), np.float64)
        cells[self.places] = weights
        steps = np.full((labels + 1, self.width), -np.inf)
        scores = np.vstack([weights[: labels**2].reshape(labels, labels), np.zeros(labels)])
        steps[:, :labels] = np.where(self.allowed, scores, -np.inf)
        factors = aligned(np.exp(steps - steps.max()))
        reverse = aligned_zeros((labels, self.width), np.float64)
        reverse[:, :labels] = factors[:labels, :labels].T
        padding = np.where(np.arange(self.width) < labels, 0, -np.inf)
        return Chain(
            self._spots,
            self._labels,
            cells,
            steps,
            factors,
            reverse,
            float(steps.max()),
            padding,
            np.arange(self.width, dtype=np.uint16),
        )


def expected_counts(chain: Chain, corpus: Corpus, workers: Workers) -> tuple[float, np.ndarray]:
    """The sum of log Z, and the expected count of each cell."""
    logs = np.empty(len(corpus.sentence_starts) - 1)

    def count(first: int, last: int, scratch: np.ndarray) -> np.ndarray:
        counts = aligned_zeros(chain.cells.shape, np.float64)
        forward_backward(chain, corpus, first, last, logs, counts, True, scratch)
        return counts

    shares = _in_shares(count, chain, corpus, workers, least_work=10 * len(chain.cells))
    counts = next(shares)
    for share in shares:
        counts += share
    counts[: chain.reverse.size] *= chain.factors[:-1].ravel()
    return float(logs.sum()), counts


def word_marginals(chain: Chain, corpus: Corpus, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """Shape (word, label); and the sentences for which they are unsound, as the scores are too far apart."""
    logs = np.empty(len(corpus.sentence_starts) - 1)
    out = np.empty((len(corpus.word_starts) - 1, len(chain.reverse)))

    def fill(first: int, last: int, scratch: np.ndarray) -> None:
        forward_backward(chain, corpus, first, last, logs, out.reshape(-1), False, scratch)

    list(_in_shares(fill, chain, corpus, workers))
    return out, np.flatnonzero(np.isnan(logs))


def best_labels(chain: Chain, corpus: Corpus, workers: Workers) -> np.ndarray:
    out = np.empty(len(corpus.word_starts) - 1, np.int64)

    def fill(first: int, last: int, scratch: np.ndarray) -> None:
        viterbi(chain, corpus, first, last, out, scratch)

    list(_in_shares(fill, chain, corpus, workers))
    return out


def word_scores(chain: Chain, corpus: Corpus) -> np.ndarray:
    """Shape (word, label)."""
    out = np.empty((len(corpus.word_starts) - 1, len(chain.padding)))
    score_words(chain, corpus, out.reshape(-1))
    return out[:, : len(chain.reverse)]


def _in_shares(
    job: Callable[[int, int, np.ndarray], Any],
    chain: Chain,
    corpus: Corpus,
    workers: Workers,
    least_work: float = 0,
) -> Iterator[Any]:
    """Run `job(first, last, scratch)` on ranges of sentences."""
    if len(corpus.sentence_starts) == 2:  # Many callers tag one sentence at a time.
        return iter([job(0, 1, np.empty((2, len(corpus.word_starts) * len(chain.padding))))])
    lengths, width = corpus.sentence_starts[1:] - corpus.sentence_starts[:-1], len(chain.padding)

    def run(bounds: tuple[int, int]) -> Any:
        return job(
            *bounds, aligned_zeros((2, int(lengths[slice(*bounds)].max(initial=1)) * width), np.float64)
        )

    entries = len(corpus.amounts) / max(len(corpus.word_starts) - 1, 1)
    per_word = 30 + width * (len(chain.reverse) / 8 + entries / 3)
    ranges = even_ranges(lengths, max(_JOB_WORK, least_work) / per_word)
    return workers.map(run, ranges)
