"""A model: features on a domain."""

import copy
import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .domains import Domain, Labels, Scopes, as_domain
from .domains.alignment import check_unique, is_pandas
from .features.feature import Feature, feature_table
from .features.functions import Function, as_function
from .runtime.checks import brief, counted, number_in, read_only, real_array
from .runtime.display import Table, Tabular
from .structure.lowering import lower_features
from .structure.network import markov_network
from .structure.potentials import weigh
from .structure.tables import energy_tables, potential_tables
lazy from .plot.graphs import plot_model
lazy from .structure.evaluation import Evaluator
lazy from .structure.lowered import Lowered


class Model(Tabular):
    """A log-linear Markov random field: `E(x) = sum_j w_j f_j(x[scope_j])` and `P(x) ∝ exp(-E(x) / T)`.

    A model is immutable. A state is an array of label values in the domain's shape, with any leading
    batch axes, or a mapping from variables to labels. See Koller and Friedman, "Probabilistic
    Graphical Models" (2009), section 4.4.1.2.

    Args:
        domain: A `Grid`, a networkx graph or a list of names.
        labels: A count, a sequence of numbers or strings, or a mapping from each variable to either.
        features: The `Feature`s. Several may share a scope.

    >>> model = Model(["a", "b"], labels=2, features=[Feature(("a", "b"), lambda a, b: a != b, weight=0.5)])
    >>> model.energy({"a": 0, "b": 1})
    0.5
    """

    def __init__(self, domain: Any, labels: Any, features: Iterable[Feature] = ()) -> None:
        self._labels = Labels(as_domain(domain), labels)
        self._features = _with_tabulated_functions(features, self._labels)
        self._terms = lower_features(self._features, self._labels)
        weights = [np.atleast_1d(feature.weight) for feature in self._features]
        self._starts = [0, *itertools.accumulate(map(len, weights))]
        self._weights = np.concatenate([np.empty(0), *weights])
        self._potentials = weigh(self._terms, self._weights, self._labels)
        self._clamped: np.ndarray | None = None

    @property
    def domain(self) -> Domain:
        return self._labels.domain

    @property
    def labels(self) -> tuple[Any, ...] | dict[Any, tuple[Any, ...]]:
        """The label values, or a mapping from each variable to its own where they differ."""
        return self._labels.as_given()

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._features

    @property
    def weights(self) -> np.ndarray:
        """All the weights, flat and in feature order."""
        return read_only(self._weights)

    @property
    def evidence(self) -> dict[Any, Any]:
        """The variables that `condition` has clamped, with their labels."""
        if self._clamped is None:
            return {}
        positions = np.flatnonzero(self._clamped >= 0).tolist()
        return {self.domain.variable(at): self._labels.of(at)[self._clamped[at]] for at in positions}

    def weights_of(self, name: str) -> np.ndarray:
        """The weights of the features with this name, as a flat array."""
        return self._weights[self.places_of(name)]

    def places_of(self, name: str) -> np.ndarray:
        """Where in `weights` those of the features with this name are."""
        spans = zip(self._features, itertools.pairwise(self._starts), strict=True)
        found = [np.arange(*span) for feature, span in spans if feature.name == name]
        if not found:
            names = list(dict.fromkeys(feature.name for feature in self._features if feature.name))
            raise KeyError(f"no feature is named {name!r}; the names are {brief(names)}")
        return np.concatenate(found)

    def with_weights(self, weights: Any) -> Model:
        """The same features with other weights, given as in `weights`."""
        flat = np.atleast_1d(
            real_array("weights", align_with_weights("weights", weights, self), finite=False)
        )
        if flat.shape != self._weights.shape:
            raise ValueError(f"expected weights of shape {self._weights.shape}, got {flat.shape}")
        model = copy.copy(self)
        model._weights, model._potentials = flat, weigh(self._terms, flat, self._labels)
        model._features = tuple(
            _edited(feature, weight=float(flat[start]) if type(feature.weight) is float else flat[start:end])
            for feature, (start, end) in zip(self._features, itertools.pairwise(self._starts), strict=True)
        )
        return model

    def energy(self, x: Any) -> Any:
        """`E(x)`: a float for one state, and an array of the batch's shape for several.

        It is `+inf` for a forbidden state and for one that disagrees with the evidence.
        """
        values, batch = self._labels.as_states(x)
        energy = self.lowered.energy_of_values(values)
        return energy.reshape(batch) if batch else float(energy[0])

    def feature_values(self, x: Any) -> np.ndarray:
        """`f_j(x)` for every weight, shape `(*batch, len(weights))`, so that `E = f @ weights`.

        A family with one weight gives the sum over its scopes, each times its `scale`.
        """
        values, batch = self._labels.as_states(x)
        return self.lowered_features.of_values(values).reshape(*batch, len(self._weights))

    def condition(self, evidence: Any, observed: Any = None) -> Model:
        """The model with some variables clamped. Its Z sums over the states that agree.

        Args:
            evidence: A mapping or a pandas Series from variables to labels, or one state.
            observed: With a state, a boolean array of its shape; True means known. The state's other
                entries are ignored.
        """
        labels, domain = self._labels, self.domain
        if observed is None:
            if is_pandas(evidence) and evidence.ndim == 1:
                check_unique("evidence", evidence.index, evidence.index)
                evidence = evidence.to_dict()
            if not isinstance(evidence, Mapping):
                raise TypeError(
                    "condition takes a mapping {variable: label}, or a state and an `observed` mask"
                )
            positions = np.array([domain.position(variable) for variable in evidence], int)
            indices = np.array(
                list(map(labels.index, positions.tolist(), evidence.values(), strict=True)), int
            )
        else:
            values, batch = labels.as_states(evidence)
            mask = np.asarray(domain.align("observed", observed))
            if batch:
                raise ValueError(f"condition takes one state of shape {domain.shape}, got a batch of {batch}")
            if mask.dtype != bool or mask.shape != domain.shape:
                raise ValueError(
                    f"observed must be booleans of shape {domain.shape}, got {mask.dtype} {mask.shape}"
                )
            positions = np.flatnonzero(mask)
            indices = labels.encode(values[:, positions], positions)[0]
        clamped = np.full(domain.size, -1, np.int32) if self._clamped is None else self._clamped.copy()
        if (clashes := positions[(clamped[positions] >= 0) & (clamped[positions] != indices)]).size:
            variable = domain.variable(clashes[0])
            label = labels.of(clashes[0])[clamped[clashes[0]]]
            raise ValueError(f"variable {variable!r} is already clamped to {label!r}")
        clamped[positions] = indices
        model = copy.copy(self)
        model._clamped = clamped if clamped.max() >= 0 else None
        return model

    def to_factors(self) -> dict[tuple[Any, ...], np.ndarray]:
        """`{scope: table}` of potentials `exp(-energy)`, whose product is `exp(-E(x))`.

        Features on one scope are merged. Evidence becomes a table of zeros and a one. Tables of ones are
        added where `from_factors` needs them to find every variable, in order.
        """
        return potential_tables(self._terms, self._weights, self._labels, self._clamped)

    def energy_tables(self) -> dict[tuple[int, ...], np.ndarray]:
        """As `to_factors`, but tables of energies, with the flat positions of variables as keys."""
        return energy_tables(self._terms, self._weights, self._labels, self._clamped)

    def to_networkx(self, threshold: float = 0.0) -> Any:
        """The Markov network: a `networkx.Graph` that joins the variables which share a scope.

        An edge's "weight" is the weight times the scale, summed over repeats of one function on one scope,
        such as parallel edges. Among different functions or scopes it is the largest in absolute value. A
        sum whose absolute value is at most `threshold` makes no edge, unless the function forbids a state.
        """
        threshold = number_in("threshold", threshold, "[0, inf)")
        return markov_network(self._terms, self._weights, self.domain, threshold)

    def plot(self, kind: str = "network") -> Any:
        """A matplotlib figure of the Markov "network" or the "factor-graph"; `loglinear.plot` has more."""
        return plot_model(self, kind)

    @cached_property
    def lowered(self) -> Lowered:
        """The array forms that algorithms work on. Not a stable interface."""
        return Lowered(self._potentials, self._labels, self._clamped)

    @cached_property
    def lowered_features(self) -> Evaluator:
        """The same for the features without their weights."""
        return Evaluator(self._terms, self._labels, len(self._weights))

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the caches behind."""
        return {key: value for key, value in vars(self).items() if key not in ("lowered", "lowered_features")}

    def _as_table(self) -> Table:
        return feature_table(repr(self), self._features)

    def __repr__(self) -> str:
        values = self._labels.sets[0]
        listed = brief(values) if len(values) <= 6 else f"({values[0]!r}, {values[1]!r}, ..., {values[-1]!r})"
        labels = listed if self._labels.shared else f"up to {self._labels.most}"
        clamped = "" if self._clamped is None else f", {np.count_nonzero(self._clamped >= 0):,} clamped"
        counts = f"{counted(len(self._features), 'feature')}, {counted(len(self._weights), 'weight')}"
        return f"Model({self.domain!r}, labels {labels}, {counts}{clamped})"


def align_with_weights(argument: str, values: Any, model: Model) -> Any:
    """One entry per weight if `values` is a pandas Series indexed by feature names; otherwise `values`."""
    if not is_pandas(values) or values.ndim != 1:
        return values
    names = [feature.name for feature in model.features for _ in range(np.size(feature.weight))]
    entries = list(values.index)
    if entries == names or set(entries).isdisjoint(names):
        return values
    if missing := [name for name in names if name not in values.index]:
        raise ValueError(
            f"{argument} has no entry for the feature named {missing[0]!r}: a Series is aligned by name; "
            "pass .to_numpy() to match by position"
        )
    check_unique(argument, entries, names)
    return values.loc[names].to_numpy()


def require_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, such as ising(grid), got {brief(model)}")
    return model


def _with_tabulated_functions(features: Iterable[Feature], labels: Labels) -> tuple[Feature, ...]:
    """Wrap each distinct callable once, so that it is tabulated once and the model can be pickled.

    Per-scope data from pandas is aligned with its scopes by name.
    """
    if isinstance(features, Feature):
        raise TypeError("features must be a list: write [Feature(...)]")
    wrapped: dict[int, Function] = {}
    result = []
    for feature in features:
        if not isinstance(feature, Feature):
            raise TypeError(f"features must be Feature objects, got {brief(feature)}")
        if not isinstance(feature.function, Function):
            function = wrapped.setdefault(id(feature.function), as_function(feature.function))
            feature = _edited(feature, function=function)
        elif feature.function._axes:
            scopes = feature.scope if isinstance(feature.scope, Scopes) else Scopes([feature.scope])
            feature = _edited(feature, function=feature.function._align(scopes, labels))
        result.append(feature)
    return tuple(result)


def _edited(feature: Feature, **changes: Any) -> Feature:
    """As `dataclasses.replace`, without checking and copying the arrays again."""
    edited = object.__new__(Feature)
    vars(edited).update(vars(feature), **changes)
    return edited
