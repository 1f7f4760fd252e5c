"""`loglinear segment`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .options import add_command
from .pictures import (
    ExecutionOptions,
    add_picture_options,
    check_finite,
    choose_output_paths,
    map_blocks,
    pair_with_images,
    report,
)
lazy from ..io.image_alignment import broadcast_to_image, create_label_image, resolve_color_axis
lazy from ..io.image_conversion import convert_to_display
lazy from ..io.image_data import ImageData
lazy from ..io.images import LOSSY_SUFFIXES, read_images, write_array, write_images
lazy from ..plot.pictures import outlined
lazy from ..vision import segment
lazy from .scribbles import encode_colors, extract_scribbles

_EXAMPLES = """\
  loglinear segment photo.png scribbles.png       writes photo-segments.png and an overlay
  loglinear segment photo.png scribbles.png --superpixels 800
"""


def add_to(commands: Any) -> None:
    parser = add_command(
        commands, "segment", "Cut a picture into regions, from a scribble in each.", _EXAMPLES
    )
    parser.add_argument("image", help="a picture, a TIFF stack or an .npy array")
    parser.add_argument(
        "scribbles",
        help="a value or colour for each region, on plain paper, a clear layer or a copy of the picture",
    )
    parser.add_argument(
        "--superpixels", metavar="N|FILE", help="label these in place of pixels: a count, or a label image"
    )
    add_picture_options(parser, "a file or folder for the regions, in the scribbles' own values")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    if Path(options.output or "").suffix.lower() in LOSSY_SUFFIXES:
        raise ValueError(f"{options.output} cannot store labels exactly; use .png, .tif or .npy")
    images = [convert_to_display(image).drop_alpha() for image in read_images(options.image)]
    drawings = pair_with_images(read_images(options.scribbles), images, options.scribbles)
    jobs = [_Job(image, drawing, options) for image, drawing in zip(images, drawings, strict=True)]
    has_superpixel_file = options.superpixels is not None and not options.superpixels.isdigit()
    superpixels = _read_superpixels(options.superpixels, images, has_superpixel_file)
    has_overlay = len(jobs) == 1 and len(jobs[0].labels) == 1 and jobs[0].labels[0].ndim == len("YX")
    paths = choose_output_paths(
        options.output,
        [job.create_output(job.labels) for job in jobs],
        [options.image, options.scribbles, *([options.superpixels] if has_superpixel_file else [])],
        f"{Path(options.image).stem}-segments",
        ["-overlay.png"] if has_overlay else [],
    )
    regions = [job.segment_frames(frames) for job, frames in zip(jobs, superpixels, strict=True)]
    write_images(list(map(_Job.create_output, jobs, regions, strict=True)), paths[0])
    if has_overlay:
        write_array(outlined(images[0].to_stack()[0], regions[0][0]), paths[1])
    print(f"{max(len(job.values) for job in jobs)} regions")
    report(paths)


class _Job:
    """An image with its scribbles. All channels are features, and each frame is segmented separately."""

    def __init__(self, image: ImageData, drawing: ImageData, options: argparse.Namespace) -> None:
        check_finite(image, options.image)
        self._image = image
        self._options = options
        self._is_npy = drawing.is_npy
        label_image, self.values = extract_scribbles(drawing, image, options.scribbles)
        self.labels = _align_labels(label_image, image, options.scribbles)
        for frame, labels in enumerate(self.labels):
            if not labels.any():
                location = f" in frame {frame}, which is segmented separately" if self.labels.any() else ""
                raise ValueError(f"{options.scribbles} has no scribbles{location}")

    def segment_frames(self, superpixels: np.ndarray | int | None) -> np.ndarray:
        stack = self._image.to_stack()

        def segment_frame(frame: int, execution: ExecutionOptions) -> np.ndarray:
            return segment(
                stack[frame],
                self.labels[frame],
                superpixels=superpixels[frame] if isinstance(superpixels, np.ndarray) else superpixels,
                strength=self._options.strength,
                channel_axis=-1,
                **execution,
            )

        return np.stack(list(map_blocks(segment_frame, range(len(stack)), self._image, self._options)))

    def create_output(self, regions: np.ndarray) -> ImageData:
        """Return labels of shape (frame, *spatial), which count from 1, in the scribbles' own values."""
        output = create_label_image(self._image, self.values[regions - 1])
        return replace(output, is_npy=self._is_npy)


def _align_labels(label_image: ImageData, image: ImageData, path: str) -> np.ndarray:
    """Return shape (frame, *spatial). One frame may serve all, but a volume needs labels in its own shape."""
    spatial_shape = image.get_lengths(image.spatial_axes)
    if label_image.array.size < np.prod(spatial_shape):
        raise ValueError(
            f"the image has pixels in shape {spatial_shape}, but {path} has shape {label_image.array.shape}"
        )
    return broadcast_to_image(label_image, image, path).to_stack().max(axis=-1)


def _read_superpixels(
    argument: str | None, images: list[ImageData], is_path: bool
) -> list[np.ndarray | int | None]:
    if argument is None or not is_path:
        return [None if argument is None else int(argument)] * len(images)
    superpixels: list[np.ndarray | int | None] = []
    label_images = pair_with_images(read_images(argument, palette_indices=True), images, argument)
    for label_image, image in zip(label_images, images, strict=True):
        label_image = convert_to_display(resolve_color_axis(label_image, image)).drop_alpha()
        if label_image.color_count > 1:
            codes = encode_colors(label_image.array[..., : label_image.color_count])
            label_image = ImageData(codes, label_image.axes.removesuffix("S"))
        superpixels.append(_align_labels(label_image, image, argument))
    return superpixels
