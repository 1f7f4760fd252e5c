import itertools
import time

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import loglinear as ll
from loglinear.exact import split_into_cases
from loglinear.features import costs, distance_to, energy_table, indicator, quadratic, truncated_linear
from loglinear.physics.exact import kaufman

from ..strategies import random_model, seeds
from ..truth import (
    SIGNIFICANCE,
    all_states,
    exact_log_partition,
    exact_marginals,
    exact_observables,
    least_energy,
    p_value,
    probabilities,
)

EXACT = pytest.mark.parametrize("method", ["exact", "enumerate"])


def conditioned(seed, forbid):
    model, _ = random_model(seed, forbid)
    labels = model.labels if isinstance(model.labels, dict) else {0: model.labels}
    return model.condition({0: labels[0][-1]}) if seed % 3 == 0 else model


@EXACT
@given(seeds, st.sampled_from([0, 0.2]), st.sampled_from([1e-3, 0.7, np.inf]))
def test_random_models_match_the_definitions(method, seed, forbid, temperature):
    model = conditioned(seed, forbid)
    if least_energy(model) == np.inf:
        for verb in ll.minimize, ll.marginals, ll.log_partition:
            with pytest.raises(ValueError, match="no allowed state"):
                verb(model, method=method)
        return
    total = ll.log_partition(model, temperature=temperature, method=method)
    assert total.value == pytest.approx(exact_log_partition(model, temperature), rel=1e-12, abs=1e-12)
    assert (total.exact, total.error, total.method) == (True, 0, method)
    found = ll.marginals(model, temperature=temperature, method=method)
    np.testing.assert_allclose(found.probabilities, exact_marginals(model, temperature), atol=1e-11)
    best = ll.minimize(model, method=method)
    assert best.energy == best.lower_bound == model.energy(best.state) == pytest.approx(least_energy(model))
    assert best.optimal


@EXACT
@given(seeds)
def test_joints_of_any_scope(method, seed):
    model = conditioned(seed, 0.1)
    assume(least_energy(model) < np.inf)
    found, size = ll.marginals(model, method=method), model.domain.size
    whole = probabilities(model, 1.0).reshape([len(found[variable]) for variable in range(size)])
    np.testing.assert_allclose(found.joint(range(size)), whole, atol=1e-12)
    for scope in itertools.permutations(range(size), 2):
        np.testing.assert_allclose(found.joint(scope), np.einsum(whole, range(size), scope), atol=1e-12)
    np.testing.assert_allclose(found.joint([0, 0]), np.diag(found[0]), atol=1e-12)


def test_joints_of_a_family_give_the_mean_energy():
    grid = ll.Grid((8, 8), periodic=True)
    tables = ll.marginals(ll.ising(grid), temperature=2.3).joint(grid.edges)
    assert -(tables * [[1, -1], [-1, 1]]).sum() / 64 == pytest.approx(kaufman((8, 8), 2.3).energy)
    unlinked = ll.marginals(ll.ising(grid, 0.0, 0.5)).joint(grid.along((3, 0)))
    np.testing.assert_allclose(unlinked[:, 1, 1], 1 / (1 + np.exp(-1)) ** 2)


def test_cliques_of_many_blocks_match_enumeration():
    rng = np.random.default_rng(0)
    counts = [2, 3, 5, 2, 4, 3, 2, 2, 3, 2, 7]
    scopes = [rng.permutation(11)[:arity].tolist() for arity in [2] * 25 + [3, 4, 5, 6, 7]]
    features = [
        ll.Feature(scope, energy_table(rng.normal(size=np.take(counts, scope))), 0.3) for scope in scopes
    ]
    model = ll.Model(range(11), dict(enumerate(counts)), features)
    tree, listed = (ll.marginals(model, method=method) for method in ("exact", "enumerate"))
    np.testing.assert_allclose(tree.probabilities, listed.probabilities, atol=1e-12)
    np.testing.assert_allclose(tree.joint(scopes[-1]), listed.joint(scopes[-1]), atol=1e-12)
    assert ll.minimize(model).energy == ll.minimize(model, method="enumerate").energy


def test_a_tree_that_does_not_fit_is_solved_case_by_case(monkeypatch):
    monkeypatch.setattr("loglinear.exact.cases.WORK_PER_BYTE", 1e4)
    rng, grid = np.random.default_rng(0), ll.Grid((12, 12))
    tables = rng.normal(size=(len(grid.edges), 2, 2))
    tables[::2, 1, 1] = np.inf
    model = ll.Model(grid, 2, [ll.Feature(grid.edges, costs(tables))]).condition({(0, 0): 0})
    assert len(split_into_cases(model.lowered, 2e5)[1]) >= 3
    whole, split = (ll.marginals(model, method="exact", max_memory=limit) for limit in (1e9, 2e5))
    np.testing.assert_allclose(split.probabilities, whole.probabilities, atol=1e-12)
    np.testing.assert_allclose(split.joint(grid.edges), whole.joint(grid.edges), atol=1e-12)
    assert ll.log_partition(model, max_memory=2e5).value == pytest.approx(
        ll.log_partition(model).value, rel=1e-13
    )
    assert ll.minimize(model, method="exact", max_memory=2e5).energy == ll.minimize(model).energy


