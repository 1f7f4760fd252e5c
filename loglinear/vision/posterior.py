"""The mean of the denoiser's posterior, and how sure it is of each pixel."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..domains.grid import Box
from ..runtime.checks import whole_number
from ..runtime.seeds import Seed, generator
from ..sampling import sample
from .denoiser import Denoiser
from .pixels import as_picture
from .smoothness import POSTERIOR_TUNING

_LEVELS_PER_SIGMA = 4
_BURN_IN = 15
_DRAWS_AT_ONCE = 50


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Float arrays of the image's shape, in its units. Both are Monte Carlo estimates."""

    mean: np.ndarray
    std: np.ndarray

    def __repr__(self) -> str:
        return f"Posterior(shape {self.mean.shape}, sampled, typical std {np.median(self.std):.3g})"


def denoise_posterior(
    image: Any,
    sigma: float | None = None,
    *,
    noise: str = "auto",
    prior: str = "truncated-linear",
    strength: float = 1.0,
    sweeps: int = 100,
    channel_axis: Any = "auto",
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Posterior:
    """As `denoise`, but the average of `sweeps` Gibbs draws, with their standard deviation at each pixel.

    >>> noisy = np.random.default_rng(0).normal(100, 20, (32, 32))
    >>> posterior = denoise_posterior(noisy, 20, seed=0)
    >>> bool(posterior.mean.std() < 10 and posterior.std.max() < 20)
    True
    """
    picture = as_picture("image", image, channel_axis)
    job = Denoiser(picture, sigma, noise, prior, strength, POSTERIOR_TUNING)
    solve = partial(moments, job, whole_number("sweeps", sweeps, 2), int(generator(seed).integers(2**63)))
    means, variances = np.split(job.by_tiles(solve, 2, threads, progress), 2)
    alpha = picture.given[picture.colours :].astype(means.dtype)
    planes = np.concatenate([means, alpha]), np.concatenate([np.sqrt(variances), 0 * alpha])
    return Posterior(*(np.ascontiguousarray(picture.arranged(each)) for each in planes))


def moments(job: Denoiser, sweeps: int, seed: int, box: Box) -> np.ndarray:
    """The means of a tile's channels, then their variances."""
    means, variances = [], []
    for channel, piece in enumerate(job.pieces(box, _LEVELS_PER_SIGMA)):
        rng = np.random.default_rng([seed, channel, *(axis.start for axis in box)])
        chain = sample(
            piece.model, 1, init=piece.start, burn_in=_BURN_IN, seed=rng, threads=1, progress=False
        )
        centre, sums, squares = chain.last[0].astype(np.float64), 0.0, 0.0
        for done in range(0, sweeps, _DRAWS_AT_ONCE):
            chain = sample(
                piece.model, min(_DRAWS_AT_ONCE, sweeps - done), init=chain, threads=1, progress=False
            )
            offsets = chain.states[0] - centre
            sums = sums + offsets.sum(axis=0)
            squares = squares + np.einsum("i...,i...->...", offsets, offsets)
        means.append(piece.result(centre + sums / sweeps))
        variances.append(np.maximum(squares / sweeps - np.square(sums / sweeps), 0))
    return np.concatenate([np.tensordot(job.mixing.T, means, 1), np.tensordot(job.mixing.T**2, variances, 1)])
