"""`save` and `load`."""

import os
from importlib import import_module
from typing import Any

from ..runtime.archive import read_archive, report_damage, write_archive
from ..runtime.checks import brief

# For each class, the module that has its `pack` and `unpack`. It is imported only when needed.
_KINDS = {"ChainCRF": "stored_taggers", "OrderlessNADE": "stored_nades"}
_KINDS |= dict.fromkeys(("Model", "Samples", "Curve", "Scaling", "Study"), "stored_results")


class Unavailable(Exception):
    """A sound file needs something from its user."""


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, a result of `sample`, `sweep` or a study, a tagger or a NADE: whole or not at all."""
    kind = next((each.__name__ for each in type(obj).__mro__ if each.__name__ in _KINDS), None)
    if kind is None:
        raise TypeError(f"save takes one of {', '.join(_KINDS)}, got {brief(obj)}")
    write_archive(path, kind, import_module(f".{_KINDS[kind]}", __package__).pack(obj))


def load(path: str | os.PathLike[str], *, features: Any = None) -> Any:
    """Read what `save` wrote.

    Args:
        features: For a `ChainCRF` that has functions of your own, the same `features` again.
    """
    kind, stored = read_archive(path)
    if kind == "Checkpoint":
        raise ValueError(f"{path} is a checkpoint; give it as checkpoint= to the call that wrote it")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(
            f"{path} holds a {brief(kind)}, which this version of loglinear cannot read; upgrade"
        )
    module = import_module(f".{_KINDS[kind]}", __package__)
    with report_damage(path):
        try:
            return module.unpack(stored, features)
        except Unavailable as error:
            message = f"{path}: {error}"
    raise ValueError(message)
