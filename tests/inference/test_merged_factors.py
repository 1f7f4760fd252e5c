"""Belief propagation on repeated and nested scopes, on trees, and under hard constraints."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from loglinear.features import costs, distance_to, energy_table, equal, linear, step
from loglinear.inference import edge_sums
from loglinear.structure import parallel_edges

from ..strategies import seeds


def assert_bp_is_exact(model, atol=1e-8):
    found = ll.marginals(model, method="bp")
    assert found.converged
    np.testing.assert_allclose(found.probabilities, ll.marginals(model).probabilities, atol=atol)
    assert ll.log_partition(model, method="bp").value == pytest.approx(ll.log_partition(model).value)
    assert ll.minimize(model, method="bp").energy == pytest.approx(ll.minimize(model, method="exact").energy)


@given(seeds)
def test_bp_is_exact_when_merged_scopes_form_a_tree(seed):
    rng = np.random.default_rng(seed)
    label_counts = rng.integers(2, 4, 9)
    features = []
    for clique in [(0, 1, 2, 3), (3, 4, 5), (5, 6), (3, 7)]:
        sizes = [len(clique), *rng.integers(1, len(clique) + 1, 4)]
        for size in sizes:  # Variable 8 closes cycles until it is clamped.
            scope = rng.permutation([*rng.permutation(clique)[:size], *[8] * rng.integers(2)]).tolist()
            table = rng.normal(size=label_counts[scope])
            table.flat[0] = rng.choice([0, np.inf])
            features.append(ll.Feature(scope, energy_table(table), rng.normal()))
    model = ll.Model(range(9), dict(enumerate(label_counts.tolist())), features)
    assert_bp_is_exact(model.condition({8: 1}))


def test_bp_sums_parallel_edges_of_a_large_model(monkeypatch):
    monkeypatch.setattr(parallel_edges, "_MAX_DEFAULT_ENTRIES", 0)
    rng = np.random.default_rng(0)
    grid = ll.Grid(12)
    features = [
        ll.Feature(grid.sites, costs(rng.random((12, 5)))),
        ll.Feature(grid.edges, linear, rng.random(11)),
        ll.Feature(grid.along([-1]), energy_table(rng.random((5, 5))), rng.random(11)),
    ]
    assert_bp_is_exact(ll.Model(grid, 5, features))
    monkeypatch.setattr(edge_sums, "_MAX_MESSAGE_ENTRIES", 0)
    assert "too large to sum" in ll.marginals(ll.Model(grid, 5, features), method="bp").verdict


def test_bp_is_exact_on_a_long_shuffled_path_with_ties():
    nodes = np.random.default_rng(0).permutation(3000).tolist()
    model = ll.ising(nx.path_graph(nodes), -6.0)
    assert ll.minimize(model, method="bp").energy == -6 * 2999
    found = ll.marginals(model.condition({nodes[0]: 1}), method="bp")
    assert found.converged
    assert found[nodes[-1]] @ [-1, 1] == pytest.approx(-(np.tanh(6) ** 2999))


def test_bp_decodes_an_ldpc_code():
    rng = np.random.default_rng(1)
    grid = ll.Grid(600)
    checks = ll.Scopes.from_positions(np.concatenate([rng.permutation(600).reshape(-1, 6) for _ in range(3)]))
    received = rng.random(600) < 0.03
    channel = ll.Feature(grid.sites, distance_to(received.astype(int), step), np.log(32))
    model = ll.Model(grid, 2, [channel, ll.Feature(checks, lambda *bits: sum(bits) % 2, np.inf)])
    assert ll.marginals(model, method="bp").probabilities[:, 0].min() > 0.9
    assert not ll.minimize(model, method="bp").state.any()


@pytest.mark.parametrize(("graph", "evidence"), [(nx.cycle_graph(5), {}), (nx.path_graph(3), {0: 0, 2: 1})])
def test_bp_rejects_an_infeasible_model(graph, evidence):
    domain = ll.Graph(graph)
    model = ll.Model(domain, 2, [ll.Feature(domain.edges, equal, np.inf)]).condition(evidence)
    with pytest.raises(ValueError, match="the model has no"):
        ll.log_partition(model, method="bp")
