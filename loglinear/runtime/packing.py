"""Nested values as JSON and arrays, and back. Only classes that the caller names can come out of a file."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .archive import Stored
from .checks import brief, whole_number
from .memory import require_memory

_INLINE = 32  # Entries. A smaller array stands in the JSON.
_MAX_POOL_SIZE = 4096  # Words of a seed sequence. Its construction takes quadratic time.


class Form(NamedTuple):
    """How to store a class: as a dict of other values."""

    kind: type
    to_dict: Callable[[Any], dict[str, Any]]
    from_dict: Callable[..., Any]  # It takes that dict as keywords.


def build_attribute_form(kind: type, /, **attributes_by_key: str) -> Form:
    """A schema that maps each key in a file to an attribute, which is also the constructor's keyword."""

    def build_instance(**parts: Any) -> Any:
        return kind(**{attribute: parts[key] for key, attribute in attributes_by_key.items()})

    return Form(kind, partial(_get_parts, attributes_by_key), build_instance)


def build_positional_form(kind: type, /, **attributes_by_key: str) -> Form:
    """As `build_attribute_form`, for a constructor that takes the attributes in this order."""

    def build_instance(**parts: Any) -> Any:
        return kind(*(parts[key] for key in attributes_by_key))

    return Form(kind, partial(_get_parts, attributes_by_key), build_instance)


def _get_parts(attributes_by_key: Mapping[str, str], instance: object) -> dict[str, Any]:
    return {key: getattr(instance, attribute) for key, attribute in attributes_by_key.items()}


def dataclass_form(kind: type) -> Form:
    """A schema that follows the field names. It is for checkpoints only, which no later release reads."""
    return Form(kind, lambda value: {field.name: getattr(value, field.name) for field in fields(value)}, kind)


def pack(value: Any, forms: Mapping[str, Form]) -> Stored:
    """All that JSON lacks becomes an object with one key, which begins with $."""
    arrays: dict[str, np.ndarray] = {}
    names = {form.kind: name for name, form in forms.items()}
    objects: list[Any] = []
    numbers: dict[int, tuple[int, Any]] = {}  # By id. It holds each object, so that no other can get its id.

    def packed(item: Any) -> Any:
        item = item.item() if isinstance(item, np.generic) else item
        if item is None or type(item) in (bool, int, float, str):
            return item
        if name := names.get(type(item)):
            if id(item) not in numbers:
                objects.append([name, packed(forms[name].to_dict(item))])
                numbers[id(item)] = len(objects) - 1, item
            return {"$object": numbers[id(item)][0]}
        if isinstance(item, np.ndarray):
            if item.size <= _INLINE or item.dtype == object:
                return {"$values": [item.dtype.str, item.shape, packed(item.ravel().tolist())]}
            arrays[key := f"array{len(arrays)}"] = item
            return {"$array": key}
        if isinstance(item, list | tuple):
            return list(map(packed, item)) if isinstance(item, list) else {"$tuple": list(map(packed, item))}
        if isinstance(item, dict):
            if all(type(key) is str and key[:1] != "$" for key in item):
                return {key: packed(each) for key, each in item.items()}
            return {"$pairs": [[packed(key), packed(each)] for key, each in item.items()]}
        if isinstance(item, np.random.Generator):
            return {"$generator": packed(dict(item.bit_generator.state))}
        if isinstance(item, np.random.SeedSequence):
            return {"$seed_sequence": packed(_get_seed_sequence_state(item))}
        raise TypeError(
            f"cannot save {brief(item)}: names and labels must be strings, numbers or tuples of them"
        )

    return Stored({"value": packed(value), "objects": objects}, arrays)


def unpack(stored: Stored, forms: Mapping[str, Form]) -> Any:
    objects: list[Any] = []

    def unpacked(item: Any) -> Any:
        match item:
            case list():
                return list(map(unpacked, item))
            case {"$object": number}:
                return objects[number]
            case {"$array": key}:
                return stored.arrays[key]
            case {"$values": [dtype, shape, values]}:
                return _build_array(dtype, shape, values)
            case {"$tuple": items}:
                return tuple(map(unpacked, items))
            case {"$pairs": pairs}:
                return dict(unpacked(pairs))
            case {"$generator": state}:
                return _generator(unpacked(state))
            case {"$seed_sequence": state}:
                return _build_seed_sequence(unpacked(state))
            case dict():
                return {key: unpacked(each) for key, each in item.items()}
        return item

    for name, parts in stored.fields["objects"]:  # Each comes after those that it holds.
        objects.append(forms[name].from_dict(**unpacked(parts)))
    return unpacked(stored.fields["value"])


def _build_array(dtype: str, shape: list[int], values: list[object]) -> np.ndarray:
    require_memory(np.dtype(dtype).itemsize * len(values), f"an array of dtype {dtype}", "it is damaged")
    return np.array(values, dtype).reshape(shape)


def _get_seed_sequence_state(seed: np.random.SeedSequence) -> dict[str, object]:
    return {**seed.state, "entropy": np.array(seed.entropy, object).tolist()}


def _build_seed_sequence(state: dict[str, Any]) -> np.random.SeedSequence:
    whole_number("pool_size", state["pool_size"], maximum=_MAX_POOL_SIZE)
    return np.random.SeedSequence(**state)


def _generator(state: dict[str, Any]) -> np.random.Generator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)
