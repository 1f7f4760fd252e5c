"""Reading PNG, JPEG and the other formats that Pillow identifies.

Pillow parses the metadata. imagecodecs decodes the formats whose samples Pillow would reduce to 8 bits.
"""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile

from ..runtime.memory import require_memory
from .image_conversion import CMYK_COUNT, TRANSPOSED_ORIENTATIONS, apply_orientation, convert_cmyk_to_rgb
from .image_data import RGB_COUNT, ImageData

_ANIMATION_FORMATS = ("PNG", "GIF", "WEBP", "AVIF", "FLI")
_COMPOSITE_FORMATS = ("MPO", "PSD")  # Their further frames are previews or layers of the first.
_MAX_PIXELS_PER_BYTE = {"JPEG": 2**10, "PNG": 2**14}  # Beyond what Huffman coding and Deflate can reach.
_PEAK_BYTES_PER_PIXEL = 12
_MAX_UINT16 = 2**16 - 1


def read_raster(path: Path, palette_indices: bool) -> ImageData:
    with Image.open(path) as file:
        frame_indices = _get_frame_indices(file)
        _check_dimensions(file, len(frame_indices), path.stat().st_size)
        array, bit_depth = _decode_full_depth(file, path)
        frames = []
        durations = []
        for index in frame_indices:
            if len(frame_indices) > 1 or index > 0:
                file.seek(index)
            if array is None:
                frames.append(_decode_frame(file, palette_indices))
            durations.append(float(file.info.get("duration", 0)))
        is_animation = len(frame_indices) > 1 and file.format in _ANIMATION_FORMATS
        axes = "YX" if len(frame_indices) == 1 else "TYX" if is_animation else "IYX"
        if array is None:
            array = _stack_frames(frames)
        image = ImageData.from_pixels(array, axes + "S" if array.ndim > len(axes) else axes)
        image = replace(
            image,
            bit_depth=bit_depth if bit_depth and bit_depth < 8 * array.itemsize else None,
            icc_profile=file.info.get("icc_profile"),
            resolution=_get_resolution(file),
            frame_durations=tuple(durations) if is_animation else None,
            play_count=file.info.get("loop", 1),
        )
        if file.mode == "CMYK":
            image = convert_cmyk_to_rgb(replace(image, color_count=CMYK_COUNT, alpha_index=None))
        return apply_orientation(image, _get_orientation(file))


def read_raster_size(path: Path) -> tuple[int, int]:
    """Return the upright height and width from the header."""
    with Image.open(path) as file:
        if file.format == "PNG":
            _load_trailing_exif(file, path.read_bytes())
        is_transposed = _get_orientation(file) in TRANSPOSED_ORIENTATIONS
        return (file.width, file.height) if is_transposed else (file.height, file.width)


def _get_orientation(file: ImageFile.ImageFile) -> int:
    # The PNG plugin's own getexif would decode the pixels again, to look for a chunk after them.
    return Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1)


def _load_trailing_exif(file: ImageFile.ImageFile, data: bytes) -> None:
    """Make Pillow parse the chunks after a PNG's pixels, if one of them can hold an orientation."""
    if b"eXIf" in data and "exif" not in file.info:
        file.load()


def _get_resolution(file: ImageFile.ImageFile) -> tuple[float, float] | None:
    x_dpi, y_dpi = map(float, file.info.get("dpi", (0, 0)))
    return (x_dpi, y_dpi) if x_dpi > 0 and y_dpi > 0 else None


def _get_frame_indices(file: ImageFile.ImageFile) -> range:
    frame_count = 1 if file.format in _COMPOSITE_FORMATS else getattr(file, "n_frames", 1)
    # An APNG may begin with a fallback image that is not part of the animation.
    return range(1 if file.info.get("default_image") else 0, frame_count)


def _check_dimensions(file: ImageFile.ImageFile, frame_count: int, file_size: int) -> None:
    pixel_count = file.width * file.height
    description = f"{frame_count} × {file.height} × {file.width} pixels"
    require_memory(
        _PEAK_BYTES_PER_PIXEL * frame_count * pixel_count, description, "the header may be damaged"
    )
    if pixel_count > file_size * _MAX_PIXELS_PER_BYTE.get(file.format or "", np.inf):
        raise ValueError(f"it is truncated or damaged: {file_size} bytes cannot hold {description}")


