"""The protocol of masked conditionals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..domains import Domain, Labels
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.threads import Workers
from .losses import log_softmax
from .orderings import as_orderings, log_likelihoods
from .walks import PlainWalk, Walk

_VALUES_AT_ONCE = 2**22


class Conditional(ABC):
    """It gives a distribution over labels at every hidden site, given the observed ones.

    Anything with a `log_probs(x, observed)` will do for `complete`; `conditional` makes one of these from it.
    """

    known: Labels  # Between label values and indices

    @property
    def domain(self) -> Domain:
        return self.known.domain

    @property
    def labels(self) -> Any:
        """As `Model.labels`."""
        return self.known.as_given()

    def log_probs(self, x: Any, observed: Any, *, threads: int | None = None) -> np.ndarray:
        """Shape (*batch, *shape, label). The values of `x` at hidden sites are ignored, and may be anything.

        `observed` is True where a site is known; it and `x` broadcast. A known site is certain of its label.
        """
        states, mask, batch = self.encode(x, observed)
        result = np.empty((*states.shape, self.known.most))

        def fill(part: slice) -> None:
            certain = np.where(states[part, :, None] == np.arange(self.known.most), 0, -np.inf)
            logits = np.where(mask[part, :, None], certain, self.logits(states[part], mask[part]))
            result[part] = log_softmax(logits, axis=2)

        with Workers(threads) as workers:
            list(self.in_parts(fill, len(states), workers))
        return result.reshape(*batch, *self.domain.shape, self.known.most)

    def log_likelihood(
        self,
        x: Any,
        orderings: Any = 1,
        *,
        observed: Any = False,
        seed: Seed = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """`log P(x)` by the chain rule, in nats: a float for one state, and an array for a batch.

        Args:
            orderings: A number of random ones, whose probabilities are averaged as an ensemble. Or the
                orderings themselves, as flat positions: shape (variable,) or (ordering, variable).
            observed: A mask, for the probability of the hidden sites given these.
            seed: It picks the orderings. All of `x` gets the same ones, and by default so does every call.
        """
        states, given, batch = self.encode(x, observed, is_whole=True)
        orders = as_orderings(orderings, self.domain.size, generator(seed))
        with (
            Workers(threads) as workers,
            progress_bar(progress, len(orders) * len(states), "likelihood", "walks") as bar,
        ):
            logs = log_likelihoods(self, states, given, orders, workers, bar)
        result = np.logaddexp.reduce(logs, axis=0) - np.log(len(orders))
        return result.reshape(batch) if batch else float(result[0])

    def encode(
        self, x: Any, observed: Any, is_whole: bool = False
    ) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """Label indices and the mask, both (example, variable), and the batch's shape.

        Hidden sites get 0, unless `x` `is_whole`.
        """
        known, shape = self.known, self.domain.shape
        values, batch = known.as_states(x)
        mask = np.asarray(self.domain.align("observed", observed))
        try:
            if mask.dtype != bool or mask.shape[-len(shape) :] not in (shape, ()):
                raise ValueError
            values, mask = np.broadcast_arrays(values.reshape(*batch, *shape), mask)
        except ValueError:
            wanted = f"{shape} or {batch + shape}" if batch else shape
            raise ValueError(
                f"observed must be booleans of shape {wanted}, got {mask.dtype} {mask.shape}"
            ) from None
        batch = mask.shape[: -len(shape)]
        values, mask = values.reshape(-1, self.domain.size), mask.reshape(-1, self.domain.size)
        if not is_whole:
            are_numbers = known.numeric and values.dtype.kind in "biuf"
            values = np.where(
                mask, values if are_numbers else values.astype(object), known.table[known.which, 0]
            )
        return known.encode(values), mask, batch

    @abstractmethod
    def logits(self, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Shape (example, variable, label), for one part of what `encode` gives."""

    def evaluator(self, examples: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """`logits`, for calling many times on up to this many examples."""
        return self.logits

    def walk(self, states: np.ndarray, observed: np.ndarray, asks_all: bool) -> Walk:
        """`asks_all` says that every step will ask about all the hidden variables, not one."""
        return PlainWalk(self.logits, states, observed)

    def in_parts(self, job: Callable[[slice], Any], examples: int, workers: Workers) -> Iterator[Any]:
        """Run a job on slices of the examples, which do not depend on the threads."""
        step = max(1, _VALUES_AT_ONCE // (self.domain.size * self.known.most))
        return (job(slice(start, start + step)) for start in range(0, examples, step))
