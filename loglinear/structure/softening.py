"""Hard constraints as penalties, so that a chain can pass through forbidden states."""

from dataclasses import replace

import numpy as np

from .lowered import Lowered
from .potentials import scope_tables
from .scales import energy_scales
from .terms import ONE, Matches, Tables, Term


def softened(lowered: Lowered, temperature: float, strictness: float = 1.0) -> Lowered:
    """A model for T = 1 that gives allowed states the same weights, and forbids only single labels."""
    coldness = 1 / min(temperature, 1e300)
    constraints = sum(len(each.scopes) for each in lowered.potentials if each.may_forbid)
    penalty = strictness * (2 * energy_scales(lowered).strongest * coldness + np.log(constraints + 1) + 4)
    potentials = []
    for potential in lowered.potentials:
        if potential.scopes.arity > 1 and potential.may_forbid:
            potentials.append(_soften(lowered, potential, coldness, penalty))
        else:
            potentials.append(replace(potential, multiplier=potential.multiplier * coldness))
    return Lowered(potentials, lowered.labels, lowered.clamped)


def _soften(lowered: Lowered, potential: Term, coldness: float, penalty: float) -> Term:
    if isinstance(potential.values, Matches):
        weights = potential.multiplier
        return replace(potential, multiplier=np.where(weights == np.inf, penalty, weights * coldness))
    tables = scope_tables(potential, lowered.labels) * coldness
    worst = tables.max(axis=tuple(range(1, tables.ndim)), where=tables < np.inf, initial=0, keepdims=True)
    bank = np.where(tables == np.inf, worst + penalty, tables)
    return replace(potential, values=Tables(bank, np.arange(len(bank))), multiplier=ONE)
