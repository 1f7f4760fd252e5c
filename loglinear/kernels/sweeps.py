"""The loop around every sampler: it orders the updates, shares them among threads and records.

A *group* is one or more chains that are stored together. A sweep of a group is a sequence of *steps*,
and a step is cut into *blocks* that do not touch one another, so any thread may take any block. Each
block has its own random stream and tally, which makes the result independent of who took it.

What happens to a block is up to the *rule*, a named tuple of arrays; see `updates`.
"""

from typing import Any, NamedTuple

import numpy as np

from .atomics import atomic_increment, atomic_read, atomic_swap_if
from .compiling import by_class, inline, kernel

# A group's board holds the step that is open, the blocks finished, and the steps claimed per block,
# each on a cache line of its own.
LINE = 8
OPEN, FINISHED, CLAIMS = 0, LINE, 2 * LINE
STOPPED = 2**62  # Written to OPEN, it ends the run.
_PATIENCE = 100_000  # Looks at the board before a waiting thread gives its core back.


class Batch(NamedTuple):
    """The chains, and where a run of sweeps is recorded."""

    bounds: np.ndarray  # (step, block + 1): which of the rule's items each block updates
    state: np.ndarray  # (group, word), in the rule's own layout
    streams: np.ndarray  # (group, block, 2, 4, 8)
    tally: np.ndarray  # (group, block, measure): what each block has measured in this sweep
    totals: np.ndarray  # (group, measure)
    cumulative: bool  # Whether tallies are changes to the totals, or the totals themselves
    series: np.ndarray  # (group, sweep, measure): the totals after each sweep
    history: np.ndarray  # (group, draw, word): the state after sweeps `first_kept::thin`
    first_kept: int
    thin: int
    boards: np.ndarray  # (group, CLAIMS + LINE * block), zero at the start


@by_class
def update(*arguments: Any) -> None:
    """`update(rule, group, first, last, state, stream, tally, scratch)` updates items `first` to `last`."""


updates = update.register


@inline
def _claim(board: np.ndarray, step: int, home: int, blocks: int) -> int:
    """Take an unclaimed block of this step, or return -1. Blocks near `home` are warm in the cache."""
    for offset in range(blocks):
        block = home + offset if home + offset < blocks else home + offset - blocks
        place = CLAIMS + LINE * block
        if atomic_read(board, place) == step and atomic_swap_if(board, place, step, step + 1):
            return block
    return -1


@inline
def _record(batch: Batch, group: int, sweep: int) -> None:
    totals = batch.totals[group]
    tally = batch.tally[group]
    series = batch.series[group, sweep]
    for measure in range(len(totals)):
        series[measure] = totals[measure] if batch.cumulative else 0.0
    for block in range(len(tally)):
        for measure in range(len(totals)):
            series[measure] += tally[block, measure]
            tally[block, measure] = 0.0
    for measure in range(len(totals)):
        totals[measure] = series[measure]
    if sweep >= batch.first_kept and (sweep - batch.first_kept) % batch.thin == 0:
        state = batch.state[group]
        copy = batch.history[group, (sweep - batch.first_kept) // batch.thin]
        for word in range(len(state)):
            copy[word] = state[word]


@kernel
def run_sweeps(
    rule: Any, batch: Batch, sweeps: int, first: int, last: int, home: int, scratch: np.ndarray
) -> bool:
    """Bring groups `first` to `last` up to `sweeps`, alone or with threads that make the same call.

    Returns False if it tired of waiting for another thread; calling it again carries on.
    """
    steps, blocks = batch.bounds.shape[0], batch.bounds.shape[1] - 1
    for group in range(first, last):
        board = batch.boards[group]
        while True:
            now = atomic_read(board, OPEN)
            if now >= steps * sweeps:
                break
            block = _claim(board, now, home, blocks)
            if block < 0:
                waited = 0
                while atomic_read(board, OPEN) == now:
                    waited += 1
                    if waited > _PATIENCE:
                        return False
                continue
            sweep, step = divmod(now, steps)
            begin, end = batch.bounds[step, block], batch.bounds[step, block + 1]
            stream, tally = batch.streams[group, block], batch.tally[group, block]
            update(rule, group, begin, end, batch.state[group], stream, tally, scratch)
            if atomic_increment(board, FINISHED) + 1 == (now + 1) * blocks:
                if step == steps - 1:
                    _record(batch, group, sweep)
                atomic_increment(board, OPEN)
    return True
