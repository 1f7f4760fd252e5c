"""Iterated conditional modes: Besag, "On the statistical analysis of dirty pictures" (1986)."""

import numpy as np

from .atomics import atomic_read
from .compiling import kernel
from .factors import Factors, add_factor

_ROUNDING = 1e-13


@kernel
def descend(
    factors: Factors, state: np.ndarray, is_stale: np.ndarray, energies: np.ndarray, stop: np.ndarray
) -> int:
    """Give each variable its best label, if a neighbour has changed since its turn. Returns the changes."""
    changes = 0
    for variable in range(len(state)):
        if not is_stale[variable] or factors.clamped[variable] >= 0 or atomic_read(stop, 0):
            continue
        links = factors.links[factors.link_starts[variable] : factors.link_starts[variable + 1]]
        energies[: factors.counts[variable]], best = 0.0, state[variable]
        for factor in links:
            add_factor(factors, factor, variable, state, energies)
        for label in range(np.int64(factors.counts[variable])):
            best = label if energies[label] + _ROUNDING * abs(energies[label]) < energies[best] else best
        if best != state[variable]:
            state[variable], changes = best, changes + 1
            for factor in links:
                for member in factors.members[
                    factors.scope_starts[factor] : factors.scope_starts[factor + 1]
                ]:
                    is_stale[member] = True
        is_stale[variable] = False
    return changes
