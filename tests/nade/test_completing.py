import numpy as np
import pytest

import loglinear as ll
from loglinear.nade import OrderlessNADE, complete, conditional
from loglinear.nade.completing import STRATEGIES
from tests.truth import SIGNIFICANCE, all_states, exact_log_partition, exact_marginals, p_value

GRID = ll.Grid((2, 2))
MODEL = ll.ising(GRID, [0.9, -0.4, 0.3, 0.7], [[0.3, 0], [-0.5, 0.1]])
CORNER = np.array([[True, False], [False, False]])


@pytest.mark.parametrize("strategy", STRATEGIES[:3])
@pytest.mark.parametrize("observed", [CORNER, np.zeros((2, 2), bool)])
def test_ancestral_strategies_are_exact(strategy, observed):
    states = complete(conditional(MODEL), np.ones((20_000, 2, 2)), observed, strategy, seed=0)
    truth = MODEL.condition(np.ones((2, 2)), observed)
    assert p_value(truth, states, 1.0) > SIGNIFICANCE > p_value(truth, states, 1.15)


def test_gibbs_comes_right_with_enough_steps():
    few, many = (complete(MODEL, np.ones((20_000, 2, 2)), CORNER, "gibbs", steps=n, seed=0) for n in (1, 80))
    truth = MODEL.condition({(0, 0): 1})
    assert p_value(truth, many, 1.0) > SIGNIFICANCE > p_value(truth, few, 1.0)


def test_hard_constraints_and_labels_that_differ():
    table = {("a", "b"): [[1, 0, 2], [0, 3, 1]], ("b", "c"): [[1, 2], [0, 1], [4, 1]]}
    model = ll.from_factors(table, {"a": ["x", "y"], "b": [5, 6, 7], "c": ["u", "v"]})
    states = complete(model, [None] * 3, np.zeros((5000, 3), bool), "greedy", seed=0)
    assert p_value(model, states, 1.0) > SIGNIFICANCE
    every = all_states(model)
    truth = -model.energy(every) - exact_log_partition(model)
    np.testing.assert_allclose(conditional(model).log_likelihood(every, 2), truth)


def test_a_models_conditional_is_its_marginals():
    found = np.exp(conditional(MODEL).log_probs([[-1, np.nan], [7, 0]], CORNER))
    np.testing.assert_allclose(found, exact_marginals(MODEL.condition({(0, 0): -1})))
    state, given = np.array([[-1, 1], [1, 1]]), MODEL.condition({(0, 0): -1})
    truth = -given.energy(state) - exact_log_partition(given)
    assert conditional(MODEL).log_likelihood(state, observed=CORNER) == pytest.approx(truth)
    with pytest.warns(ll.ConvergenceWarning, match="too wide for exact"):
        conditional(ll.ising(ll.Grid((30, 30)), 0.1), sweeps=20).log_probs(np.ones((30, 30)), False)


@pytest.mark.parametrize(("strategy", "order"), [("greedy", [2, 0, 1]), ("antigreedy", [1, 0, 2])])
def test_the_order_goes_by_entropy(strategy, order):
    masks = []

    def own(x, observed):
        masks.append(observed[0])
        return np.broadcast_to([[0, 2.0], [0, 0], [5, 0]], (len(x), 3, 2))

    complete(own, [[0, 0, 0]], False, strategy)
    assert np.argsort(-np.sum(masks, axis=0)).tolist() == order


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_temperature_rescales_each_conditional(strategy):
    def own(x, observed):
        assert not x[~observed].any()
        return np.broadcast_to([np.log(4), 0, -np.inf], (*x.shape, 3))

    for temperature, chance in (2, 1 / 3), (1e-300, 0), (np.inf, 0.5):
        states = complete(
            own, np.full((4000, 3), 2), [True, False, False], strategy, temperature=temperature, seed=0
        )
        assert (states[:, 0] == 2).all() and states[:, 1:].mean() == pytest.approx(chance, abs=0.02)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_net_keeps_what_is_observed_and_ignores_what_is_hidden_on_any_threads(strategy):
    grid, rng = ll.Grid((20, 21)), np.random.default_rng(0)
    nade = OrderlessNADE(grid, (-1, 0, 1), dilations=[1, 3], seed=0)
    x, observed = rng.integers(-1, 2, (12, 20, 21)), ll.masks.bernoulli(grid, 12, p_observed=0.9, seed=0)
    observed[3] = True
    first = complete(nade, x, observed, strategy, seed=1, threads=1)
    second = complete(nade, np.where(observed, x, np.nan), observed, strategy, seed=1, threads=3)
    assert (first == second).all() and (first == x)[observed].all() and (first != x).any()
    np.testing.assert_array_equal(nade.log_probs(x, observed), nade.log_probs(first, observed))


def test_a_net_samples_the_distribution_that_it_scores():
    nade = OrderlessNADE(ll.Grid(2), 3, dilations=[1], seed=0)
    nade.parameters.flat[:] *= 4
    chances = np.exp(nade.log_likelihood(np.indices((3, 3)).transpose(1, 2, 0), [[0, 1], [1, 0]]))
    states = complete(nade, [0, 0], np.zeros((20_000, 2), bool), seed=0)
    assert p_value(ll.from_factors({(0, 1): chances}), states, 1.0) > SIGNIFICANCE


@pytest.mark.torch
def test_a_pytorch_module_gets_tensors():
    torch = pytest.importorskip("torch")

    class Copier(torch.nn.Module):
        def forward(self, x, observed):
            return 99.0 * torch.nn.functional.one_hot(x[:, :1].expand_as(x), 3)

    for strategy in STRATEGIES:
        assert complete(Copier(), [[2, 0], [1, 0]], [True, False], strategy).tolist() == [[2, 2], [1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: complete(MODEL, np.ones((2, 2)), CORNER, "random"), "strategy must be one of"),
        (lambda: complete(MODEL, np.ones((2, 2)), CORNER.astype(int)), "observed must be booleans"),
        (lambda: complete(MODEL, np.ones((2, 2)), [True, False]), "observed must be booleans of shape"),
        (lambda: complete(MODEL, np.zeros((2, 2)), CORNER), "0.0 is not a label"),
        (lambda: complete(MODEL, np.ones((2, 2)), CORNER, temperature=0), "above 0"),
        (lambda: complete(MODEL, np.ones((2, 2)), CORNER, steps=3), "steps= is for"),
        (lambda: complete("net", [[0]], False), "a conditional is a function"),
        (lambda: complete(lambda x, observed: np.full((*x.shape, 2), np.nan), [[0]], False), "gave NaN"),
        (
            lambda: conditional(lambda x, observed: x, GRID, 2).log_probs(CORNER, CORNER),
            "expected the conditional",
        ),
        (lambda: conditional(len), "needs its domain and labels"),
        (lambda: conditional(MODEL).log_likelihood(np.ones((2, 2)), [0, 1, 2, 2]), "each position"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
