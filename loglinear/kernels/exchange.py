"""Replica exchange: Hukushima and Nemoto, "Exchange Monte Carlo method" (1996).

Chains swap temperatures rather than states. Even and odd pairs of rungs take turns, which carries a
chain along the ladder faster than random choices would.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import kernel
from .sweeps import Batch, run_sweeps


class Ladders(NamedTuple):
    coldness: np.ndarray  # (rung,): 1 / T
    holders: np.ndarray  # (ladder, rung): the chain that is there
    swaps: np.ndarray  # (rung - 1,): counts the accepted ones
    knobs: np.ndarray  # (group, setting, lane): all that the rule knows of a chain's temperature
    width: int  # lanes per chain
    parity: int  # Of the first sweep
    allowances: np.ndarray  # (sweep, ladder, rung - 1): standard exponential variates
    record: np.ndarray  # (sweep, ladder, rung): `holders` during each sweep


@kernel
def exchange(ladders: Ladders, totals: np.ndarray, sweep: int) -> None:
    knobs, holders, width = ladders.knobs, ladders.holders, ladders.width
    for ladder in range(len(holders)):
        for rung in range(holders.shape[1]):
            ladders.record[sweep, ladder, rung] = holders[ladder, rung]
        for rung in range((ladders.parity + sweep) % 2, holders.shape[1] - 1, 2):
            cold, cold_lane = divmod(holders[ladder, rung] * width, knobs.shape[2])
            hot, hot_lane = divmod(holders[ladder, rung + 1] * width, knobs.shape[2])
            rise = 0.0
            for lane in range(width):
                rise += totals[hot, hot_lane + lane] - totals[cold, cold_lane + lane]
            if (
                rise * (ladders.coldness[rung] - ladders.coldness[rung + 1])
                <= ladders.allowances[sweep, ladder, rung]
            ):
                holders[ladder, rung], holders[ladder, rung + 1] = (
                    holders[ladder, rung + 1],
                    holders[ladder, rung],
                )
                ladders.swaps[rung] += 1
                for setting in range(knobs.shape[1]):
                    for lane in range(width):
                        one, other = (cold, setting, cold_lane + lane), (hot, setting, hot_lane + lane)
                        knobs[one], knobs[other] = knobs[other], knobs[one]


@kernel
def run_exchanging(rule: Any, batch: Batch, ladders: Ladders, scratch: np.ndarray) -> None:
    """On one thread, for sweeps so short that going back to Python after each would cost more."""
    for sweep in range(batch.series.shape[1]):
        run_sweeps(rule, batch, sweep + 1, np.int64(0), len(batch.state), np.int64(0), scratch)
        exchange(ladders, batch.totals, sweep)
