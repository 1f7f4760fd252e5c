"""The model that `loglinear fit` learns, and its weights as the rows of a table."""

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..domains import Domain, Grid, Names, Scopes
from ..features import Feature, equal, indicator, product, value
from ..io.table_cells import Value
from ..model import Model
from .label_coding import LabelCoding

MAX_VARIABLE_COUNT = 2000
MAX_COUPLING_COUNT = MAX_VARIABLE_COUNT**2 // 2

type LabelFormatter = Callable[[list[int]], Value]  # From the positions of a scope to the `label` cell.
type LabeledFeature = tuple[Feature, LabelFormatter]


class WeightRow(NamedTuple):
    kind: str
    a: Hashable
    b: Hashable
    label: Value
    weight: float
    error: float | None


@dataclass(frozen=True)
class ModelTemplate:
    """A model whose weights are all 0, and a formatter for each of its features."""

    model: Model
    formatters: list[LabelFormatter]

    def build_rows(self, weights: np.ndarray, errors: np.ndarray | None) -> list[WeightRow]:
        """Couplings of exactly 0 are omitted."""
        rows = []
        start = 0
        for feature, format_label in zip(self.model.features, self.formatters, strict=True):
            stop = start + np.size(feature.weight)
            is_tied = not np.ndim(feature.weight)
            scopes = (
                np.zeros((1, feature.arity), int)
                if is_tied
                else feature.scope.on(self.model.domain).positions
            )
            for index in range(start, stop):
                if feature.arity == 2 and not weights[index]:
                    continue
                scope = scopes[index - start].tolist()
                variables = ["all" if is_tied else self.model.domain.variable(position) for position in scope]
                first, second, *_ = *variables, ""
                error = float(errors[index]) if errors is not None and errors[index] > 0 else None
                rows.append(
                    WeightRow(
                        str(feature.name), first, second, format_label(scope), float(weights[index]), error
                    )
                )
            start = stop
        return rows


def build_lattice_template(grid: Grid, coding: LabelCoding, per_bond: bool) -> ModelTemplate:
    """All sites share their fields, and unless `per_bond` all bonds share a coupling."""
    features = [_build_coupling(grid.edges, coding, np.zeros(len(grid.edges) if per_bond else ()))]
    for index, label in enumerate(coding.label_sets[0][1:], start=1):
        function = value if coding.kind == "ising" else indicator(index)
        features.append((Feature(grid.sites, -function, 0.0, name="field"), _make_constant_formatter(label)))
    return _assemble_template(grid, coding, features)


def build_table_template(names: list[str] | None, variable_count: int, coding: LabelCoding) -> ModelTemplate:
    """Every pair of variables has its own coupling, and every variable its own fields."""
    if variable_count > MAX_VARIABLE_COUNT:
        raise ValueError(
            f"there are {variable_count:,} columns, and the limit is {MAX_VARIABLE_COUNT:,}; "
            "if they are the sites of a chain, pass --lattice chain"
        )
    domain = Names(names or range(variable_count))
    pairs = np.transpose(np.triu_indices(variable_count, 1))
    if coding.kind == "categorical":
        couplings = list(_build_label_pair_couplings(pairs, coding))
    else:
        couplings = [_build_coupling(Scopes.from_positions(pairs), coding, np.zeros(len(pairs)))]
    return _assemble_template(domain, coding, [*couplings, *_build_fields(variable_count, coding)])


def _assemble_template(domain: Domain, coding: LabelCoding, features: list[LabeledFeature]) -> ModelTemplate:
    label_sets = coding.get_model_labels()
    labels = label_sets[0] if len(label_sets) == 1 else dict(zip(domain, label_sets, strict=True))
    model = Model(domain, labels, [feature for feature, _ in features])
    return ModelTemplate(model, [formatter for _, formatter in features])


def _make_constant_formatter(label: Value) -> LabelFormatter:
    return lambda _: label


def _build_coupling(edges: Scopes, coding: LabelCoding, weights: np.ndarray) -> LabeledFeature:
    function = product if coding.kind == "ising" else equal
    return Feature(edges, -function, weights, name="coupling"), _make_constant_formatter("")


def _build_label_pair_couplings(pairs: np.ndarray, coding: LabelCoding) -> Iterator[LabeledFeature]:
    """One weight per pair of labels, relative to the first label of each variable: a log odds ratio."""
    label_counts = np.array(list(map(len, coding.label_sets)))
    coupling_count = int(np.prod(label_counts[pairs] - 1, axis=1).sum())
    if coupling_count > MAX_COUPLING_COUNT:
        raise ValueError(
            f"the categories of these columns need {coupling_count:,} couplings, and the limit is "
            f"{MAX_COUPLING_COUNT:,}; choose fewer columns with --columns"
        )
    for indices in itertools.product(range(1, label_counts.max()), repeat=2):
        selected = pairs[(label_counts[pairs] > indices).all(axis=1)]

        def format_label(scope: list[int], indices: tuple[int, ...] = indices) -> str:
            labels = map(list.__getitem__, map(coding.get_labels, scope), indices, strict=True)
            return " & ".join(map(str, labels))

        if len(selected):
            scopes = Scopes.from_positions(selected)
            yield (
                Feature(scopes, -indicator(*indices), np.zeros(len(selected)), name="coupling"),
                format_label,
            )


def _build_fields(variable_count: int, coding: LabelCoding) -> Iterator[LabeledFeature]:
    """The first label of each variable has no field."""
    model_labels = coding.get_model_labels()
    model_labels *= variable_count // len(model_labels)
    for number in sorted({number for numbers in model_labels for number in numbers[1:]}):
        positions = [[variable] for variable, numbers in enumerate(model_labels) if number in numbers[1:]]
        function = value if coding.kind == "ising" else indicator(number)

        def format_label(scope: list[int], number: int = number) -> Value:
            return coding.get_labels(scope[0])[model_labels[scope[0]].index(number)]

        scopes = Scopes.from_positions(positions)
        yield Feature(scopes, -function, np.zeros(len(positions)), name="field"), format_label
