"""Masks as paint programs save them."""

from dataclasses import replace

import numpy as np

from ..io.image_alignment import broadcast_to_image, resolve_color_axis
from ..io.image_conversion import convert_to_display
from ..io.image_data import ImageData

MIN_LAYER_TRANSPARENCY = 0.05  # An image with a smaller fraction of transparent pixels is nearly opaque.
_MIN_TWO_TONE_FRACTION = 0.8
_TONE_TOLERANCE = 0.15  # As a fraction of the range of values.


def align_mask(mask: ImageData, image: ImageData, path: str, use_alpha: bool) -> ImageData:
    """Return the result of `threshold_mask` with the shape and axes of `image`."""
    mask = mask if use_alpha else resolve_color_axis(mask, image)
    return broadcast_to_image(threshold_mask(mask, path, use_alpha), image, path)


def threshold_mask(mask: ImageData, path: str, use_alpha: bool = False) -> ImageData:
    """Return Booleans that are True where `mask` is light, or painted on a transparent layer."""
    mask = convert_to_display(mask)
    opaque_mask = mask.drop_alpha()
    levels = opaque_mask.array.astype(np.float32)
    axes = opaque_mask.axes
    if mask.color_count > 1:
        levels = levels[..., : mask.color_count].mean(axis=-1)
        axes = axes.removesuffix("S")
    alpha = mask.get_alpha()
    if alpha is not None and (use_alpha or _is_drawn_in_alpha(levels, alpha, mask.max_value)):
        levels = alpha.astype(np.float32)
        axes = mask.axes.removesuffix("S")
    if not np.isfinite(levels).all():
        raise ValueError(f"{path} has NaN or infinite pixels")
    threshold = levels.min() / 2 + levels.max() / 2 if np.ptp(levels) else 0
    return ImageData(levels > threshold, axes)


def is_copy_with_holes(mask: ImageData, image: ImageData) -> bool:
    """Return whether `mask` is `image` itself, with transparent pixels."""
    alpha = mask.get_alpha()
    if alpha is None or not find_transparent_pixels(alpha).any():
        return False
    return np.array_equal(mask.array, image.array, equal_nan=True)


def make_holes_opaque(image: ImageData, known: np.ndarray) -> ImageData:
    """Return `image` with full alpha where `known`, which has the shape of its array, is False."""
    array = image.array.copy()
    index = (slice(None),) * image.axes.index("S") + (image.alpha_index,)
    array[index] = np.where(known[index], array[index], array[index].max())
    return replace(image, array=array)


def find_transparent_pixels(alpha: np.ndarray) -> np.ndarray:
    return alpha < alpha.max() / 2


def _is_drawn_in_alpha(levels: np.ndarray, alpha: np.ndarray, max_value: float) -> bool:
    """Return False for an opaque mask, and for a nearly opaque one that is drawn in two tones."""
    is_transparent = find_transparent_pixels(alpha)
    if not is_transparent.any():
        return False
    if is_transparent.mean() >= MIN_LAYER_TRANSPARENCY:
        return True
    visible_levels = levels[alpha == alpha.max()]
    contrast = np.ptp(visible_levels)
    distances = np.minimum(visible_levels - visible_levels.min(), visible_levels.max() - visible_levels)
    is_two_tone = np.mean(distances <= _TONE_TOLERANCE * contrast) >= _MIN_TWO_TONE_FRACTION
    return not (is_two_tone and contrast > _TONE_TOLERANCE * max_value)
