"""Aligning pandas objects with variables by name. They are recognized without importing pandas."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..runtime.checks import brief


def is_pandas(values: object) -> bool:
    """Whether `values` is a Series or a DataFrame."""
    return hasattr(values, "iloc") and hasattr(values, "axes")


def align_axis(name: str, values: Any, keys: Iterable[Hashable], axis: int) -> np.ndarray | None:
    """The pandas object `values` with `axis` in the order of `keys`, or None if that axis has no names."""
    indices = match_index(name, values.axes[axis], keys)
    if indices is None:
        return None
    # A row of a frame has dtype object if any column does, even one that was just dropped.
    selected = values.take(indices, axis=axis).infer_objects()
    if selected.ndim == 1:
        return np.asarray(selected)
    # Column by column, so that nullable integers become floats with NaN, and not objects.
    return np.column_stack([np.asarray(column) for _, column in selected.items()])


def match_index(name: str, index: Iterable[Hashable], keys: Iterable[Hashable]) -> list[int] | None:
    """The position in `index` of each key. Entries of `index` that are not keys are ignored.

    Returns None if `index` does not name the keys, so that the data is positional: it is pandas' default
    0, 1, 2, ..., or it holds none of the keys and only one of the two has strings.
    """
    entries = list(index)
    keys = list(keys)
    positions = {entry: position for position, entry in enumerate(entries)}
    for spelling in _list_spellings(keys):
        if all(key in positions for key in spelling):
            check_unique(name, entries, spelling)
            return [positions[key] for key in spelling]
    if entries == list(range(len(entries))):
        return None
    missing = [key for key in keys if key not in positions]
    if len(missing) == len(keys) and not (_has_strings(entries) and _has_strings(keys)):
        return None
    raise ValueError(
        f"{name} has no entry for variable {missing[0]!r}: pandas data is aligned by name, and its names "
        f"are {brief(entries)}; pass .to_numpy() to match by position"
    )


def check_unique(name: str, index: Iterable[Hashable], keys: Iterable[Hashable]) -> None:
    """Raise ValueError if one of `keys` occurs more than once in `index`."""
    counts = Counter(index)
    for key in keys:
        if counts[key] > 1:
            raise ValueError(f"{name} has {counts[key]} entries named {key!r}; names must be unique")


def _list_spellings(keys: list[Hashable]) -> list[list[Hashable]]:
    """The sites `(0,), (1,), ...` of a one-dimensional grid may also be written `0, 1, ...`.

    Integers may also be strings, as in the header of a CSV file.
    """
    unwrapped = [key[0] for key in keys if isinstance(key, tuple) and len(key) == 1]
    spellings = [keys, unwrapped] if len(unwrapped) == len(keys) else [keys]
    if all(isinstance(key, int | np.integer) for key in spellings[-1]):
        spellings.append([str(key) for key in spellings[-1]])
    return spellings


def _has_strings(names: list[Hashable]) -> bool:
    parts = (part for name in names for part in (name if isinstance(name, tuple) else [name]))
    return any(isinstance(part, str) for part in parts)
