"""`denoise`, told nothing, against scikit-image's total variation and non-local means, which are told sigma.

Total variation gets its best weight for each image. Noisy images are rounded and clipped to bytes.
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np

import loglinear as ll

from .harness import one_core, seconds
from .needs import require
from .problems import picture
from .report import header, row

SIGMAS = 15, 25, 50


def psnr(found: np.ndarray, clean: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((found - clean.astype(float)) ** 2)))


def noisy(clean: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(clean, sigma).round().clip(0, 255).astype(np.uint8)


def set12(data: Path) -> list[np.ndarray]:
    return [picture(path) for path in sorted((data / "set12").glob("*.png"))]


def non_local_means(image: np.ndarray, sigma: float, **options: int) -> np.ndarray:
    from skimage.restoration import denoise_nl_means

    axis = -1 if image.ndim == 3 else None
    return denoise_nl_means(image.astype(float), h=0.6 * sigma, sigma=sigma, channel_axis=axis, **options)


def scores(clean: np.ndarray, sigma: float, seed: int) -> list[float]:
    from skimage.restoration import denoise_tv_chambolle

    image, axis = noisy(clean, sigma, seed), -1 if clean.ndim == 3 else None
    smoothed = (
        denoise_tv_chambolle(image.astype(float), sigma * w, channel_axis=axis)
        for w in np.arange(0.4, 1.5, 0.1)
    )
    posterior = ll.vision.denoise_posterior(image, seed=0, progress=False)
    return [
        psnr(ll.vision.denoise(image, progress=False), clean),
        psnr(posterior.mean, clean),
        max(psnr(each, clean) for each in smoothed),
        max(psnr(non_local_means(image, sigma, patch_size=size, patch_distance=6), clean) for size in (5, 7)),
        100 * np.mean(np.abs(posterior.mean - clean) < 2 * posterior.std),
    ]


def run(options: argparse.Namespace) -> None:
    require("skimage", data=options)
    from skimage import data

    colour = data.astronaut()
    sets = {
        "Set12": set12(options.data),
        "other grey": [data.coins(), data.moon(), data.brick(), data.text(), data.page()],
        "colour": [data.chelsea(), data.rocket()[::2, ::2], colour[:256, 100:356]],
    }
    header(
        "images",
        "sigma",
        "`denoise`",
        "posterior mean",
        "total variation",
        "non-local means",
        "% within 2 std",
    )
    for name, images in sets.items():
        for sigma in SIGMAS:
            means = np.mean([scores(clean, sigma, seed) for seed, clean in enumerate(images)], axis=0)
            row(name, sigma, *(f"{mean:.2f}" for mean in means[:4]), f"{means[4]:.0f}")
    header("work", "seconds", "note")
    grey = noisy(sets["Set12"][-1], 25)
    with one_core():
        ours = seconds(partial(ll.vision.denoise, grey, threads=1))
        theirs = seconds(partial(non_local_means, grey, 25))
    row(
        "512² grey, one thread",
        ours,
        f"{ours / theirs:.2f} times non-local means with its default sizes, {theirs:.2f} s",
    )
    row("512² grey, all cores", seconds(partial(ll.vision.denoise, grey)), "")
    for tiles in (2, 2), (6, 8):
        image = np.tile(noisy(colour, 25), (*tiles, 1))
        start = time.perf_counter()
        ll.vision.denoise(image, progress=False)
        taken, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(
            f"{image.size / 3e6:.1f} megapixels of colour, all cores",
            taken,
            f"peak of the process so far {peak:.2f} GB",
        )
