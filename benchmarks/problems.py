"""Image problems for the solvers, as plain arrays that any library can be given."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import loglinear as ll
from loglinear.features import Distance, quadratic, truncated_linear


class Problem(NamedTuple):
    costs: np.ndarray  # (row, column, label), whole numbers
    distance: Distance
    weight: int

    def model(self) -> ll.Model:
        return ll.metric_mrf(ll.Grid(self.costs.shape[:-1]), self.costs, self.distance, self.weight)


def picture(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path)).astype(np.int32)


def matching_costs(left: np.ndarray, right: np.ndarray, disparities: int) -> np.ndarray:
    """The sum over channels of `|left(x) - right(x - d)|`, and 765 outside the image."""
    costs, width = np.full((*left.shape[:2], disparities), 765, np.int32), left.shape[1]
    for shift in range(disparities):
        costs[:, shift:, shift] = np.abs(left[:, shift:] - right[:, : width - shift]).sum(axis=2)
    return costs


def tsukuba(data: Path) -> Problem:
    left, right = (picture(data / f"middlebury/tsukuba-im{side}.png") for side in "LR")
    return Problem(matching_costs(left, right, 16), truncated_linear(2), 20)


def motorcycle() -> Problem:
    from skimage.data import stereo_motorcycle

    left, right, _ = stereo_motorcycle()
    costs = matching_costs(left.astype(np.int32), right.astype(np.int32), 64)
    return Problem(np.minimum(costs, 60), truncated_linear(4), 15)


def noisy_photograph(data: Path) -> Problem:
    clean = picture(data / "set12/01.png")
    noisy = np.random.default_rng(0).normal(clean, 20).round().clip(0, 255).astype(np.int32)
    return Problem((noisy[..., None] - np.arange(256, dtype=np.int32)) ** 2, truncated_linear(60), 25)


def house(data: Path) -> Problem:
    noisy, mask = (picture(data / f"middlebury/house-{name}.png") for name in ("input", "mask"))
    costs = (noisy[..., None] - np.arange(256, dtype=np.int32)) ** 2 * (mask[..., None] > 0)
    return Problem(costs, quadratic, 5)


def noisy_blobs(shape: tuple[int, ...], noise: float = 0.6, seed: int = 0) -> np.ndarray:
    """The costs of two labels, shape (*shape, 2), for smooth shapes seen through Gaussian noise."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)
    seen = rng.normal(gaussian_filter(rng.normal(size=shape), shape[0] / 25) > 0, noise)
    return np.stack([seen**2, (seen - 1) ** 2], axis=-1)
