"""Heat-bath and Metropolis updates of two-label lattices with any real couplings and fields.

A spin goes up if the gap between its two energies is below a random threshold. The thresholds do not
depend on the state, so they are drawn ahead. A byte of neighbour bits then masks the addition
of eight couplings.
"""

from typing import Any, NamedTuple

import numpy as np

from .bit_spins import add_to, signed
from .cells import Wiring, collect_neighbours
from .compiling import inline
from .lanes import from_bits, to_bits, total
from .streams import as_thresholds, close_stream, fill_bits, open_stream
from .sweeps import updates
from .vectors import WORDS, astype, full, load, popcount, prefetch, stack_array, store, view, where

_AHEAD = 1024  # Couplings fetched in advance: large lattices are bound by memory.


class RealRule(NamedTuple):
    wiring: Wiring
    directions: tuple[int, ...]  # Only its length counts: the compiler sees that and unrolls by it.
    free: np.ndarray  # (slot, word): the sites that may change
    pattern: np.ndarray  # (slot, word): sites that count upside down in the order parameter
    # (slot, word of a chain, byte, direction and field, bit): how much more the gap is when a neighbour is
    # up than when it is down; then the field's part of the gap, unless it is the same everywhere.
    gaps: np.ndarray
    fields: tuple[int, ...]  # Of length 1 if `gaps` has that part, and otherwise empty
    field_gap: float
    metropolis: bool
    coldness: np.ndarray  # (group, word): 1 / (T ln 2)
    words: np.ndarray  # (group,): how many words hold chains


@inline
def _gap(rule: RealRule, gaps: np.ndarray, byte: int, neighbours: np.ndarray, start: int) -> Any:
    """Energy of up minus energy of down, for eight sites."""
    at = 8 * (len(rule.directions) + len(rule.fields)) * byte
    gap, whole = full(8, rule.field_gap), full(8, 0.0)
    for direction in range(len(rule.directions)):
        pull = load(gaps, at, 8)
        is_up = from_bits(neighbours[np.uint64(start + 64 * direction)], 8)
        gap, whole = where(is_up, gap + pull, gap), whole + pull if direction else pull
        prefetch(gaps, at + _AHEAD)
        at += 8
    for _ in range(len(rule.fields)):
        gap += load(gaps, at, 8)
        prefetch(gaps, at + _AHEAD)
    return gap - whole * 0.5


@updates(RealRule)
def _update(
    rule: RealRule,
    group: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    width = rule.gaps.shape[1]
    degree = len(rule.directions)
    runs = rule.wiring.runs
    words = rule.words[group]
    neighbours, free = scratch.view(np.uint8), rule.free.view(np.uint8)
    bits, thresholds = stack_array(512, np.int32), stack_array(512, np.float32)
    was_up, is_up = stack_array(64, np.uint8), stack_array(64, np.uint8)
    stream = open_stream(saved)
    ups = aligned = zero = full(WORDS, np.uint64(0))
    for run in range(first, last):
        collect_neighbours(rule.wiring, run, state, scratch)
        start = 0
        for slot in range(np.uint64(runs[run, 0]), np.uint64(runs[run + 1, 0])):
            here = WORDS * np.int64(slot)
            old, movable = load(state, here, WORDS), load(rule.free, here, WORDS)
            store(was_up, 0, view(old & movable, np.uint8))
            store(is_up, 0, view(old & movable, np.uint8))  # For the words that hold no chain.
            stream = fill_bits(bits, 64 * words, stream)
            store(
                thresholds, 0, as_thresholds(load(bits, 0, 64), rule.metropolis, from_bits(state[here], 64))
            )
            for word in range(words):
                gaps = rule.gaps[slot, np.uint64(word & (width - 1))]
                warmth = 1 / rule.coldness[group, word]
                before = after = full(8, 0.0)
                if word + 1 < words:  # One word ahead, so that it overlaps with fetching couplings.
                    ahead, spins = load(bits, 64 * word + 64, 64), from_bits(state[here + word + 1], 64)
                    store(thresholds, 64 * word + 64, as_thresholds(ahead, rule.metropolis, spins))
                for byte in range(8):
                    at = np.uint64(8 * word + byte)
                    gap = _gap(rule, gaps, byte, neighbours, 8 * (start + word) + byte)
                    threshold = astype(load(thresholds, 8 * at, 8), np.float64) * warmth
                    up = (gap < threshold) & from_bits(free[slot, at], 8)
                    is_up[at] = to_bits(up)
                    before = where(from_bits(was_up[at], 8), before + gap, before)
                    after = where(up, after + gap, after)
                tally[word] += total(after - before)
            new = view(load(is_up, 0, 64), np.uint64) | (old & ~movable)
            pattern = load(rule.pattern, here, WORDS)
            store(state, here, new)
            ups += popcount(new) - popcount(old)
            aligned += popcount(new ^ pattern) - popcount(old ^ pattern)
            for _ in range(degree):
                store(scratch, start, zero)
                start += WORDS
    close_stream(saved, stream)
    add_to(tally, 1, signed(ups) * 2)
    add_to(tally, 2, signed(aligned) * 2)
