"""Gaussian noise: its size, and what clipping did to it."""

import math
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter
from scipy.special import erfcx, ndtri

from .pixels import as_picture

_SAMPLE = 2**20  # Pixels that are enough to judge by.
_NORMAL_MEDIAN = 0.6745  # Of the size of a standard normal number.


def estimate_sigma(image: Any, channel_axis: Any = "auto") -> float:
    """The standard deviation of white noise, in the image's units. Fine texture counts as noise too.

    Second differences along every axis cancel smooth shading, and their median ignores edges. See Immerkær,
    "Fast noise variance estimation" (1996).

    >>> round(estimate_sigma(np.random.default_rng(0).normal(100, 5, (200, 200))))
    5
    """
    planes = sample_of(as_picture("image", image, channel_axis).planes)
    return math.sqrt(np.mean([plane_sigma(plane) ** 2 for plane in planes]))


def sample_of(planes: np.ndarray) -> np.ndarray:
    """As floats: all of a small image, and bands from across a large one."""
    length, share = planes.shape[1], _SAMPLE / planes[0].size
    if share < 0.5 and length > 128:
        band = max(8, int(share * length) // 8)
        planes = planes[:, (np.linspace(0, length - band, 8).astype(int)[:, None] + np.arange(band)).ravel()]
    return planes.astype(np.float64)


def plane_sigma(plane: np.ndarray, spoiled: np.ndarray | None = None) -> float:
    """Pixels that are `spoiled` are passed over, and so are blank areas and those near clipping."""
    axes = [axis for axis, length in enumerate(plane.shape) if length > 2]
    inner = tuple(slice(1, -1) if axis in axes else slice(None) for axis in range(plane.ndim))
    response = plane
    for axis in axes[-2:]:
        response = np.diff(response, 2, axis)
    response = np.abs(
        response[tuple(slice(1, -1) if axis in axes[:-2] else slice(None) for axis in range(plane.ndim))]
    )
    usable = uniform_filter((response > 0).astype(np.float32), 5) > 0.6
    if spoiled is not None:
        usable &= uniform_filter(spoiled.astype(np.float32), 3)[inner] < 0.01
    if not axes or usable.mean() < 0.002 + 0.1 * (spoiled is None):
        return 0.0
    scale = _NORMAL_MEDIAN * 6 ** (len(axes[-2:]) / 2)
    rough, level = np.median(response[usable]) / scale, uniform_filter(plane, 5)[inner]
    clear = usable & (level > plane.min() + 1.5 * rough) & (level < plane.max() - 1.5 * rough)
    sigmas = []
    for chosen in [usable, clear] if clear.sum() > 0.1 * usable.sum() else [usable]:
        clipped = max((plane[inner][chosen] == end).mean() for end in (plane.min(), plane.max()))
        sigmas.append(
            np.median(response[chosen]) / scale / (_clipped_spread(clipped) if spoiled is None else 1)
        )
    return float(min(sigmas[-1], 1.2 * sigmas[0]))  # On a printed page, only the edges of letters are clear.


def _clipped_spread(share: float) -> float:
    """The standard deviation of a standard normal number, of which this share is clipped on one side."""
    return float(np.maximum(ndtri(np.arange(0.0005, 1, 0.001)), ndtri(min(share, 0.6))).std())


def unclipped(plane: np.ndarray, low: float, high: float, sigma: float) -> np.ndarray:
    """Replace each pixel that was clipped at an end of the range by its mean value before that."""
    result, level = plane.copy(), gaussian_filter(plane, 1.5)
    for end, sign in (low, -1), (high, 1):
        clipped = plane == end
        room = (sign * (end - level[clipped]) / sigma - 0.3).clip(-2, 8)  # The level was clipped too.
        result[clipped] = end + sign * sigma * (np.sqrt(2 / np.pi) / erfcx(room / 2**0.5) - room)
    return result
