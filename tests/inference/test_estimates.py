import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.features import costs, energy_table, indicator, product, truncated_linear
from loglinear.inference.answers import Answer
from loglinear.physics.exact import kaufman

CRITICAL = 2 / np.log(1 + 2**0.5)


def glass():
    rng, grid = np.random.default_rng(0), ll.Grid((6, 6), periodic=True)
    return ll.ising(grid, rng.normal(size=72), 0.3 * rng.normal(size=(6, 6)))


def hard_squares():
    grid = ll.Grid((6, 6))
    return ll.Model(
        grid, 2, [ll.Feature(grid.edges, indicator(1, 1), np.inf), ll.Feature(grid.sites, indicator(1), -0.5)]
    )


def walled_in():
    """No variable can change alone."""
    graph = ll.Graph(nx.cycle_graph(5))
    differ = ll.Feature(graph.edges, energy_table(np.where(np.eye(3), np.inf, 0)))
    copy = ll.Feature((0, 2), energy_table(np.where(np.eye(3), 0, np.inf)))
    return ll.Model(
        graph, 3, [differ, copy, ll.Feature(graph.sites, costs(np.random.default_rng(0).random((5, 3))))]
    )


MODELS = {
    "glass": glass,
    "potts": lambda: ll.potts(ll.Grid((6, 6)), 3, 1.0).condition({(0, 0): 2}),
    "triples": lambda: ll.Model(
        range(9), (-1, 1), [ll.Feature(ll.Scopes([(i, i - 1, i - 3) for i in range(3, 9)]), product, 0.8)]
    ),
    "hard squares": hard_squares,
    "walled in": walled_in,
}


@pytest.mark.parametrize("name", MODELS)
def test_annealing_finds_log_z_within_its_error(name):
    model = MODELS[name]()
    found = ll.log_partition(model, method="ais", sweeps=1000, seed=0)
    assert abs(found.value - ll.log_partition(model).value) < 3.5 * found.error < 0.3
    assert (found.exact, found.converged, found.method) == (False, True, "ais")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("memory", [12_000, 1e6])
def test_draws_from_mini_buckets_are_unbiased(name, memory):
    model = MODELS[name]()
    options = {"method": "mini-buckets", "max_memory": memory, "sweeps": 2000, "seed": 0}
    total, found = ll.log_partition(model, **options), ll.marginals(model, **options)
    assert abs(total.value - ll.log_partition(model).value) < 3.5 * total.error + 1e-9 < 0.3
    assert (np.abs(found.probabilities - ll.marginals(model).probabilities) <= 5 * found.errors + 1e-3).all()
    assert (total.exact, total.converged) == (False, True)


def test_tempering_averages_cross_walls():
    model = walled_in()
    found = ll.marginals(model, method="tempering", sweeps=5000, seed=0)
    np.testing.assert_allclose(found.probabilities, ll.marginals(model).probabilities, atol=0.02)


def test_the_errors_of_annealing_are_neither_too_small_nor_too_large():
    model = glass()
    truth = ll.log_partition(model).value
    results = [ll.log_partition(model, method="ais", sweeps=64, seed=seed) for seed in range(30)]
    assert 0.6 < np.sqrt(np.mean([((each.value - truth) / each.error) ** 2 for each in results])) < 1.4


def test_a_critical_torus_matches_kaufman():
    found = ll.log_partition(
        ll.ising(ll.Grid((64, 64), periodic=True)), temperature=CRITICAL, sweeps=3000, seed=0
    )
    truth = kaufman((64, 64), CRITICAL).log_partition
    assert abs(found.value - truth) < min(3 * found.error, 5e-4 * truth)


def test_a_run_that_is_far_too_short_says_so_and_widens_its_error():
    found = ll.log_partition(ll.ising(ll.Grid((64, 64), periodic=True)), temperature=2, sweeps=20, seed=0)
    assert not found.converged
    assert abs(found.value - kaufman((64, 64), 2).log_partition) < 3 * found.error


def test_annealing_at_extreme_temperatures():
    model = ll.potts(ll.Grid((4, 4)), 3).condition({(0, 0): 0})
    hot, cold = (
        ll.log_partition(model, temperature=each, method="ais", sweeps=300, seed=0) for each in (np.inf, 1e-6)
    )
    assert hot.value == pytest.approx(15 * np.log(3))
    assert cold.value == pytest.approx(24e6, abs=1)


