"""Random cold models with several modes, and a switch that hides their junction trees from the samplers."""

import numpy as np

import loglinear as ll
from loglinear.features import energy_table, product

FAMILIES = ("glass", "tables", "constraints", "weak field")
_TREE_USERS = ("sampling.selection", "sampling.overdispersed", "physics.planning")


def build_cold_model(seed, variable_count=7):
    """At T = 1, the interactions are barriers of about 5 to 20, and the modes differ by about 1."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    label_count = 2 if family == "glass" else int(rng.integers(2, 4))
    labels = np.arange(label_count)
    features = [
        ll.Feature([variable], energy_table(rng.normal(0, 1.3 / variable_count**0.5, label_count)))
        for variable in range(variable_count)
    ]
    planted = rng.integers(label_count, size=(3, variable_count))
    for _ in range(int(1.5 * variable_count)):
        arity = 3 if family == "tables" and rng.random() < 0.4 else 2
        scope = rng.choice(variable_count, arity, replace=False)
        if family == "glass":
            table = rng.normal(0, 4) * np.array([[1, -1], [-1, 1]])
        elif family == "weak field":
            table = rng.uniform(2, 9) * (labels[:, None] != labels)
        else:
            table = rng.uniform(3, 9, (label_count,) * arity)
            if family == "constraints":
                table[rng.random(table.shape) < 0.6] = np.inf
            table[tuple(planted[:, scope].T)] = 0
        features.append(ll.Feature(scope.tolist(), energy_table(table)))
    return ll.Model(range(variable_count), label_count, features)


def build_blume_capel(side, crystal_field):
    grid = ll.Grid((side, side), periodic=True)
    features = [ll.Feature(grid.edges, product, -1.0), ll.Feature(grid.sites, np.square, crystal_field)]
    return ll.Model(grid, (-1, 0, 1), features)


def hide_junction_trees(monkeypatch):
    """Make small models take the paths of models with high treewidth."""
    for module in _TREE_USERS:
        monkeypatch.setattr(f"loglinear.{module}.has_small_junction_tree", lambda *arguments: False)


def compute_frequencies(samples):
    """Shape (variable, label), for labels 0 to K - 1."""
    states = samples.states.reshape(-1, samples.model.domain.size)
    return (states[..., None] == np.arange(len(samples.model.labels))).mean(axis=0)
