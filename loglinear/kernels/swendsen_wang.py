"""The update of Swendsen and Wang, "Nonuniversal critical dynamics in Monte Carlo simulations" (1987).

Each cluster of frozen bonds takes a new label, by the heat bath of its fields. Without fields all
labellings of the clusters are equally likely, so any rule that does not look at the labels is right.
Turning the largest cluster against nearly all the rest forgets the past about twice as fast.
"""

from typing import Any, NamedTuple

import numpy as np

from .bonds import Bonds, measure, shifted
from .choices import heat_bath
from .clusters import Workspace, find_clusters, lay_out, root_of, run_of
from .compiling import inline
from .gauges import Gauges
from .lanes import count_bits, to_bits
from .streams import close_stream, fill_bits, open_stream, random_uniforms, random_words
from .sweeps import updates
from .vectors import WORDS, astype, load, stack_array, store, view, where

_POLL = 32  # Random sites that vote for the largest cluster.


class SwendsenWangRule(NamedTuple):
    bonds: Bonds
    gauges: Gauges
    turn_largest: bool
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@inline
def _draw_free_shifts(space: Workspace, runs: int, labels: int, usual: int, free: float, stream: Any) -> Any:
    """A share `free` of the clusters get a random shift, and the others the `usual` one."""
    for first in range(0, runs, 16):
        words, stream = random_words(stream)
        bits = astype(view(words, np.uint32), np.uint64)
        store(
            space.shifts,
            first,
            astype(where(bits & 255 < int(256 * free), bits * labels >> 32, usual), np.uint8),
        )
    return stream


@inline
def _turn_largest(space: Workspace, runs: int, size: int, labels: int, stream: Any) -> Any:
    roots, largest, votes = stack_array(_POLL, np.int32), 0, 0
    stream = fill_bits(roots, _POLL, stream)
    for voter in range(_POLL):
        roots[voter] = root_of(space.parent, run_of(space, np.int64(np.uint32(roots[voter])) * size >> 32))
    for root in roots:
        count = count_bits(to_bits(load(roots, 0, _POLL) == root))
        largest, votes = (root, count) if count > votes else (largest, votes)
    uniforms = stack_array(WORDS, np.float64)
    eight, stream = random_uniforms(stream)
    store(uniforms, 0, eight)
    # Where no cluster stands out, all of them have to move, as in the plain update.
    usual, free = int(uniforms[0] * labels), max(1 - 5 * (votes - 1) / _POLL, 1 / 8)
    stream = _draw_free_shifts(space, runs, labels, usual, free, stream)
    space.shifts[largest] = shifted(usual, min(1 + int(uniforms[1] * (labels - 1)), labels - 1), labels)
    return stream


@inline
def _draw_shifts_in_field(
    bonds: Bonds, space: Workspace, runs: int, state: np.ndarray, coldness: float, stream: Any
) -> Any:
    labels, costs, parent, drawn = bonds.costs.shape[1], space.costs, space.parent, 0
    uniforms, energies = stack_array(WORDS, np.float64), stack_array(256, np.float64)
    for run in range(runs):
        parent[run] = parent[parent[run]]
        for shift in range(labels):
            costs[run * labels + shift] = 0.0
    for site in range(bonds.size):
        root = parent[run_of(space, site)]
        own = bonds.costs[site if len(bonds.costs) > 1 else 0]
        for shift in range(labels):
            costs[np.uint64(root * labels + shift)] += own[np.uint64(shifted(state[site], shift, labels))]
    for run in range(runs):
        if parent[run] == run:
            if drawn % WORDS == 0:
                eight, stream = random_uniforms(stream)
                store(uniforms, 0, eight)
            for first in range(0, labels, WORDS):
                store(energies, first, load(costs, run * labels + first, WORDS))
            space.shifts[run] = heat_bath(energies, labels, coldness, uniforms[drawn % WORDS])
            drawn = drawn + 1
    return stream


@inline
def _shift_labels(space: Workspace, runs: int, size: int, labels: int, state: np.ndarray) -> None:
    shifts, by_site = space.shifts, stack_array(64, np.uint8)
    for run in range(np.uint64(runs)):  # Parents come first, so one pass reaches every run.
        shifts[run] = shifts[space.parent[run]]
    for word in range((size + 63) // 64):
        at, starts = np.uint64(space.runs_before[word] - 1), ~space.glued[word]
        for lane in range(64):
            at += starts >> np.uint64(lane) & np.uint64(1)
            by_site[lane] = shifts[at]
        old, shift = load(state, 64 * word, 64), load(by_site, 0, 64)
        store(state, 64 * word, where(old > (labels - 1) - shift, old + shift - labels, old + shift))


@updates(SwendsenWangRule)
def _update(
    rule: SwendsenWangRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    bonds = rule.bonds
    coldness = rule.coldness[chain, 0]
    labels = rule.bonds.costs.shape[1]
    space = lay_out(scratch, bonds.size)
    runs, stream = find_clusters(bonds, space, state, coldness, open_stream(saved))
    if bonds.has_costs:
        stream = _draw_shifts_in_field(bonds, space, runs, state, coldness, stream)
    elif rule.turn_largest:
        stream = _turn_largest(space, runs, bonds.size, labels, stream)
    else:
        stream = _draw_free_shifts(space, runs, labels, 0, 1.0, stream)
    close_stream(saved, stream)
    _shift_labels(space, runs, bonds.size, labels, state)
    measure(bonds, rule.gauges, state, tally)
