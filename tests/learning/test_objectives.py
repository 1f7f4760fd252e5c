"""The objectives and their gradients, against enumeration and finite differences."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given
from scipy.special import logsumexp

import loglinear as ll
from loglinear.features import costs, distance_to, indicator, product, quadratic, truncated_linear, value
from loglinear.learning.examples import as_examples
from loglinear.learning.likelihood import Likelihood, plan_for
from loglinear.learning.pseudolikelihood import Pseudolikelihood
from loglinear.learning.spin_conditionals import suits_spins
from loglinear.runtime.threads import Workers
from tests.strategies import random_model, seeds
from tests.truth import all_states, exact_log_partition, label_sets


def true_likelihood(model, states):
    return model.energy(states).sum() + len(states) * exact_log_partition(model)


def true_pseudolikelihood(model, states):
    flat, total = states.reshape(len(states), -1), 0.0
    for position, labels in enumerate(label_sets(model)):
        changed = np.repeat(flat[None], len(labels), axis=0)
        changed[:, :, position] = np.array(labels)[:, None]
        energies = model.energy(changed.reshape(len(labels), *states.shape))
        total += (model.energy(states) + logsumexp(-energies, axis=0)).sum()
    return total


def assert_objective_matches(method, model, states):
    examples, truth = as_examples(model, states)[1], globals()[f"true_{method}"]
    with Workers(1) as workers:
        if method == "likelihood":
            objective = Likelihood(examples, [plan_for(examples[0], 1e9)], workers)
        else:
            objective = Pseudolikelihood(examples, workers)
        found, gradient = objective(model.weights)
    assert found == pytest.approx(truth(model, states), rel=1e-10, abs=1e-9)
    direction = np.random.default_rng(0).normal(size=len(gradient)) * np.isfinite(model.weights)
    ahead, behind = (truth(model.with_weights(model.weights + h * direction), states) for h in (1e-5, -1e-5))
    assert gradient @ direction == pytest.approx((ahead - behind) / 2e-5, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("method", ["likelihood", "pseudolikelihood"])
@given(seed=seeds)
def test_random_models_with_constraints_and_evidence(method, seed):
    model, rng = random_model(seed, forbid=0.15)[0], np.random.default_rng(seed)
    if seed % 3 == 0:
        model = model.condition({0: label_sets(model)[0][0]})
    states = all_states(model)
    states = states[model.energy(states) < np.inf]
    assume(len(states) and len(model.weights))
    assert_objective_matches(method, model, rng.choice(states, rng.choice([1, 7, 70])))


def special_models():
    rng, grid, ring = np.random.default_rng(1), ll.Grid((2, 2), periodic=True), ll.Grid(3, periodic=True)
    own = lambda family: rng.normal(size=len(family)) / 2  # noqa: E731
    entries = lambda labels: itertools.product(range(labels), repeat=2)  # noqa: E731
    yield "spins", ll.ising(grid, own(grid.edges), own(grid.sites)).condition({(0, 1): 1})
    yield "spin tables", ll.from_factors({(0, 1): rng.random((2, 2)), (2, 1): rng.random((2, 2))})
    yield "self-loop", ll.ising(nx.Graph([(0, 0), (0, 1)]), [0.3, -0.4], 0.2)
    yield "triples", ll.Model(ring, (-1, 1), [ll.Feature(ll.Scopes([(0, 1, 2)]), product, 0.4)])
    tied = [ll.Feature(ring.edges, indicator(*entry), rng.normal()) for entry in entries(3)]
    yield "tied table", ll.Model(ring, 3, tied)
    per_edge = [ll.Feature(ring.edges, indicator(*entry), own(ring.edges)) for entry in entries(3)]
    yield "table per edge", ll.Model(ring, 3, per_edge)
    sparse = [ll.Feature(ring.edges, indicator(0, 1), weight) for weight in (own(ring.edges), 0.5)]
    yield "sparse indicators", ll.Model(ring, 17, sparse)
    data = ll.Feature(ring.sites, distance_to([2.5, 9, 18], quadratic), 0.02, scale=[1, 0, 2])
    smooth = ll.Feature(ring.edges, truncated_linear(3), 0.3, scale=own(ring.edges))
    yield "metric", ll.Model(ring, 19, [data, smooth])
    yield "costs", ll.Model(ring, 9, [ll.Feature(ring.edges, costs(rng.normal(size=(3, 9, 9))), -0.7)])
    walls = [ll.Feature([0, 1], indicator(1, 1), np.inf), ll.Feature(ring.sites, value, own(ring.sites))]
    yield "infinite weight", ll.Model(ring, 2, walls)


@pytest.mark.parametrize("method", ["likelihood", "pseudolikelihood"])
@pytest.mark.parametrize(("name", "model"), list(special_models()))
def test_every_kind_of_feature(method, name, model):
    states = ll.sample(model, 300, method="exact", seed=0).states[0]
    assert suits_spins(as_examples(model, states)[1][0]) == name.startswith("spin")
    assert_objective_matches(method, model, states)


def test_huge_weights_give_finite_values():
    model = ll.ising(ll.Grid(4), 1e4)
    for count in 3, 100:
        states = np.random.default_rng(0).choice([-1, 1], (count, 4))
        found = Pseudolikelihood(as_examples(model, states)[1], Workers(1))(model.weights)[0]
        assert found == pytest.approx(true_pseudolikelihood(model, states))


@pytest.mark.parametrize(("labels", "count"), [(2, 3000), (3, 40)])
def test_threads_change_no_bit(labels, count):
    grid, rng = ll.Grid((40, 40)), np.random.default_rng(0)
    model = ll.potts(grid, labels, rng.normal(size=len(grid.edges)))
    examples = as_examples(model, rng.integers(labels, size=(count, 40, 40)))[1]
    with Workers(1) as one, Workers(3) as three:
        serial, parallel = (Pseudolikelihood(examples, each)(model.weights) for each in (one, three))
    np.testing.assert_equal(serial, parallel)
