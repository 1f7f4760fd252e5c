"""Laying an example out for `kernels.conditionals`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from ..domains import Labels, Scopes
from ..domains.scopes import Listed
from ..kernels.conditionals import Conditionals, Rows, add_conditionals
from ..kernels.vectors import WORDS
from ..runtime.memory import aligned_zeros, require_memory
from ..structure.colouring import grouped
from ..structure.factor_graph import factor_graph
from ..structure.potentials import DENSE_ENOUGH
from ..structure.terms import Matches, Tables, Term
from .examples import Example
from .tabulation import tabulate

_BLOCK = 2048  # Energies that are worked on at once: they fit the fastest cache.


class LabelConditionals:
    def __init__(self, example: Example) -> None:
        lowered, terms = example.model.lowered, example.model.lowered_features.terms
        labels, one, size = lowered.labels, len(example.model.weights), lowered.domain.size
        places = sum(len(term.scopes) * term.scopes.arity for term in terms)
        require_memory(100 * places, "this model's conditionals", "use a smaller domain")
        learnt, matrix, rest = _merge_indicators(terms, labels, one)
        given = [term for term in rest if isinstance(term.values, Tables) and _is_simple(term)]
        others = [term for term in rest if not any(term is each for each in given)]

        # The learnt tables are laid out as the numbers of their entries, which pick rows of the matrix.
        links = [(*np.empty((4, 0), int), np.empty(0), np.empty(0, int))]
        numbers = np.concatenate([np.empty(0, int), *_turned_tables(learnt, one + 1, links)])
        self._matrix, self._learnt = matrix[numbers], slice(one + 1, one + 1 + len(numbers))
        tables = _turned_tables(given, self._learnt.stop, links)
        self._parameters = np.concatenate([np.ones(self._learnt.stop), *tables, np.zeros(WORDS)])
        variables, *fields = map(np.concatenate, zip(*links, strict=True))
        starts, order = grouped(variables, size)

        factors = factor_graph(others, labels, lowered.clamped).factors
        slots = [np.broadcast_to(term.slots, len(term.scopes)) for term in others]
        self._model = Conditionals(
            Rows(starts, *(field[order] for field in fields)),
            factors,
            np.concatenate([np.empty(0, int), *slots]),
            one,
            np.ascontiguousarray(example.states.T),
        )
        self._width = -(-labels.most // WORDS) * WORDS
        effort = 10 + np.diff(starts) + 8 * np.diff(factors.link_starts)
        self.work = (len(example.states) + 2) * effort * (self._width / 4) * (factors.clamped < 0)
        self.least_work = 20 * self._learnt.stop

    def set_weights(self, weights: np.ndarray) -> None:
        self._parameters[: len(weights)] = weights
        self._parameters[self._learnt] = self._matrix @ weights

    def evaluate(self, first: int, last: int, by_variable: bool) -> tuple[np.ndarray, np.ndarray]:
        """The losses (variable or 1, state) of a range of variables, and slopes for `gradient`."""
        losses = np.zeros((last - first if by_variable else 1, self._model.columns.shape[1]))
        slopes = np.zeros(self._learnt.stop + WORDS)
        scratch = aligned_zeros((max(_BLOCK, self._width),), np.float64), np.zeros(self._width)
        add_conditionals(self._model, self._parameters, first, last, losses, slopes, *scratch)
        return losses, slopes

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        return slopes[: self._model.one] + slopes[self._learnt] @ self._matrix


def _is_simple(term: Term) -> bool:
    """Whether its scopes hold one variable, or two that differ."""
    arity = term.scopes.arity
    return arity == 1 or (arity == 2 and bool(np.diff(term.scopes.positions).all()))


def _is_indicator(term: Term) -> bool:
    values = term.values
    if isinstance(values, Tables):
        return len(values.bank) == np.count_nonzero(values.bank) == 1 and not term.may_forbid
    return isinstance(values, Matches)


def _merge_indicators(
    terms: Sequence[Term], labels: Labels, weights: int
) -> tuple[list[Term], csr_array, list[Term]]:
    """Terms whose tables hold the numbers of their entries; the matrix (entry, weight); the other terms."""
    groups: dict[Scopes | None, list[Term]] = {}
    rest = []
    for term in terms:
        if _is_indicator(term) and _is_simple(term):
            is_tied = labels.shared and len(term.slots) == len(term.multiplier) == 1
            groups.setdefault(term.scopes if is_tied else None, []).append(term)
        else:
            rest.append(term)
    merged, matrices, start = [], [csr_array((0, weights))], 0
    for family, group in groups.items():
        if family is not None:  # One table serves the whole family.
            group = [replace(each, scopes=Listed(each.scopes.positions[:1], labels.domain)) for each in group]
        tables = tabulate(group, labels, weights)
        if family is None and tables.matrix.shape[0] > DENSE_ENOUGH * tables.matrix.nnz:
            rest += group
            continue
        numbers = tables.split(start + np.arange(tables.matrix.shape[0]))
        for scopes, bank in zip(tables.families, numbers, strict=True):
            merged.append(
                Term(
                    scopes if family is None else family,
                    Tables(bank, np.arange(len(bank))),
                    np.ones(1),
                    np.array([weights]),
                )
            )
        matrices.append(tables.matrix)
        start += tables.matrix.shape[0]
    return merged, vstack(matrices, "csr"), rest


def _turned_tables(
    terms: Sequence[Term], start: int, links: list[tuple[np.ndarray, ...]]
) -> Iterator[np.ndarray]:
    """Each term's tables, once per place with that place's labels last. They will lie from `start` on.

    Adds to `links` the variables and then the fields of `Rows`.
    """
    for term in terms:
        assert isinstance(term.values, Tables)
        ends = term.scopes.positions
        for place in range(term.scopes.arity):
            bank = np.moveaxis(term.values.bank, 1 + place, -1)
            offsets, step = start + term.values.which * bank[0].size, bank.shape[-1] * (bank.ndim == 3)
            fields = ends[:, place], ends[:, -1 - place], offsets, step, term.multiplier, term.slots
            links.append(tuple(np.broadcast_arrays(*fields)))
            start += bank.size
            yield bank.ravel()
