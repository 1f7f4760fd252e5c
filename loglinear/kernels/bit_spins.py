"""Heat-bath and Metropolis updates of 512 spins at once, for couplings of one strength.

A spin's chance to point up then depends only on its *kind* (its field and number of bonds) and on how
many neighbours pull it up. Each site compares its own uniform with that chance, digit by binary
digit. The first digit where they differ decides, which is a fair coin per digit; so random bit
*planes* pick the deciding digit, and the site takes the chance's value there. The few sites that are
still undecided after the planes each get a whole random word. No two sites share a random bit.
"""

from typing import Any, NamedTuple

import numpy as np

from .cells import Wiring, collect_neighbours
from .compiling import inline
from .lanes import to_bits
from .streams import close_stream, open_stream, random_words
from .sweeps import updates
from .vectors import WORDS, astype, full, load, popcount, stack_array, store, view, where

PLANES = 8
MAX_NEIGHBOURS = 14
_PLANE_WORDS, _COUNT_WORDS = PLANES * WORDS, (MAX_NEIGHBOURS + 1) * WORDS


class BitRule(NamedTuple):
    wiring: Wiring
    directions: tuple[int, ...]  # Only its length counts: the compiler sees that and unrolls by it.
    kinds: np.ndarray  # (slot, kind, word): the free sites of each kind
    pattern: np.ndarray  # (slot, word): sites that count upside down in the order parameter
    gaps: np.ndarray  # (kind,): energy of up minus energy of down, when no neighbour pulls up
    pull: float  # How much each neighbour that pulls up lowers the gap
    # (group, side, kind, neighbours + 1, PLANES + 1, word): the leading digits of the chance, then the
    # rest. Metropolis has a side for spins that are down and one for those up; the heat bath has one.
    chances: np.ndarray
    sides: tuple[int, ...]  # Its length, likewise.


@inline
def signed(difference: Any) -> Any:
    """A difference of unsigned counts, as floats."""
    return astype(view(difference, np.int64), np.float64)


@inline
def add_to(tally: np.ndarray, measure: int, words: Any) -> None:
    store(tally, WORDS * measure, load(tally, WORDS * measure, WORDS) + words)


@inline
def _count_pulls(
    neighbours: np.ndarray, start: int, directions: tuple[int, ...], exactly: np.ndarray
) -> None:
    """Set `exactly[k]` to the lanes where `k` of the neighbours are set."""
    degree, none = len(directions), full(WORDS, np.uint64(0))
    for count in range(degree + 1):
        store(exactly, WORDS * count, none if count else ~none)
    for seen in range(degree):
        up, fewer = load(neighbours, start + WORDS * seen, WORDS), none
        for count in range(degree + 1):
            same = load(exactly, WORDS * count, WORDS)
            store(exactly, WORDS * count, (fewer & up) | (same & ~up))
            fewer = same


@inline
def _draw(rule: BitRule, group: int, slot: int, old: Any, exactly: np.ndarray, stream: Any) -> Any:
    """Return the free lanes of a cell that come out up, and the advanced stream."""
    chances = rule.chances[group]
    kinds = rule.kinds[slot]
    deciding = stack_array(_PLANE_WORDS, np.uint64)
    up = full(WORDS, np.uint64(0))
    undecided = ~up
    for plane in range(PLANES):
        coins, stream = random_words(stream)
        store(deciding, WORDS * plane, undecided & coins)
        undecided &= ~coins
    while True:
        lowest, digits = undecided & (0 - undecided), 0
        uniform, stream = random_words(stream)
        for side in range(len(rule.sides)):
            for kind in range(len(kinds)):
                members = load(kinds, WORDS * kind, WORDS)
                if len(rule.sides) > 1:
                    members &= old if side else ~old
                for count in range(len(rule.directions) + 1):
                    outcome = where(uniform < load(chances, digits + _PLANE_WORDS, WORDS), lowest, 0)
                    for plane in range(PLANES):
                        digit = load(chances, digits + WORDS * plane, WORDS)
                        outcome |= load(deciding, WORDS * plane, WORDS) & digit
                    up |= outcome & load(exactly, WORDS * count, WORDS) & members
                    digits += _PLANE_WORDS + WORDS
        undecided ^= lowest
        if not to_bits(undecided != 0):
            return up, stream


@updates(BitRule)
def _update(
    rule: BitRule,
    group: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    degree, runs = len(rule.directions), rule.wiring.runs
    exactly = stack_array(_COUNT_WORDS, np.uint64)
    stream = open_stream(saved)
    zero = full(WORDS, np.uint64(0))
    energy = full(WORDS, 0.0)
    # Flips in all; downwards; away from the pattern; and towards a neighbour's pull, once per neighbour.
    flips = falls = strays = obeyed = zero
    for run in range(first, last):
        collect_neighbours(rule.wiring, run, state, scratch)
        start = 0
        for slot in range(np.uint64(runs[run, 0]), np.uint64(runs[run + 1, 0])):
            here, kinds = WORDS * np.int64(slot), rule.kinds[slot]
            _count_pulls(scratch, start, rule.directions, exactly)
            old, free = load(state, here, WORDS), load(kinds, 0, WORDS)
            up, stream = _draw(rule, group, slot, old, exactly, stream)
            for kind in range(1, len(kinds)):  # All the flips are first counted as of kind 0.
                members, excess = load(kinds, WORDS * kind, WORDS), rule.gaps[kind] - rule.gaps[0]
                energy += signed(popcount(up & members) - popcount(old & members)) * excess
                free |= members
            new = up | (old & ~free)
            store(state, here, new)
            flipped, pattern = old ^ new, load(rule.pattern, here, WORDS)
            for _ in range(degree):
                obeyed += popcount(flipped & (load(scratch, start, WORDS) ^ old))
                store(scratch, start, zero)
                start += WORDS
            flips += popcount(flipped)
            falls += popcount(flipped & old)
            strays += popcount(flipped & (old ^ pattern))
    close_stream(saved, stream)
    rises = signed(flips - falls - falls)
    add_to(tally, 0, energy + rises * rule.gaps[0] - signed(obeyed - falls * degree) * rule.pull)
    add_to(tally, 1, rises * 2)
    add_to(tally, 2, signed(flips - strays - strays) * 2)
