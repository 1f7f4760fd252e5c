"""The likelihood by the chain rule: `P(x)` is the product of each variable's chance given those before it."""

from functools import partial
from typing import Any

import numpy as np

from ..runtime.checks import brief, whole_number
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from .losses import log_softmax
lazy from .conditionals import Conditional


def as_orderings(orderings: Any, size: int, rng: np.random.Generator) -> np.ndarray:
    """Shape (ordering, variable)."""
    if not np.ndim(orderings):
        return np.array([rng.permutation(size) for _ in range(whole_number("orderings", orderings))])
    orders = np.atleast_2d(orderings)
    is_shaped = orders.dtype.kind in "iu" and orders.shape[1:] == (size,) and len(orders)
    if not is_shaped or (np.sort(orders) != np.arange(size)).any():
        raise ValueError(f"an ordering lists each position from 0 to {size - 1} once; got {brief(orderings)}")
    return orders.astype(np.int64)


def log_likelihoods(
    conditional: Conditional,
    states: np.ndarray,
    observed: np.ndarray,
    orders: np.ndarray,
    workers: Workers,
    bar: Progress,
) -> np.ndarray:
    """Shape (ordering, example)."""
    logs = np.zeros((len(orders), len(states)))

    def add(order: np.ndarray, totals: np.ndarray, part: slice) -> int:
        own, totals, hidden = states[part], totals[part], ~observed[part]
        walk = conditional.walk(own, ~hidden, asks_all=False)
        for variable in order[hidden[:, order].any(axis=0)]:
            if workers.is_closed:
                break
            # What is impossible has no conditionals.
            if len(examples := (hidden[:, variable] & (totals > -np.inf)).nonzero()[0]):
                variables, labels = np.full(len(examples), variable), own[examples, variable]
                logits = np.ascontiguousarray(walk.logits(examples, variables).T, np.float64)
                totals[examples] += log_softmax(logits, axis=0)[labels, np.arange(len(examples))]
                walk.reveal(examples, variables, labels)
        return len(own)

    for order, totals in zip(orders, logs, strict=True):
        for done in conditional.in_parts(partial(add, order, totals), len(states), workers):
            bar.tick(done)
    return logs
