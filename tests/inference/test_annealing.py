import time

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given

import loglinear as ll
from loglinear.features import indicator, truncated_linear, value
from tests.strategies import random_model, seeds
from tests.truth import all_states


@given(seeds)
def test_small_models_reach_the_enumerated_minimum(seed):
    model, _ = random_model(seed, forbid=0.05)
    lowest = model.energy(all_states(model)).min()
    assume(lowest < np.inf)
    best = ll.minimize(model, method="anneal", sweeps=100, seed=0)
    assert best.energy == model.energy(best.state) == pytest.approx(lowest)
    assert (best.lower_bound, best.optimal, best.method) == (-np.inf, False, "anneal")


@pytest.mark.parametrize("factor", [1e-9, 1.0, 1e12])
def test_the_schedule_follows_the_unit_of_energy(factor):
    rng, grid = np.random.default_rng(0), ll.Grid((3, 3))
    glass = ll.ising(nx.complete_graph(14), rng.normal(size=91), rng.normal(size=14))
    for model in glass, ll.metric_mrf(grid, rng.random((3, 3, 3)), truncated_linear(1.5), 0.2):
        states = all_states(model)
        best = ll.minimize(model.with_weights(model.weights * factor), method="anneal", seed=0)
        np.testing.assert_array_equal(best.state, states[model.energy(states).argmin()])


def test_annealing_finds_the_ground_state_of_a_glass_where_a_quench_fails():
    """The truth comes from dynamic programming over the rows of a strip."""
    rng, grid = np.random.default_rng(0), ll.Grid((30, 8))
    down, across = rng.normal(size=(29, 8)), rng.normal(size=(30, 7))
    rows = all_states(ll.ising(ll.Grid(8)))
    within = -across @ (rows[:, 1:] * rows[:, :-1]).T
    lowest = within[0]
    for couplings, own in zip(down, within[1:], strict=True):
        lowest = (lowest[:, None] - rows * couplings @ rows.T).min(axis=0) + own
    model = ll.ising(grid, np.r_[down.ravel(), across.ravel()])
    best = ll.minimize(model, sweeps=20_000, chains=64, method="anneal", seed=0)
    assert best.energy == pytest.approx(lowest.min()) == best.trace[-1] and (np.diff(best.trace) <= 0).all()
    assert (
        ll.sample(model, 1, temperature=1e-9, chains=16, burn_in=1000, seed=0).energy.min() > best.energy + 20
    )
    assert len(best.plot().axes) == 2


def test_ties_and_flat_models_end():
    assert ll.minimize(ll.potts(ll.Grid((4, 4)), 3, 0.0), method="anneal", seed=0).energy == 0
    assert (
        ll.minimize(ll.ising(ll.Grid((30, 30), periodic=True), -1), sweeps=1, method="anneal", seed=0).energy
        == -1800
    )


def test_a_time_limit_still_cools_all_the_way():
    grid = ll.Grid((64, 64), periodic=True)
    model = ll.ising(grid, np.random.default_rng(0).normal(size=len(grid.edges)))
    ll.minimize(model, sweeps=1, method="anneal", seed=0)
    began = time.perf_counter()
    best = ll.minimize(model, sweeps=10**9, time_limit=0.5, method="anneal", seed=0)
    assert time.perf_counter() - began < 20 and best.energy / grid.size < -1.15


@pytest.mark.parametrize(
    ("penalty", "reward"), [(np.inf, 1), (np.inf, 1e-9), (np.inf, 1e200), (2, 1), (100, 1)]
)
def test_constraints_and_penalties_do_not_hide_the_objective(penalty, reward):
    """In a bipartite graph, the largest independent set is what a largest matching leaves uncovered."""
    graph = nx.bipartite.random_graph(80, 80, 0.035, seed=0)
    largest, domain = 160 - len(nx.max_weight_matching(graph)), ll.Graph(graph)
    features = [ll.Feature(domain.edges, indicator(1, 1), penalty), ll.Feature(domain.sites, value, -reward)]
    best = ll.minimize(ll.Model(domain, 2, features), sweeps=5000, method="anneal", seed=0)
    assert best.state.sum() == largest and best.energies.mean() / reward < 2 - largest
    assert len(ll.minimize(best.model, init=best, sweeps=1, method="anneal", seed=0).energies) == 16
