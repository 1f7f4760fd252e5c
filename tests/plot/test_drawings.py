import io

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import loglinear as ll
from loglinear.features import indicator, truncated_linear

PLACES = {"a": (0, 0), "b": (2, 0), "c": (1, 2), "$\\d$": (4, 4)}
MODEL = ll.Model(
    list(PLACES),
    2,
    [
        ll.Feature(["a", "b", "c"], indicator(1, 1, 1)),
        ll.Feature(["c", "b", "a"], indicator(0, 0, 0)),
        ll.Feature(["c", "$\\d$"], indicator(1, 1)),
        ll.Feature(["a"], indicator(1)),
        ll.Feature(["a", "$\\d$"], indicator(1, 1), weight=0.0),
    ],
)


def ends(axes):
    return {frozenset(map(tuple, line[[0, -1]].round(6))) for line in axes.collections[0].get_segments()}


def test_the_network_joins_the_variables_that_share_a_scope():
    axes = ll.plot.draw_network(MODEL.condition({"b": 1}), positions=PLACES)
    assert ends(axes) == {frozenset(map(PLACES.get, edge)) for edge in MODEL.to_networkx().edges}
    assert len(ends(axes)) == 4 and [text.get_text() for text in axes.texts] == list(PLACES)
    shades = axes.collections[1].get_facecolors()[:, 0]
    assert shades[1] < shades[0] == shades[2] == shades[3]
    axes.figure.savefig(io.BytesIO())  # The last name is no formula.


def test_the_factor_graph_has_a_square_for_each_scope():
    axes = ll.plot.draw_factor_graph(MODEL, positions=PLACES, ax=plt.subplot())
    alone, triple, pair = axes.collections[2].get_offsets()
    np.testing.assert_allclose([triple, pair], [(1, 2 / 3), (2.5, 3)])
    assert len(ends(axes)) == 5 and 0.5 < np.hypot(*alone) < 1


def test_a_bond_round_a_torus_does_not_hide_behind_the_others():
    lines = ll.plot.draw_network(ll.ising(ll.Grid(5, periodic=True))).collections[0].get_segments()
    assert sorted(np.abs(line[:, 1]).max() > 0.2 for line in lines) == [False] * 4 + [True]


@pytest.mark.parametrize("kind", ["network", "factor-graph"])
@pytest.mark.parametrize("domain", [ll.Grid(1), ll.Grid((2, 2, 2)), nx.empty_graph(3), nx.path_graph(210)])
def test_any_small_domain_is_laid_out(domain, kind):
    model = ll.ising(domain, field=1)
    places = model.plot(kind).axes[0].collections[1].get_offsets()
    assert len(np.unique(places, axis=0)) == model.domain.size and np.isfinite(places).all()


def test_a_heat_map_shows_the_table():
    image = truncated_linear(2).plot([0, 1, 5]).axes[0].images[0].get_array()
    assert image.tolist() == [[0, 1, 2], [1, 0, 2], [2, 2, 0]]
    axes = ll.plot.draw_distance(lambda a, b: np.inf if a < b else 1, ["$", "$\\$"])
    assert axes.images[0].get_array().tolist() == [[1, None], [1, 1]]
    axes.figure.savefig(io.BytesIO())
    assert ll.plot.draw_distance(np.eye(3)).images[0].get_array().shape == (3, 3)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: ll.ising(ll.Grid((4096, 4096))).plot(), "at most 1,024 variables"),
        (lambda: ll.ising(nx.complete_graph(200)).plot(), "at most 10,000 pairs"),
        (lambda: MODEL.plot("tree"), "kind must be one of"),
        (lambda: ll.plot.draw_network(MODEL, positions={"a": (0, 0)}), "no place for variable 'b'"),
        (lambda: ll.plot.draw_network(MODEL, positions=dict.fromkeys(PLACES, 1)), "two numbers"),
        (lambda: ll.plot.draw_distance(ll.features.value), "two labels"),
    ],
)
def test_bad_input_names_its_cause(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw()
    assert not plt.get_fignums()


def test_no_two_squares_coincide_where_lines_cross():
    corners = dict(enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]))
    axes = ll.plot.draw_factor_graph(ll.ising(nx.complete_graph(4)), positions=corners)
    squares = axes.collections[2].get_offsets()
    assert len(squares) == 6 and pdist([*squares, (0.5, 0.5)]).min() > 0.15


def test_marginals_name_labels_that_differ_between_variables():
    model = ll.Model(["rain", "road"], {"rain": ("no", "yes"), "road": ("dry", "wet", "icy")}, [])
    texts = ll.marginals(model).plot().axes[0].texts
    assert sorted(text.get_text() for text in texts) == ["dry", "icy", "no", "wet", "yes"]
