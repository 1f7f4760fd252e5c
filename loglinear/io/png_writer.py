"""Writing PNG and animated PNG of 8 or 16 bits."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import putchunk

from .image_data import ImageData

_SIGNATURE_BYTES = 8
_METERS_PER_INCH = 0.0254
_DELAY_FIELDS = slice(20, 24)  # Of an fcTL chunk: the numerator and denominator, in seconds.
_MAX_DELAY_TERM = 2**16 - 1


def write_png(image: ImageData, path: Path, dpi: tuple[float, float] | None) -> None:
    """Encode with imagecodecs, then add what it has no parameters for: resolution and frame timing."""
    stack = np.ascontiguousarray(image.to_stack())
    if image.frame_durations is None:
        encoded = imagecodecs.png_encode(stack[0], iccprofile=image.icc_profile)
    else:
        encoded = imagecodecs.apng_encode(stack, iccprofile=image.icc_profile)
    durations = iter(image.frame_durations or ())
    with path.open("wb") as file:
        file.write(encoded[:_SIGNATURE_BYTES])
        for chunk_type, data in _iterate_chunks(bytes(encoded)):
            if chunk_type == b"fcTL":
                data[_DELAY_FIELDS] = _pack_delay(next(durations))
            elif chunk_type == b"acTL":
                data[:] = struct.pack(">2I", len(stack), image.play_count)
            putchunk(file, chunk_type, bytes(data))
            if chunk_type == b"IHDR" and dpi:
                pixels_per_meter = [min(round(value / _METERS_PER_INCH), 2**31 - 1) for value in dpi]
                putchunk(file, b"pHYs", struct.pack(">2I?", *pixels_per_meter, True))


def _iterate_chunks(encoded: bytes) -> Iterator[tuple[bytes, bytearray]]:
    offset = _SIGNATURE_BYTES
    while offset < len(encoded):
        length, chunk_type = struct.unpack_from(">I4s", encoded, offset)
        offset += struct.calcsize(">I4s")
        yield chunk_type, bytearray(encoded[offset : offset + length])
        offset += length + struct.calcsize(">I")  # The checksum follows the data.


def _pack_delay(milliseconds: float) -> bytes:
    seconds = min(milliseconds / 1000, _MAX_DELAY_TERM)
    delay = Fraction(seconds).limit_denominator(int(_MAX_DELAY_TERM / max(seconds, 1)))
    return struct.pack(">2H", delay.numerator, delay.denominator)
