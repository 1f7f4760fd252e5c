"""Heat-bath and Metropolis updates of any pairwise model, with a variable's labels across the lanes.

The energies of a variable's labels are its row of costs plus one row of a table per neighbour. Draws use
a copy of those in float32 where that is fine enough. The energy that is reported is summed in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from .choices import propose
from .compiling import inline
from .elementary import boltzmann, exp2, maximum, minimum
from .energy import distance
from .gauges import ENERGY, Gauges, gauge
from .lanes import least, lowest_bit, running_sum, to_bits, total
from .streams import close_stream, open_stream, random_uniforms
from .sweeps import updates
from .vectors import WORDS, astype, full, load, prefetch, stack_array, store, where

LANES = 16
BATCH = 16  # Variables of one colour that go through each stage together, so that their latencies overlap.
_PARTS, _UNIFORMS = 4 * LANES, 2 * BATCH


class Rows(NamedTuple):
    """Energies, with a row over the labels of the variable that is updated."""

    costs: np.ndarray  # (variable or 1, label)
    tables: np.ndarray  # (table × neighbour's label, own label)
    weights: np.ndarray  # (link,)
    # A data term that is not stored: `pulls[v] * min(|labels - targets[v]| ** power, cap)`.
    targets: np.ndarray  # (variable,), or empty
    pulls: np.ndarray
    labels: np.ndarray
    power: float
    cap: float


class ManyLabelRule(NamedTuple):
    """Variables are numbered in the order of their updates."""

    parts: tuple[int, ...]  # Only its length counts: how many vectors of labels are summed at a time.
    batches: np.ndarray  # (batch + 1,): its first variable
    starts: np.ndarray  # (variable + 1,): where its links begin; those to earlier variables come first
    earlier: np.ndarray  # (variable,): where those end
    neighbours: np.ndarray  # (link,)
    first_rows: np.ndarray  # (link,): where its table begins
    counts: np.ndarray  # (variable,): its number of labels
    cost_rows: np.ndarray  # (variable,): its row of the exact costs, which are the model's own
    exact: Rows
    quick: Rows  # The same in units of `unit` and up to constants, padded to whole vectors
    unit: float
    gauges: Gauges
    metropolis: bool
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@inline
def _data_term(rows: Rows, variable: int, first: int) -> Any:
    difference = load(rows.labels, first, LANES) - rows.targets[variable]
    size = maximum(difference, 0 - difference)
    size = size * size if rows.power == 2 else size if rows.power == 1 else where(size > 0, 1, size)
    return minimum(size, rows.cap) * rows.pulls[variable]


@inline
def _label_energies(rule: ManyLabelRule, variable: int, state: np.ndarray, out: np.ndarray, at: int) -> Any:
    """Fill `out` from `at` on, and return the lowest of them."""
    rows, width, step = rule.quick, rule.quick.costs.shape[1], LANES * len(rule.parts)
    costs = rows.costs[variable if len(rows.costs) > 1 else np.uint64(0)]
    sums = stack_array(_PARTS, out.dtype)
    lowest = load(costs, 0, LANES) + np.inf
    for first in range(0, width, step):
        for part in range(0, step, LANES):
            store(sums, part, load(costs, first + part, LANES))
        if len(rows.targets):
            for part in range(0, step, LANES):
                store(sums, part, load(sums, part, LANES) + _data_term(rows, variable, first + part))
        for link in range(rule.starts[variable], rule.starts[variable + np.uint64(1)]):
            row = np.int64(rule.first_rows[link] + state[rule.neighbours[link]])
            weight = rows.weights[link]
            for part in range(0, step, LANES):
                pair = load(rows.tables, row * width + first + part, LANES)
                store(sums, part, load(sums, part, LANES) + pair * weight)
        for part in range(0, step, LANES):
            store(out, at + first + part, load(sums, part, LANES))
            lowest = minimum(lowest, load(sums, part, LANES))
    return least(lowest)


@inline
def _own_energy(rule: ManyLabelRule, variable: int, label: int, state: np.ndarray, last_link: int) -> float:
    """A label's cost, and that of the variable's links up to `last_link`."""
    rows = rule.exact
    energy = rows.costs[rule.cost_rows[variable], label]
    if len(rows.targets):
        energy += rows.pulls[variable] * distance(
            rows.labels[label] - rows.targets[variable], rows.power, rows.cap
        )
    for link in range(rule.starts[variable], last_link):
        energy += (
            rows.weights[link] * rows.tables[rule.first_rows[link] + state[rule.neighbours[link]], label]
        )
    return energy


@inline
def _choose(running: np.ndarray, first: int, rows: int, for_lane: float, for_row: float) -> int:
    """A label within each lane, by the sums of weights that run down it, and then a lane by its whole sum.

    A label of weight zero is never chosen.
    """
    sums = load(running, first + LANES * (rows - 1), LANES)
    labels = stack_array(LANES, np.int32)
    threshold = sums * np.float32(min(for_row, 1 - 2.0**-24))
    row = full(LANES, np.int32(0))
    for above in range(rows - 1):
        row = where(load(running, first + LANES * above, LANES) <= threshold, row + 1, row)
    store(labels, 0, row)
    possible = to_bits(sums > 0)
    passed = to_bits(running_sum(sums) > total(sums) * for_lane) & possible
    lane = lowest_bit(passed if passed else possible)  # None has passed only through rounding.
    return lane + LANES * labels[np.uint64(lane)]


@inline
def _heat_bath(
    rule: ManyLabelRule,
    variables: Any,
    state: np.ndarray,
    coldness: float,
    uniforms: np.ndarray,
    scratch: np.ndarray,
) -> None:
    first, count = variables
    width = rule.quick.costs.shape[1]
    step = LANES * len(rule.parts)
    energies, running = scratch.view(rule.quick.costs.dtype), scratch.view(np.float32)  # In turn.
    lowest, own_costs = stack_array(BATCH, energies.dtype), len(rule.quick.costs) > 1
    for one in range(count):
        lowest[one] = _label_energies(rule, np.uint64(first + one), state, energies, one * width)
    for one in range(count):
        sums = full(LANES, np.float32(0))
        for chunk in range(width // step):
            for part in range(0, step, LANES):
                at = one * width + chunk * step + part
                sums += boltzmann(astype((load(energies, at, LANES) - lowest[one]) * coldness, np.float32))
                store(running, at, sums)
                prefetch(rule.quick.costs, own_costs * ((first + BATCH) * width + at))
    for one in range(count):
        label = _choose(running, one * width, width // LANES, uniforms[one], uniforms[BATCH + one])
        state[np.uint64(first + one)] = label
        prefetch(rule.exact.costs[rule.cost_rows[np.uint64(first + one)]], label)


@inline
def _metropolis(
    rule: ManyLabelRule, variables: Any, state: np.ndarray, coldness: float, uniforms: np.ndarray
) -> None:
    first, count = variables
    changes = stack_array(BATCH, np.float64)
    others = stack_array(BATCH, np.uint16)
    for one in range(count):
        variable = np.uint64(first + one)
        label, links = state[variable], rule.starts[variable + np.uint64(1)]
        others[one] = propose(label, rule.counts[variable], uniforms[one])
        changes[one] = _own_energy(rule, variable, others[one], state, links)
        changes[one] -= _own_energy(rule, variable, label, state, links)
    accepted = to_bits(load(uniforms, BATCH, BATCH) < exp2(load(changes, 0, BATCH) * -coldness))
    accepted &= to_bits(load(changes, 0, BATCH) < np.inf) & np.uint64((1 << count) - 1)
    while accepted:
        state[first + lowest_bit(accepted)] = others[lowest_bit(accepted)]
        accepted &= accepted - np.uint64(1)


@inline
def _measure(rule: ManyLabelRule, first: int, last: int, state: np.ndarray, tally: np.ndarray) -> None:
    energy = 0.0
    for variable in range(np.uint64(first), np.uint64(last)):
        energy += _own_energy(rule, variable, state[variable], state, rule.earlier[variable])
    tally[ENERGY] += energy
    gauge(rule.gauges, first, last, state, tally)


@updates(ManyLabelRule)
def _update(
    rule: ManyLabelRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    uniforms = stack_array(_UNIFORMS, np.float64)
    stream = open_stream(saved)
    batches = rule.batches
    coldness = rule.coldness[chain, 0]
    limit = 1e30 if rule.quick.costs.itemsize == 4 else 1e300
    quick_coldness = min(max(coldness * rule.unit, 1 / limit), limit)
    measured = batches[first]
    for batch in range(first, last):
        begin, end = batches[batch], batches[batch + 1]
        for part in range(0, _UNIFORMS, WORDS):
            eight, stream = random_uniforms(stream)
            store(uniforms, part, eight)
        if rule.metropolis:
            _metropolis(rule, (begin, end - begin), state, coldness, uniforms)
        else:
            _heat_bath(rule, (begin, end - begin), state, quick_coldness, uniforms, scratch)
        # One batch behind, by when its exact costs have come from memory.
        until = end if batch == last - 1 else begin
        _measure(rule, measured, until, state, tally)
        measured = until
    close_stream(saved, stream)
