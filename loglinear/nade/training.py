"""Training a net with Adam. What is validated, and kept, is a running average of the weights."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.layers import adam
from ..runtime.checkpoints import Checkpoint
from ..runtime.memory import aligned, aligned_zeros
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from .batches import Batches
from .recipe import Recipe
from .schedule import ENDLESS, Schedule

_UNCHECKED_SHRINKAGE = 0.1  # With nothing to validate on, there is no search for it.
_VALIDATION_WORK, _MOST_VALIDATED = 1e11, 2**14  # Multiplications, and examples.
_STEPS_OF_MASKS = 16  # That are drawn at once.


def train(
    recipe: Recipe,
    weights: np.ndarray,
    states: np.ndarray,
    valid: np.ndarray,
    workers: Workers,
    rng: np.random.Generator,
    bar: Progress,
    checkpoint: Checkpoint,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Now and then: the best weights, or without `valid` the latest, and the history."""
    architecture = recipe.architecture
    batches = Batches(architecture, workers, recipe.batch_size)
    parameters = architecture.parameters(aligned(weights))
    memory = aligned_zeros((3, len(weights)), np.float32)
    gradients = aligned_zeros((-(-recipe.batch_size // batches.share), len(weights)), np.float32)
    shares, average = list(map(architecture.parameters, gradients)), architecture.parameters(memory[2])
    checks = min(_VALIDATION_WORK / architecture.work, recipe.steps * recipe.batch_size / 16)
    checks = int(np.clip(checks, 64, _MOST_VALIDATED)) if len(valid) else 0
    valid = valid[np.resize(rng.permutation(len(valid)), checks)]
    valid_masks = recipe.masks(checks, rng)  # The same each time, so that the losses can be compared.
    shrinkage = _UNCHECKED_SHRINKAGE if recipe.shrinkage is None and not checks else recipe.shrinkage
    schedule = Schedule(recipe.steps, recipe.seconds, shrinkage, checks // recipe.batch_size)
    # Adam scales each gradient to its noise in a batch; this is its noise over all the data.
    noise = min(1, recipe.batch_size / len(states)) ** 0.5
    frequencies = _frequencies(states, architecture.labels) if architecture.is_dense else None

    history: list[tuple[float, float, float]] = []
    best, recent, feed = weights, [], _Feed(states, recipe, rng)
    if saved := checkpoint.snapshot():
        parameters.flat[:], memory[:], best, recent, history = saved["training"]
        schedule.restore(saved["schedule"])
        feed.restore(saved["feed"])

    def snapshot() -> dict[str, Any]:
        training = parameters.flat, memory, best, recent, history
        return {"training": training, "schedule": schedule.snapshot(), "feed": feed.snapshot()}

    bar.expect(0 if schedule.steps == ENDLESS else schedule.steps - schedule.step)
    for step in itertools.count(schedule.step + 1):
        checkpoint.offer(snapshot)
        own, observed = feed.next_batch()
        recent.append(batches.losses(recipe.loss, parameters, own, observed, shares).mean())
        rate = recipe.learning_rate * schedule.advance()
        fading = [share / (1 - (1 - share) ** step) for share in (0.1, 0.005)]
        settings = [rate, rate * noise * schedule.shrinkage, *fading, min(1, 12 / step)]
        adam(parameters.flat, gradients, memory, np.array(settings, np.float32))
        if frequencies is not None:
            _centre(parameters.embedding.weights, frequencies)
        bar.tick(1)
        if not schedule.is_due:
            continue

        loss = batches.losses(recipe.loss, average, valid, valid_masks).mean() if checks else math.nan
        history.append((step * recipe.batch_size / len(states), float(np.mean(recent)), loss))
        recent = []
        if not np.isfinite(history[-1][1]):
            raise ValueError("training diverged; lower learning_rate")
        if not checks or loss <= min(row[2] for row in history):
            best = aligned(average.flat)
        yield best, np.array(history)
        if schedule.spent >= 1:
            return
        if schedule.review(loss):
            parameters.flat[:] = average.flat[:] = best


class _Feed:
    """Batches of states, in a new order each epoch, and their masks."""

    def __init__(self, states: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> None:
        self._states, self._recipe, self._rng = states, recipe, rng
        self._queue, self._masks = np.empty(0, int), np.empty((0, 0), bool)

    def next_batch(self) -> tuple[np.ndarray, np.ndarray]:
        size = self._recipe.batch_size
        if not len(self._masks):
            self._masks = self._recipe.masks(_STEPS_OF_MASKS * size, self._rng)
        while len(self._queue) < size:
            self._queue = np.append(self._queue, self._rng.permutation(len(self._states)))
        batch = self._states[self._queue[:size]], self._masks[:size]
        self._queue, self._masks = self._queue[size:], self._masks[size:]
        return batch

    def snapshot(self) -> tuple[Any, ...]:
        return self._queue, self._masks, self._rng

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        self._queue, self._masks, self._rng = snapshot


def _frequencies(states: np.ndarray, labels: int) -> np.ndarray:
    """Shape (variable, label)."""
    return np.array([np.bincount(column, minlength=labels) / len(column) for column in states.T], np.float32)


def _centre(table: np.ndarray, frequencies: np.ndarray) -> None:
    """Let a variable add nothing to the first layer while hidden, and nothing on average once observed.

    Otherwise the small steps of all the variables' weights add up to large ones.
    """
    labels = frequencies.shape[1]
    table[:, labels:] = 0
    table[:, :labels] -= np.einsum("vl,vlc->vc", frequencies, table[:, :labels])[:, None]
