"""`fit` on badly scaled features, against SciPy on the enumerated objective of a well-scaled equivalent."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import loglinear as ll
from loglinear.features import costs, distance_to, energy_table, equal, linear, value

METHODS = ["exact", "pseudolikelihood", "pcd"]
STATES = np.array(list(itertools.product(range(3), repeat=2)))
# Data counts of (a, b). Label 2 of a is never observed.
COUNTS_FAVORING_ZERO = np.array([[50, 30, 10], [10, 30, 20], [0, 0, 0]])
COUNTS_FAVORING_ONE = COUNTS_FAVORING_ZERO[[1, 0, 2]]


def expand_counts(counts):
    return np.repeat(STATES, counts.ravel(), axis=0)


def build_model(first_feature):
    return ll.Model(range(2), 3, [first_feature, ll.Feature([1], value), ll.Feature([0, 1], equal)])


def compute_reference(method, counts, first_values, l2=0.0, lower_bound=None):
    """The optimum of `build_model`, with label 2 of variable 0 forbidden if `first_values` omits it."""
    first, second = np.indices((len(first_values), 3))
    features = np.stack([np.array(first_values)[first], second, first == second], axis=-1)
    axes = [0, 1] if method == "pseudolikelihood" else [(0, 1)]

    def compute_loss(weights):
        energies = features @ weights
        losses = sum(energies + logsumexp(-energies, axis=axis, keepdims=True) for axis in axes)
        return np.sum(counts[: len(first_values)] * losses) + l2 * weights @ weights

    bounds = [(lower_bound, None), (None, None), (None, None)]
    return minimize(compute_loss, np.zeros(3), bounds=bounds, tol=1e-13).x


def assert_fit_matches(model, counts, expected, method, scale=1.0, **options):
    result = ll.fit(model, expand_counts(counts), method=method, seed=0, **options)
    assert result.converged
    tolerance = 0.1 if method == "pcd" else 2e-3
    np.testing.assert_allclose(result.weights * [scale, 1, 1], expected, atol=tolerance)
    return result


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("penalty", "l2"), [(1e3, 0.0), (1e7, 0.1), (1e12, 0.0)])
def test_unobserved_penalty_acts_as_constraint(method, penalty, l2):
    model = build_model(ll.Feature([0], energy_table([0, 1, penalty])))
    expected = compute_reference(method, COUNTS_FAVORING_ZERO, [0, 1], l2)
    result = assert_fit_matches(model, COUNTS_FAVORING_ZERO, expected, method, l2=l2)
    assert 0.1 < result.errors[0] < 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", [1, -1])
def test_unobserved_penalty_bounds_weight_at_zero(method, sign):
    model = build_model(ll.Feature([0], energy_table([0, 1, 1e9]), scale=sign))
    expected = compute_reference(method, COUNTS_FAVORING_ONE, [0, 1], lower_bound=0)
    result = assert_fit_matches(model, COUNTS_FAVORING_ONE, expected, method)
    assert sign * result.weights[0] > 0


@pytest.mark.parametrize("method", METHODS[:2])
def test_large_value_that_another_feature_forbids_is_ignored(method):
    model = build_model(ll.Feature([0], energy_table([0, 1, 1e9])))
    constrained = ll.Model(range(2), 3, [*model.features, ll.Feature([0], energy_table([0, 0, np.inf]))])
    result = ll.fit(constrained, expand_counts(COUNTS_FAVORING_ONE), method=method)
    assert result.converged
    expected = compute_reference(method, COUNTS_FAVORING_ONE, [0, 1])
    np.testing.assert_allclose(result.weights[:3], expected, atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("function", "scale"),
    [
        (energy_table(1e12 + np.arange(3)), 1e-9),
        (energy_table(-1e15 + np.arange(3)), 1e12),
        (distance_to([-1e12], linear), 1.0),
    ],
)
def test_offset_and_scale_do_not_change_fit(method, function, scale):
    counts = COUNTS_FAVORING_ZERO + 5
    model = build_model(ll.Feature(ll.Scopes([(0,)]), function, scale=scale))
    result = assert_fit_matches(model, counts, compute_reference(method, counts, [0, 1, 2]), method, scale)
    assert result.model.feature_values([0, 0])[0] == model.feature_values([0, 0])[0]


@pytest.mark.parametrize("method", METHODS[:2])
def test_many_weights_with_penalties_reach_closed_form(method):
    grid = ll.Grid(20)
    rng = np.random.default_rng(0)
    tables = np.tile([0.0, 1, 0], (20, 1))
    tables[:, 2] = 10.0 ** rng.integers(5, 13, 20)
    model = ll.Model(grid, 3, [ll.Feature(grid.sites, costs(tables), np.ones(20))])
    states = (rng.random((200, 20)) < rng.uniform(0.2, 0.7, 20)).astype(int)
    result = ll.fit(model, states, method=method)
    assert result.converged
    np.testing.assert_allclose(result.weights, np.log(1 / states.mean(axis=0) - 1).clip(min=0), atol=3e-3)


@pytest.mark.parametrize("method", METHODS)
def test_divergence_is_reported_beyond_penalty(method):
    model = build_model(ll.Feature([0], energy_table([0, 1, 1e7])))
    with pytest.warns(ll.ConvergenceWarning, match="at infinity.*feature 0"):
        ll.fit(model, expand_counts(COUNTS_FAVORING_ZERO * [[1], [0], [0]]), method=method)
