"""What the kernels for many labels measure besides the energy."""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel

ENERGY, MAGNETIZATION, ORDER, COUNTS = range(4)  # The measures. Label counts follow for Potts order.


class Gauges(NamedTuple):
    values: np.ndarray  # (label set, label): what a label adds to the magnetization
    sets: np.ndarray  # (variable,)
    signs: np.ndarray  # (variable,): its sign in the order parameter
    counts_labels: bool


@inline
def gauge(gauges: Gauges, first: int, last: int, state: np.ndarray, tally: np.ndarray) -> None:
    """Measure the variables from `first` to `last`."""
    magnetization = order = 0.0
    for variable in range(np.uint64(first), np.uint64(last)):
        value = gauges.values[gauges.sets[variable], state[variable]]
        magnetization += value
        order += value * gauges.signs[variable]
        if gauges.counts_labels:
            tally[np.uint64(COUNTS + state[variable])] += 1
    tally[MAGNETIZATION] += magnetization
    tally[ORDER] += order


@inline
def gauge_many(gauges: Gauges, label: int, count: int, flipped: int, tally: np.ndarray) -> None:
    """`count` variables of one label set have this label, and `flipped` of them a negative sign."""
    tally[MAGNETIZATION] += gauges.values[0, label] * count
    tally[ORDER] += gauges.values[0, label] * (count - 2 * flipped)
    if gauges.counts_labels:
        tally[COUNTS + label] += count


@kernel
def gauge_states(gauges: Gauges, states: np.ndarray, tallies: np.ndarray) -> None:
    for number, state in enumerate(states):
        gauge(gauges, 0, len(state), state, tallies[number])
