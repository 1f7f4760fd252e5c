"""Any networkx graph as a domain."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..runtime.checks import brief
from .domain import Domain, Names
from .grid import Grid
from .scopes import Listed, Scopes

_NO_ATTRIBUTES: dict[str, Any] = {}


class Graph(Names):
    """The nodes and edges of a networkx graph, as they are now and in networkx's order.

    Nodes that are exactly 0..n-1 are stored in that order, so `state[0]` is node 0. Parallel edges, both
    directions of a directed graph and self-loops each count as one edge.

    >>> import networkx as nx
    >>> graph = Graph(nx.Graph([(2, 0), (1, 0)]))
    >>> list(graph), list(graph.edges)
    ([0, 1, 2], [(2, 0), (0, 1)])
    """

    def __init__(self, graph: Any) -> None:
        if not _is_networkx(graph):
            hint = "for an array of edges, use Scopes.from_positions"
            raise TypeError(f"Graph takes a networkx graph, got {brief(graph)}; {hint}")
        nodes = list(graph.nodes)
        numbered = all(isinstance(node, Integral) and 0 <= int(node) < len(nodes) for node in nodes)
        super().__init__(sorted(nodes) if numbered else nodes)
        edges = list(iter(graph.edges(data=True)))  # Without `iter`, networkx would count them first.
        ends = np.array([[self._positions[edge[end]] for edge in edges] for end in (0, 1)], np.int64)
        self._edges = Listed(ends.T, self)
        self._node_data = [dict(graph.nodes[node]) for node in self.names]
        self._edge_data = [dict(edge[2]) if edge[2] else _NO_ATTRIBUTES for edge in edges]

    @property
    def edges(self) -> Scopes:
        return self._edges

    def attribute(self, family: Scopes, name: str) -> list[Any]:
        """The networkx attribute `name` of each of `self.edges` or `self.sites`."""
        data, kind = (self._edge_data, "edge") if family is self._edges else (self._node_data, "node")
        try:
            return [attributes[name] for attributes in data]
        except KeyError:
            scope = next(scope for scope, known in zip(family, data, strict=True) if name not in known)
            culprit = scope if kind == "edge" else scope[0]
            raise ValueError(f"{kind} {culprit!r} has no attribute {name!r}") from None

    def parts(self) -> tuple[Any, np.ndarray, list[Any], list[Any]]:
        """The arguments of `from_parts`. Of networkx's attributes, it keeps the numbers and strings."""
        nodes, edges = (
            [
                {
                    key: value
                    for key, value in data.items()
                    if isinstance(value, str | int | float | np.number)
                }
                for data in own
            ]
            for own in (self._node_data, self._edge_data)
        )
        return self.names, self._edges.positions, nodes, edges

    @classmethod
    def from_parts(cls, names: Any, ends: np.ndarray, node_data: list[Any], edge_data: list[Any]) -> Graph:
        graph = cls.__new__(cls)
        Names.__init__(graph, names)
        graph._edges, graph._node_data, graph._edge_data = Listed(ends, graph), node_data, edge_data
        return graph

    def __repr__(self) -> str:
        return f"Graph({self.size:,} nodes, {len(self._edges):,} edges)"


def as_domain(domain: Any) -> Domain:
    """Accept a domain, a networkx graph or a list of names."""
    if isinstance(domain, Domain):
        return domain
    if _is_networkx(domain):
        return Graph(domain)
    if isinstance(domain, str | bytes | set | frozenset) or not isinstance(domain, Iterable | Mapping):
        raise TypeError(f"a domain is a Grid, a networkx graph or a list of names; got {brief(domain)}")
    return Names(domain)


def as_sites(domain: Any) -> Domain:
    """As `as_domain`; also a number of variables with no structure, or the shape of an open grid."""
    if isinstance(domain, Integral):
        return Names(range(int(domain)))
    is_shape = isinstance(domain, tuple) and all(isinstance(each, Integral) for each in domain)
    return Grid(domain) if is_shape else as_domain(domain)


def _is_networkx(graph: Any) -> bool:
    return hasattr(graph, "is_multigraph")  # Importing networkx to ask would slow every start.
