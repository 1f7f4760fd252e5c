"""Heat-bath updates of pairwise models with up to 16 labels, sixteen variables of a colour at a time.

A column of a pair's table fits one vector, so one look-up gives what a label costs next to each of
sixteen neighbours. Tables are float32, with a second float32 for what that leaves out. Draws use the
first alone; the energy that is reported uses both.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import inline
from .elementary import boltzmann, minimum
from .gauges import ENERGY, Gauges, gauge_many
from .lanes import count_bits, from_bits, look_up, to_bits, total
from .streams import as_uniforms, close_stream, open_stream, random_words
from .sweeps import updates
from .vectors import astype, full, load, stack_array, store, view, where

SITES = 16  # Variables in a slice, and the most labels.
_ENTRIES = SITES * SITES
TABLE, WEIGHTS, START, CLOSES = range(4)  # The columns of `FewLabelRule.slots`.
SCATTERED = 2**32 - 1


class FewLabelRule(NamedTuple):
    """A *slice* is sixteen variables. A *slot* gives each of them one neighbour, all with one table."""

    labels: tuple[int, ...]  # Only its length counts: the compiler sees that and unrolls by it.
    parts: tuple[int, ...]  # Likewise: one float32 to a number, or two.
    slot_starts: np.ndarray  # (slice + 1,)
    # (slot, 4): its table; its row of weights; its first neighbour, or SCATTERED if they are not
    # consecutive; and as bits, the lanes whose neighbour is updated earlier in the sweep.
    slots: np.ndarray
    neighbours: np.ndarray  # (slot, lane)
    weights: np.ndarray  # (row, lane); 0 where a variable has no such neighbour
    tables: np.ndarray  # (table, part, own label, neighbour's label)
    costs: np.ndarray  # (part, slice or 1, label, lane)
    members: np.ndarray  # (slice, 2): as bits, the lanes that hold a variable, and those of negative sign
    unit: float  # Of the energies in `tables` and `costs`
    constant: float
    gauges: Gauges
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@inline
def _neighbour_labels(rule: FewLabelRule, slot: int, state: np.ndarray, kept: np.ndarray, at: int) -> None:
    if rule.slots[slot, START] != SCATTERED:
        store(kept, at, astype(load(state, rule.slots[slot, START], SITES), np.int32))
    else:
        for lane in range(SITES):
            kept[np.uint64(at + lane)] = state[rule.neighbours[slot, lane]]


@inline
def _draw(energies: np.ndarray, labels: tuple[int, ...], coldness: float, uniform: Any) -> Any:
    """A label for each lane. Overwrites `energies` (label, lane) with running sums of the weights."""
    lowest = load(energies, 0, SITES)
    for label in range(1, len(labels)):
        lowest = minimum(lowest, load(energies, SITES * label, SITES))
    running = full(SITES, np.float32(0))
    for label in range(len(labels)):
        running += boltzmann((load(energies, SITES * label, SITES) - lowest) * coldness)
        store(energies, SITES * label, running)
    # The threshold stays below the whole sum even after rounding, so a weight of zero is never chosen.
    threshold, chosen = uniform * running, full(SITES, np.int32(0))
    for label in range(len(labels) - 1):
        chosen = where(load(energies, SITES * label, SITES) <= threshold, chosen + 1, chosen)
    return chosen


@inline
def _energy(rule: FewLabelRule, piece: int, chosen: Any, kept: np.ndarray) -> Any:
    """Each lane's own cost, and that of its pairs with variables that came before it."""
    energy = full(SITES, 0.0)
    row = piece if rule.costs.shape[1] > 1 else np.uint64(0)
    first = rule.slot_starts[piece]
    for part in range(len(rule.parts)):
        costs, cost = rule.costs[part, row], full(SITES, np.float32(0))
        for label in range(len(rule.labels)):
            cost = where(chosen == label, load(costs, SITES * label, SITES), cost)
        energy += astype(cost, np.float64)
    for slot in range(first, rule.slot_starts[piece + np.uint64(1)]):
        if rule.slots[slot, CLOSES]:
            theirs = load(kept, SITES * (slot - first), SITES)
            weights = where(
                from_bits(rule.slots[slot, CLOSES], SITES),
                load(rule.weights[rule.slots[slot, WEIGHTS]], 0, SITES),
                0,
            )
            for part in range(len(rule.parts)):
                table, cost = rule.tables[rule.slots[slot, TABLE], part], full(SITES, np.float32(0))
                for label in range(len(rule.labels)):
                    cost = where(chosen == label, look_up(load(table, SITES * label, SITES), theirs), cost)
                energy += astype(cost, np.float64) * weights
    return where(from_bits(rule.members[piece, 0], SITES), energy, 0)


@updates(FewLabelRule)
def _update(
    rule: FewLabelRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    kept: np.ndarray,
) -> None:
    energies, counts = stack_array(_ENTRIES, np.float32), stack_array(32, np.int64)
    for label in range(2 * SITES):
        counts[label] = 0
    coldness = np.float32(min(max(rule.coldness[chain, 0] * rule.unit, 1e-30), 1e30))
    stream, energy = open_stream(saved), full(SITES, 0.0)
    for piece in range(np.uint64(first), np.uint64(last)):
        begin, end = rule.slot_starts[piece], rule.slot_starts[piece + np.uint64(1)]
        for slot in range(begin, end):
            _neighbour_labels(rule, slot, state, kept, SITES * (slot - begin))
        costs = rule.costs[0, piece if rule.costs.shape[1] > 1 else np.uint64(0)]
        for label in range(len(rule.labels)):
            store(energies, SITES * label, load(costs, SITES * label, SITES))
        for slot in range(begin, end):
            theirs = load(kept, SITES * (slot - begin), SITES)
            table = rule.tables[rule.slots[slot, TABLE], 0]
            weights = astype(load(rule.weights[rule.slots[slot, WEIGHTS]], 0, SITES), np.float32)
            for label in range(len(rule.labels)):
                cost = look_up(load(table, SITES * label, SITES), theirs)
                store(energies, SITES * label, load(energies, SITES * label, SITES) + weights * cost)
        words, stream = random_words(stream)
        chosen = _draw(energies, rule.labels, coldness, as_uniforms(view(words, np.int32)))
        store(state, SITES * piece, astype(chosen, np.uint8))
        energy += _energy(rule, piece, chosen, kept)
        for label in range(len(rule.labels)):
            holders = to_bits(chosen == label)
            counts[label] += count_bits(holders & rule.members[piece, 0])
            counts[SITES + label] += count_bits(holders & rule.members[piece, 1])
    close_stream(saved, stream)
    tally[ENERGY] += total(energy) * rule.unit + rule.constant * (first == 0 < last)
    for label in range(len(rule.labels)):
        gauge_many(rule.gauges, label, counts[label], counts[SITES + label], tally)
