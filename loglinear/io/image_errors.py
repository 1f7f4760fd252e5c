"""Turning the failures and log messages of image decoders into one error that names the file."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LOGGER_NAMES = ("tifffile", "imagecodecs")
# tifffile logs these as warnings, and then returns fewer pages, other axes or padding.
_DATA_LOSS_PATTERN = re.compile(
    r"\b(series|truncated|reshape|invalid offset|incorrect Strip)\b"
    r"|TiffTag (270|282|283|320|34675) @\d+> invalid"  # Description, resolution, colormap and ICC profile.
)


@contextmanager
def report_read_errors(path: Path) -> Iterator[None]:
    """Raise ValueError or MemoryError if the block fails, or if a decoder logs that data are missing."""
    messages = []

    def capture_record(record: logging.LogRecord) -> bool:
        message = re.sub(r"^<.*?> ", "", record.getMessage())
        if record.name == "tifffile" and (
            record.levelno >= logging.ERROR or _DATA_LOSS_PATTERN.search(message)
        ):
            messages.append(f"it is truncated or damaged ({message})")
        return False

    for name in _LOGGER_NAMES:
        logging.getLogger(name).addFilter(capture_record)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FileNotFoundError:
        raise
    except MemoryError as error:
        raise MemoryError(f"cannot read {path}: {error}") from None
    except Exception as error:  # Decoders raise many types on damaged input, from KeyError to struct.error.
        messages.append(str(error) or type(error).__name__)
    finally:
        for name in _LOGGER_NAMES:
            logging.getLogger(name).removeFilter(capture_record)
    if messages:
        raise ValueError(f"cannot read {path} as an image: {' '.join(messages[0].split())}")