def _decode_full_depth(file: ImageFile.ImageFile, path: Path) -> tuple[np.ndarray | None, int | None]:
    """Return all frames and their bit depth, or (None, None) to leave the decoding to Pillow."""
    if file.format == "PNG":
        return _decode_png(file, path.read_bytes()), None
    if file.format == "JPEG2000" and file.mode not in ("P", "PA", "CMYK"):
        data = path.read_bytes()
        return imagecodecs.jpeg2k_decode(data, planar=False), imagecodecs.jpeg2k_info(data)["bitspersample"]
    if file.format == "AVIF":
        data = path.read_bytes()
        if (bit_depth := imagecodecs.avif_info(data)["bitspersample"]) > 8:
            return imagecodecs.avif_decode(data), bit_depth
    if file.format == "PPM" and file.mode in ("I", "RGB"):
        return _decode_netpbm(file)
    return None, None


def _decode_png(file: ImageFile.ImageFile, data: bytes) -> np.ndarray | None:
    is_animated = getattr(file, "is_animated", False)
    if is_animated:
        return imagecodecs.apng_decode(data) if imagecodecs.png_info(data)["bit_depth"] > 8 else None
    _load_trailing_exif(file, data)
    array = imagecodecs.png_decode(data)  # Unlike Pillow, libpng detects missing rows and wrong checksums.
    return None if file.mode in ("1", "P") else array


def _decode_netpbm(file: ImageFile.ImageFile) -> tuple[np.ndarray | None, int | None]:
    """Undo Pillow's scaling of gray levels from the file's maximum value to 65535."""
    arguments = file.tile[0].args
    default_max_value = _MAX_UINT16 if file.mode == "I" else 255
    is_scaled = file.tile[0].codec_name != "raw" and isinstance(arguments, tuple)
    max_value = int(arguments[-1]) if is_scaled and arguments else default_max_value
    if max_value <= 255:
        return None, None
    if file.mode == "RGB":
        raise ValueError("color PPM of more than 8 bits is not supported; convert it to PNG or TIFF")
    return (np.asarray(file) * (max_value / _MAX_UINT16)).round().astype(np.uint16), max_value.bit_length()


def _decode_frame(frame: Image.Image, palette_indices: bool) -> np.ndarray:
    """Return shape (row, column, sample): gray, RGB or CMYK, with alpha if a pixel can be transparent."""
    has_alpha = frame.has_transparency_data
    is_direct = frame.mode[0] in "IF" or frame.mode == "CMYK" or (frame.mode == "1" and not has_alpha)
    if is_direct or (palette_indices and frame.mode == "P"):
        array = np.atleast_3d(np.asarray(frame))
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    mode = ("L" if frame.mode in ("1", "L", "LA", "La") else "RGB") + ("A" if has_alpha else "")
    array = np.atleast_3d(np.asarray(frame if frame.mode == mode else frame.convert(mode)))
    has_palette = frame.mode[0] == "P" or frame.format == "GIF"
    if has_palette and mode.startswith("RGB") and not np.ptp(array[..., :RGB_COUNT], axis=-1).any():
        return array[..., RGB_COUNT - 1 :]
    return array


def _stack_frames(frames: list[np.ndarray]) -> np.ndarray:
    """Give all frames color or alpha if any has it, and drop a frame or sample axis of length 1."""
    if len({frame.shape[:2] for frame in frames}) > 1:
        raise ValueError("its frames differ in size")
    sample_counts = {frame.shape[-1] for frame in frames}
    if len(sample_counts) > 1:
        mode = "RGB" if max(sample_counts) >= RGB_COUNT else "L"
        mode += "A" if sample_counts & {2, RGB_COUNT + 1} else ""
        planes = [frame[..., 0] if frame.shape[-1] == 1 else frame for frame in frames]
        frames = [np.asarray(Image.fromarray(plane).convert(mode)) for plane in planes]
    array = np.stack(frames) if len(frames) > 1 else frames[0]
    return array[..., 0] if array.shape[-1] == 1 else array
