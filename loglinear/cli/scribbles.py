"""Scribbles that are painted on a plain background, a transparent layer or a copy of the image."""

import itertools

import numpy as np

from ..io.image_alignment import resolve_color_axis
from ..io.image_conversion import compute_luma, convert_to_display
from ..io.image_data import RGB_COUNT, ImageData
from ..vision.segmenting import MAX_REGIONS
from .mask_images import MIN_LAYER_TRANSPARENCY, find_transparent_pixels
from .soft_strokes import label_soft_strokes

_SAMPLE_SIZE = 2**16  # Pixels from which the background is estimated.
_MAX_INVISIBLE_LEVEL = 32  # Gray levels up to this are label numbers; a brush would leave no visible stroke.
_MAX_COLOR_DEPTH = 16
_MIN_FRINGE_PIXEL_FRACTION = 0.6  # Of the pixels of a color, those that lie next to a stronger color.
_MIN_FRINGE_COLOR_FRACTION = 0.25  # Of all colors, those that form a fringe.
_MAX_ROUNDING_ERROR = 0.02  # Between two decodings or conversions of one image.
_FAINT_ALPHA = 0.25
_INLIER_FRACTION = 0.7


def extract_scribbles(drawing: ImageData, image: ImageData, path: str) -> tuple[ImageData, np.ndarray]:
    """Return labels that count from 1, with 0 where nothing is drawn, and each label's value in `drawing`.

    The values have shape (label, sample). `image` is display-encoded and has no alpha.
    """
    drawing = convert_to_display(resolve_color_axis(drawing, image))
    alpha = drawing.get_alpha()
    drawing = drawing.drop_alpha()
    has_color = drawing.color_count > 1
    colors = drawing.array[..., :RGB_COUNT] if has_color else drawing.array[..., None]
    if not np.isfinite(colors).all() or (drawing.is_npy and colors.dtype.kind == "f" and (colors % 1).any()):
        raise ValueError(f"{path} must hold integer labels or finite colors")
    if drawing.is_npy:
        labels, values = _label_exact_colors(colors, colors[..., 0] != 0)
    else:
        labels, values = _label_strokes(colors, alpha, _get_full_scale(drawing), image)
    if len(values) > MAX_REGIONS:
        raise ValueError(f"{path} has {len(values):,} labels, and at most {MAX_REGIONS} are supported")
    return ImageData(labels, drawing.axes.removesuffix("S") if has_color else drawing.axes), values


def encode_colors(colors: np.ndarray) -> np.ndarray:
    """Return one number for each distinct color along the last axis."""
    if colors.shape[-1] == 1:
        return colors[..., 0]
    if colors.dtype.kind in "bu" and 8 * colors.itemsize <= _MAX_COLOR_DEPTH:
        return colors @ 2 ** (_MAX_COLOR_DEPTH * np.arange(colors.shape[-1], dtype=np.int64)[::-1])
    rows = colors.reshape(-1, colors.shape[-1])
    return np.unique(rows, axis=0, return_inverse=True)[1].reshape(colors.shape[:-1])


def _get_full_scale(image: ImageData) -> float:
    if image.array.dtype in (np.uint8, np.uint16):
        return image.max_value
    return float(np.abs(image.array).max()) or 1


