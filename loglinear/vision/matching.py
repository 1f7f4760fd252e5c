"""Stereo: the disparity of each pixel of a rectified pair.

The matching cost follows Mei and others, "On building an accurate stereo matching system on graphics
hardware" (2011), and the smoothness Boykov, Veksler and Zabih, "Fast approximate energy minimization via
graph cuts" (2001).
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import median_filter, uniform_filter

from ..domains import Grid
from ..domains.grid import Box
from ..features import Feature, costs, truncated_linear
from ..inference import minimize
from ..kernels.matching import match_rows
from ..model import Model
from ..runtime.checks import brief, number_in, real_array, whole_number
from ..runtime.memory import require_memory
from .likeness import differences, per_edge
from .pixels import as_picture, require_same_size
from .tiles import by_tiles

_STRIP = 2**25  # Costs in a strip of rows, which takes about 30 bytes for each.
_MARGIN = 16
_SPREAD = 50  # Each channel is scaled to this standard deviation, about that of a photograph in bytes.
_PASSES = 10


@dataclass(frozen=True)
class Tuning:
    """`benchmarks/tuning.py` is the search for these."""

    bits: float = 12.0  # Of a census, at which its cost has risen most of the way
    colour: float = 8.0  # The same for a difference in colour
    weight: float = 0.44
    cap: float = 3.0
    contrast: float = 12.0  # The difference at which an edge has lost most of its weight
    floor: float = 0.12  # The share of the weight that the sharpest edge keeps


TUNING = Tuning()


def stereo(
    left: Any,
    right: Any,
    disparities: Any,
    *,
    strength: float = 1.0,
    return_occluded: bool = False,
    channel_axis: Any = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    """For each pixel of `left`, the disparity `d` such that `left[y, x]` shows what `right[y, x - d]` does.

    Args:
        left, right: A rectified pair, grey or colour, of any real dtype. Their exposures may differ.
        disparities: A count, for 0 and up, or the whole numbers to try.
        strength: Multiplies the weight of smoothness.
        return_occluded: Also return booleans for the pixels that `right` does not confirm. Those have been
            filled in from their farther side.
        channel_axis, threads, progress: As for `denoise`.

    >>> right = np.random.default_rng(0).random((20, 40))
    >>> np.unique(stereo(np.roll(right, 3, axis=1), right, 8))
    array([3], dtype=int32)
    """
    pair, shifts = checked_pair(left, right, disparities, channel_axis)
    found, occluded = match(
        pair, shifts, number_in("strength", strength, "[0, inf)"), TUNING, threads, progress
    )
    return (found, occluded) if return_occluded else found


def stereo_model(
    left: Any, right: Any, disparities: Any, *, strength: float = 1.0, channel_axis: Any = "auto"
) -> Model:
    """The model that `stereo` minimizes for the left image. Its features are "data" and "smoothness"."""
    pair, shifts = checked_pair(left, right, disparities, channel_axis)
    return _model(pair, shifts, number_in("strength", strength, "[0, inf)"), TUNING)


def match(
    pair: np.ndarray,
    shifts: np.ndarray,
    strength: float,
    tuning: Tuning,
    threads: int | None,
    progress: bool | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve from both sides, and keep what they agree on."""
    height, width = pair.shape[1:3]
    views = pair, pair[::-1, :, ::-1]  # In a mirror, the right image is a left one.

    def solve(box: Box) -> np.ndarray:
        model = _model(views[box[0].start][:, box[1]], shifts, strength, tuning)
        return minimize(model, method="trws", iterations=_PASSES, threads=1, progress=False).state[None]

    sides = 1, max(4 * _MARGIN, _STRIP // (width * len(shifts))), width
    out = np.zeros((1, 2, height, width), np.float32)
    own, other = by_tiles(solve, out, sides, (0, _MARGIN, 0), threads, progress, blend=False)[0].astype(
        np.int32
    )
    partners = np.arange(width) - own
    confirmed = np.abs(np.take_along_axis(other[:, ::-1], partners.clip(0, width - 1), axis=1) - own) <= (
        np.diff(shifts).min() if len(shifts) > 1 else 1
    )
    confirmed &= (partners >= 0) & (partners < width)
    return median_filter(from_farther_side(own, confirmed), 5, mode="nearest"), ~confirmed


def checked_pair(left: Any, right: Any, disparities: Any, channel_axis: Any) -> tuple[np.ndarray, np.ndarray]:
    """The pair as (image, row, column, channel) with like exposures, and the disparities in order."""
    pictures = as_picture("left", left, channel_axis), as_picture("right", right, channel_axis)
    require_same_size("left", pictures[0].shape, "right", pictures[1].shape)
    if len(pictures[0].shape) != 2:
        raise ValueError(
            f"stereo takes images with two axes besides their channels, got shape {np.shape(left)}"
        )
    width = pictures[0].shape[1]
    if isinstance(disparities, tuple) and len(disparities) == 2:
        raise TypeError(
            f"disparities are the values to try, not their ends; write range{disparities} for those between, "
            f"or {list(disparities)} for just these two"
        )
    if np.ndim(disparities):
        shifts = np.unique(real_array("disparities", disparities))
        if np.ndim(disparities) > 1 or not len(shifts) or (shifts % 1).any():
            raise ValueError(
                f"disparities must be a count or a list of whole numbers, got {brief(disparities)}"
            )
    else:
        shifts = np.arange(min(whole_number("disparities", disparities), width + 1))
    if np.abs(shifts).max() >= width:
        raise ValueError(
            f"disparities must be less than the images' width of {width}, got {brief(disparities)}"
        )
    is_alike = pictures[0].colours == pictures[1].colours
    planes = [each.planes if is_alike else each.planes.mean(axis=0, keepdims=True) for each in pictures]
    pair = np.empty((2, *pictures[0].shape, len(planes[0])), np.float32)
    for channel, both in enumerate(zip(*planes, strict=True)):
        own, other = ((each - each.mean()) * (_SPREAD / (each.std() or 1)) for each in map(np.float64, both))
        # Matching a few quantiles undoes a difference in gain, black level or gamma.
        knots = [np.quantile(each, np.linspace(0, 1, 12)) for each in (other, own)]
        pair[0, ..., channel], pair[1, ..., channel] = own, np.interp(other, *knots)
    return pair, shifts.astype(np.int64)


def _model(pair: np.ndarray, shifts: np.ndarray, strength: float, tuning: Tuning) -> Model:
    grid, channels = Grid(pair.shape[1:3]), pair.shape[3]
    require_memory(
        30 * grid.size * len(shifts), "the matching costs", "use smaller images or fewer disparities"
    )
    matching, grey = np.empty((*grid.shape, len(shifts)), np.float32), pair.mean(axis=3)
    by_bits = 1 - np.exp(-np.arange(65) / tuning.bits)
    by_colour = 1 - np.exp(-np.arange(256 * channels) / (tuning.colour * channels))
    match_rows(_census(grey), np.ascontiguousarray(pair), shifts, by_bits, by_colour, matching)
    texture = np.sqrt(np.maximum(uniform_filter(grey[0] ** 2, 3) - uniform_filter(grey[0], 3) ** 2, 0))
    guide = np.array([*np.moveaxis(pair[0], 2, 0), texture]) / tuning.contrast
    scale = tuning.floor + (1 - tuning.floor) * np.exp(-np.sqrt(per_edge(differences(grid, guide))))
    smoothness = Feature(
        grid.edges, truncated_linear(tuning.cap), strength * tuning.weight, scale, "smoothness"
    )
    return Model(grid, shifts.tolist(), [Feature(grid.sites, costs(matching), name="data"), smoothness])


def _census(grey: np.ndarray) -> np.ndarray:
    """A bit for each pixel within two of the centre: whether it is darker (Zabih and Woodfill, 1994)."""
    padded = np.pad(grey, [(0, 0), (2, 2), (2, 2)], "edge")
    codes: Any = np.zeros(grey.shape, np.uint64)
    for down, across in itertools.product(range(5), repeat=2):
        codes = codes << 1 | (padded[:, down : down + grey.shape[1], across : across + grey.shape[2]] < grey)
    return codes


def from_farther_side(found: np.ndarray, confirmed: np.ndarray) -> np.ndarray:
    """What one camera cannot see is hidden by something nearer, so it belongs to the farther neighbour."""
    columns, far = np.arange(found.shape[1]), np.iinfo(np.int32).max
    padded = np.pad(found, [(0, 0), (0, 1)], constant_values=far)
    before = np.maximum.accumulate(np.where(confirmed, columns, -1), axis=1)
    after = np.minimum.accumulate(np.where(confirmed, columns, len(columns))[:, ::-1], axis=1)[:, ::-1]
    filled = np.minimum(*(np.take_along_axis(padded, side, axis=1) for side in (before, after)))
    return np.where(filled == far, found, filled)
