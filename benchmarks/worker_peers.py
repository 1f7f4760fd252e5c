"""Measurements of the peers in requirements-peers.txt, for `peers_python.run_in_worker`.

Each function times its own work, so process start-up and the transfer of arrays are not counted.
Peers and NumPy are imported on use, since any of them may be missing.
"""

from __future__ import annotations

import math
import platform
from importlib import metadata
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from .harness import Job, rate, seconds, timed

if TYPE_CHECKING:
    import numpy as np

type Sentences = list[list[dict[str, str | float]]]
type Tags = list[list[str]]


class Environment(NamedTuple):
    python_version: str
    versions: dict[str, str]  # Of the installed packages, by name


class TaggerRun(NamedTuple):
    loss: float
    training_seconds: float
    tags: Tags
    tagging_seconds: float


def inspect_environment(packages: list[str]) -> Environment:
    versions = {
        package: distribution.version
        for package in packages
        for distribution in reversed(list(metadata.distributions(name=package)))
    }
    return Environment(platform.python_version(), versions)


def measure_mcising_rate(side: int, temperature: float, lattice: str, field: float, algorithm: str) -> float:
    """Site updates per nanosecond, with no measurements. Metropolis is its only local update."""
    import mcising

    shape = mcising.LatticeConfig(lattice_type=mcising.LatticeType(lattice), size=side, h=field)
    simulation = mcising.Simulation(
        mcising.SimulationConfig(lattice=shape, algorithm=mcising.Algorithm(algorithm))
    )
    return rate(
        lambda sweeps: lambda: simulation.sweep(sweeps, temperature=temperature), simulation.num_sites
    )


def measure_mcising_sweep_rate(side: int, temperatures: list[float]) -> float:
    """Site updates per nanosecond, with a measurement after every sweep."""

    def make_job(sweeps: int) -> Job:
        return _make_mcising_job(side, temperatures, "metropolis", sweeps, 1)

    return rate(make_job, side * side * len(temperatures), least=1.0)


def record_mcising_magnetization(
    side: int, temperature: float, algorithm: str, sweeps: int, interval: int
) -> tuple[list[float], float]:
    """The magnetization after every `interval` sweeps, and the seconds that the run took."""
    results, duration = timed(_make_mcising_job(side, [temperature], algorithm, sweeps, interval))
    return results.magnetization[temperature].tolist(), duration


def _make_mcising_job(
    side: int, temperatures: list[float], algorithm: str, sweeps: int, interval: int
) -> Job:
    import mcising

    config = mcising.SimulationConfig(
        lattice=mcising.LatticeConfig(size=side),
        algorithm=mcising.Algorithm(algorithm),
        temperatures=tuple(temperatures),
        n_sweeps=sweeps,
        n_thermalization=0,
        measurement_interval=interval,
        store_configs=False,
    )
    return lambda: mcising.Simulation(config).run(show_progress=False)


def measure_peapods_rate(
    shape: tuple[int, ...], offsets: list[list[int]], temperature: float, couplings: str
) -> float:
    """Site updates per nanosecond, by the faster of its Gibbs and Metropolis updates."""
    import numpy as np
    import peapods

    model = peapods.Ising(shape, couplings, np.array([temperature]), neighbor_offsets=offsets)
    return max(
        rate(lambda sweeps, mode=mode: lambda: model.sample(sweeps, mode, sequential=True), math.prod(shape))
        for mode in ("gibbs", "metropolis")
    )


def measure_pymaxflow(costs: np.ndarray, weight: float, is_tuned: bool, repeats: int) -> tuple[float, float]:
    """The minimum energy and the seconds.

    As in its tutorial, or tuned: with memory reserved, and one edge in place of two for each bond.
    """
    import maxflow
    import numpy as np

    def solve_cut() -> float:
        size = costs.size // 2
        axis_count = costs.ndim - 1
        graph = maxflow.Graph[float](size, size * axis_count) if is_tuned else maxflow.Graph[float]()
        nodes = graph.add_grid_nodes(costs.shape[:-1])
        if is_tuned:
            forward = np.zeros((3,) * axis_count)
            forward[tuple(1 + np.eye(axis_count, dtype=int))] = 1
            graph.add_grid_edges(nodes, weight, forward, True)
        else:
            graph.add_grid_edges(nodes, weight)
        graph.add_grid_tedges(nodes, costs[..., 1], costs[..., 0])
        flow = graph.maxflow()
        graph.get_grid_segments(nodes)
        return flow

    return solve_cut(), seconds(solve_cut, repeats)


def measure_bkgco(costs: np.ndarray, table: np.ndarray, repeats: int) -> tuple[int, float]:
    """The energy at which alpha-expansion converges, and the best of `repeats` times in seconds."""
    from bkgco import GCO

    def run_expansion() -> int:
        with GCO.grid(costs.shape[:2], len(table)) as graph:
            return graph.set_data_cost(costs.reshape(-1, len(table))).set_smooth_cost(table).expansion()

    return min((timed(run_expansion) for _ in range(repeats)), key=lambda run: run[1])


def measure_crfsuite(
    sentences: Sentences, tags: Tags, test_sentences: Sentences, l1: float, l2: float, repeats: int
) -> TaggerRun:
    """Train once, and tag `test_sentences` `repeats` times."""
    import pycrfsuite

    trainer = pycrfsuite.Trainer(verbose=False)
    tagger = pycrfsuite.Tagger()

    def train_tagger() -> None:
        for sentence, sentence_tags in zip(sentences, tags, strict=True):
            trainer.append(sentence, sentence_tags)
        trainer.set_params({"c1": l1, "c2": l2, "feature.possible_transitions": True})
        with TemporaryDirectory() as directory:
            trainer.train(f"{directory}/model")
            tagger.open(f"{directory}/model")

    def tag_sentences() -> Tags:
        return list(map(tagger.tag, test_sentences))

    training_seconds = timed(train_tagger)[1]
    loss = trainer.logparser.last_iteration["loss"]
    return TaggerRun(loss, training_seconds, tag_sentences(), seconds(tag_sentences, repeats))
