"""Inference by listing every state: the definitions, written down. It is the reference for the rest."""

import math
from collections.abc import Sequence

import numpy as np

from ..domains import Scopes
from ..structure.lowered import Lowered
from ..structure.terms import widest
from .plans import TooLarge

MAX_STATES = 2**22


class Enumeration:
    def __init__(self, lowered: Lowered, temperature: float = 1.0) -> None:
        self._labels, counts = lowered.labels, lowered.free.counts
        limit = min(MAX_STATES, 64 * MAX_STATES // lowered.domain.size)
        if (size := np.log2(counts).sum()) > math.log2(max(limit, 1)):
            raise TooLarge(
                f"enumeration would list 2^{size:.1f} states, and the limit is {limit:,}; try method='exact'"
            )
        every = np.indices(counts.tolist(), self._labels.index_dtype).reshape(len(counts), math.prod(counts))
        states = lowered.free.whole_states(every.T)
        energies = lowered.energy(states)
        if not (allowed := energies < np.inf).any():
            raise ValueError("the model has no allowed state")
        self._states, self._energies, self._temperature = states[allowed], energies[allowed], temperature
        self._weights = np.exp((energies.min() - self._energies) / temperature)  # At most 1: no overflow.

    def log_partition(self) -> float:
        return float(np.log(self._weights.sum()) - self._energies.min() / self._temperature)

    def best(self) -> np.ndarray:
        return self._states[self._energies.argmin()]

    def marginals(self) -> np.ndarray:
        """Shape (variable, label)."""
        sums = [np.bincount(column, self._weights, self._labels.most) for column in self._states.T]
        return np.array(sums) / self._weights.sum()

    def joints(self, families: Sequence[Scopes]) -> list[np.ndarray]:
        """For each family, shape (scope, *table)."""
        joints = [np.zeros((len(family), *widest(family, self._labels))) for family in families]
        for family, tables in zip(families, joints, strict=True):
            for scope, table in zip(family.positions, tables, strict=True):
                np.add.at(table, tuple(self._states[:, scope].T), self._weights / self._weights.sum())
        return joints
