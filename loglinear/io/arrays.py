"""Reading NumPy `.npy` files."""

import io
import os
from tokenize import TokenError

import numpy as np

from ..runtime.checks import brief
from ..runtime.memory import require_memory
from ..runtime.npy_headers import validate_npy_header


def read_npy(path: str | os.PathLike[str]) -> np.ndarray:
    """Return the array in `path`. The header is validated against the file size before any allocation."""
    with open(path, "rb") as source:
        file = source if source.seekable() else io.BytesIO(source.read())
        file_size = file.seek(0, os.SEEK_END)
        file.seek(0)
        try:
            byte_count = validate_npy_header(file, file_size)
            require_memory(byte_count, f"the array in {path}", "use a smaller array")
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError) as error:
            raise ValueError(f"cannot read {path} as a NumPy array: {error}") from None
    if not array.size:
        raise ValueError(f"{path} has shape {brief(array.shape)}, which is no data")
    return array
