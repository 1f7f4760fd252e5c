"""Checking the header of a `.npy` array. NumPy allocates what it declares before reading any data."""

import io
import math
from typing import IO

import numpy as np

from .checks import brief

_MAX_HEADER_BYTES = 2**14  # NumPy's own limit is 10,000.


def validate_npy_header(file: IO[bytes], file_size: int) -> int:
    """Return the number of bytes of the header and its data, and rewind `file`.

    Raises:
        ValueError: If the header is invalid, or declares more than `file_size` bytes or pickled objects.
    """
    header = io.BytesIO(file.read(_MAX_HEADER_BYTES))  # The header's own length field may be absurd too.
    file.seek(0)
    if np.lib.format.read_magic(header) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    else:  # Versions 2 and 3 differ only in the encoding of field names.
        shape, _, dtype = np.lib.format.read_array_header_2_0(header)
    if dtype.hasobject:
        raise ValueError("its dtype is object, which requires unpickling; save a numeric or string dtype")
    declaration = f"its header declares shape {brief(shape)} and dtype {brief(dtype.name)}"
    if min(shape, default=0) < 0 or not dtype.itemsize:
        raise ValueError(f"{declaration}, which is no data")
    data_size = math.prod(shape) * dtype.itemsize
    available_size = file_size - header.tell()
    if data_size > available_size:
        raise ValueError(
            f"{declaration}, but only {available_size:,} bytes follow; it is truncated or corrupt"
        )
    return header.tell() + data_size
