"""Energies of two-label lattices by counting bits, in one pass over the states.

A table on two bits `a` and `b` equals `c0 + c1 a + c2 b + c3 a b`, so its sum over many bonds needs
only three counts of set bits.
"""

import numpy as np

from .compiling import inline, kernel
from .lanes import to_bits, total
from .vectors import WORDS, astype, full, funnel, load, popcount, view


@inline
def _pack(values: np.ndarray, labels: np.ndarray, bits: np.ndarray) -> bool:
    """Set a bit for each of `values` that is `labels[1]`; say whether all the others are `labels[0]`."""
    whole, low, high, strays = len(values) // 64, labels[0], labels[1], np.uint64(0)
    for word in range(whole):
        block = load(values, 64 * word, 64)
        up = to_bits(block == high)
        strays |= ~(up | to_bits(block == low))
        bits[word] = up
    rest = np.uint64(0)
    for site in range(64 * whole, len(values)):
        rest |= np.uint64(values[site] == high) << np.uint64(site - 64 * whole)
        strays |= np.uint64((values[site] != high) & (values[site] != low))
    bits[whole] = rest
    return not strays


@kernel
def count_bonds(
    states: np.ndarray,
    labels: np.ndarray,
    jumps: np.ndarray,
    masks: np.ndarray,
    coefficients: np.ndarray,
    out: np.ndarray,
    bits: np.ndarray,
) -> bool:
    """Fill `out` (state, slot), or return False if `states` hold anything but the two `labels`.

    Each row of `jumps` is (slot, jump, first word, last word), sorted by slot. It stands for the bonds
    from every site set in its row of `masks` to the site `jump >= 0` further on.
    """
    for number in range(len(states)):
        if not _pack(states[number], labels, bits):
            return False
        sums, constant = full(WORDS, 0.0), 0.0
        for row in range(len(jumps)):
            mask, ahead, shift = masks[row], jumps[row, 1] >> 6, jumps[row, 1] & 63
            first = second = both = full(WORDS, np.uint64(0))
            for word in range(jumps[row, 2], jumps[row, 3], WORDS):
                here = load(bits, word, WORDS) & load(mask, word, WORDS)
                there = funnel(load(bits, word + ahead + 1, WORDS), load(bits, word + ahead, WORDS), shift)
                first += popcount(here)
                second += popcount(there & load(mask, word, WORDS))
                both += popcount(here & there)
            constant += coefficients[row, 0]
            sums += (
                astype(view(first, np.int64), np.float64) * coefficients[row, 1]
                + astype(view(second, np.int64), np.float64) * coefficients[row, 2]
                + astype(view(both, np.int64), np.float64) * coefficients[row, 3]
            )
            if row + 1 == len(jumps) or jumps[row + 1, 0] != jumps[row, 0]:
                out[number, jumps[row, 0]] = constant + total(sums)
                sums, constant = full(WORDS, 0.0), 0.0
    return True
