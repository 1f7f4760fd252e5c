"""A model's energy scales, from which temperatures for annealing and tempering are chosen."""

from typing import NamedTuple

import numpy as np

from .lowered import Lowered
from .terms import Matches, Targets, Term


class Scales(NamedTuple):
    """Each term's *strength* is half the range of its finite energies: J for an Ising bond."""

    strongest: float  # The largest sum of strengths at one variable; any hotter, and nothing is stuck
    typical: float  # The root of the sum of squared strengths at an average variable
    finest: float  # Half of a small step in energy


def energy_scales(lowered: Lowered) -> Scales:
    return lowered.keep("scales", lambda: _scales(lowered))


def _scales(lowered: Lowered) -> Scales:
    size = lowered.domain.size
    together = _strengths([each for each in lowered.potentials if each.scopes.arity > 1], size)
    alone = _strengths([each for each in lowered.potentials if each.scopes.arity == 1], size)
    if together is None and alone is not None and lowered.is_entangled:
        return Scales(4 * alone.strongest, 2 * alone.typical, alone.finest / 2)
    if together is None or alone is None:
        return together or alone or Scales(1.0, 1.0, 1.0)
    # Terms on one variable set what is at stake between penalties, but trap a chain only behind constraints.
    finest = float(np.clip(alone.finest / 2, together.finest / 300, together.finest))
    if lowered.is_entangled:
        return Scales(together.strongest + alone.strongest, max(together.typical, alone.typical), finest)
    return together._replace(finest=finest)


def _strengths(potentials: list[Term], size: int) -> Scales | None:
    by_scope = [
        [np.broadcast_to(part, len(each.scopes)) for part in compute_energy_ranges(each)]
        for each in potentials
    ]
    if not (unit := max((ranges.max() for ranges, _ in by_scope), default=0) / 2):
        return None
    sums, squares = np.zeros(size), np.zeros(size)
    for potential, (ranges, _) in zip(potentials, by_scope, strict=True):
        for place in potential.scopes.positions.T:
            sums += np.bincount(place, ranges / 2, size)
            squares += np.bincount(place, (ranges / 2 / unit) ** 2, size)
    steps = np.concatenate([steps[steps > 0] / 2 for _, steps in by_scope])
    typical = unit * np.median(np.sqrt(squares[squares > 0]))
    return Scales(float(sums.max()), float(typical), float(np.quantile(steps, 0.25)))


def compute_energy_ranges(potential: Term) -> tuple[np.ndarray, np.ndarray]:
    """Per scope: the range of its finite energies, and the step from the lowest to the next."""
    weights = np.abs(np.where(np.isfinite(potential.multiplier), potential.multiplier, 0))
    if isinstance(potential.values, Matches | Targets):
        return weights, weights
    bank = potential.values.bank.reshape(len(potential.values.bank), -1)
    with np.errstate(invalid="ignore"):
        excess = np.nan_to_num(bank - bank.min(axis=1, keepdims=True), nan=0, posinf=0)
    ranges = excess.max(axis=1)
    steps = np.minimum(excess.min(axis=1, where=excess > 1e-9 * ranges[:, None], initial=np.inf), ranges)
    return ranges[potential.values.which] * weights, steps[potential.values.which] * weights
