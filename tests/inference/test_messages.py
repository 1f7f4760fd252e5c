import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import loglinear as ll
from loglinear.features import (
    costs,
    energy_table,
    linear,
    quadratic,
    step,
    truncated_linear,
    truncated_quadratic,
)

from ..strategies import random_model, random_pairwise, random_tree, seeds
from ..truth import exact_log_partition, exact_marginals, least_energy

DISTANCES = [
    step,
    linear,
    truncated_linear(2),
    truncated_linear(7.5),
    truncated_linear(30),
    quadratic,
    truncated_quadratic(9),
    truncated_quadratic(500),
    lambda a, b: np.sin(a - 2 * b),
]


def any_table(forbid):
    return lambda rng: energy_table(np.where(rng.random((3, 3)) < forbid, np.inf, rng.normal(size=(3, 3))))


@given(seeds, st.sampled_from([0, 0.15]), st.sampled_from([1e-9, 1, 1e12]))
def test_the_bound_never_passes_the_minimum(seed, forbid, factor):
    model = random_pairwise(seed, 3, any_table(forbid), forbid, signs=(1, -1))
    model = model.with_weights(model.weights * factor)
    assume((least := least_energy(model)) < np.inf)
    best = ll.minimize(model, method="trws")
    assert -np.inf < best.lower_bound <= least <= best.energy == model.energy(best.state)
    assert not best.optimal or best.energy == pytest.approx(least)


def chain(distance, length, signs=(1,), weighted=True):
    rng = np.random.default_rng(0)
    weights = rng.random(length - 1) * rng.choice(signs, length - 1) if weighted else 0.3
    data = 8 * rng.random((length, 50))
    data[rng.random(data.shape) < 0.1] = np.inf
    grid = ll.Grid(length)
    return ll.Model(
        grid, 50, [ll.Feature(grid.sites, costs(data)), ll.Feature(grid.edges, distance, weights)]
    )


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("length", "precision"), [(30, 1e-10), (1400, 3e-5)], ids=["float64", "float32"])
def test_every_kind_of_message_is_exact_on_a_chain(distance, length, precision):
    for model in chain(distance, length, (1, 1, 1, -0.01)), chain(distance, length, weighted=False):
        least = ll.minimize(model, method="exact").energy
        best = ll.minimize(model, method="trws", iterations=1)
        assert best.lower_bound <= least
        assert (best.lower_bound, best.energy) == pytest.approx((least, least), rel=precision)
        assert ll.minimize(model, method="bp").energy == pytest.approx(least, rel=precision)
        found, total = ll.marginals(model, method="bp"), ll.log_partition(model, method="bp")
        np.testing.assert_allclose(found.probabilities, ll.marginals(model).probabilities, atol=precision)
        assert total.value == pytest.approx(ll.log_partition(model).value, abs=precision * length)
        assert (found.converged, found.exact, total.exact, total.error) == (True, False, False, np.inf)


@given(seeds, st.sampled_from([1e-3, 1, np.inf]), st.booleans())
def test_propagation_is_exact_on_a_tree(seed, temperature, higher_order):
    model = random_tree(seed)
    if higher_order:
        table = np.random.default_rng(seed).normal(size=(3, 3, 3))
        table[table > 1] = np.inf
        model = ll.Model(
            range(8), 3, [*model.features, ll.Feature((7, 2, 6), energy_table(table))]
        ).condition({3: 1})
    found = ll.marginals(model, temperature=temperature, method="bp", damping=0.2 * (seed % 2))
    np.testing.assert_allclose(found.probabilities, exact_marginals(model, temperature), atol=1e-8)
    total = ll.log_partition(model, temperature=temperature, method="bp").value
    assert total == pytest.approx(exact_log_partition(model, temperature))
    assert ll.minimize(model, method="bp").energy == pytest.approx(least_energy(model))


def test_propagation_on_a_torus_gives_the_bethe_lattice():
    field, temperature, cavity = 0.05, 3.5, 0.0
    for _ in range(500):
        cavity = np.arctanh(np.tanh(1 / temperature) * np.tanh(field / temperature + 3 * cavity))
    model = ll.ising(ll.Grid((6, 6), periodic=True), field=field)
    found = ll.marginals(model, temperature=temperature, method="bp")
    np.testing.assert_allclose(
        found.probabilities @ [-1, 1], np.tanh(field / temperature + 4 * cavity), rtol=1e-6
    )
    assert not ll.marginals(model, temperature=temperature, method="bp", iterations=2).converged


def test_trws_closes_the_gap_on_a_submodular_grid():
    rng = np.random.default_rng(0)
    model = ll.ising(ll.Grid((12, 12)), 0.6, rng.normal(size=(12, 12)))
    best = ll.minimize(model, method="trws", tolerance=0)
    assert best.optimal
    assert best.energy == pytest.approx(ll.minimize(model, method="cut").energy)


@given(seeds, st.sampled_from([0, 0.2]))
def test_mean_field_bounds_log_z_with_its_own_marginals(seed, forbid):
    model, _ = random_model(seed, forbid)
    assume(least_energy(model) < np.inf)
    chances = ll.marginals(model, method="mean-field").probabilities
    value = ll.log_partition(model, method="mean-field").value
    energy = 0.0
    for scope, table in model.energy_tables().items():
        joint = np.ones(())
        for variable, count in zip(scope, table.shape, strict=True):
            joint = np.multiply.outer(joint, chances[variable, :count])
        energy += joint[joint > 0] @ table[joint > 0]
    assert value == pytest.approx(-energy - chances[chances > 0] @ np.log(chances[chances > 0]), abs=1e-9)
    assert value <= exact_log_partition(model) + 1e-9


def test_mean_field_ignores_an_offset():
    model = ll.Model(ll.Grid(4), 3, [ll.Feature(ll.Grid(4).sites, costs(1e9 + np.arange(12).reshape(4, 3)))])
    assert ll.log_partition(model, method="mean-field").value == pytest.approx(
        exact_log_partition(model), abs=1e-4
    )


def test_mean_field_solves_the_weiss_equation():
    found = ll.marginals(ll.ising(ll.Grid((8, 8), periodic=True)), temperature=3, method="mean-field")
    magnetization = found[0, 0] @ [-1, 1]
    assert not found.converged  # The opposite magnetization is as good a fixed point.
    assert abs(magnetization) > 0.5
    assert magnetization == pytest.approx(np.tanh(4 * magnetization / 3), abs=1e-5)
