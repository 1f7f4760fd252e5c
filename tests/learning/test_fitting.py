import os
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize

import loglinear as ll
from loglinear.features import distance_to, indicator, product, quadratic, step, truncated_linear, value
from tests.truth import exact_log_partition

METHODS = ["exact", "pseudolikelihood", "pcd"]
GRID = ll.Grid((3, 3))
NLTCS = Path(os.environ.get("LOGLINEAR_DATA", "../shared/data")) / "density"


def draws(model, count, seed=0):
    return ll.sample(model, count, method="exact", seed=seed).states[0]


def fully_connected(size):
    return ll.ising(nx.complete_graph(size), np.zeros(size * (size - 1) // 2), np.zeros(size))


def known_model(kind):
    if kind == "metric":
        return ll.metric_mrf(GRID, np.random.default_rng(0).random((3, 3, 5)), truncated_linear(2), 0.6)
    return ll.ising(GRID, 0.3, -0.2) if kind == "ising" else ll.potts(GRID, 3, 0.8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["ising", "potts", "metric"])
def test_known_weights_are_recovered_within_their_errors(kind, method):
    truth = known_model(kind)
    start, states = truth.with_weights(np.full(len(truth.weights), 3.0)), draws(truth, 1000)
    result = ll.fit(start, states, method=method, seed=0)
    assert result.converged and result.method == method
    assert (np.abs(result.weights - truth.weights) < 3 * result.errors).all() and result.errors.max() < 0.06
    if method == "pcd":
        exact = ll.fit(start, states)
        assert (np.abs(result.weights - exact.weights) < 0.6 * exact.errors).all()
        np.testing.assert_allclose(result.errors, exact.errors, rtol=0.1)


def test_one_biased_coin_has_the_closed_form():
    coin = ll.Model(["x"], 2, [ll.Feature(["x"], value, name="bias")])
    for method in METHODS[:2]:
        result = ll.fit(coin, {"x": [1] * 30 + [0] * 70}, method=method)
        assert result["bias"].value == pytest.approx(np.log(7 / 3), abs=1e-6)
        assert result["bias"].error == pytest.approx((100 * 0.21) ** -0.5, rel=1e-5)
        assert result.history[-1] == pytest.approx(-30 * np.log(0.3) - 70 * np.log(0.7))


@pytest.mark.parametrize(
    ("method", "model", "count"),
    [
        ("exact", ll.ising(GRID, 0.3, 0.1), 200),
        ("pseudolikelihood", ll.ising(GRID, 0.3, 0.1), 200),
        ("pseudolikelihood", ll.ising(ll.Grid((4, 400)), 0.3, 0.1), 1),
    ],
)
def test_errors_match_the_scatter_over_data_sets(method, model, count):
    results = [ll.fit(model, each, method=method) for each in np.split(draws(model, 120 * count), 120)]
    deviations = np.array([(each.weights - model.weights) / each.errors for each in results])
    # Leaving out the correlation between neighbours' scores would make the coupling's 1.4.
    np.testing.assert_allclose(deviations.std(axis=0), 1, atol=0.17)


@pytest.mark.parametrize("method", METHODS[:2])
def test_errors_allow_for_correlation_along_chains(method):
    model = ll.ising(GRID, 0.3, 0.1)
    states = draws(model, 400)
    repeated = np.repeat(states, 8, axis=0)[None]  # A chain that seldom moves knows no more than its moves.
    plain, chain = (ll.fit(model, each, method=method) for each in (states, repeated))
    np.testing.assert_allclose(chain.errors, plain.errors, rtol=0.25)


@pytest.mark.parametrize("method", METHODS)
def test_penalties_and_bounds_against_a_general_minimiser(method):
    model = ll.ising(ll.Grid(4), [0.8, -0.5, 0.02], 0.3)
    states = draws(model, 500)
    sums, l1, l2 = model.feature_values(states).sum(axis=0), np.array([40, 40, 40, 0]), 5

    def objective(w):
        return sums @ w + 500 * exact_log_partition(model.with_weights(w)) + l1 @ np.abs(w) + l2 * w @ w

    bounds = [(None, None), (0, None), (None, None), (0.3, 0.3)]
    best = minimize(objective, model.weights.clip(0), method="Powell", bounds=bounds, tol=1e-10).x
    options = {"fixed": "field", "nonnegative": [False, True, False, False], "seed": 0}
    result = ll.fit(model, states, method=method, l1={"coupling": 40}, l2=l2, **options)
    assert result.weights[1] == 0 and result.weights[3] == 0.3 and result.errors is None
    assert result.weights[2] == 0 or method == "pseudolikelihood"
    tolerance = {"exact": 1e-4, "pseudolikelihood": 0.1, "pcd": 0.02}[method]
    np.testing.assert_allclose(result.weights, best, atol=tolerance)


def test_errors_are_given_only_where_they_are_valid():
    states = draws(ll.ising(ll.Grid(3), -0.5, 0.2), 300)
    errors = ll.fit(ll.ising(ll.Grid(3)), states, nonnegative="coupling").errors
    assert np.isnan(errors[0]) and errors[1] > 0
    assert ll.fit(ll.ising(ll.Grid(3)), states, fixed=["field"]).errors[1] == 0
    twice = [
        ll.Feature([0], value),
        ll.Feature([0], value),
        ll.Feature([1], value),
        ll.Feature([2], indicator(1), scale=0),
    ]
    result = ll.fit(ll.Model(range(3), (-1, 1), twice), states)
    assert result.converged and np.isnan(result.errors).tolist() == [True, True, False, True]


def test_a_table_of_indicators_learns_the_frequencies():
    model, counts = ll.from_factors({("a", "b"): np.ones((2, 3))}), np.array([[5, 1, 9], [2, 30, 3]])
    rows = [{"a": a, "b": b} for (a, b), count in np.ndenumerate(counts) for _ in range(count)]
    for method in METHODS[:2]:
        learnt = ll.marginals(ll.fit(model, rows, method=method).model).joint(["a", "b"])
        np.testing.assert_allclose(learnt, counts / 50, atol=1e-5)


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_the_units_of_a_feature_do_not_matter(size):
    model = known_model("metric")
    states, (data, smoothness) = draws(model, 200), model.features
    scaled = ll.Model(GRID, 5, [ll.Feature(GRID.sites, data.function, scale=size), smoothness])
    for method in METHODS[:2]:
        plain, other = (ll.fit(each, states, method=method) for each in (model, scaled))
        np.testing.assert_allclose(other.weights * [size, 1], plain.weights, rtol=1e-4)
        np.testing.assert_allclose(other.errors * [size, 1], plain.errors, rtol=1e-3)


def test_a_sparse_graph_is_recovered():
    graph = nx.random_regular_graph(3, 30, seed=0)
    states = draws(ll.ising(graph, np.random.default_rng(0).choice([-0.4, 0.4], 45)), 5000)
    result = ll.fit(fully_connected(30), states, l1={"coupling": 600})
    assert result.method == "pseudolikelihood" and len(result.model.features) == 2
    found = result.to_networkx()
    assert set(map(frozenset, found.edges)) == set(map(frozenset, graph.edges))
    assert all(0.2 < abs(weight) < 0.45 for *_, weight in found.edges(data="weight"))
    assert not result.to_networkx(threshold=0.5).edges


@pytest.mark.parametrize("method", METHODS)
def test_a_denoiser_is_trained_on_pairs(method):
    rng, pairs = np.random.default_rng(0), []
    for length in range(30, 36):
        grid = ll.Grid((2, length))
        noisy = ll.Feature(grid.sites, distance_to(5 * rng.random(grid.shape), quadratic), 0.4, name="data")
        model = ll.Model(
            grid, 6, [noisy, ll.Feature(grid.edges, truncated_linear(2), 0.7, name="smoothness")]
        )
        pairs.append((model.with_weights([1, 1]), draws(model, 1, length)[0]))
    result = ll.fit(pairs, method=method, nonnegative=True, seed=0)
    assert result.converged and (np.abs(result.weights - [0.4, 0.7]) < 3 * result.errors).all()
    assert result.errors.max() < 0.15
    if method == "exact":
        for same in ll.fit(*zip(*pairs, strict=True)), ll.fit(pairs[2][0], iter(pairs)):
            np.testing.assert_allclose(same.weights, result.weights)
        assert result.score(pairs).value == pytest.approx(-result.history[-1] / 6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fault", ["constant", "twins", "sum"])
def test_an_optimum_at_infinity_is_reported(method, fault):
    states = draws(ll.ising(ll.Grid(5), 0.3), 400)
    if fault == "sum":  # No one feature is at its extreme, but three spins are never all alike.
        states, culprit = states[np.abs(states[:, :3].sum(axis=1)) < 3], r"'coupling' on \([01], [12]\)"
    else:
        states[:, 1] = 1 if fault == "constant" else states[:, 3]
        culprit = r"'field' on \(1,\)" if fault == "constant" else r"'coupling' on \(1, 3\)"
    with pytest.warns(ll.ConvergenceWarning, match=f"at infinity.*{culprit}"):
        result = ll.fit(fully_connected(5), states, method=method)
    assert not result.converged and np.isfinite(result.weights).all() and result.errors is None
    assert ll.fit(fully_connected(5), states, method=method, l2=0.5, seed=0).converged


def test_infinity_is_seen_from_a_warm_start_and_beside_bounds():
    states = np.repeat([[-1, -1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, 1]], [7, 2, 39, 2], axis=0)
    for model, data, options in (
        (ll.ising(GRID, 10), np.ones((50, 3, 3)), {"fixed": "field"}),
        (fully_connected(3), states, {"nonnegative": "coupling", "method": "pseudolikelihood"}),
        (fully_connected(40), np.ones((5, 40)), {}),
    ):
        with pytest.warns(ll.ConvergenceWarning, match="at infinity"):
            ll.fit(model, data, **options)


def test_one_state_of_a_dense_glass_has_an_honest_error():
    graph = ll.Graph(nx.complete_graph(40))
    couplings = np.random.default_rng(0).normal(size=len(graph.edges)) / 40**0.5
    model = ll.Model(graph, (-1, 1), [ll.Feature(graph.edges, -product, 0.4, scale=couplings)])
    results = [ll.fit(model, state) for state in ll.sample(model, 1, chains=60, seed=0).last]
    assert 0.75 < np.std([(each.weights - 0.4) / each.errors for each in results]) < 1.25


def test_pcd_does_not_trust_chains_that_stay_in_the_basin_of_the_data():
    grid, rng, mask = ll.Grid((10, 10)), np.random.default_rng(4), np.tile(np.arange(10) // 5, (10, 1))
    data = [
        ll.Feature(grid.sites, distance_to(mask + rng.normal(0, 0.7, mask.shape), quadratic))
        for _ in range(3)
    ]
    pairs = [(ll.Model(grid, 2, [each, ll.Feature(grid.edges, step)]), mask) for each in data]
    with pytest.warns(ll.ConvergenceWarning, match="did not mix"):
        ll.fit(pairs, method="pcd", l2=0.1, iterations=64, seed=0)


def test_a_single_exception_keeps_the_optimum_finite():
    states = np.ones((5000, 2), int)
    states[0, 0], states[::2, 1] = -1, -1
    model = ll.Model(range(2), (-1, 1), [ll.Feature([0], value)])
    assert ll.fit(model, states).weights == pytest.approx(-np.log(4999) / 2, abs=1e-3)


def test_running_out_of_iterations_and_walls_are_reported():
    states = draws(ll.ising(ll.Grid(5), 0.8), 400)
    for method, message in ("exact", "not reached in 2 iterations"), ("pcd", "not settled"):
        with pytest.warns(ll.ConvergenceWarning, match=message):
            assert not ll.fit(fully_connected(5), states, method=method, iterations=2, seed=0).converged
    same = ll.Feature([0, 1], lambda a, b: 0 if a == b else np.inf)
    model, rows = ll.Model(range(2), 2, [same, ll.Feature([0], value)]), [[0, 0]] * 3 + [[1, 1]]
    assert ll.fit(model, rows).weights[1] == pytest.approx(np.log(3), abs=1e-5)
    with pytest.warns(ll.ConvergenceWarning, match="the chain is reducible"):
        assert not ll.fit(model, rows, method="pseudolikelihood").converged


def test_infinite_weights_stay_fixed():
    line = ll.Grid(5)
    truth = ll.Model(
        line, 2, [ll.Feature(line.edges, indicator(1, 1), np.inf), ll.Feature(line.sites, value, -1.0)]
    )
    for method in METHODS:
        result = ll.fit(truth.with_weights([np.inf, 0]), draws(truth, 500), method=method, l2=0.1, seed=0)
        assert result.weights[0] == np.inf and abs(result.weights[1] + 1) < 3 * result.errors[1]


def test_the_held_out_score_and_the_result():
    model = known_model("ising")
    samples, valid = ll.sample(model, 300, method="exact", seed=0), draws(model, 200, seed=1)
    result = ll.fit(model, samples, valid=valid)
    logs = -result.model.energy(valid) - exact_log_partition(result.model)
    assert (result.held_out.value, result.held_out.error) == pytest.approx(
        (logs.mean(), logs.std(ddof=1) / 200**0.5)
    )
    assert result.score(valid, method="pseudolikelihood").kind == "log-pseudolikelihood"
    assert "held-out log-likelihood" in repr(result) and len(result.plot().axes) == 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).errors, result.errors)


def test_pcd_gives_the_same_bits_on_any_threads():
    model = known_model("potts")
    one, two = (ll.fit(model, draws(model, 100), method="pcd", seed=3, threads=n).weights for n in (1, 2))
    assert one == two


def test_auto_leaves_a_wide_model_to_pseudolikelihood_and_exact_refuses_it():
    model = ll.ising(ll.Grid((200, 200)), 0.3)
    state = ll.sample(model, 1, seed=0).last[0]
    result = ll.fit(model, state)
    assert result.method == "pseudolikelihood" and abs(result.weights[0] - 0.3) < 3 * result.errors[0]
    with pytest.raises(MemoryError, match="exact inference would need"):
        ll.fit(model, state, method="exact")


ISING, UP = ll.ising(ll.Grid(2)), [[1, 1], [1, -1]]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((ISING,), {}, "needs data"),
        ((ISING, [[0, 1]]), {}, "0 is not a label"),
        ((ISING, [[1, np.nan]]), {}, "state 0 has no value"),
        ((ISING, np.empty((0, 2))), {}, "no states"),
        ((ISING, [1, 1, 1]), {}, "shape ends with"),
        ((ISING.condition({1: 1}), UP), {}, "state 1 is one that the model or its evidence forbids"),
        (([(ISING, UP), (ll.potts(ll.Grid(2), 2), [0, 0])],), {}, "pair 1: .*same features"),
        (
            ([(ISING, UP), (ISING.with_weights([1, 2]), UP)],),
            {"fixed": "field"},
            "pair 1: .* fixed at 2 here",
        ),
        (([ISING], [UP, UP]), {}, "1 models but 2 labellings"),
        ((ll.Model(["a"], 2), [0]), {}, "no weight to learn"),
        ((ISING, UP), {"fixed": True}, "no weight to learn"),
        ((ISING, UP), {"fixed": "J"}, "fixed: no feature is named 'J'"),
        ((ISING, UP), {"nonnegative": [0, 1]}, "2 booleans"),
        ((ISING, UP), {"l1": -1}, "l1 must be at least 0"),
        ((ISING, UP), {"l2": [1, 2, 3]}, "l2 needs one number or 2"),
        ((ISING, UP), {"method": "sgd"}, "method must be one of"),
        ((ISING, UP), {"valid": [[5, 5]]}, "5 is not a label"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ll.fit(*arguments, **options)


@pytest.mark.skipif(not NLTCS.is_dir(), reason="needs the public data")
def test_nltcs_has_the_documented_likelihood():
    train, test = (
        2 * np.loadtxt(NLTCS / f"nltcs.{part}.data.gz", int, delimiter=",") - 1 for part in ("train", "test")
    )
    assert ll.fit(fully_connected(16), train).score(test).value == pytest.approx(-6.028, abs=1e-3)


def test_a_weight_is_found_far_from_zero():
    pushes = [ll.Feature([0], value, 300.0), ll.Feature([0], indicator(1))]
    fitted = ll.fit(ll.Model([0], 2, pushes), [[0], [1]] * 50, fixed=[True, False])
    assert fitted.model.weights == pytest.approx([300, -300], abs=1e-3)


@pytest.mark.parametrize("options", [{"l1": 1e-3}, {"nonnegative": True}])
def test_nearly_equal_features_reach_the_optimum(options):
    grid, rng = ll.Grid(400), np.random.default_rng(0)
    scales = rng.normal(size=400) + 1e-3 * rng.normal(size=(6, 400))
    model = ll.Model(grid, 2, [ll.Feature(grid.sites, value, 0.0, scale=scale) for scale in scales])
    state = (rng.random(400) < 1 / (1 + np.exp(scales[0] + 1e3 * (scales[1] - scales[2])))).astype(int)
    price = options.get("l1", 0)

    def objective(parts):  # Of the weights' positive and negative parts.
        fields = (parts[:6] - parts[6:]) @ scales
        slope = scales @ (state - 1 / (1 + np.exp(fields)))
        return fields @ state + np.logaddexp(0, -fields).sum() + price * parts.sum(), np.r_[
            slope, -slope
        ] + price

    bounds = [(0, None)] * 6 + [(0, None if price else 0)] * 6
    truth = minimize(objective, np.zeros(12), jac=True, bounds=bounds, tol=1e-15).fun
    weights = ll.fit(model, state, **options).model.weights
    assert objective(np.r_[weights.clip(0), (-weights).clip(0)])[0] < truth + 1e-3
