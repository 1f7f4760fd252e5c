"""Several features on the same edges, of which only the sum suits a method."""

import numpy as np
import pytest

import loglinear as ll
from loglinear.features import costs, energy_table, linear, step, truncated_quadratic
from loglinear.structure import parallel_edges

GRID = ll.Grid((3, 4))
LABELS = np.arange(5)


@pytest.fixture(params=["small", "large"])
def _merge_limit(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(parallel_edges, "_MAX_DEFAULT_ENTRIES", 0)


def build_models(edge_features, grid=GRID):
    """The model with these (function, weights) on its edges, and the same with one table per edge."""
    data = ll.Feature(grid.sites, costs(9 * np.random.default_rng(0).random((*grid.shape, 5))))
    features = [ll.Feature(grid.edges, function, weights) for function, weights in edge_features]
    tables = sum(
        np.multiply.outer(weights, function.table((tuple(LABELS),) * 2))
        for function, weights in edge_features
    )
    return ll.Model(grid, 5, [data, *features]), ll.Model(
        grid, 5, [data, ll.Feature(grid.edges, costs(tables))]
    )


@pytest.mark.usefixtures("_merge_limit")
@pytest.mark.parametrize("method", ["expansion", "swap"])
@pytest.mark.parametrize("kind", ["two", "three", "proportional", "negative"])
def test_moves_accept_metric_sum_of_features(kind, method):
    first, second, third = np.random.default_rng(1).random((3, len(GRID.edges)))
    model, summed = build_models(
        {
            "two": [(truncated_quadratic(4), first), (step, 2 + second)],
            "three": [(truncated_quadratic(4), first), (step, 2 + second), (linear, third)],
            "proportional": [(truncated_quadratic(4), first), (step, 2 * first), (linear, first / 3)],
            "negative": [(step, -first), (linear, 1 + second), (step, first + third)],
        }[kind]
    )
    start = np.zeros(GRID.shape, int)
    found, expected = (ll.minimize(variant, method=method, init=start) for variant in (model, summed))
    assert found.energy == pytest.approx(expected.energy)


@pytest.mark.usefixtures("_merge_limit")
def test_expansion_rejects_sum_that_is_not_a_metric_on_one_edge():
    weights = np.full(len(GRID.edges), 3.0)
    weights[5] = 1
    model, _ = build_models([(truncated_quadratic(4), np.ones(len(weights))), (step, weights)])
    with pytest.raises(ValueError, match="triangle inequality"):
        ll.minimize(model, method="expansion")


def test_rounding_in_a_sum_does_not_break_the_triangle_inequality():
    weights = np.random.default_rng(2).random(len(GRID.edges))
    separable = energy_table(np.subtract.outer(0.1 * LABELS, 0.3 * LABELS))
    model, _ = build_models([(linear, 0.1 * weights), (separable, weights)])
    found = ll.minimize(model, method="expansion", seed=0)
    assert found.energy == pytest.approx(ll.minimize(model, method="exact").energy)
