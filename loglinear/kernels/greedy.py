"""A quick labelling that spreads outwards, each variable taking its best label given those before it."""

import numpy as np

from .choices import pick
from .compiling import inline, kernel
from .factors import Factors, add_factor

_UNSEEN, _QUEUED, _DONE = 0, 1, 2


@inline
def _visit(
    factors: Factors,
    variable: int,
    state: np.ndarray,
    marks: np.ndarray,
    queue: np.ndarray,
    queued: int,
    energies: np.ndarray,
) -> int:
    """Sum the factors that are settled but for `variable`, and queue its neighbours."""
    for label in range(factors.counts[variable]):
        energies[label] = 0.0
    marks[variable] = _DONE
    for factor in factors.links[factors.link_starts[variable] : factors.link_starts[variable + 1]]:
        settled = True
        for member in factors.members[factors.scope_starts[factor] : factors.scope_starts[factor + 1]]:
            settled &= marks[member] == _DONE
            if marks[member] == _UNSEEN:
                marks[member], queue[queued] = _QUEUED, member
                queued += 1
        if settled:
            add_factor(factors, factor, variable, state, energies)
    return queued


@kernel
def label_greedily(
    factors: Factors,
    uniforms: np.ndarray,
    scatter: np.ndarray,
    states: np.ndarray,
    marks: np.ndarray,
    queue: np.ndarray,
    energies: np.ndarray,
) -> None:
    """Fill `states` (chain, variable) breadth first. `uniforms`, of the same shape, break ties.

    For chains marked in `scatter`, every allowed label counts as a tie.
    """
    for chain in range(len(states)):
        state, visited, queued = states[chain], 0, 0
        for variable in range(len(state)):
            marks[variable] = _UNSEEN if factors.clamped[variable] < 0 else _DONE
            state[variable] = max(factors.clamped[variable], 0)
        for root in range(len(state)):
            if marks[root] == _UNSEEN:
                queue[queued] = root
                queued += 1
            while visited < queued:
                variable, visited = queue[visited], visited + 1
                queued = _visit(factors, variable, state, marks, queue, queued, energies)
                count, lowest = factors.counts[variable], np.inf
                for label in range(count):
                    lowest = min(lowest, energies[label])
                for label in range(count):
                    energies[label] = energies[label] == lowest or (
                        scatter[chain] and energies[label] < np.inf
                    )
                state[variable] = pick(energies, count, uniforms[chain, variable])
