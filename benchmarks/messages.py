"""Milliseconds per iteration of belief propagation on 128² × 16 labels, over 100 damped iterations.

Ours includes building the model; PGMax's does not.
"""

import argparse
from functools import partial

import numpy as np

import loglinear as ll

from .harness import Job, one_core, seconds
from .needs import require
from .report import header, row

SIDE, LABELS, ITERATIONS = 128, 16, 100


def ours(costs: np.ndarray, table: np.ndarray, summing: bool) -> object:
    verb, model = ll.marginals if summing else ll.minimize, ll.metric_mrf(ll.Grid((SIDE, SIDE)), costs, table)
    return verb(
        model, method="bp", iterations=ITERATIONS, damping=0.5, tolerance=0, threads=1, progress=False
    )


def theirs(costs: np.ndarray, table: np.ndarray, summing: bool) -> Job:
    import jax
    import jax.extend.backend

    jax.lib.xla_bridge = jax.extend.backend  # PGMax 0.6 looks for it where JAX once had it.
    from pgmax import fgraph, fgroup, infer, vgroup

    variables = vgroup.NDVarArray(num_states=LABELS, shape=(SIDE, SIDE))
    graph = fgraph.FactorGraph(variable_groups=variables)
    pairs = [[variables[first], variables[second]] for first, second in ll.Grid((SIDE, SIDE)).edges]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=-table))
    solver = infer.build_inferer(graph.bp_state, backend="bp")
    start = solver.init(evidence_updates={variables: -costs})
    solve = jax.jit(partial(solver.run, num_iters=ITERATIONS, damping=0.5, temperature=float(summing)))
    return lambda: solve(start).ftov_msgs.block_until_ready()


@one_core()
def run(options: argparse.Namespace) -> None:
    require("pgmax")
    rng, labels = np.random.default_rng(0), np.arange(LABELS)
    costs = 3 * rng.random((SIDE, SIDE, LABELS))
    tables = {
        "truncated linear": 0.5 * np.minimum(abs(labels[:, None] - labels), 4),
        "random": rng.random((LABELS, LABELS)),
    }
    header("table", "product", "ms", "PGMax", "ratio")
    for name, table in tables.items():
        for summing in True, False:
            mine = seconds(partial(ours, costs, table, summing))
            peer = seconds(theirs(costs, table, summing), 1)
            row(
                name,
                "sum" if summing else "max",
                1e3 * mine / ITERATIONS,
                1e3 * peer / ITERATIONS,
                f"{peer / mine:.0f}x",
            )
