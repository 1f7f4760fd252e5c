"""An image in memory: its array, the meaning of each axis, and the metadata that is written back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT

CHANNEL_AXES = "CES"  # Channel, emission wavelength, and sample within a pixel.
UNLABELED_AXES = "IQ"
RGB_COUNT = 3

type TiffTag = tuple[int, int, int, object, bool]  # Code, data type, count, value, first page only.


@dataclass(frozen=True)
class TiffLayout:
    """How a TIFF file stores an image."""

    kind: str = "shaped"  # tifffile's name for the metadata convention: generic, shaped, imagej or ome.
    photometric: int | None = None  # None: gray or RGB, according to `ImageData.color_count`.
    planar_config: int = PLANARCONFIG.CONTIG
    extra_samples: tuple[int, ...] | None = None  # None: alpha, if the image has it.
    compression: int = COMPRESSION.NONE
    is_bigtiff: bool = False
    has_series_per_page: bool = False
    colormap: np.ndarray | None = None  # A lookup table for display.
    description: str | None = None
    calibration: Mapping[str, object] = field(default_factory=dict)  # Pixel size, z spacing, frame interval.
    annotations: Mapping[str, object] = field(default_factory=dict)  # Channel names, display ranges, etc.
    georeference_tags: tuple[TiffTag, ...] = ()
    band_tags: tuple[TiffTag, ...] = ()  # GDAL's no-data value, and the scale and unit of each band.


@dataclass(frozen=True)
class ImageData:
    """One image of a file, upright and with its stored values.

    `axes` has one of tifffile's codes for each axis of `array`, such as "TZCYX" or "YXS". The first
    `color_count` samples along S form one color. The others are independent bands, except `alpha_index`.
    """

    array: np.ndarray
    axes: str
    color_count: int = 1
    alpha_index: int | None = None
    bit_depth: int | None = None  # If less than that of the dtype.
    icc_profile: bytes | None = None
    resolution: tuple[float, float] | None = None  # Pixels per `resolution_unit`, along X and Y.
    resolution_unit: int = RESUNIT.INCH
    frame_durations: tuple[float, ...] | None = None  # Of an animation, in milliseconds.
    play_count: int = 0  # Of an animation; 0 repeats forever.
    tiff: TiffLayout = TiffLayout()
    is_npy: bool = False

    @classmethod
    def from_pixels(cls, array: np.ndarray, axes: str) -> ImageData:
        """Interpret a last axis S as gray and alpha, RGB or RGBA, according to its length."""
        sample_count = array.shape[-1] if axes.endswith("S") else 1
        color_count = RGB_COUNT if sample_count >= RGB_COUNT else 1
        return cls(array, axes, color_count, color_count if sample_count > color_count else None)

    @classmethod
    def from_npy(cls, array: np.ndarray, infer_color: bool = True) -> ImageData:
        """With `infer_color`, a last axis of length 3 or 4 is RGB or RGBA. All other axes are spatial."""
        has_color = infer_color and array.ndim >= 3 and array.shape[-1] in (RGB_COUNT, RGB_COUNT + 1)
        spatial_count = array.ndim - 1 if has_color else array.ndim
        if not 1 <= spatial_count <= len("ZYX"):
            raise ValueError(f"an image has 1 to 3 axes besides RGB or RGBA, got shape {array.shape}")
        axes = "ZYX"[-spatial_count:] + ("S" if has_color else "")
        return replace(cls.from_pixels(array, axes), is_npy=True)

    @property
    def spatial_axes(self) -> list[int]:
        """Indices of the depth, Y and X axes. Without Z, a single unlabeled axis is depth."""
        depth_axes = self.find_axes("Z") or self.find_axes(UNLABELED_AXES)
        depth_axes = [axis for axis in depth_axes if self.array.shape[axis] > 1]
        return (depth_axes if len(depth_axes) == 1 else []) + self.find_axes("YX")

    @property
    def channel_axes(self) -> list[int]:
        return self.find_axes(CHANNEL_AXES)

    @property
    def frame_axes(self) -> list[int]:
        """Indices of time and of any other axes along which the images are independent."""
        return sorted(set(range(self.array.ndim)) - {*self.spatial_axes, *self.channel_axes})

    @property
    def sample_count(self) -> int:
        return math.prod(self.get_lengths(self.find_axes("S")))

    @property
    def channel_groups(self) -> list[slice]:
        """Slices of the last axis of `to_stack()`: one for each color or independent band, none for alpha."""
        channel_count = math.prod(self.get_lengths(self.channel_axes))
        groups = []
        for start in range(0, channel_count, self.sample_count):
            groups.append(slice(start, start + self.color_count))
            bands = [band for band in range(self.color_count, self.sample_count) if band != self.alpha_index]
            groups += [slice(start + band, start + band + 1) for band in bands]
        return groups

    @property
    def max_value(self) -> float:
        """The value of white: 1 for Booleans and floats."""
        if self.array.dtype.kind not in "iu":
            return 1
        return 2**self.bit_depth - 1 if self.bit_depth else np.iinfo(self.array.dtype).max

    @property
    def is_display_encoded(self) -> bool:
        """Whether the values are gray levels or RGB, as formats other than TIFF require."""
        is_packed = self.bit_depth is not None and self.bit_depth < 8
        return not is_packed and self.tiff.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)

    def find_axes(self, codes: str) -> list[int]:
        """Return the indices of the axes that have one of `codes`, in the order of `codes`."""
        return [axis for code in codes for axis, axis_code in enumerate(self.axes) if axis_code == code]

    def get_lengths(self, axes: list[int]) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in axes)

    def get_alpha(self) -> np.ndarray | None:
        """Return the alpha sample, without the S axis."""
        return None if self.alpha_index is None else self.array.take(self.alpha_index, self.axes.index("S"))

    def drop_alpha(self) -> ImageData:
        """Return the image without alpha, and without the S axis if one sample remains."""
        if self.alpha_index is None:
            return self
        sample_axis = self.axes.index("S")
        array = np.delete(self.array, self.alpha_index, sample_axis)
        image = replace(self, array=array, alpha_index=None, tiff=replace(self.tiff, extra_samples=None))
        if image.sample_count > 1:
            return image
        return replace(image, array=array.squeeze(sample_axis), axes=self.axes.replace("S", ""))

    def to_stack(self) -> np.ndarray:
        """Return `array` with shape (frame, *spatial, channel). It may be a view."""
        array = self.array.transpose(self.frame_axes + self.spatial_axes + self.channel_axes)
        frame_count = math.prod(self.get_lengths(self.frame_axes))
        return array.reshape(frame_count, *self.get_lengths(self.spatial_axes), -1)

    def with_stack(self, stack: np.ndarray) -> ImageData:
        """Return this image with other values, given in the shape of `to_stack()`."""
        order = self.frame_axes + self.spatial_axes + self.channel_axes
        return replace(self, array=stack.reshape(self.get_lengths(order)).transpose(np.argsort(order)))

    def split_depth(self) -> ImageData:
        """Return this image with each slice of a volume as a frame."""
        return replace(
            self, axes=self.axes.translate(str.maketrans(dict.fromkeys("Z" + UNLABELED_AXES, "T")))
        )
