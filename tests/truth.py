"""Independent truths: enumeration, and the distribution test that every sampler has to pass."""

import itertools

import numpy as np
from scipy.special import logsumexp
from scipy.stats import chi2

import loglinear as ll

SIGNIFICANCE = 1e-5


def label_sets(model):
    labels = model.labels
    return [labels[variable] if isinstance(labels, dict) else labels for variable in model.domain]


def all_states(model):
    rows = list(itertools.product(*label_sets(model)))
    mixed = len({type(value) for values in label_sets(model) for value in values}) > 1
    return np.array(rows, dtype=object if mixed else None).reshape(-1, *model.domain.shape)


def probabilities(model, temperature):
    energy = model.energy(all_states(model))
    allowed, weights = energy < np.inf, np.zeros(len(energy))
    weights[allowed] = np.exp(-(energy[allowed] - energy.min()) / temperature)
    return weights / weights.sum()


def state_numbers(model, states):
    """The row of `all_states` that each state is."""
    columns, numbers = np.reshape(states, (-1, model.domain.size)).T, 0
    for column, labels in zip(columns, label_sets(model), strict=True):
        matches = np.array([column == label for label in labels])
        assert matches.any(axis=0).all(), "a label is out of range"
        numbers = numbers * len(labels) + matches.argmax(axis=0)
    return numbers


def p_value(model, states, temperature):
    """How well independent `states` fit the model: 0 for a forbidden one, else the worse of two χ² tests.

    One looks at every state. The other pools states of like probability, and so sees a small error in
    temperature.
    """
    chances = probabilities(model, temperature)
    seen = np.bincount(state_numbers(model, states), minlength=len(chances))
    if seen[chances == 0].any():
        return 0.0
    order = np.argsort(chances, kind="stable")
    seen, expected = seen[order], chances[order] * seen.sum()
    return min(_chi_squared(seen, expected, least) for least in (20, seen.sum() / 8))


def _chi_squared(seen, expected, least):
    pools, filled = np.zeros(len(seen), int), 0.0
    for state in range(1, len(seen)):
        filled += expected[state - 1]
        pools[state] = pools[state - 1] + (filled >= least)
        filled *= filled < least
    if filled + expected[-1] < least:
        pools[pools == pools[-1]] = max(pools[-1] - 1, 0)
    seen, expected = np.bincount(pools, seen), np.bincount(pools, expected)
    return chi2.sf(((seen - expected) ** 2 / expected).sum(), len(seen) - 1) if len(seen) > 1 else 1.0


def assert_samples_match(model, temperature=1.0, *, kernel=None, chains=400, draws=40, thin=40, **options):
    result = ll.sample(
        model, draws, temperature=temperature, chains=chains, thin=thin, burn_in=100, seed=0, **options
    )
    assert kernel in (None, result.kernel)
    assert p_value(model, result.states, temperature) > SIGNIFICANCE
    np.testing.assert_allclose(result.energy, model.energy(result.states), rtol=1e-10, atol=1e-9)
    return result


def exact_observables(model, temperature, order=None):
    """What `sweep` estimates, for the order parameter `order(states)`; by default the mean label."""
    states = all_states(model).reshape(-1, model.domain.size)
    chances, size = probabilities(model, temperature), model.domain.size
    energy = np.where(chances > 0, model.energy(all_states(model)), 0) / size
    m = states.mean(axis=1)
    o = np.abs(m if order is None else order(states))
    return {
        "energy": chances @ energy,
        "magnetization": chances @ m,
        "abs_magnetization": chances @ np.abs(m),
        "order_parameter": chances @ o,
        "specific_heat": size * (chances @ energy**2 - (chances @ energy) ** 2) / temperature**2,
        "susceptibility": size * (chances @ o**2 - (chances @ o) ** 2) / temperature,
        "binder": 1 - chances @ o**4 / max(3 * (chances @ o**2) ** 2, 1e-300),
    }


def exact_marginals(model, temperature=1.0):
    """Shape (*shape, label), as `marginals` gives them."""
    counts = list(map(len, label_sets(model)))
    joint, result = probabilities(model, temperature).reshape(counts), np.zeros((len(counts), max(counts)))
    for axis, count in enumerate(counts):
        result[axis, :count] = np.moveaxis(joint, axis, 0).reshape(count, -1).sum(axis=1)
    return result.reshape(*model.domain.shape, -1)


def exact_log_partition(model, temperature=1.0):
    energy = model.energy(all_states(model))
    return logsumexp(-energy[energy < np.inf] / temperature)


def least_energy(model):
    return model.energy(all_states(model)).min()
