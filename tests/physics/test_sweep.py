import csv
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear import physics
from loglinear.features import product
from tests.truth import exact_observables

TC = physics.critical_temperature()
SMALL = ll.Grid((4, 3), periodic=(True, False))
CHECKERBOARD = (-1) ** np.indices(SMALL.shape).sum(axis=0).ravel()


def torus(*shape, **options):
    return ll.ising(ll.Grid(shape, periodic=True), **options)


def potts_order(states):
    return (3 * np.max([(states == label).mean(axis=1) for label in range(3)], axis=0) - 1) / 2


@pytest.mark.parametrize("shape", [(16, 16), (30, 30), (64, 64), (12, 35)])
def test_energy_and_specific_heat_agree_with_kaufman(shape):
    temperatures = [3.0, 1.5, TC, 2.1, 2.5]
    curve = ll.sweep(
        torus(*shape), temperatures, sweeps=200_000 if shape != (64, 64) else 600_000, method="gibbs", seed=0
    )
    exact = physics.kaufman(shape, temperatures)
    assert curve.ess.min() > 200 and curve.temperatures.tolist() == temperatures
    for name in "energy", "specific_heat":
        estimate, truth = getattr(curve, name), getattr(exact, name)
        assert (np.abs(estimate.value - truth) < 4 * estimate.error).all()
        assert (estimate.error < 0.05 * np.abs(truth)).all()


def test_intervals_cover_the_exact_values():
    model, temperatures = torus(16, 16), [1.8, TC, 3.0]
    curves = [ll.sweep(model, temperatures, method="gibbs", seed=seed) for seed in range(100)]
    exact = physics.kaufman((16, 16), temperatures)
    for name in "energy", "specific_heat":
        pulls = np.array(
            [(getattr(c, name).value - getattr(exact, name)) / getattr(c, name).error for c in curves]
        )
        assert ((np.abs(pulls) < 1.96).sum(axis=0) >= 88).all()
        assert (pulls.std(axis=0) > 0.75).all()  # Nor are they needlessly wide.
    # An error that ignores autocorrelation fails the same test.
    naive = np.sqrt(exact.specific_heat[1] * TC**2 / 256 / 10_000)
    assert sum(abs(curve.energy.value[1] - exact.energy[1]) < 1.96 * naive for curve in curves) < 60


@pytest.mark.parametrize(
    ("model", "name", "order"),
    [
        (ll.ising(SMALL, field=0.2), "uniform", None),
        (ll.ising(SMALL, np.linspace(0.2, 1.4, 20), -0.1), "uniform", None),
        (ll.ising(SMALL, -1, 0.4), "staggered", lambda states: states @ CHECKERBOARD / 12),
        (ll.ising(nx.path_graph(6), -1), "staggered", lambda states: states @ (-1) ** np.arange(6) / 6),
        (ll.ising(nx.cycle_graph(5), -1), "uniform", None),
        (ll.potts(ll.Grid((2, 3)), 3, 2.0), "potts", potts_order),
    ],
)
def test_every_observable_matches_enumeration(model, name, order):
    curve = ll.sweep(model, [2.0, 4.0], sweeps=100_000, seed=0)
    assert curve.order == name and name in curve.order_parameter.name and curve.converged.all()
    for at, temperature in enumerate(curve.temperatures):
        for observable, truth in exact_observables(model, temperature, order).items():
            estimate = getattr(curve, observable)[at]
            assert abs(estimate.value - truth) < 4 * estimate.error < 0.1, observable


def test_a_constant_series_has_defined_errors():
    curve = ll.sweep(torus(8, 8), [0.1, 1e-300], sweeps=1000, method="gibbs", seed=0)
    assert curve.energy.value.tolist() == [-2, -2] and curve.energy.error.tolist() == [0, 0]
    assert curve.specific_heat.value.tolist() == [0, 0] and curve.binder.value == pytest.approx(2 / 3)
    assert curve.ess.tolist() == [1000, 1000] and curve.converged.all()


