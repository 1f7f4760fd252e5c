"""A denoiser's features: a data term, and a prior whose edges are scaled by a first look at the image."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from ..domains import Grid
from ..features import Feature, distance_to, linear, quadratic, step, truncated_linear
from ..model import Model
from .likeness import balanced, by_length, dense_grid, differences, per_edge


@dataclass(frozen=True)
class Tuning:
    """Lengths are in pixels and intensities in sigmas. `benchmarks/tuning.py` is the search for them."""

    blur: float = 0.85  # Of the first look
    patch: float = 1.5  # Over which differences are averaged
    width: float = 0.3  # The difference at which likeness falls to a quarter
    balance: float = 0.85  # 1 would smooth every pixel equally, and 0 would leave edges as they are
    strength: float = 3.6
    cap: float = 8.0
    chroma: float = 2.0  # How much more smoothing colour takes than brightness


TUNING = Tuning()
POSTERIOR_TUNING = Tuning(strength=6.0)
# Each prior, with its power of a difference in sigmas and its strength next to the default's.
# Potts is for drawings, and is stronger than would suit a photograph.
PRIORS = {"truncated-linear": (1, 1.0), "linear": (1, 1.0), "quadratic": (2, 0.7), "potts": (0, 1.0)}


@dataclass(frozen=True)
class Evidence:
    """What is known of some pixels. Arrays are (channel, *shape)."""

    targets: np.ndarray
    trusted: np.ndarray | None  # False where a pixel says nothing
    sigmas: np.ndarray
    first_look: np.ndarray
    grid: Grid
    scale: np.ndarray  # Per edge


def weigh_evidence(
    targets: np.ndarray, trusted: np.ndarray | None, sigmas: np.ndarray, tuning: Tuning
) -> Evidence:
    """Pixels that are not trusted must hold a guess."""
    grid = dense_grid(targets.shape[1:])
    # More axes or channels average more noise away, and so need less blur.
    blur = tuning.blur * (1.5, 1.0, 0.7)[min(max(sum(length > 1 for length in grid.shape), 1), 3) - 1]
    first_look = gaussian_filter(targets, (0, *[blur] * grid.ndim), truncate=3)
    centred = first_look - first_look.reshape(len(targets), -1)[:, :1].reshape(-1, *[1] * grid.ndim)
    guide = (
        (centred / (tuning.width * sigmas.reshape(-1, *[1] * grid.ndim))).clip(-1e4, 1e4).astype(np.float32)
    )
    likeness = [1 / np.square(1 + each) for each in differences(grid, guide, tuning.patch)]
    scale = per_edge(balanced(grid, by_length(grid, likeness), tuning.balance))
    return Evidence(targets, trusted, sigmas, first_look, grid, scale)


def smoothing_model(
    evidence: Evidence, channel: int, labels: np.ndarray, prior: str, strength: float, cap: float
) -> Model:
    """`E = sum (x - y)² / 2σ² + sum weight * scale * distance(x, x')`."""
    grid, sigma, (power, relative) = evidence.grid, float(evidence.sigmas[channel]), PRIORS[prior]
    distance = {
        "truncated-linear": truncated_linear(cap * sigma),
        "linear": linear,
        "quadratic": quadratic,
        "potts": step,
    }[prior]
    trusted = None if evidence.trusted is None else evidence.trusted[channel]
    data = Feature(
        grid.sites, distance_to(evidence.targets[channel], quadratic), 0.5 / sigma**2, trusted, "data"
    )
    smoothness = Feature(
        grid.edges, distance, strength * relative / sigma**power, evidence.scale, "smoothness"
    )
    return Model(grid, labels.tolist(), [data, smoothness])
