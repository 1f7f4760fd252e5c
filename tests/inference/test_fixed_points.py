"""Belief propagation and mean field on models with several modes."""

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.features import costs, equal, product, value
from loglinear.inference import cross_check, fixed_points
from tests import multimodal

METHODS = ("bp", "mean-field")
TORUS = ll.Grid((4, 4), periodic=True)


def build_cold_model(seed):
    """A loopy model with 2 or 3 ordered states, hidden by permuting each variable's labels, in a field."""
    rng = np.random.default_rng(seed)
    graph = ll.Graph(nx.random_regular_graph(4, 7, seed=seed))
    label_count = int(rng.integers(2, 4))
    orders = np.array([rng.permutation(label_count) for _ in graph])
    first, second = orders[graph.edges.positions.T]
    tables = (first[:, :, None] != second[:, None]) * rng.uniform(3, 6, (len(graph.edges), 1, 1))
    fields = rng.choice([0.02, 0.3, 2.0]) * rng.normal(size=(7, label_count))
    features = [ll.Feature(graph.edges, costs(tables)), ll.Feature(graph.sites, costs(fields))]
    if seed % 3 == 0:
        features.append(ll.Feature((0, 3, 5), product, 0.01))
    return ll.Model(graph, label_count, features)


@pytest.mark.parametrize("method", METHODS)
def test_converged_results_match_enumeration_on_cold_models(method):
    converged_count = 0
    for seed in range(24):
        model = build_cold_model(seed)
        found = ll.marginals(model, method=method)
        converged_count += found.converged
        if found.converged or method == "bp":
            expected = ll.marginals(model, method="enumerate")
            np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=0.04)
    assert 0 < converged_count < 24


@pytest.mark.parametrize(
    "model",
    [ll.ising(TORUS, 1, 0.01), ll.ising(TORUS), ll.ising(TORUS, -1), ll.potts(ll.Grid((3, 3), True), 5, 3)],
)
def test_bp_mixes_fixed_points_of_comparable_weight(model):
    found = ll.marginals(model, method="bp")
    assert not found.converged
    assert "fixed points of comparable free energy" in found.verdict
    np.testing.assert_allclose(found.probabilities, ll.marginals(model).probabilities, atol=1e-3)
    assert ll.log_partition(model, method="bp").value == pytest.approx(
        ll.log_partition(model).value, abs=0.01
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("side", [6, 60])
@pytest.mark.parametrize(("total_field", "expected"), [(0, False), (0.3, False), (8, True)])
def test_only_negligible_fixed_points_allow_convergence(method, side, total_field, expected):
    model = ll.ising(ll.Grid((side, side), periodic=True), 1, total_field / side**2)
    assert ll.log_partition(model, method=method).converged == expected


@pytest.mark.parametrize("method", METHODS)
def test_one_bistable_block_among_many_prevents_convergence(method):
    graph = ll.Graph(nx.ring_of_cliques(12, 4))
    coupling = [2 if first // 4 == second // 4 else 0.001 for first, second in graph.edges]
    field = np.repeat([0.01] + [0.8, -0.8] * 5 + [0.8], 4)
    assert not ll.marginals(ll.ising(graph, coupling, field), method=method).converged


def test_bp_finds_stable_phase_that_its_default_start_misses():
    grid = ll.Grid((3, 4), periodic=True)
    vacancies = ll.Feature(grid.sites, lambda spin: spin * spin, 1.5)
    features = [ll.Feature(grid.edges, product, -1), vacancies, ll.Feature(grid.sites, value, -0.001)]
    model = ll.Model(grid, (-1, 0, 1), features)
    found = ll.log_partition(model, temperature=0.2, method="bp")
    assert found.value == pytest.approx(ll.log_partition(model, temperature=0.2).value, abs=0.01)


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("bp", ll.potts(ll.Grid(50), 3, 9)),
        ("bp", ll.ising(TORUS, 0.34)),
        ("mean-field", ll.ising(TORUS, 0.24)),
    ],
)
def test_provably_unique_fixed_point_needs_no_restart(method, model, monkeypatch):
    monkeypatch.delattr(fixed_points.FixedPoints, "_run_restarts")
    assert ll.marginals(model, method=method).converged


def test_mean_field_detects_modes_separated_by_hard_constraints():
    model = ll.Model(range(2), 2, [ll.Feature((0, 1), equal, np.inf)])
    assert not ll.marginals(model, method="mean-field").converged


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("length", [4, 2000])
def test_unique_but_overconfident_fixed_point_is_not_converged(method, length):
    """The ring has two modes, of probability 0.73 and 0.27."""
    model = ll.ising(ll.Grid(length, periodic=True), 12, 0.5 / length)
    assert not ll.marginals(model, method=method, iterations=2000).converged


@pytest.mark.parametrize("has_junction_tree", [True, False])
@pytest.mark.parametrize(("seed", "variable_count"), [(0, 7), (4, 7), (8, 7), (20, 7), (25, 7), (57, 24)])
def test_cross_check_detects_missing_mode(seed, variable_count, has_junction_tree, monkeypatch):
    if not has_junction_tree:
        multimodal.hide_junction_trees(monkeypatch)
        monkeypatch.setattr(cross_check, "has_small_junction_tree", lambda *arguments: False)
    model = multimodal.build_cold_model(seed, variable_count)
    found = ll.marginals(model, method="bp")
    assert np.abs(found.probabilities - ll.marginals(model, method="exact").probabilities).max() > 0.2
    assert not found.converged
    assert "misses probability" in found.verdict
