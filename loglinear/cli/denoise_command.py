"""`loglinear denoise` and `loglinear inpaint`."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.cbook import get_sample_data

from .options import add_command, count, output_paths, save_figure
from .pictures import (
    BlockIndex,
    ExecutionOptions,
    add_picture_options,
    check_finite,
    choose_output_paths,
    convert_for_output,
    list_blocks,
    map_blocks,
    pair_with_images,
    report,
)
lazy from ..io.image_data import ImageData
lazy from ..io.images import read_image, read_images, write_array, write_images
lazy from ..plot.pictures import side_by_side
lazy from ..vision import denoise, denoise_posterior, inpaint
lazy from .mask_images import align_mask, is_copy_with_holes, make_holes_opaque

_DENOISE_EXAMPLES = """\
  loglinear denoise                         a demonstration, with a before-and-after figure
  loglinear denoise photo.jpg               writes photo-denoised.png
  loglinear denoise scan.tif --sigma 900 --posterior -o clean.tif
"""
_INPAINT_EXAMPLES = """\
  loglinear inpaint photo.png known.png     white in known.png marks the pixels to keep
  loglinear inpaint photo.png scratches.png --missing
"""
_OUTPUT = "a file or folder (default: a new name in this folder)"
_DEMO_SIGMA = 25


def add_to(commands: Any) -> None:
    parser = add_command(commands, "denoise", "Remove noise from a picture or a volume.", _DENOISE_EXAMPLES)
    parser.add_argument("image", nargs="?", help="a picture, a TIFF stack or an .npy array")
    parser.add_argument(
        "--sigma", type=float, help="of the noise, in the picture's units (default: estimated)"
    )
    parser.add_argument("--noise", choices=("auto", "gaussian", "salt-and-pepper"), default="auto")
    parser.add_argument(
        "--prior", choices=("truncated-linear", "linear", "quadratic", "potts"), default="truncated-linear"
    )
    parser.add_argument(
        "--posterior", action="store_true", help="write the posterior mean, and its std as NAME-std.npy"
    )
    parser.add_argument(
        "--seed", type=partial(count, least=0), default=0, help="for --posterior and the demonstration"
    )
    add_picture_options(parser, _OUTPUT)
    parser.set_defaults(run=lambda options: _denoise(options) if options.image else _demonstrate(options))

    parser = add_command(commands, "inpaint", "Fill in the missing pixels of a picture.", _INPAINT_EXAMPLES)
    parser.add_argument("image", help="a picture, a TIFF stack or an .npy array")
    parser.add_argument("mask", help="a picture of the same size: light where pixels are known")
    parser.add_argument("--missing", action="store_true", help="the mask is light where pixels are missing")
    add_picture_options(parser, _OUTPUT, strength=False)
    parser.set_defaults(run=_inpaint)


def _denoise(options: argparse.Namespace) -> None:
    images = read_images(options.image)
    for image in images:
        check_finite(image, options.image)
    std_suffixes = [f"-std-{number}.npy" for number in range(1, len(images) + 1)]
    std_suffixes = ["-std.npy"] if len(images) == 1 else std_suffixes
    paths = choose_output_paths(
        options.output,
        images,
        [options.image],
        f"{Path(options.image).stem}-denoised",
        std_suffixes if options.posterior else [],
    )
    results = [_denoise_image(image, options) for image in convert_for_output(images, paths[0])]
    write_images([denoised for denoised, _ in results], paths[0])
    for (_, std), path in zip(results, paths[1:], strict=False):
        write_array(std, path)
    report(paths)


def _denoise_image(image: ImageData, options: argparse.Namespace) -> tuple[ImageData, np.ndarray]:
    """Return the denoised image and, with `--posterior`, its standard deviation without alpha."""
    stack = image.to_stack()
    settings = {name: getattr(options, name) for name in ("sigma", "noise", "prior", "strength")}

    def denoise_block(block: BlockIndex, execution: ExecutionOptions) -> tuple[np.ndarray, np.ndarray | None]:
        if not options.posterior:
            return denoise(stack[block], channel_axis=-1, **settings, **execution), None
        posterior = denoise_posterior(
            stack[block], channel_axis=-1, seed=options.seed, **settings, **execution
        )
        return posterior.mean if stack.dtype.kind == "f" else posterior.mean.round(), posterior.std

    denoised = stack.copy()
    std_stack = np.zeros(stack.shape if options.posterior else 0, np.result_type(stack.dtype, np.float32))
    blocks = list_blocks(image)
    for block, (pixels, std) in zip(blocks, map_blocks(denoise_block, blocks, image, options), strict=True):
        denoised[block] = pixels
        if std is not None:
            std_stack[block] = std
    if options.posterior:
        std_image = image.with_stack(std_stack)
        std_stack = std_image.array if image.is_npy else std_image.drop_alpha().array
    return image.with_stack(denoised), std_stack


def _demonstrate(options: argparse.Namespace) -> None:
    (path,) = output_paths(options.output, "denoise", [".png"])
    clean = read_image(str(get_sample_data("grace_hopper.jpg", asfileobj=False))).array
    rng, sigma = np.random.default_rng(options.seed), abs(options.sigma or _DEMO_SIGMA)
    noisy = rng.normal(clean, sigma).round().clip(0, 255).astype(np.uint8)
    if options.noise == "salt-and-pepper":
        noisy = np.where(
            rng.random(clean.shape) < 0.2, 255 * rng.integers(2, size=clean.shape, dtype=np.uint8), clean
        )
    denoised = _denoise_image(ImageData.from_npy(noisy), options)[0].array
    pictures = {
        f"{name}: PSNR {_psnr(picture, clean):.1f} dB": picture
        for name, picture in (("noisy", noisy), ("denoised", denoised))
    }
    save_figure(lambda: side_by_side(pictures), path)
    print(*pictures, sep="; ")
    report([path])


def _psnr(picture: np.ndarray, clean: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((picture - clean.astype(float)) ** 2)))


def _inpaint(options: argparse.Namespace) -> None:
    images = read_images(options.image)
    masks = pair_with_images(read_images(options.mask), images, options.mask)
    if images[0].is_npy and masks[0].is_npy and images[0].array.shape == masks[0].array.shape:
        # As in `inpaint`, a mask of the image's whole shape means that no axis is color.
        images = [ImageData.from_npy(images[0].array, infer_color=images[0].array.ndim > len("ZYX"))]
    [path] = choose_output_paths(
        options.output, images, [options.image, options.mask], f"{Path(options.image).stem}-inpainted"
    )
    has_erased_holes = list(map(is_copy_with_holes, masks, images, strict=True))
    images = convert_for_output(images, path)
    masks = [
        align_mask(mask, image, options.mask, is_erased)
        for mask, image, is_erased in zip(masks, images, has_erased_holes, strict=True)
    ]
    known_stacks = [mask.to_stack() != options.missing for mask in masks]
    _check_known_pixels(images, known_stacks, options)
    results = []
    for image, known, is_erased in zip(images, known_stacks, has_erased_holes, strict=True):
        filled = _inpaint_image(image, known, options)
        results.append(make_holes_opaque(filled, image.with_stack(known).array) if is_erased else filled)
    write_images(results, path)
    known_fraction = sum(known.sum() for known in known_stacks) / sum(known.size for known in known_stacks)
    print(f"Filled in {1 - known_fraction:.1%} of the pixels")
    report([path])


def _check_known_pixels(
    images: list[ImageData], known_stacks: list[np.ndarray], options: argparse.Namespace
) -> None:
    hint = f"light means {'missing' if options.missing else 'known'}"
    if all(known.all() for known in known_stacks):
        raise ValueError(f"{options.mask} marks no pixel as missing; {hint}")
    for image, known in zip(images, known_stacks, strict=True):
        for frame, _, group in list_blocks(image):
            if not known[frame, ..., group].all(axis=-1).any():
                location = f" in frame {frame}, channel {group.start}" if known.any() else ""
                raise ValueError(f"{options.mask} marks no pixel as known{location}; {hint}")


def _inpaint_image(image: ImageData, known: np.ndarray, options: argparse.Namespace) -> ImageData:
    stack = image.to_stack()

    def inpaint_block(block: BlockIndex, execution: ExecutionOptions) -> np.ndarray:
        return inpaint(stack[block], known[block].all(axis=-1), channel_axis=-1, **execution)

    filled = stack.copy()
    blocks = [block for block in list_blocks(image) if not known[block].all()]
    for block, pixels in zip(blocks, map_blocks(inpaint_block, blocks, image, options), strict=True):
        filled[block] = pixels
    return image.with_stack(filled)
