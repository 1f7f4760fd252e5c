"""The container of saved files and checkpoints: NumPy's .npz, with a JSON header and no pickles."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from .files import replacing
from .memory import require_memory
from .npy_headers import validate_npy_header

FORMAT = 1


class Stored(NamedTuple):
    fields: dict[str, Any]  # Anything that JSON holds
    arrays: dict[str, np.ndarray]


def write_archive(path: str | os.PathLike[str], kind: str, stored: Stored, compress: bool = True) -> None:
    header = {"loglinear": __version__, "format": FORMAT, "kind": kind, "fields": stored.fields}
    text = json.dumps(header, default=lambda value: value.item())  # NumPy's scalars
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **stored.arrays}
    with replacing(path) as temporary, temporary.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)
        file.flush()
        os.fsync(file.fileno())  # Or a power cut might leave the new name on an empty file.


def read_archive(path: str | os.PathLike[str]) -> tuple[str, Stored]:
    with open(path, "rb") as file, report_damage(path):
        with zipfile.ZipFile(file if file.seekable() else io.BytesIO(file.read())) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            total_bytes = sum(member.file_size for member in members.values())
            require_memory(total_bytes, "its arrays", "it is damaged, or needs a machine with more memory")
            header = json.loads(_read_array(archive, members.pop("header")).tobytes())
            if header["format"] <= FORMAT:
                arrays = {name: _read_array(archive, member) for name, member in members.items()}
                return header["kind"], Stored(header["fields"], arrays)
        version = header["loglinear"]
    raise ValueError(
        f"{path} was written by loglinear {version}, which is newer than this {__version__}; upgrade"
    )


@contextmanager
def report_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name `path` in any error of the block. Decoders raise many exception types on damaged input."""
    try:
        yield
    except MemoryError as error:
        raise MemoryError(f"cannot load {path}: {error}") from None
    except Exception as error:
        raise ValueError(f"{path} is damaged, or was not written by loglinear.save: {error!r}") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Without trailing bytes, NumPy reads to the end of the member, where `zipfile` verifies the CRC."""
    with archive.open(member) as stream:
        if validate_npy_header(stream, member.file_size) != member.file_size:
            raise ValueError(f"{member.filename} has more data than its header declares")
        return np.lib.format.read_array(stream, allow_pickle=False)
