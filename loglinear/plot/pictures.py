"""Pictures of what the vision tools found."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps

from .layout import new_figure


def side_by_side(pictures: Mapping[str, np.ndarray]) -> Any:
    """Pictures in bytes, by their titles."""
    height, width = next(iter(pictures.values())).shape[:2]
    figure = new_figure(len(pictures) * width / 110 + 0.3, height / 110 + 0.5)
    for axes, (title, picture) in zip(figure.subplots(1, len(pictures)), pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def coloured(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """RGB bytes, from dark for `low` to bright for `high`."""
    return colormaps["magma"]((values - low) / (high - low or 1), bytes=True)[..., :3]


def outlined(pixels: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """RGB bytes: the picture tinted by region, and in full colour along their borders."""
    picture = pixels.astype(np.float32).reshape(*regions.shape, -1)[..., :3]
    picture = (picture - picture.min()) / (np.ptp(picture) or 1)
    numbers = np.unique(regions, return_inverse=True)[1].reshape(regions.shape)
    is_border = np.any(
        [np.diff(numbers, axis=axis, prepend=numbers.take([0], axis)) for axis in (0, 1)], axis=0
    )
    tint = np.where(is_border, 1, 0.3).astype(np.float32)[..., None]
    colours = np.array(colormaps["tab10"](range(10)), np.float32)[numbers % 10, :3]
    return (255 * (picture * (1 - tint) + colours * tint)).round().astype(np.uint8)


def contact_sheet(pictures: np.ndarray) -> np.ndarray:
    """One picture of many, shape (picture, row, column), from 0 to 1 with grey between them."""
    columns = int(np.ceil(len(pictures) ** 0.5))
    framed = np.pad(pictures, [(0, -len(pictures) % columns), (1, 1), (1, 1)], constant_values=0.5)
    return np.vstack([np.hstack(list(row)) for row in framed.reshape(-1, columns, *framed.shape[1:])])
