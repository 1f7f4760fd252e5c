"""Heat-bath and Metropolis updates for any model, one variable at a time."""

from typing import NamedTuple

import numpy as np

from .choices import accepts, heat_bath, propose
from .factors import Factors, add_factor
from .gauges import ENERGY, Gauges, gauge
from .streams import close_stream, open_stream, random_uniforms
from .sweeps import updates
from .vectors import WORDS, full, stack_array, store


class FactorRule(NamedTuple):
    factors: Factors
    gauges: Gauges
    order: np.ndarray  # The variables, by colour
    metropolis: bool
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@updates(FactorRule)
def _update(
    rule: FactorRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    factors, coldness = rule.factors, rule.coldness[chain, 0]
    # Factors that this variable closes are kept apart: over a sweep, they add up to the energy.
    energies, closed = scratch[: len(scratch) // 2], scratch[len(scratch) // 2 :]
    uniforms, stream = stack_array(WORDS, np.float64), open_stream(saved)
    for item in range(first, last):
        variable, lane = rule.order[item], 2 * (item - first) % WORDS
        count = factors.counts[variable]
        if lane == 0:
            eight, stream = random_uniforms(stream)
            store(uniforms, 0, eight)
        for link in range(factors.link_starts[variable], factors.link_starts[variable + 1]):
            add_factor(
                factors, factors.links[link], variable, state, closed if factors.closes[link] else energies
            )
        for label in range(count):
            energies[label] += closed[label]
        if factors.clamped[variable] < 0 and rule.metropolis:
            other = propose(state[variable], count, uniforms[lane])
            if accepts(energies[other] - energies[state[variable]], coldness, uniforms[lane + 1]):
                state[variable] = other
        elif factors.clamped[variable] < 0:
            state[variable] = heat_bath(energies, count, coldness, uniforms[lane])
        tally[ENERGY] += closed[state[variable]]
        gauge(rule.gauges, variable, variable + 1, state, tally)
        for label in range(0, count, WORDS):
            store(energies, label, full(WORDS, 0.0))
            store(closed, label, full(WORDS, 0.0))
    close_stream(saved, stream)
