"""What is asked of each weight: its penalties, and whether it may move or turn negative."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model import Model, align_with_weights
from ..runtime.checks import brief, real_array


@dataclass(frozen=True)
class Rules:
    """Each array has an entry per weight. A weight that is not free has no penalty and no bound."""

    l1: np.ndarray
    l2: np.ndarray
    free: np.ndarray
    nonnegative: np.ndarray

    @property
    def unpenalised(self) -> np.ndarray:
        return self.free & (self.l1 == 0) & (self.l2 == 0)

    def select_free(self, weights: np.ndarray) -> np.ndarray:
        """`weights` with 0 for the fixed ones, which may be infinite."""
        return np.where(self.free, weights, 0)

    def penalty(self, weights: np.ndarray) -> float:
        free = self.select_free(weights)
        return float(self.l1 @ np.abs(free) + self.l2 @ free**2)

    def clip(self, weights: np.ndarray) -> np.ndarray:
        return np.where(self.nonnegative, np.maximum(weights, 0), weights)


def checked_rules(model: Model, l1: Any, l2: Any, fixed: Any, nonnegative: Any) -> Rules:
    free = ~_chosen(model, "fixed", fixed) & np.isfinite(model.weights)
    if not free.any():
        raise ValueError("there is no weight to learn: the model has none, or all are fixed or infinite")
    bounded = _chosen(model, "nonnegative", nonnegative)
    if (clashes := np.flatnonzero(bounded & ~free & (model.weights < 0))).size and nonnegative is not True:
        raise ValueError(f"{name_weights(model, clashes)} cannot be both fixed below 0 and non-negative")
    return Rules(_strengths(model, "l1", l1) * free, _strengths(model, "l2", l2) * free, free, bounded & free)


def name_weights(model: Model, places: np.ndarray) -> str:
    """The first few, for a message."""
    ends, names = np.cumsum([np.size(feature.weight) for feature in model.features]), []
    for place in places[:3].tolist():
        number = int(np.searchsorted(ends, place, side="right"))
        feature = model.features[number]
        name = repr(feature.name) if feature.name else f"feature {number}, {feature.function}"
        if feature.name and sum(each.name == feature.name for each in model.features) > 1:
            name += f", {feature.function}"
        if np.ndim(feature.weight):
            row = feature.scope.on(model.domain).positions[place - ends[number]] if feature.count > 1 else ()
            name += f" on {tuple(map(model.domain.variable, map(int, row)))}" * (feature.count > 1)
        elif feature.count == 1 and not feature.name:
            name += f" on {brief(feature.scope)}"
        names.append(f"the weight of {name}")
    return "; ".join(names) + f"; and {len(places) - 3:,} more" * (len(places) > 3)


def _named(model: Model, argument: str, name: str) -> np.ndarray:
    try:
        return np.isin(np.arange(len(model.weights)), model.places_of(name))
    except KeyError as error:
        raise ValueError(f"{argument}: {error.args[0]}") from None


def _chosen(model: Model, argument: str, choice: Any) -> np.ndarray:
    count = len(model.weights)
    choice = align_with_weights(argument, choice, model)
    if choice is None or isinstance(choice, bool):
        return np.full(count, bool(choice))
    items = list(choice) if np.iterable(choice) and not isinstance(choice, str) else [choice]
    if all(isinstance(item, str) for item in items):
        return np.any([np.zeros(count, bool), *(_named(model, argument, name) for name in items)], axis=0)
    if (mask := np.array(items)).dtype != bool or mask.shape != (count,):
        raise ValueError(
            f"{argument} takes names of features, True, or {count:,} booleans, one per weight; "
            f"got {brief(choice)}"
        )
    return mask


def _strengths(model: Model, argument: str, given: Any) -> np.ndarray:
    strengths = np.zeros(len(model.weights))
    given = align_with_weights(argument, given, model)
    for name, values in given.items() if isinstance(given, Mapping) else [(None, given)]:
        places = np.ones(len(strengths), bool) if name is None else _named(model, argument, name)
        array = real_array(argument, values)
        if array.shape not in ((), (places.sum(),)):
            raise ValueError(f"{argument} needs one number or {places.sum():,}, got shape {array.shape}")
        if (array < 0).any():
            raise ValueError(f"{argument} must be at least 0, got {array.min():g}")
        strengths[places] = array
    return strengths
