"""`loglinear nade sample` and `loglinear nade inpaint`: filling hidden sites with a trained net."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.memory import require_memory
from .options import chosen_seed, output_paths, spare_inputs
from .pictures import choose_output_paths, list_blocks, pair_with_images
lazy from ..io import load
lazy from ..io.arrays import read_npy
lazy from ..io.crops import get_intensity_range, nearest
lazy from ..io.image_conversion import convert_to_gray
lazy from ..io.image_data import ImageData
lazy from ..io.images import read_image, read_images, write_array, write_images
lazy from ..nade import OrderlessNADE, complete
lazy from ..plot.pictures import contact_sheet
lazy from .mask_images import align_mask, is_copy_with_holes, make_holes_opaque, threshold_mask

_MIN_BYTES_PER_SITE = 17  # The float64 input and output, and the mask


def run_sample(options: argparse.Namespace) -> None:
    nade = _net(options)
    path = _output(options, "nade-samples", len(nade.domain.shape) == 2)
    shape = (options.count, *nade.domain.shape)
    byte_count = _MIN_BYTES_PER_SITE * options.count * nade.domain.size
    require_memory(byte_count, f"{options.count:,} states", "draw fewer")
    states = _completed(options, nade, np.zeros(shape), np.zeros(shape, bool))
    if path.suffix == ".png":
        labels = _grey_labels(nade)
        states = contact_sheet((states - labels[0]) / np.ptp(labels))
    _write(states, path)


def run_inpaint(options: argparse.Namespace) -> None:
    nade = _net(options)
    if Path(options.input).suffix.lower() == ".npy":
        _inpaint_array(options, nade)
    else:
        _inpaint_image_file(options, nade)


def _inpaint_array(options: argparse.Namespace, nade: OrderlessNADE) -> None:
    path = _output(options, f"{Path(options.input).stem}-inpainted", False, options.input, options.mask)
    if path.suffix != ".npy":
        raise ValueError(f"an array gives a .npy file, got --output {options.output}")
    values = read_npy(options.input)
    if not options.mask:
        observed = _create_hole_mask(options.hole, nade.domain.shape)
    elif Path(options.mask).suffix.lower() == ".npy":
        observed = read_npy(options.mask) != 0
    else:
        observed = threshold_mask(read_image(options.mask), options.mask).array
    _check_has_hole([observed], options.mask)
    _write(np.where(observed, values, _completed(options, nade, _rounded(values, nade), observed)), path)


def _inpaint_image_file(options: argparse.Namespace, nade: OrderlessNADE) -> None:
    """Fill each slice, time point and band as one state of a batch. Color becomes gray."""
    labels = _grey_labels(nade)
    stored_images = read_images(options.input)
    images = list(map(convert_to_gray, stored_images))
    input_paths = [options.net, options.input, *([options.mask] if options.mask else [])]
    [path] = choose_output_paths(options.output, images, input_paths, f"{Path(options.input).stem}-inpainted")
    masks, images = _read_observed_pixels(options, stored_images, images)
    _check_has_hole([mask.array for mask in masks], options.mask)
    stacks = [image.split_depth().to_stack().copy() for image in images]
    windows = []
    for image, mask, stack in zip(images, masks, stacks, strict=True):
        observed = mask.split_depth().to_stack()
        windows += _find_windows(image, stack, observed, nade.domain.shape, options.input)
    states = np.stack(
        [nearest(labels[0] + window.normalize() * np.ptp(labels), labels) for window in windows]
    )
    completed = _completed(options, nade, states, np.stack([window.observed for window in windows]))
    for window, state in zip(windows, completed, strict=True):
        window.fill((state - labels[0]) / np.ptp(labels))
    results = [
        replace(image, array=image.split_depth().with_stack(stack).array)
        for image, stack in zip(images, stacks, strict=True)
    ]
    write_images(results, path)
    print("Wrote", path)


@dataclass(frozen=True)
class _Window:
    """The part of one plane that the network sees. `pixels` is a writable view."""

    pixels: np.ndarray
    observed: np.ndarray
    black: float
    white: float

    def normalize(self) -> np.ndarray:
        """Return values from 0 to 1, with 0 for those that are not observed."""
        return np.where(
            self.observed, (self.pixels.astype(float) - self.black) / (self.white - self.black), 0
        )

    def fill(self, normalized: np.ndarray) -> None:
        values = self.black + normalized[~self.observed] * (self.white - self.black)
        self.pixels[~self.observed] = values if self.pixels.dtype.kind == "f" else values.round()


def _find_windows(
    image: ImageData, stack: np.ndarray, observed: np.ndarray, size: tuple[int, ...], path: str
) -> list[_Window]:
    """Return a window on each plane of `stack`, shape (frame, row, column, channel), that has a hole."""
    observed_values = stack[observed] if observed.any() else np.zeros(1)
    if not np.isfinite(observed_values).all():
        raise ValueError(f"{path} has NaN or infinite pixels outside the hole")
    black, white = get_intensity_range(image, observed_values)
    windows = []
    for block in list_blocks(image.split_depth()):
        plane_observed = observed[block][..., 0]
        if not plane_observed.all():
            box = _window(plane_observed, size)
            windows.append(_Window(stack[block][..., 0][box], plane_observed[box], black, white))
    return windows


def _read_observed_pixels(
    options: argparse.Namespace, stored_images: list[ImageData], images: list[ImageData]
) -> tuple[list[ImageData], list[ImageData]]:
    """Return Booleans with the axes of each of `images`, and the images with erased holes opaque."""
    if not options.mask:
        shapes = [image.get_lengths(image.find_axes("YX")) for image in images]
        drawings = [ImageData(_create_hole_mask(options.hole, shape), "YX") for shape in shapes]
    elif Path(options.mask).suffix.lower() == ".npy":
        observed = read_npy(options.mask) != 0
        drawings = [ImageData(observed, "Q" * observed.ndim)] * len(images)
    else:
        drawings = pair_with_images(read_images(options.mask), images, options.mask)
    masks = []
    opaque_images = []
    for drawing, stored_image, image in zip(drawings, stored_images, images, strict=True):
        is_erased = is_copy_with_holes(drawing, stored_image)
        masks.append(align_mask(drawing, image, options.mask, is_erased))
        opaque_images.append(make_holes_opaque(image, masks[-1].array) if is_erased else image)
    return masks, opaque_images


def _rounded(values: np.ndarray, nade: Any) -> np.ndarray:
    """To the nearest of more than two labels. What lies far outside them stays, and will be refused."""
    known = nade.known
    if not (known.shared and known.numeric and known.most > 2 and values.dtype.kind in "iuf"):
        return values
    rounded, gap = nearest(values, known.sets[0]), np.diff(np.sort(known.sets[0])).max()
    return np.where(np.abs(values.astype(float) - rounded) <= gap, rounded, values)


def _create_hole_mask(side: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return True except in a centered box."""
    if side > min(shape):
        raise ValueError(f"a hole of side {side} does not fit shape {shape}")
    observed = np.ones(shape, bool)
    observed[tuple(slice((length - side) // 2, (length + side) // 2) for length in shape)] = False
    return observed


def _check_has_hole(masks: list[np.ndarray], mask_path: str) -> None:
    if all(observed.all() for observed in masks):
        raise ValueError(f"{mask_path} hides nothing; light or True means known")


def _window(observed: np.ndarray, size: tuple[int, ...]) -> tuple[slice, ...]:
    """The part of a picture that the net sees: of its own size, and centred on the hole."""
    shape = observed.shape
    places = np.argwhere(~observed)
    first, last = places.min(axis=0), places.max(axis=0) + 1
    if (last - first > size).any() or np.less(shape, size).any():
        raise ValueError(
            f"the net sees {size} pixels; the picture must be no smaller, and the hole must fit within that"
        )
    starts = ((first + last - size) // 2).clip(0, np.subtract(shape, size))
    return tuple(map(slice, starts, starts + size, strict=True))


def _net(options: argparse.Namespace) -> Any:
    if not isinstance(nade := load(options.net), OrderlessNADE):
        raise TypeError(f"{options.net} holds a {type(nade).__name__}, not a NADE")
    return nade


def _grey_labels(nade: Any) -> list[float]:
    """The lowest is black, and the highest white."""
    if len(nade.domain.shape) != 2 or not (nade.known.shared and nade.known.numeric and nade.known.most > 1):
        raise ValueError("pictures need a net on a grid of two axes, with numbers for labels; use .npy files")
    return sorted(map(float, nade.known.sets[0]))


def _completed(
    options: argparse.Namespace, nade: Any, states: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    settings = {name: getattr(options, name) for name in ("strategy", "temperature", "threads", "progress")}
    result = complete(nade, states, observed, seed=(seed := chosen_seed(options)), **settings)
    print(f"Drawn by {options.strategy} at T = {options.temperature:g}, seed {seed}")
    return result


def _output(options: argparse.Namespace, default: str, is_picture: bool, *inputs: str) -> Path:
    given = Path(options.output or "").suffix.lower()
    suffix = given if given in (".png", ".npy") else ".png" if is_picture else ".npy"
    return spare_inputs(output_paths(options.output, default, [suffix]), [options.net, *inputs])[0]


def _write(array: np.ndarray, path: Path) -> None:
    """A picture is floats from 0 to 1."""
    write_array((255 * array).round().astype(np.uint8) if path.suffix == ".png" else array, path)
    print("Wrote", path)
