"""Checkpoints: what a long run has done so far, in a file that is replaced now and then.

A run is deterministic, so to resume is to make the same calls again, and take the results of those that
finished from the file. Each call has a key, such as "/2/0" for the first call within the third.
"""

import copy
import hashlib
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from .archive import read_archive, report_damage, write_archive
from .checks import brief
from .files import is_stream, remove_temporary_files
from .packing import Form, pack, unpack
from .seeds import Seed, recorded
lazy from .function_hashes import hash_function

LEAST_GAP = 2.0  # Seconds between saves.
COST = 0.01  # The share of the time that saving may take.

_KIND = "Checkpoint"
_VERSION_KEY = "version of loglinear"
_CPU_KEY = "cpu"


class Journal:
    """The file, which the threads of one run share. Its `heading` says what run that is."""

    def __init__(self, path: Path, forms: Mapping[str, Form]) -> None:
        self._path, self._forms, self.is_new = path, forms, not path.exists()
        self.heading, self.entries = ({}, {}) if self.is_new else _read(path, forms)
        self._inner = {key for key in self.entries if key.count("/") > 1}  # Those of unfinished calls
        self._lock = threading.Lock()
        self._saved = time.monotonic()
        self._is_dirty = False
        self.gap = LEAST_GAP

    def require(self, name: str, value: Any) -> None:
        if digest(theirs := self.heading.setdefault(name, value)) != digest(value):
            raise ValueError(
                f"{self._path} is the checkpoint of another run, with {name} {brief(theirs)} and not "
                f"{brief(value)}; choose another name, or delete it"
            )

    def check_function(self, name: str, function_hash: str) -> None:
        """Raise ValueError unless `function_hash` is the first for `name`, or was recorded for it."""
        if function_hash not in self.heading.setdefault(name, [function_hash]):
            raise ValueError(
                f"{self._path} is the checkpoint of another run: the code of {name}, or a value or function "
                "that it uses, has changed; restore it, choose another name, or delete the checkpoint"
            )

    def record_function(self, name: str, function_hash: str) -> None:
        with self._lock:
            if function_hash not in self.heading[name]:
                self.heading[name].append(function_hash)
                self._is_dirty = True

    def set_cpu(self, cpu: tuple[str, ...]) -> None:
        """Discard the snapshots of another CPU type, whose kernels may use another memory layout."""
        if self.heading.setdefault(_CPU_KEY, cpu) == cpu:
            return
        self.heading[_CPU_KEY] = cpu
        snapshot_keys = {key for key in self._inner if key.endswith("/snapshot")}
        self._inner -= snapshot_keys
        for key in snapshot_keys:
            del self.entries[key]
        if snapshot_keys:
            message = f"{self._path} was written on another CPU type, so its unfinished tasks restart"
            warnings.warn(message, stacklevel=2)

    def put(self, key: str, value: Any) -> None:
        """It takes the place of all that lies within that call."""
        with self._lock:
            for old in [each for each in self._inner if each.startswith(f"{key}/")]:
                self._inner.remove(old)
                del self.entries[old]
            self._inner |= {key} if key.count("/") > 1 else set()
            self.entries[key], self._is_dirty = value, True
        self.flush_if_due()

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._saved + self.gap:
            self.flush()

    def save(self) -> None:
        with self._lock:
            start = time.monotonic()
            try:
                write_archive(
                    self._path, _KIND, pack([self.heading, self.entries], self._forms), compress=False
                )
                self._is_dirty = False
            finally:
                self._saved = time.monotonic()
                self.gap = max(LEAST_GAP, (self._saved - start) / COST)

    def flush(self) -> None:
        """A full disk is no reason to throw the run away."""
        try:
            if self._is_dirty:
                self.save()
        except OSError as error:
            warnings.warn(f"cannot update {self._path}, so the last checkpoint stays: {error}", stacklevel=2)