@pytest.mark.parametrize("name", MODELS)
def test_averages_match_within_their_errors(name):
    model = MODELS[name]()
    found = ll.marginals(model, max_memory=1, sweeps=5000, seed=0)
    assert (found.exact, found.converged) == (False, True)
    assert (np.abs(found.probabilities - ll.marginals(model).probabilities) <= 5 * found.errors + 1e-4).all()
    assert found.errors.max() < 0.03


@pytest.mark.parametrize("temperature", [1.5, CRITICAL])
def test_auto_weighs_both_phases_where_bp_does_not_converge(temperature):
    model = ll.ising(ll.Grid((14, 14)), field=0.004)
    truth = ll.marginals(model, temperature=temperature).probabilities
    sampled = ll.marginals(model, temperature=temperature, max_memory=1, seed=0)
    assert np.abs(sampled.probabilities - truth).max() < 0.01
    assert not ll.marginals(model, temperature=temperature, method="bp").converged


def test_chains_look_for_the_phases_that_are_not_the_best():
    grid = ll.Grid((12, 12))
    model = ll.Model(
        grid, 3, [ll.Feature(grid.edges, energy_table([[0, 6, 8], [6, 0.001, 6], [8, 6, 0.002]]))]
    )
    assert not ll.marginals(model, method="gibbs", sweeps=500, seed=0).converged


def test_annealing_weighs_several_deep_valleys():
    data = 0.3 * np.random.default_rng(0).random((6, 6, 3))
    model = ll.metric_mrf(ll.Grid((6, 6)), data, truncated_linear(2), 5)
    found = ll.log_partition(model, method="ais", sweeps=2000, seed=0)
    assert abs(found.value - ll.log_partition(model).value) < 3 * found.error < 0.5


def test_a_reward_that_no_chain_can_find_is_not_trusted():
    model = ll.Model(range(40), 2, [ll.Feature(range(40), indicator(*[1] * 40), -30.0)])
    found = ll.log_partition(model, sweeps=64, seed=0)
    assert not found.converged
    assert abs(found.value - np.logaddexp(40 * np.log(2), 30)) < 3 * found.error
    assert not ll.marginals(model, sweeps=64, seed=0).converged


def test_chains_that_are_stuck_apart_have_not_converged():
    found = ll.marginals(ll.ising(ll.Grid((16, 16))), temperature=1, method="gibbs", sweeps=200, seed=0)
    assert not found.converged
    assert "not converged" in repr(found)
    with pytest.raises(ValueError, match="need an exact method"):
        found.joint([(0, 0), (0, 1)])


def test_threads_do_not_change_an_estimate():
    model = ll.ising(ll.Grid((48, 48)))
    one, two = (ll.marginals(model, temperature=2.3, sweeps=100, seed=0, threads=count) for count in (1, 2))
    np.testing.assert_array_equal(one.probabilities, two.probabilities)


def test_plots():
    named = ll.from_factors({("$a^$", "b"): [[3, 1], [1, 5]]})
    for model, pictures in (glass(), 2), (named, 1):
        figure = ll.marginals(model).plot()
        figure.canvas.draw()
        assert sum(len(axes.images) for axes in figure.axes) == pictures


@pytest.mark.parametrize(("error", "method"), [(0.06, "mini-buckets"), (np.inf, "tempering")])
def test_stuck_chains_do_not_win_by_a_slightly_smaller_error(error, method, monkeypatch):
    grid, even = ll.Grid((6, 6)), np.full((36, 2), 0.5)
    model = ll.Model(grid, 2, [ll.Feature(grid.edges, energy_table([[0, 0], [0, np.inf]]))])
    drawn = Answer("mini-buckets", False, even, even, error=error)
    chained = Answer("tempering", False, even, even, error=0.04)
    monkeypatch.setattr("loglinear.inference.summing.sample_by_mini_buckets", lambda *_: drawn)
    monkeypatch.setattr("loglinear.inference.summing.average_by_best_method", lambda *_: chained)
    assert ll.marginals(model, max_memory=1).method == method
