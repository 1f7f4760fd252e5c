"""Filling in missing pixels: the smoothest image that agrees with the rest, and keeps to its contours."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from ..domains.grid import Box
from ..features import Feature, quadratic
from ..inference import minimize
from ..model import Model
from .filling import fill_smoothly
from .likeness import balanced, by_length, dense_grid, differences, ends, per_edge
from .pixels import Picture, as_picture, intensity_labels, nearest, usual_range
from .tiles import by_tiles

_SIDES, _MARGINS = (2**16, 384, 64), (32, 16, 8)  # Of tiles, by the number of axes.
_LEVELS = 512
_CONTEXT = 8  # Pixels around a hole that tell which way its contours run.
_PATCH = 2.5
_WIDTH = 0.01  # Of the range: the difference at which likeness begins to fall.


def inpaint(
    image: Any,
    observed: Any,
    *,
    channel_axis: Any = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Fill in the pixels that are not observed. The result has the image's shape and dtype.

    Args:
        image: An array of any real dtype. What it holds where it is not observed is ignored, even NaN.
        observed: Booleans, one per pixel. True means known; those pixels come back unchanged.
        channel_axis, threads, progress: As for `denoise`.

    >>> inpaint(np.array([10, 0, 0, 40], np.uint8), [True, False, False, True])
    array([10, 20, 30, 40], dtype=uint8)
    """
    picture, known = _checked(image, observed, channel_axis)
    guesses = _guesses(picture, known)

    def solve(tile: Box) -> np.ndarray:
        result = guesses[:, *tile].copy()
        for box in ndimage.find_objects(
            ndimage.maximum_filter(~known[tile], 2 * _CONTEXT + 1).view(np.uint8)
        ):
            held = known[tile].copy()
            for axis, span in enumerate(
                tile
            ):  # Where a tile cuts through a hole, the guess holds it in place.
                held.swapaxes(0, axis)[0] |= span.start > 0
                held.swapaxes(0, axis)[-1] |= span.stop < known.shape[axis]
            for plane, (model, start) in zip(
                result, _models(result[:, *box].copy(), held[box], picture), strict=True
            ):
                plane[box] = minimize(
                    model, method="jump", init=start, iterations=3, threads=1, progress=False
                ).state
        return result

    sides, margins = ([each[known.ndim - 1]] * known.ndim for each in (_SIDES, _MARGINS))
    filled = by_tiles(solve, np.zeros_like(guesses), sides, margins, threads, progress)
    result = picture.like(filled.clip(guesses.min(), guesses.max(), out=filled))
    np.copyto(result, picture.arranged(picture.given), where=picture.arranged(known[None]))
    return result


def inpaint_model(image: Any, observed: Any, *, channel_axis: Any = "auto") -> Model:
    """The model that `inpaint` minimizes, for one channel: the feature "smoothness", given the known pixels.

    Its labels are intensities, as for `denoise_model`, and known pixels are clamped to the nearest.
    """
    picture, known = _checked(image, observed, channel_axis)
    picture.require_one_channel("inpaint_model")
    return next(_models(_guesses(picture, known), known, picture))[0]


def _checked(image: Any, observed: Any, channel_axis: Any) -> tuple[Picture, np.ndarray]:
    known = np.asarray(observed)
    if known.dtype != bool:
        raise TypeError(
            f"observed must be booleans, with True for known pixels, got {known.dtype}; try mask > 0"
        )
    if not known.any():
        raise ValueError("no pixel is observed: True in `observed` means known")
    # Scattered samples are a fair thing to know. A few solid patches are more likely the holes.
    if known.size > 1000 and known.mean() < 0.2 and ndimage.binary_erosion(known).sum() > known.sum() / 4:
        doubt = f"{1 - known.mean():.0%} of the picture will be repainted"
        warnings.warn(f"{doubt}: True in the mask means known, not missing", stacklevel=3)
    return as_picture("image", image, channel_axis, known), known


def _guesses(picture: Picture, known: np.ndarray) -> np.ndarray:
    """Smooth fills, which stray bright pixels do not spoil."""
    guesses = np.empty(picture.planes.shape)
    for guess, plane in zip(guesses, picture.planes, strict=True):
        guess[...] = fill_smoothly(plane.astype(np.float64).clip(*usual_range(plane[known])), known)
    return guesses


def _models(guesses: np.ndarray, known: np.ndarray, picture: Picture) -> Iterator[tuple[Model, np.ndarray]]:
    """For each channel, its model and a state to start from."""
    grid, dtype = dense_grid(known.shape), picture.given.dtype
    guide = ((guesses - guesses.min()) / (_WIDTH * np.ptp(guesses) or 1)).astype(np.float32)
    # Only pairs of known pixels can tell which way the contours run.
    seen = [(known[here] & known[there]).astype(np.float32) + 0.05 for here, there, _ in ends(grid)]
    blur = partial(ndimage.gaussian_filter, sigma=_PATCH)
    likeness = [
        1 / np.square(1 + blur(each * weight) / blur(weight))
        for each, weight in zip(differences(grid, guide), seen, strict=True)
    ]
    scale = (
        per_edge(balanced(grid, by_length(grid, likeness), 1.0))
        if sum(length > 1 for length in known.shape) > 1
        else None
    )
    for guess in guesses:
        low, high = guess.min(), guess.max()
        labels = (
            np.arange(256)
            if dtype == np.uint8
            else intensity_labels(low, high, (high - low) / _LEVELS, dtype.kind != "f")
        )
        start = nearest(labels, guess)
        model = Model(grid, labels.tolist(), [Feature(grid.edges, quadratic, scale=scale, name="smoothness")])
        yield model.condition(start, known), start
