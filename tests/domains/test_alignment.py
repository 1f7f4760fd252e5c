import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import loglinear as ll
from loglinear.features import costs, distance_to, linear, step, value

GRAPH = ll.Graph(nx.path_graph("abc"))
MODEL = ll.Model(GRAPH, 3, [ll.Feature(GRAPH.sites, value, [1, 10, 100])])
STATE = pd.Series({"c": 2, "a": 0, "b": 1})


def test_states_are_aligned_by_name():
    frame = pd.DataFrame([STATE, STATE]).assign(note="unused")
    assert MODEL.energy(STATE) == MODEL.energy(frame.iloc[0]) == 210
    assert MODEL.energy(frame).tolist() == MODEL.energy([STATE, STATE[::-1]]).tolist() == [210, 210]
    assert ll.minimize(MODEL, method="icm", init=STATE).trace[0] == 210


def test_nullable_columns_report_missing_values():
    frame = pd.DataFrame({"c": [0, 1], "b": [1, None], "a": [2, 0]}, dtype="Int64")
    assert MODEL.energy(frame[:1]).tolist() == [12]
    with pytest.raises(ValueError, match="nan is not a label of variable 'b'"):
        MODEL.energy(frame)


def test_evidence_and_mask_are_aligned_by_name():
    observed = pd.Series({"b": False, "c": True, "a": False})
    assert MODEL.condition(STATE, observed).evidence == MODEL.condition(STATE[["c"]]).evidence == {"c": 2}
    row = pd.Series({"c": 2, "b": np.nan, "a": 1})
    assert MODEL.condition(row, row.notna()).evidence == {"a": 1, "c": 2}


def test_per_scope_data_is_aligned_by_name():
    coupling = pd.Series({("c", "b"): 5.0, ("a", "b"): 7.0})
    assert ll.ising(GRAPH, coupling, STATE).weights.tolist() == [7, 5, 0, 1, 2]
    assert ll.Feature(GRAPH.sites, value, scale=STATE).scale.tolist() == [0, 1, 2]
    assert ll.Model(GRAPH, 3, [ll.Feature(GRAPH.sites, distance_to(STATE, linear))]).energy([0, 1, 2]) == 0
    assert np.array_equal(GRAPH.edges.gather(STATE), [[0, 1], [1, 2]])


def test_cost_rows_and_columns_are_aligned_and_saved(tmp_path):
    frame = pd.DataFrame({"yes": STATE, "no": 10 * STATE})
    model = ll.Model(GRAPH, ["no", "yes"], [ll.Feature(GRAPH.sites, costs(frame))])
    ll.save(model, tmp_path / "model.npz")
    for copy in model, ll.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert copy.energy(["no", "no", "yes"]) == 12
    assert ll.metric_mrf(GRAPH, frame, step, weight=0).energy([0, 0, 1]) == 21


def test_grid_sites_are_aligned_by_index():
    field = pd.Series({(1, 1): 3, (0, 0): 0, (1, 0): 2, (0, 1): 1})
    assert ll.ising(ll.Grid((2, 2)), field=field).weights_of("field").tolist() == [0, 1, 2, 3]
    assert ll.ising(ll.Grid(2), field=pd.Series({1: 5, 0: 4})).weights_of("field").tolist() == [4, 5]


def test_unnamed_data_is_positional():
    assert MODEL.energy(pd.Series([2, 0, 1])) == 102
    assert ll.ising(nx.path_graph([1, 2, 3]), field=pd.Series([4, 5, 6])).weights[1:].tolist() == [4, 5, 6]
    assert ll.ising(ll.Grid((2, 2))).energy(pd.DataFrame(np.ones((2, 2)), columns=["x", "y"])) == -4


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("abd", "no entry for variable 'c'"),
        ("ABC", "no entry for variable 'a'"),
        ("abca", "2 entries named 'a'"),
    ],
)
def test_mismatched_index_raises(index, message):
    series = pd.Series(1, index=list(index))
    with pytest.raises(ValueError, match=message):
        MODEL.energy(series)
    with pytest.raises(ValueError, match=f"field has {message}"):
        ll.ising(GRAPH, field=series)


def test_string_columns_align_with_integer_variables():
    model = ll.ising(ll.Grid(3), 0, [1.0, 2.0, 4.0])
    assert model.energy(pd.DataFrame({"2": [1], "0": [-1], "1": [-1]})) == model.energy([-1, -1, 1])


def test_series_of_weights_aligns_with_feature_names():
    model = ll.ising(ll.Grid(3), 0.5, 0.5)
    assert model.with_weights(pd.Series({"field": 2.0, "coupling": 1.0})).weights.tolist() == [1, 2]
    with pytest.raises(ValueError, match="no entry for the feature named 'coupling'"):
        model.with_weights(pd.Series({"field": 2.0, "bias": 1.0}))
    states = [[1, 1, 1], [1, 1, -1], [-1, 1, 1]]
    assert ll.fit(model, states, fixed=pd.Series({"field": True, "coupling": False})).weights[1] == 0.5
    assert abs(ll.fit(model, states, l2=pd.Series({"field": 1e6, "coupling": 0})).weights[1]) < 1e-5


def test_tables_are_aligned_with_labels():
    table = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], index=["yes", "no"], columns=["yes", "no"])
    unary = ll.features.energy_table(pd.Series({"yes": 10.0, "no": 20.0}))
    features = [ll.Feature(["a", "b"], -ll.features.energy_table(table)), ll.Feature(["a"], unary)]
    assert ll.Model(["a", "b"], ["no", "yes"], features).energy(["yes", "no"]) == 8
    model = ll.from_factors({("a", "b"): table}, ["no", "yes"])
    assert model.energy(["yes", "no"]) == pytest.approx(-np.log(2))
