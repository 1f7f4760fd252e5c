"""*Walks*: revealing hidden variables one at a time, and asking for distributions along the way.

States here are label indices (example, variable), and `variables` have one row for each example.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..kernels.layers import embed, spread
from .architecture import Parameters
from .network import Network


class Walk(Protocol):
    def logits(self, examples: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Shape (pair, label), for pairs of an example and one of its hidden variables."""

    def reveal(self, examples: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> None:
        """At most one variable of each example."""


class PlainWalk:
    """It works everything out afresh, by `evaluate(states, observed)`."""

    def __init__(
        self,
        evaluate: Callable[[np.ndarray, np.ndarray], np.ndarray],
        states: np.ndarray,
        observed: np.ndarray,
    ) -> None:
        self._evaluate, self._states, self._observed = evaluate, states * observed, observed.copy()

    def logits(self, examples: np.ndarray, variables: np.ndarray) -> np.ndarray:
        asked, which = np.unique(examples, return_inverse=True)
        return self._evaluate(self._states[asked], self._observed[asked])[which, variables]

    def reveal(self, examples: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> None:
        self._states[examples, variables], self._observed[examples, variables] = labels, True


class DenseWalk:
    """A new label changes the first layer's sums by one row of weights (Larochelle and Murray, 2011)."""

    def __init__(
        self, network: Network, parameters: Parameters, states: np.ndarray, observed: np.ndarray
    ) -> None:
        self._network, self._parameters, self._rows = network, parameters, network.read(states, observed)
        self._sums = np.zeros_like(network.levels[0])
        embed(network.codes, network.sources, *parameters.embedding, -np.inf, self._rows, self._sums)
        table, hidden = parameters.embedding.weights, network.architecture.labels
        self._changes = table[:, :hidden] - table[:, hidden, None]

    def logits(self, examples: np.ndarray, variables: np.ndarray) -> np.ndarray:
        network, labels = self._network, self._network.architecture.labels
        np.maximum(self._sums, 0, out=network.levels[0])
        for level in range(1, len(network.levels) - 1):
            network.compute(self._parameters, level, self._rows)
        wanted = range(variables.min() * labels, (variables.max() + 1) * labels)
        network.compute(self._parameters, len(network.levels) - 1, self._rows, wanted)
        return network.logits(len(self._rows))[examples, variables]

    def reveal(self, examples: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> None:
        self._sums[1 + examples] += self._changes[variables, labels]


class ConvolutionalWalk:
    """A new label alters a cone of activations that widens upwards; an answer needs one that widens down.

    So the lower levels are kept up to date, the upper ones are worked out on demand, and each takes few rows.
    """

    def __init__(
        self,
        network: Network,
        parameters: Parameters,
        states: np.ndarray,
        observed: np.ndarray,
        asks_all: bool,
    ) -> None:
        self._network, self._parameters, self._sites = network, parameters, network.architecture.sites
        self._tables = [network.sources, *(network.tables[each] for each in network.dilations)]
        self._seen = np.arange(len(network.sources)) == 0
        self._lists = np.empty((len(self._tables), len(self._seen)), np.uint32)

        self._kept = self._levels_to_keep(observed, asks_all)
        rows = network.read(states, observed)
        for level in range(self._kept):
            network.compute(parameters, level, rows)

    def logits(self, examples: np.ndarray, variables: np.ndarray) -> np.ndarray:
        rows = (1 + examples * self._sites + variables).astype(np.uint32)
        needed = [rows, *self._cones(rows, self._tables[: self._kept : -1])]
        for level in range(self._kept, len(self._tables)):
            self._network.compute(self._parameters, level, needed.pop())
        return self._network.levels[-1][rows, : self._network.architecture.labels]

    def reveal(self, examples: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> None:
        rows = 1 + examples * self._sites + variables
        self._network.codes[rows] = labels
        for level, altered in enumerate(self._cones(rows, self._tables[: self._kept])):
            self._network.compute(self._parameters, level, altered)

    def _levels_to_keep(self, observed: np.ndarray, asks_all: bool) -> int:
        """The number that makes a typical step cheapest."""
        hidden = 1 + np.flatnonzero(~observed)
        revealed = hidden[len(hidden) // 2 :][:1]
        asked = hidden[: len(hidden) // len(observed) // 2 + 1] if asks_all else revealed
        taps = [table.shape[1] for table in self._tables]
        if_kept = np.multiply(taps, list(map(len, self._cones(revealed, self._tables))))
        if_asked = np.multiply(taps, list(map(len, [asked, *self._cones(asked, self._tables[:0:-1])]))[::-1])
        return 1 + int(np.argmin(np.cumsum(if_kept - if_asked)))

    def _cones(self, rows: np.ndarray, tables: list[np.ndarray]) -> list[np.ndarray]:
        """The neighbours of `rows` by the first table, their neighbours by the second, and so on."""
        cones = [rows.astype(np.uint32, copy=False)]
        for table, out in zip(tables, self._lists, strict=False):
            cones.append(out[: spread(table, cones[-1], self._seen, out)])
        return cones[1:]
