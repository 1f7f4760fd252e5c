import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from loglinear.features import costs, energy_table, indicator, product, step, value
from loglinear.structure.folding import fold
from tests.strategies import grids, random_model, seeds
from tests.truth import assert_samples_match

SPINS = (-1, 1)


def spellings(grid):
    edges = grid.edges
    yield ll.Model(grid, SPINS, [ll.Feature(edges, lambda a, b: -a * b)])
    yield ll.Model(grid, SPINS, [ll.Feature(edges, energy_table([[-1, 1], [1, -1]]))])
    yield ll.Model(grid, SPINS, [ll.Feature(edges, indicator(a, b), -a * b) for a in SPINS for b in SPINS])
    yield ll.Model(grid, SPINS, [ll.Feature(edge, product, -1) for edge in edges])
    yield ll.Model(
        grid, SPINS, [ll.Feature(grid.along(v), product, -0.5) for v in [(1, 0), (0, 1), (-1, 0), (0, -1)]]
    )
    yield ll.Model(grid, SPINS, [ll.Feature(ll.Scopes(list(edges)), product, np.full(len(edges), -1))])
    yield ll.Model(grid, 2, [ll.Feature(edges, lambda a, b: -(2 * a - 1) * (2 * b - 1))])
    yield ll.Model(grid, ("down", "up"), [ll.Feature(edges, lambda a, b: a != b, 2)])
    yield ll.potts(grid, 2, coupling=2)


@pytest.mark.parametrize("periodic", [True, False])
def test_every_spelling_of_ising_draws_the_same_states(periodic):
    grid = ll.Grid((6, 5), periodic)
    expected = ll.sample(ll.ising(grid), 20, temperature=2.5, seed=0).states == 1
    for model in spellings(grid):
        result = ll.sample(model, 20, temperature=2.5, seed=0)
        assert result.kernel == "lattice-bits"
        np.testing.assert_array_equal(result.states == model.labels[1], expected)


def test_other_models_with_few_kinds_of_site_take_the_bit_kernel():
    grid, rng = ll.Grid((12, 12)), np.random.default_rng(0)
    for model in (
        ll.Model(grid, 2, [ll.Feature(grid.edges, product, -1.1), ll.Feature(grid.sites, value, 0.3)]),
        ll.ising(grid, rng.choice([-1, 0, 1], len(grid.edges))),
        ll.ising(grid, field=rng.choice([-0.4, 0.4], grid.shape)),
        ll.ising(grid).condition({(3, 3): 1}),
    ):
        assert ll.sample(model, 1, method="gibbs", seed=0).kernel == "lattice-bits"


def test_a_stand_in_for_infinity_keeps_the_small_energies():
    grid = ll.Grid(3)
    features = [ll.Feature(grid.edges, indicator(1, 1), 1e20), ll.Feature(grid.sites, costs([[0, 1]] * 3))]
    assert_samples_match(ll.Model(grid, 2, features), kernel="many-labels")


@given(grids(longest=40))
def test_no_bond_joins_two_cells_of_one_colour(grid):
    for lanes in 64, 512:
        folded = fold(grid, grid.offsets, lanes)
        colours = folded.colours[folded.slots[grid.edges.positions % folded.length] - 1]
        assert (colours[:, 0] != colours[:, 1]).all()


@given(seeds)
def test_no_scope_holds_two_variables_of_one_colour(seed):
    model, _ = random_model(seed)
    graph = model.lowered.factor_graph
    colour = dict(zip(graph.order.tolist(), graph.colours.tolist(), strict=True))
    assert all(colour[a] != colour[b] for a, b in model.to_networkx().edges)


@pytest.mark.parametrize("scope", [(0, 1), (0, 1, 2), (0, 1, 2, 3)])
@pytest.mark.parametrize("weight", [1e9 * np.pi, 1e17 * np.pi])
def test_huge_weights_alone_leave_the_allowed_states_even(scope, weight):
    features = [
        ll.Feature(
            np.roll(range(5), shift)[list(scope)].tolist(), indicator(*[1] * len(scope)), weight * size
        )
        for shift, size in enumerate([1, np.e, 2**0.5])
    ]
    assert_samples_match(ll.Model(range(5), 2, features))


@pytest.mark.parametrize("scaled", [False, True])
def test_an_indicator_for_each_of_many_labels_is_a_potts_table(scaled):
    grid, rng = ll.Grid((6, 6)), np.random.default_rng(0)
    data, scale = rng.random((6, 6, 20)), rng.random(len(grid.edges)) if scaled else None
    rewards = [ll.Feature(grid.edges, indicator(k, k), -0.3, scale=scale) for k in range(20)]
    model = ll.Model(grid, 20, [ll.Feature(grid.sites, costs(data)), *rewards])
    potts = ll.metric_mrf(grid, data, step, 0.3, scale)
    states = rng.integers(2, size=(50, 6, 6)) * 19
    np.testing.assert_allclose(model.energy(states), model.feature_values(states) @ model.weights)
    found, expected = (ll.minimize(each, method="expansion", seed=0).state for each in (model, potts))
    np.testing.assert_array_equal(found, expected)
