"""Scales for edges, from how alike the pixels at their ends look."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter

from ..domains import Grid
from ..domains.grid import Box


def dense_grid(shape: tuple[int, ...]) -> Grid:
    """Eight neighbours in a plane, and eighteen in a volume."""
    steps = itertools.product(*((0, 1, -1)[: 1 + 2 * (length > 1)] for length in shape))
    return Grid(shape, offsets=[v for v in steps if v > (0,) * len(shape) and np.count_nonzero(v) <= 2])


def ends(grid: Grid) -> Iterator[tuple[Box, Box, float]]:
    """For each offset, the boxes of its first and second sites, and its length."""
    for offset in grid.offsets:
        here = grid.span(offset)
        there = tuple(
            slice(axis.start + step, axis.stop + step) for axis, step in zip(here, offset, strict=True)
        )
        yield here, there, float(np.linalg.norm(offset))


def differences(grid: Grid, guide: np.ndarray, patch: float = 0) -> list[np.ndarray]:
    """By offset: squared differences in `guide` (channel, *shape), averaged over channels and patches."""
    squares = [np.square(guide[:, *here] - guide[:, *there]).mean(axis=0) for here, there, _ in ends(grid)]
    return [gaussian_filter(each, patch, truncate=2.5) for each in squares] if patch else squares


def balanced(grid: Grid, likeness: list[np.ndarray], power: float) -> list[np.ndarray]:
    """Share each pixel's smoothing among its edges. A pixel on a contour is then smoothed along it."""
    sums = np.zeros(grid.shape, np.float32)
    for (here, there, _), each in zip(ends(grid), likeness, strict=True):
        sums[here] += each
        sums[there] += each
    shares = np.maximum(sums, 1e-12) ** np.float32(-power / 2)
    return [
        each * shares[here] * shares[there]
        for (here, there, _), each in zip(ends(grid), likeness, strict=True)
    ]


def by_length(grid: Grid, likeness: list[np.ndarray]) -> list[np.ndarray]:
    """Weigh down the longer edges, so that a pixel's scales sum to 1 where everything is alike."""
    shares = np.array([1 / length for *_, length in ends(grid)], np.float32)
    return [each * share for each, share in zip(likeness, shares / (2 * shares.sum()), strict=True)]


def per_edge(parts: list[np.ndarray]) -> np.ndarray:
    """In the order of `grid.edges`."""
    return np.concatenate([np.empty(0, np.float32), *(part.ravel() for part in parts)])