class Checkpoint:
    """One call's part of a journal. With no journal it keeps nothing."""

    def __init__(self, journal: Journal | None = None, key: str = "") -> None:
        self._journal, self._key, self._calls, self._offered = journal, key, 0, time.monotonic()

    def next_call(self) -> Checkpoint:
        self._calls += 1
        return Checkpoint(self._journal, f"{self._key}/{self._calls - 1}")

    @property
    def result(self) -> Any:
        """None unless the call has finished."""
        return self._journal and self._journal.entries.get(self._key)

    def finish(self, result: Any) -> None:
        if self._journal:
            self._journal.put(self._key, result)

    def require(self, name: str, find_value: Callable[[], Any]) -> None:
        """Refuse the file if it was written with another value."""
        if self._journal:
            self._journal.require(name, find_value())

    @contextmanager
    def track_functions(self, functions: Mapping[str, object]) -> Iterator[None]:
        """Refuse the file if one of `functions`, by description, was edited since it was written.

        A function may update its own state, such as a counter or a cache, inside the block. So its hash
        at the end of the block is accepted too, and the same process can resume.
        """
        if self._journal is None:
            yield
            return
        for name, function in functions.items():
            self._journal.check_function(name, hash_function(function))
        try:
            yield
        finally:
            for name, function in functions.items():
                self._journal.record_function(name, hash_function(function))

    def set_cpu(self, cpu: tuple[str, ...]) -> None:
        if self._journal:
            self._journal.set_cpu(cpu)

    def flush_if_due(self) -> None:
        if self._journal:
            self._journal.flush_if_due()

    def snapshot(self) -> Any:
        """The last that was offered, or None."""
        return self._journal and copy.deepcopy(self._journal.entries.get(f"{self._key}/snapshot"))

    def offer(self, take_snapshot: Callable[[], Any]) -> None:
        """Say that the call could resume from here. Most offers cost nothing."""
        if self._journal and time.monotonic() >= self._offered + self._journal.gap:
            self._journal.put(f"{self._key}/snapshot", copy.deepcopy(take_snapshot()))
            self._offered = time.monotonic()


@contextmanager
def checkpointing(
    path: str | os.PathLike[str] | None,
    describe: Callable[[], dict[str, Any]],
    seed: Seed,
    forms: Mapping[str, Form],
) -> Iterator[tuple[Checkpoint, Seed]]:
    """The checkpoint, and the seed to go on with: if None was given, the file's or a new one.

    `describe` gives all else that the result depends on. A file that differs in any of it is refused.
    """
    if path is None:
        yield Checkpoint(), recorded(None) if seed is None else seed
        return
    if is_stream(Path(path).expanduser()):
        raise ValueError(f"checkpoint {path} is a pipe or device; it must be a regular file")
    path = Path(path).expanduser().resolve()
    journal = Journal(path, forms)
    for name, value in {_VERSION_KEY: __version__, **describe()}.items():
        journal.require(name, value)
    if seed is not None or journal.is_new:
        journal.require("seed", recorded(seed))
    remove_temporary_files(path)
    if journal.is_new:
        journal.save()  # Better to hear now that it cannot be written.
    try:
        yield Checkpoint(journal), copy.deepcopy(journal.heading["seed"]) if seed is None else seed
    finally:
        journal.flush()
        if journal.is_new and not journal.entries:  # It would only refuse the corrected call.
            path.unlink(missing_ok=True)


def _read(path: Path, forms: Mapping[str, Form]) -> list[dict[str, Any]]:
    kind, stored = read_archive(path)
    if kind != _KIND:
        raise ValueError(f"{path} holds a {kind}, not a checkpoint; choose another name")
    with report_damage(path):
        version = stored.fields["value"][0][_VERSION_KEY]
        if version == __version__ and all(name in forms for name, _ in stored.fields["objects"]):
            return unpack(stored, forms)
    if version != __version__:
        raise ValueError(
            f"{path} is a checkpoint of loglinear {version}, and this is version {__version__}; finish the "
            "run with the release that wrote it, or choose another name to start again"
        )
    raise ValueError(f"{path} is the checkpoint of another run; choose another name, or delete it")


def restore_attributes(instance: object, snapshot: Mapping[str, Any], expected_names: Iterable[str]) -> None:
    """Set the attributes of `instance`. Raise ValueError if `snapshot` has other names than expected."""
    if differing_names := sorted(set(snapshot) ^ set(expected_names)):
        raise ValueError(
            f"the checkpoint was written by another build of loglinear: its {type(instance).__name__} "
            f"differs in {', '.join(differing_names)}; use that build, or delete the checkpoint"
        )
    vars(instance).update(snapshot)


def digest(value: Any) -> str:
    """A fingerprint of nested plain values and arrays."""
    fields, arrays = pack(value, {})
    result = hashlib.blake2b(repr(fields).encode(), digest_size=8)
    for array in arrays.values():
        result.update(repr((array.dtype.str, array.shape)).encode())
        result.update(np.ascontiguousarray(array).data)
    return result.hexdigest()
