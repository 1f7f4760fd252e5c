"""Reading and writing image files, and choosing a format that loses nothing."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tifffile import RESUNIT

from ..runtime.files import replacing
from .arrays import read_npy
from .image_conversion import convert_to_display
from .image_data import ImageData
from .image_errors import report_read_errors
from .png_writer import write_png
from .raster_reader import read_raster, read_raster_size
from .tiff_reader import read_tiff, read_tiff_size
from .tiff_writer import write_tiff

TIFF_SUFFIXES = (".tif", ".tiff")
LOSSY_SUFFIXES = (".jpg", ".jpeg")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # Classic and BigTIFF, in both byte orders.
# The formats of one opaque 8-bit plane, with their maximum height and width.
_MAX_SIDES = {".jpg": 65500, ".jpeg": 65500, ".bmp": 2**31, ".webp": 16383, ".pgm": 2**31, ".ppm": 2**31}
_UNITS_PER_INCH: dict[int, float] = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}
_JPEG_QUALITY = 95
_MAX_JPEG_DPI = 2**16 - 1


def read_images(path: str | os.PathLike[str], palette_indices: bool = False) -> list[ImageData]:
    """Return the images of a file. Only a TIFF can hold several.

    With `palette_indices`, an image with a palette gives its indices instead of their colors.
    """
    path = Path(path)
    npy_array = read_npy(path) if path.suffix.lower() == ".npy" else None
    with report_read_errors(path):
        if npy_array is not None:
            images = [ImageData.from_npy(npy_array)]
        elif _is_tiff(path):
            images = read_tiff(path, palette_indices)
        else:
            images = [read_raster(path, palette_indices)]
        for image in images:
            if image.array.dtype.kind not in "biuf" or not image.array.size:
                raise ValueError(
                    f"expected real numbers, got {image.array.dtype} of shape {image.array.shape}"
                )
    return images


def read_image(path: str | os.PathLike[str]) -> ImageData:
    """Return the only image of a file."""
    images = read_images(path)
    if len(images) > 1:
        raise ValueError(f"{path} holds {len(images)} separate images; save each in its own file")
    return images[0]


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the upright height and width of the first image, without decoding it."""
    with report_read_errors(path):
        size = read_tiff_size(path) if _is_tiff(path) else read_raster_size(path)
    return size


def list_output_suffixes(images: Sequence[ImageData]) -> tuple[str, ...]:
    """Return the formats that keep every pixel, band and frame with its dtype. The first is the default."""
    if len(images) > 1:
        return TIFF_SUFFIXES
    [image] = images
    if image.is_npy:
        return (".npy",)
    raster_suffixes = _list_raster_suffixes(convert_to_display(image))
    if _has_tiff_features(image):
        return (*TIFF_SUFFIXES, *raster_suffixes, ".npy")
    return (*raster_suffixes[:1], *TIFF_SUFFIXES, *raster_suffixes[1:], ".npy")


def check_output_format(images: Sequence[ImageData], path: Path) -> None:
    """Raise ValueError if the format of `path` would lose pixel data, and warn if it loses a calibration."""
    suffixes = list_output_suffixes(images)
    if path.suffix.lower() not in suffixes:
        array = images[0].array
        content = f"{array.dtype} with axes {images[0].axes} and shape {array.shape}"
        content = f"{len(images)} separate images" if len(images) > 1 else content
        raise ValueError(f"{path} cannot store {content}; use {', '.join(suffixes)}")
    if path.suffix.lower() not in TIFF_SUFFIXES and _is_calibrated(images[0]):
        warnings.warn(f"{path} will not store the image's calibration; use .tif to keep it", stacklevel=2)


def write_images(images: Sequence[ImageData], path: Path) -> None:
    """Write atomically, in a format from `list_output_suffixes`."""
    suffix = path.suffix.lower()
    with replacing(path) as temporary_path:
        if suffix in TIFF_SUFFIXES:
            write_tiff(images, temporary_path)
            return
        [image] = map(convert_to_display, images)
        if suffix == ".npy":
            with temporary_path.open("wb") as file:
                np.save(file, image.array)
        elif suffix == ".png" and image.array.dtype != bool:
            write_png(image, temporary_path, _get_dpi(image))
        else:
            _write_with_pillow(image, temporary_path, suffix)


def write_array(array: np.ndarray, path: Path) -> None:
    """Write any array to .npy, or bytes of shape (row, column) or (row, column, 3) to an image file."""
    if path.suffix.lower() == ".npy":
        write_images([ImageData(array, "Q" * array.ndim)], path)
    else:
        write_images([ImageData.from_pixels(array, "YXS"[: array.ndim])], path)


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_TIFF_SIGNATURES[0])) in _TIFF_SIGNATURES


def _is_calibrated(image: ImageData) -> bool:
    return bool(image.tiff.calibration or image.tiff.georeference_tags)


def _has_tiff_features(image: ImageData) -> bool:
    """Return whether another format would change the encoding of an image, or drop its metadata."""
    has_tiff_resolution = image.resolution is not None and image.tiff.photometric is not None
    is_planar = "S" in image.axes[:-1]
    has_lookup_table = image.tiff.colormap is not None
    return (
        _is_calibrated(image)
        or has_tiff_resolution
        or is_planar
        or has_lookup_table
        or not image.is_display_encoded
    )


def _list_raster_suffixes(image: ImageData) -> list[str]:
    """Return the formats other than TIFF and .npy that can store a display-encoded image."""
    dtype = image.array.dtype
    plane_size = int(np.prod(image.get_lengths(image.find_axes("YXS"))))
    frame_count = len(image.frame_durations) if image.frame_durations else 1
    if image.array.size != frame_count * plane_size or len(image.channel_groups) > 1:
        return []
    is_plain = frame_count == 1 and image.alpha_index is None
    if dtype == np.uint8 and is_plain:
        max_side = max(image.array.shape)
        return [".png", *(suffix for suffix, limit in _MAX_SIDES.items() if max_side <= limit)]
    is_bilevel = dtype.kind == "b" and is_plain and image.color_count == 1
    return [".png"] if dtype in (np.uint8, np.uint16) or is_bilevel else []


def _get_dpi(image: ImageData) -> tuple[float, float] | None:
    if image.resolution is None or image.resolution_unit not in _UNITS_PER_INCH:
        return None
    scale = _UNITS_PER_INCH[image.resolution_unit]
    return image.resolution[0] * scale, image.resolution[1] * scale


def _write_with_pillow(image: ImageData, path: Path, suffix: str) -> None:
    pixels = image.to_stack()[0]
    options: dict[str, object] = (
        {"quality": _JPEG_QUALITY} if suffix in LOSSY_SUFFIXES else {"lossless": True}
    )
    if (dpi := _get_dpi(image)) and max(dpi) <= _MAX_JPEG_DPI:
        options["dpi"] = dpi
    file_format = Image.registered_extensions()[suffix]
    Image.fromarray(pixels if image.color_count > 1 else pixels[..., 0]).save(
        path, file_format, icc_profile=image.icc_profile, **options
    )
