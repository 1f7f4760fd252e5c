import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from loglinear.features import costs, distance_to, energy_table, indicator, linear, product, step, value
from tests.strategies import grids, random_model, seeds
from tests.truth import all_states


def partition_function(model):
    return np.exp(-model.energy(all_states(model))).sum()


@given(seeds)
def test_energy_of_random_models(seed):
    model, energy = random_model(seed, forbid=0.1)
    states = all_states(model)
    np.testing.assert_allclose(model.energy(states), [energy(state) for state in states.tolist()], atol=1e-12)


@given(seeds)
def test_energy_is_feature_values_times_weights(seed):
    model, _ = random_model(seed)
    model = model.with_weights(np.random.default_rng(seed).normal(size=len(model.weights)))
    states = all_states(model)
    np.testing.assert_allclose(model.feature_values(states) @ model.weights, model.energy(states), atol=1e-12)


@given(grids(longest=12), seeds)
def test_grid_energies_match_a_sum_over_edges(grid, seed):
    rng = np.random.default_rng(seed)
    for count, scale in (2, None), (2, rng.normal(size=len(grid.edges))), (3, None):
        pair, single = rng.integers(1, 9, (count, count)) / 4, rng.normal(size=count)
        features = [
            ll.Feature(grid.edges, energy_table(pair), 0.7, scale),
            ll.Feature(grid.sites, energy_table(single)),
        ]
        model = ll.Model(grid, count, features)
        states = rng.integers(0, count, (2, 3, *grid.shape))
        values = [(pair[grid.edges.gather(states)] * (1 if scale is None else scale)).sum(-1)]
        values.append(single[grid.sites.gather(states)].sum(-1))
        np.testing.assert_allclose(model.feature_values(states), np.stack(values, -1), atol=1e-9)
        np.testing.assert_allclose(model.energy(states), 0.7 * values[0] + values[1], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.float16, object, ">i4"])
def test_states_of_any_dtype_and_stride(dtype):
    model = ll.ising(ll.Grid((9, 11), periodic=True), field=0.5)
    state = np.random.default_rng(0).choice([-1, 1], (11, 9)).T
    expected = -(state * (np.roll(state, 1, 0) + np.roll(state, 1, 1) + 0.5)).sum()
    assert model.energy(state.astype(dtype)) == expected


@pytest.mark.parametrize("site", [(0, 3), (8, 10)])
@pytest.mark.parametrize("stray", [0, 255, 0.5, np.nan])
def test_a_value_that_is_not_a_label_is_named(site, stray):
    state = np.ones((9, 11), type(stray))
    state[site] = stray
    with pytest.raises(ValueError, match=rf"is not a label of variable \({site[0]}, {site[1]}\)"):
        ll.ising(ll.Grid((9, 11))).energy(state)


@pytest.mark.parametrize("labels", [(-1, 1), (3, 4, 5), tuple(range(300))])
def test_potts_energies_along_long_rows(labels):
    grid, rng = ll.Grid((3, 100), periodic=True), np.random.default_rng(0)
    states = rng.choice(labels[:3], (4, *grid.shape)).astype(np.int16)
    for coupling in 0.3, rng.normal(size=600):
        model = ll.potts(grid, labels, coupling)
        np.testing.assert_allclose(
            model.energy(states), -(np.equal(*grid.edges.gather(states)) * coupling).sum(axis=1)
        )
        for stray in labels[0] - 1, labels[-1] + 1, labels[0] + 256 * 3, -(2**15), 0 if labels[0] else -2:
            with pytest.raises(ValueError, match="not a label"):
                model.energy(np.where(np.arange(100) == 70, stray, states).astype(np.int16))


def test_named_variables_with_their_own_labels():
    labels = {"sky": ("sun", "rain"), "mood": (1, 2, 3)}
    model = ll.Model(["sky", "mood"], labels, [ll.Feature(("sky", "mood"), lambda s, m: m * (s == "rain"))])
    assert model.labels == labels
    assert model.energy({"mood": 3, "sky": "rain"}) == model.energy(["rain", 3]) == 3
    assert model.energy({"mood": [1, 2], "sky": "rain"}).tolist() == [1, 2]
    with pytest.raises(ValueError, match="no label for variable 'mood'"):
        model.energy({"sky": "sun"})


def test_a_feature_listed_twice_doubles():
    feature, states = ll.Feature((0, 1), product, 0.3), [[1, 1], [1, -1]]
    assert ll.Model([0, 1], (-1, 1), [feature] * 2).energy(states).tolist() == [0.6, -0.6]
    assert partition_function(
        ll.from_factors({("A", "B"): 2 * np.eye(2), ("A", "C"): 2 * np.eye(2)})
    ) == pytest.approx(8)


