"""Tables and datasets hold every variable and observable of a result."""

import numpy as np
import pandas as pd
import xarray

import loglinear as ll

OBSERVABLES = {"first": lambda state: state[0], "outer": lambda state: np.outer(state, state[:2])}


def test_table_of_samples_has_variables_and_components(tmp_path):
    model = ll.Model(["a", "energy", "c"], 3, [ll.Feature(["a", "c"], ll.features.product, 0.2)])
    samples = ll.sample(model, 6, chains=2, observables=OBSERVABLES, seed=0)
    samples.to_csv(tmp_path / "samples.csv")
    for frame in samples.to_pandas(), pd.read_csv(tmp_path / "samples.csv"):
        np.testing.assert_array_equal(frame[["a", "variable_energy", "c"]], samples.states.reshape(12, 3))
        np.testing.assert_allclose(frame["energy"], samples.energy.ravel())
        np.testing.assert_array_equal(frame["observable_outer[2,1]"], frame["c"] * frame["variable_energy"])


def test_dataset_of_samples_survives_netcdf_with_a_default_seed(tmp_path):
    model = ll.Model(["a", "b", "c"], 2)
    observables = OBSERVABLES | {"states": lambda state: 2 * state, "energy": lambda state: 3 * state}
    samples = ll.sample(model, 6, observables=observables)
    samples.to_xarray().to_netcdf(tmp_path / "samples.nc")
    dataset = xarray.load_dataset(tmp_path / "samples.nc")
    np.testing.assert_array_equal(dataset["states"].sel(axis_0="b"), samples.states[..., 1])
    np.testing.assert_array_equal(dataset["outer"], samples.observables["outer"])
    np.testing.assert_array_equal(dataset["observable_states"], 2 * samples.states)
    np.testing.assert_array_equal(dataset["observable_energy"], 3 * samples.states)
    np.testing.assert_array_equal(ll.sample(model, 6, seed=dataset.attrs["seed"]).states, samples.states)


def test_exports_of_a_curve_keep_array_observables(tmp_path):
    curve = ll.sweep(ll.ising(ll.Grid(3)), [3.0, 2.0], sweeps=200, observables=OBSERVABLES)
    expected = curve.observables["outer"]
    frame = curve.to_pandas()
    np.testing.assert_array_equal(frame["observable_outer[2,0]"], expected.value[:, 2, 0])
    np.testing.assert_array_equal(frame["observable_outer[2,0]_error"], expected.error[:, 2, 0])
    curve.to_xarray().to_netcdf(tmp_path / "curve.nc")
    dataset = xarray.load_dataset(tmp_path / "curve.nc")
    np.testing.assert_array_equal(dataset["outer"], expected.value)
    np.testing.assert_array_equal(dataset["outer_error"], expected.error)
