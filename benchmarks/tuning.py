"""The searches behind the defaults of `loglinear.vision`. Each starts from those, and prints any better."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from loglinear.vision import denoiser, matching, posterior, smoothness
from loglinear.vision.pixels import as_picture

from .denoising import SIGMAS, noisy, psnr, set12
from .needs import require
from .stereo import Pair, pairs


def search(title: str, best: Any, names: str, score: Callable[[Any], float], least_gain: float) -> None:
    """Scale each setting up or down in turn, for as long as that raises the score."""
    first = highest = score(best)
    for name in names.split():
        for factor in 1.25, 0.8:
            trial, start = best, best
            while (
                found := score(trial := replace(trial, **{name: round(getattr(trial, name) * factor, 2)}))
            ) > highest + least_gain:
                best, highest = trial, found
            if best is not start:
                break
    print(f"{title}: {first:.2f} to {highest:.2f} with {best}", flush=True)


def denoised(images: list[np.ndarray], prior: str, is_sampled: bool, tuning: smoothness.Tuning) -> float:
    """The mean PSNR, with the images taking the sigmas in turn."""
    scores = []
    for seed, clean in enumerate(images):
        picture = as_picture("image", noisy(clean, SIGMAS[seed % 3], seed), "auto")
        job = denoiser.Denoiser(picture, None, "gaussian", prior, 1.0, tuning)
        solve = partial(posterior.moments, job, 60, 0) if is_sampled else job.most_probable
        scores.append(
            psnr(picture.like(job.by_tiles(solve, 1 + is_sampled, None, False)[: picture.colours]), clean)
        )
    return float(np.mean(scores))


def matched(both: list[Pair], tuning: matching.Tuning) -> float:
    """Minus the product of the error rates."""
    found = (
        matching.match(
            *matching.checked_pair(each.left, each.right, each.disparities, "auto"), 1.0, tuning, None, False
        )[0]
        for each in both
    )
    return -float(np.prod(list(map(Pair.errors, both, found, strict=True))))


def run(options: argparse.Namespace) -> None:
    require("skimage", data=options)
    from skimage import data

    grey = [image[48:208, 48:208] for image in set12(options.data)[:6]]
    colour = [
        data.coffee()[100:260, 200:360],
        data.immunohistochemistry()[:160, :160],
        data.astronaut()[300:460, :160],
    ]
    default, tuning = "truncated-linear", smoothness.TUNING
    search(
        "denoise",
        tuning,
        "strength cap blur patch width balance",
        partial(denoised, grey, default, False),
        0.01,
    )
    search("colour", tuning, "chroma", partial(denoised, colour, default, False), 0.01)
    for prior in "linear", "quadratic":  # The ratio to the default's strength goes into PRIORS.
        search(prior, tuning, "strength", partial(denoised, grey, prior, False), 0.01)
    search(
        "posterior",
        smoothness.POSTERIOR_TUNING,
        "strength cap width",
        partial(denoised, grey, default, True),
        0.01,
    )
    search(
        "stereo",
        matching.TUNING,
        "weight bits colour cap contrast floor",
        partial(matched, pairs(options.data)),
        0.15,
    )
