"""Drawings of a model's Markov network and factor graph."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
lazy import networkx as nx
lazy from scipy.spatial import KDTree

from ..domains import Grid
from ..model import Model, require_model
from ..runtime.checks import one_of, real_array
from ..structure.network import distinct_scopes
from .layout import own_axes

MOST_VARIABLES = 1024
MOST_LINES = 10_000

_MOST_NAMED = 64
_FREE, _CLAMPED, _INK = "#f4ede0", "#a8b2bd", "#1d3557"
_ALONG = np.linspace(0, 1, 21)[:, None]
_FROM_THE_MIDDLE = [10, 7, 13, 6, 14, 5, 15]
_ROUND = (
    np.array([(0, 0), (1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.4), (0, -1.4), (1.4, 0), (-1.4, 0)]) / 1.4
)

type Positions = Mapping[Any, Any] | None


def plot_model(model: Model, kind: str) -> Any:
    drawings = {"network": draw_network, "factor-graph": draw_factor_graph}
    return drawings[one_of("kind", kind, drawings)](model).figure


def draw_network(model: Model, *, ax: Any = None, positions: Positions = None) -> Any:
    """The Markov network: a line joins two variables if a feature has both. Clamped variables are grey.

    Args:
        model: With at most 1,024 variables. As in `to_networkx`, a weight of 0 makes no line.
        ax: The matplotlib axes to draw on, which are returned; by default those of a new figure.
        positions: `(x, y)` for each variable. By default a grid keeps its shape.

    >>> import loglinear as ll
    >>> ax = draw_network(ll.ising(ll.Grid((3, 3))))
    """
    pairs = _pairs(_scopes(model))
    sheet = _Sheet(model, pairs, positions)
    return sheet.draw(own_axes(ax), [sheet.line(*pair) for pair in pairs])


def draw_factor_graph(model: Model, *, ax: Any = None, positions: Positions = None) -> Any:
    """A square for each scope, joined to its variables. Features on the same variables share a square.

    The arguments are as for `draw_network`. See Kschischang, Frey and Loeliger, "Factor graphs and the
    sum-product algorithm" (2001).

    >>> import loglinear as ll
    >>> ax = draw_factor_graph(ll.from_factors({("a", "b"): [[3, 1], [1, 5]], ("b",): [1, 2]}))
    """
    scopes = _scopes(model)
    sheet = _Sheet(model, _pairs(scopes), positions)
    squares, lines = np.empty((len(scopes), 2)), []
    paths: dict[tuple[int, ...], np.ndarray] = {
        scope: sheet.line(*scope) for scope in scopes if len(scope) == 2
    }
    sheet.avoid_crossings([path[len(path) // 2] for path in paths.values()])
    for number in sorted(range(len(scopes)), key=lambda number: -len(scopes[number])):
        members = sheet.places[list(scopes[number])]
        if len(members) == 2:
            lines.append(paths[scopes[number]])
            squares[number] = sheet.claim(lines[-1][_FROM_THE_MIDDLE])
        else:
            squares[number] = sheet.claim(sheet.around(members.mean(axis=0)))
            lines += [np.array([squares[number], member]) for member in members]
    ax = sheet.draw(own_axes(ax), lines)
    ax.scatter(*squares.T, min(sheet.diameter / 3, 9) ** 2, _INK, marker="s")
    return ax


class _Sheet:
    """Where the variables lie, and how large they are drawn."""

    def __init__(self, model: Model, pairs: Sequence[tuple[int, ...]], positions: Positions) -> None:
        self._model, self.places = model, _places(model, pairs, positions)
        self._tree, self._taken = KDTree(self.places), self.places @ (1, 1j)
        gaps = self._tree.query(self.places, 2)[0][:, 1]
        self._spacing = float(np.nan_to_num(np.median(gaps), posinf=1)) or 1.0
        self.diameter = min(110 * self._spacing / (np.ptp(self.places, axis=0).max() + self._spacing), 32)

    def line(self, first: int, second: int) -> np.ndarray:
        """Points from one variable to another: straight, or bowed where that would run over a third."""
        step = self.places[second] - self.places[first]
        straight = self.places[first] + _ALONG * step
        gaps, nearest = self._tree.query(straight)
        if np.isin(nearest[gaps < 0.15 * self._spacing], (first, second)).all():
            return straight
        return straight + _ALONG * (1 - _ALONG) * 1.4 * self._spacing * step[::-1] * [1, -1] / np.hypot(*step)

    def around(self, point: np.ndarray) -> np.ndarray:
        return point + 0.42 * self._spacing * _ROUND

    def avoid_crossings(self, middles: Sequence[np.ndarray]) -> None:
        """A square where two lines cross would seem to join all four of their ends."""
        cells = np.round(np.reshape(middles, (-1, 2)) @ (1, 1j) / self._spacing, 1)
        points, counts = np.unique(cells, return_counts=True)
        self._taken = np.append(self._taken, points[counts > 1] * self._spacing)

    def claim(self, candidates: np.ndarray) -> np.ndarray:
        """The first that has room for a square, or else the one with most."""
        room = np.abs(candidates @ (1, 1j) - self._taken[:, None]).min(axis=0)
        chosen = candidates[np.minimum(room, 0.25 * self._spacing).argmax()]
        self._taken = np.append(self._taken, chosen @ (1, 1j))
        return chosen

    def draw(self, ax: Any, lines: Sequence[np.ndarray]) -> Any:
        domain, evidence = self._model.domain, self._model.evidence
        ax.add_collection(LineCollection(lines, color=_INK, linewidth=0.8, zorder=1))
        colours = [_CLAMPED if variable in evidence else _FREE for variable in domain]
        ax.scatter(*self.places.T, self.diameter**2, colours, edgecolors=_INK, linewidths=0.8, zorder=2)
        for variable, place in zip(domain if domain.size <= _MOST_NAMED else (), self.places, strict=False):
            name = ",".join(map(str, variable)) if isinstance(domain, Grid) else str(variable)
            size = min(1.5 * self.diameter / max(len(name), 3), 10)
            if size < 7 and len(name) > 5:  # It goes below the circle.
                name = name if len(name) <= 20 else name[:19] + "…"
                style = {"xytext": (0, -self.diameter / 2 - 7), "size": 8, "bbox": {"color": "w", "pad": 0.5}}
            else:
                style = {"xytext": (0, 0), "size": max(size, 6)}
            ax.annotate(
                name, place, textcoords="offset points", ha="center", va="center", parse_math=False, **style
            )
        low = self.places.min(axis=0) - 0.55 * self._spacing
        high = self.places.max(axis=0) + 0.55 * self._spacing
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        ax.set_axis_off()
        return ax


def _places(model: Model, pairs: Sequence[tuple[int, ...]], positions: Positions) -> np.ndarray:
    """Shape (variable, 2)."""
    domain = model.domain
    if positions is not None:
        if missing := [variable for variable in domain if variable not in positions]:
            raise ValueError(f"positions has no place for variable {missing[0]!r}")
        places = real_array("positions", [positions[variable] for variable in domain])
        if places.shape != (domain.size, 2):
            raise ValueError("positions needs two numbers, (x, y), for each variable")
        return places
    if isinstance(domain, Grid) and domain.ndim <= 2:
        rows, columns = np.divmod(np.arange(domain.size), domain.shape[-1])
        return np.column_stack([columns, -rows]).astype(float)
    graph = nx.empty_graph(domain.size)
    graph.add_edges_from(pairs)
    # Pieces that nothing joins would drift far apart.
    graph.add_edges_from(itertools.pairwise(map(min, list(nx.connected_components(graph)))))
    layout = nx.kamada_kawai_layout(graph) if domain.size <= 200 else nx.spring_layout(graph, seed=0)
    return np.array([layout[position] for position in range(domain.size)])


def _scopes(model: Model) -> list[tuple[int, ...]]:
    _require_few(require_model(model).domain.size, MOST_VARIABLES, "variables")
    return distinct_scopes(model.lowered_features.terms, model.weights)


def _pairs(scopes: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    pairs = {pair for scope in scopes for pair in itertools.combinations(scope, 2)}
    _require_few(len(pairs), MOST_LINES, "pairs of neighbours")
    return sorted(pairs)


def _require_few(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ValueError(
            f"a drawing holds at most {limit:,} {things}, and this model has {count:,}; "
            "draw a smaller one of the same kind"
        )
