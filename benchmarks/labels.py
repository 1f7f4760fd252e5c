"""Gibbs sampling with many labels on a 256² torus, on one thread, in site updates per nanosecond."""

import argparse
from functools import partial

import numba
import numpy as np

import loglinear as ll
from loglinear.features import equal, truncated_linear

from .comparison import versus
from .harness import one_core, rate
from .ising import sampling_rate, torus
from .peers import thrml_labels_rate
from .report import header

SIDE = 256


@numba.njit
def plain_loop(state: np.ndarray, costs: np.ndarray, table: np.ndarray, sweeps: int) -> None:
    """The heat bath as anyone would first write it."""
    side, labels = len(state), len(table)
    weights = np.empty(labels)
    for _ in range(sweeps):
        for y in range(side):
            for x in range(side):
                up, down = state[y - 1, x], state[(y + 1) % side, x]
                left, right = state[y, x - 1], state[y, (x + 1) % side]
                for k in range(labels):
                    weights[k] = (
                        costs[y, x, k] + table[up, k] + table[down, k] + table[left, k] + table[right, k]
                    )
                lowest, total = weights.min(), 0.0
                for k in range(labels):
                    total += np.exp(lowest - weights[k])
                    weights[k] = total
                state[y, x] = np.searchsorted(weights, np.random.random() * total)  # noqa: NPY002


def plain_rate(costs: np.ndarray, table: np.ndarray) -> float:
    return rate(partial(partial, plain_loop, np.zeros((SIDE, SIDE), np.int64), costs, table), SIDE**2)


@one_core()
def run(options: argparse.Namespace) -> None:
    header("work", "loglinear", "peers", "ratio")
    grid = torus(SIDE, SIDE)
    for labels in 4, 16, 64, 256:
        values = (tuple(range(labels)),) * 2
        costs = 3 * np.random.default_rng(0).random((SIDE, SIDE, labels))
        for name, model, data, table in (
            (
                "truncated linear with a data term",
                ll.metric_mrf(grid, costs, truncated_linear(3), 0.3),
                costs,
                0.3 * truncated_linear(3).table(values),
            ),
            ("Potts", ll.potts(grid, labels), None, -equal.table(values)),
        ):
            peers = {
                "numba loop": partial(
                    plain_rate, np.broadcast_to(0.0, costs.shape) if data is None else data, table
                )
            }
            if labels <= 16:
                peers = {"thrml": partial(thrml_labels_rate, data, table, SIDE)}
            versus(f"{name}, {labels} labels", sampling_rate(model, 1.0), peers)