def test_weights():
    model = ll.ising(ll.Grid(3), coupling=[1, 2], field=0.5)
    assert model.weights.tolist() == [1, 2, 0.5]
    assert model.feature_values([1, -1, -1]).tolist() == [1, -1, 1]
    changed = model.with_weights([3, 4, 5])
    assert changed.weights_of("coupling").tolist() == [3, 4] and changed.features[1].weight == 5
    assert (model.energy([1, 1, 1]), changed.energy([1, 1, 1])) == (-4.5, -22)
    with pytest.raises(ValueError, match=r"shape \(3,\), got \(2,\)"):
        model.with_weights([1, 2])
    with pytest.raises(KeyError, match="'coupling', 'field'"):
        model.weights_of("J")


def test_a_model_is_immutable():
    coupling, volume = np.ones(2), np.zeros((3, 2))
    model = ll.metric_mrf(ll.Grid(3), volume, step, coupling)
    coupling[:], volume[:] = 5, 1
    assert model.energy([0, 1, 0]) == 2
    with pytest.raises(ValueError, match="read-only"):
        model.weights[0] = 2
    with pytest.raises(AttributeError):
        model.features = ()


@pytest.mark.parametrize("weight", [2.0, 0.0, -1.0])
def test_an_infinite_entry_forbids_at_any_weight(weight):
    for scope in [0], ll.Grid(1).sites:
        model = ll.Model(ll.Grid(1), 2, [ll.Feature(scope, energy_table([1, np.inf]), weight)])
        assert model.energy([[0], [1]]).tolist() == [weight, np.inf]


def test_an_infinite_weight_adds_nothing_to_a_zero_value():
    grid = ll.Grid(2)
    for feature in (
        ll.Feature((0, 1), step, np.inf),
        ll.Feature(grid.edges, indicator(0, 1), np.inf),
        ll.Feature(grid.sites, distance_to([0, 0], linear), [np.inf, np.inf]),
        ll.Feature(grid.sites, costs([[3, 3], [0, 1]]), np.inf, scale=[0, 1]),
    ):
        assert ll.Model(grid, 2, [feature]).energy([[0, 0], [0, 1]]).tolist() == [0, np.inf]
    with pytest.raises(ValueError, match="-inf"):
        ll.ising(grid, np.inf)


def test_a_huge_entry_does_not_swallow_a_small_one():
    grid = ll.Grid(100)
    model = ll.Model(grid, 2, [ll.Feature(grid.edges, energy_table([[1, 1e18], [1e18, 2]]))])
    assert model.energy(np.ones(100)) == 198


def test_an_indicator_on_many_variables_needs_no_table():
    model = ll.Model(range(80), 2, [ll.Feature(range(80), indicator(*[1] * 80), 3.0)])
    assert model.energy([[1] * 80, [1] * 79 + [0]]).tolist() == [3, 0]


def test_conditioning():
    model = ll.ising(ll.Grid((2, 2)), field=0.3)
    states, observed = all_states(model), np.array([[True, False], [False, True]])
    agree = (states[:, 0, 0] == 1) & (states[:, 1, 1] == -1)
    for conditioned in (
        model.condition({(0, 0): 1}).condition({(1, 1): -1}),
        model.condition([[1, np.nan], [7, -1]], observed),
    ):
        assert conditioned.evidence == {(0, 0): 1, (1, 1): -1}
        np.testing.assert_array_equal(
            conditioned.energy(states), np.where(agree, model.energy(states), np.inf)
        )
    assert model.evidence == {}
    with pytest.raises(ValueError, match="already clamped"):
        conditioned.condition({(0, 0): -1})
    with pytest.raises(ValueError, match="booleans"):
        model.condition(states[0], observed.astype(int))


@given(seeds)
def test_factors_round_trip(seed):
    model, _ = random_model(seed, forbid=0.1)
    states = all_states(model)
    model = model.condition({0: states[0, 0]}) if seed % 2 else model
    again = ll.from_factors(model.to_factors(), model.labels)
    np.testing.assert_allclose(again.energy(states), model.energy(states), atol=1e-12)


def test_from_factors_has_one_weight_per_entry():
    model = ll.from_factors([(("b", "a"), [[1, 2, 0], [4, 5, 6]]), ((), 3)])
    assert list(model.domain) == ["b", "a"] and len(model.features) == 7
    np.testing.assert_allclose(np.exp(-model.weights), [1, 2, 0, 4, 5, 6, 3])
    assert partition_function(model) == pytest.approx(54)
    with pytest.raises(ValueError, match=r"shape \(2,\), got \(3,\)"):
        ll.from_factors([(["a"], [1, 2]), (["a"], [1, 2, 3])])
    with pytest.raises(ValueError, match="negative"):
        ll.from_factors({("a",): [1, -2]})


