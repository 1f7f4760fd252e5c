"""The natural size of each weight, so that no result depends on the units of a feature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..domains import Labels
from ..structure.terms import Matches, Targets, Term, widest
from .examples import Example
from .gaps import Gaps

_RAREST = 1e-3  # The least chance that is assumed for an indicator.


@dataclass(frozen=True)
class Units:
    """Arrays with one entry per weight.

    `curvature` and `reach` start as those for uniform labels, and are 1 for a feature that never varies.
    The gaps include the scale of the feature, and are +inf if it is constant on each scope.
    """

    curvature: np.ndarray  # The feature's variance, summed over the data: about the objective's curvature
    reach: np.ndarray  # The change of weight that moves the energy of one scope by about 1
    min_gap: np.ndarray  # Over the weight's scopes
    median_gap: np.ndarray

    def rescale(self, reach: np.ndarray) -> Units:
        """The same units with another `reach`, and the curvature that it implies."""
        return replace(self, curvature=self.curvature * (self.reach / reach) ** 2, reach=reach)


def natural_units(examples: Sequence[Example], gaps: Sequence[Sequence[Gaps]]) -> Units:
    """`gaps` has an entry for each term of each example."""
    count = len(examples[0].model.weights)
    sums, scopes = np.zeros((2, count))
    for example in examples:
        for term in example.model.lowered_features.terms:
            variances = _variances(term, example.model.lowered.labels) * term.multiplier**2
            slots, variances = (np.broadcast_to(each, len(term.scopes)) for each in (term.slots, variances))
            sums += len(example.states) * np.bincount(slots, variances, count)
            scopes += len(example.states) * np.bincount(slots, variances > 0, count)
    curvature = np.where(sums > 0, sums, 1)
    return Units(curvature, np.sqrt(np.maximum(scopes, 1) / curvature), *_summarize_gaps(examples, gaps))


def _summarize_gaps(
    examples: Sequence[Example], gaps: Sequence[Sequence[Gaps]]
) -> tuple[np.ndarray, np.ndarray]:
    """Per weight: the smallest gap, and the smallest median over the scopes of one example."""
    min_gap = np.full(len(examples[0].model.weights), np.inf)
    median_gap = min_gap.copy()
    for example, example_gaps in zip(examples, gaps, strict=True):
        for term, term_gaps in zip(example.model.lowered_features.terms, example_gaps, strict=True):
            sizes = np.where(term.multiplier == 0, np.inf, np.abs(term.multiplier)) * term_gaps.sizes
            if len(term.slots) > 1:
                min_gap[term.slots] = np.minimum(min_gap[term.slots], sizes)
                median_gap[term.slots] = min_gap[term.slots]
            elif (finite_sizes := sizes[sizes < np.inf]).size:
                min_gap[term.slots] = np.minimum(min_gap[term.slots], finite_sizes.min())
                median_gap[term.slots] = np.minimum(median_gap[term.slots], np.median(finite_sizes))
    return min_gap, median_gap


def _variances(term: Term, labels: Labels) -> np.ndarray:
    """Per scope."""
    values = term.values
    if isinstance(values, Matches):
        return np.array([max(1 / math.prod(widest(term.scopes, labels)), _RAREST)])
    if isinstance(values, Targets):
        return values.distance.of(values.labels - np.median(values.target)).var(keepdims=True)
    bank = values.bank.reshape(len(values.bank), -1)
    return (np.where(bank < np.inf, bank, 0) if term.may_forbid else bank).var(axis=1)[values.which]
