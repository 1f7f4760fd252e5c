import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

import loglinear as ll
from loglinear.features import (
    costs,
    distance_to,
    energy_table,
    indicator,
    linear,
    quadratic,
    step,
    truncated_linear,
    truncated_quadratic,
)

from ..strategies import random_pairwise, seeds
from ..truth import all_states, least_energy


def submodular(rng):
    table = rng.normal(size=(2, 2))
    table[0, 1] = table[0, 0] + table[1, 1] - table[1, 0] + rng.choice([0.1, 3, np.inf])
    return energy_table(table)


@given(seeds, st.sampled_from([1e-9, 1, 1e12]))
def test_a_cut_is_the_minimum(seed, factor):
    model = random_pairwise(seed, 2, submodular, forbid=0.2)
    model = model.with_weights(model.weights * factor)
    best = ll.minimize(model)
    assert (best.method, best.optimal) == ("cut", True)
    assert best.energy == model.energy(best.state) == pytest.approx(least_energy(model), rel=1e-12)


@pytest.mark.parametrize(
    "grid",
    [ll.Grid((40, 50)), ll.Grid((30, 30), True), ll.Grid((30, 30), (True, False), [(1, 0), (-1, 2)])],
    ids=repr,
)
@pytest.mark.parametrize("strength", [3, 12, 60])
def test_larger_cuts_match_scipy(grid, strength):
    rng, size = np.random.default_rng(strength), grid.size
    data, weights = rng.integers(0, 30, (size, 2)), rng.integers(0, strength, len(grid.edges))
    (first, second), nodes = grid.edges.positions.T, np.arange(size)
    tails, heads = np.r_[first, second, [size] * size, nodes], np.r_[second, first, nodes, [size + 1] * size]
    network = csr_array(
        (np.r_[weights, weights, data.T.ravel()], tuple(np.int32([tails, heads]))), (size + 2,) * 2, np.int32
    )
    best = ll.minimize(ll.metric_mrf(grid, data / 10, step, weights / 10), method="cut")
    assert best.energy == pytest.approx(maximum_flow(network, size, size + 1).flow_value / 10, rel=1e-12)


def test_labels_are_exchanged_where_that_makes_a_model_submodular():
    rng, grid = np.random.default_rng(0), ll.Grid((3, 4))
    model = ll.ising(grid, -rng.random(len(grid.edges)), rng.normal(size=(3, 4)))
    assert ll.minimize(model, method="cut").energy == pytest.approx(least_energy(model))
    with pytest.raises(ValueError, match="frustrated loop"):
        ll.minimize(ll.ising(nx.cycle_graph(3), -1), method="cut")


def test_only_the_sum_of_the_features_on_an_edge_need_be_submodular():
    rng, grid = np.random.default_rng(0), ll.Grid((3, 3), offsets=[(1, 0), (0, 1), (1, 1)])
    features = [
        ll.Feature(grid.edges, indicator(a, b), rng.random(len(grid.edges)) + (a != b))
        for a, b in itertools.product(range(2), repeat=2)
    ]
    model = ll.Model(grid, 2, [*features, ll.Feature(grid.sites, costs(3 * rng.normal(size=(3, 3, 2))))])
    assert ll.minimize(model, method="cut").energy == pytest.approx(least_energy(model))


def test_infinite_weights_and_a_long_path():
    weights = np.ones(99_999)
    weights[::2] = np.inf
    model = ll.Model(
        nx.path_graph(100_000), 2, [ll.Feature(ll.Graph(nx.path_graph(100_000)).edges, step, weights)]
    )
    assert ll.minimize(model.condition({0: 0, 99_999: 1}), method="cut").energy == 1


def best_after(model, state, offers):
    """The least energy of any move that lets each variable keep its label or take its offer."""
    states = all_states(model)
    within = ((states == state) | (states == offers)).reshape(len(states), -1).all(axis=1)
    return model.energy(states[within]).min()


@given(seeds, st.sampled_from([step, linear, truncated_linear(2), lambda a, b: abs(a - b) ** 0.5]))
def test_no_expansion_improves_on_expansion(seed, distance):
    model = random_pairwise(seed, 4, lambda rng: distance, forbid=0.2)
    best = ll.minimize(model, method="expansion", seed=0)
    assert min(best_after(model, best.state, label) for label in range(4)) == pytest.approx(best.energy)
    assert (np.diff(best.trace) <= 0).all()


