"""Any model as a flat list of factors, and the energies of one variable's labels."""

from typing import NamedTuple

import numpy as np

from .compiling import inline
from .energy import DISTANCE, MATCH, distance, times


class Factors(NamedTuple):
    counts: np.ndarray  # (variable,): its number of labels
    clamped: np.ndarray  # (variable,): its label, or -1 if it is free
    link_starts: np.ndarray  # (variable + 1,)
    links: np.ndarray  # The factors of each variable in turn; a clamped one lists only those it closes
    closes: np.ndarray  # (link,): whether the variable is the factor's last to be updated in a sweep
    scope_starts: np.ndarray  # (factor + 1,)
    members: np.ndarray  # The variables of each factor in turn
    strides: np.ndarray  # Their strides in its table; for MATCH, the labels to match
    forms: np.ndarray  # (factor,)
    hard: np.ndarray  # (factor,): whether it may forbid a state
    offsets: np.ndarray  # (factor,): where its table, or its power, cap and labels, begin in `entries`
    weights: np.ndarray  # (factor,)
    targets: np.ndarray  # (factor,), for DISTANCE
    entries: np.ndarray


@inline
def add_factor(factors: Factors, factor: int, variable: int, state: np.ndarray, energies: np.ndarray) -> None:
    """Add to `energies` what a factor costs for each label of `variable`, the rest being `state`."""
    count, entries = factors.counts[variable], factors.entries
    form = factors.forms[factor]
    weight = factors.weights[factor]
    entry = factors.offsets[factor]
    places = range(factors.scope_starts[factor], factors.scope_starts[factor + 1])
    if form == DISTANCE:
        for label in range(count):
            difference = entries[entry + 2 + label] - factors.targets[factor]
            energies[label] += times(weight, distance(difference, entries[entry], entries[entry + 1]))
    elif form == MATCH:
        wanted = -1
        for place in places:
            member, label = factors.members[place], int(factors.strides[place])
            if member == variable and (wanted < 0 or wanted == label):
                wanted = label
            elif member == variable or state[member] != label:
                return
        energies[wanted] += weight
    else:
        stride = 0  # Of `variable`, which may stand in the scope more than once.
        for place in places:
            member, step = factors.members[place], int(factors.strides[place])
            stride += step * (member == variable)
            entry += step * state[member]
        entry -= stride * state[variable]
        for label in range(count):
            energies[label] += times(weight, entries[np.uint64(entry + stride * label)])
