"""Folders of pictures as training data: grey, in a few levels, and cut to one size."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .image_conversion import compute_luma, convert_to_display
from .image_data import ImageData
from .images import read_image_size, read_images


def get_intensity_range(image: ImageData, values: np.ndarray) -> tuple[float, float]:
    """Return the values of black and white.

    They follow from the bit depth for uint8 and uint16. Otherwise they are 0 and 1 if `values` lie between
    those, and else the extremes of `values`.
    """
    if image.array.dtype in (np.uint8, np.uint16):
        return 0, image.max_value
    low = float(values.min())
    high = float(values.max())
    return (0, 1) if 0 <= low <= high <= 1 else (low, high if high > low else low + 1)


def read_gray_planes(path: str | os.PathLike[str]) -> list[np.ndarray]:
    """Return each slice, time point and band of a file as floats from 0 to 1, shape (row, column)."""
    planes = []
    for stored_image in read_images(path):
        image = convert_to_display(stored_image).drop_alpha().split_depth()
        if not np.isfinite(image.array).all():
            raise ValueError(f"{path} has NaN or infinite pixels")
        black, white = get_intensity_range(image, image.array)
        stack = image.to_stack().astype(np.result_type(image.array.dtype, np.float32))
        stack -= black
        stack /= white - black
        groups = [frame[..., group] for frame, group in product(stack, image.channel_groups)]
        planes += [compute_luma(group) if group.shape[-1] > 1 else group[..., 0] for group in groups]
    return planes


def read_grey(path: str | os.PathLike[str]) -> np.ndarray:
    """Return the only plane of a file as floats from 0 to 1, shape (row, column)."""
    planes = read_gray_planes(path)
    if len(planes) > 1:
        raise ValueError(f"{path} has {len(planes)} slices, time points or bands; save each in its own file")
    return planes[0]


def picture_size(path: Path) -> tuple[int, int]:
    """Return the upright height and width from the header."""
    return read_image_size(path)


def picture_paths(folder: Path) -> list[Path]:
    """Those in it and below it, but for hidden ones."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in suffixes and path.is_file()]
    paths = [path for path in paths if not any(part[0] == "." for part in path.relative_to(folder).parts)]
    if not paths:
        raise ValueError(f"{folder} holds no pictures")
    return paths


def nearest(values: np.ndarray, labels: Sequence[Any]) -> np.ndarray:
    """The label that is nearest to each value."""
    ordered = np.sort(labels)
    return ordered[np.searchsorted(ordered[1:] / 2 + ordered[:-1] / 2, values)]


def random_crops(picture: np.ndarray, side: int, count: int, rng: np.random.Generator) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(picture, (side, side))
    return windows[rng.integers(windows.shape[0], size=count), rng.integers(windows.shape[1], size=count)]
