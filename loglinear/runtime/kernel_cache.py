"""The disk cache of compiled kernels: one checksummed file per specialization, named by a hash of its key.

It replaces Numba's cache, whose index file is updated without a lock. There, two processes that compile
different signatures at once can assign both to the same data file.
"""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize, sigutils, types
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import AppDirs

from .files import replacing

MAX_CACHE_BYTES = 256 * 2**20  # Per directory. The oldest entries are evicted first.

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_FILENAME_HASH_BYTES = 16
_CODEGEN_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


class KernelCache(NullCache):
    """The cache interface of a Numba dispatcher. An entry that cannot be read or written is a cache miss."""

    def __init__(self, function: FunctionType) -> None:
        source_directory = Path(function.__code__.co_filename).parent
        closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
        self._name = function.__name__
        self._directories = _list_cache_directories(source_directory)
        self._function_key = (
            function.__module__,
            function.__qualname__,
            function.__code__.co_firstlineno,
            serialize.dumps(closure_values) if closure_values else None,
            _hash_sources(source_directory),
        )

    def load_overload(self, signature: object, target_context: BaseContext) -> CompileResult | None:
        target_context.refresh()
        key = self._compute_key(signature)
        for path in self._list_paths(key):
            with suppress(Exception):  # Unpickling can raise any type.
                content = path.read_bytes()
                payload = content[_CHECKSUM_BYTES:]
                # LLVM aborts the process on damaged object code, so the checksum comes first.
                if content[:_CHECKSUM_BYTES] == _compute_checksum(key, payload):
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: object, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:
            warnings.warn(f"cannot cache kernel {self._name}: its code holds process addresses", stacklevel=2)
            return
        key = self._compute_key(signature)
        payload = serialize.dumps(result._reduce())
        for path in self._list_paths(key):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                _evict_oldest_entries(path.parent)
                with replacing(path) as temporary_path:
                    temporary_path.write_bytes(_compute_checksum(key, payload) + payload)
                return

    def _compute_key(self, signature: object) -> bytes:
        argument_types, return_type = sigutils.normalize_signature(signature)
        parts = (
            self._function_key,
            [_describe_type(numba_type) for numba_type in (*argument_types, return_type)],
            describe_cpu(),
            [getattr(config, name) for name in _CODEGEN_SETTINGS],
            [library.__version__ for library in (numba, llvmlite, np)],
            sys.version,
        )
        return hashlib.sha256(repr(parts).encode()).digest()

    def _list_paths(self, key: bytes) -> list[Path]:
        filename = f"{self._name}-{key[:_FILENAME_HASH_BYTES].hex()}.nbc"
        return [directory / filename for directory in self._directories]


def describe_cpu() -> tuple[str, str, str]:
    """Return the target triple, CPU name and CPU features that kernels are compiled for."""
    return cpu_target.target_context.codegen().magic_tuple()


def _list_cache_directories(source_directory: Path) -> list[Path]:
    """All of them are read. An entry is written to the first that accepts it."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "loglinear").absolute()]
    user_directory = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [source_directory / "__pycache__", Path(user_directory, "loglinear")]


@cache
def _hash_sources(directory: Path) -> bytes:
    """Hash every module in `directory`, because a kernel inlines helpers from other modules."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _describe_type(numba_type: types.Type | None) -> object:
    """Identify a type across processes. Numba's name for a named tuple omits its module and field names."""
    if not isinstance(numba_type, types.BaseTuple):
        return str(numba_type)
    element_types = [_describe_type(element_type) for element_type in numba_type]
    if isinstance(numba_type, types.BaseNamedTuple):
        return repr(numba_type.instance_class), numba_type.fields, element_types
    return element_types


def _compute_checksum(key: bytes, payload: bytes) -> bytes:
    """It covers `key`, so that an intact entry under the name of another entry is rejected too."""
    return hashlib.sha256(key + payload).digest()


def _evict_oldest_entries(directory: Path) -> None:
    total_bytes = 0
    for _, size, path in sorted(_stat_entries(directory), reverse=True):
        total_bytes += size
        if total_bytes > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()


def _stat_entries(directory: Path) -> Iterator[tuple[float, int, Path]]:
    """Yield (modification time, size, path), also for temporary files and entries in Numba's own format."""
    for path in directory.glob("*.nb[ci]"):
        with suppress(OSError):  # Another process may have evicted it.
            status = path.stat()
            yield status.st_mtime, status.st_size, path
