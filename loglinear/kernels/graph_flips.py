"""Heat-bath and Metropolis updates of two labels on any graph, for one chain at a time.

Every variable's gap in energy is kept up to date, so that a variable that stays costs one comparison
in a vector, and only those that flip visit their neighbours. Gaps are integers, in a unit finer than
float64 can tell apart, so that they do not drift however long the run.
"""

from typing import NamedTuple

import numpy as np

from .gauges import ENERGY, MAGNETIZATION, ORDER
from .lanes import lowest_bit, to_bits
from .streams import as_thresholds, close_stream, fill_bits, open_stream
from .sweeps import updates
from .vectors import astype, load, stack_array

BATCH = 512  # Variables of one colour whose flips are listed before any is made.


class FlipRule(NamedTuple):
    """Variables are numbered in the order of their updates."""

    batches: np.ndarray  # (batch + 1,): its first variable
    starts: np.ndarray  # (variable + 1,): where its links begin
    neighbours: np.ndarray  # (link,)
    pulls: np.ndarray  # (link,): what being up adds to the neighbour's gap
    signs: np.ndarray  # (variable,): its sign in the order parameter
    gaps: np.ndarray  # (chain, variable): energy of up minus energy of down
    unit: float
    metropolis: bool
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@updates(FlipRule)
def _update(
    rule: FlipRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    bits, flips = stack_array(BATCH, np.int32), stack_array(BATCH, np.uint32)
    gaps = rule.gaps[chain]
    stream = open_stream(saved)
    warmth = min(1 / (rule.coldness[chain, 0] * rule.unit), 1e300)
    energy, ups, aligned = 0.0, 0, 0
    for batch in range(first, last):
        begin, end, count = rule.batches[batch], rule.batches[batch + 1], 0
        stream = fill_bits(bits, (end - begin + 63) // 64 * 64, stream)
        for start in range(begin, end, 64):
            was_up = load(state, start, 64) != 0
            thresholds = astype(
                as_thresholds(load(bits, start - begin, 64), rule.metropolis, was_up), np.float64
            )
            flipped = to_bits((astype(load(gaps, start, 64), np.float64) < thresholds * warmth) ^ was_up)
            flipped &= ~np.uint64(0) >> np.uint64(max(start + 64 - end, 0))
            while flipped:
                flips[np.uint64(count)] = start + lowest_bit(flipped)
                count, flipped = count + 1, flipped & (flipped - np.uint64(1))
        for variable in flips[:count]:
            state[variable] ^= 1
            change = 1 if state[variable] else -1
            energy = energy + change * gaps[variable]
            ups = ups + change
            aligned = aligned + change * rule.signs[variable]
            for link in range(rule.starts[variable], rule.starts[variable + np.uint32(1)]):
                gaps[rule.neighbours[link]] += change * rule.pulls[link]
    close_stream(saved, stream)
    tally[ENERGY] += energy * rule.unit
    tally[MAGNETIZATION] += 2 * ups
    tally[ORDER] += 2 * aligned
