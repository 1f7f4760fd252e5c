"""Which weights with constant features `fit` rejects, and which it must accept."""

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.features import energy_table, equal, indicator, value

METHODS = ["exact", "pseudolikelihood", "pcd"]
CHAIN = ll.Grid(3)
DISJOINT_LABELS = {0: [0, 1], 1: [0, 1], 2: [2, 3, 4]}
DISJOINT_STATES = [[0, 0, 2], [0, 1, 3], [1, 1, 4], [1, 1, 2], [1, 0, 2]] * 10
STATES = [[0, 0, 1], [0, 1, 1], [1, 0, 1], [0, 0, 1]] * 10


def build_model(*features):
    return ll.Model(CHAIN, 2, [ll.Feature([0], value), *features])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("model", "states", "expected_name"),
    [
        (ll.potts(nx.path_graph(3), DISJOINT_LABELS, [1, 1]), DISJOINT_STATES, r"'coupling' on \(1, 2\)"),
        (build_model(ll.Feature([1], lambda label: 1e12, name="constant")), STATES, "'constant'"),
        (build_model(ll.Feature([1], value, scale=0, name="unscaled")), STATES, "'unscaled'"),
        (build_model(ll.Feature([2], value, name="clamped")).condition({2: 1}), STATES, "'clamped'"),
        (
            build_model(ll.Feature(ll.Scopes([(1,), (1,)]), value, scale=[0.3, -0.3], name="canceled")),
            STATES,
            "'canceled'",
        ),
        (
            build_model(
                ll.Feature([0, 1], indicator(1, 1), np.inf),
                ll.Feature([0, 1], lambda first, second: first * second, name="infeasible"),
            ),
            STATES,
            "'infeasible'",
        ),
    ],
)
def test_constant_feature_is_rejected_by_name(method, model, states, expected_name):
    with pytest.raises(ValueError, match=f"cannot learn the weight of {expected_name}:"):
        ll.fit(model, states, method=method)


@pytest.mark.parametrize(
    ("options", "expected_weight"), [({"fixed": "constant"}, 2), ({"l2": 0.1}, 0), ({"l1": 0.1}, 0)]
)
def test_fixed_or_penalized_constant_feature_is_accepted(options, expected_weight):
    result = ll.fit(build_model(ll.Feature([1], lambda label: 5, 2.0, name="constant")), STATES, **options)
    assert result.converged
    np.testing.assert_allclose(result.weights, [np.log(3), expected_weight], atol=0.04)


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize(
    "model",
    [
        ll.from_factors({(0,): [1, 1], (1, 2): np.ones((2, 2))}).condition({2: 1}),
        ll.from_factors({(0,): [1, 1], (1, 2): np.ones((2, 2)), (2,): [0, 1]}),
        ll.Model(CHAIN, 2, [ll.Feature(CHAIN.sites, value, np.ones(3))]).condition({2: 1}),
        build_model(ll.Feature(CHAIN.sites, value, np.ones(3), scale=[0, 1, 0])),
        build_model(ll.Feature([2], energy_table([np.inf, 0]))),
        ll.Model(
            nx.empty_graph(3),
            2,
            [ll.Feature([0], value), ll.Feature(ll.Graph(nx.empty_graph(3)).edges, equal)],
        ),
    ],
    ids=["table-evidence", "table-zero", "clamped-site", "zero-scale", "constraint", "no-edges"],
)
def test_incidental_constant_feature_is_accepted(method, model):
    result = ll.fit(model, STATES, method=method)
    assert result.converged
    np.testing.assert_allclose(ll.marginals(result.model).joint([0]), [0.75, 0.25], atol=1e-4)


def test_feature_that_varies_in_one_pair_is_accepted():
    model = build_model()
    result = ll.fit([(model.condition({0: 0}), [0, 0, 1]), (model, STATES)])
    assert result.weights == pytest.approx([np.log(3)], abs=1e-5)


def test_weight_with_optimum_at_zero_is_accepted():
    assert ll.fit(build_model(), [[0, 0, 0], [1, 0, 0]]).weights == [0]


@pytest.mark.parametrize("l2", [0, 0.1])
def test_pseudolikelihood_reports_feature_behind_finite_barrier(l2):
    model = build_model(ll.Feature([0, 1], equal, -100.0, name="tie"))
    states = [[0, 0, 0]] * 30 + [[1, 1, 0]] * 10
    with pytest.warns(ll.ConvergenceWarning, match="does not depend on the weight of feature 0"):
        assert not ll.fit(model, states, method="pseudolikelihood", fixed="tie", l2=l2).converged
