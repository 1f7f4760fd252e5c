"""Minimizing models with constants, fields and penalties far larger than their other terms."""

import math

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.features import costs, energy_table, equal, indicator, step, value
from loglinear.inference.minimizing import METHODS

from ..truth import all_states

GRID = ll.Grid((3, 3))
EXACT_METHODS = ("auto", "exact", "enumerate", "cut")


def build_large_features(size):
    first_sites = ll.Scopes([[(0, 0)], [(2, 1)]])
    return {
        "constant": [ll.Feature([], lambda: 1, size)],
        "offset on every site": [ll.Feature(GRID.sites, energy_table([1, 1]), -size)],
        "offset on every edge": [ll.Feature(GRID.edges, energy_table(np.ones((2, 2))), size)],
        "fields": [ll.Feature(first_sites, value, [size, -3 * size])],
        "coupling": [ll.Feature([(0, 0), (0, 1)], equal, -size)],
        "penalty": [ll.Feature([(1, 1), (1, 2)], indicator(0, 1), size)],
        "tied conflict": [
            ll.Feature(first_sites, value, [size, -size]),
            ll.Feature([(0, 0), (2, 1)], step, 2 * size),
        ],
        "close conflict": [
            ll.Feature(first_sites, value, [size, -size * (1 + 1e-6)]),
            ll.Feature([(0, 0), (2, 1)], step, 2 * size),
        ],
    }


def build_small_features(seed):
    rng = np.random.default_rng(seed)
    return [ll.Feature(GRID.sites, costs(rng.random((3, 3, 2)))), ll.Feature(GRID.edges, step, 0.2)]


def compute_excess(state, large_features, small_features):
    """`E(state)` above the minimum, with the large and small energies never added before they cancel."""
    large, small = (ll.Model(GRID, 2, features) for features in (large_features, small_features))
    states = all_states(small)
    return np.max((large.energy(state) - large.energy(states)) + (small.energy(state) - small.energy(states)))


@pytest.mark.parametrize("size", [2.0**30, 2.0**60])
@pytest.mark.parametrize("kind", build_large_features(1.0))
def test_large_terms_do_not_hide_small_terms(kind, size):
    large, small = build_large_features(size)[kind], build_small_features(seed=1)
    model = ll.Model(GRID, 2, [*large, *small])
    for method in METHODS:
        best = ll.minimize(model, method=method, tolerance=0, sweeps=20, seed=0)
        excess = compute_excess(best.state, large, small)
        assert best.lower_bound <= best.energy == best.trace[-1] == model.energy(best.state)
        if best.optimal or method not in ("icm", "bp", "anneal"):
            assert excess < 1e-9, method
        if method in EXACT_METHODS and "conflict" not in kind:
            assert best.optimal, method


@pytest.mark.parametrize("method", ["auto", "trws", "bp", "icm", "anneal"])
def test_large_constant_does_not_change_the_result(method):
    grid = ll.Grid((8, 8))
    glass = ll.ising(grid, np.random.default_rng(0).normal(size=len(grid.edges)))
    shifted = ll.Model(grid, (-1, 1), [*glass.features, ll.Feature(grid.edges, lambda a, b: 1, 1e18)])
    expected, found = (
        ll.minimize(model, method=method, max_memory=1e4, sweeps=50, seed=0) for model in (glass, shifted)
    )
    assert (glass.energy(found.state), found.optimal) == (pytest.approx(expected.energy), False)


def test_annealing_resolves_costs_behind_finite_penalties():
    graph = ll.Graph(nx.random_regular_graph(3, 20, seed=0))
    rewards = ll.Feature(graph.sites, value, -np.random.default_rng(0).random(20))
    hard, soft = (
        ll.Model(graph, 2, [rewards, ll.Feature(graph.edges, indicator(1, 1), penalty)])
        for penalty in (math.inf, 1e15)
    )
    assert ll.minimize(soft, method="anneal", seed=0).energy == pytest.approx(ll.minimize(hard).energy)


def test_penalties_inside_cost_tables_and_evidence():
    data = np.random.default_rng(0).random((3, 3, 3))
    data[0, 0, :2] = data[1, 1, 2] = 1e18
    data[2, 2, 0] = np.inf
    model = ll.metric_mrf(GRID, data, step, 0.3).condition({(1, 1): 2})
    data[1, 1, 2] = 0
    reference = ll.metric_mrf(GRID, data, step, 0.3).condition({(1, 1): 2})
    best = ll.minimize(model)
    assert best.optimal
    assert reference.energy(best.state) == pytest.approx(reference.energy(all_states(reference)).min())
