"""Two-label lattices on one thread, in site updates per nanosecond."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import loglinear as ll

from .comparison import versus
from .harness import one_core, rate, seconds
from .peers import mcising_rate, mcising_sweep_rate, peapods_rate, thrml_ising_rate
from .report import header

TC = 2.269


def sampling_rate(
    model: ll.Model, temperature: float, chains: int = 1, threads: int = 1, **options: Any
) -> float:
    """Through `sample`, with its set-up, and with the energy measured after every sweep."""
    run = partial(ll.sample, model, temperature=temperature, chains=chains, threads=threads, **options)
    job = partial(partial, run, burn_in=0, keep_states=False, seed=0, progress=False)
    return rate(job, model.domain.size * chains)


def torus(*shape: int, **options: Any) -> ll.Grid:
    return ll.Grid(shape, periodic=True, **options)


@one_core()
def run(options: argparse.Namespace) -> None:
    header("work", "loglinear", "peers", "ratio")

    def uniform(
        work: str, grid: ll.Grid, temperature: float, lattice: str = "square", field: float = 0.0
    ) -> None:
        peers = {"mcising": partial(mcising_rate, grid.shape[0], temperature, lattice, field)}
        if not field:
            peers["peapods"] = partial(peapods_rate, grid, temperature)
        if grid == torus(256, 256) and not field:
            peers["thrml"] = partial(thrml_ising_rate, 256, temperature)
        versus(work, sampling_rate(ll.ising(grid, field=field), temperature), peers)

    for side in 1024, 1000, 256:
        uniform(f"uniform, {side}²", torus(side, side), TC)
    uniform("odd size, 333²", torus(333, 333), TC)
    uniform("open edges, 500² (peers periodic)", ll.Grid((500, 500)), TC)
    uniform("field 0.1, 256²", torus(256, 256), TC, field=0.1)
    uniform("cubic, 48³", torus(48, 48, 48), 4.51, "cubic")
    uniform("triangular, 256²", torus(256, 256, offsets=[(1, 0), (0, 1), (1, 1)]), 3.64, "triangular")

    temperatures = np.linspace(1.5, 3.5, 32)
    for side in 32, 50, 64:
        model = ll.ising(torus(side, side))
        sweep = partial(
            ll.sweep, model, temperatures, burn_in=0, method="gibbs", seed=0, threads=1, progress=False
        )
        ours = 10_000 * 32 * side**2 / seconds(partial(sweep, sweeps=10_000)) / 1e9
        versus(
            f"`sweep`, 32 temperatures, {side}²",
            ours,
            {"mcising": partial(mcising_sweep_rate, side, temperatures)},
        )

    for grid in torus(256, 256), torus(1024, 1024), torus(16, 16, 16), torus(48, 48, 48):
        model = ll.ising(grid, np.random.default_rng(0).normal(size=len(grid.edges)))
        work = f"Gaussian couplings, {grid.shape[0]}{'²³'[grid.ndim - 2]}"
        versus(work, sampling_rate(model, 1.5), {"peapods": partial(peapods_rate, grid, 1.5, "gaussian")})
