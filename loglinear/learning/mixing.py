"""Detecting chains that stay in different modes, from the feature values that they visit.

Modes that differ in no free feature, such as the two phases of a ferromagnet without a field, do not bias
the gradient and are not reported.
"""

from dataclasses import replace

import numpy as np

from ..structure.evaluation import Evaluator
from .examples import Example

MIN_ENERGY_SPREAD = 1e-9  # Below it, the variation of a feature is rounding error.

_MAX_BETWEEN_FRACTION = 0.5  # Of the variance of a feature or a scope.
_MAX_SQUARED_OFFSET = 2.5  # Of one chain's mean, in variances.
_MAX_SQUARED_BIAS = 0.25  # In squared standard errors of the data's mean.


def find_unmixed_features(
    example: Example, draws: np.ndarray, free: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """A mask of the free weights whose features depend on the initial state of the chain.

    `draws` holds label indices of `example.model`, shape (step, chain, variable).
    """
    means, chain_variances = _compute_chain_moments(example.model.lowered_features, draws)
    squared_offsets = (means - means.mean(axis=0)) ** 2
    between_variances = squared_offsets.mean(axis=0)
    variances = between_variances + chain_variances.mean(axis=0)
    is_unmixed = between_variances > _MAX_BETWEEN_FRACTION * variances

    # One chain in another mode hardly changes the pooled variance, but that mode may be the dominant one.
    is_unmixed |= (squared_offsets > _MAX_SQUARED_OFFSET * np.maximum(chain_variances, variances)).any(axis=0)

    # A few frozen scopes are hidden in the variance of a sum, but bias a fit to many states.
    state_count = len(example.states)
    if state_count * _MAX_BETWEEN_FRACTION > 1:
        is_unmixed |= (
            state_count * _sum_frozen_variances(example, draws, free) > _MAX_SQUARED_BIAS * variances
        )
    return is_unmixed & free & (variances * reach**2 > MIN_ENERGY_SPREAD**2)


def _compute_chain_moments(evaluator: Evaluator, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance along each chain, shape (chain, output of `evaluator`)."""
    first_values = evaluator.of_indices(draws[0])
    sums = np.zeros_like(first_values)
    squares = np.zeros_like(first_values)
    for states in draws[1:]:
        differences = evaluator.of_indices(states) - first_values
        sums += differences
        squares += differences**2
    mean_differences = sums / len(draws)
    return first_values + mean_differences, squares / len(draws) - mean_differences**2


def _sum_frozen_variances(example: Example, draws: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Per weight: the between-chain variance of the scopes that vary more between chains than along them."""
    totals = np.zeros(len(free))
    for term in example.model.lowered_features.terms:
        if not free[term.slots].any():
            continue
        scope_count = len(term.scopes)
        scope_term = replace(term, slots=np.arange(scope_count))
        evaluator = Evaluator([scope_term], example.model.lowered.labels, scope_count)
        means, chain_variances = _compute_chain_moments(evaluator, draws)
        between_variances = means.var(axis=0)
        variances = between_variances + chain_variances.mean(axis=0)
        frozen_variances = np.where(
            between_variances > _MAX_BETWEEN_FRACTION * variances, between_variances, 0
        )
        totals += np.bincount(np.broadcast_to(term.slots, scope_count), frozen_variances, len(free))
    return totals
