"""Writing a file whole or not at all."""

import csv
import errno
import os
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

_MAX_SYMLINK_DEPTH = 40
_DEFAULT_MODE = 0o666
_PRIVATE_MODE = 0o600


def replacing(path: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Yield an empty regular file with the same suffix, whose content goes to `path` if the block succeeds.

    A regular file is replaced atomically and keeps its mode and owner. Symbolic links are followed.
    A FIFO, a device or a file descriptor such as /dev/stdout is written through.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a directory")
    return _write_stream(path) if is_stream(path) else _replace_file(path)


def is_stream(path: Path) -> bool:
    """Whether `path` is a FIFO, a device or an open file descriptor, and so must not be replaced."""
    return path.exists() and not path.is_dir() and (not path.is_file() or _find_descriptor(path) is not None)


def remove_temporary_files(path: Path) -> None:
    """Remove what a process left behind when it was killed inside `replacing(path)`."""
    for temporary_path in path.parent.glob(f"{_get_temporary_prefix(path)}*"):
        temporary_path.unlink(missing_ok=True)


def _get_temporary_prefix(target: Path) -> str:
    """It holds a hash of the name, because the name itself may already have the maximum length."""
    return f".loglinear-{zlib.crc32(os.fsencode(target.name)):08x}-"


@contextmanager
def _replace_file(path: Path) -> Iterator[Path]:
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    temporary_path = target.with_name(f"{_get_temporary_prefix(target)}{uuid.uuid4().hex}{path.suffix}")
    try:
        temporary_path.touch(_PRIVATE_MODE if target.exists() else _DEFAULT_MODE, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield temporary_path
        _copy_permissions(target, temporary_path)
        try:
            temporary_path.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(temporary_path, target)  # A file that is a mount point cannot be renamed over.
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the group, mode, ACL and owner, as far as `source` exists and the file system permits."""
    with suppress(OSError):
        status = source.stat()
        _change_owner(destination, -1, status.st_gid)
        shutil.copystat(source, destination)
        os.utime(destination)  # `copystat` also copied the modification time.
        _change_owner(destination, status.st_uid, -1)


def _change_owner(path: Path, user_id: int, group_id: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(path, user_id, group_id)


@contextmanager
def _write_stream(path: Path) -> Iterator[Path]:
    """The content is buffered in a regular file, because ZIP and TIFF writers seek."""
    with tempfile.TemporaryDirectory(prefix="loglinear-") as directory:
        temporary_path = Path(directory, f"output{path.suffix}")
        temporary_path.touch()
        yield temporary_path
        descriptor = _find_descriptor(path)
        if descriptor is not None and sys.stdout is not None:
            sys.stdout.flush()
        # Reopening a descriptor by its name would truncate the file that the shell redirected it to.
        with (
            temporary_path.open("rb") as source,
            open(path if descriptor is None else os.dup(descriptor), "wb") as stream,
        ):
            shutil.copyfileobj(source, stream)


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` is /dev/fd/N or a symbolic link to it."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def write_csv(path: str | os.PathLike[str], columns: Mapping[str, Iterable[Any]]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a string that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
