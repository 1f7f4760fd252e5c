"""Detecting features that are nearly, but not exactly, linearly dependent.

With labels `c + a` for a large `c`, the feature `product` is `c` times a sum of `value` features plus a
small interaction. The objective then has a condition number of about `c²` in any units of single weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..sampling.starts import random_start
from ..structure.terms import Matches, Tables, Term
from .examples import Example
from .rules import Rules

HESSIAN_STEP = 0.1  # For finite differences in a whitening basis, whose unit is about one standard error.

# Singular values are those of the features' values, with each feature scaled to norm 1.
_MAX_SINGULAR_VALUE = 1e-2
_MIN_SINGULAR_VALUE = 1e-12  # Below it, a dependence is exact up to rounding.
_MAX_WEIGHT_COUNT = 4000  # The decomposition takes cubic time.
_MAX_SMALL_INTEGER = 8
_ROWS_PER_WEIGHT = 1.5
_MIN_EXTRA_ROWS = 6
_MAX_EXTRA_ROWS = 256
_EXTRA_LABEL_BUDGET = 2**14  # Extra rows times variables.
_MIN_RELATIVE_LOADING = 0.1


@dataclass(frozen=True)
class Collinearity:
    root: np.ndarray  # Square; `root.T @ root` estimates the Hessian of the free weights, with L2 penalties.
    indices: np.ndarray  # Of the weights in the strongest dependence.


def find_collinearity(examples: Sequence[Example], rules: Rules) -> Collinearity | None:
    """None if the free features are well conditioned, apart from exact dependences."""
    weight_count = int(rules.free.sum())
    terms = (term for example in examples for term in example.model.lowered_features.terms)
    if not 1 < weight_count <= _MAX_WEIGHT_COUNT or all(
        _has_small_integer_values(term) for term in terms if rules.free[term.slots].any()
    ):
        return None
    variable_count = sum(example.model.domain.size for example in examples)
    extra_count = np.clip(_EXTRA_LABEL_BUDGET // variable_count, _MIN_EXTRA_ROWS, _MAX_EXTRA_ROWS)
    row_count = math.ceil((_ROWS_PER_WEIGHT * weight_count + extra_count) / len(examples))
    rng = np.random.default_rng(0)  # The result is a property of the model, whatever the seed of the fit.
    root = np.concatenate([_sample_contrasts(example, row_count, rng)[:, rules.free] for example in examples])
    normalized = root / compute_column_norms(root)
    if _is_well_conditioned(normalized):
        return None
    _, singular_values, directions = np.linalg.svd(normalized, full_matrices=False)
    rank = np.count_nonzero(singular_values > _MIN_SINGULAR_VALUE)
    if not rank or singular_values[rank - 1] > _MAX_SINGULAR_VALUE:
        return None
    loadings = np.abs(directions[rank - 1])
    indices = np.flatnonzero(rules.free)[loadings > _MIN_RELATIVE_LOADING * loadings.max()]
    penalized_root = np.concatenate([root, np.diag(np.sqrt(2 * rules.l2[rules.free]))])
    return Collinearity(np.linalg.qr(penalized_root, mode="r"), indices)


def compute_whitening_basis(root: np.ndarray) -> np.ndarray:
    """A square matrix `B` such that `root @ B` has orthonormal columns, except for exact dependences."""
    norms = compute_column_norms(root)
    _, singular_values, directions = np.linalg.svd(root / norms, full_matrices=False)
    scales = np.where(singular_values > _MIN_SINGULAR_VALUE, singular_values, 1)
    return directions.T / scales / norms[:, None]


def count_exact_dependences(root: np.ndarray) -> int:
    singular_values = np.linalg.svdvals(root / compute_column_norms(root))
    return int(np.count_nonzero(singular_values <= _MIN_SINGULAR_VALUE))


def compute_column_norms(root: np.ndarray) -> np.ndarray:
    """1 for a column of zeros."""
    norms = np.linalg.norm(root, axis=0)
    return np.where(norms > 0, norms, 1)


def _is_well_conditioned(normalized: np.ndarray) -> bool:
    """Whether all singular values exceed the limit. It is many times faster than computing them."""
    try:
        np.linalg.cholesky(normalized.T @ normalized - _MAX_SINGULAR_VALUE**2 * np.eye(normalized.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _has_small_integer_values(term: Term) -> bool:
    """Dependences among such features are either exact or mild."""
    if isinstance(term.values, Tables):
        arrays = [term.multiplier, term.values.bank[term.values.bank < np.inf]]
    elif isinstance(term.values, Matches):
        arrays = [term.multiplier]
    else:
        return False
    return all(
        np.abs(array).max(initial=0) <= _MAX_SMALL_INTEGER and np.array_equal(array, array.round())
        for array in arrays
    )


def _sample_contrasts(example: Example, row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Centered features of `row_count + 1` feasible states, scaled to the variance of the data's sum."""
    lowered = example.model.lowered
    if lowered.is_entangled:  # Finding random feasible states may be intractable.
        states = rng.choice(example.states, row_count + 1)
    else:
        states = random_start(lowered, row_count + 1, rng)
    values = example.model.lowered_features.of_indices(states)
    values -= values[0]  # Unlike the mean, this leaves exactly 0 for a constant feature.
    return (values - values.mean(axis=0)) * math.sqrt(len(example.states) / row_count)
