"""Well-known models, each a short list of features."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import features as functions
from .domains import Domain, Graph, Labels, Names, Scopes, as_domain
from .domains.scopes import as_scope
from .features import Feature, equal, indicator, product, value
from .features.functions import get_axes, order_by_labels
from .model import Model
from .runtime.checks import real_array


def ising(domain: Any, coupling: Any = 1.0, field: Any = 0.0) -> Model:
    """The Ising model, `E = -sum J s s' - sum h s` with spins ±1 (Ising, 1925).

    Its two features are named "coupling" and "field", and their weights are J and h.

    Args:
        domain: A `Grid` or a networkx graph.
        coupling: J: a number, an array with one per edge, or the name of a networkx edge attribute.
        field: h: a number, an array with one per site, or the name of a networkx node attribute.

    >>> from loglinear import Grid
    >>> ising(Grid((2, 2), periodic=True)).energy(np.ones((2, 2)))
    -8.0
    """
    domain = as_domain(domain)
    return Model(
        domain,
        (-1, 1),
        [
            Feature(
                domain.edges, -product, _numbers("coupling", coupling, domain, domain.edges), name="coupling"
            ),
            Feature(domain.sites, -value, _numbers("field", field, domain, domain.sites), name="field"),
        ],
    )


def potts(domain: Any, labels: Any, coupling: Any = 1.0) -> Model:
    """The Potts model, `E = -sum J [s == s']` (Potts, 1952). `coupling` is as for `ising`.

    >>> from loglinear import Grid
    >>> potts(Grid(3), labels="red green blue".split()).energy(["red", "red", "blue"])
    -1.0
    """
    domain = as_domain(domain)
    weight = _numbers("coupling", coupling, domain, domain.edges)
    return Model(domain, labels, [Feature(domain.edges, -equal, weight, name="coupling")])


def metric_mrf(domain: Any, costs: Any, distance: Any, weight: Any = 1.0, scale: Any = None) -> Model:
    """A data term plus a weighted distance on every edge (Boykov, Veksler and Zabih, 2001).

    The labels are 0..K-1, and the two features are named "data" and "smoothness".

    Args:
        domain: A `Grid` or a networkx graph.
        costs: The cost of each label at each site, shape `(*domain.shape, K)`.
        distance: A function of two labels, such as `truncated_linear(4)`, or a (K, K) table.
        weight: One number or one per edge, or an edge attribute's name; not negative.
        scale: A fixed multiplier per edge, such as image contrast; not negative.

    >>> from loglinear import Grid
    >>> metric_mrf(Grid(2), [[0, 1, 2], [2, 1, 0]], functions.linear, weight=0.5).energy([0, 2])
    1.0
    """
    domain, data = as_domain(domain), functions.costs(costs)
    if not np.ndim(costs) > 1:
        raise ValueError(f"costs needs shape {(*domain.shape, 'labels')}, got {np.shape(costs)}")
    weight = _numbers("weight", weight, domain, domain.edges)
    scale = None if scale is None else _numbers("scale", scale, domain, domain.edges)
    for name, values in ("weight", weight), ("scale", scale):
        if values is not None and (values < 0).any():
            raise ValueError(f"a metric MRF's {name} cannot be negative, got {values.min():g}")
    if isinstance(distance, str) or distance is potts:
        raise TypeError(
            "distance must be a table, or a function such as features.step (Potts) or features.linear"
        )
    function = distance if callable(distance) else functions.energy_table(distance)
    return Model(
        domain,
        np.shape(costs)[-1],
        [
            Feature(domain.sites, data, name="data"),
            Feature(domain.edges, function, weight, scale, "smoothness"),
        ],
    )


def from_factors(factors: Any, labels: Any = None) -> Model:
    """Tables of potentials as one indicator feature per entry, with weight `-log(entry)`.

    Variables are in the order of their first appearance, unless they are exactly 0..n-1, or `labels`
    is a mapping that lists them all, in which case they are in its order.

    Args:
        factors: `{scope: table}` or a list of such pairs. A table has an axis per variable.
        labels: As for `Model`. By default a variable's labels count up from 0 along its axis.

    >>> model = from_factors({("a", "b"): [[2, 1], [1, 2]]})
    >>> model.to_factors()["a", "b"]
    array([[2., 1.],
           [1., 2.]])
    """
    pairs = list(factors.items() if isinstance(factors, Mapping) else factors)
    tables = [(as_scope(scope), real_array(f"the table of {scope!r}", table)) for scope, table in pairs]
    counts: dict[Any, Any] = {}
    for scope, table in tables:
        if table.ndim != len(scope):
            raise ValueError(f"the table of {scope} needs {len(scope)} axes, got shape {table.shape}")
        if (table < 0).any():
            raise ValueError(f"potentials cannot be negative, and the table of {scope} holds {table.min():g}")
        for variable, count in zip(scope, table.shape, strict=True):
            counts.setdefault(variable, count)
    if isinstance(labels, Mapping):
        labels = counts = dict(labels) if counts.keys() <= labels.keys() else {**counts, **labels}
    domain = Names(sorted(counts) if set(counts) == set(range(len(counts))) else counts)
    labels = counts if labels is None else labels
    known, features = Labels(domain, labels), []
    for (scope, table), (_, given) in zip(tables, pairs, strict=True):
        values = [known.of(domain.position(variable)) for variable in scope]
        if table.shape != (shape := tuple(map(len, values))):
            raise ValueError(f"expected the table of {scope} to have shape {shape}, got {table.shape}")
        table = order_by_labels(table, get_axes(given), values)
        with np.errstate(divide="ignore"):
            weights = (0.0 - np.log(table)).ravel().tolist()
        entries = zip(itertools.product(*values), weights, strict=True)
        features += [Feature(scope, indicator(*entry), weight) for entry, weight in entries]
    return Model(domain, labels, features)


def _numbers(name: str, given: Any, domain: Domain, family: Scopes) -> np.ndarray:
    if isinstance(given, str):
        if not isinstance(domain, Graph):
            raise TypeError(f"{name}={given!r} names an attribute, and only networkx graphs have those")
        given = domain.attribute(family, given)
    array = real_array(name, family.align(name, given), finite=False)
    return family.per_scope(name, array) if array.ndim else array
