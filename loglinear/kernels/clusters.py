"""Finding the clusters of frozen bonds.

Each content bond freezes with chance `1 - exp(-strength / T)`. Frozen bonds between consecutive sites
make *runs*, which are numbered by counting bits; only the other bonds go through union-find.
"""

from typing import Any, NamedTuple

import numpy as np

from .bonds import Bonds, content_bits, is_content
from .compiling import inline
from .lanes import count_bits, lowest_bit, to_bits
from .streams import as_exponentials, fill_bits
from .vectors import WORDS, load, stack_array, store

_PAIRS = 2048  # Joins are listed this many at a time, so that listing them needs no branch.
_PAIR_ROOM = 2 * (_PAIRS + 64)


class Workspace(NamedTuple):
    glued: np.ndarray  # (word,): as bits, the sites in the same run as the one before
    runs_before: np.ndarray  # (word,)
    parent: np.ndarray  # (run,): a run of the same cluster with a number no larger
    shifts: np.ndarray  # (run,): what is added to its labels
    costs: np.ndarray  # (run, shift), with fields


def scratch_size(size: int, labels: int, has_costs: bool) -> int:
    """In 64-bit words, for `lay_out`."""
    words = size // 64 + 2
    return words * (2 + 32 + 8 + 64 * labels * has_costs) + WORDS


@inline
def lay_out(scratch: np.ndarray, size: int) -> Workspace:
    words = size // 64 + 2
    return Workspace(
        scratch[:words],
        scratch[words : 2 * words].view(np.int64),
        scratch[2 * words : 34 * words].view(np.uint32),
        scratch[34 * words : 42 * words].view(np.uint8),
        scratch[42 * words :].view(np.float64),
    )


@inline
def _frozen_bits(bonds: Bonds, diagonal: int, word: int, state: np.ndarray, limit: int, stream: Any) -> Any:
    bits = stack_array(64, np.int32)
    stream = fill_bits(bits, 64, stream)
    return content_bits(bonds, diagonal, word, state) & to_bits(load(bits, 0, 64) <= limit), stream


@inline
def _limit(strength: float, coldness: float) -> int:
    """A random int32 is at most this with the chance that a content bond freezes."""
    return 2**31 - 1 - min(round(2.0**32 * np.exp2(-abs(strength) * coldness)), 2**32 - 1)


@inline
def run_of(space: Workspace, site: int) -> int:
    word = np.uint64(site >> 6)
    return space.runs_before[word] + count_bits(~space.glued[word] << np.uint64(63 - (site & 63))) - 1


@inline
def root_of(parent: np.ndarray, run: int) -> int:
    """Halves the path on the way. The first step is nearly always needed, so it is taken without asking."""
    root = parent[run]
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    return root


@inline
def _join(parent: np.ndarray, pairs: np.ndarray, count: int) -> None:
    for pair in range(np.uint64(count)):
        first = pairs[np.uint64(2) * pair]
        second = pairs[np.uint64(2) * pair + np.uint64(1)]
        a, b = root_of(parent, first), root_of(parent, second)
        parent[max(a, b)] = parent[second] = min(a, b)


@inline
def _make_runs(bonds: Bonds, space: Workspace, state: np.ndarray, coldness: float, stream: Any) -> Any:
    """Freeze the first diagonal if its jump is 1. Returns the number of runs and the advanced stream."""
    has_runs = len(bonds.jumps) > 0 and bonds.jumps[0, 0] == 1
    limit = _limit(bonds.diagonal_strengths[0], coldness) if has_runs else 0
    runs, frozen = 0, np.uint64(0)
    for word in range((bonds.size + 63) // 64):
        carried = frozen >> np.uint64(63)
        if has_runs:
            frozen, stream = _frozen_bits(bonds, 0, word, state, limit, stream)
        space.glued[word], space.runs_before[word] = frozen << np.uint64(1) | carried, runs
        runs += count_bits(~space.glued[word])
    for run in range(runs):
        space.parent[run] = run
    return runs, stream


@inline
def _join_diagonals(bonds: Bonds, space: Workspace, state: np.ndarray, coldness: float, stream: Any) -> Any:
    pairs, count, glued = stack_array(_PAIR_ROOM, np.uint32), 0, space.glued
    for diagonal in range(int(len(bonds.jumps) > 0 and bonds.jumps[0, 0] == 1), len(bonds.jumps)):
        jump = bonds.jumps[diagonal, 0]
        limit = _limit(bonds.diagonal_strengths[diagonal], coldness)
        ahead, shift = jump >> 6, np.uint64(jump & 63)
        for word in range(bonds.jumps[diagonal, 1], bonds.jumps[diagonal, 2]):
            frozen, stream = _frozen_bits(bonds, diagonal, word, state, limit, stream)
            there = glued[word + ahead] >> shift | (glued[word + ahead + 1] << np.uint64(1)) << (
                np.uint64(63) - shift
            )
            # Along a stretch where both ends stay in their runs, only the first frozen bond is news.
            # Adding the stretch to its frozen bonds carries through all the later ones.
            same_pair = glued[word] & there
            repeats = (
                ((frozen << np.uint64(1)) & same_pair) + same_pair ^ same_pair | frozen << np.uint64(1)
            ) & same_pair
            frozen &= ~repeats
            while frozen:
                site = 64 * word + lowest_bit(frozen)
                pairs[np.uint64(2 * count)] = run_of(space, site)
                pairs[np.uint64(2 * count + 1)] = run_of(space, site + jump)
                count, frozen = count + 1, frozen & (frozen - np.uint64(1))
            if count >= _PAIRS:
                _join(space.parent, pairs, count)
                count = 0
    _join(space.parent, pairs, count)
    return stream


@inline
def _join_edges(bonds: Bonds, space: Workspace, state: np.ndarray, coldness: float, stream: Any) -> Any:
    """A model with listed edges has no diagonals, so its runs are its sites."""
    pairs = stack_array(_PAIR_ROOM, np.uint32)
    bits = stack_array(64, np.int32)
    needed = stack_array(64, np.float32)
    count = 0
    for first in range(0, len(bonds.ends), 64):
        stream = fill_bits(bits, 64, stream)
        store(needed, 0, as_exponentials(load(bits, 0, 64)))
        for offset in range(min(64, len(bonds.ends) - first)):
            edge = np.uint64(first + offset)
            a, b, strength = bonds.ends[edge, 0], bonds.ends[edge, 1], bonds.strengths[edge]
            pairs[np.uint64(2 * count)], pairs[np.uint64(2 * count + 1)] = a, b
            count += is_content(strength, state[a], state[b]) & (abs(strength) * coldness >= needed[offset])
        if count >= _PAIRS or first + 64 >= len(bonds.ends):
            _join(space.parent, pairs, count)
            count = 0
    return stream


@inline
def find_clusters(bonds: Bonds, space: Workspace, state: np.ndarray, coldness: float, stream: Any) -> Any:
    """Returns the number of runs and the advanced stream."""
    runs, stream = _make_runs(bonds, space, state, coldness, stream)
    stream = _join_diagonals(bonds, space, state, coldness, stream)
    return runs, _join_edges(bonds, space, state, coldness, stream)
