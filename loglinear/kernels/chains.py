"""Forward-backward and Viterbi on sentences. Labels go along the lanes, padded to a `width` of whole vectors.

See Rabiner, "A tutorial on hidden Markov models and selected applications in speech recognition" (1989).
"""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel
from .elementary import LOG2_E, boltzmann, maximum
from .lanes import least, total
from .vectors import full, load, prefetch, store, where

LANES = 16
_AHEAD = np.uint64(24)


class Corpus(NamedTuple):
    """Sentences of words, and the attributes that each word has."""

    sentence_starts: np.ndarray  # (sentence + 1,)
    word_starts: np.ndarray  # (word + 1,)
    attributes: np.ndarray  # (entry,)
    amounts: np.ndarray  # (entry,)


class Chain(NamedTuple):
    """Weights lie in `cells`: first the transitions, then a row or a few single cells for each attribute."""

    spots: np.ndarray  # (attribute, 2): its first cell, and how many it has
    labels: np.ndarray  # (cell,): the label of a single cell
    cells: np.ndarray
    # Row `k` is for the step from label `k`, and the last for the first word.
    steps: np.ndarray  # (label + 1, width): scores; -inf where forbidden
    factors: np.ndarray  # The same as exp(score - top)
    reverse: np.ndarray  # (label, width): `factors` by the label that they lead to
    top: float
    padding: np.ndarray  # (width,): 0, and -inf past the labels
    lanes: np.ndarray  # (width,): 0, 1, 2, ...


@inline
def _entries(corpus: Corpus, word: int) -> range:
    return range(np.uint64(corpus.word_starts[word]), np.uint64(corpus.word_starts[word + 1]))


