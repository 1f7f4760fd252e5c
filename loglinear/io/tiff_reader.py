"""Reading every full-resolution image of a TIFF file."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffFile, TiffPage, TiffPageSeries

from ..runtime.memory import require_memory
from .image_conversion import CMYK_COUNT, TRANSPOSED_ORIENTATIONS, apply_orientation
from .image_data import RGB_COUNT, UNLABELED_AXES, ImageData
from .raster_reader import read_raster
from .tiff_metadata import read_layout

_COLOR_COUNTS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: RGB_COUNT,
    PHOTOMETRIC.YCBCR: RGB_COUNT,  # The JPEG decoder returns RGB.
    PHOTOMETRIC.SEPARATED: CMYK_COUNT,
}
_ALPHA_SAMPLES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_MAX_COMPRESSION_RATIO = 2**16  # Zstandard reaches 2**15 on constant data.
_MAX_UNCHECKED_SEGMENT_BYTES = 2**26
_MAX_LOOKUP_TABLE_STEP = 0.05 * 2**16  # Mean difference between successive entries of a continuous colormap.


def read_tiff(path: Path, palette_indices: bool) -> list[ImageData]:
    with TiffFile(path) as file:
        all_series = _select_series(file)
        if _needs_color_conversion(all_series[0].keyframe):
            return [read_raster(path, palette_indices)]
        byte_count = sum(series.nbytes for series in all_series)
        require_memory(2 * byte_count, f"shape {all_series[0].shape}", "the header may be damaged")
        for series in all_series:
            _check_stored_data(series)
        images = [_read_series(file, series, palette_indices) for series in all_series]
    return _merge_pages(images)


def read_tiff_size(path: Path) -> tuple[int, int]:
    """Return the height and width of the first image, upright, without decoding it."""
    with TiffFile(path) as file:
        series = _select_series(file)[0]
        axes = _get_axes(series)
        height = series.shape[axes.index("Y")]
        width = series.shape[axes.index("X")]
        is_transposed = series.keyframe.tags.valueof("Orientation") in TRANSPOSED_ORIENTATIONS
    return (width, height) if is_transposed else (height, width)


def _select_series(file: TiffFile) -> list[TiffPageSeries]:
    """Return the series that are not thumbnails or lower levels of a pyramid."""
    len(file.pages)  # Follows the whole chain of pages, which reports a truncated file.
    if not file.series:
        raise ValueError("it contains no image")
    all_series = list(file.series)
    if all_series[0].kind == "generic" and (len(all_series) > 1 or all_series[0].is_pyramidal):
        # tifffile groups such pages by size and encoding, which loses their order, and takes any page of
        # half the size for a pyramid level.
        levels = [
            level
            for series in all_series
            for level in series.levels
            if level is series or not (level.keyframe.is_tiled or level.keyframe.is_subifd)
        ]
        pages = [page for level in levels for page in level if page is not None]
        pages.sort(key=lambda page: page.treeindex)
        all_series = [TiffPageSeries([page.aspage()], kind="generic") for page in pages]
    return [series for series in all_series if not series.keyframe.is_reduced] or all_series


def _needs_color_conversion(page: TiffPage) -> bool:
    """Return whether the color space is one that tifffile leaves encoded, and Pillow converts to RGB."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in TIFF.IMAGE_COMPRESSIONS
    return page.photometric == PHOTOMETRIC.CIELAB


def _check_stored_data(series: TiffPageSeries) -> None:
    """Raise ValueError if the file cannot hold the declared pixels. tifffile would fill in zeros."""
    keyframe = series.keyframe
    segment_bytes = math.prod(keyframe.chunks) * series.dtype.itemsize
    message = f"it is truncated or damaged: the stored data do not fill shape {series.shape}"
    stored_pages = [series[0]] if series.dataoffset is not None else series
    for page in stored_pages:
        if page is None or len(page.dataoffsets) < math.prod(keyframe.chunked):
            raise ValueError(message)
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
        if series.dataoffset is not None:
            end = series.dataoffset + series.nbytes
        max_segment_bytes = max(
            _MAX_UNCHECKED_SEGMENT_BYTES, _MAX_COMPRESSION_RATIO * max(page.databytecounts)
        )
        if end > page.parent.filehandle.size or segment_bytes > max_segment_bytes:
            raise ValueError(message)


def _get_axes(series: TiffPageSeries) -> str:
    axes = series.axes.upper()
    page = series.keyframe
    if series.ndim < len("YX"):
        raise ValueError(f"an image has at least two axes, got shape {series.shape}")
    if [code for code in axes if code in "YX"] != ["Y", "X"]:
        return page.axes.rjust(series.ndim, "Q")
    has_interleaved_color = page.photometric == PHOTOMETRIC.RGB and page.planarconfig == PLANARCONFIG.CONTIG
    if has_interleaved_color and "S" not in axes and axes[-1] in "CQ":
        return axes[:-1] + "S"
    return axes


