"""The schemas of a model and its parts. A user's function is stored as its tables.

A key is part of the file format and never changes, even where it is a function's parameter.
"""

from typing import Any

import numpy as np

from ..domains import Bonds, Graph, Grid, Names, Scopes, Sites
from ..domains.scopes import Listed
from ..features import Feature, distances, functions
from ..model import Model
from ..runtime.packing import Form, build_attribute_form, build_positional_form


def _model_parts(model: Model) -> dict[str, Any]:
    evidence = model.evidence
    return {
        "domain": model.domain,
        "labels": model.labels,
        "features": list(model.features),
        "observed": model.domain.positions([list(evidence)]).ravel(),
        "evidence": list(evidence.values()),
    }


def _model(
    domain: Any, labels: Any, features: list[Feature], observed: np.ndarray, evidence: list[Any]
) -> Model:
    return Model(domain, labels, features).condition(
        dict(zip(map(domain.variable, observed), evidence, strict=True))
    )


def _tabulated(name: str, tables: dict[Any, np.ndarray]) -> functions.Tabulated:
    function = functions.Tabulated(None, name)
    for labels, table in tables.items():
        function.tables[labels] = functions.energies(name, table).reshape(tuple(map(len, labels)))
    return function


def _distance_to_parts(function: distances.DistanceTo) -> dict[str, Any]:
    target = function.target.astype(np.int64) if function.whole else function.target
    return {"target": target, "distance": function.distance}


def _build_graph(names: Any, ends: np.ndarray, node_data: list[Any], edge_data: list[Any]) -> Graph:
    return Graph.from_parts(names, ends, node_data, edge_data)


def _get_graph_parts(graph: Graph) -> dict[str, Any]:
    return dict(zip(("names", "ends", "node_data", "edge_data"), graph.parts(), strict=True))


FORMS = {
    "Model": Form(Model, _model_parts, _model),
    "Feature": build_attribute_form(
        Feature, scope="scope", function="function", weight="weight", scale="scale", name="name"
    ),
    "Grid": build_positional_form(Grid, shape="shape", periodic="periodic", offsets="offsets"),
    "Names": build_positional_form(Names, names="names"),
    "Graph": Form(Graph, _get_graph_parts, _build_graph),
    "Scopes": build_positional_form(Scopes, rows="rows"),
    "Positions": build_positional_form(Listed, positions="positions", domain="domain"),
    "Sites": build_positional_form(Sites, domain="domain"),
    "Bonds": build_positional_form(Bonds, grid="domain", offsets="offsets"),
    "indicator": build_positional_form(functions.Indicator, labels="labels"),
    "costs": build_positional_form(functions.Costs, array="array"),
    "energy_table": build_positional_form(functions.EnergyTable, array="array"),
    "product": build_positional_form(functions.Product, name="name", arity="arity"),
    "equal": build_positional_form(functions.Equal),
    "negated": build_positional_form(functions.Negated, function="function"),
    "tabulated": Form(
        functions.Tabulated, lambda function: {"name": function.name, "tables": function.tables}, _tabulated
    ),
    "distance": build_positional_form(distances.Distance, name="name", power="power", cap="cap"),
    "distance_to": Form(
        distances.DistanceTo,
        _distance_to_parts,
        lambda target, distance: distances.DistanceTo(target, distance),
    ),
}
