"""Every kernel against enumeration."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given

import loglinear as ll
from loglinear.features import (
    costs,
    distance_to,
    energy_table,
    indicator,
    product,
    quadratic,
    step,
    truncated_linear,
)
from loglinear.kernels.compiling import has_wide_vectors
from loglinear.sampling import lattice_chains
from tests.strategies import grids, random_model, seeds
from tests.truth import SIGNIFICANCE, all_states, assert_samples_match, p_value, probabilities

RNG = np.random.default_rng(1)
TORUS, OPEN = ll.Grid((3, 4), periodic=True), ll.Grid((3, 4))
TRIANGULAR = ll.Grid((3, 3), periodic=True, offsets=[(1, 0), (0, 1), (1, 1)])
SMALL = ll.Grid((2, 3))
MULTIGRAPH = ll.Graph(nx.MultiGraph([(0, 1), (0, 1), (1, 2), (2, 2), (2, 0), (3, 4)]))


def random_tables(grid, labels):
    pairs = RNG.normal(size=(len(grid.edges), labels, labels))
    singles = RNG.normal(size=(*grid.shape, labels))
    return ll.Model(
        grid, labels, [ll.Feature(grid.edges, costs(pairs)), ll.Feature(grid.sites, costs(singles))]
    )


def glass(domain):
    return ll.ising(domain, RNG.normal(size=len(domain.edges)), RNG.normal(size=domain.shape))


def denoiser(labels, sites=3, distance=None, weight=0.5):
    grid = ll.Grid(sites)
    data = ll.Feature(grid.sites, distance_to(np.array([0.15, 0.7, 0.4])[:sites] * labels, quadratic), 0.2)
    prior = ll.Feature(grid.edges, distance or truncated_linear(3), weight, scale=[1, 2][: sites - 1])
    return ll.Model(grid, labels, [data, prior])


def scaled_table(grid, table):
    scale = np.r_[0, RNG.normal(size=len(grid.edges) - 1)]
    return ll.Model(grid, len(table), [ll.Feature(grid.edges, energy_table(table), 0.8, scale)])


def mixed_orders(labels):
    rng, scopes = np.random.default_rng(0), [(0, 1, 2, 3), (4, 2, 0), (1, 4), (3,)]
    tables = [energy_table(rng.normal(size=(labels,) * len(scope))) for scope in scopes]
    return ll.Model(range(5), labels, map(ll.Feature, scopes, tables, strict=True))


CASES = {
    "3x3 torus": (ll.ising(ll.Grid((3, 3), periodic=True)), 3.0, "lattice-bits"),
    "3x4 torus in a field": (ll.ising(TORUS, 0.8, 0.3), 2.5, "lattice-bits"),
    "2x2 torus": (ll.ising(ll.Grid((2, 2), periodic=True)), 4.0, "lattice-bits"),
    "open antiferromagnet": (ll.ising(OPEN, -1, 0.5), 2.0, "lattice-bits"),
    "1xN": (ll.ising(ll.Grid((1, 7), periodic=True)), 1.5, "lattice-bits"),
    "cube": (ll.ising(ll.Grid((2, 2, 3), periodic=(False, False, True))), 3.0, "lattice-bits"),
    "triangular antiferromagnet": (ll.ising(TRIANGULAR, -1), 2.0, "lattice-bits"),
    "diluted ±J": (ll.ising(TORUS, RNG.choice([-1, 0, 1], 24)), 2.0, "lattice-bits"),
    "two clamped sites": (ll.ising(OPEN).condition({(0, 0): 1, (1, 2): -1}), 2.0, "lattice-bits"),
    "rare flips": (ll.ising(ll.Grid(4, periodic=True), 0.2, 2.6), 1.0, "lattice-bits"),
    "one spin": (ll.ising(ll.Grid(1), field=0.4), 1.0, "lattice-real"),
    "no edges": (ll.ising(ll.Grid((2, 2), offsets=[]), field=[[0, 1], [-1, 0.5]]), 1.0, "lattice-real"),
    "glass": (glass(TORUS), 2.0, "lattice-real"),
    "asymmetric tables": (random_tables(OPEN, 2), 1.0, "lattice-real"),
    "clamped glass": (glass(OPEN).condition({(0, 0): 1, (1, 2): -1}), 1.5, "lattice-real"),
    "potts": (ll.potts(SMALL, ["r", "g", "b"]), 1.0, "few-labels"),
    "three-label tables": (random_tables(SMALL, 3), 1.5, "few-labels"),
    "graph": (glass(MULTIGRAPH), 2.0, "graph-spins"),
    "clamped graph": (glass(MULTIGRAPH).condition({2: -1}), 2.0, "graph-spins"),
    "denoiser": (denoiser(10), 1.0, "few-labels" if has_wide_vectors() else "many-labels"),
    "denoiser, 20 labels": (denoiser(20), 1.0, "many-labels"),
    "denoiser, 70 labels": (denoiser(70, sites=2), 10.0, "many-labels"),
    "steep denoiser": (denoiser(70, sites=2, distance=quadratic, weight=1), 1.0, "many-labels"),
    "a table per edge": (random_tables(ll.Grid((3, 3), periodic=True), 3), 3.0, "many-labels"),
    "scaled asymmetric table": (scaled_table(SMALL, RNG.normal(size=(4, 4))), 1.5, "few-labels"),
    "scaled table with a hole": (
        scaled_table(SMALL, [[0, 1, 2], [np.inf, 0, 1], [2, 1, 0]]),
        2.0,
        "many-labels",
    ),
    "clamped potts": (ll.potts(SMALL, 3, RNG.random(7)).condition({(0, 0): 2, (1, 2): 1}), 0.7, "few-labels"),
    "potts in a field": (ll.metric_mrf(nx.cycle_graph(5), RNG.random((5, 4)), step), 1.0, "few-labels"),
    "potts on a torus": (ll.potts(ll.Grid((2, 3), periodic=True), 4), 1.5, "few-labels"),
    "hard squares": (
        ll.Model(OPEN, 2, [ll.Feature(OPEN.edges, indicator(1, 1), np.inf)]),
        1.0,
        "many-labels",
    ),
    "triples": (
        ll.Model(range(4), (-1, 1), [ll.Feature(ll.Scopes([(0, 1, 2), (1, 2, 3)]), product)]),
        1.5,
        "graph-spins",
    ),
    "clamped tables of two to four spins": (mixed_orders(2).condition({4: 1}), 1.5, "graph-spins"),
    "tables of two to four variables": (mixed_orders(3), 1.5, "general"),
    "clause": (ll.Model(range(9), 2, [ll.Feature(range(9), indicator(*[1] * 9), -5)]), 1.0, "general"),
    "no features": (ll.Model(["a", "b"], {"a": 3, "b": ("x", 1.5)}), 1.0, "many-labels"),
}


SLOW = {"clause": 200}  # Sweeps between draws, where 40 are too few.
CLUSTERED = [name for name, case in CASES.items() if case[0].lowered.bonds is not None]


@pytest.mark.parametrize("name", CASES)
def test_gibbs_matches_enumeration(name):
    model, temperature, kernel = CASES[name]
    assert_samples_match(
        model, temperature, kernel=kernel, thin=SLOW.get(name, 40), chains=100 if name in SLOW else 400
    )


@pytest.mark.parametrize("name", [name for name in CASES if name != "steep denoiser"])
def test_metropolis_matches_enumeration(name):
    assert_samples_match(
        *CASES[name][:2], method="metropolis", thin=300 if name in SLOW or "den" in name else 60, chains=200
    )


@pytest.mark.parametrize("method", ["swendsen-wang", "largest-cluster", "wolff"])
@pytest.mark.parametrize("name", CLUSTERED)
def test_clusters_match_enumeration(name, method):
    assert_samples_match(*CASES[name][:2], method=method, thin=25, chains=300)


@pytest.mark.parametrize(
    "name", ["3x3 torus", "clamped glass", "graph", "potts", "denoiser, 20 labels", "triples"]
)
def test_tempering_matches_enumeration(name):
    model, temperature, kernel = CASES[name]
    result = assert_samples_match(
        model, temperature / 2, kernel=kernel, method="tempering", chains=100, thin=60
    )
    assert result.ladder[0] == temperature / 2 and result.swap_rates.min() > 0.2


def test_tempering_crosses_a_barrier_that_traps_gibbs():
    model = ll.ising(ll.Grid((3, 3), periodic=True), field=0.02)
    assert_samples_match(model, 0.5, method="tempering", chains=100, thin=200)
    assert (
        p_value(
            model,
            ll.sample(model, 40, temperature=0.5, chains=100, thin=200, method="gibbs", seed=0).states,
            0.5,
        )
        < SIGNIFICANCE
    )


@pytest.mark.parametrize("method", ["gibbs", "metropolis"])
def test_a_few_chains_on_a_graph_match_enumeration(method):
    for graph in nx.petersen_graph(), nx.star_graph(9):
        model = glass(ll.Graph(graph)).condition({3: 1})
        assert_samples_match(model, 2.0, kernel="graph-flips", chains=2, draws=8000, method=method)


def test_a_few_chains_on_a_large_graph_agree_with_many():
    graph = ll.Graph(nx.gnm_random_graph(700, 2000, seed=0))
    model = glass(graph)
    few, many = (ll.sample(model, 1000, temperature=3.0, chains=chains, seed=0) for chains in (3, 16))
    np.testing.assert_allclose(few.energy, model.energy(few.states), rtol=1e-12)
    np.testing.assert_allclose(few.magnetization, few.states.mean(axis=2), atol=1e-12)
    one, other = ll.analysis.estimate(few.energy), ll.analysis.estimate(many.energy)
    assert few.kernel != many.kernel and abs(one.value - other.value) < 4 * np.hypot(one.error, other.error)


@pytest.mark.parametrize("method", ["metropolis", "largest-cluster", "wolff"])
@pytest.mark.parametrize("temperature", [3.0, np.inf])
def test_certain_moves_do_not_trap_a_chain(method, temperature):
    """Plain Metropolis in a fixed order flips these stripes for ever, since no flip changes the energy."""
    model, stripes = ll.ising(ll.Grid((2, 4), periodic=True)), [[1, -1, 1, -1]] * 2
    assert_samples_match(model, temperature, method=method, init=stripes, thin=50)


def test_wolff_sweeps_are_not_biased_by_their_length():
    result = ll.sample(
        CASES["3x3 torus"][0], 200_000, temperature=3.0, method="wolff", keep_states=False, seed=0
    )
    assert result.energy.mean() / 9 == pytest.approx(ll.physics.kaufman((3, 3), 3.0).energy, abs=0.01)


@pytest.mark.parametrize("name", ["triples", "three-label tables", "hard squares"])
def test_clusters_refuse_other_models(name):
    with pytest.raises(ValueError, match="needs an Ising model"):
        ll.sample(CASES[name][0], 1, method="wolff")


def test_bonds_that_cancel_are_gone():
    grid = ll.Grid((2, 4))
    rungs = ll.Scopes([((0, x), (1, x)) for x in range(4)])
    model = ll.Model(grid, (-1, 1), [ll.Feature(grid.edges, product, -1.0), ll.Feature(rungs, product, 1.0)])
    for method in "gibbs", "swendsen-wang":
        assert_samples_match(model, 2.0, method=method)


@pytest.mark.parametrize("name", ["3x4 torus in a field", "diluted ±J", "clamped glass"])
def test_one_chain_to_a_cell_matches_enumeration(name, monkeypatch):
    monkeypatch.setattr(lattice_chains, "_words_per_chain", lambda *_: 8)
    assert_samples_match(*CASES[name][:2], chains=100, draws=100)


@pytest.mark.parametrize("method", ["gibbs", "metropolis", "tempering"])
@given(seeds)
def test_random_models_match_enumeration(method, seed):
    assert_samples_match(random_model(seed)[0], 1.5, chains=50, thin=30, method=method)


@pytest.mark.filterwarnings("ignore:the chain is reducible")
@pytest.mark.parametrize("method", ["gibbs", "metropolis"])
@given(seeds)
def test_random_constrained_models_match_enumeration_unless_they_say_otherwise(method, seed):
    model = random_model(seed, forbid=0.15)[0]
    assume(model.energy(all_states(model)).min() < np.inf)
    assume(ll.sample(model, 1, burn_in=0, seed=0).warning is None)
    assert_samples_match(model, 2.0, chains=50, thin=200, method=method)


def random_lattice_model(grid, seed):
    rng = np.random.default_rng(seed)
    coupling = [1.0, -0.8, rng.choice([-1, 0, 1], len(grid.edges)), rng.normal(size=len(grid.edges))][
        seed % 4
    ]
    if seed % 3:
        return ll.ising(grid, coupling, [0.0, 0.25, rng.normal(size=grid.shape)][seed // 12 % 3])
    return ll.metric_mrf(grid, rng.random((*grid.shape, 3)) * (seed // 12 % 2), step, np.abs(coupling))


# Each number of neighbours compiles a kernel of its own, so the grids keep to a few.
@pytest.mark.parametrize("method", ["gibbs", "metropolis", "swendsen-wang", "largest-cluster", "wolff"])
@given(grids(longest=3, most_offsets=2), seeds)
def test_random_lattices_match_enumeration(method, grid, seed):
    assume(grid.size <= 9)
    assert_samples_match(random_lattice_model(grid, seed), 3.0, chains=100, thin=25, method=method)


@pytest.mark.parametrize("method", ["gibbs", "metropolis", "swendsen-wang"])
@given(grids(longest=40, most_offsets=2), seeds)
def test_running_measures_are_exact_on_larger_lattices(method, grid, seed):
    """The kernels measure with the neighbours that they sample with, so a wrong one anywhere would show."""
    model, chains = random_lattice_model(grid, seed), [1, 2, 9][seed // 7 % 3]
    result = ll.sample(model, 3, temperature=3.0, chains=chains, burn_in=1, method=method, seed=seed)
    np.testing.assert_allclose(result.energy, model.energy(result.states), rtol=1e-11, atol=1e-9)
    np.testing.assert_allclose(
        result.magnetization, result.states.reshape(chains, 3, -1).mean(axis=2), atol=1e-12
    )


@pytest.mark.parametrize("method", ["metropolis", "swendsen-wang", "largest-cluster", "wolff"])
@pytest.mark.parametrize("shape", [(70, 9), (5, 131)])
def test_every_method_agrees_with_kaufman_across_many_words(method, shape):
    curve = ll.sweep(ll.ising(ll.Grid(shape, periodic=True)), [2.3], sweeps=30_000, method=method, seed=0)
    exact = ll.physics.kaufman(shape, 2.3)
    assert abs(curve.energy.value - exact.energy) < 4 * curve.energy.error < 0.02
    assert abs(curve.specific_heat.value - exact.specific_heat) < 4 * curve.specific_heat.error


@pytest.mark.parametrize("labels", [3, 16, 40])
def test_a_long_potts_ring_has_its_exact_energy(labels):
    ring = ll.potts(ll.Grid(5000, periodic=True), labels, 2.0)
    energy = ll.analysis.estimate(ll.sample(ring, 300, keep_states=False, seed=0).energy / 5000)
    assert abs(energy.value + 2 * np.exp(2) / (np.exp(2) + labels - 1)) < 4 * energy.error < 0.02


def test_the_distribution_test_rejects_wrong_samplers():
    model, rng = CASES["3x3 torus"][0], np.random.default_rng(0)
    states = all_states(model)

    def exact(temperature):
        return states[rng.choice(len(states), 16_000, p=probabilities(model, temperature))]

    assert p_value(model, exact(3.0), 3.0) > SIGNIFICANCE
    assert p_value(model, exact(3.15), 3.0) < SIGNIFICANCE
    # Updating all the sites at once, as a checkerboard does along the seam of an odd torus.
    spins = exact(3.0)
    for _ in range(10):
        field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
        spins = np.where(rng.logistic(size=spins.shape) < 2 * field / 3.0, 1, -1)
    assert p_value(model, spins, 3.0) < SIGNIFICANCE


@pytest.mark.parametrize("name", ["3x3 torus", "clamped glass", "hard squares", "potts"])
def test_infinite_temperature_is_uniform_over_the_allowed_states(name):
    assert_samples_match(CASES[name][0], np.inf, thin=10)


@pytest.mark.parametrize("name", ["3x4 torus in a field", "glass", "potts"])
@pytest.mark.parametrize("temperature", [1e-6, 5e-324])
def test_frozen_chains_only_go_downhill(name, temperature):
    model = CASES[name][0]
    starts = all_states(model)[::37]
    result = ll.sample(model, 10, temperature=temperature, init=starts, burn_in=0, seed=0)
    energy = np.column_stack([model.energy(starts), model.energy(result.states)])
    assert (np.diff(energy) <= 1e-12).all() and energy[:, -1].mean() < energy[:, 0].mean()


@pytest.mark.parametrize("name", ["3x4 torus in a field", "glass", "three-label tables"])
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_the_unit_of_energy_does_not_matter(name, factor):
    model, temperature, kernel = CASES[name]
    result = ll.sample(
        model.with_weights(model.weights * factor),
        40,
        temperature=temperature * factor,
        chains=400,
        thin=40,
        method="gibbs",
        seed=0,
    )
    assert result.kernel == kernel and p_value(model, result.states, temperature) > SIGNIFICANCE


@pytest.mark.parametrize("labels", [3, 20])
@pytest.mark.parametrize("weight", [0.0, 1e-35, 1e-141])
def test_vanishing_pairs_leave_the_costs_intact(labels, weight):
    model = ll.metric_mrf(ll.Grid(2), 3 * np.random.default_rng(0).random((2, labels)), step, weight)
    assert_samples_match(model, thin=1)


def test_a_strong_potts_coupling_stays_in_range():
    result = ll.sample(ll.potts(TORUS, 3, coupling=1000), 5, chains=20, seed=0)
    assert (result.energy == -24_000).all() and set(result.states.ravel()) == {0, 1, 2}


def test_forbidden_labels_pin_a_spin():
    features = [ll.Feature(OPEN.edges, product, -0.5), ll.Feature([(1, 1)], energy_table([np.inf, 2]), 0.0)]
    assert_samples_match(ll.Model(OPEN, (-1, 1), features), kernel="lattice-bits")
