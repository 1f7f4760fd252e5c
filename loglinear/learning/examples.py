"""Data in all its forms as *examples*: a model, and states of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model import Model, require_model
from ..runtime.checks import brief
from ..sampling import Samples
from .rules import name_weights


@dataclass(frozen=True)
class Example:
    model: Model
    states: np.ndarray  # (state, variable), as label indices
    own_weights: np.ndarray  # Those that the model came with, before it took the shared ones
    chains: int = 0  # If the states are draws from Markov chains, one chain after another


def as_examples(model: Any, data: Any) -> tuple[Model, list[Example]]:
    """The model whose weights all share, and the examples, from any of the forms that `fit` takes."""
    if isinstance(model, list | tuple) and data is not None:
        if len(model) != len(data):
            raise ValueError(f"there are {len(model):,} models but {len(data):,} labellings")
        model, data = None, list(zip(model, data, strict=True))
    elif data is None:
        if isinstance(model, Model):
            raise TypeError("fit needs data: states of the model, or (model, labelling) pairs")
        model, data = None, model
    data = list(data) if isinstance(data, Iterator) else data
    if model is not None and not _are_pairs(data):
        return require_model(model), [_example(model, data, model.weights)]
    if not _are_pairs(data):
        raise TypeError(f"expected a Model and its states, or (model, labelling) pairs; got {brief(data)}")
    model, examples = require_model(data[0][0] if model is None else model), []
    for number, pair in enumerate(data):
        try:
            own, labelling = pair
            _require_same_features(require_model(own), model)
            examples.append(_example(own, labelling, model.weights))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"pair {number}: {error}") from error
    return model, examples


def require_shared(examples: Sequence[Example], free: np.ndarray) -> None:
    """A weight that is not learnt must be the same in all the models."""
    for number, example in enumerate(examples):
        own, shared = example.own_weights, example.model.weights
        if (places := np.flatnonzero((own != shared) & (~free | np.isinf(own)))).size:
            raise ValueError(
                f"pair {number}: {name_weights(example.model, places[:1])} is fixed at "
                f"{own[places[0]]:g} here and {shared[places[0]]:g} elsewhere; "
                "put what differs between models in the feature's scale="
            )


def feature_sums(examples: Sequence[Example]) -> np.ndarray:
    """The sufficient statistics."""
    return np.sum([example.model.lowered_features.total(example.states) for example in examples], axis=0)


def count_states(examples: Sequence[Example]) -> int:
    return sum(len(example.states) for example in examples)


def _are_pairs(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(first, list | tuple) and len(first) > 0 and isinstance(first[0], Model)


def _require_same_features(own: Model, model: Model) -> None:
    ours, theirs = ([(each.name, np.size(each.weight)) for each in one.features] for one in (own, model))
    if ours != theirs:
        raise ValueError(
            "models that share weights need the same features in the same order; "
            f"their (name, number of weights) are {brief(ours, 120)} and {brief(theirs, 120)}"
        )


def _example(model: Model, data: Any, weights: np.ndarray) -> Example:
    own_weights = model.weights
    model = model if np.array_equal(own_weights, weights) else model.with_weights(weights)
    lowered = model.lowered
    values, batch = lowered.labels.as_states(states_in(data))
    if not len(values):
        raise ValueError("the data holds no states")
    if values.dtype.kind in "fO" and (gaps := np.argwhere(values != values)).size:
        variable = model.domain.variable(int(gaps[0, 1]))
        raise ValueError(f"state {gaps[0, 0]} has no value for {variable!r}; learning needs whole states")
    states = np.ascontiguousarray(lowered.labels.encode(values))
    may_forbid = lowered.clamped is not None or any(each.may_forbid for each in lowered.potentials)
    if may_forbid and (forbidden := np.flatnonzero(lowered.energy(states) == np.inf)).size:
        raise ValueError(f"state {forbidden[0]} is one that the model or its evidence forbids")
    return Example(model, states, own_weights, batch[0] if len(batch) == 2 else 0)


def states_in(data: Any) -> Any:
    """Those of a result of `sample`, or else `data` itself."""
    return data.kept_states("learning") if isinstance(data, Samples) else data
