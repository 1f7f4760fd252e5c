"""A user's array as planes of floats, and back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.checks import brief, whole_number

MAX_LEVELS = 2048


@dataclass(frozen=True)
class Picture:
    given: np.ndarray  # (channel, *shape): a view of the user's array
    channel_axis: int | None
    colours: int  # The channels before any alpha

    @property
    def shape(self) -> tuple[int, ...]:
        return self.given.shape[1:]

    @property
    def planes(self) -> np.ndarray:
        """The channels without alpha, still in their own dtype."""
        return self.given[: self.colours]

    def require_one_channel(self, name: str) -> None:
        if self.colours > 1:
            raise ValueError(
                f"{name} takes one channel, and this image has {self.colours}; pass image[..., 0]"
            )

    def like(self, planes: np.ndarray) -> np.ndarray:
        """Planes in the layout and dtype of the user's array, with its alpha."""
        result = np.empty_like(self.arranged(self.given), order="C")
        channels = result[None] if self.channel_axis is None else np.moveaxis(result, self.channel_axis, 0)
        channels[self.colours :] = self.given[self.colours :]
        for channel, plane in zip(channels, planes, strict=False):
            if result.dtype.kind in "iu":
                limits = np.iinfo(result.dtype)
                plane = plane.round().clip(
                    limits.min, np.nextafter(float(limits.max), 0) + (limits.max < 2**53)
                )
            channel[...] = plane >= 0.5 if result.dtype == bool else plane
        return result

    def arranged(self, planes: np.ndarray) -> np.ndarray:
        return planes[0] if self.channel_axis is None else np.moveaxis(planes, 0, self.channel_axis)


def as_picture(name: str, image: Any, channel_axis: Any, known: np.ndarray | None = None) -> Picture:
    """With `channel_axis="auto"`, a last axis of 3 is colour, and one of 4 is colour and alpha.

    Pixels that are not `known` may hold anything.
    """
    array = np.asarray(image)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise (ValueError if array.dtype.kind in "biuf" else TypeError)(
            f"{name} must be an array of real numbers with at least one pixel, got {brief(image)}"
        )
    array = array.astype(np.float64) if array.dtype.itemsize > 8 else array
    if is_guessed := isinstance(channel_axis, str) and channel_axis == "auto":
        is_mask_shaped = known is not None and known.shape == array.shape
        channel_axis = -1 if array.ndim >= 3 and array.shape[-1] in (3, 4) and not is_mask_shaped else None
    elif channel_axis is not None:
        channel_axis = whole_number("channel_axis", channel_axis, minimum=-array.ndim)
        if channel_axis >= array.ndim or array.ndim < 2:
            raise ValueError(f"channel_axis is {channel_axis}, but {name} has shape {array.shape}")
    given = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
    picture = Picture(given, channel_axis, min(len(given), 3) if is_guessed else len(given))
    if len(picture.shape) > 3:
        raise ValueError(f"{name} can have 3 axes besides its channels, and it has shape {array.shape}")
    if known is not None:
        require_same_size(name, picture.shape, "observed", known.shape)
    if (
        array.dtype.kind == "f"
        and (bad := ~np.isfinite(picture.planes).all(axis=0) & (known is None or known)).any()
    ):
        place = tuple(np.argwhere(bad)[0].tolist())
        raise ValueError(f"{name} has NaN or infinity at {place}; to fill such pixels in, inpaint them")
    return picture


def require_same_size(
    name: str, shape: tuple[int, ...], other_name: str, other_shape: tuple[int, ...]
) -> None:
    if shape != other_shape:
        raise ValueError(f"{name} has pixels in shape {shape}, but {other_name} has shape {other_shape}")


def intensity_labels(low: float, high: float, step: float, whole: bool) -> np.ndarray:
    """Even levels that cover a range, about `step` apart. Their spacing is a power of 2, so it is exact."""
    finest = max((high - low) / (MAX_LEVELS - 2), max(-low, high) * 2.0**-48, 1e-300)
    spacing = 2.0 ** max(math.ceil(math.log2(finest)), math.floor(math.log2(max(step, finest))))
    spacing = max(int(spacing), 1) if whole else spacing
    return np.arange(math.floor(low / spacing), math.floor(high / spacing) + 2) * spacing


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The range, but for a few stray values that lie far outside the rest."""
    low, high = np.quantile(values.ravel()[:: 1 + values.size // 2**18].astype(np.float64), (0.005, 0.995))
    room = (high - low) or np.inf
    return max(float(values.min()), low - room), min(float(values.max()), high + room)


def nearest(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    steps = (values - labels[0]) / (labels[1] - labels[0])
    return labels[steps.round().clip(0, len(labels) - 1).astype(np.intp)]
