"""`model.energy` beside the best of several NumPy expressions, which do not check their input."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import loglinear as ll

from .harness import one_core, seconds
from .report import header, row


def by_rolling(s: np.ndarray) -> np.ndarray:
    return -(s * (np.roll(s, 1, -1) + np.roll(s, 1, -2))).sum(axis=(-1, -2))


def by_einsum(s: np.ndarray) -> np.ndarray:
    return -np.einsum("...ij,...ij->...", s, np.roll(s, 1, -1) + np.roll(s, 1, -2), dtype=np.int32)


def by_counting(s: np.ndarray) -> np.ndarray:
    up, axes = s > 0, (-1, -2) if s.ndim > 2 else None
    broken = sum(np.count_nonzero(up != np.roll(up, 1, axis), axis=axes) for axis in (-1, -2))
    return 2 * broken - 2 * s.shape[-1] * s.shape[-2]


def by_counting_slices(s: np.ndarray) -> np.ndarray:
    pairs = [(s[..., 1:, :], s[..., :-1, :]), (s[..., :1, :], s[..., -1:, :])]
    pairs += [(s[..., 1:], s[..., :-1]), (s[..., :1], s[..., -1:])]
    broken = sum(np.count_nonzero(a != b, axis=(-1, -2) if s.ndim > 2 else None) for a, b in pairs)
    return 2 * broken - 2 * s.shape[-1] * s.shape[-2]


def compare(name: str, model: ll.Model, states: np.ndarray, *rivals: Callable[[np.ndarray], Any]) -> None:
    assert all(np.allclose(rival(states), model.energy(states)) for rival in rivals)
    ours = seconds(partial(model.energy, states), 100)
    best = min(seconds(partial(rival, states), 20) for rival in rivals)
    row(name, ours * 1e3, best * 1e3, f"{best / ours:.1f}x")


@one_core()
def run(options: argparse.Namespace) -> None:
    header("states", "loglinear, ms", "NumPy, ms", "ratio")
    rng = np.random.default_rng(0)
    for name, shape in ("1024²", (1024, 1024)), ("10,000 × 16²", (10_000, 16, 16)):
        model = ll.ising(ll.Grid(shape[-2:], periodic=True))
        for dtype in "int32", "int8":
            states = rng.choice([-1, 1], shape).astype(dtype)
            compare(
                f"Ising, {name}, {dtype}",
                model,
                states,
                by_rolling,
                by_einsum,
                by_counting,
                by_counting_slices,
            )
    grid = ll.Grid((1024, 1024), periodic=True)
    couplings = rng.normal(size=(2, *grid.shape))
    spins = rng.choice([-1, 1], grid.shape).astype(np.int32)
    compare(
        "Gaussian couplings, 1024²",
        ll.ising(grid, couplings.ravel()),
        spins,
        lambda s: -sum(np.vdot(couplings[axis], s * np.roll(s, -1, axis)) for axis in (0, 1)),
        lambda s: -sum(np.einsum("ij,ij,ij->", couplings[axis], s, np.roll(s, -1, axis)) for axis in (0, 1)),
    )
    labels = rng.integers(0, 5, grid.shape, np.int32)
    compare("Potts, 1024²", ll.potts(grid, 5), labels, lambda s: (by_counting_slices(s) - 2 * s.size) / 2)
