import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.features import product, value


def test_numbered_nodes_are_stored_in_order():
    graph = nx.Graph([(2, 0), (1, 0)])
    model = ll.Model(graph, (-1, 1), [ll.Feature([0], value)])
    assert model.energy([1, -1, -1]) == 1
    assert list(ll.Graph(nx.Graph([("b", "a"), ("c", "a")]))) == ["b", "a", "c"]


def test_a_graph_is_a_snapshot():
    graph = nx.path_graph(3)
    domain = ll.Graph(graph)
    graph.add_edge(0, 2)
    assert len(domain.edges) == 2


def test_repeated_edges_both_directions_and_self_loops_all_count():
    assert ll.ising(nx.MultiGraph([(0, 1), (0, 1), (1, 1)])).energy([1, -1]) == 2 - 1
    assert ll.ising(nx.DiGraph([(0, 1), (1, 0)])).energy([1, 1]) == -2


def test_plaquettes_from_rows_arrays_and_positions_agree():
    grid = ll.Grid((2, 3))
    rows = [[(0, x), (0, x + 1), (1, x), (1, x + 1)] for x in range(2)]
    state = np.array([[1, -1, 1], [1, 1, -1]])
    for family in (
        ll.Scopes(rows),
        ll.Scopes(np.array(rows)),
        ll.Scopes.from_positions([[0, 1, 3, 4], [1, 2, 4, 5]]),
    ):
        assert np.prod(family.gather(state), axis=0).tolist() == [-1, 1]
        assert ll.Model(grid, (-1, 1), [ll.Feature(family, product, [2, 5])]).energy(state) == 3


@pytest.mark.parametrize(
    "scope",
    [
        lambda: ll.Scopes([(0, -1)]),
        lambda: ll.Scopes(np.array([(0, 3)])),
        lambda: ll.Scopes.from_positions([(0, -1)]),
        lambda: ll.Scopes.from_positions([(0, 3)]),
        lambda: ll.Scopes.from_positions([(0.5, 1)]),
        lambda: ll.Scopes([(0, 1), (2,)]),
        lambda: ll.Grid(4).edges,
        lambda: (0, 3),
    ],
)
def test_variables_outside_the_domain_are_refused(scope):
    for domain in ll.Grid(3), nx.path_graph(3):
        with pytest.raises(
            ValueError, match=r"not one of|not on a grid|negative|outside|integers|length|belong"
        ):
            ll.Model(domain, 2, [ll.Feature(scope(), product)])


def test_a_bare_string_or_site_is_not_a_scope():
    with pytest.raises(TypeError, match=r"write \['ab'\]"):
        ll.Feature("ab", value)
    with pytest.raises(ValueError, match=r"one site is \[\(0, 0\)\]"):
        ll.Model(ll.Grid((2, 2)), 2, [ll.Feature((0, 1), product)])
