"""Reservation of default output names, so that concurrent commands never choose the same one.

A reservation is a lock on a hidden file beside the outputs. The outputs do not exist until they are
complete, and the operating system releases the lock of a process that is killed.
"""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_command_locks: ContextVar[ExitStack] = ContextVar("command_locks")


@contextmanager
def release_reservations() -> Iterator[None]:
    """Release, when the block ends, the names that were reserved in it."""
    with ExitStack() as locks, _command_locks.set(locks):
        yield


def reserve_stem(base_stem: Path, suffixes: Sequence[str]) -> Path:
    """Reserve the first of `base_stem`, `base_stem-2`, ... that has no file with any of `suffixes`."""
    for number in itertools.count(1):
        stem = base_stem if number == 1 else Path(f"{base_stem}-{number}")
        with ExitStack() as lock:
            is_locked = _acquire_lock(stem.with_name(f".{stem.name}.lock"), lock)
            if is_locked and not any(os.path.lexists(f"{stem}{suffix}") for suffix in suffixes):
                _command_locks.get(ExitStack()).push(lock.pop_all())
                break
    return stem


def _acquire_lock(path: Path, lock: ExitStack) -> bool:
    """Return whether the lock was free. If so, closing `lock` releases it and removes `path`."""
    try:
        if sys.platform == "win32":
            lock.callback(os.close, os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
            return True
        descriptor = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o666)
    except OSError:
        if os.path.lexists(path):  # It belongs to another user.
            return False
        raise
    lock.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # The file system has no locks, so only existing outputs are avoided.
    if not os.fstat(descriptor).st_nlink:  # The previous holder removed it between `open` and `flock`.
        return False
    lock.callback(_remove_lock_file, path)
    return True


def _remove_lock_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
