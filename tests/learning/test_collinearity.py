"""Nearly collinear features, against an optimizer that works in well-conditioned coordinates."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import loglinear as ll
from loglinear.features import product, value

RING = ll.Grid(5, periodic=True)
STATES = np.array(list(itertools.product(range(3), repeat=5)))
FEATURES = np.column_stack([(STATES * np.roll(STATES, 1, axis=1)).sum(axis=1), STATES.sum(axis=1)])
MAX_EXCESS_LOSS = 2e-3  # Nats.


def build_model(offset):
    features = [ll.Feature(RING.edges, product, name="coupling"), ll.Feature(RING.sites, value, name="field")]
    return ll.Model(RING, offset + np.arange(3), features)


def draw_rows(weights):
    return np.random.default_rng(0).choice(len(STATES), 2000, p=softmax(-FEATURES @ weights))


def compute_loss(centered_weights, rows):
    energies = FEATURES @ centered_weights
    return energies[rows].sum() + len(rows) * logsumexp(-energies)


def center_weights(weights, offset):
    """The weights of the same distribution with labels 0, 1 and 2."""
    return np.array([weights[0], weights[1] + 2 * offset * weights[0]])


@pytest.mark.parametrize("offset", [30, 1000, 10**6, 10**7])
@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_fit_is_invariant_under_label_offset(method, offset):
    states = STATES[draw_rows([-0.5, 0.9])]
    expected = ll.fit(build_model(0), states, method=method)
    found = ll.fit(build_model(offset), states + offset, method=method)
    assert found.converged
    np.testing.assert_allclose(center_weights(found.weights, offset), expected.weights, atol=2e-3)
    assert found.errors[0] == pytest.approx(expected.errors[0], rel=0.01)


def test_fit_rejects_offset_that_rounds_away_interaction():
    with pytest.raises(ValueError, match=r"'coupling'.*subtract the offset"):
        ll.fit(build_model(10**8), STATES + 10**8)


@pytest.mark.parametrize("coupling", [-0.5, 0.5])
@pytest.mark.parametrize(
    "options", [{}, {"l1": 1e-5}, {"l1": 1.0}, {"l2": 1e-11}, {"l2": 0.1}, {"nonnegative": "coupling"}]
)
def test_penalized_fit_reaches_optimum(options, coupling):
    offset = 10**6
    rows = draw_rows([coupling, -1.8 * coupling])

    def compute_objective(centered_weights):
        weights = center_weights(centered_weights, -offset)
        penalty = options.get("l1", 0) * np.abs(weights).sum() + options.get("l2", 0) * weights @ weights
        return compute_loss(centered_weights, rows) + penalty

    bounds = [(0 if "nonnegative" in options else None, None), (None, None)]
    settings = {"xatol": 1e-12, "fatol": 1e-9, "maxfev": 2000}
    expected = minimize(compute_objective, [0, 0], method="Nelder-Mead", bounds=bounds, options=settings).fun
    found = ll.fit(build_model(offset), STATES[rows] + offset, **options)
    assert found.converged
    assert compute_objective(center_weights(found.weights, offset)) < expected + MAX_EXCESS_LOSS


def test_fit_separates_features_that_differ_slightly():
    states = STATES[draw_rows([-0.5, 0.9])]
    functions = [(value, np.square), (value, lambda label: label + 1e-7 * label**2)]
    expected, found = (
        ll.fit(ll.Model(RING, 3, [ll.Feature(RING.sites, function) for function in pair]), states)
        for pair in functions
    )
    assert found.converged
    assert found.history[-1] == pytest.approx(expected.history[-1], abs=MAX_EXCESS_LOSS)


@pytest.mark.parametrize("options", [{"method": "pcd", "seed": 0}, {"iterations": 2}])
def test_unresolved_collinearity_names_weights(options):
    with pytest.warns(ll.ConvergenceWarning, match="'coupling'.*'field' are nearly collinear"):
        found = ll.fit(build_model(10**6), STATES[draw_rows([-0.5, 0.9])] + 10**6, **options)
    assert not found.converged
