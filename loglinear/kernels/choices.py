"""Choosing one variable's next label from the energies of all its labels."""

import numpy as np

from .compiling import inline
from .elementary import boltzmann
from .streams import LAZINESS
from .vectors import WORDS, load, store


@inline
def pick(weights: np.ndarray, count: int, uniform: float) -> int:
    """The label in whose share of `weights[:count]` the uniform falls; never one of weight zero."""
    whole = 0.0
    for label in range(count):
        whole += weights[label]
    running, chosen, threshold = 0.0, 0, uniform * whole
    for label in range(count):
        running += weights[label]
        chosen += (running <= threshold) & (running < whole)
    return chosen


@inline
def heat_bath(energies: np.ndarray, count: int, coldness: float, uniform: float) -> int:
    """A label with chance `2 ** (-energy * coldness)`. Overwrites `energies` up to a multiple of 8."""
    lowest = energies[0]
    for label in range(1, count):
        lowest = min(lowest, energies[label])
    for first in range(0, count, WORDS):
        excess = (load(energies, first, WORDS) - lowest) * coldness
        store(energies, first, boltzmann(excess))
    return pick(energies, count, uniform)


@inline
def propose(label: int, count: int, uniform: float) -> int:
    """Any other label, or with chance `LAZINESS` the same."""
    step = int(uniform * (count - 1) / (1 - LAZINESS)) + 1
    return label + step - count * (label + step >= count) if step < count else label


@inline
def accepts(change: float, coldness: float, uniform: float) -> bool:
    """The rule of Metropolis, Rosenbluth, Rosenbluth, Teller and Teller (1953)."""
    return uniform < np.exp2(-change * coldness)
