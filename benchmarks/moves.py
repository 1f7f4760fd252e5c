"""`minimize` against bkgco's alpha-expansion, run to convergence: one thread, from the array of costs."""

import argparse
import time

import numpy as np

import loglinear as ll

from .harness import one_core
from .needs import require
from .peers_python import run_in_worker
from .problems import Problem, house, motorcycle, noisy_photograph, tsukuba
from .report import header, row
from .worker_peers import measure_bkgco


def ours(problem: Problem, method: str, repeats: int) -> tuple[ll.Minimum, float]:
    ll.minimize(problem._replace(costs=problem.costs[:80, :80]).model(), method=method)  # Compiles.
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        best = ll.minimize(problem.model(), method=method, threads=1, seed=0, progress=False)
        times.append(time.perf_counter() - start)
    return best, min(times)


def theirs(problem: Problem, repeats: int) -> tuple[float, float]:
    labels = np.arange(problem.costs.shape[-1])
    table = (problem.weight * problem.distance.of(labels[:, None] - labels)).astype(np.int32)
    return run_in_worker(measure_bkgco, problem.costs, table, repeats)


@one_core()
def run(options: argparse.Namespace) -> None:
    require("bkgco", "skimage", data=options)
    header("problem", "method", "energy", "lower bound", "seconds", "bkgco: energy", "seconds", "ratio")
    for name, problem, repeats in (
        ("Tsukuba", tsukuba(options.data), 5),
        ("motorcycle", motorcycle(), 1),
        ("denoising", noisy_photograph(options.data), 3),
    ):
        energy, peer = theirs(problem, repeats)
        for method in "auto", "expansion":
            best, taken = ours(problem, method, repeats)
            bound = f"{best.lower_bound:,.0f}" if best.lower_bound > -np.inf else ""
            row(
                name,
                best.method,
                f"{best.energy:,.0f}",
                bound,
                taken,
                f"{energy:,}",
                peer,
                f"{peer / taken:.1f}x",
            )
    for method in "auto", "trws":
        best, taken = ours(house(options.data), method, 1)
        row("House", best.method, f"{best.energy:,.0f}", f"{best.lower_bound:,.0f}", taken, "", "", "")