def _read_series(file: TiffFile, series: TiffPageSeries, palette_indices: bool) -> ImageData:
    page = series.keyframe
    if page.photometric not in _COLOR_COUNTS or _needs_color_conversion(page):
        name = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"its photometric interpretation {name} is not supported; convert it to gray or RGB")
    axes = _get_axes(series)
    color_count = _COLOR_COUNTS[page.photometric] if "S" in axes else 1
    extra_samples = _get_extra_samples(page)
    alpha_indices = [
        index for index, sample in enumerate(extra_samples, color_count) if sample in _ALPHA_SAMPLES
    ]
    is_packed = series.dtype.kind == "u" and np.max(page.bitspersample) < 8 * series.dtype.itemsize
    has_resolution = "XResolution" in page.tags and page.resolution != (1, 1) and min(page.resolution) > 0
    photometric = PHOTOMETRIC.RGB if page.photometric == PHOTOMETRIC.YCBCR else page.photometric
    image = ImageData(
        array=series.asarray(),
        axes=axes,
        color_count=color_count,
        alpha_index=alpha_indices[0] if alpha_indices and "S" in axes else None,
        bit_depth=page.bitspersample if is_packed and isinstance(page.bitspersample, int) else None,
        icc_profile=page.iccprofile,
        resolution=page.resolution if has_resolution else None,
        resolution_unit=page.resolutionunit,
        tiff=replace(
            read_layout(file, series),
            photometric=photometric,
            extra_samples=extra_samples,
            colormap=page.colormap,
        ),
    )
    if photometric == PHOTOMETRIC.PALETTE and not palette_indices:
        image = _apply_palette(image)
    return apply_orientation(image, page.tags.valueof("Orientation", 1))


def _get_extra_samples(page: TiffPage) -> tuple[int, ...]:
    """Return the type of each sample after the color, also if the ExtraSamples tag is missing or wrong."""
    count = page.samplesperpixel - _COLOR_COUNTS[page.photometric]
    if count < 0:
        raise ValueError(f"SamplesPerPixel is {page.samplesperpixel}, which is too few for its color space")
    if len(page.extrasamples) == count and set(page.extrasamples) <= set(EXTRASAMPLE):
        return tuple(page.extrasamples)
    is_rgba = page.photometric == PHOTOMETRIC.RGB and count == 1
    return (EXTRASAMPLE.UNASSALPHA if is_rgba else EXTRASAMPLE.UNSPECIFIED,) * count


def _apply_palette(image: ImageData) -> ImageData:
    """Replace indices by colors, unless they are a microscope's intensities with a lookup table."""
    colormap = image.tiff.colormap
    if colormap is None:
        raise ValueError("it has palette indices but no ColorMap tag")
    is_continuous = np.abs(np.diff(colormap.astype(float))).mean() < _MAX_LOOKUP_TABLE_STEP
    if is_continuous and image.tiff.kind in ("imagej", "ome"):
        return image
    palette = (colormap.T >> 8 if colormap.max() > 255 else colormap.T).astype(np.uint8)
    indices = image.array.take(0, image.axes.index("S")) if "S" in image.axes else image.array
    colors = palette.take(indices, axis=0)
    if not np.ptp(colors, axis=-1).any():
        colors = colors[..., :1]
    if (alpha := image.get_alpha()) is not None:
        colors = np.concatenate([colors, alpha[..., None]], axis=-1)
    axes = image.axes.replace("S", "")
    pixels = ImageData.from_pixels(
        *((colors, axes + "S") if colors.shape[-1] > 1 else (colors[..., 0], axes))
    )
    layout = replace(
        image.tiff, photometric=None, colormap=None, extra_samples=None, planar_config=PLANARCONFIG.CONTIG
    )
    return replace(pixels, resolution=image.resolution, resolution_unit=image.resolution_unit, tiff=layout)


def _merge_pages(images: list[ImageData]) -> list[ImageData]:
    """Join unnamed single pages of one shape and type, as appending slices to a file leaves them."""
    first = images[0]
    types = {(image.array.shape, image.array.dtype, image.axes, image.tiff.photometric) for image in images}
    are_unnamed_pages = all(
        image.tiff.kind in ("generic", "shaped")
        and not image.tiff.annotations
        and set(image.axes) <= set("YXS")
        for image in images
    )
    if len(images) == 1 or len(types) > 1 or not are_unnamed_pages:
        return images
    array = np.stack([image.array for image in images])
    layout = replace(first.tiff, has_series_per_page=first.tiff.kind == "shaped")
    return [replace(first, array=array, axes=UNLABELED_AXES[0] + first.axes, tiff=layout)]
