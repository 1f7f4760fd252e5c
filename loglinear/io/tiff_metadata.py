"""The calibration and annotations of a TIFF series, in the form that tifffile writes."""

import json
from xml.etree import ElementTree

from tifffile import COMPRESSION, TiffFile, TiffPage, TiffPageSeries

from .image_data import TiffLayout, TiffTag

_LOSSLESS_COMPRESSIONS = (
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.ZSTD,
)
_GEOTIFF_TAG_CODES = (33550, 33922, 34264, 34735, 34736, 34737)
_GDAL_TAG_CODES = (42112, 42113)
_IMAGEJ_CALIBRATION_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps")
_IMAGEJ_ORIGIN_KEYS = ("xorigin", "yorigin", "zorigin")
_OME_CALIBRATION_KEYS = {
    "X": "PhysicalSizeX",
    "Y": "PhysicalSizeY",
    "Z": "PhysicalSizeZ",
    "T": "TimeIncrement",
}
_CALIBRATION_KEYS = {
    *_IMAGEJ_CALIBRATION_KEYS,
    *_IMAGEJ_ORIGIN_KEYS,
    *_OME_CALIBRATION_KEYS.values(),
    *(f"{key}Unit" for key in _OME_CALIBRATION_KEYS.values()),
}
_STRUCTURE_KEYS = {"shape", "truncated", "images", "channels", "slices", "frames", "order"}


def read_layout(file: TiffFile, series: TiffPageSeries) -> TiffLayout:
    page = series.keyframe
    kind, metadata = _read_metadata(file, series)
    is_lossless = page.compression in _LOSSLESS_COMPRESSIONS
    return TiffLayout(
        kind=kind,
        planar_config=page.planarconfig,
        compression=page.compression if is_lossless else COMPRESSION.ADOBE_DEFLATE,
        is_bigtiff=file.is_bigtiff,
        description=page.description if kind == "generic" and page.description.isascii() else None,
        calibration={key: value for key, value in metadata.items() if key in _CALIBRATION_KEYS},
        annotations={
            key: value for key, value in metadata.items() if key not in _CALIBRATION_KEYS | _STRUCTURE_KEYS
        },
        georeference_tags=_copy_tags(page, _GEOTIFF_TAG_CODES),
        band_tags=_copy_tags(page, _GDAL_TAG_CODES),
    )


def _copy_tags(page: TiffPage, codes: tuple[int, ...]) -> tuple[TiffTag, ...]:
    tags = [tag for tag in page.tags if tag.code in codes]
    values = [tag.value.encode() if isinstance(tag.value, str) else tag.value for tag in tags]
    return tuple(
        (tag.code, int(tag.dtype), tag.count, value, True) for tag, value in zip(tags, values, strict=True)
    )


def _read_metadata(file: TiffFile, series: TiffPageSeries) -> tuple[str, dict[str, object]]:
    """Return the metadata convention to write, and the metadata. A vendor's calibration becomes OME's."""
    match series.kind:
        case "imagej":
            return "imagej", dict(file.imagej_metadata or {})
        case "shaped":
            description = series.keyframe.shaped_description or ""
            return "shaped", json.loads(description) if description.startswith("{") else {}
        case "generic" | "uniform":
            return "generic", {}
        case "ome":
            images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")
            if len(images) == len(file.series):
                return "ome", _read_ome_image(images[list(file.series).index(series)])
    calibration: dict[str, object] = {
        key: series.coord_scales[axis]
        for axis, key in _OME_CALIBRATION_KEYS.items()
        if axis in series.coord_scales and series.coord_units.get(axis) in ("micrometer", "second")
    }
    return "ome" if calibration else "shaped", calibration


def _read_ome_image(image: ElementTree.Element) -> dict[str, object]:
    [pixels] = image.findall("{*}Pixels")
    metadata: dict[str, object] = {key: pixels.attrib[key] for key in _CALIBRATION_KEYS & set(pixels.attrib)}
    if "Name" in image.attrib:
        metadata["Name"] = image.attrib["Name"]
    for name in "AcquisitionDate", "Description":
        if text := image.findtext("{*}" + name):
            metadata[name] = text
    if channels := pixels.findall("{*}Channel"):
        metadata["Channel"] = [_copy_attributes(channel, "ID", "SamplesPerPixel") for channel in channels]
    index_keys = [f"The{axis}" for axis in reversed(pixels.attrib["DimensionOrder"][len("XY") :])]
    planes = pixels.findall("{*}Plane")
    planes.sort(key=lambda plane: [int(plane.get(key, 0)) for key in index_keys])
    plane_count = int(pixels.attrib["SizeZ"]) * int(pixels.attrib["SizeT"]) * len(channels)
    if planes and len(planes) == plane_count:
        metadata["Plane"] = [_copy_attributes(plane, *index_keys) for plane in planes]
    return metadata


def _copy_attributes(element: ElementTree.Element, *excluded_keys: str) -> dict[str, str]:
    return {key: value for key, value in element.attrib.items() if key not in excluded_keys}
