"""From features to terms."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..domains import Labels, Scopes
from ..domains.scopes import Listed
from ..features.distances import Distance, DistanceTo
from ..features.feature import Feature
from ..features.functions import MAX_ENTRIES, Costs, Indicator, LabelSets
from .terms import ONE, SHARED, Matches, Tables, Targets, Term, widest

_SMALL_TABLE = 256  # An indicator on more entries than this stays sparse.


def lower_features(features: Sequence[Feature], labels: Labels) -> list[Term]:
    """One term per family, and one for all the single scopes that have the same table shape."""
    terms, singles, slot = [], _Singles(labels), 0
    placed = cache(lambda family: family.on(labels.domain))  # So that features on one family still share it.
    for number, feature in enumerate(features):
        count = len(feature.weight) if isinstance(feature.weight, np.ndarray) else 1
        try:
            if not isinstance(feature.scope, Scopes):
                singles.add(feature, slot)
            elif feature.count:
                _check_arity(feature)
                if not feature.arity:
                    raise ValueError("the scopes of a family cannot be empty")
                scopes = placed(feature.scope)
                scale = ONE if feature.scale is None else np.atleast_1d(feature.scale)
                terms.append(Term(scopes, _values(feature, scopes, labels), scale, slot + np.arange(count)))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"feature {number}, {feature!r}: {error}") from error
        slot += count
    return terms + singles.terms()


def _check_arity(feature: Feature) -> None:
    if feature.function.arity not in (None, feature.arity):
        raise ValueError(f"its function takes {feature.function.arity} labels, not {feature.arity}")


def _values(feature: Feature, scopes: Scopes, labels: Labels) -> Tables | Matches | Targets:
    function, shape = feature.function, widest(scopes, labels)
    if isinstance(function, Costs):
        bank = feature.per_scope("costs", function.array, scopes.arity)
        if bank.shape[1:] not in (shape, (labels.most,) * scopes.arity):
            raise ValueError(
                f"costs needs tables of shape {shape}, one axis per variable; got {bank.shape[1:]}"
            )
        return Tables(np.ascontiguousarray(bank[tuple(map(slice, (None, *shape)))]), np.arange(len(bank)))
    signatures, which = _signatures(scopes, labels)
    if isinstance(function, DistanceTo):
        return _distances(feature, signatures, which, shape[0])
    if isinstance(function, Indicator) and math.prod(shape) > _SMALL_TABLE:
        return Matches(np.array([function.indices(signature) for signature in signatures])[which])
    if len(signatures) == 1:
        return Tables(np.ascontiguousarray(function.table(signatures[0]))[None])
    bank = np.zeros((len(signatures), *shape))
    for padded, signature in zip(bank, signatures, strict=True):
        padded[tuple(slice(len(values)) for values in signature)] = function.table(signature)
    return Tables(bank, which)


def _signatures(scopes: Scopes, labels: Labels) -> tuple[list[LabelSets], np.ndarray]:
    """The distinct combinations of label sets in a family, and which one each scope has."""
    if labels.shared:
        return [(labels.sets[0],) * scopes.arity], SHARED
    rows, which = np.unique(labels.which[scopes.positions], axis=0, return_inverse=True)
    return [tuple(labels.sets[number] for number in row) for row in rows], which.ravel()


def _distances(
    feature: Feature, signatures: list[LabelSets], which: np.ndarray, most: int
) -> Tables | Targets:
    function = feature.function
    target = (
        feature.per_scope("the target", function.target) if function.target.ndim else function.target[None]
    )
    (first,) = signatures[0]
    numeric = target.dtype.kind == "f" and not any(isinstance(label, str) for label in first)
    if isinstance(function.distance, Distance) and len(signatures) == 1 and numeric:
        return Targets(target, function.distance, np.array(first, np.float64))
    distinct, rank = np.unique(target, return_inverse=True)
    if (entries := len(distinct) * len(signatures) * most) > MAX_ENTRIES:
        raise ValueError(
            f"tabulating the distance to {len(distinct):,} different targets would take {entries:,} entries, "
            f"and the limit is {MAX_ENTRIES:,}; round the targets or use a built-in distance"
        )
    targets = tuple(distinct.astype(int).tolist() if function.whole else distinct.tolist())
    bank = np.zeros((len(signatures), len(targets), most))
    for padded, (own,) in zip(bank, signatures, strict=True):
        if (
            set(targets) <= set(own) and len(own) ** 2 <= MAX_ENTRIES
        ):  # An `energy_table` needs all the labels.
            padded[:, : len(own)] = function.distance.table((own, own)).T[list(map(own.index, targets))]
        else:
            padded[:, : len(own)] = function.distance.table((own, targets)).T
    return Tables(bank.reshape(-1, most), which * len(targets) + rank)


class _Singles:
    """Collects features that have one scope each, without any array work per feature."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._tables: dict[Any, np.ndarray] = {}
        self._batches: dict[tuple[bool, tuple[int, ...]], list[tuple[Any, ...]]] = {}

    def add(self, feature: Feature, slot: int) -> None:
        labels, function = self._labels, feature.function
        positions = [labels.domain.position(variable) for variable in feature.scope]
        _check_arity(feature)
        signature = tuple(map(labels.of, positions))
        sparse = isinstance(function, Indicator) and bool(positions)
        if not positions:  # A constant is a function of any one variable that ignores its label.
            positions, values = [0], np.full(len(labels.of(0)), function.table(()))
        elif sparse:
            values = function.indices(signature)
        elif isinstance(function, Costs | DistanceTo):
            scopes = Listed([positions], labels.domain)
            tables = Term(scopes, _values(feature, scopes, labels), ONE, SHARED).tables(labels)
            values = tables.bank[tables.which[0]]
        else:
            key = (id(function), *map(id, signature))
            if key not in self._tables:
                self._tables[key] = function.table(signature)
            values = self._tables[key]
        shape = tuple(map(len, signature)) if sparse else values.shape
        scale = 1.0 if feature.scale is None else np.ravel(feature.scale)[0]
        self._batches.setdefault((sparse, shape), []).append((positions, values, scale, slot))

    def terms(self) -> list[Term]:
        terms = []
        for (sparse, _), rows in self._batches.items():
            positions, values, scales, slots = zip(*rows, strict=True)
            form: Tables | Matches
            if sparse:
                form = Matches(np.array(values))
            else:
                _, first, which = np.unique(list(map(id, values)), return_index=True, return_inverse=True)
                form = Tables(np.array([values[row] for row in first]), which)
            terms.append(
                Term(Listed(positions, self._labels.domain), form, np.array(scales), np.array(slots))
            )
        return terms
