"""Convergence diagnostics. Each takes draws of shape (..., chain, draw), or (draw,) for one chain."""

from typing import Any

import numpy as np

from ..runtime.checks import real_array
from .errors import Estimate, summed_covariance, variance_of_sum


def autocorrelation(draws: Any) -> np.ndarray:
    """The normalised autocorrelation at lags 0, 1, 2, ..., averaged over chains: shape (..., draw)."""
    covariances = summed_covariance(_residuals(draws))
    variance = covariances[..., :1]
    return np.where(
        variance > 0, covariances / np.where(variance > 0, variance, 1), np.arange(covariances.shape[-1]) == 0
    )


def autocorrelation_time(draws: Any) -> Any:
    """The integrated time `1 + 2 Σ ρ(t)`, in draws: how many draws are worth one independent draw.

    It is 1 for independent draws and for a constant series. Many physics texts call half of this τ.
    Chains that sit apart count as correlated for their whole length. See Geyer (1992).

    >>> round(autocorrelation_time(np.random.default_rng(0).normal(size=5000).repeat(10)))
    10
    """
    residuals = _residuals(draws)
    squares = (residuals**2).sum(axis=(-1, -2))
    variance = variance_of_sum(residuals, widen=False)[0]
    return np.divide(variance, squares, out=np.ones_like(squares), where=squares > 0)[()]


def effective_sample_size(draws: Any) -> Any:
    """How many independent draws all the chains together are worth."""
    return np.maximum(np.prod(np.shape(draws)[-2:]) / autocorrelation_time(draws), 1.0)


def split_rhat(draws: Any) -> Any:
    """The spread of all draws over that within half a chain. Above about 1.05, the chains have not mixed.

    It is 1 for a constant series, and infinite for chains frozen at different values or of fewer than
    four draws. Gelman et al., "Bayesian Data Analysis", third edition (2013), section 11.4.
    """
    residuals = _residuals(draws)
    half = residuals.shape[-1] // 2
    if half < 2:
        return np.full(residuals.shape[:-2], np.inf)[()]
    halves = np.concatenate([residuals[..., :half], residuals[..., -half:]], axis=-2)
    within = halves.var(axis=-1, ddof=1).mean(axis=-1)
    between = halves.mean(axis=-1).var(axis=-1, ddof=1)
    moving = within > 1e-20 * between
    ratio = np.divide(between, within, out=np.where(between > 0, np.inf, 1 / half), where=moving)
    return np.sqrt((half - 1) / half + ratio)[()]


def estimate(draws: Any, name: str = "") -> Estimate:
    """The mean of correlated draws, with its standard error."""
    residuals = _residuals(draws)
    count = residuals.shape[-1] * residuals.shape[-2]
    error = np.sqrt(variance_of_sum(residuals)[0]) / count + (np.inf if count < 4 else 0)
    return Estimate(np.atleast_2d(draws).mean(axis=(-1, -2)), error, name)


def _residuals(draws: Any) -> np.ndarray:
    array = np.atleast_2d(real_array("draws", draws))
    if not array.size:
        raise ValueError(
            f"draws must have shape (..., chain, draw) with at least one draw, got {array.shape}"
        )
    residuals = array - array.mean(axis=(-1, -2), keepdims=True)
    # What is left of a constant series is rounding, not a fluctuation.
    return residuals * (np.ptp(array, axis=(-1, -2), keepdims=True) > 1e-12 * np.abs(array[..., :1, :1]))
