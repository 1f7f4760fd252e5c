"""Separating energies of very different magnitudes, so that rounding does not erase the small ones.

A constant is removed by subtracting each table's minimum. A term that outweighs all smaller ones together is
scaled down until it just does, like the smallest valid big-M of an integer program.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..domains import Labels
from .evaluation import Evaluator
from .potentials import weigh
from .terms import ONE, Matches, Tables, Targets, Term

MAX_SCALE_RATIO = 2.0**20  # Up to this magnitude over the typical step, a model is solved as it is.
_MAX_UNSPLIT_RATIO = 2.0**10  # The same for one term of a model that exceeds `MAX_SCALE_RATIO`.
_CLUSTER_RATIO = 2.0**-16  # Entries closer than this fraction of a table's largest gap share a magnitude.
_BIG_M_MARGIN = 2.0  # The smallest scaled-down step, over the total range of the smaller terms.
_MAX_BIG_M_RATIO = 2.0**8  # The largest scaled-down step, over the smallest.
_SAMPLE_SIZE = 256  # Scopes per term from which the typical step is estimated.
# A term's typical step is a high quantile, since weights such as an image's contrast trail off to 0. If a
# fair fraction of its steps lies far below the rest, it is that quantile of those.
_STEP_QUANTILE = 0.75
_MIN_SMALL_FRACTION = 0.125
_MIN_SEPARATION = 1e4
_RELATIVE_NOISE = 1e-14
_MAX_TABULATED_ENTRIES = 2**22


class _Part(NamedTuple):
    """A summand of a term. The arrays have an entry per scope, or one for all."""

    term: Term
    steps: np.ndarray  # The smallest nonzero energy above the minimum, or 0 if the part is never scaled
    ranges: np.ndarray  # The largest


def estimate_step(terms: Sequence[Term]) -> float:
    """A typical gap between a scope's two lowest energies, in the finest term; 0 if all are constant."""
    quantiles = []
    for term in terms:
        indices = np.arange(0, len(term.scopes), 1 + len(term.scopes) // _SAMPLE_SIZE)
        weights = np.abs(term.multiplier[indices % len(term.multiplier)])
        steps = np.where(np.isfinite(weights), weights, 0)
        if isinstance(term.values, Tables):
            rows, inverse = np.unique(
                term.values.which[indices % len(term.values.which)], return_inverse=True
            )
            steps = steps * _measure_tables(term.values.bank[rows])[0][inverse]
        if len(steps := np.sort(steps[steps > 0])):
            counts = np.flatnonzero(steps[1:] / _MIN_SEPARATION > steps[:-1]) + 1
            counts = counts[counts >= _MIN_SMALL_FRACTION * len(steps)]
            steps = steps[: counts[0]] if len(counts) else steps
            quantiles.append(float(steps[int(_STEP_QUANTILE * len(steps))]))
    return min(quantiles, default=0.0)


def compute_magnitude(term: Term) -> float:
    """An upper bound on the absolute value of the finite energies of any one scope."""
    weight = _find_max_finite_abs(term.multiplier)
    if isinstance(term.values, Tables):
        return weight * _find_max_finite_abs(term.values.bank)
    if isinstance(term.values, Targets):
        span = _find_max_finite_abs(term.values.target) + _find_max_finite_abs(term.values.labels)
        return weight * float(term.values.distance.of(np.array(span)))
    return weight


class EnergyLevels:
    """A model's energy, less a constant, as small parts plus large parts that each outweigh all of those.

    Args:
        terms: With their weights applied, and not merged: a sum may already have lost its small summand.
    """

    def __init__(self, terms: Sequence[Term], labels: Labels) -> None:
        self.step = estimate_step(terms)
        self._labels = labels
        self._parts = [part for term in terms for part in _split_term(term, labels, self.step)]
        self._gap = _find_gap(self._parts, MAX_SCALE_RATIO * self.step)

    def build_shifted(self) -> list[Term]:
        """Potentials whose sum differs from the energy by a constant."""
        return weigh([part.term for part in self._parts], ONE, self._labels)

    def build_compressed(self) -> list[Term]:
        """The same with the large parts scaled down.

        A state that minimizes these and has every large part at its minimum also minimizes the energy.
        """
        return weigh([self._gap.compress_part(part) for part in self._parts], ONE, self._labels)

    def find_penalized_variables(self, state: np.ndarray) -> np.ndarray:
        """The positions of the variables in scopes whose large part is not at its minimum in `state`."""
        positions = [np.empty(0, np.int64)]
        for part, energies in zip(self._parts, self._evaluate_scopes(state), strict=True):
            is_large = part.steps >= self._gap.min_large_step
            is_penalized = is_large & (energies != np.minimum(part.term.multiplier, 0))
            if is_penalized.any():
                positions.append(part.term.scopes.positions[is_penalized].ravel())
        return np.concatenate(positions)

    def subtract_energies(self, state: np.ndarray, other: np.ndarray) -> float:
        """`E(state) - E(other)` for two feasible states, summed exactly."""
        summands = [*self._evaluate_scopes(state), *(-energies for energies in self._evaluate_scopes(other))]
        return math.fsum(np.concatenate([np.empty(0), *summands]))

    def _evaluate_scopes(self, state: np.ndarray) -> list[np.ndarray]:
        return [evaluator.of_indices(state[None])[0] for evaluator in self._evaluators]

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        return [
            Evaluator([replace(term, slots=np.arange(len(term.scopes)))], self._labels, len(term.scopes))
            for term, _, _ in self._parts
        ]


@dataclass(frozen=True)
class _Gap:
    min_large_step: float  # Infinite if no part is large
    big_m: float  # What that step is scaled down to

    def compress_part(self, part: _Part) -> Term:
        is_large = part.steps >= self.min_large_step
        if not is_large.any():
            return part.term
        divisors = np.maximum(self.min_large_step, part.steps / _MAX_BIG_M_RATIO) / self.big_m
        return replace(part.term, multiplier=part.term.multiplier / np.where(is_large, divisors, 1))


def _find_gap(parts: list[_Part], min_step: float) -> _Gap:
    """The smallest step above `min_step` that outweighs all the parts with smaller steps together."""
    steps = np.concatenate([np.empty(0), *(part.steps for part in parts)])
    totals = [part.ranges * (len(part.term.scopes) // len(part.ranges)) for part in parts]
    order = np.argsort(steps)
    steps = steps[order][1:]
    with np.errstate(over="ignore"):
        big_ms = _BIG_M_MARGIN * np.cumsum(np.concatenate([np.empty(0), *totals])[order])[:-1]
    candidates = np.flatnonzero((steps > min_step) & (steps > big_ms) & (big_ms > 0))
    if not len(candidates):
        return _Gap(math.inf, math.inf)
    return _Gap(float(steps[candidates[0]]), float(big_ms[candidates[0]]))


def _split_term(term: Term, labels: Labels, step: float) -> Iterator[_Part]:
    """Parts that sum to `term` less a constant. Within one scope of a part, all gaps share a magnitude."""
    if (magnitude := compute_magnitude(term)) <= _MAX_UNSPLIT_RATIO * step:
        yield _Part(term, np.zeros(1), np.array([2 * magnitude]))
        return
    is_infinite = np.isinf(term.multiplier)
    if term.may_forbid:  # A weight of 0 keeps only the infinite entries.
        hard_term = replace(term, multiplier=np.where(is_infinite, term.multiplier, 0))
        yield _Part(hard_term, np.zeros(1), np.zeros(1))
    term = replace(term, multiplier=np.where(is_infinite, 0, term.multiplier))
    weights = np.abs(term.multiplier)
    if isinstance(term.values, Matches):
        yield _Part(term, weights, weights)
    elif isinstance(term.values, Targets) and len(term.scopes) * labels.most > _MAX_TABULATED_ENTRIES:
        yield _Part(term, weights, weights * compute_magnitude(replace(term, multiplier=ONE)))
    else:
        tables = _absorb_signs(term.tables(labels), term.multiplier)
        for entries in _split_tables(tables.bank):
            steps, ranges = (values[tables.which] * weights for values in _measure_tables(entries))
            yield _Part(
                replace(term, values=Tables(entries, tables.which), multiplier=weights), steps, ranges
            )


def _absorb_signs(tables: Tables, multiplier: np.ndarray) -> Tables:
    """Tables for the absolute value of `multiplier`. Infinite entries become the table's minimum."""
    axes = tuple(range(1, tables.bank.ndim))
    minima = np.nan_to_num(tables.bank.min(axis=axes, keepdims=True), posinf=0)
    entries = np.where(tables.bank < np.inf, tables.bank, minima)
    if multiplier.min() >= 0:
        return Tables(entries, tables.which)
    if multiplier.max() <= 0:
        return Tables(-entries, tables.which)
    return Tables(
        np.concatenate([entries, -entries]), tables.which + len(entries) * (multiplier < 0).astype(np.int64)
    )


def _split_tables(entries: np.ndarray) -> Iterator[np.ndarray]:
    """Tables with minimum 0 that sum to `entries` less constants, from the largest magnitude down.

    `[1e15, 0.3, 0.1]` gives `[1e15, 0, 0]` and `[0, 0.3, 0.1]`.
    """
    rows = entries.reshape(len(entries), -1)
    while (rows != rows[:, :1]).any():
        order = np.argsort(rows, axis=1)
        ordered = np.take_along_axis(rows, order, axis=1)
        gaps = np.diff(ordered, axis=1, prepend=ordered[:, :1])
        width = _CLUSTER_RATIO * gaps.max(axis=1, keepdims=True)
        cluster_minima = np.maximum.accumulate(np.where(gaps > width, ordered, ordered[:, :1]), axis=1)
        coarse = np.empty_like(rows)
        np.put_along_axis(coarse, order, np.where(np.abs(cluster_minima) > width, cluster_minima, 0), axis=1)
        yield (coarse - coarse.min(axis=1, keepdims=True)).reshape(entries.shape)
        rows = rows - coarse


def _measure_tables(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per table: the smallest step above its minimum that is not rounding noise, and its finite range."""
    rows = entries.reshape(len(entries), -1)
    minima = rows.min(axis=1, keepdims=True)
    excess = np.subtract(rows, minima, out=np.zeros(rows.shape), where=rows < np.inf)
    ranges = excess.max(axis=1)
    noise = np.minimum(_RELATIVE_NOISE * np.abs(minima), ranges[:, None] / MAX_SCALE_RATIO)
    return np.minimum(excess.min(axis=1, where=excess > noise, initial=np.inf), ranges), ranges


def _find_max_finite_abs(values: np.ndarray) -> float:
    largest = float(max(values.max(), -values.min()))
    return largest if largest < math.inf else float(np.abs(values).max(where=np.isfinite(values), initial=0))
