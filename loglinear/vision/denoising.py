"""Denoising as the most probable state of a random field.

See Geman and Geman, "Stochastic relaxation, Gibbs distributions, and the Bayesian restoration of images"
(1984), and for edges that are scaled by patches, Buades, Coll and Morel, "A non-local algorithm for image
denoising" (2005).
"""

from typing import Any

import numpy as np

from ..model import Model
from .denoiser import Denoiser
from .pixels import as_picture


def denoise(
    image: Any,
    sigma: float | None = None,
    *,
    noise: str = "auto",
    prior: str = "truncated-linear",
    strength: float = 1.0,
    channel_axis: Any = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Remove noise from a grey, colour or two-level image, or a volume. The result has its shape and dtype.

    Args:
        image: An array of any real dtype.
        sigma: The standard deviation of the Gaussian noise, in the image's units; by default estimated.
        noise: "gaussian"; "salt-and-pepper", which replaces pixels by an end of the range; or "auto".
        prior: The distance between neighbours: "truncated-linear", "linear", "quadratic" or "potts".
        strength: Multiplies the weight of the prior.
        channel_axis: The axis of colour, or None. By default a last axis of 3 or 4; a fourth is alpha.
        threads, progress: As for `sample`.

    >>> clean = np.repeat([[50.0] * 32 + [200.0] * 32], 64, axis=0)
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> float(np.abs(denoise(noisy) - clean).mean()) < 3
    True
    """
    picture = as_picture("image", image, channel_axis)
    job = Denoiser(picture, sigma, noise, prior, strength)
    return picture.like(job.by_tiles(job.most_probable, 1, threads, progress))


def denoise_model(
    image: Any,
    sigma: float | None = None,
    *,
    noise: str = "auto",
    prior: str = "truncated-linear",
    strength: float = 1.0,
    channel_axis: Any = "auto",
) -> Model:
    """The model that `denoise` minimizes, for one channel. Its features are "data" and "smoothness".

    Its labels are intensities: 0 to 255 for bytes, and otherwise even levels across the image's range.
    """
    picture = as_picture("image", image, channel_axis)
    picture.require_one_channel("denoise_model")
    job = Denoiser(picture, sigma, noise, prior, strength)
    return job.pieces(tuple(map(slice, picture.shape)))[0].model
