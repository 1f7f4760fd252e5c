import numpy as np
import pytest
from hypothesis import given
from scipy import ndimage
from scipy.stats import chisquare

import loglinear as ll
from tests.strategies import grids, seeds

CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
ELL = np.array([[1, 0, 0], [1, 1, 1]], bool)


def hidden_counts(observed):
    return (~observed).reshape(len(observed), -1).sum(axis=1)


def is_uniform(counts, first, last):
    seen = np.bincount(counts, minlength=last + 1)
    return not seen[:first].any() and chisquare(seen[first:]).pvalue > 1e-4


def test_the_number_hidden_is_uniform_only_for_a_window_of_one_site():
    grid = ll.Grid((3, 4))
    assert is_uniform(hidden_counts(ll.masks.contiguous(grid, 20_000, window=1, seed=0)), 0, 12)
    assert is_uniform(hidden_counts(ll.masks.bernoulli(grid, 20_000, seed=0)), 0, 12)
    assert is_uniform(hidden_counts(ll.masks.orderless(grid, 20_000, seed=0)), 1, 12)
    assert not is_uniform(hidden_counts(ll.masks.contiguous(grid, 20_000, window=2, seed=0)), 0, 12)


def test_about_one_contiguous_mask_in_a_hundred_hides_nothing():
    counts = hidden_counts(ll.masks.contiguous(ll.Grid((28, 28)), 20_000, seed=0))
    assert np.mean(counts == 0) == pytest.approx(1 / (1 + 30**2 / 9), abs=0.0025)
    assert counts.mean() == pytest.approx(392, abs=6)


@pytest.mark.parametrize("window", [3, (1, 4), CROSS, ELL, 6])
@pytest.mark.parametrize("periodic", [False, True, (True, False)])
def test_every_site_is_observed_with_the_same_chance(window, periodic):
    observed = ll.masks.contiguous(ll.Grid((4, 5), periodic), 20_000, window, p_observed=0.6, seed=0)
    np.testing.assert_allclose(observed.mean(axis=0), 0.6, atol=4.5 * (0.24 / 20_000) ** 0.5)


@pytest.mark.parametrize("window", [np.ones((3, 3), bool), CROSS, ELL])
@pytest.mark.parametrize("periodic", [False, True])
def test_every_hidden_site_lies_in_a_hidden_window(window, periodic):
    for observed in ll.masks.contiguous(ll.Grid((9, 8), periodic), 40, window, seed=0):
        hidden = np.pad(~observed, 4, "wrap") if periodic else np.pad(~observed, 4, constant_values=True)
        np.testing.assert_array_equal(ndimage.binary_opening(hidden, window)[4:-4, 4:-4], ~observed)


def test_a_rectangle_lies_anywhere_and_wraps_only_round_a_periodic_axis():
    observed = ll.masks.rectangle(ll.Grid((4, 5), (True, False)), 2000, size=(2, 3), seed=0)
    places, counts = np.unique(observed, axis=0, return_counts=True)
    box = np.pad(np.zeros((2, 3), bool), [(0, 2), (0, 2)], constant_values=True)
    wanted = [np.roll(box, (row, column), (0, 1)) for row in range(4) for column in range(3)]
    np.testing.assert_array_equal(places, np.unique(wanted, axis=0))
    assert chisquare(counts).pvalue > 1e-4


@given(grid=grids(), seed=seeds)
def test_all_kinds_work_on_any_grid_and_repeat_with_a_seed(grid, seed):
    for name in ll.masks.__all__:
        first, second = (getattr(ll.masks, name)(grid, seed % 4, seed=seed) for _ in range(2))
        assert first.dtype == bool and first.shape == (seed % 4, *grid.shape) and (first == second).all()
    assert (
        ll.masks.contiguous(grid, 2, p_observed=1).all()
        and not ll.masks.bernoulli(grid, 2, p_observed=0).any()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda grid: ll.masks.rectangle(grid, 1, size=5), "does not fit"),
        (lambda grid: ll.masks.rectangle(["a"], 1), "needs a Grid"),
        (lambda grid: ll.masks.contiguous(grid, 1, (1, 2, 3)), "one per axis"),
        (lambda grid: ll.masks.contiguous(grid, 1, np.zeros((2, 2), bool)), "some True"),
        (lambda grid: ll.masks.contiguous(grid, 1, 10**6), "far larger"),
        (lambda grid: ll.masks.bernoulli(grid, 1, p_observed=2), "p_observed must be"),
        (lambda grid: ll.masks.orderless(grid, 10**13), "would need"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call(ll.Grid((4, 4)))
