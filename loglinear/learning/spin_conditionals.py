"""Laying an example out for `kernels.spin_conditionals`."""

import numpy as np
from scipy.sparse import csr_array

from ..kernels.spin_conditionals import STATES, SpinData, add_spin_conditionals
from ..structure.colouring import grouped
from .examples import Example
from .tabulation import tabulate

# How each entry of a table enters the gaps of its links: (place, the neighbour's place or None, signs).
_GAPS: dict[int, list[tuple[int, int | None, list[int]]]] = {
    1: [(0, None, [-1, 1])],
    2: [(0, None, [-1, 0, 1, 0]), (1, None, [-1, 1, 0, 0]), (0, 1, [1, -1, -1, 1]), (1, 0, [1, -1, -1, 1])],
}


def suits_spins(example: Example) -> bool:
    model, labels = example.model, example.model.lowered.labels
    terms = model.lowered_features.terms
    is_pairwise = labels.shared and labels.most == 2 and all(term.scopes.arity <= 2 for term in terms)
    is_finite = np.isfinite(model.weights).all() and not any(term.may_forbid for term in terms)
    if not (is_pairwise and is_finite and len(example.states) >= STATES):
        return False
    return all(np.diff(term.scopes.positions).all() for term in terms)


class SpinConditionals:
    """As `LabelConditionals`, except that it gives no losses by variable."""

    def __init__(self, example: Example) -> None:
        lowered, (self._count, size) = example.model.lowered, example.states.shape
        tables = tabulate(example.model.lowered_features.terms, lowered.labels, len(example.model.weights))
        parts = [(np.empty(0, int),) * 3]
        for family, numbers in zip(
            tables.families, tables.split(np.arange(tables.matrix.shape[0])), strict=True
        ):
            ends = family.positions
            for place, other, signs in _GAPS[family.arity]:
                keys = ends[:, place] * (size + 1) + (size if other is None else ends[:, other])
                parts.append((np.repeat(keys, len(signs)), numbers.ravel(), np.tile(signs, len(keys))))
        keys, entries, values = map(np.concatenate, zip(*parts, strict=True))
        keys, links = np.unique(keys, return_inverse=True)
        self._matrix = (
            csr_array((values, (links, entries)), (len(keys), tables.matrix.shape[0])) @ tables.matrix
        )

        variables, neighbours = np.divmod(keys, size + 1)
        bits = np.zeros((size + 1, -(-self._count // STATES) * STATES), np.uint8)
        bits[:size, : self._count], bits[size, : self._count] = example.states.T, 1
        words = np.packbits(bits, axis=1, bitorder="little").view("<u8").T
        starts, free = grouped(variables, size)[0], lowered.free.numbers >= 0
        self._data = SpinData(starts, neighbours.astype(np.uint32), free, np.ascontiguousarray(words))
        self.work = len(words) * (100 + 5 * np.diff(starts)) * free
        self.least_work = 20 * (len(keys) + self._count)

    def set_weights(self, weights: np.ndarray) -> None:
        self._gaps = self._matrix @ weights

    def evaluate(self, first: int, last: int, by_variable: bool) -> tuple[np.ndarray, np.ndarray]:
        losses, slopes = np.zeros(len(self._data.words) * STATES), np.zeros(len(self._gaps))
        add_spin_conditionals(self._data, self._gaps, first, last, losses, slopes)
        return losses[None, : self._count], slopes

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        return slopes @ self._matrix
