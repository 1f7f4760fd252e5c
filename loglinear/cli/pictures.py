"""Options, output paths and loops that the image commands share."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from types import EllipsisType
from typing import TypedDict

lazy import numpy as np

from .options import add_common_options, output_paths, spare_inputs, writable
lazy from ..io.image_conversion import convert_to_display
lazy from ..io.image_data import ImageData
lazy from ..io.images import TIFF_SUFFIXES, check_output_format, list_output_suffixes
lazy from ..runtime.progress import progress_bar
lazy from ..runtime.threads import Workers

_MAX_SINGLE_THREAD_PIXELS = 2**18  # Larger images have enough tiles to occupy several threads.

type BlockIndex = tuple[int, EllipsisType, slice]


class ExecutionOptions(TypedDict):
    threads: int | None
    progress: bool | None


def add_picture_options(parser: argparse.ArgumentParser, output: str, strength: bool = True) -> None:
    if strength:
        parser.add_argument(
            "--strength", type=float, default=1.0, help="above 1 smooths more, and below 1 less"
        )
    add_common_options(parser, output)


def choose_output_paths(
    name: str | None,
    images: Sequence[ImageData],
    input_paths: Sequence[str],
    default_stem: str,
    extra_suffixes: Sequence[str] = (),
) -> list[Path]:
    """Return the path for `images`, then one for each of `extra_suffixes`. None of them is an input."""
    path = Path(name or ".").expanduser()
    if path.suffix[1:2].isalpha() and not path.is_dir():
        check_output_format(images, path)
        paths = [writable(path), *(writable(path.with_name(path.stem + extra)) for extra in extra_suffixes)]
    else:
        paths = output_paths(name, default_stem, [list_output_suffixes(images)[0], *extra_suffixes])
    return spare_inputs(paths, input_paths)


def convert_for_output(images: Sequence[ImageData], path: Path) -> list[ImageData]:
    """Return the images in the layout and color encoding in which `path` stores them."""
    return list(images if path.suffix.lower() in TIFF_SUFFIXES else map(convert_to_display, images))


def pair_with_images[T](annotations: Sequence[T], images: Sequence[ImageData], path: str) -> list[T]:
    """Return one of `annotations`, the images of the file `path`, for each of `images`."""
    if len(annotations) not in (1, len(images)):
        raise ValueError(
            f"{path} holds {len(annotations)} separate images, but the input holds {len(images)}"
        )
    return list(annotations) * (len(images) // len(annotations))


def list_blocks(image: ImageData) -> list[BlockIndex]:
    """Return an index into `image.to_stack()` for each frame and each color or independent band."""
    frame_count = int(np.prod(image.get_lengths(image.frame_axes)))
    return [(frame, ..., group) for frame, group in product(range(frame_count), image.channel_groups)]


def map_blocks[Block, Result](
    function: Callable[[Block, ExecutionOptions], Result],
    blocks: Sequence[Block],
    image: ImageData,
    options: argparse.Namespace,
) -> Iterator[Result]:
    """Yield the results for independent parts of `image`, in order. Small parts run in parallel."""
    if len(blocks) == 1:
        yield function(blocks[0], {"threads": options.threads, "progress": options.progress})
        return
    is_small = np.prod(image.get_lengths(image.spatial_axes)) <= _MAX_SINGLE_THREAD_PIXELS
    execution: ExecutionOptions = {"threads": 1 if is_small else options.threads, "progress": False}
    with (
        Workers(options.threads if is_small else 1) as workers,
        progress_bar(options.progress, len(blocks), "solving", "images") as bar,
    ):
        for result in workers.map(lambda block: function(block, execution), blocks):
            bar.tick(1)
            yield result


def check_finite(image: ImageData, path: str) -> None:
    if image.array.dtype.kind == "f" and not np.isfinite(image.array).all():
        index = tuple(np.argwhere(~np.isfinite(image.array))[0].tolist())
        raise ValueError(f"{path} has NaN or infinity at {index}; fill such pixels with `loglinear inpaint`")


def report(paths: Sequence[Path]) -> None:
    print("Wrote", " and ".join(map(str, paths)))
