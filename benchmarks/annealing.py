"""Maximum cuts of Gset graphs: 16 runs of 5,000 sweeps on one thread, averaged over five seeds."""

import argparse
import time
from collections.abc import Callable

import networkx as nx
import numpy as np

import loglinear as ll

from .harness import one_core
from .needs import require
from .peers import dwave_anneal
from .report import header, row


def cuts_and_seconds(
    energies_for: Callable[[int], np.ndarray], total_weight: float
) -> tuple[np.ndarray, float]:
    energies_for(0)
    start = time.perf_counter()
    energies = np.array([energies_for(seed) for seed in range(5)])
    return (total_weight - energies) / 2, (time.perf_counter() - start) / 5


@one_core()
def run(options: argparse.Namespace) -> None:
    require("dwave", data=options)
    header(
        "graph",
        "mean cut",
        "mean best",
        "seconds",
        "dwave-samplers: mean cut",
        "mean best",
        "seconds",
        "ratio",
    )
    for path in sorted((options.data / "gset").glob("G*.txt")):
        edges = np.loadtxt(path, skiprows=1, dtype=int)
        graph = nx.Graph()
        graph.add_weighted_edges_from((edges - (1, 1, 0)).tolist())

        def ours(seed: int, graph: nx.Graph = graph) -> np.ndarray:
            domain = ll.Graph(graph)
            model = ll.ising(domain, -np.array(domain.attribute(domain.edges, "weight")))
            return ll.minimize(
                model, method="anneal", chains=16, sweeps=5000, seed=seed, threads=1, progress=False
            ).energies

        def theirs(seed: int, edges: np.ndarray = edges) -> np.ndarray:
            return dwave_anneal(
                edges[:, :2] - 1, -edges[:, 2], num_reads=16, num_sweeps=5000, seed=seed
            )().record.energy

        results = [cuts_and_seconds(each, edges[:, 2].sum()) for each in (ours, theirs)]
        cells = [
            cell
            for cuts, taken in results
            for cell in (f"{cuts.mean():.1f}", f"{cuts.max(axis=1).mean():.1f}", taken)
        ]
        row(path.stem, *cells, f"{results[1][1] / results[0][1]:.1f}x")
