"""Gibbs sampling on random graphs with Gaussian couplings, on one thread, in updates per nanosecond."""

import argparse
from functools import partial

import networkx as nx
import numpy as np

import loglinear as ll

from .comparison import versus
from .harness import one_core, rate
from .ising import sampling_rate
from .peers import dwave_anneal
from .report import header

NODES, TEMPERATURE = 10_000, 2.0


def dwave_rate(ends: np.ndarray, couplings: np.ndarray, chains: int) -> float:
    """The faster of its Gibbs and Metropolis updates, at one temperature."""
    job = partial(dwave_anneal, ends, couplings, num_reads=chains, beta_range=(1 / TEMPERATURE,) * 2)
    return max(
        rate(
            lambda sweeps, rule=rule: job(num_sweeps=sweeps, proposal_acceptance_criteria=rule),
            NODES * chains,
            1.0,
        )
        for rule in ("Gibbs", "Metropolis")
    )


@one_core()
def run(options: argparse.Namespace) -> None:
    header("work", "loglinear", "peers", "ratio")
    for degree in 3, 6, 10:
        graph = ll.Graph(nx.gnm_random_graph(NODES, NODES * degree // 2, seed=0))
        couplings = np.random.default_rng(0).normal(size=len(graph.edges))
        for chains in 1, 16:
            ours = sampling_rate(ll.ising(graph, couplings), TEMPERATURE, chains)
            peer = partial(dwave_rate, graph.edges.positions, couplings, chains)
            versus(f"10,000 nodes, mean degree {degree}, chains={chains}", ours, {"dwave-samplers": peer})