@given(seeds, st.sampled_from([quadratic, truncated_quadratic(4)]))
def test_no_swap_improves_on_swap(seed, distance):
    model = random_pairwise(seed, 4, lambda rng: distance, forbid=0.2)
    best = ll.minimize(model, method="swap", seed=0)
    for a, b in itertools.combinations(range(4), 2):
        offers = np.where(np.isin(best.state, (a, b)), a + b - best.state, best.state)
        assert best_after(model, best.state, offers) == pytest.approx(best.energy)


def test_swap_of_two_labels_equals_the_minimum_cut():
    for seed in range(30):
        model = ll.metric_mrf(ll.Grid((3, 3)), np.random.default_rng(seed).random((3, 3, 2)), step, 0.2)
        assert ll.minimize(model, method="swap", seed=0).energy == pytest.approx(ll.minimize(model).energy)


@pytest.mark.parametrize("distance", [linear, quadratic, lambda a, b: max(abs(a - b) - 1, 0)])
def test_jumps_prove_the_minimum_of_a_convex_model(distance):
    grid, rng = ll.Grid((2, 7)), np.random.default_rng(0)
    data = ll.Feature(grid.sites, distance_to(rng.uniform(0, 20, (2, 7)), quadratic), rng.random(14))
    model = ll.Model(grid, 20, [data, ll.Feature(grid.edges, distance, 1.7)]).condition({(0, 0): 3})
    best = ll.minimize(model, method="jump")
    assert best.optimal
    assert best.energy == pytest.approx(ll.minimize(model, method="exact").energy)


@given(seeds, st.sampled_from([linear, quadratic, truncated_linear(1)]))
def test_jumps_prove_nothing_false(seed, distance):
    model = random_pairwise(seed, 3, lambda rng: distance, forbid=0.2, signs=(1, 1, 1, -1))
    assert ll.minimize(model, method="jump", seed=0).lower_bound <= least_energy(model) + 1e-12


def test_a_metric_on_mixed_numbers_of_labels():
    features = [
        ll.Feature(("a", "b"), step),
        ll.Feature(("b", "c"), step),
        ll.Feature(["c"], indicator(2), -0.5),
    ]
    assert (
        ll.minimize(ll.Model(list("abc"), {"a": 2, "b": 2, "c": 3}, features), method="expansion").energy == 0
    )


def test_a_move_that_does_not_suit_the_model_is_refused_with_the_labels():
    grid = ll.Grid((2, 2))
    with pytest.raises(
        ValueError, match=r"V\(10, 12\) \+ V\(11, 11\) is more than V\(10, 11\) \+ V\(11, 12\)"
    ):
        ll.minimize(ll.Model(grid, (10, 11, 12), [ll.Feature(grid.edges, quadratic)]), method="expansion")
    with pytest.raises(ValueError, match=r"semimetric, but V\(0, 0\)"):
        ll.minimize(ll.potts(grid, 3, -1.0), method="swap")
    with pytest.raises(ValueError, match="needs two labels"):
        ll.minimize(ll.potts(grid, 3), method="cut")
    with pytest.raises(ValueError, match="one or two variables"):
        ll.minimize(ll.Model(list("abc"), 2, [ll.Feature(list("abc"), indicator(0, 0, 0))]), method="trws")


@given(seeds, st.sampled_from([3, 4, 9]))
def test_rewards_for_uniform_patches_are_cut_exactly(seed, arity):
    rng, grid = np.random.default_rng(seed), ll.Grid(9)
    patches = ll.Scopes.from_positions([rng.permutation(9)[:arity] for _ in range(3)])
    features = [ll.Feature(patches, indicator(*[label] * arity), -4 * rng.random(3)) for label in (0, 1)]
    features.append(ll.Feature(patches, lambda *labels: len(set(labels)) > 1, rng.random()))
    features.append(ll.Feature([2, 4, 4, 7], indicator(0, 0, 0, 0), -rng.random()))
    features += [ll.Feature(grid.sites, costs(rng.normal(size=(9, 2)))), ll.Feature(grid.edges, step, 0.1)]
    model = ll.Model(grid, 2, features).condition({0: 1} if seed % 2 else {})
    best = ll.minimize(model)
    assert (best.method, best.optimal) == ("cut", True)
    assert best.energy == model.energy(best.state) == pytest.approx(least_energy(model))
    penalties = model.with_weights(np.abs(model.weights))
    assert ll.minimize(penalties).energy == pytest.approx(least_energy(penalties))
