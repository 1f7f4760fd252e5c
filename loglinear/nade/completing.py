"""Filling hidden sites by sampling from a masked conditional."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..domains import Grid
from ..model import Model
from ..runtime.checks import one_of, one_temperature, whole_number
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.threads import Workers
from . import adapters
from .conditionals import Conditional

STRATEGIES = ("orderless", "greedy", "antigreedy", "gibbs")


def complete(
    conditional: Any,
    x: Any,
    observed: Any,
    strategy: str = "orderless",
    *,
    temperature: float = 1.0,
    steps: int | None = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """A copy of `x` with labels drawn at its hidden sites. With none observed, it generates.

    Args:
        conditional: An `OrderlessNADE`, a `Model`, or a result of `conditional`. Or your own function or
            module of (x, observed), if the labels are 0, 1, ... and `x` has one batch axis.
        x: States. Their values at hidden sites are ignored.
        observed: True where a site is known. It and `x` broadcast.
        strategy: "orderless" draws one site at a time in random order, "greedy" the one of lowest entropy
            first, and "antigreedy" of highest. With true conditionals all three are exact. "gibbs" is
            approximate: it hides and redraws ever smaller random blocks, each site independently of the
            others in its block (Yao, Ozair, Cho and Bengio, "On the equivalence between deep NADE and
            generative stochastic networks", 2014).
        temperature: Each conditional is raised to the power `1 / temperature`.
        steps: For "gibbs", the blocks. By default 32, or four times the root of the number of hidden sites.
        seed, threads, progress: As for `sample`.

    >>> import loglinear as ll
    >>> complete(ll.ising(ll.Grid(4), 50), [1, 0, 0, 0], np.arange(4) < 1).tolist()
    [1, 1, 1, 1]
    """
    one_of("strategy", strategy, STRATEGIES)
    if steps is not None and strategy != "gibbs":
        raise ValueError(f"steps= is for the strategy 'gibbs', not {strategy!r}")
    steps = None if steps is None else whole_number("steps", steps)
    coldness = 1 / np.clip(one_temperature(temperature), 1e-30, 1e30)
    entropy = generator(seed).integers(2**63)
    source = _adapted(conditional, x, observed)
    states, mask, batch = source.encode(x, observed)

    with (
        Workers(threads) as workers,
        progress_bar(progress, int((~mask).sum()), "completing", "sites") as bar,
    ):

        def fill(part: slice) -> None:
            own = source, states[part], mask[part], coldness, np.random.default_rng([entropy, part.start])
            for filled in _gibbs(*own, steps) if strategy == "gibbs" else _ancestral(*own, strategy):
                bar.tick(filled)
                if workers.is_closed:
                    break

        list(source.in_parts(fill, len(states), workers))
    return source.known.decode(states).reshape(*batch, *source.domain.shape)


def _adapted(source: Any, x: Any, observed: Any) -> Conditional:
    if isinstance(source, Model | Conditional):
        return adapters.conditional(source)
    if hasattr(source, "domain") and hasattr(source, "labels"):
        return adapters.conditional(source, source.domain, source.labels)
    whole = np.broadcast_shapes(np.shape(x), np.shape(observed))
    shape = whole[1:] or whole
    try:
        answer = adapters.call(source, np.zeros((1, *shape), np.int32), np.zeros((1, *shape), bool))
    except Exception as error:
        error.add_note(
            f"x was taken for a batch of states of shape {shape}; one state needs a batch axis too"
        )
        raise
    return adapters.conditional(source, Grid(shape), answer.shape[-1])


def _ancestral(
    source: Conditional,
    states: np.ndarray,
    observed: np.ndarray,
    coldness: float,
    rng: np.random.Generator,
    strategy: str,
) -> Iterator[int]:
    """Fill `states`, one site of each at a time, and yield how many."""
    counts, hidden = (~observed).sum(axis=1), ~observed
    walk = source.walk(states, observed, asks_all=strategy != "orderless")
    order = np.argsort(rng.random(states.shape) + observed)  # The hidden come first.
    for step in range(counts.max()):
        examples = (counts > step).nonzero()[0]
        if strategy == "orderless":
            variables = order[examples, step]
            logits = walk.logits(examples, variables)
        else:
            owners, candidates = hidden.nonzero()
            chances = _tempered(logits := walk.logits(owners, candidates), 1)
            entropies = -(chances * np.log(np.maximum(chances, 1e-300))).sum(axis=0)
            best = _least_of_each(entropies if strategy == "greedy" else -entropies, counts[examples] - step)
            variables, logits = candidates[best], logits[best]
        states[examples, variables] = labels = _draw(_tempered(logits, coldness), rng)
        hidden[examples, variables] = False
        walk.reveal(examples, variables, labels)
        yield len(examples)


def _gibbs(
    source: Conditional,
    states: np.ndarray,
    observed: np.ndarray,
    coldness: float,
    rng: np.random.Generator,
    steps: int | None,
) -> Iterator[int]:
    """The first block is all that is hidden, and the last are single sites."""
    counts = (~observed).sum(axis=1, keepdims=True)
    steps = steps or max(32, math.ceil(4 * counts.max() ** 0.5))
    evaluate = source.evaluator(len(states))
    for step in range(steps if counts.any() else 0):
        sizes = np.ceil(counts * (1 - step / steps) ** 2)
        block = np.zeros(states.shape, bool)
        order = np.argsort(rng.random(states.shape) + observed)
        np.put_along_axis(block, order, np.arange(states.shape[1]) < sizes, axis=1)
        states[block] = _draw(_tempered(evaluate(states, ~block)[block], coldness), rng)
        yield int(counts.sum() * (step + 1) // steps - counts.sum() * step // steps)


def _tempered(logits: np.ndarray, coldness: float) -> np.ndarray:
    """Probabilities (label, site), from logits (site, label)."""
    logits = np.ascontiguousarray(logits.T, np.float64)
    weights = np.exp((logits - logits.max(axis=0)) * coldness)
    return weights / weights.sum(axis=0)


def _draw(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sums = chances.cumsum(axis=0)
    return (sums < (1 - rng.random(sums.shape[1])) * sums[-1]).sum(axis=0)


def _least_of_each(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For runs of `values` with these lengths, the place of the first smallest in each."""
    starts = np.cumsum(lengths) - lengths
    places = (values == np.repeat(np.minimum.reduceat(values, starts), lengths)).nonzero()[0]
    return places[places.searchsorted(starts)]