@inline
def _spot(chain: Chain, corpus: Corpus, entry: int, cells: np.ndarray) -> tuple[int, int]:
    """Rare attributes miss the cache, so it also sends for the cells of a later entry."""
    later = chain.spots[corpus.attributes[min(entry + _AHEAD, np.uint64(len(corpus.amounts) - 1))], 0]
    prefetch(cells, later)
    prefetch(cells, later + LANES // 2)
    return chain.spots[corpus.attributes[entry], 0], chain.spots[corpus.attributes[entry], 1]


@inline
def _score_word(chain: Chain, corpus: Corpus, word: int, scores: np.ndarray, at: int) -> None:
    width = len(chain.padding)
    for lane in range(0, width, LANES):
        sums = load(chain.padding, lane, LANES)
        for entry in _entries(corpus, word):
            (first, count), amount = _spot(chain, corpus, entry, chain.cells), corpus.amounts[entry]
            if count == width:
                sums += amount * load(chain.cells, first + lane, LANES)
            else:
                for cell in range(first, first + count):
                    is_own = load(chain.lanes, lane, LANES) == chain.labels[cell]
                    sums = where(is_own, sums + amount * chain.cells[cell], sums)
        store(scores, at + lane, sums)


@inline
def _count_word(
    chain: Chain, corpus: Corpus, word: int, chances: np.ndarray, at: int, counts: np.ndarray
) -> None:
    """The transpose of `_score_word`."""
    width = len(chain.padding)
    for entry in _entries(corpus, word):
        (first, count), amount = _spot(chain, corpus, entry, counts), corpus.amounts[entry]
        if count == width:
            for lane in range(0, width, LANES):
                row = load(chances, at + lane, LANES)
                store(counts, first + lane, load(counts, first + lane, LANES) + amount * row)
        else:
            for cell in range(first, first + count):
                counts[cell] += amount * chances[np.uint64(at) + chain.labels[cell]]


@inline
def _exponentiate(scores: np.ndarray, at: int, width: int) -> float:
    """Replace scores by `exp(score - highest)`, and return the highest."""
    highs = full(LANES, -np.inf)
    for lane in range(at, at + width, LANES):
        highs = maximum(highs, load(scores, lane, LANES))
    highest = -least(0 - highs)
    for lane in range(at, at + width, LANES):
        store(scores, lane, boltzmann((highest - load(scores, lane, LANES)) * LOG2_E))
    return highest


@inline
def _through(vector: np.ndarray, at: int, matrix: np.ndarray, rows: int, lane: int) -> np.ndarray:
    """Some lanes of `vector[at:] @ matrix[:rows]`."""
    sums = full(LANES, 0.0)
    for row in range(rows):
        sums += vector[np.uint64(at + row)] * load(matrix, row * matrix.shape[1] + lane, LANES)
    return sums


@inline
def _forward(chain: Chain, length: int, own: np.ndarray, forward: np.ndarray) -> float:
    """Fill `forward` with the chances of labels given the words so far, and return log Z but for the shifts.

    Each word's factors in `own` are divided by its share of Z, ready for the way back.
    """
    (labels, width), log_partition, product = chain.reverse.shape, 0.0, 1.0
    for at in range(0, length * width, width):
        sums = full(LANES, 0.0)
        for lane in range(0, width, LANES):
            if at:
                arriving = _through(forward, at - width, chain.factors, labels, lane)
            else:
                arriving = load(chain.factors, labels * width + lane, LANES)
            chances = arriving * load(own, at + lane, LANES)
            store(forward, at + lane, chances)
            sums += chances
        share = total(sums)
        for lane in range(at, at + width, LANES):
            store(forward, lane, load(forward, lane, LANES) * (1 / share))
            store(own, lane, load(own, lane, LANES) * (1 / share))
        product *= share
        if not 1e-20 < product < 1e20:
            log_partition, product = log_partition + np.log(product), 1.0
        if not share > 1e-100:
            return np.nan
    return log_partition + np.log(product)


@inline
def _backward(
    chain: Chain, length: int, own: np.ndarray, forward: np.ndarray, counts: np.ndarray, is_counting: bool
) -> bool:
    """Turn `forward` into marginals. False if a chance too small for a float might have mattered."""
    (labels, width), sizes = chain.reverse.shape, full(LANES, 0.0)
    for at in range((length - 2) * width, -1, -width):
        for label in range(labels * is_counting):  # The transitions' counts, but for their factors
            chance = forward[np.uint64(at + label)]
            for lane in range(0, width, LANES):
                cell = label * width + lane
                store(counts, cell, load(counts, cell, LANES) + chance * load(own, at + width + lane, LANES))
        for lane in range(0, width, LANES):
            backward = _through(own, at + width, chain.reverse, labels, lane)
            store(forward, at + lane, load(forward, at + lane, LANES) * backward)
            store(own, at + lane, load(own, at + lane, LANES) * backward)
            sizes += backward
    return total(sizes) < 1e150


@kernel
def forward_backward(
    chain: Chain,
    corpus: Corpus,
    first: int,
    last: int,
    log_partitions: np.ndarray,
    out: np.ndarray,
    is_counting: bool,
    scratch: np.ndarray,
) -> None:
    """For the sentences from `first` to `last`. log Z is NaN where the scores are too far apart for floats.

    Adds to `out` the expected count of each cell if `is_counting`, and otherwise fills it as (word, label).
    """
    (labels, width), own, forward = chain.reverse.shape, scratch[0], scratch[1]
    for sentence in range(first, last):
        begin = corpus.sentence_starts[sentence]
        length, shifts = corpus.sentence_starts[sentence + 1] - begin, 0.0
        for word in range(length):
            _score_word(chain, corpus, begin + word, own, word * width)
        for word in range(length):
            shifts += _exponentiate(own, word * width, width) + chain.top
        log_partition = shifts + _forward(chain, length, own, forward)
        is_sound = _backward(chain, length, own, forward, out, is_counting)
        log_partitions[sentence] = log_partition if is_sound else np.nan
        for word in range(length):
            if is_counting:
                _count_word(chain, corpus, begin + word, forward, word * width, out)
            else:
                for label in range(labels):
                    out[(begin + word) * labels + label] = forward[word * width + label]


@kernel
def viterbi(
    chain: Chain, corpus: Corpus, first: int, last: int, out: np.ndarray, scratch: np.ndarray
) -> None:
    """Fill `out` (word,) with the best labels of the sentences from `first` to `last`."""
    (labels, width), best = chain.reverse.shape, scratch[0]
    for sentence in range(first, last):
        begin = corpus.sentence_starts[sentence]
        length = corpus.sentence_starts[sentence + 1] - begin
        for word in range(length):
            _score_word(chain, corpus, begin + word, best, word * width)
            for lane in range(0, width, LANES):
                highs = full(LANES, -np.inf) if word else load(chain.steps, labels * width + lane, LANES)
                for label in range(labels if word else 0):
                    before = best[np.uint64((word - 1) * width + label)]
                    highs = maximum(highs, before + load(chain.steps, label * width + lane, LANES))
                store(best, word * width + lane, load(best, word * width + lane, LANES) + highs)
        chosen = -1
        for word in range(length - 1, -1, -1):
            following, chosen, highest = chosen, 0, -np.inf
            for label in range(labels):
                score = best[word * width + label] + (
                    chain.steps[label, following] if following >= 0 else 0.0
                )
                if score > highest:
                    chosen, highest = label, score
            out[begin + word] = chosen


@kernel
def score_words(chain: Chain, corpus: Corpus, out: np.ndarray) -> None:
    """Fill `out` (word * width,)."""
    for word in range(len(corpus.word_starts) - 1):
        _score_word(chain, corpus, word, out, word * len(chain.padding))
