import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear import physics
from tests.truth import all_states, exact_observables, probabilities

TC = physics.critical_temperature()


def torus(side):
    return ll.ising(ll.Grid((side, side), periodic=True))


def test_reweighting_agrees_with_kaufman_between_the_runs():
    smooth = ll.sweep(torus(16), np.linspace(2.6, 2.0, 5), sweeps=50_000, seed=0).reweight(41)
    exact = physics.kaufman((16, 16), smooth.temperatures)
    assert smooth.reliable.all() and len(smooth.plot().axes) == 5
    for name in "energy", "specific_heat":
        estimate, truth = getattr(smooth, name), getattr(exact, name)
        assert (np.abs(estimate.value - truth) < 4 * estimate.error).all()
        assert (estimate.error < 0.03 * np.abs(truth)).all()


def test_reweighting_with_continuous_energies_matches_enumeration():
    model = ll.ising(ll.Grid((3, 4)), np.random.default_rng(0).random(17) + 0.3)
    smooth = ll.sweep(model, [1.0, 2.0, 4.0, np.inf], sweeps=50_000, seed=0).reweight([1.4, 3.0])
    for at, temperature in enumerate(smooth.temperatures):
        for name, truth in exact_observables(model, temperature).items():
            if name != "magnetization":
                assert (
                    abs(getattr(smooth, name).value[at] - truth) < 4 * getattr(smooth, name).error[at] < 0.06
                )


def test_reweighting_does_not_bridge_a_gap_or_extrapolate():
    curve = ll.sweep(torus(64), [1.5, 3.5], seed=0)
    assert curve.reweight([1.5, 2.3, 3.5]).reliable.tolist() == [True, False, True]
    with pytest.raises(ValueError, match="range that was swept"):
        curve.reweight([4.0])


def test_binder_crossings_find_tc():
    found = physics.finite_size_scaling(
        torus, [8, 16, 32], np.linspace(1.5, 3.5, 9), target_error=1e-3, seed=0
    )
    critical = found.critical_temperature
    assert found.converged and abs(critical.value - TC) < 3 * critical.error < 0.03
    assert found.nu.value == pytest.approx(1, abs=0.15) and len(found.plot().axes) == 6


def test_a_target_beyond_what_one_run_keeps_is_met_by_more_runs():
    found = physics.finite_size_scaling(torus, [4, 8], np.linspace(1.5, 3.5, 9), target_error=1.5e-3, seed=0)
    assert found.converged and found.crossings.error[0] < 1.5e-3 * found.crossings.value[0]


def test_scaling_takes_the_sizes_that_it_was_given():
    found = physics.finite_size_scaling(
        lambda side: ll.ising(nx.grid_2d_graph(side, side, periodic=True)),
        [8, 16],
        [2.2, 2.3],
        target_error=2e-3,
        seed=0,
    )
    assert found.sizes == (8, 16) and found.nu.value == pytest.approx(1, abs=0.15)


def test_no_crossing_is_an_error():
    with pytest.raises(ValueError, match="do not cross between T = 3 and 4"):
        physics.finite_size_scaling(torus, [8, 16], [3.0, 3.5, 4.0], seed=0)
    with pytest.raises(ValueError, match="no symmetry"):
        physics.finite_size_scaling(
            lambda side: ll.ising(ll.Grid((side, side)), field=0.05), [4, 8], [2, 3, 4], seed=0
        )
    with pytest.raises(ValueError, match="do not cross"):
        physics.binder_crossing([ll.sweep(torus(side), [2.5, 2.7], seed=0) for side in (8, 16)])


@pytest.mark.parametrize(
    ("model", "decay"),
    [
        (ll.ising(ll.Grid(40, periodic=True)), np.tanh(0.8)),
        (ll.ising(ll.Grid(40), -1), np.tanh(0.8)),
        (ll.potts(ll.Grid((1, 40), periodic=True), 3, 2.0), np.expm1(1.6) / (np.exp(1.6) + 2)),
    ],
)
def test_correlations_of_a_chain_decay_exactly(model, decay):
    found = physics.correlation(ll.sample(model, 5000, temperature=1.25, thin=5, chains=4, seed=0))
    assert (
        np.abs(found.function.value - decay**found.distances)
        < 4 * found.function.error + 0.01 * found.function.value
    ).all()
    np.testing.assert_allclose(found.full.ravel()[:21], found.function.value, atol=1e-12)
    if all(model.domain.periodic):
        assert abs(found.length.value - np.sqrt(decay) / (1 - decay)) < 4 * found.length.error < 0.8
    assert len(found.plot().axes) == 2