def _label_exact_colors(colors: np.ndarray, is_drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    drawn_colors = colors[is_drawn]
    _, first_indices, inverse = np.unique(encode_colors(drawn_colors), return_index=True, return_inverse=True)
    labels = np.zeros(is_drawn.shape, np.int32)
    labels[is_drawn] = inverse + 1
    return labels, drawn_colors[first_indices]


def _label_strokes(
    colors: np.ndarray, alpha: np.ndarray | None, full_scale: float, image: ImageData
) -> tuple[np.ndarray, np.ndarray]:
    """Hard strokes are labeled by their exact colors, and all others by clustering."""
    pixels = colors / np.float32(full_scale)
    image_scale = full_scale if colors.dtype == image.array.dtype else _get_full_scale(image)
    has_label_numbers = colors.shape[-1] == 1 and _holds_label_numbers(colors)
    background = _estimate_background(pixels, image, image_scale, require_match=has_label_numbers)
    is_copy = background.ndim > 1
    is_layer = not is_copy and alpha is not None and _is_layer(alpha)
    if is_layer and alpha is not None:
        pixels = _premultiply_layer(pixels, alpha / np.float32(alpha.max() or 1))
        background = np.zeros(pixels.shape[-1], np.float32)
    contrast = np.abs(pixels - background).max(axis=-1)
    labels, values = _label_exact_colors(colors, contrast > 0)
    # On a layer, one color can have many opacities.
    shades = _label_exact_colors(pixels, contrast > 0)[0] if is_layer else labels
    is_gray_plane = colors.shape[-1] == 1 and not is_copy and not is_layer
    is_numeric = is_gray_plane and has_label_numbers
    # A copy of 16-bit data that use a small part of their range has little contrast everywhere.
    noise_level = _MAX_ROUNDING_ERROR * float(background.max()) if is_copy else 0
    if not is_numeric and _has_fringe(shades, contrast, noise_level):
        return _label_by_typical_color(label_soft_strokes(pixels, background), colors, contrast)
    # In a label image 0 means unlabeled even if it is rare, unless the strokes are black and white on gray.
    if is_gray_plane and not colors.all() and (is_numeric or colors.max() < full_scale):
        return _label_exact_colors(colors, colors[..., 0] != 0)
    return labels, values


def _holds_label_numbers(colors: np.ndarray) -> bool:
    if colors.dtype == np.uint16:
        return bool(colors.max() <= _MAX_INVISIBLE_LEVEL * 2**8)
    if colors.dtype.kind == "f":
        return not (colors % 1).any()
    return bool(colors.dtype != np.uint8 or colors.max() <= _MAX_INVISIBLE_LEVEL)


def _is_layer(alpha: np.ndarray) -> bool:
    return bool(not alpha.any() or find_transparent_pixels(alpha).mean() >= MIN_LAYER_TRANSPARENCY)


def _premultiply_layer(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return colors and alpha as vectors whose length is proportional to the coverage of the stroke."""
    is_faint = (alpha > 0) & (alpha < _FAINT_ALPHA)
    if is_faint.any() and not alpha.all():
        # A filter that ignores alpha has already blended the colors with that of the transparent pixels.
        offsets = pixels - np.median(_sample_pixels(pixels[alpha == 0]), axis=0)
        lengths = np.abs(offsets).max(axis=-1)
        if lengths[is_faint].mean() < lengths[alpha >= _FAINT_ALPHA].mean() / 2:
            return np.concatenate([offsets, alpha[..., None] / 2], axis=-1)
    return np.concatenate([pixels, np.full_like(pixels[..., :1], 0.5)], axis=-1) * alpha[..., None]


def _sample_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return shape (sample, channel). Arrays of the same size are sampled at the same indices."""
    rows = pixels.reshape(-1, pixels.shape[-1])
    return rows[np.random.default_rng(0).integers(len(rows), size=_SAMPLE_SIZE)]


def _estimate_background(
    pixels: np.ndarray, image: ImageData, image_scale: float, require_match: bool
) -> np.ndarray:
    """Return what the strokes were drawn on: a color, or an array of the shape of `pixels`.

    With `require_match`, resemblance to `image` is not enough, since a dense label image has that too.
    """
    sample = _sample_pixels(pixels)
    color = np.quantile(sample, 0.5, axis=0, method="lower")
    source = image.array[..., :RGB_COUNT] if image.color_count > 1 else image.array[..., None]
    if source[..., 0].squeeze().shape != pixels[..., 0].squeeze().shape:
        return color
    source = source.reshape(*pixels.shape[:-1], -1) / np.float32(image_scale)
    background = color
    errors = np.abs(sample - color).max(axis=-1)
    if source.shape[-1] <= pixels.shape[-1]:
        copy_errors = np.abs(sample - _sample_pixels(source)).max(axis=-1)
        if copy_errors.mean() < errors.mean() and not (require_match and np.median(copy_errors) > 0):
            background = np.broadcast_to(source, pixels.shape)
            errors = copy_errors
    if require_match or np.median(errors) <= _MAX_ROUNDING_ERROR / 2:
        return background
    gray = _fit_contrast(compute_luma(source)[..., None] if source.shape[-1] > 1 else source, sample)
    gray_errors = np.abs(sample - _sample_pixels(gray)).max(axis=-1)
    is_gray_copy = np.quantile(gray_errors, _INLIER_FRACTION) < np.quantile(errors, _INLIER_FRACTION) / 2
    return np.broadcast_to(gray, pixels.shape) if is_gray_copy else background


def _fit_contrast(gray: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Return `gray` with the gain and offset at which a viewer displayed it, by trimmed least squares."""
    levels = _sample_pixels(gray)[:, 0]
    design = np.stack([levels, np.ones_like(levels)], axis=-1).astype(np.float64)
    targets = sample.mean(axis=-1)
    gain, offset = np.linalg.lstsq(design, targets)[0]
    residuals = np.abs(design @ (gain, offset) - targets)
    is_inlier = residuals <= np.quantile(residuals, _INLIER_FRACTION)
    gain, offset = np.linalg.lstsq(design[is_inlier], targets[is_inlier])[0]
    return (gain * gray + offset).clip(0, 1).astype(np.float32)


def _has_fringe(labels: np.ndarray, contrast: np.ndarray, noise_level: float) -> bool:
    """Return whether many colors occur only at the edge of a stronger one, as antialiasing leaves them."""
    label_count = labels.max()
    if label_count > MAX_REGIONS:
        return True
    *frames, rows, columns = np.nonzero(np.atleast_2d(labels))
    labels = np.atleast_2d(labels)
    contrast = np.atleast_2d(contrast)
    own_labels = labels[*frames, rows, columns]
    own_contrast = contrast[*frames, rows, columns]
    is_fringe = own_contrast <= noise_level
    for row_step, column_step in itertools.product((-1, 0, 1), repeat=2):
        neighbors = (
            *frames,
            (rows + row_step).clip(0, labels.shape[-2] - 1),
            (columns + column_step).clip(0, labels.shape[-1] - 1),
        )
        is_fringe |= (labels[neighbors] != own_labels) & (contrast[neighbors] > own_contrast)
    fractions = np.bincount(own_labels, is_fringe)[1:] / np.bincount(own_labels)[1:]
    return bool(label_count and np.mean(fractions > _MIN_FRINGE_PIXEL_FRACTION) >= _MIN_FRINGE_COLOR_FRACTION)


def _label_by_typical_color(
    labels: np.ndarray, colors: np.ndarray, contrast: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each label the median color of its strongest pixels, and number the labels by color."""
    is_drawn = labels > 0
    drawn_labels = labels[is_drawn]
    drawn_colors = colors[is_drawn]
    drawn_contrast = contrast[is_drawn]
    for label in np.unique(drawn_labels):
        is_member = drawn_labels == label
        is_strong = is_member & (drawn_contrast >= np.median(drawn_contrast[is_member]))
        drawn_colors[is_member] = np.quantile(drawn_colors[is_strong], 0.5, axis=0, method="lower")
    flat_colors = np.zeros_like(colors)
    flat_colors[is_drawn] = drawn_colors
    return _label_exact_colors(flat_colors, is_drawn)