def test_a_sign_that_never_changed_is_not_claimed():
    signed = ll.sweep(torus(16, 16), [1.0], method="gibbs", seed=0).magnetization
    assert signed.error >= abs(signed.value) * 0.99
    weak, strong = (ll.sweep(torus(8, 8, field=h), [1.0], method="gibbs", seed=0) for h in (0.002, 0.5))
    assert not weak.converged[0] and abs(weak.magnetization.value - np.tanh(0.128)) < weak.magnetization.error
    assert strong.converged[0] and strong.magnetization.error < 1e-3


def test_short_and_trapped_runs_are_marked():
    curve = ll.sweep(torus(64, 64), [1.5, TC], sweeps=2000, method="gibbs", seed=0)
    assert curve.converged.tolist() == [True, False] and curve.table().splitlines()[2].endswith("*")
    assert "not converged" in [text.get_text() for text in curve.plot().axes[5].get_legend().get_texts()]
    glass = torus(16, 16, coupling=np.random.default_rng(0).normal(size=512))
    assert ll.sweep(glass, [0.1, 3.0], method="gibbs", seed=0).converged.tolist() == [False, True]
    once = ll.sweep(torus(4, 4), [2.0], sweeps=1, seed=0)
    assert not once.converged[0] and once.energy.error[0] == np.inf


def test_threads_change_nothing():
    one, two = (ll.sweep(torus(32, 32), np.linspace(2, 3, 20), seed=3, threads=threads) for threads in (1, 2))
    np.testing.assert_array_equal(one.binder.value, two.binder.value)
    np.testing.assert_array_equal(one.specific_heat.error, two.specific_heat.error)


