"""Summing a term over its scopes, for a batch of states."""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel
from .lanes import count_bits, from_bits, to_bits, total
from .vectors import full, load, where

TABLE, MATCH, DISTANCE = 0, 1, 2  # How a function is stored.


class FlatTerm(NamedTuple):
    """`which`, `multiplier` and `slots` have an entry per scope, or one for all."""

    form: int
    plain: bool  # Finite tables on one or two variables, finite multipliers and one slot
    potts: bool  # Plain, with one table that asks only whether two labels are equal
    runs: np.ndarray  # (run, 2 + place): first scope, length, first positions
    strides: np.ndarray  # (place,), for TABLE
    # A row per function. TABLE: its entries. MATCH: label indices. DISTANCE: the target.
    bank: np.ndarray
    which: np.ndarray
    metric: np.ndarray  # For DISTANCE: power, cap, then the label values
    multiplier: np.ndarray
    slots: np.ndarray


@inline
def times(weight: float, value: float) -> float:
    """`weight * value`, except that a value of 0 or +inf stays as it is at any weight."""
    return value if (value == 0) | (value == np.inf) else weight * value


@inline
def distance(difference: float, power: float, cap: float) -> float:
    size = abs(difference)
    return min(size * size if power == 2 else size if power == 1 else 1.0 * (size != 0), cap)


@inline
def _value(term: FlatTerm, row: int, state: np.ndarray, run: int, step: int) -> float:
    runs, bank = term.runs, term.bank
    if term.form == DISTANCE:
        label = term.metric[2 + state[runs[run, 2] + step]]
        return distance(label - bank[row, 0], term.metric[0], term.metric[1])
    if term.form == MATCH:
        for place in range(runs.shape[1] - 2):
            if state[runs[run, 2 + place] + step] != bank[row, place]:
                return 0.0
        return 1.0
    entry = 0
    for place in range(runs.shape[1] - 2):
        entry += term.strides[place] * state[np.uint64(runs[run, 2 + place] + step)]
    return bank[np.uint64(row), np.uint64(entry)]


@inline
def _plain_sum(term: FlatTerm, state: np.ndarray, run: int) -> float:
    runs = term.runs
    bank = term.bank
    own_row = len(term.which) > 1
    own_multiplier = len(term.multiplier) > 1
    scope = np.uint64(runs[run, 0])
    first = np.uint64(runs[run, 2])
    second = np.uint64(runs[run, -1])
    stride, result = np.uint64(term.strides[0] * (len(term.strides) - 1)), 0.0
    for step in range(np.uint64(runs[run, 1])):
        row = np.uint64(term.which[(scope + step) * np.uint64(own_row)])
        value = bank[row, stride * state[first + step] + state[second + step]]
        result += term.multiplier[(scope + step) * np.uint64(own_multiplier)] * value
    return result


@inline
def _potts_sum(term: FlatTerm, state: np.ndarray, run: int) -> float:
    """For a run of 32 scopes or more. The last vector ends with the run, and skips what was counted."""
    scope = term.runs[run, 0]
    length = term.runs[run, 1]
    first = term.runs[run, 2]
    second = term.runs[run, 3]
    same, different, sums, count = term.bank[0, 0], term.bank[0, 1], full(32, 0.0), 0
    for block in range((length + 31) // 32):
        step = min(32 * block, length - 32)
        fresh = ~np.uint64(0) << np.uint64(32 * block - step)
        equal = load(state, first + step, 32) == load(state, second + step, 32)
        if len(term.multiplier) > 1:
            values = where(equal, full(32, same), different) * load(term.multiplier, scope + step, 32)
            sums += where(from_bits(fresh, 32), values, 0.0)
        else:
            count += count_bits(to_bits(equal) & fresh)
    if len(term.multiplier) > 1:
        return total(sums)
    return term.multiplier[0] * (count * same + (length - count) * different)


@kernel
def encode_evenly(values: np.ndarray, first: int, shift: int, last: int, out: np.ndarray) -> bool:
    """Indices of the labels `first + (index << shift)`, for a shift of 0 or 1. False if a value is none."""
    low = values.dtype.type(first)
    span = values.dtype.type(last << shift)
    strays = False
    for at in range(len(values)):
        excess = values.dtype.type(values[at] - low)
        strays |= (excess < 0) | (excess > span) | (excess & shift != 0)
        out[at] = excess >> 1 if shift else excess
    return not strays


@kernel
def add_term(term: FlatTerm, states: np.ndarray, out: np.ndarray) -> None:
    """Add the term's value for each of `states` (state, variable) into `out` (state, slot)."""
    own_row = len(term.which) > 1
    own_multiplier = len(term.multiplier) > 1
    own_slot = len(term.slots) > 1
    for number in range(len(states)):
        state, shared = states[number], 0.0
        for run in range(len(term.runs)):
            if term.plain:
                long = term.potts and term.runs[run, 1] >= 32
                shared += _potts_sum(term, state, run) if long else _plain_sum(term, state, run)
                continue
            along_run = 0.0
            for step in range(term.runs[run, 1]):
                scope = np.uint64(term.runs[run, 0] + step)
                value = _value(term, term.which[scope if own_row else np.uint64(0)], state, run, step)
                value = times(term.multiplier[scope if own_multiplier else np.uint64(0)], value)
                if own_slot:
                    out[number, term.slots[scope]] += value
                else:
                    along_run += value
            shared += along_run
        out[number, term.slots[0]] += shared
