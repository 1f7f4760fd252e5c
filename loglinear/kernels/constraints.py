"""Finding an allowed state: backtracking that keeps every constraint arc consistent.

It branches on the variable with the fewest labels left per past failure (Boussemart, Hemery, Lecoutre
and Sais, "Boosting systematic search by weighting constraints", 2004).
"""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel, routine
from .factors import Factors, add_factor

FOUND, IMPOSSIBLE, UNDECIDED = 0, 1, 2
TRAIL, PENDING, CULPRIT, WORK = range(4)  # The entries of `Search.counters`.
_WINDOW = 500  # Variables looked at for each choice.


class Search(NamedTuple):
    allowed: np.ndarray  # (variable, label)
    left: np.ndarray  # (variable,): how many labels are allowed
    failures: np.ndarray  # (variable,)
    trail: np.ndarray  # (removal, 2): the labels removed, so that they can be put back
    choices: np.ndarray  # (depth, 4): variable, label, length of the trail, first open variable
    pending: np.ndarray  # Variables whose neighbours have yet to hear of a removal
    is_pending: np.ndarray
    counters: np.ndarray
    state: np.ndarray  # (variable,), scratch
    energies: np.ndarray  # (2, label), scratch


@inline
def _remove(search: Search, variable: int, label: int) -> None:
    counters = search.counters
    search.allowed[variable, label] = False
    search.left[variable] -= 1
    search.trail[counters[TRAIL], 0], search.trail[counters[TRAIL], 1] = variable, label
    counters[TRAIL] += 1
    if not search.is_pending[variable]:
        search.is_pending[variable], search.pending[counters[PENDING]] = True, variable
        counters[PENDING] += 1


@inline
def _next_allowed(search: Search, variable: int, label: int) -> int:
    """The first allowed label from `label` on, or -1."""
    while label < search.allowed.shape[1] and not search.allowed[variable, label]:
        label += 1
    return label if label < search.allowed.shape[1] else -1


@inline
def _next_combination(search: Search, members: np.ndarray, skipped: int) -> bool:
    """Count through the allowed labels of `members` like an odometer; False once it has gone round."""
    for place in range(len(members)):
        member, repeated = members[place], False
        for earlier in members[:place]:
            repeated |= earlier == member
        if member != skipped and not repeated:
            label = _next_allowed(search, member, search.state[member] + 1)
            if label >= 0:
                search.state[member] = label
                return True
            search.state[member] = _next_allowed(search, member, 0)
    return False


@routine
def _revise(factors: Factors, search: Search, factor: int) -> bool:
    """Remove the labels that the factor cannot allow; False if a variable has none left."""
    members = factors.members[factors.scope_starts[factor] : factors.scope_starts[factor + 1]]
    energies, supported = search.energies[0], search.energies[1]
    for variable in members:
        for member in members:
            search.state[member] = _next_allowed(search, member, 0)
        count, unsupported, more = factors.counts[variable], search.left[variable], True
        for label in range(count):
            supported[label] = energies[label] = 0
        while unsupported and more:
            search.counters[WORK] += np.int64(count) + len(members)
            add_factor(factors, factor, variable, search.state, energies)
            for label in range(count):
                if search.allowed[variable, label] and not supported[label] and energies[label] < np.inf:
                    supported[label], unsupported = 1, unsupported - 1
                energies[label] = 0
            more = _next_combination(search, members, variable)
        for label in range(count):
            if search.allowed[variable, label] and not supported[label]:
                _remove(search, variable, label)
        if not search.left[variable]:
            search.counters[CULPRIT] = variable
            for member in members:
                search.failures[member] += 1
            return False
    return True


@routine
def _propagate(factors: Factors, search: Search) -> bool:
    consistent = True
    while search.counters[PENDING]:
        search.counters[PENDING] -= 1
        variable = search.pending[search.counters[PENDING]]
        search.is_pending[variable] = False
        for factor in factors.links[factors.link_starts[variable] : factors.link_starts[variable + 1]]:
            if consistent and factors.hard[factor]:
                consistent = _revise(factors, search, factor)
    return consistent


@inline
def _undo(search: Search, length: int) -> None:
    for removal in range(length, search.counters[TRAIL]):
        search.allowed[search.trail[removal, 0], search.trail[removal, 1]] = True
        search.left[search.trail[removal, 0]] += 1
    search.counters[TRAIL] = length


@inline
def _most_troubled(search: Search, first: int) -> int:
    best, left, failures = first, search.left, search.failures
    for variable in range(first, min(first + _WINDOW, len(left))):
        if left[variable] > 1 and left[variable] * failures[best] < left[best] * failures[variable]:
            best = variable
    return best


@kernel
def find_allowed(factors: Factors, search: Search, state: np.ndarray, patience: int) -> int:
    """Move `state` to a nearby allowed one, giving up after `patience` dead ends."""
    _undo(search, np.int64(0))
    search.counters[CULPRIT] = -1
    for factor in range(len(factors.hard)):
        if factors.hard[factor] and not _revise(factors, search, np.uint32(factor)):
            return IMPOSSIBLE
    if not _propagate(factors, search):
        return IMPOSSIBLE
    depth = first = 0
    while True:
        while first < len(state) and search.left[first] == 1:
            state[first], first = _next_allowed(search, first, 0), first + 1
        if first == len(state):
            return FOUND
        variable, choice = _most_troubled(search, first), search.choices[depth]
        label = (
            state[variable]
            if search.allowed[variable, state[variable]]
            else _next_allowed(search, variable, 0)
        )
        choice[0], choice[1], choice[2], choice[3] = variable, label, search.counters[TRAIL], first
        depth += 1
        for other in range(factors.counts[variable]):
            if other != label and search.allowed[variable, other]:
                _remove(search, variable, other)
        while not _propagate(factors, search):
            search.counters[CULPRIT], patience = -1, patience - 1
            if depth == 0 or patience == 0:
                return UNDECIDED if depth else IMPOSSIBLE
            depth -= 1
            choice = search.choices[depth]
            _undo(search, choice[2])
            _remove(search, choice[0], choice[1])
            first = choice[3]
