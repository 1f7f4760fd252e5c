"""Writing images to a TIFF file with the layout and calibration that they were read with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, OmeXmlError, TiffWriter

from .image_data import RGB_COUNT, UNLABELED_AXES, ImageData

_MAX_CLASSIC_TIFF_BYTES = 2**32 - 2**25  # Leaves space for the tags.


def write_tiff(images: Sequence[ImageData], path: Path) -> None:
    images = [_convert_frame_durations(image) for image in images]
    kinds = {image.tiff.kind for image in images}
    try:
        _write_file(images, path, kinds.pop() if len(kinds) == 1 else "shaped")
    except ValueError, OmeXmlError:
        # ImageJ and OME allow only some dtypes and axis orders. tifffile's JSON metadata allow all.
        images = [replace(image, tiff=replace(image.tiff, annotations={})) for image in images]
        _write_file(images, path, "shaped")


def _convert_frame_durations(image: ImageData) -> ImageData:
    """Express the timing of an animation as OME metadata, in seconds."""
    if image.frame_durations is None:
        return image
    durations = np.array(image.frame_durations) / 1000
    calibration = {"TimeIncrement": float(durations.mean())} if durations.any() else {}
    annotations = {"Plane": {"DeltaT": (durations.cumsum() - durations).tolist()}}
    return replace(
        image, tiff=replace(image.tiff, kind="ome", calibration=calibration, annotations=annotations)
    )


def _write_file(images: Sequence[ImageData], path: Path, kind: str) -> None:
    is_large = sum(image.array.nbytes for image in images) > _MAX_CLASSIC_TIFF_BYTES
    is_bigtiff = kind != "imagej" and (is_large or images[0].tiff.is_bigtiff)  # ImageJ cannot read BigTIFF.
    with TiffWriter(
        path, bigtiff=is_bigtiff, imagej=kind == "imagej", ome=kind == "ome", shaped=kind == "shaped"
    ) as writer:
        for image in images:
            parts = [image]
            if image.tiff.has_series_per_page:
                parts = [replace(image, array=page, axes=image.axes[1:]) for page in image.array]
            for part in parts:
                _write_series(writer, part, kind, is_large and kind == "imagej")


def _write_series(writer: TiffWriter, image: ImageData, kind: str, is_single_page: bool) -> None:
    layout = image.tiff
    photometric = layout.photometric
    if photometric is None:
        photometric = PHOTOMETRIC.RGB if image.color_count == RGB_COUNT else PHOTOMETRIC.MINISBLACK
    extra_samples = layout.extra_samples
    if extra_samples is None:
        extra_samples = () if image.alpha_index is None else (EXTRASAMPLE.UNASSALPHA,)
    has_samples = image.sample_count > 1 or bool(extra_samples) or photometric == PHOTOMETRIC.RGB
    bit_depth = None if layout.photometric is None else image.bit_depth  # Only a TIFF's samples stay packed.
    is_compressible = not (bit_depth or is_single_page)
    writer.write(
        image.array,
        photometric=photometric,
        planarconfig=layout.planar_config if has_samples else None,
        extrasamples=extra_samples or None,
        bitspersample=bit_depth,
        compression=layout.compression if is_compressible else COMPRESSION.NONE,
        iccprofile=image.icc_profile,
        colormap=layout.colormap,
        description=layout.description or None,
        resolution=image.resolution,
        resolutionunit=image.resolution_unit if image.resolution else RESUNIT.NONE,
        metadata=_build_metadata(image, kind),
        extratags=layout.georeference_tags + layout.band_tags,
        truncate=is_single_page,
    )


def _build_metadata(image: ImageData, kind: str) -> dict[str, object] | None:
    if kind == "generic":
        return None
    metadata = {**image.tiff.calibration, **image.tiff.annotations}
    if kind == "imagej":  # A stack of ImageJ's without dimensions is a volume.
        return {"axes": image.axes.replace("I", "Z")} | metadata
    if kind == "shaped" and set(image.axes) <= set(UNLABELED_AXES + "YXS"):
        return metadata
    return {"axes": image.axes} | metadata
