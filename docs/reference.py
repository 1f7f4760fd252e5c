"""Print the API reference from the code: `python docs/reference.py > docs/reference.md`."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any

import loglinear as ll

PAGES = {
    ll: "[Choosing a method](choosing.md) is the way in.",
    ll.features: "See [Models](models.md#functions).",
    ll.plot: "See [Tables and drawings](display.md).",
    ll.analysis: "See [Sampling](sampling.md#diagnostics).",
    ll.physics: "See [Temperature sweeps](sweeps.md) and [Lattice studies](studies.md).",
    ll.vision: "See [Images](vision.md).",
    ll.text: "See [Tagging text](text.md).",
    ll.masks: "See [Masks](nade.md#masks).",
    ll.nade: "See [Masked conditionals](nade.md).",
    ll.io: "See [UAI files](uai.md).",
}
# Members that serve other parts of the package, and may change.
INTERNAL = re.compile(
    "_.*|lowered.*|per_scope|function_name|(from_)?parts|runs|layout|rows|shifts|span|kept_states|main_quantities|duration"
    "|of|mark|encode|evaluator|in_parts|logits|walk|args|add_note|with_traceback"
)


def call(name: str, function: Any) -> str:
    """Without the types, which `help` has."""
    given = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def summary(thing: Any) -> str:
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def describe_class(name: str, kind: type) -> Iterator[str]:
    is_made_by_users = kind in (ll.Feature, ll.text.ChainCRF, ll.text.Gazetteer) or not (
        dataclasses.is_dataclass(kind)
        or kind.__name__ in ("Function", "Distance", "Conditional", "ConvergenceWarning")
    )
    yield f"- {call(name, kind) if is_made_by_users else f'`{name}`'}: {summary(kind)}"
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    members = [each for each in dict.fromkeys([*fields, *dir(kind)]) if not INTERNAL.fullmatch(each)]
    methods = [each for each in members if each not in fields and inspect.isfunction(getattr(kind, each))]
    if attributes := [f"`{each}`" for each in members if each not in methods]:
        yield f"  - {', '.join(attributes)}"
    for each in methods:
        yield f"  - {call(f'.{each}', getattr(kind, each))}: {summary(getattr(kind, each))}".rstrip(": ")


def lines() -> Iterator[str]:
    yield "# API reference\n"
    yield "Every public name. `help(name)` describes the arguments, with shapes, an example and the paper."
    yield "`python docs/reference.py` prints this page."
    seen = set()
    for module, note in PAGES.items():
        yield f"\n## `{module.__name__}`\n\n{note}\n"
        things = {name: getattr(module, name) for name in module.__all__}
        for name, thing in sorted(things.items(), key=lambda item: inspect.isclass(item[1])):
            if id(thing) in seen or inspect.ismodule(thing):
                continue
            seen.add(id(thing))
            if inspect.isclass(thing):
                yield from describe_class(name, thing)
            elif inspect.isfunction(thing):
                yield f"- {call(name, thing)}: {summary(thing)}"
            else:  # Python does not keep a constant's docstring, so it comes from the source.
                found = re.search(
                    rf'(?m)^{name}\b.*\n"""(.*)"""', inspect.getsource(inspect.getmodule(thing))
                )
                yield f"- `{name}`: {found[1] if found else ''}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
