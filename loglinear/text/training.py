"""The conditional likelihood of tagged sentences, and the climb to its maximum."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..kernels.chains import Corpus
from ..learning.lbfgs import steps_down
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..structure.colouring import owners
from .chains import Layout, expected_counts

_PATIENCE = 10  # Iterations that must together gain less than the tolerance.


class TaggedCorpus:
    """There is a weight for every pair of labels, and for each attribute and label that meet in the data.

    The objective takes the weights in `units` that make it about as steep in each.
    """

    def __init__(
        self, corpus: Corpus, attributes: int, gold: np.ndarray, allowed: np.ndarray, l2: float
    ) -> None:
        labels, amounts = allowed.shape[1], corpus.amounts
        pairs = corpus.attributes, gold[owners(corpus.word_starts)]
        # One sparse sum finds the pairs, their total amounts (real) and their counts (imaginary).
        sums = csr_array((amounts + 1j * (amounts != 0), pairs), (attributes, labels))
        follows = np.diff(owners(corpus.sentence_starts)) == 0
        steps = np.bincount((gold[:-1] * labels + gold[1:])[follows], minlength=labels**2)
        self.pattern, self._observed = sums, np.r_[steps, sums.data.real]
        self._layout = Layout(sums, allowed)
        self._corpus = self._layout.sorted(_without_entries(corpus, amounts == 0))

        # The curvature grows with the size of an attribute, and with how often its label is in doubt.
        owner = np.r_[attributes + np.arange(labels**2) // labels, owners(sums.indptr)]
        counts = np.r_[steps, sums.data.imag]
        totals = np.maximum(np.bincount(owner, counts)[owner], 1)
        squares = np.bincount(corpus.attributes, amounts**2, attributes + labels)[owner] / totals
        doubts = counts * (1 - counts / totals)
        self.units = (0.2 * np.where(squares > 0, squares, 1) * np.sqrt(doubts + 1) + 2 * l2) ** -0.5
        self.is_separable = labels > 1 and bool(((counts > 0) & (doubts == 0)).any())
        self._l2 = l2

    def train(
        self, l1: float, iterations: int, tolerance: float, workers: Workers, progress: Progress
    ) -> tuple[np.ndarray, list[float], str | None]:
        """The weights, the objective at each step, and why that is not the optimum if it is not."""
        history, complaint, objective = list[float](), None, partial(self.objective, workers=workers)
        for step in steps_down(objective, np.zeros(len(self.units)), l1 * self.units):
            history.append(step.value)
            progress.tick(1)
            gain = history[-1 - _PATIENCE] - step.value if len(history) > _PATIENCE else np.inf
            if gain <= tolerance * max(step.value, 1):
                break
            if len(history) > iterations:
                complaint = f"the optimum was not reached in {iterations:,} iterations"
                break
        if self.is_separable and not l1 + self._l2:
            complaint = (
                "the optimum is at infinity, as some feature occurs with only one label; set l2 above 0"
            )
        return step.point * self.units, history, complaint

    def objective(self, point: np.ndarray, workers: Workers) -> tuple[float, np.ndarray]:
        """With the L2 penalty. It is NaN where the scores are too far apart to work with."""
        weights = point * self.units
        log_partition, counts = expected_counts(self._layout.chain(weights), self._corpus, workers)
        pull = self._l2 * weights - self._observed
        gradient = counts[self._layout.places] + pull + self._l2 * weights
        return log_partition + float(np.einsum("i,i", weights, pull)), gradient * self.units


def _without_entries(corpus: Corpus, unwanted: np.ndarray) -> Corpus:
    word_starts, kept = corpus.word_starts - unwanted.nonzero()[0].searchsorted(corpus.word_starts), ~unwanted
    return Corpus(corpus.sentence_starts, word_starts, corpus.attributes[kept], corpus.amounts[kept])
