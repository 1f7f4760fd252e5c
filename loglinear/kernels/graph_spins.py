"""Heat-bath and Metropolis updates of two labels on any graph, for sixteen chains at once.

A variable's spins in all the chains are the bits of one integer, which masks the addition of a coupling.
A coupling of more than two spins is masked by the exclusive or of the others.
"""

from typing import NamedTuple

import numpy as np

from .lanes import from_bits, to_bits, total
from .streams import as_thresholds, close_stream, fill_bits, open_stream
from .sweeps import updates
from .vectors import astype, full, load, stack_array, store, view, where

CHAINS = 16
_BATCH = 32  # Variables whose thresholds are drawn in one pass.
_DRAWS = _BATCH * CHAINS


class GraphRule(NamedTuple):
    """Variables are numbered in the order of their updates."""

    starts: np.ndarray  # (variable + 1,): where its links begin
    others: tuple[int, ...]  # As long as a link has neighbours
    neighbours: np.ndarray  # Those of each link in turn
    pulls: np.ndarray  # (link,): what it adds to the gap when an odd number of its neighbours are up
    gaps: np.ndarray  # (variable,): energy of up minus energy of down, when every neighbour is down
    signs: np.ndarray  # (variable,): its sign in the order parameter
    metropolis: bool
    coldness: np.ndarray  # (group, chain): 1 / (T ln 2)


@updates(GraphRule)
def _update(
    rule: GraphRule,
    group: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    bits, thresholds = stack_array(_DRAWS, np.int32), stack_array(_DRAWS, np.float32)
    stream, warmth = open_stream(saved), 1 / load(rule.coldness[group], 0, CHAINS)
    energy = full(CHAINS, 0.0)
    ups = aligned = full(CHAINS, np.int32(0))
    for start in range(first, last, _BATCH):
        count = min(_BATCH, last - start)
        stream = fill_bits(bits, CHAINS * count, stream)
        for four in range(0, count, 4):
            spins = from_bits(total(view(load(state, start + four, 4), np.uint64)), 64)
            store(
                thresholds,
                CHAINS * four,
                as_thresholds(load(bits, CHAINS * four, 64), rule.metropolis, spins),
            )
        for offset in range(count):
            variable = np.uint64(start + offset)
            gap = full(CHAINS, rule.gaps[variable])
            for link in range(rule.starts[variable], rule.starts[variable + np.uint64(1)]):
                odd = np.uint16(0)
                for other in range(len(rule.others)):
                    odd ^= state[rule.neighbours[np.uint64(link * len(rule.others) + other)]]
                gap = where(from_bits(odd, CHAINS), gap + rule.pulls[link], gap)
            up = gap < astype(load(thresholds, CHAINS * offset, CHAINS), np.float64) * warmth
            was_up = from_bits(state[variable], CHAINS)
            state[variable] = to_bits(up)
            change = astype(up, np.int32) - astype(was_up, np.int32)
            energy += gap * astype(change, np.float64)
            ups += change
            aligned += change * rule.signs[variable]
    close_stream(saved, stream)
    store(tally, 0, load(tally, 0, CHAINS) + energy)
    store(tally, CHAINS, load(tally, CHAINS, CHAINS) + astype(ups, np.float64) * 2)
    store(tally, 2 * CHAINS, load(tally, 2 * CHAINS, CHAINS) + astype(aligned, np.float64) * 2)
