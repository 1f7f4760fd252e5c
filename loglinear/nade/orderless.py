"""The orderless NADE."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .. import __version__
from ..domains import Labels, as_sites
from ..learning.examples import states_in
from ..learning.scores import Score
from ..runtime.checkpoints import checkpointing, digest
from ..runtime.checks import brief, whole_number
from ..runtime.memory import require_memory
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.threads import Workers
from .architecture import NEVER, choose_architecture
from .batches import Batches
from .conditionals import Conditional
from .losses import cross_entropy
from .network import Network
from .recipe import checked_recipe
from .training import train
from .walks import ConvolutionalWalk, DenseWalk, Walk

_ROWS_AT_ONCE = 4096


class OrderlessNADE(Conditional):
    """One neural net for the conditionals of all hidden sites, whichever others are observed.

    See Uria, Murray and Larochelle, "A deep and tractable density estimator" (2014).

    Args:
        domain: A `Grid`, a graph, a list of names, a shape, or a number of variables.
        labels: As for `Model`.
        network: "convolutional" follows a grid's offsets and boundaries; "dense" joins all variables. "auto"
            is convolutional on a grid of more than 64 sites.
        channels: The width of each layer, rounded up to a multiple of 32. By default 32, or 512 if dense.
        dilations: For a convolutional net, one for each residual layer; 0 sees only its own site.
        depth: For a dense net, the hidden layers; by default 1.
        seed: For the first weights, and for `fit` unless that has its own.

    Attributes:
        history: From `fit`, rows of (epochs, training loss, validation loss).
        record: From `fit`, its seed and settings, and the version of loglinear.

    >>> rows = [[0, 0, 0], [1, 1, 1]] * 200
    >>> nade = OrderlessNADE(3, 2, channels=32, seed=0).fit(rows, epochs=100)
    >>> np.exp(nade.log_probs([1, 0, 0], [True, False, False])).round(1)
    array([[0., 1.],
           [0., 1.],
           [0., 1.]])
    """

    def __init__(
        self,
        domain: Any,
        labels: Any,
        *,
        network: str = "auto",
        channels: int | None = None,
        dilations: Sequence[int] | None = None,
        depth: int | None = None,
        seed: Seed = None,
    ) -> None:
        self.known = Labels(as_sites(domain), labels)
        self.architecture = choose_architecture(self.known, network, channels, dilations, depth)
        require_memory(50 * self.architecture.size, "this net", "use fewer channels or labels")
        entropy = int(generator(seed).integers(2**63))
        self._seed = None if seed is None else entropy
        self.parameters = self.architecture.initial_parameters(self.known.counts, generator(entropy))
        self.history = np.empty((0, 3))
        self.record: dict[str, Any] = {}

    def fit(
        self,
        data: Any,
        valid: Any = None,
        *,
        masks: str | Callable[..., np.ndarray] = "orderless",
        loss: str = "cross-entropy",
        epochs: float | None = None,
        time_limit: float | None = None,
        batch_size: int | None = None,
        learning_rate: float = 3e-3,
        shrinkage: float | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        seed: Seed = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Train afresh on states, as `ll.fit` takes them, and stop early if the validation loss stalls.

        Args:
            valid: States to validate on. By default a tenth of `data`, up to 1,000; False is none.
            masks: The name of a function in `ll.masks`, or any `function(domain, count, seed=...)` like them.
            loss: "cross-entropy", or for ordered labels "squared-emd" or "absolute-emd".
            epochs: The most passes over the data. By default, up to about twenty minutes' work for two cores.
            time_limit: In seconds. The learning rate falls so as to end then.
            batch_size, learning_rate: For Adam. By default a batch is 64 for a dense net, or else 4 to 16.
            shrinkage: An L1 pull on the weights, in units of the noise in their gradient over all the data.
                By default a dense net finds it by validation, and a convolutional one has none.
            checkpoint: A file that keeps the work so far. The same call then continues from it.
            seed, threads, progress: As for `sample`.
        """
        states = self._states(data)
        if isinstance(valid, float) or valid is True:
            raise TypeError(f"valid takes states, None or False; got {valid}")
        held = None if valid is None else states[:0] if valid is False else self._states(valid)
        aside = min(len(states) // 10, 1000) if held is None else 0
        settings = masks, loss, epochs, time_limit, batch_size, learning_rate, shrinkage
        recipe = checked_recipe(self.architecture, len(states) - aside, *settings)
        is_shuffled = self.known.numeric and any(len(set(np.diff(each) > 0)) > 1 for each in self.known.sets)
        if loss != "cross-entropy" and is_shuffled:
            raise ValueError(f"{loss!r} needs the labels in order, got {brief(self.labels)}")
        if held is None and not aside and epochs is None and time_limit is None:
            raise ValueError(f"{len(states)} states are too few to validate on some; give valid= or epochs=")

        def describe() -> dict[str, Any]:
            return {
                "call": "OrderlessNADE.fit",
                "data": digest([states, held]),
                "loss": loss,
                **recipe.describe(),
            }

        with (
            checkpointing(checkpoint, describe, self._seed if seed is None else seed, {}) as (journal, seed),
            journal.track_functions({"the masks function": recipe.family}),
            Workers(threads) as workers,
            progress_bar(progress, 0, "training", "steps") as bar,
        ):
            # A generator of its own, so that the caller's ends in one state however often this resumes.
            is_numpy_seed = isinstance(seed, np.random.Generator | np.random.SeedSequence)
            own = int(generator(seed).integers(2**63)) if is_numpy_seed else seed
            rng, call = generator(own), journal.next_call()
            family = masks if isinstance(masks, str) else brief(masks)
            self.record = {
                "seed": own,
                "masks": family,
                "loss": loss,
                **recipe.numbers(),
                "version": __version__,
            }
            if held is None:
                held, states = np.split(rng.permutation(states), [aside])
            first = self.architecture.initial_parameters(self.known.counts, rng).flat
            stages = (
                [call.result] if call.result else train(recipe, first, states, held, workers, rng, bar, call)
            )
            for weights, history in stages:
                self.parameters, self.history = self.architecture.parameters(weights), history
            call.finish((self.parameters.flat, self.history))
        return self

    def score(
        self,
        x: Any,
        repeats: int = 16,
        *,
        seed: Seed = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Score:
        """The mean log-likelihood of states, averaged over all orderings, with its standard error.

        It is estimated from `repeats` masks for each, so it costs far less than `log_likelihood`.
        """
        states, rng, size = self._states(x), generator(seed), self.domain.size
        totals, repeats = np.zeros(len(states)), whole_number("repeats", repeats)
        with Workers(threads) as workers, progress_bar(progress, repeats, "scoring", "passes") as bar:
            batches = Batches(self.architecture, workers, len(states))
            for repeat in range(repeats):  # Each state meets masks of every size in turn.
                counts = rng.integers(repeat * size, (repeat + 1) * size, (len(states), 1)) // repeats
                observed = rng.permuted(np.arange(size) < counts, axis=1)
                totals -= batches.losses(cross_entropy, self.parameters, states, observed) / repeats
                bar.tick(1)
        error = totals.std(ddof=1) / len(totals) ** 0.5 if len(totals) > 1 else math.inf
        return Score(float(totals.mean()), float(error), "log-likelihood over orderings")

    def logits(self, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        logits = self.evaluator(len(states))(states, observed)
        return np.where(logits < NEVER / 2, -np.inf, logits)

    def evaluator(self, examples: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        return partial(Network(self.architecture, examples).forward, self.parameters)

    def walk(self, states: np.ndarray, observed: np.ndarray, asks_all: bool) -> Walk:
        parts = Network(self.architecture, len(states)), self.parameters, states, observed
        return DenseWalk(*parts) if self.architecture.is_dense else ConvolutionalWalk(*parts, asks_all)

    def in_parts(self, job: Callable[[slice], Any], examples: int, workers: Workers) -> Iterator[Any]:
        step = int(np.clip(_ROWS_AT_ONCE // self.architecture.sites, 1, 256))
        parts = [slice(start, start + step) for start in range(0, examples, step)]
        return workers.map(job, parts)

    def _states(self, data: Any) -> np.ndarray:
        if not len(states := self.encode(states_in(data), True, is_whole=True)[0]):
            raise ValueError("the data holds no states")
        return states

    def __repr__(self) -> str:
        net = "dense" if self.architecture.is_dense else "convolutional"
        trained = f"trained for {self.history[-1, 0]:.3g} epochs" if len(self.history) else "untrained"
        size = f"{self.known.most} labels, {net}, {self.architecture.size:,} weights"
        return f"OrderlessNADE({self.domain!r}, {size}, {trained})"
