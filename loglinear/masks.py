"""Random masks. Each function gives `observed`, booleans of shape (count, *shape); True means known."""

from typing import Any

import numpy as np

from .domains import Domain, Grid, as_sites
from .runtime.checks import brief, number_in, whole_number
from .runtime.memory import require_memory
from .runtime.seeds import Seed, generator

__all__ = ["bernoulli", "contiguous", "orderless", "rectangle"]


def bernoulli(grid: Any, count: int, *, p_observed: float | None = None, seed: Seed = None) -> np.ndarray:
    """Observe each site independently, with a chance that is by default drawn from U(0, 1) for each mask.

    >>> bernoulli(Grid((28, 28)), 5, p_observed=0.9, seed=0).shape
    (5, 28, 28)
    """
    (domain, count), rng = _checked(grid, count), generator(seed)
    chances = _chances(p_observed, count, len(domain.shape), rng)
    return rng.random((count, *domain.shape)) < chances


def orderless(grid: Any, count: int, *, seed: Seed = None) -> np.ndarray:
    """Hide from 1 to all of the sites: first the number uniformly, then the sites.

    See Uria, Murray and Larochelle, "A deep and tractable density estimator" (2014).

    >>> orderless(Grid(1), 2).tolist()
    [[False], [False]]
    """
    (domain, count), rng = _checked(grid, count), generator(seed)
    in_order = np.arange(domain.size) < rng.integers(domain.size, size=(count, 1))
    return rng.permuted(in_order, axis=1).reshape(count, *domain.shape)


def rectangle(grid: Any, count: int, *, size: Any = None, seed: Seed = None) -> np.ndarray:
    """Hide one box, anywhere that it fits; it wraps round a periodic axis.

    `size` is one length or one per axis; by default half of each of the grid's.

    >>> int((~rectangle(Grid((64, 64)), 1, seed=0)).sum())
    1024
    """
    grid = _require_grid(grid)
    count, rng = _checked(grid, count)[1], generator(seed)
    sides = [(length + 1) // 2 for length in grid.shape] if size is None else _lengths("size", size, grid)
    if any(np.greater(sides, grid.shape)):
        raise ValueError(f"a box of size {tuple(sides)} does not fit a grid of shape {grid.shape}")
    observed = np.zeros((count, *grid.shape), bool)
    for place, side, length, wraps in zip(
        np.indices(grid.shape, sparse=True), sides, grid.shape, grid.periodic, strict=True
    ):
        starts = rng.integers(length if wraps else length - side + 1, size=(count, *[1] * grid.ndim))
        observed |= (place - starts) % length >= side
    return observed


def contiguous(
    grid: Any, count: int, window: Any = 3, *, p_observed: float | None = None, seed: Seed = None
) -> np.ndarray:
    """Hide whole windows, so that every hidden site lies in one, and each site is observed with chance `p`.

    For a window of `a` sites, each placing of it is spared with chance `p ** (1 / a)`, and a site is observed
    if all `a` that cover it are. Windows may hang over an open border, so that sites there are no different.

    Args:
        window: One length or one per axis, for a box; or a boolean array, for any shape.
        p_observed: `p`. By default it is drawn from U(0, 1) for each mask.

    >>> cross = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
    >>> round(float(contiguous(Grid((28, 28)), 1000, cross, p_observed=0.7, seed=0).mean()), 2)
    0.7
    """
    grid = _require_grid(grid)
    count, rng = _checked(grid, count)[1], generator(seed)
    offsets = _window_offsets(window, grid)
    margins = np.where(grid.periodic, 0, offsets.max(axis=0))
    require_memory(
        10 * count * np.prod(grid.shape + margins, dtype=float), "these masks", "use a smaller window"
    )
    chances = _chances(p_observed, count, grid.ndim, rng)
    spared = rng.random((count, *(grid.shape + margins))) < chances ** (1 / len(offsets))
    observed, inside = np.ones((count, *grid.shape), bool), (..., *(slice(each, None) for each in margins))
    for offset in offsets:
        observed &= np.roll(spared, offset, range(1, grid.ndim + 1))[inside]
    return observed


def _window_offsets(window: Any, grid: Grid) -> np.ndarray:
    """Shape (site, axis), from 0. Those that a periodic axis wraps onto each other count once."""
    shape = np.asarray(window)
    if shape.dtype != bool and shape.ndim < 2:
        sides = _lengths("window", window, grid)
        if any(np.greater(sides, 2 * np.array(grid.shape) + 1)):
            raise ValueError(
                f"a window of size {tuple(sides)} is far larger than a grid of shape {grid.shape}"
            )
        shape = np.ones(sides, bool)
    if shape.ndim != grid.ndim or not np.isin(shape, (0, 1)).all() or not shape.any():
        raise ValueError(
            f"a window's shape is a {grid.ndim}-axis array of booleans, some True; got {brief(window)}"
        )
    offsets = np.argwhere(shape)
    return np.unique(np.where(grid.periodic, offsets % grid.shape, offsets), axis=0)


def _checked(domain: Any, count: Any) -> tuple[Domain, int]:
    domain, count = as_sites(domain), whole_number("count", count, minimum=0)
    require_memory(10 * count * domain.size, "these masks", "ask for fewer at a time")
    return domain, count


def _require_grid(grid: Any) -> Grid:
    if not isinstance(domain := as_sites(grid), Grid):
        raise TypeError(f"this kind of mask needs a Grid, got {brief(grid)}")
    return domain


def _lengths(name: str, given: Any, grid: Grid) -> list[int]:
    if np.shape(given) not in ((), (grid.ndim,)):
        raise ValueError(f"{name} takes one length, or one per axis of {grid.shape}; got {brief(given)}")
    return [whole_number(name, each) for each in np.broadcast_to(given, grid.ndim).tolist()]


def _chances(p_observed: float | None, count: int, axes: int, rng: np.random.Generator) -> Any:
    return (
        rng.random((count, *[1] * axes))
        if p_observed is None
        else number_in("p_observed", p_observed, "[0, 1]")
    )
