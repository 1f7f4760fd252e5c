"""The loss of a batch and its gradient, with the examples shared among threads."""

import math
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

import numpy as np

from ..runtime.threads import Workers
from .architecture import Architecture, Parameters
from .losses import Loss, log_softmax
from .network import Network, transposed

_SHARE_WORK = 1e8  # Multiplications in a forward pass: a millisecond or two.
_GRADIENT_VALUES = 2**22


class Batches:
    """Examples go in *shares* of a fixed size, so that threads change no result."""

    def __init__(self, architecture: Architecture, workers: Workers, most: int) -> None:
        """A share has up to `most` examples."""
        by_work = 2 ** int(np.log2(np.clip(_SHARE_WORK / architecture.work, 1, 1024)))
        # Each share of a batch has a gradient of its own.
        by_memory = (
            math.ceil(min(most, 1024) / max(2, _GRADIENT_VALUES / architecture.size))
            if architecture.is_dense
            else 1
        )
        self.share = min(most, max(by_work, by_memory))
        self._architecture, self._workers = architecture, workers
        self._idle: SimpleQueue[Network | None] = SimpleQueue()
        for _ in range(workers.count):
            self._idle.put(None)  # Each is made when first needed.

    def map(self, job: Callable[[Network, slice], Any], examples: int) -> Iterator[Any]:
        """`job(network, part)` for each share in turn."""

        def run(start: int) -> Any:
            network = self._idle.get() or Network(self._architecture, self.share)
            try:
                return job(network, slice(start, start + self.share))
            finally:
                self._idle.put(network)

        return self._workers.map(run, range(0, examples, self.share))

    def losses(
        self,
        loss: Loss,
        parameters: Parameters,
        states: np.ndarray,
        observed: np.ndarray,
        gradients: list[Parameters] | None = None,
    ) -> np.ndarray:
        """For each example, the mean loss at its hidden sites times the number of all; 0 if none is hidden.

        Under orderless masks, that makes cross-entropy an unbiased estimate of the negative log-likelihood,
        averaged over orderings. The gradient of the sum is added to `gradients`, one for each share.
        """
        transposes = transposed(parameters) if gradients else []

        def job(network: Network, part: slice) -> np.ndarray:
            logits, hidden = network.forward(parameters, states[part], observed[part]), ~observed[part]
            examples, variables = hidden.nonzero()
            weights = (hidden.shape[1] / np.maximum(hidden.sum(axis=1), 1)).astype(np.float32)[examples]
            own = logits[examples, variables]
            values, slopes = loss(log_softmax(np.ascontiguousarray(own.T), axis=0), states[part][hidden])
            if gradients:
                logits[...] = 0
                logits[examples, variables] = (slopes * weights).T
                network.backward(transposes, len(hidden), gradients[part.start // self.share])
            return np.bincount(examples, values * weights, len(hidden))

        return np.concatenate([np.empty(0), *self.map(job, len(states))])