def test_the_correlation_length_at_tc_is_universal():
    samples = ll.sample(torus(24), 8000, temperature=TC, method="swendsen-wang", thin=2, seed=0)
    length = physics.correlation(samples).length
    assert abs(length.value / 24 - 0.90505) < 4 * length.error / 24 < 0.1  # Salas and Sokal (2000)
    cold = ll.sample(torus(24), 500, temperature=1.8, seed=0)
    assert physics.correlation(cold).function.value[-1] == pytest.approx(
        physics.onsager_magnetization(1.8) ** 2, abs=0.01
    )
    assert abs(physics.correlation(cold, connected=True).function.value[-1]) < 0.002


def test_the_connected_length_of_a_chain_in_a_field():
    """The two eigenvalues of the transfer matrix give the decay."""
    small, large = np.linalg.eigvalsh(np.exp(np.array([[1.1, -1], [-1, 0.9]])))
    samples = ll.sample(ll.ising(ll.Grid(32, periodic=True), field=0.1), 20_000, thin=3, chains=4, seed=0)
    length, decay = physics.correlation(samples, connected=True).length, small / large
    assert abs(length.value - np.sqrt(decay) / (1 - decay)) < 4 * length.error < 0.6
    ramp = ll.Model(ll.Grid(32), 8, [ll.Feature(ll.Grid(32).edges, ll.features.linear, 0.3)])
    assert physics.correlation(ll.sample(ramp, 20_000, seed=0)).length.value < 2


def test_overlaps_match_enumeration():
    grid = ll.Grid((3, 3), periodic=True)
    model = ll.ising(grid, np.random.default_rng(0).normal(size=18))
    states, chances = all_states(model).reshape(-1, 9), probabilities(model, 0.8)
    size, square, fourth = (chances @ np.abs(states @ states.T / 9) ** power @ chances for power in (1, 2, 4))
    found = physics.overlap(
        ll.sample(model, 5000, temperature=0.8, chains=4, thin=5, method="tempering", seed=0)
    )
    curve, binder = ll.sweep(model, [0.8], seed=0), 1 - fourth / (3 * square**2)
    for estimate, truth in (
        (found.mean_square, square),
        (found.binder, binder),
        (curve.overlap[0], size),
        (curve.overlap_binder[0], binder),
    ):
        assert abs(estimate.value - truth) < 4 * estimate.error < 0.08
    assert len(found.plot().axes) == 1 and "|q|" in curve.table()


def test_hysteresis():
    free = physics.hysteresis(ll.ising(ll.Grid((20, 20)), 0.0), 2.0, temperature=1.5, seed=0)
    np.testing.assert_allclose(free.magnetization.value, np.tanh(free.fields / 1.5), atol=0.03)
    assert abs(free.area.value) < 4 * free.area.error
    potts = physics.hysteresis(ll.potts(ll.Grid((20, 20)), 3, 1e-9), [0.0, 1.0], seed=0).magnetization.value
    np.testing.assert_allclose(potts, [0, np.expm1(1.5) / (np.exp(1.5) + 2)], atol=0.02)
    fast, slow = (
        physics.hysteresis(torus(24), 2.0, temperature=1.5, sweeps=sweeps, seed=0) for sweeps in (3, 100)
    )
    assert fast.area.value > slow.area.value > 20 * slow.area.error and len(slow.plot().axes) == 1


def stripes(side):
    grid = ll.Grid((side, side), True, [(1, 0), (0, 1), (1, 1), (1, -1)])
    weights = zip(grid.offsets, [-1, -1, 1, 1], strict=True)
    return ll.Model(grid, (-1, 1), [ll.Feature(grid.along(v), lambda a, b: a * b, w) for v, w in weights])


def clock(side):
    grid = ll.Grid((side, side), periodic=True)
    return ll.Model(grid, 6, [ll.Feature(grid.edges, lambda a, b: -np.cos((a - b) * np.pi / 3))])


@pytest.mark.parametrize("build", [stripes, clock])
def test_scaling_refuses_an_order_parameter_that_misses_some_order(build):
    with pytest.raises(ValueError, match="does not describe all the ways"):
        physics.finite_size_scaling(build, [4, 8], [1.0, 2.0, 3.0], sweeps=200, method="gibbs", seed=0)