def test_a_torus_matches_kaufman():
    found = ll.log_partition(ll.ising(ll.Grid((8, 12), periodic=True)), temperature=2.269)
    assert found.exact
    assert found.value == pytest.approx(kaufman((8, 12), 2.269).log_partition, rel=1e-12)


def test_sparse_features_are_tabulated():
    grid = ll.Grid(3)
    features = [
        ll.Feature(grid.sites, distance_to([3, 20, 9], quadratic), 0.05),
        ll.Feature(grid.edges, truncated_linear(5)),
        ll.Feature([0, 1, 2], indicator(4, 5, 6), -12.0),
    ]
    model = ll.Model(grid, 24, features)
    np.testing.assert_allclose(ll.marginals(model).probabilities, exact_marginals(model), atol=1e-12)


def test_huge_energies_that_cancel_do_not_underflow():
    agree = ll.Feature(ll.Grid(3).edges, energy_table([[0, np.inf], [np.inf, 0]]))
    model = ll.Model(
        ll.Grid(3), 2, [agree, ll.Feature(ll.Grid(3).sites, costs([[0, 5000], [0, 0], [5001, 0]]))]
    )
    assert ll.marginals(model)[1][1] == pytest.approx(1 / (1 + np.exp(-1)))
    assert ll.log_partition(model).value == pytest.approx(-5000 + np.log1p(np.exp(-1)), abs=1e-9)


def test_textbook_cases():
    twice = ll.from_factors([(("A", "B"), 2 * np.eye(2)), (("A", "C"), 2 * np.eye(2))])
    assert np.exp(ll.log_partition(twice).value) == pytest.approx(8)
    joint = ll.from_factors({("a", "b"): [[0.4, 0], [0.3, 0.3]]})
    assert ll.minimize(joint, method="exact").state.tolist() == [0, 0]
    assert ll.marginals(joint).probabilities.argmax(axis=1).tolist() == [1, 0]
    assert ll.log_partition(joint.condition({"a": 1, "b": 0})).value == pytest.approx(np.log(0.3))


@pytest.mark.parametrize("graph", [nx.path_graph(100_000), nx.star_graph(20_000)], ids=["path", "star"])
def test_large_trees(graph):
    model, size = ll.ising(graph, 0.5), len(graph)
    assert ll.log_partition(model).value == pytest.approx(np.log(2) + (size - 1) * np.log(2 * np.cosh(0.5)))
    assert ll.marginals(model.condition({0: 1}))[1][1] == pytest.approx((1 + np.tanh(0.5)) / 2)


def test_evidence_makes_a_large_grid_tractable():
    observed = np.ones((200, 200), bool)
    observed[50:56, 50:56] = False
    found = ll.marginals(
        ll.ising(ll.Grid((200, 200))).condition(np.ones((200, 200)), observed), temperature=3
    )
    assert found.exact
    assert 0.5 < found[52, 52][1] < found[50, 50][1] < found[0, 0][1] == 1


@pytest.mark.parametrize(
    "domain", [ll.Grid((8192, 8192)), nx.complete_graph(200), nx.grid_2d_graph(90, 90)], ids=len
)
def test_what_is_too_large_is_refused_at_once_with_its_size(domain):
    ll.log_partition(ll.ising(ll.Grid(3)))
    began = time.perf_counter()
    with pytest.raises(MemoryError, match=r"would need about 10\^\d+ GB"):
        ll.marginals(ll.ising(domain), method="exact")
    assert time.perf_counter() - began < 10


def test_limits_are_named():
    model = ll.ising(ll.Grid((14, 14)))
    with pytest.raises(MemoryError, match=r"max_memory is 0\.001 GB"):
        ll.log_partition(model, method="exact", max_memory=1e6)
    with pytest.raises(MemoryError, match=r"2\^196\.0 states"):
        ll.log_partition(model, method="enumerate")


@pytest.mark.parametrize("seed", range(6))
def test_exact_draws_match_enumeration(seed):
    model = next(
        m
        for m in (conditioned(100 * seed + n, 0.15) for n in range(99))
        if np.isfinite(m.energy(all_states(m))).sum() > 6
    )
    result = ll.sample(model, 5000, chains=4, method="exact", temperature=0.8, seed=0)
    assert p_value(model, result.states, 0.8) > SIGNIFICANCE
    np.testing.assert_allclose(result.energy, model.energy(result.states))
    assert (result.burn_in, result.converged) == (0, True)


def test_exact_draws_fail_at_the_wrong_temperature_and_continue():
    model = ll.ising(ll.Grid((3, 3)), field=0.1)
    whole = ll.sample(model, 20_000, method="exact", temperature=2.0, seed=0)
    assert p_value(model, whole.states, 2.1) < SIGNIFICANCE < p_value(model, whole.states, 2.0)
    np.testing.assert_allclose(whole.magnetization, whole.states.mean(axis=(2, 3)))
    first = ll.sample(model, 5, method="exact", temperature=2.0, seed=0)
    np.testing.assert_array_equal(ll.sample(model, 7, init=first).states, whole.states[:, 5:12])


def test_a_sweep_of_exact_draws():
    model = ll.ising(ll.Grid((3, 4), periodic=True))
    curve = ll.sweep(model, [1.5, 3.0], method="exact", sweeps=4000, seed=0)
    for row, temperature in enumerate([1.5, 3.0]):
        for name, value in exact_observables(model, temperature).items():
            assert abs(getattr(curve, name).value[row] - value) < 4 * getattr(curve, name).error[row]
