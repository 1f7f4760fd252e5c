"""Conversions of an image's orientation and color encoding."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageCms
from tifffile import PHOTOMETRIC, PLANARCONFIG

from .image_data import RGB_COUNT, ImageData

CMYK_COUNT = 4
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
# For each EXIF orientation, the stored axes to reverse. From 5 on, Y and X are then transposed.
_REVERSED_AXES = {2: "X", 3: "YX", 4: "Y", 5: "", 6: "Y", 7: "YX", 8: "X"}
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_TRANSPOSED_KEYS = {
    key.format(source): key.format(target)
    for key in ("PhysicalSize{}", "PhysicalSize{}Unit")
    for source, target in ("XY", "YX")
}


def apply_orientation(image: ImageData, orientation: int) -> ImageData:
    """Return the upright image for an EXIF or TIFF `orientation`."""
    if orientation not in _REVERSED_AXES:
        return image
    array = np.flip(image.array, tuple(image.find_axes(_REVERSED_AXES[orientation])))
    if orientation not in TRANSPOSED_ORIENTATIONS:
        return replace(image, array=array)
    calibration = {_TRANSPOSED_KEYS.get(key, key): value for key, value in image.tiff.calibration.items()}
    return replace(
        image,
        array=array.swapaxes(*image.find_axes("YX")),
        resolution=image.resolution and image.resolution[::-1],
        tiff=replace(image.tiff, calibration=calibration),
    )


def convert_to_display(image: ImageData) -> ImageData:
    """Return the image with samples last, as gray levels or RGB of at least 8 bits, or as Booleans."""
    if "S" in image.axes:
        array = np.moveaxis(image.array, image.axes.index("S"), -1)
        layout = replace(image.tiff, planar_config=PLANARCONFIG.CONTIG)
        image = replace(image, array=array, axes=image.axes.replace("S", "") + "S", tiff=layout)
    if image.is_display_encoded or image.array.dtype.kind not in "bu":
        return image
    if image.bit_depth is not None and image.bit_depth < 8:
        array = (image.array * (255 / image.max_value)).round().astype(np.uint8)
        image = replace(image, array=array, bit_depth=None)
    if image.tiff.photometric == PHOTOMETRIC.MINISWHITE:
        array = image.array.copy()
        gray = array[..., 0] if "S" in image.axes else array
        gray ^= array.dtype.type(image.max_value)
        image = replace(image, array=array)
    elif image.color_count == CMYK_COUNT:
        image = convert_cmyk_to_rgb(image)
    return replace(image, tiff=replace(image.tiff, photometric=None))


def convert_cmyk_to_rgb(image: ImageData) -> ImageData:
    """Convert through the ICC profile, if there is one. The S axis must be last."""
    inks = image.array[..., :CMYK_COUNT]
    if image.icc_profile:
        ink_bytes = (inks * np.float32(255 / image.max_value)).round().astype(np.uint8)
        row = Image.frombytes("CMYK", (inks.size // CMYK_COUNT, 1), ink_bytes.tobytes())
        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(row, io.BytesIO(image.icc_profile), srgb, outputMode="RGB")
        rgb = np.reshape(np.asarray(converted), (*inks.shape[:-1], RGB_COUNT)) / np.float32(255)
    else:
        transmittance = 1 - inks / np.float32(image.max_value)
        rgb = transmittance[..., :RGB_COUNT] * transmittance[..., RGB_COUNT:]
    rgb = (rgb * image.max_value).round().astype(inks.dtype)
    return replace(_replace_color(image, rgb), icc_profile=None)


def convert_to_gray(image: ImageData) -> ImageData:
    """Return the image with each color replaced by its luma, in the same dtype. Other samples are kept."""
    image = convert_to_display(image)
    if image.color_count == 1:
        return image
    luma = compute_luma(image.array)[..., None]
    gray = (luma if image.array.dtype.kind == "f" else luma.round()).astype(image.array.dtype)
    image = replace(_replace_color(image, gray), icc_profile=None)
    if image.sample_count > 1:
        return image
    return replace(image, array=image.array[..., 0], axes=image.axes.removesuffix("S"))


def compute_luma(colors: np.ndarray) -> np.ndarray:
    """Return the luma, as floats, of RGB values along the last axis."""
    return colors[..., :RGB_COUNT] @ _LUMA_WEIGHTS


def _replace_color(image: ImageData, colors: np.ndarray) -> ImageData:
    color_count = colors.shape[-1]
    return replace(
        image,
        array=np.concatenate([colors, image.array[..., image.color_count :]], axis=-1),
        color_count=color_count,
        alpha_index=image.alpha_index and image.alpha_index - image.color_count + color_count,
        tiff=replace(image.tiff, photometric=None),
    )
