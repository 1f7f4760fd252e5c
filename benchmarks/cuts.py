"""Two-label cuts of noisy shapes on one thread, from the array of costs to the array of labels."""

import argparse
from functools import partial

import numpy as np

import loglinear as ll
from loglinear.features import step

from .harness import one_core, seconds
from .needs import require
from .peers_python import run_in_worker
from .problems import noisy_blobs
from .report import header, row
from .worker_peers import measure_pymaxflow

REPEATS = 5


def ours(costs: np.ndarray, weight: float) -> float:
    return ll.minimize(ll.metric_mrf(ll.Grid(costs.shape[:-1]), costs, step, weight), threads=1).energy


def time_pymaxflow(costs: np.ndarray, weight: float, is_tuned: bool, expected_energy: float) -> float:
    energy, duration = run_in_worker(measure_pymaxflow, costs, weight, is_tuned, REPEATS)
    np.testing.assert_allclose(energy, expected_energy, rtol=1e-10)
    return duration


@one_core()
def run(options: argparse.Namespace) -> None:
    require("maxflow")
    header("grid", "noise", "weight", "seconds", "PyMaxflow", "ratio", "PyMaxflow, tuned", "ratio")
    for shape in (1000, 1000), (100, 100, 100):
        for noise, weight in (0.3, 0.3), (0.6, 0.5), (1.0, 1.0):
            costs = noisy_blobs(shape, noise)
            energy = ours(costs, weight)
            mine = seconds(partial(ours, costs, weight), REPEATS)
            plain = time_pymaxflow(costs, weight, is_tuned=False, expected_energy=energy)
            tuned = time_pymaxflow(costs, weight, is_tuned=True, expected_energy=energy)
            row(
                "×".join(map(str, shape)),
                noise,
                weight,
                mine,
                plain,
                f"{plain / mine:.1f}x",
                tuned,
                f"{tuned / mine:.1f}x",
            )
