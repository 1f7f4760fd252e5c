"""Weights on which the objective does not depend.

A feature that is constant over the feasible states cancels between the energy and log Z. Its unpenalized
weight is an error, except where such weights are a by-product of an ordinary model:

- indicators, since a table of them has entries that constraints or evidence rule out;
- hard constraints, whose finite entries are constant by design;
- some scopes of a feature, switched off by evidence, constraints or a scale of 0;
- a family with no scopes.
"""

from collections.abc import Sequence

import numpy as np

from ..features.functions import Function, Indicator, Negated
from ..model import Model
from .examples import Example
from .lbfgs import Objective
from .rules import Rules, name_weights
from .units import Units

_MAX_UNLEARNED_ENERGY = 0.01  # Per scope. A larger weight has been moved by a gradient.
_PROBE_ENERGY = 0.1  # Per scope.
_PROBE_COUNT = 2
_MAX_FLAT_GRADIENT = 1e-6  # Nats per unit of a scope's energy.
_ROUNDING_PER_SCOPE = 1e-13
_MAX_FEATURE_VALUES = 2**22


def check_features_vary(examples: Sequence[Example], rules: Rules, units: Units) -> None:
    """Raise ValueError for an unpenalized weight whose function has one value for all labels."""
    is_constant = rules.unpenalised & np.isinf(units.min_gap)
    if not is_constant.any():
        return
    has_scale = np.zeros(len(is_constant), bool)
    for example in examples:
        for term in example.model.lowered_features.terms:
            weight_indices, multipliers = np.broadcast_arrays(term.slots, term.multiplier)
            has_scale[weight_indices[multipliers != 0]] = True
    is_rejected = is_constant & has_scale & ~_find_exempt_weights(examples)
    _reject_weights(examples[0].model, is_rejected, "has the same value for all labels of its variables")


def check_objective_varies(
    objective: Objective,
    examples: Sequence[Example],
    weights: np.ndarray,
    rules: Rules,
    units: Units,
    is_exact: bool,
) -> None:
    """Raise ValueError for a feature none of whose free weights is penalized or affects `objective`.

    Features with the same name count as one. `weights` is the optimum.
    """
    model = examples[0].model
    is_candidate = rules.unpenalised & _find_small_weights(weights, units)
    if not is_candidate.any():
        return
    groups = _group_weights(model)

    def select_whole_groups(mask: np.ndarray) -> np.ndarray:
        return mask & ~np.isin(groups, groups[rules.free & ~mask])

    is_candidate = select_whole_groups(is_candidate & ~_find_exempt_weights(examples))
    is_flat = _find_flat_weights(objective, np.where(rules.free, 0, weights), is_candidate, units)
    is_flat = select_whole_groups(is_flat & ~_find_varying_features(examples, is_flat, units))
    reason = "has the same value in all feasible states"
    if not is_exact:
        reason = "keeps its value under every feasible change of one variable in the data"
    _reject_weights(model, is_flat, reason)


def find_nonlocal_weights(
    objective: Objective, examples: Sequence[Example], weights: np.ndarray, rules: Rules, units: Units
) -> np.ndarray:
    """Indices of weights whose features vary in the data but do not affect the pseudolikelihood.

    Such a feature differs only between modes that high energy barriers separate. `weights` is the optimum.
    """
    if all(len(example.states) == 1 for example in examples):
        return np.empty(0, int)
    is_candidate = rules.free & _find_small_weights(weights, units)
    is_flat = _find_flat_weights(objective, weights, is_candidate, units)
    return np.flatnonzero(_find_varying_features(examples, is_flat, units))


def _reject_weights(model: Model, is_rejected: np.ndarray, reason: str) -> None:
    if is_rejected.any():
        raise ValueError(
            f"cannot learn {name_weights(model, np.flatnonzero(is_rejected))}: the feature {reason}. "
            "Check the labels and the evidence, remove the feature, or list it in fixed="
        )


def _find_small_weights(weights: np.ndarray, units: Units) -> np.ndarray:
    return np.abs(weights) < _MAX_UNLEARNED_ENERGY * units.reach


def _find_flat_weights(
    objective: Objective, weights: np.ndarray, is_candidate: np.ndarray, units: Units
) -> np.ndarray:
    """A mask of the candidates whose gradient vanishes at random points near `weights`."""
    rng = np.random.default_rng(0)  # The result is a property of the model, whatever the seed of the fit.
    scope_counts = units.curvature * units.reach**2
    threshold = _MAX_FLAT_GRADIENT + _ROUNDING_PER_SCOPE * scope_counts
    gradient_scale = np.maximum(units.reach, 1 / units.median_gap)
    is_flat = is_candidate.copy()
    for _ in range(_PROBE_COUNT):
        if is_flat.any():
            steps = _PROBE_ENERGY * units.reach * rng.uniform(-1, 1, len(weights))
            gradient = objective(weights + np.where(is_flat, steps, 0))[1]
            is_flat &= np.abs(gradient) * gradient_scale < threshold
    return is_flat


def _find_varying_features(examples: Sequence[Example], is_candidate: np.ndarray, units: Units) -> np.ndarray:
    """A mask of the candidates whose feature differs between two states of one example."""
    is_varying = np.zeros(len(is_candidate), bool)
    chunk_size = max(1, _MAX_FEATURE_VALUES // len(is_candidate))
    for example in examples if is_candidate.any() else ():
        features = example.model.lowered_features
        reference = features.of_indices(example.states[:1])
        for start in range(1, len(example.states), chunk_size):
            values = features.of_indices(example.states[start : start + chunk_size])
            is_varying |= (np.abs(values - reference) * units.reach > _MAX_FLAT_GRADIENT).any(axis=0)
    return is_varying & is_candidate


def _find_exempt_weights(examples: Sequence[Example]) -> np.ndarray:
    """A mask of the weights of indicators, hard constraints and families with no scopes."""
    features = examples[0].model.features
    is_exempt = np.repeat(
        [_is_indicator(feature.function) or not feature.count for feature in features],
        [np.size(feature.weight) for feature in features],
    )
    for example in examples:
        for term in example.model.lowered_features.terms:
            if term.may_forbid:
                tables = term.tables(example.model.lowered.labels)
                has_infinity = np.isinf(tables.bank).reshape(len(tables.bank), -1).any(axis=1)
                weight_indices, forbids = np.broadcast_arrays(term.slots, has_infinity[tables.which])
                is_exempt[weight_indices[forbids]] = True
    return is_exempt


def _is_indicator(function: Function) -> bool:
    if isinstance(function, Negated):
        return _is_indicator(function.function)
    return isinstance(function, Indicator)


def _group_weights(model: Model) -> np.ndarray:
    """Per weight: the index of the first feature with the same name, or of its own if that has none."""
    first_indices: dict[str | int, int] = {}
    groups = [
        first_indices.setdefault(feature.name or index, index) for index, feature in enumerate(model.features)
    ]
    return np.repeat(groups, [np.size(feature.weight) for feature in model.features])
