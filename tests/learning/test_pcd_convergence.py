"""PCD against exact maximum likelihood on cold, multimodal and constrained models."""

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import loglinear as ll
from loglinear.features import costs, energy_table, product, quadratic, value
from loglinear.learning import persistent
from loglinear.learning.examples import as_examples
from loglinear.learning.mixing import find_unmixed_features
from tests.truth import all_states

L2 = 0.1
MAX_EXCESS_LOSS = 1.0  # Nats. A weight that is off by one standard error costs 0.5.


def build_cold_glass(rng):
    graph = ll.Graph(nx.complete_graph(7))
    coupling = ll.Feature(graph.edges, -product, rng.uniform(0.3, 2), rng.normal(size=21), "given")
    return ll.Model(graph, (-1, 1), [coupling, ll.Feature(graph.sites, value, 0.2, rng.normal(size=7))])


def build_blume_capel(rng):
    graph = ll.Graph(nx.complete_graph(6))
    coupling = rng.uniform(0.3, 2)
    features = [
        ll.Feature(graph.edges, -product, coupling, name="given"),
        ll.Feature(graph.sites, lambda spin: spin**2, 2.5 * coupling),
    ]
    return ll.Model(graph, (-1, 0, 1), features)


def build_stiff_chain(rng):
    chain = ll.Grid(7)
    scales = rng.normal(0, 0.3, 6)
    scales[rng.integers(6)] = rng.uniform(2, 15)
    features = [
        ll.Feature(chain.edges, quadratic, 1.0, scales, "given"),
        ll.Feature(chain.sites, value, 0.5, rng.normal(size=7)),
    ]
    return ll.Model(chain, 3, features)


def build_constrained_ring(rng):
    ring = ll.Graph(nx.cycle_graph(6))
    tables = np.where(rng.random((6, 3, 3)) < 0.3, np.inf, rng.normal(size=(6, 3, 3)))
    tables[:, 0, 0] = 0
    features = [ll.Feature(ring.edges, costs(tables), name="given"), ll.Feature(ring.sites, value, 0.1)]
    return ll.Model(ring, 3, features)


def compute_excess_loss(model, states, learned_weight):
    """The enumerated penalized loss at `learned_weight`, the second weight, less its minimum."""
    features = model.feature_values(all_states(model))
    data_sum = model.feature_values(states)[:, 1].sum()

    def compute_loss(weight):
        energies = model.weights[0] * features[:, 0] + weight * features[:, 1]
        return weight * data_sum + len(states) * logsumexp(-energies) + L2 * weight**2

    return compute_loss(learned_weight) - minimize(lambda point: compute_loss(point[0]), [0.0]).fun


@pytest.mark.filterwarnings("ignore::loglinear.ConvergenceWarning")
def test_wrong_fit_is_never_converged():
    converged_count = 0
    wrong_count = 0
    for build_model in build_cold_glass, build_blume_capel, build_stiff_chain, build_constrained_ring:
        for seed in range(5):
            model = build_model(np.random.default_rng(seed))
            states = ll.sample(model, 200, method="exact", seed=seed).states[0]
            options = {"fixed": "given", "l2": L2, "iterations": 64, "sweeps": 4, "seed": seed}
            result = ll.fit(model, states, method="pcd", **options)
            is_wrong = compute_excess_loss(model, states, result.weights[1]) > MAX_EXCESS_LOSS
            assert not (is_wrong and result.converged), (build_model.__name__, seed)
            converged_count += result.converged
            wrong_count += is_wrong
    assert converged_count >= 6
    assert wrong_count >= 2


def test_chains_that_agree_far_from_data_are_not_converged(monkeypatch):
    """With no steps, the weights have no noise, and only the gradient shows that they are wrong."""
    model = ll.Model(range(2), 2, [ll.Feature([0], energy_table([0, 1]))])
    zeros = np.zeros(1)
    monkeypatch.setattr(persistent, "_newton_step", lambda *arguments: (zeros, zeros, 0.0))
    monkeypatch.setattr(persistent, "feature_sums", lambda examples: np.array([150.0]))
    with pytest.warns(ll.ConvergenceWarning, match="not settled"):
        ll.fit(model, [[0, 0]] * 150 + [[1, 0]] * 50, method="pcd", iterations=64, seed=0)


@pytest.mark.parametrize(
    ("frozen_chains", "frozen_sites", "state_count", "is_unmixed"),
    [(0, 0, 1000, False), (1, 50, 1, True), (100, 1, 1000, True), (100, 1, 1, False)],
    ids=["independent", "one-chain", "one-site", "one-site-within-error"],
)
def test_frozen_chains_and_sites_are_detected(frozen_chains, frozen_sites, state_count, is_unmixed):
    grid = ll.Grid(50)
    model = ll.Model(grid, 2, [ll.Feature(grid.sites, value)])
    example = as_examples(model, np.zeros((state_count, 50), int))[1][0]
    draws = np.random.default_rng(0).integers(2, size=(24, 200, 50))
    draws[:, :frozen_chains, :frozen_sites] = 1
    if frozen_sites == 1:
        draws[:, frozen_chains:, 0] = 0
    assert find_unmixed_features(example, draws, np.ones(1, bool), np.ones(1))[0] == is_unmixed
