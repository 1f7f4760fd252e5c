from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from loglinear.features import costs, distance_to, equal, indicator, quadratic, step, truncated_linear
from tests.physics.test_resuming import glass, torus
from tests.strategies import random_model, seeds
from tests.truth import all_states

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    def through_a_file(thing):
        ll.save(thing, path := tmp_path_factory.getbasetemp() / "thing.npz")
        return ll.load(path)

    return through_a_file


def assert_same_model(copy, model):
    assert (repr(copy), copy.labels, copy.evidence, repr(copy.features)) == (
        repr(model),
        model.labels,
        model.evidence,
        repr(model.features),
    )
    for weights in model.weights, np.arange(1.0, 1 + len(model.weights)):
        states = all_states(model)
        np.testing.assert_array_equal(*(each.with_weights(weights).energy(states) for each in (copy, model)))


def every_function():
    grid = ll.Grid((2, 2), (True, False), [(1, 0), (1, 1)])
    features = [
        ll.Feature(grid.sites, distance_to([[0.5, 1], [2, 0]], quadratic), name="data"),
        ll.Feature(grid.sites, distance_to([0, 1, 2, 1], lambda a, b: [1, 5, 2][b] * a)),
        ll.Feature(grid.sites, costs(np.arange(12).reshape(2, 2, 3)), [1, 2, 3, 4]),
        ll.Feature(grid.edges, truncated_linear(1.5), scale=np.arange(len(grid.edges))),
        ll.Feature(grid.along((0, 1)), -equal, 0.25),
        ll.Feature(ll.Scopes([[(0, 0), (1, 1)]]), lambda a, b: np.inf if a > b + 1 else a * b),
        ll.Feature(ll.Scopes.from_positions([[0, 3, 2]]), indicator(0, 1, 2), np.inf),
    ]
    return ll.Model(grid, 3, features).condition({(0, 1): 2})


def on_a_graph():
    graph = nx.MultiGraph(
        [("b", ("a", 1), {"J": 2.0, "note": object()}), ("b", 7, {"J": -1}), ("b", 7, {"J": 3})]
    )
    return ll.ising(graph, "J")


@pytest.mark.parametrize(
    "model",
    [
        every_function(),
        on_a_graph(),
        ll.Model(
            ["$a", "b"], {"$a": ["x", 2], "b": [False, True]}, [ll.Feature(["$a", "b"], step)]
        ).condition({"$a": "x"}),
    ],
)
def test_models_come_back_whole(model, copied):
    assert_same_model(copied(copied(model)), model)


@given(seed=seeds)
def test_random_models_come_back_whole(seed, copied):
    model = random_model(seed, forbid=0.1)[0]
    assert_same_model(copied(model), model)


def test_a_graph_keeps_its_numeric_attributes(copied):
    assert ll.ising(copied(on_a_graph()).domain, "J").weights.tolist() == [2, -1, 3, 0]


@pytest.mark.parametrize("method", ["gibbs", "wolff", "tempering", "exact"])
def test_loaded_samples_continue_as_the_originals_do(method, copied):
    samples = ll.sample(
        torus(4), 50, temperature=2.5, chains=2, method=method, observables={"first": np.ravel}
    )
    copy = copied(samples)
    np.testing.assert_equal(
        [copy.states, copy.observables, copy.parameters],
        [samples.states, samples.observables, samples.parameters],
    )
    np.testing.assert_array_equal(*(ll.sample(each.model, 20, init=each).states for each in (copy, samples)))
    again = ll.sample(copy.model, **copy.parameters, seed=copy.seed)
    np.testing.assert_array_equal(again.states, samples.states)


def results():
    heats, rng = np.linspace(1.5, 3.5, 5), np.random.default_rng(0)
    return {
        "samples": ll.sample(torus(4), 40, chains=2, seed=0),
        "curve": ll.sweep(torus(4), heats, sweeps=100, seed=rng),
        "scaling": ll.physics.finite_size_scaling(torus, [4, 8], heats, sweeps=60, max_sweeps=300, seed=0),
        "study": ll.physics.study(glass, [3, 4], heats, samples=2, sweeps=100, method="gibbs", seed=0),
    }


def test_results_come_back_whole_and_go_out_as_tables(copied, tmp_path):
    for result in results().values():
        copy = copied(result)
        np.testing.assert_equal([copy.columns(), copy.parameters], [result.columns(), result.parameters])
        assert repr(copy) == repr(result) and copy.version == ll.__version__ and copy.seed is not None
        copy.to_csv(tmp_path / "table.csv")
        table = np.genfromtxt(tmp_path / "table.csv", delimiter=",", names=True)
        np.testing.assert_array_equal(table["energy"], result.columns()["energy"])


def test_pandas_and_xarray():
    pytest.importorskip("xarray")
    samples, curve, _, study = results().values()
    assert curve.to_pandas().energy.tolist() == curve.energy.value.tolist()
    np.testing.assert_array_equal(samples.to_xarray().states, samples.states)
    dataset = study.to_xarray()
    assert dataset.energy.sel(size=4, temperature=2.0) == study["energy"].value[1, 1]
    assert (dataset.attrs["seed"], dataset.attrs["samples"]) == (0, 2)


def test_files_of_format_1_still_open():
    assert_same_model(ll.load(HERE / "model-1.npz"), every_function())
    samples, curve, scaling, study = (
        ll.load(HERE / f"{name}-1.npz") for name in ("samples", "curve", "scaling", "study")
    )
    np.testing.assert_array_equal(samples.model.energy(samples.states), samples.energy)
    assert ll.sample(samples.model, 2, init=samples).states.shape == (2, 2, 4, 4)
    assert (
        curve.energy.value[0] < -1.8
        and curve.reweight(7).energy.value.shape == (7,)
        and curve.snapshot(0).shape == (4, 4)
    )
    assert 2 < scaling.critical_temperature.value < 2.5 and scaling.sizes == (4, 8)
    assert study["overlap"].value.shape == (2, 5) and study.parameters["samples"] == 2


def test_a_name_that_cannot_be_stored_is_refused(tmp_path):
    with pytest.raises(TypeError, match="cannot save frozenset"):
        ll.save(ll.Model([frozenset()], 2), tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())
