import time

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from loglinear.features import (
    costs,
    energy_table,
    product,
    quadratic,
    step,
    truncated_linear,
    truncated_quadratic,
)
from loglinear.inference.minimizing import METHODS
from loglinear.structure.potentials import lowest_conceivable

from ..strategies import random_model, seeds
from ..truth import all_states, least_energy


def picture_model(distance, shape=(40, 40), labels=8, weight=0.6):
    rng = np.random.default_rng(0)
    truth = np.add.outer(np.arange(shape[0]) // 9, np.arange(shape[1]) // 13) % labels
    data = np.minimum(np.abs(rng.normal(truth, 1.5)[..., None] - np.arange(labels)), 3)
    return ll.metric_mrf(ll.Grid(shape), data, distance, weight)


@given(seeds)
def test_auto_is_exact_on_small_models_and_icm_ends_in_a_local_minimum(seed):
    model, _ = random_model(seed, 0.1)
    if (least := least_energy(model)) == np.inf:
        for method in "auto", "icm", "bp":
            with pytest.raises(ValueError, match="no allowed state"):
                ll.minimize(model, method=method)
        return
    assert ll.minimize(model).energy == pytest.approx(least)
    local, states = ll.minimize(model, method="icm", seed=0), all_states(model)
    assert model.energy(states[(states != local.state).sum(axis=1) <= 1]).min() == pytest.approx(local.energy)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_ends_on_ties_and_ignores_the_unit(method):
    model = picture_model(step, (3, 4), labels=2)
    best = ll.minimize(model, method=method, seed=0)
    assert best.trace[-1] == best.energy == model.energy(best.state)
    assert best.lower_bound <= best.energy
    for factor in 1e-9, 1e12:
        scaled = ll.minimize(model.with_weights(model.weights * factor), method=method, seed=0)
        np.testing.assert_array_equal(scaled.state, best.state)
    assert ll.minimize(model.with_weights([0, 0]), method=method).energy == 0
    assert ll.minimize(model, method=method, init=ll.minimize(model)).energy == least_energy(model)


@pytest.mark.parametrize(
    ("distance", "rival"),
    [(truncated_linear(2), "expansion"), (truncated_quadratic(4), "swap"), (quadratic, "swap")],
)
def test_auto_beats_plain_moves_and_bounds_its_gap(distance, rival):
    model = picture_model(distance, (100, 100))
    best = ll.minimize(model, seed=0)
    assert best.energy <= 1.001 * ll.minimize(model, method=rival, seed=0).energy
    assert 0.99 * best.energy < best.lower_bound <= best.energy
    assert rival == "expansion" or "expansion" not in best.method


def test_auto_finds_ground_states_that_it_has_no_room_to_prove():
    rng, grid = np.random.default_rng(0), ll.Grid((12, 12))
    glass = ll.ising(grid, rng.normal(size=len(grid.edges)))
    corners = np.arange(144).reshape(12, 12)[:-1, :-1].reshape(-1, 1)
    triples = ll.Scopes.from_positions(corners + np.array([0, 1, 12]))
    not_all_equal = np.where(np.isin(np.arange(8), (0, 7)), np.inf, 0).reshape(2, 2, 2)
    features = [
        ll.Feature(triples, product, rng.normal(size=121)),
        ll.Feature(triples, energy_table(not_all_equal)),
    ]
    for model in glass, ll.Model(grid, (-1, 1), features):
        best = ll.minimize(model, max_memory=1000, seed=0)
        assert "exact" not in best.method
        assert best.energy == pytest.approx(ll.minimize(model, method="exact").energy)


@pytest.mark.parametrize("method", ["auto", "expansion", "swap", "trws", "bp", "icm"])
def test_a_time_limit_returns_the_best_so_far(method):
    model = picture_model(truncated_linear(3), (300, 300), 32)
    ll.minimize(model, method=method, time_limit=1e-3)
    began = time.perf_counter()
    best = ll.minimize(model, method=method, time_limit=0.05, iterations=10**6, tolerance=0)
    assert time.perf_counter() - began < 3
    assert best.energy == model.energy(best.state) < np.inf
    assert not best.optimal


def test_a_frustrated_model_leaves_time_for_annealing():
    model = ll.ising(ll.Grid((200, 200), offsets=[(1, 0), (0, 1), (1, 1)]), -1)
    best = ll.minimize(model, time_limit=20, seed=0)
    assert best.energy <= ll.minimize(model, method="anneal", seed=0).energy * 0.99
    assert len(best.trace) < 150


def test_huge_units_with_several_features_on_each_edge():
    grid = ll.Grid(4)
    features = [
        ll.Feature(grid.sites, costs(np.random.default_rng(0).random((4, 5)))),
        ll.Feature(grid.edges, truncated_linear(3)),
        ll.Feature(grid.edges, step, scale=[1, 2, 3]),
    ]
    for unit in 1e-200, 1e200:
        model = ll.Model(grid, 5, features).with_weights([unit] * 3)
        found = ll.minimize(model, method="anneal", seed=0)
        assert found.energy / unit == pytest.approx(least_energy(model) / unit)
        assert found.energies.max() / unit < 10


def test_a_stopped_tree_proves_nothing():
    best = ll.minimize(ll.ising(ll.Grid((17, 17)), -1, 0.3), method="exact", time_limit=1e-4)
    assert (best.optimal, best.lower_bound) == (False, -np.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "simplex"}, "method must be one of"),
        ({"damping": 1}, "damping must be at least 0 and below 1"),
        ({"tolerance": -1}, "tolerance must be at least 0"),
        ({"time_limit": 0}, "time_limit must be above 0"),
        ({"iterations": 0}, "iterations must be at least 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ll.minimize(ll.ising(ll.Grid(3)), **options)


def test_a_solution_of_a_puzzle_is_proved_optimal():
    graph = ll.Graph(nx.random_regular_graph(4, 150, seed=0))
    colouring = ll.Model(graph, 5, [ll.Feature(graph.edges, ll.features.equal, np.inf)])
    rng = np.random.default_rng(0)
    clauses = [
        ll.Feature(rng.choice(150, 3, replace=False), ll.features.indicator(*rng.integers(2, size=3)))
        for _ in range(450)
    ]
    for model in colouring, ll.Model(range(150), 2, clauses):
        best = ll.minimize(model, max_memory=1e6, seed=0)
        assert best.optimal and best.energy == best.lower_bound == model.energy(best.state) == 0


@given(seeds)
def test_no_state_lies_below_every_scope_at_its_best(seed):
    model = random_model(seed, forbid=0.1)[0]
    assert lowest_conceivable(model.lowered.potentials) <= model.energy(all_states(model)).min() + 1e-9
