"""Random small grids and models for Hypothesis."""

import itertools

import numpy as np
from hypothesis import strategies as st

import loglinear as ll
from loglinear.features import costs, energy_table, indicator

seeds = st.integers(0, 2**32 - 1)


@st.composite
def grids(draw, longest=5, most_offsets=3):
    shape = draw(st.lists(st.integers(1, longest), min_size=1, max_size=3))
    periodic = [draw(st.booleans()) for _ in shape]
    forward = [v for v in itertools.product(range(-2, 3), repeat=len(shape)) if v > (0,) * len(shape)]
    chosen = draw(st.lists(st.sampled_from(forward), min_size=1, max_size=most_offsets, unique=True))
    return ll.Grid(shape, periodic, [tuple(draw(st.sampled_from([1, -1])) * np.array(v)) for v in chosen])


def random_model(seed, forbid=0.0):
    """A model of up to five variables, and a plain Python function that gives its energy."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 4, rng.integers(1, 6))
    labels = {
        variable: [int(v) for v in rng.permutation(5)[:count] - 2] for variable, count in enumerate(counts)
    }
    features, parts = [], []
    for _ in range(rng.integers(0, 7)):
        scope = tuple(rng.integers(0, len(counts), rng.integers(1, 4)).tolist())  # Repeats are allowed.
        table, weight = rng.normal(size=counts[list(scope)]), float(rng.normal() * 0.7)
        table[rng.random(table.shape) < forbid] = np.inf
        form = rng.integers(4)
        if form == 0:
            entry = tuple(rng.integers(table.shape))
            table = np.zeros_like(table)
            table[entry] = 1
            function = indicator(
                *(labels[variable][index] for variable, index in zip(scope, entry, strict=True))
            )
        else:
            function = [energy_table(table), costs(table[None]), _lookup(table, scope, labels)][form - 1]
        features.append(ll.Feature(ll.Scopes([scope]) if rng.random() < 0.3 else scope, function, weight))
        parts.append((scope, _lookup(table, scope, labels), weight))

    def energy(state):
        values = [(weight, lookup(*(state[v] for v in scope))) for scope, lookup, weight in parts]
        return sum(np.inf if value == np.inf else weight * value for weight, value in values)

    return ll.Model(range(len(counts)), labels, features), energy


def _lookup(table, scope, labels):
    return lambda *values: table[
        tuple(labels[v].index(value) for v, value in zip(scope, values, strict=True))
    ]


def random_pairwise(seed, labels, table, forbid=0.0, signs=(1,)):
    """Up to 8 nodes with loops and repeated edges, or a small grid. `table(rng)` is a function for edges."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 9 if labels <= 3 else 6))
    if rng.random() < 0.5:
        domain = ll.Grid((2, size // 2), periodic=[rng.random() < 0.2, False])
        edges = domain.edges
    else:
        domain = ll.Grid(size)
        edges = ll.Scopes.from_positions(rng.integers(size, size=(rng.integers(1, 2 * size), 2)))
    data = rng.normal(size=(*domain.shape, labels))
    data[..., 1:][rng.random(data[..., 1:].shape) < forbid] = np.inf
    weights = rng.random(len(edges)) * rng.choice(signs, len(edges)) if rng.random() < 0.7 else 0.4
    model = ll.Model(
        domain, labels, [ll.Feature(domain.sites, costs(data)), ll.Feature(edges, table(rng), weights)]
    )
    return model.condition({domain.variable(0): 0}) if rng.random() < 0.3 else model


def random_tree(seed, labels=3, size=6):
    rng = np.random.default_rng(seed)
    names = rng.permutation(size)
    edges = ll.Scopes([(names[node], names[rng.integers(node)]) for node in range(1, size)])
    sites = ll.Scopes([(node,) for node in range(size)])
    tables = rng.normal(size=(size - 1, labels, labels)), rng.normal(size=(size, labels))
    return ll.Model(range(size), labels, map(ll.Feature, (edges, sites), map(costs, tables), strict=True))
