"""Files of format 1 load with their values, and what is written keeps that format's keys."""

import dataclasses

import numpy as np
import pytest

import loglinear as ll
from loglinear.io.stored_results import RESULT_FORMS
from loglinear.runtime.archive import read_archive
from loglinear.runtime.checkpoints import restore_attributes
from tests.io.write_format_1_fixtures import DIRECTORY, NADE_MASK, NADE_STATES, SAMPLING_METHODS

EXPECTED = dict(np.load(DIRECTORY / "expected-1.npz"))
RESULT_FILES = [
    "model",
    "samples",
    "curve",
    "scaling",
    "study",
    *(f"samples-{name}" for name in SAMPLING_METHODS),
]


def collect_keys(path):
    """The class name and key of every stored part, including those of a sampler's state."""
    keys = set()
    for name, parts in read_archive(path)[1].fields["objects"]:
        keys |= {(name, key) for key in [*parts, *parts.get("_memory", ())]}
    return keys


@pytest.mark.parametrize("name", RESULT_FILES)
def test_saving_a_loaded_file_writes_the_same_keys(name, tmp_path):
    path = DIRECTORY / f"{name}-1.npz"
    ll.save(ll.load(path), tmp_path / "copy.npz")
    assert collect_keys(tmp_path / "copy.npz") == collect_keys(path)


@pytest.mark.parametrize("name", ["curve", "scaling", "study", "samples"])
def test_schema_covers_every_field(name):
    result = ll.load(DIRECTORY / f"{name}-1.npz")
    for value in [result, *getattr(result, "smooth", ())]:
        assert len(RESULT_FORMS[type(value).__name__].to_dict(value)) == len(dataclasses.fields(value))


@pytest.mark.parametrize("method", SAMPLING_METHODS)
def test_stored_samples_load_and_continue(method):
    samples = ll.load(DIRECTORY / f"samples-{method}-1.npz")
    np.testing.assert_array_equal(samples.states, EXPECTED[f"{method}_states"])
    continued = ll.sample(samples.model, 5, init=samples)
    assert continued.method == method
    np.testing.assert_array_equal(continued.ladder, samples.ladder)


@pytest.mark.parametrize("method", ["gibbs+flips", "blocks+flips", "tempering+flips", None])
def test_sampler_state_of_every_method_has_a_schema(method, tmp_path):
    model = ll.ising(ll.Grid((2, 3)), 3.0, 0.1)
    samples = ll.sample(model, 5, method=method, seed=0)
    ll.save(samples, tmp_path / "samples.npz")
    loaded = ll.load(tmp_path / "samples.npz")
    np.testing.assert_array_equal(
        ll.sample(model, 5, init=loaded).states, ll.sample(model, 5, init=samples).states
    )


def test_stored_networks_give_the_same_conditionals():
    dense = ll.load(DIRECTORY / "nade-dense-1.npz")
    np.testing.assert_allclose(
        dense.log_probs(NADE_STATES[:4], NADE_MASK), EXPECTED["dense_log_probs"], atol=1e-4
    )
    convolutional = ll.load(DIRECTORY.parent / "nade" / "ramps-1.npz")
    log_probs = convolutional.log_probs(np.zeros(convolutional.domain.shape, int), False)
    np.testing.assert_allclose(log_probs, EXPECTED["convolutional_log_probs"], atol=1e-4)


def test_snapshot_with_renamed_attributes_is_rejected():
    with pytest.raises(ValueError, match=r"another build.*beta, coldness"):
        restore_attributes(ll.Grid(2), {"coldness": 1.0}, ["beta"])
