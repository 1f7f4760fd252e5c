"""`loglinear stereo`."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np

from .options import add_command, output_paths, spare_inputs
from .pictures import ExecutionOptions, add_picture_options, check_finite, map_blocks, report
lazy from ..io.image_conversion import convert_to_display
lazy from ..io.image_data import ImageData
lazy from ..io.images import read_image, write_array, write_images
lazy from ..plot.pictures import coloured
lazy from ..vision import stereo

_EXAMPLES = """\
  loglinear stereo left.png right.png                   writes disparity.png and disparity.npy
  loglinear stereo left.png right.png --disparities=-8:40 -o depth
"""
_DEFAULT_FRAME_DURATION = 200.0  # Milliseconds.
_MAX_OCCLUDED_FRACTION = 0.35


def add_to(commands: Any) -> None:
    parser = add_command(
        commands, "stereo", "Find the disparities of a rectified pair of pictures.", _EXAMPLES
    )
    parser.add_argument("left")
    parser.add_argument("right")
    parser.add_argument(
        "-d",
        "--disparities",
        type=_disparities,
        metavar="N",
        help="a count, or FIRST:LAST (default: a tenth of the width)",
    )
    add_picture_options(parser, "a name for the .png picture and the .npy values (default: disparity)")
    parser.set_defaults(run=_run)


def _disparities(text: str) -> range:
    try:
        first, last = map(int, text.split(":")) if ":" in text else (0, int(text) - 1)
    except ValueError:
        first, last = 0, -1
    if not 0 <= last - first < 10**6:
        raise argparse.ArgumentTypeError(
            f"expected a count such as 64, or a range such as 10:73; got {text!r}"
        )
    return range(first, last + 1)


def _run(options: argparse.Namespace) -> None:
    left = _read_view(options.left)
    right = _read_view(options.right)
    frame_shape = left.get_lengths(left.frame_axes)
    left_stack = left.to_stack()
    right_stack = right.to_stack()
    if left_stack.shape[:-1] != right_stack.shape[:-1]:
        raise ValueError(
            f"{options.left} has shape {left.array.shape}, but {options.right} has shape {right.array.shape}"
        )
    paths = spare_inputs(
        output_paths(options.output, "disparity", (".png", ".npy")), [options.left, options.right]
    )
    candidates = options.disparities or range(1 + left_stack.shape[2] // 10)

    def match_frame(frame: int, execution: ExecutionOptions) -> tuple[np.ndarray, np.ndarray]:
        pair = left_stack[frame], right_stack[frame]
        return stereo(
            *pair, candidates, strength=options.strength, return_occluded=True, channel_axis=-1, **execution
        )

    results = list(map_blocks(match_frame, range(len(left_stack)), left, options))
    disparities = np.stack([frame_disparities for frame_disparities, _ in results])
    occluded_fraction = np.mean([is_occluded.mean() for _, is_occluded in results])
    write_images([_create_preview(disparities, left)], paths[0])
    frame_shape = tuple(length for length in frame_shape if length > 1)
    write_array(disparities.reshape(frame_shape + disparities.shape[1:]), paths[1])
    print(
        f"Disparities {disparities.min()} to {disparities.max()}; "
        f"{occluded_fraction:.1%} were occluded and filled in"
    )
    if occluded_fraction > _MAX_OCCLUDED_FRACTION:
        print("That is a lot: are left and right swapped, or does --disparities not reach far enough?")
    report(paths)


def _read_view(path: str) -> ImageData:
    """Return one camera's image without alpha. Each page of a file is a frame."""
    image = convert_to_display(read_image(path)).drop_alpha()
    check_finite(image, path)
    if image.is_npy and len(image.spatial_axes) != len("YX"):
        raise ValueError(f"{path} must have two axes besides RGB, got shape {image.array.shape}")
    return image.split_depth()


def _create_preview(disparities: np.ndarray, left: ImageData) -> ImageData:
    """Return disparities of shape (frame, row, column) in false color. Several frames are animated."""
    colors = coloured(disparities, disparities.min(), disparities.max())
    if len(colors) == 1:
        return ImageData.from_pixels(colors[0], "YXS")
    durations = left.frame_durations or (_DEFAULT_FRAME_DURATION,) * len(colors)
    return replace(ImageData.from_pixels(colors, "TYXS"), frame_durations=durations)
