"""Evaluating terms on batches of states."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..domains import Bonds, Labels, Sites
from ..kernels.bit_energy import count_bonds
from ..kernels.energy import DISTANCE, MATCH, TABLE, FlatTerm, add_term, encode_evenly
from ..kernels.totals import STATES, add_total
from ..runtime.checks import read_only
from .diagonals import diagonal, diagonals, mask_words
from .terms import Matches, Tables, Term

_SCOPES_PER_CALL = 2**25  # Between calls, Python can hear Ctrl-C.
_VALUES_AT_ONCE, _STATES_AT_ONCE = 2**20, 2048


class Evaluator:
    """Sums `terms` into `slots` columns."""

    def __init__(self, terms: Sequence[Term], labels: Labels, slots: int) -> None:
        self.terms, self._labels, self._slots = terms, labels, slots
        countable = labels.shared and labels.most == 2 and all(map(_is_countable, terms))
        self._counter = _BitCounter(terms, labels.domain.size) if countable else None
        self._labels_as: dict[np.dtype, np.ndarray | None] = {}

    def of_values(self, values: np.ndarray) -> np.ndarray:
        """Shape (state, slot), from label values (state, variable)."""
        if self._counter and (labels := self._comparable(values.dtype)) is not None:
            out = np.zeros((len(values), self._slots))
            if self._counter.count(values, labels, out):
                return out
        return self.of_indices(self.encode(values))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """As `Labels.encode`, in one pass for the usual labels: 0, 1, 2, ... or -1, 1."""
        labels = (
            self._comparable(values.dtype) if self._spacing in (1, 2) and values.dtype.kind == "i" else None
        )
        if labels is not None and int(labels[-1]) - int(labels[0]) <= np.iinfo(values.dtype).max:
            flat = read_only(np.ascontiguousarray(values)).reshape(-1)
            out = np.empty(values.shape, self._labels.index_dtype)
            if encode_evenly(flat, int(labels[0]), self._spacing - 1, len(labels) - 1, out.reshape(-1)):
                return out
        return self._labels.encode(values)

    @cached_property
    def _spacing(self) -> int:
        """The step between the labels, if they are shared, integers and evenly spaced; otherwise 0."""
        labels = self._labels
        steps = (
            set(np.diff(labels.table[0]).tolist()) if labels.shared and labels.dtype.kind == "i" else set()
        )
        return steps.pop() if len(steps) == 1 else 0

    def of_indices(self, indices: np.ndarray) -> np.ndarray:
        out = np.zeros((len(indices), self._slots))
        indices = np.ascontiguousarray(indices, self._labels.index_dtype)
        if self._counter:
            self._counter.count(indices, np.array([0, 1], np.uint8), out)
            return out
        indices = read_only(indices)
        for term, flat in zip(self.terms, self._flat, strict=True):
            step = max(1, _SCOPES_PER_CALL // len(term.scopes))
            for start in range(0, len(indices), step):
                add_term(flat, indices[start : start + step], out[start : start + step])
        return out

    def total(self, indices: np.ndarray) -> np.ndarray:
        """The sum of `of_indices` over the states."""
        banks = [term.values.bank if isinstance(term.values, Tables) else None for term in self.terms]
        are_small = all(bank is not None and bank[0].size <= 256 and bank.max() < np.inf for bank in banks)
        whole = len(indices) // STATES * STATES if are_small and self._labels.most <= 256 else 0
        total, step = np.zeros(self._slots), max(1, _VALUES_AT_ONCE // self._slots)
        for start in range(0, whole, _STATES_AT_ONCE):
            columns = np.array(indices[start : min(whole, start + _STATES_AT_ONCE)].T, np.uint8, order="C")
            for flat in self._flat:
                add_total(flat, columns, np.empty(columns.shape[1], np.uint8), total)
        for start in range(whole, len(indices), step):
            total += self.of_indices(indices[start : start + step]).sum(axis=0)
        return total

    @cached_property
    def _flat(self) -> list[FlatTerm]:
        return [flatten(term) for term in self.terms]

    def _comparable(self, dtype: np.dtype) -> np.ndarray | None:
        """The labels in a dtype that the kernel can compare directly, if there is one."""
        if dtype not in self._labels_as:
            self._labels_as[dtype] = None
            if self._labels.numeric and dtype.isnative and (dtype.kind in "iu" or dtype.char in "fd"):
                with np.errstate(all="ignore"):
                    labels = self._labels.table[0].astype(dtype)
                if labels.tolist() == self._labels.table[0].tolist():
                    self._labels_as[dtype] = labels
        return self._labels_as[dtype]


def flatten(term: Term) -> FlatTerm:
    values, strides, metric = term.values, [0] * term.scopes.arity, np.zeros(2)
    if isinstance(values, Tables):
        form, bank, which = TABLE, values.bank.reshape(len(values.bank), -1), values.which
        strides = [math.prod(values.bank.shape[place + 2 :]) for place in range(term.scopes.arity)]
    elif isinstance(values, Matches):
        form = MATCH
        bank = values.pattern.astype(np.float64)
        which = np.arange(len(values.pattern))
    else:
        form, bank, which = DISTANCE, values.target[:, None], np.arange(len(values.target))
        metric = np.array([values.distance.power, values.distance.cap, *values.labels])
    arrays = term.scopes.runs, np.array(strides), bank, which, metric, term.multiplier, term.slots
    # Numba would compile again for every mix of writable and read-only arrays.
    plain = form == TABLE and term.scopes.arity <= 2 and len(term.slots) == 1 and not term.may_forbid
    potts = plain and len(bank) == 1 and term.is_potts
    return FlatTerm(form, plain, potts, *(read_only(np.ascontiguousarray(array)) for array in arrays))


def _is_countable(term: Term) -> bool:
    if not isinstance(term.scopes, Sites | Bonds) or not isinstance(term.values, Tables):
        return False
    if not len(term.values.bank) == len(term.multiplier) == len(term.slots) == 1:
        return False
    sizes = np.abs(term.values.bank[term.values.bank != 0])
    # Counts are combined with differences of entries, in which a huge entry would swallow a small one.
    return not len(sizes) or bool(sizes.max() < 1e3 * sizes.min())


class _BitCounter:
    """Sites and bonds with one table each, as the arguments of `count_bonds`."""

    def __init__(self, terms: Sequence[Term], size: int) -> None:
        self._words = mask_words(size)
        jumps, masks, coefficients = [], [], []
        for term in sorted(terms, key=lambda term: term.slots[0]):
            assert isinstance(term.values, Tables)
            table, scopes = term.values.bank[0] * term.multiplier[0], term.scopes
            if isinstance(scopes, Bonds):
                parts = [each for offset in scopes.offsets for each in diagonals(scopes.domain, offset)]
            else:
                parts, table = [diagonal((size,), (slice(0, size),), 0)], np.diag(table)
            for part in parts:
                (t00, t01), (t10, t11) = table.T if part.backwards else table
                jumps.append((term.slots[0], part.jump, *part.words))
                masks.append(part.mask)
                coefficients.append((t00 * part.bonds, t10 - t00, t01 - t00, (t11 - t10) - (t01 - t00)))
        self._arrays = (
            np.array(jumps, np.int64).reshape(-1, 4),
            np.array(masks, np.uint64).reshape(-1, self._words),
            np.array(coefficients, np.float64).reshape(-1, 4),
        )

    def count(self, states: np.ndarray, labels: np.ndarray, out: np.ndarray) -> bool:
        bits = np.empty(self._words, np.uint64)
        return count_bonds(read_only(np.ascontiguousarray(states)), labels, *self._arrays, out, bits)
