"""Matching a mask or a label image to the axes of the image that it annotates."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .image_data import CHANNEL_AXES, ImageData, TiffLayout


def broadcast_to_image(values: ImageData, image: ImageData, name: str) -> ImageData:
    """Return `values`, which has no color, broadcast to the shape and axes of `image`.

    Axes are matched by their codes where possible, and otherwise by their lengths: `values` may lack the
    samples, all channels, all but the spatial axes, or all but Y and X. `name` is used in the error.
    """
    shape = image.array.shape
    source_axes = [axis for axis, length in enumerate(values.array.shape) if length > 1]
    source_lengths = values.get_lengths(source_axes)
    all_axes = set(range(len(shape)))
    candidates = [
        [image.axes.find(values.axes[axis]) for axis in source_axes],  # -1 for a code that `image` lacks.
        sorted(all_axes - set(image.find_axes("S"))),
        sorted(all_axes - set(image.channel_axes)),
        image.spatial_axes,
        sorted(all_axes),
        image.frame_axes + image.find_axes("YX"),
        image.find_axes("YX"),
    ]
    plane_axes = {axis for axis in image.find_axes("YX") if shape[axis] > 1}
    for candidate in candidates:
        target_axes = [axis for axis in candidate if axis < 0 or shape[axis] > 1]
        is_valid = plane_axes <= set(target_axes) <= all_axes and len(set(target_axes)) == len(target_axes)
        if is_valid and image.get_lengths(target_axes) == source_lengths:
            array = values.array.reshape(source_lengths).transpose(np.argsort(target_axes))
            array = np.expand_dims(array, tuple(all_axes - set(target_axes)))
            return replace(image, array=np.broadcast_to(array, shape))
    raise ValueError(
        f"the image has shape {shape} with axes {image.axes}, but {name} has shape {values.array.shape}"
    )


def resolve_color_axis(annotation: ImageData, image: ImageData) -> ImageData:
    """Return a mask or label image without color, if its file only implied color by an axis of length 3 or 4.

    That is so for .npy, and for a stack that tifffile stored as planar RGB, if it fits `image` as a stack.
    """
    unlabeled = ImageData(annotation.array, "Q" * annotation.array.ndim, is_npy=annotation.is_npy)
    if annotation.is_npy:
        return unlabeled
    if annotation.tiff.kind == "shaped" and "S" in annotation.axes[:-1]:
        with suppress(ValueError):
            broadcast_to_image(unlabeled, image, "")
            return unlabeled
    return annotation


def create_label_image(image: ImageData, values: np.ndarray) -> ImageData:
    """Return an image with the calibration of `image` and its axes except the channels.

    `values` has shape (frame, *spatial, sample), with one sample or RGB.
    """
    axes = "".join(code for code in image.axes if code not in CHANNEL_AXES)
    shape = [length for code, length in zip(image.axes, image.array.shape, strict=True) if code in axes]
    if values.shape[-1] > 1:
        axes += "S"
        shape.append(values.shape[-1])
    layout = TiffLayout(
        kind=image.tiff.kind,
        calibration=image.tiff.calibration,
        georeference_tags=image.tiff.georeference_tags,
    )
    template = replace(
        ImageData.from_pixels(np.broadcast_to(np.zeros((), values.dtype), shape), axes),
        resolution=image.resolution,
        resolution_unit=image.resolution_unit,
        frame_durations=image.frame_durations,
        play_count=image.play_count,
        tiff=layout,
    )
    return template.with_stack(values)
