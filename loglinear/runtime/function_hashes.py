"""Hashes of users' functions. They change with an edit, but not between processes or with line numbers."""

import copyreg
import dis
import hashlib
import importlib
import inspect
import site
import sys
import sysconfig
import types
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np

type _Visited = ChainMap[int, tuple[int, object]]  # By id: the visit index, and the object, to keep it alive.

_DIGEST_BYTES = 8
_SCALAR_TYPES = {types.NoneType, types.EllipsisType, bool, float, complex, str, bytes}
_IGNORED_INSTRUCTIONS = {"NOP", "EXTENDED_ARG"}  # They depend on the layout of the source.
_PICKLE_PROTOCOL = 4


def hash_function(function: object) -> str:
    """Hash a callable's bytecode, defaults and closure, and the globals that it reads, recursively.

    The recursion stops at the globals of installed packages. The callable is not called.
    """
    return _hash_value(function, ChainMap())


def _hash_value(root: object, visited: _Visited) -> str:
    digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
    stack = [root]
    while stack:
        value = stack.pop()
        if type(value) is int:
            digest.update(f"{value:#x};".encode())
        elif type(value) in _SCALAR_TYPES:
            digest.update(f"{value!r};".encode())
        elif id(value) in visited:
            digest.update(f"@{visited[id(value)][0]};".encode())
        else:
            if not isinstance(value, tuple | frozenset | np.generic):  # Their identity is arbitrary.
                visited[id(value)] = (sum(map(len, visited.maps)), value)
            parts = _list_parts(value, visited)
            digest.update(f"{type(value).__qualname__}({len(parts)});".encode())
            stack.extend(parts)
    return digest.hexdigest()


def _list_parts(value: object, visited: _Visited) -> Sequence[object]:
    """Return the values that define `value`."""
    if type(value) is tuple or type(value) is list:
        return value
    if type(value) is dict:
        return [*value, *value.values()]
    match value:
        case set() | frozenset():  # The order of iteration differs between processes.
            return sorted(_hash_value(element, visited.new_child()) for element in value)
        case np.ndarray() | np.generic():
            return _list_array_parts(value)
        case types.CodeType():
            return _list_code_parts(value)
        case types.FunctionType():
            return _list_function_parts(value)
        case types.MethodType():
            return [value.__func__, value.__self__]
        case types.ModuleType():
            return [value.__name__]
        case type():
            return _list_class_parts(value)
    return _list_object_parts(value)


def _list_array_parts(value: np.ndarray | np.generic) -> list[object]:
    array = np.asarray(value)
    mask = np.ma.getmaskarray(value) if hasattr(value, "mask") else None
    if array.dtype.hasobject:
        return [array.shape, array.ravel().tolist(), mask]
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return [str(array.dtype), array.shape, hashlib.blake2b(content.data).digest(), mask]


def _list_code_parts(code: types.CodeType) -> list[object]:
    """The operands are resolved, so that a docstring and other unused constants are left out."""
    instructions = [
        (instruction.opname, instruction.argval)
        for instruction in dis.get_instructions(code)
        if instruction.opname not in _IGNORED_INSTRUCTIONS
    ]
    return [code.co_argcount, code.co_varnames, code.co_exceptiontable, *instructions]


def _list_function_parts(function: types.FunctionType) -> list[object]:
    closure_values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not assigned yet.
            closure_values.append(cell.cell_contents)
    if _is_installed(function.__code__.co_filename):
        return [function.__module__, function.__code__, *closure_values]
    instructions = list(_walk_instructions(function.__code__))
    references = [*closure_values, *(function.__defaults__ or ()), *_find_globals(function, instructions)]
    attribute_names = sorted(
        {item.argval for item in instructions if item.opname in ("LOAD_ATTR", "IMPORT_FROM")}
    )
    attributes = list(_find_module_attributes(references, attribute_names, set()))
    return [function.__code__, function.__kwdefaults__, vars(function), *references, *attributes]


def _walk_instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and of its nested functions and generator expressions."""
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, types.CodeType):
            yield from _walk_instructions(instruction.argval)


def _find_globals(function: types.FunctionType, instructions: list[dis.Instruction]) -> Iterator[object]:
    """Yield the globals that `instructions` read, and the modules that they import."""
    for instruction in instructions:
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield _look_up(function.__globals__, instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):  # An optional or relative import
                yield importlib.import_module(instruction.argval)


def _find_module_attributes(
    values: Sequence[object], names: list[str], visited_modules: set[types.ModuleType]
) -> Iterator[object]:
    """Yield the attributes with these `names` of the user's modules in `values`, and of their submodules."""
    for value in values:
        if isinstance(value, types.ModuleType) and value not in visited_modules and _is_user_module(value):
            visited_modules.add(value)
            attributes = [_look_up(vars(value), name) for name in names]
            yield from attributes
            yield from _find_module_attributes(attributes, names, visited_modules)


def _look_up(namespace: Mapping[str, object], name: str) -> object:
    value = namespace.get(name)
    return value.resolve() if isinstance(value, types.LazyImportType) else value


def _list_class_parts(cls: type) -> list[object]:
    if not _is_user_class(cls):
        return [cls.__module__, cls.__qualname__]
    members = {
        name: member
        for name, member in vars(cls).items()
        if not name.startswith("__") or (inspect.isfunction(member) and not name.startswith("__annotate"))
    }
    return [cls.__bases__, members]


def _list_object_parts(value: object) -> list[object]:
    """Return the function that `value` wraps, or else its state as the pickle protocol describes it."""
    if value is np.random.mtrand._rand:  # It is seeded anew in each process, and SciPy's objects hold it.
        return []
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, np.vectorize):
        return [value.pyfunc, value.otypes, value.signature]
    if isinstance(value, types.MappingProxyType):
        return [dict(value)]
    with suppress(Exception):  # An object without accessible state, such as a lock, has only its type.
        # Numba's dispatchers and `functools.cache` accumulate state when they are called.
        if hasattr(value, "__wrapped__") and not _is_user_class(type(value)):
            return [value.__wrapped__]
        reducer = copyreg.dispatch_table.get(type(value))
        reduction = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(reduction, str):
            return [reduction]
        padded_reduction = (*reduction, None, None, None)  # Its last items are optional.
        constructor, arguments, state, list_items, dict_items, *_ = padded_reduction
        state = _remove_caches(type(value), state)
        return [constructor, arguments, state, list(list_items or ()), list(dict_items or ())]
    return [type(value)]


def _remove_caches(cls: type, state: object) -> object:
    """Remove the attributes that are computed on first use."""
    if not isinstance(state, dict):
        return state
    return {
        name: value
        for name, value in state.items()
        if not isinstance(getattr(cls, str(name), None), cached_property) and name != "__networkx_cache__"
    } or None


def _is_user_class(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    return module is None or _is_user_module(module)


def _is_user_module(module: types.ModuleType) -> bool:
    filename = vars(module).get("__file__")
    if module.__name__ == "__main__":
        return True
    return not _is_installed(filename) if filename else "__path__" in vars(module)


@cache
def _is_installed(filename: str) -> bool:
    """Whether a source file belongs to the standard library, an installed package or loglinear."""
    if filename.startswith("<frozen"):
        return True
    package_directory = str(Path(__file__).parents[1])
    directories = [package_directory, sysconfig.get_path("stdlib"), site.getusersitepackages()]
    directories += site.getsitepackages()
    path = Path(filename).resolve()
    return any(path.is_relative_to(Path(directory).resolve()) for directory in directories)
