"""Tables in a notebook."""

from xml.etree import ElementTree

import networkx as nx
import numpy as np

import loglinear as ll
from loglinear.features import indicator

HOSTILE = "<script>alert('x')</script>&$a$"
TORUS = ll.ising(ll.Grid((4, 4), periodic=True))


def cells(thing):
    """Rows of texts, from the caption on."""
    page = ElementTree.fromstring(thing._repr_html_())
    assert {element.tag for element in page.iter()} <= {"div", "table", "thead", "tbody", "tr", "th", "td"}
    assert "tex2jax_ignore" in page.get("class")
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_a_model_has_a_row_for_each_feature():
    grid = ll.Grid((2, 3))
    features = [
        ll.Feature(grid.edges, ll.features.step, np.arange(7), name="smooth"),
        ll.Feature([(0, 1)], indicator(1), -0.5, scale=2),
    ]
    assert cells(ll.Model(grid, 2, features)) == [
        ["Model(Grid((2, 3)), labels (0, 1), 2 features, 8 weights)"],
        ["scope", "function", "weight", "scale", "name"],
        ["7 bonds", "step", "7 values from 0 to 6", "", "smooth"],
        ["(0, 1)", "indicator(1)", "-0.5", "2", ""],
    ]
    assert cells(features[1])[1:] == [
        ["scope", "function", "weight", "scale"],
        ["(0, 1)", "indicator(1)", "-0.5", "2"],
    ]
    assert len(cells(ll.Model(["a"], 2))) == 2


def test_answers_show_their_numbers_and_how_sure_they_are():
    model = ll.from_factors({("a", "b"): [[3, 1], [1, 5]]}, labels=["x", "y"])
    assert cells(ll.marginals(model))[1:3] == [["variable", "P(x)", "P(y)"], ["a", "0.4", "0.6"]]
    assert cells(ll.minimize(model))[2:] == [["a", "y"], ["b", "y"]]
    assert cells(ll.log_partition(model))[2] == ["2.302585093", "0"]
    assert "approximate" in cells(ll.marginals(model, method="gibbs", sweeps=100, seed=0))[0][0]
    assert cells(ll.log_partition(model, method="bp"))[2][1] == "unknown"
    mixed = ll.from_factors({("a",): [1, 3], ("b",): [1, 2, 7]})
    assert cells(ll.marginals(mixed))[2:] == [["a", "1: 0.75, 0: 0.25"], ["b", "2: 0.7, 1: 0.2, 0: 0.1"]]


def test_a_fit_names_the_scope_of_each_weight():
    blank = ll.ising(nx.path_graph("abc"), np.zeros(2))
    result = ll.fit(blank, ll.sample(blank, 200, method="exact", seed=0))
    rows = cells(result)[2:]
    assert [row[:2] for row in rows] == [["coupling", "a, b"], ["coupling", "b, c"], ["field", "3 sites"]]
    np.testing.assert_allclose(np.array(rows)[:, 2:].astype(float).T, [result.weights, result.errors], 0.05)


def test_names_stay_text():
    model = ll.Model(
        [HOSTILE, "b"], [HOSTILE, "y"], [ll.Feature([HOSTILE], indicator(HOSTILE), name=HOSTILE)]
    )
    samples = ll.sample(model, 50, observables={HOSTILE: len}, seed=0)
    tags = [[f"B-{HOSTILE}", "O"]]
    for thing in (
        model,
        model.features[0],
        samples,
        ll.marginals(model),
        ll.minimize(model),
        ll.fit(model, samples),
        ll.sweep(model, [1], sweeps=100, observables={HOSTILE: len}, seed=0),
        ll.analysis.estimate(samples.energy, HOSTILE),
        ll.text.entity_scores(tags, tags),
        ll.text.ChainCRF().fit([[HOSTILE, "b"]], tags),
    ):
        assert any(HOSTILE in cell for row in cells(thing) for cell in row)


def test_every_other_result_is_a_table():
    curve = ll.sweep(TORUS, [2, 2.5], sweeps=500, method="gibbs", seed=0)
    samples = ll.sample(TORUS, 100, temperature=3, chains=2, seed=0)
    sizes = [ll.sweep(ll.ising(ll.Grid((n, n), True)), np.linspace(1.8, 2.8, 6), seed=0) for n in (4, 8)]
    for thing, number in (
        (curve, curve.energy[1]),
        (smooth := curve.reweight(3), smooth.binder[1]),
        (curve.energy, f"{curve.energy.value[1]:.6g}"),
        (found := ll.physics.binder_crossing(sizes), found.crossings[0]),
        (study := ll.physics.study(lambda *_: TORUS, [4], [3], sweeps=100, seed=0), study["energy"][0, 0]),
        (overlap := ll.physics.overlap(samples), overlap.binder),
        (correlation := ll.physics.correlation(samples), correlation.function[1]),
        (loop := ll.physics.hysteresis(TORUS, [1, 0, -1], seed=0), loop.magnetization[1]),
        (ll.Score(-1.5, 0.25, "log-likelihood"), 0.25),
    ):
        _, headings, *rows = cells(thing)
        assert len(rows[0]) == len(headings) and any(str(number) in row for row in rows)
    assert "two sizes" in repr(found) and "untrained" in cells(ll.text.ChainCRF())[0][0]


def test_a_run_that_has_not_converged_says_so():
    assert cells(ll.sweep(TORUS, [2.3], sweeps=20, seed=0))[-1] == ["* not converged: run more sweeps"]
    assert "not converged" in cells(ll.sample(TORUS, 1, seed=0))[0][0]


def test_a_large_table_shows_only_its_ends():
    rows = cells(ll.minimize(ll.ising(ll.Grid((1000, 1000)), field=1)))
    assert len(rows) < 20 and rows[-1] == ["(999, 999)", "1"] and ["… 999,984 more rows …"] in rows
