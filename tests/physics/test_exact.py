import numpy as np
import pytest

import loglinear as ll
from loglinear import physics
from tests.truth import all_states, exact_observables

TC = physics.critical_temperature()


@pytest.mark.parametrize(
    ("shape", "coupling"), [((2, 2), 1), ((3, 3), 0.7), ((3, 4), 1), ((5, 2), 1), ((4, 2), -1)]
)
def test_kaufman_matches_enumeration(shape, coupling):
    model = ll.ising(ll.Grid(shape, periodic=True), coupling)
    temperatures = np.array([0.01, 0.5, 1.5, TC * abs(coupling), 3, 50, 1e5, np.inf])
    torus = physics.kaufman(shape, temperatures, coupling)
    energies = model.energy(all_states(model))
    for at, temperature in enumerate(temperatures):
        exact = exact_observables(model, temperature)
        assert torus.log_partition[at] == pytest.approx(
            np.logaddexp.reduce(-energies / temperature), rel=1e-11
        )
        assert torus.energy[at] == pytest.approx(exact["energy"], abs=1e-8)
        assert torus.specific_heat[at] == pytest.approx(exact["specific_heat"], abs=1e-8)


def test_a_large_torus_tends_to_onsager():
    temperatures = np.array([0.3, 1.0, 2.0, 2.6, 5.0, 100.0])
    torus = physics.kaufman((300, 256), temperatures)
    np.testing.assert_allclose(torus.energy, physics.onsager_energy(temperatures), atol=1e-9)
    np.testing.assert_allclose(torus.specific_heat, physics.onsager_specific_heat(temperatures), atol=1e-6)


def test_known_values():
    np.testing.assert_allclose(physics.onsager_energy([1e-9, TC, np.inf]), [-2, -(2**0.5), 0], atol=1e-12)
    np.testing.assert_allclose(
        physics.onsager_magnetization([1e-9, 2, 2.27, np.inf]), [1, 0.911319, 0, 0], atol=1e-6
    )
    with pytest.raises(ValueError, match="even"):
        physics.kaufman((3, 4), 2.0, -1)
