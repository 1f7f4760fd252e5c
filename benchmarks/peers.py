"""The peers' site updates per nanosecond, each by its fastest route. They are imported on use."""

from typing import Any

import numpy as np

import loglinear as ll

from .harness import Job, rate
from .peers_python import run_in_worker
from .worker_peers import measure_mcising_rate, measure_mcising_sweep_rate, measure_peapods_rate


def mcising_rate(
    side: int, temperature: float, lattice: str = "square", field: float = 0.0, algorithm: str = "metropolis"
) -> float:
    return run_in_worker(measure_mcising_rate, side, temperature, lattice, field, algorithm)


def mcising_sweep_rate(side: int, temperatures: np.ndarray) -> float:
    return run_in_worker(measure_mcising_sweep_rate, side, temperatures.tolist())


def peapods_rate(grid: ll.Grid, temperature: float, couplings: str = "ferro") -> float:
    offsets = [list(offset) for offset in grid.offsets]
    return run_in_worker(measure_peapods_rate, grid.shape, offsets, temperature, couplings)


def thrml_ising_rate(side: int, temperature: float) -> float:
    import jax.numpy as jnp
    from thrml import SpinNode
    from thrml.models import IsingEBM, IsingSamplingProgram

    grid = ll.Grid((side, side), periodic=True)
    nodes = [SpinNode() for _ in range(grid.size)]
    edges = [(nodes[a], nodes[b]) for a, b in grid.edges.positions.tolist()]
    model = IsingEBM(nodes, edges, jnp.zeros(grid.size), jnp.ones(len(edges)), jnp.array(1 / temperature))
    blocks = _checkerboard(grid, nodes)
    return _thrml_rate(IsingSamplingProgram(model, blocks, clamped_blocks=[]), blocks, bool)


def thrml_labels_rate(costs: np.ndarray | None, table: np.ndarray, side: int) -> float:
    import jax.numpy as jnp
    from thrml import Block, BlockGibbsSpec, CategoricalNode, FactorSamplingProgram
    from thrml.models import CategoricalEBMFactor, CategoricalGibbsConditional, SquareCategoricalEBMFactor

    grid, labels = ll.Grid((side, side), periodic=True), len(table)
    nodes = [CategoricalNode() for _ in range(grid.size)]
    ends = [Block([nodes[site] for site in end]) for end in grid.edges.positions.T.tolist()]
    factors = [
        SquareCategoricalEBMFactor(
            ends, jnp.broadcast_to(-jnp.array(table), (len(grid.edges), labels, labels))
        )
    ]
    if costs is not None:
        factors.append(CategoricalEBMFactor([Block(nodes)], -jnp.array(costs.reshape(-1, labels))))
    blocks = _checkerboard(grid, nodes)
    program = FactorSamplingProgram(
        BlockGibbsSpec(blocks, []), [CategoricalGibbsConditional(labels)] * 2, factors, []
    )
    return _thrml_rate(program, blocks, np.uint8)


def dwave_anneal(ends: np.ndarray, couplings: np.ndarray, **options: Any) -> Job:
    """A job that returns the sample set, for `E = -sum J s s'`."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    model = dimod.BQM.from_numpy_vectors(np.zeros(ends.max() + 1), (*ends.T, -couplings), 0.0, "SPIN")
    return lambda: SimulatedAnnealingSampler().sample(model, **{"seed": 0, **options})


def _checkerboard(grid: ll.Grid, nodes: list[Any]) -> list[Any]:
    from thrml import Block

    parity = np.indices(grid.shape).sum(axis=0).ravel() % 2
    return [Block([nodes[site] for site in np.flatnonzero(parity == colour)]) for colour in (0, 1)]


def _thrml_rate(program: Any, blocks: list[Any], dtype: Any) -> float:
    import equinox
    import jax
    from thrml import SamplingSchedule, sample_states

    start = [jax.numpy.zeros(len(block.nodes), dtype) for block in blocks]

    def job(sweeps: int) -> Job:
        schedule = SamplingSchedule(n_warmup=sweeps, n_samples=1, steps_per_sample=1)
        compiled = equinox.filter_jit(
            lambda key, program: sample_states(key, program, schedule, start, [], blocks)
        )
        return lambda: jax.block_until_ready(compiled(jax.random.key(0), program))

    return rate(job, sum(map(len, start)))