def test_memory_does_not_grow_with_the_sweeps():
    model, peaks = torus(8, 8), []
    for sweeps in 1, 100_000, 1_000_000:
        tracemalloc.start()
        ll.sweep(model, [2.0, 3.0], sweeps=sweeps, method="gibbs", seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_csv_keeps_every_digit(tmp_path):
    curve = ll.sweep(torus(4, 4), [3.0, np.inf], sweeps=500, seed=0)
    curve.to_csv(tmp_path / "curve.csv")
    rows = list(csv.DictReader((tmp_path / "curve.csv").read_text().splitlines()))
    assert [float(row["binder_error"]) for row in rows] == curve.binder.error.tolist()


@pytest.mark.parametrize("temperatures", [[], [1, 0], [[1, 2]], [np.nan], "hot"])
def test_bad_temperatures(temperatures):
    with pytest.raises((ValueError, TypeError), match="temperatures"):
        ll.sweep(torus(4, 4), temperatures)


def test_auto_takes_clusters_near_the_transition_and_tempering_in_a_glass():
    assert ll.sweep(torus(32, 32), [1.2, TC, 5.0], seed=0).methods == ("gibbs", "largest-cluster", "gibbs")
    glass = torus(3, 4, coupling=np.random.default_rng(3).normal(size=24), field=0.05)
    curve = ll.sweep(glass, [0.3, 6.0], sweeps=40_000, seed=0)
    assert curve.methods == ("tempering", "gibbs") and curve.converged.all()
    assert 0.2 < curve.swap_rates[0] < 1 and np.isnan(curve.swap_rates[1])
    for name, truth in exact_observables(glass, 0.3).items():
        assert abs(getattr(curve, name).value[0] - truth) < 4 * getattr(curve, name).error[0], name


def blume_capel(grid):
    return ll.Model(
        grid, (-1, 0, 1), [ll.Feature(grid.edges, product, -1.0), ll.Feature(grid.sites, np.square, 1.9)]
    )


@pytest.mark.parametrize(
    ("model", "temperature"),
    [
        (torus(4, 4, field=0.01), 1.0),
        (torus(4, 4, field=1.5 * np.random.default_rng(2).normal(size=(4, 4))), 0.4),
        (ll.ising(nx.disjoint_union(nx.complete_graph(6), nx.complete_graph(6))), 0.8),
        (blume_capel(ll.Grid((3, 3), periodic=True)), 0.25),
    ],
)
def test_auto_is_right_where_a_cold_chain_would_be_trapped(model, temperature):
    curve = ll.sweep(model, [temperature], sweeps=30_000, seed=0)
    exact = exact_observables(model, temperature)
    assert curve.converged[0]
    for name in "energy", "magnetization", "abs_magnetization":
        assert abs(getattr(curve, name).value[0] - exact[name]) < 4 * getattr(curve, name).error[0] < 0.2, (
            name
        )


def test_gibbs_admits_that_it_is_trapped():
    fields = 1.5 * np.random.default_rng(0).normal(size=(32, 32))
    assert not ll.sweep(torus(32, 32, field=fields), [0.3], sweeps=3000, method="gibbs", seed=0).converged[0]
    # All zeros is metastable here, and the ordered state has an energy near 1.9 - 2.
    assert (
        ll.sweep(blume_capel(ll.Grid((32, 32), periodic=True)), [0.3], method="gibbs", seed=0).energy.value
        < -0.09
    )
    signed = ll.sweep(
        ll.potts(ll.Grid((16, 16)), 3), [0.4], sweeps=1000, chains=1, method="gibbs", seed=1
    ).magnetization
    assert abs(signed.value[0] - 1) <= max(4 * signed.error[0], 0.01)


def test_target_error():
    temperatures = [1.8, TC, 4.0]
    curve = ll.sweep(torus(16, 16), temperatures, target_error=0.01, seed=0)
    assert curve.converged.all() and len(set(curve.sweeps)) == 3
    for estimate in curve.specific_heat, curve.susceptibility:
        assert (estimate.error <= 0.01 * estimate.value).all()
    assert (
        np.maximum(*(each.error / each.value for each in (curve.specific_heat, curve.susceptibility))) > 0.006
    ).all()
    exact = physics.kaufman((16, 16), temperatures).specific_heat
    assert (np.abs(curve.specific_heat.value - exact) < 4 * curve.specific_heat.error).all()
    capped = ll.sweep(torus(16, 16), [3.0], target_error={"energy": 1e-7}, max_sweeps=5000, seed=0)
    assert capped.sweeps[0] == 5000 and not capped.converged[0]
    with pytest.raises(ValueError, match="a name in target_error"):
        ll.sweep(torus(4, 4), [3.0], target_error={"heat": 0.1})


def test_observables():
    watch = {"bond": lambda s: s[0] * s[1], "from the end": lambda s: s[0] * s[:3]}
    curve = ll.sweep(ll.ising(ll.Grid(8)), [1.0, 3.0], observables=watch, target_error={"bond": 0.05}, seed=0)
    exact, bond = np.tanh(1 / curve.temperatures), curve.observables["bond"]
    assert (np.abs(bond.value - exact) < 4 * bond.error).all() and (bond.error <= 0.05 * bond.value).all()
    np.testing.assert_allclose(
        curve.observables["from the end"].value, exact[:, None] ** np.arange(3), atol=0.1
    )
    assert "bond" in curve.table() and "observable_bond" in curve.columns()
    assert "bond" in [axes.get_ylabel() for axes in curve.plot().axes]


def test_an_observable_can_reach_a_small_target():
    watch = {"bond": lambda s: s[0] * s[1]}
    curve = ll.sweep(ll.ising(ll.Grid(4)), [1.0], observables=watch, target_error={"bond": 0.006}, seed=0)
    assert curve.converged[0] and curve.sweeps[0] < 100_000
    with pytest.raises(ValueError, match="built-in"):
        ll.sweep(ll.ising(ll.Grid(4)), [1.0], observables={"energy": np.sum})


def test_a_first_order_transition_is_not_missed():
    model, transition = ll.potts(ll.Grid((32, 32), periodic=True), 100), 1 / np.log(11)
    curve = ll.sweep(model, [0.3, 1.02 * transition], sweeps=3000, seed=0)
    assert curve.converged[0] and curve.energy.value[0] < -1.99
    assert not curve.converged[1] or curve.energy.value[1] > -0.5


def test_cold_rugged_models_with_a_clear_order_have_no_stripes():
    grid = ll.Grid((48, 48), periodic=True)
    for model in ll.potts(grid, 6), ll.ising(grid, -1, 0.3), ll.ising(grid).condition({(0, 0): 1}):
        curve = ll.sweep(model, [0.3, 0.4], sweeps=3000, method="gibbs", seed=0)
        assert curve.chains == 4 and (curve.order_parameter.value > 0.99).all()
