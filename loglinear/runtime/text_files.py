"""Reading and writing text files, which are compressed if their suffix names a compression format."""

import itertools
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TextIO
lazy import lzma

from .files import replacing

MAX_CHARACTERS = 2**30
COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_CHUNK_SIZE = 2**20


def read_text(path: str | os.PathLike[str], encoding: str = "utf-8-sig", errors: str = "strict") -> str:
    """Return the decoded content of `path`, decompressed if its suffix is .gz, .bz2 or .xz."""
    suffix = Path(path).suffix.lower()
    try:
        with import_module(COMPRESSION_MODULES.get(suffix, "io")).open(
            path, "rt", encoding=encoding, errors=errors
        ) as file:
            chunks = iter(lambda: file.read(_CHUNK_SIZE), "")
            text = "".join(itertools.islice(chunks, MAX_CHARACTERS // _CHUNK_SIZE + 1))
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"cannot read {path} as text; save it as UTF-8 ({error})") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        # gzip and bz2 report invalid data as an OSError without an errno.
        if suffix not in COMPRESSION_MODULES or getattr(error, "errno", None) is not None:
            raise
        raise ValueError(f"cannot decompress {path} with {COMPRESSION_MODULES[suffix]}: {error}") from None
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{path} holds more than the limit of {MAX_CHARACTERS:,} characters")
    return text


@contextmanager
def open_text_output(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield a UTF-8 stream, compressed as `read_text` expects, that replaces `path` if the block succeeds."""
    module = import_module(COMPRESSION_MODULES.get(Path(path).suffix.lower(), "io"))
    with replacing(path) as temporary, module.open(temporary, "wt", encoding="utf-8", newline="\n") as file:
        yield file


def write_output(text: str, path: Path | None) -> None:
    """Write `text` to `path`, or to standard output if `path` is None."""
    if path:
        with open_text_output(path) as file:
            file.write(text)
    else:
        sys.stdout.write(text)


def get_format_suffix(path: str | os.PathLike[str]) -> str:
    """Return the lowercase suffix before any compression suffix: ".lg" for model.LG.gz."""
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSION_MODULES else name).suffix