def test_to_factors_refuses_to_underflow():
    with pytest.raises(OverflowError, match="1001"):
        ll.Model([0], 2, [ll.Feature([0], energy_table([1000, 1001]))]).to_factors()


def test_constructors():
    assert ll.ising(ll.Grid((2, 2), periodic=True)).energy(np.ones((2, 2))) == -8
    graph = nx.Graph()
    graph.add_nodes_from([("x", {"h": 1}), ("y", {"h": -2})])
    graph.add_edge("x", "y", J=3)
    assert ll.ising(graph, "J", "h").weights.tolist() == [3, 1, -2]
    assert ll.potts(graph, 3, "J").energy([[2, 2], [0, 1]]).tolist() == [-3, 0]
    with pytest.raises(ValueError, match=r"edge \('x', 'y'\) has no attribute 'weight'"):
        ll.ising(graph, "weight")
    with pytest.raises(ValueError, match="negative"):
        ll.metric_mrf(graph, np.zeros((2, 3)), linear, weight=-1)
    with pytest.raises(ValueError, match=r"expected shape \(4,\), got \(3,\)"):
        ll.ising(ll.Grid((2, 2)), [1, 2, 3])


def test_to_networkx_joins_the_variables_of_a_scope():
    model = ll.Model(list("abcd"), 2, [ll.Feature(list("abc"), product), ll.Feature(["d"], value)])
    graph = model.to_networkx()
    assert list(graph) == ["a", "b", "c", "d"] and set(graph.edges) == set(itertools.combinations("abc", 2))


@pytest.mark.parametrize(
    "model",
    [
        ll.ising(nx.MultiGraph([(0, 1)] * 3)),
        ll.ising(nx.DiGraph([(0, 1), (1, 0), (1, 2)]), [1, -3, 2]),
        ll.ising(ll.Grid((2, 2), periodic=True)),
        ll.Model(range(2), (-1, 1), [ll.Feature((0, 1), -product), ll.Feature((1, 0), product, -0.5)]),
    ],
)
def test_to_networkx_sums_parallel_edges(model):
    states = all_states(model)
    rebuilt = ll.ising(model.to_networkx(), "weight")
    np.testing.assert_allclose(rebuilt.energy(states.reshape(len(states), -1)), model.energy(states))


def test_to_networkx_applies_threshold_to_sums():
    model = ll.ising(nx.MultiGraph([(0, 1), (0, 1), (1, 2), (1, 2)]), [0.4, 0.4, 2, -2])
    assert list(model.to_networkx(0.5).edges(data="weight")) == [(0, 1, 0.8)]
    opposite = [ll.Feature((0, 1), indicator(0, 1), 2.0), ll.Feature((1, 0), indicator(0, 1), -2.0)]
    assert ll.Model(range(2), 2, opposite).to_networkx().has_edge(0, 1)


def test_a_used_model_pickles_without_its_caches():
    model = ll.ising(ll.Grid((64, 64)))
    before = len(pickle.dumps(model))
    ll.sample(model, 1, seed=0)
    assert len(pickle.dumps(model)) < before + 100 < 5000
    assert pickle.loads(pickle.dumps(model)).energy(np.ones((64, 64))) == -2 * 64 * 63


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (lambda: ll.Grid(20, 30), r"write Grid\(\(20, 30\)\)"),
        (lambda: ll.ising((16, 16)), r"write Grid\(\(16, 16\)\)"),
        (lambda: ll.Graph([(0, 1)]), "Scopes.from_positions"),
        (lambda: ll.metric_mrf(ll.Grid(2), np.zeros((2, 3)), "potts"), "features.step"),
    ],
)
def test_first_mistakes_are_told_what_to_write(mistake, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        mistake()


def test_bonds_along_one_offset_take_an_array_shaped_like_the_grid():
    grid, rng = ll.Grid((3, 4)), np.random.default_rng(0)
    weights, state = rng.random((3, 3)), rng.integers(2, size=(3, 4))
    model = ll.Model(grid, 2, [ll.Feature(grid.along((0, 1)), lambda a, b: a * b, weights)])
    assert model.energy(state) == pytest.approx((weights * state[:, :-1] * state[:, 1:]).sum())


def test_to_networkx_omits_edge_whose_weights_cancel():
    features = [ll.Feature((0, 1), ll.features.product, weight) for weight in (0.1, 0.2, -0.3)]
    assert not ll.Model(range(2), 3, features).to_networkx().edges
