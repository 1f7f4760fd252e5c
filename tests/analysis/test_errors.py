import numpy as np
import pytest
from scipy.signal import lfilter

from loglinear.analysis import (
    autocorrelation,
    autocorrelation_time,
    effective_sample_size,
    estimate,
    split_rhat,
)
from loglinear.analysis.errors import Estimate, disagreement, variance_of_sum, with_error


def autoregressive(memory, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


@pytest.mark.parametrize("memory", [0.0, 0.9, -0.4])
def test_variance_of_an_autoregressive_sum(memory):
    series = autoregressive(memory, (100, 2, 4000))
    variance, _ = variance_of_sum(series - series.mean(axis=(1, 2), keepdims=True))
    assert 0.98 < variance.mean() / 8000 / ((1 + memory) / (1 - memory)) < 1.25


def test_chains_that_sit_apart_disagree():
    series = autoregressive(0.0, (4, 1000))
    apart = series + np.array([[0.5], [0], [0], [-0.5]])
    assert disagreement(series - series.mean(), np.array(4000.0)) == 1
    assert disagreement(apart - apart.mean(), np.array(4000.0)) > 20


def test_with_error():
    cases = (-1.41421, 0.00312), (57.63, 7.31), (1234.5, 120), (0.5, 0.0996), (-2.0, 0.0)
    assert [with_error(*case) for case in cases] == [
        "-1.4142(31)",
        "57.6(7.3)",
        "1234(120)",
        "0.50(10)",
        "-2(0)",
    ]


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_autocorrelation_of_an_autoregressive_series(memory):
    series, time = autoregressive(memory, (4, 50_000)), (1 + memory) / (1 - memory)
    np.testing.assert_allclose(autocorrelation(series)[:5], memory ** np.arange(5), atol=0.02)
    assert autocorrelation_time(series) == pytest.approx(time, rel=0.08)
    assert effective_sample_size(series) == pytest.approx(200_000 / time, rel=0.08)
    assert split_rhat(series) < 1.01 < 1.2 < split_rhat(series + np.linspace(0, 4, 50_000))


def test_constant_series():
    constant, apart = np.full((2, 100), 0.1), np.repeat([[0.1], [0.2]], 100, axis=1)
    assert (autocorrelation_time(constant), split_rhat(constant), estimate(constant).error) == (1, 1, 0)
    assert split_rhat(apart) == np.inf and effective_sample_size(apart) < 3


def test_numpy_sees_the_values_of_an_estimate():
    assert np.argmax(Estimate(np.array([1.0, 3.0, 2.0]), np.array([9.0, 0.1, 0.1]))) == 1
