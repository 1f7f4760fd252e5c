"""Labelling the variables from the roots of a tree down, once `kernels.buckets.collect` has run."""

import numpy as np

from .buckets import Tree
from .choices import heat_bath, pick
from .compiling import inline, kernel
from .elementary import LOG2_E
from .factor_messages import soft_minimum
from .table_graph import energy_at, entry_for


@inline
def _sum_bucket(tree: Tree, bucket: int, state: np.ndarray, energies: np.ndarray) -> None:
    """The energy of each of its variable's labels, given the separator's labels in `state`."""
    graph = tree.graph
    energies[: graph.counts[bucket]], state[bucket] = 0.0, 0
    for table in tree.tables[tree.starts[bucket] : tree.starts[bucket + 1]]:
        entry, stride = entry_for(graph, table, state), graph.strides[graph.starts[table]]
        for label in range(graph.counts[bucket]):
            energies[label] += energy_at(graph, table, entry + stride * label)


@kernel
def choose(tree: Tree, uniforms: np.ndarray, states: np.ndarray, energies: np.ndarray) -> None:
    """Draw `states` by `uniforms` (state, variable), or if there are none, find the best."""
    for number, state in enumerate(states):
        for bucket in range(len(state) - 1, -1, -1):
            count, best = tree.graph.counts[bucket], 0
            _sum_bucket(tree, bucket, state, energies)
            for label in range(count):
                best = label if energies[label] < energies[best] else best
            state[bucket] = (
                heat_bath(energies, count, LOG2_E, uniforms[number, bucket]) if len(uniforms) else best
            )


@kernel
def propose(
    tree: Tree,
    clones: np.ndarray,
    uniforms: np.ndarray,
    states: np.ndarray,
    surprises: np.ndarray,
    work: np.ndarray,
) -> None:
    """Draw one label for all the clones `clones[v]:clones[v + 1]` of each variable, from their mixture.

    `surprises` starts at 0 and gets minus the log of each state's chance, or -inf at a dead end.
    """
    for number, state in enumerate(states):
        for variable in range(len(clones) - 2, -1, -1):
            count = tree.graph.counts[clones[variable]]
            energies, mixture, mass = work[0, :count], work[1, :count], 0.0
            mixture[:] = 0.0
            for clone in range(clones[variable], clones[variable + 1]):
                _sum_bucket(tree, clone, state, energies)
                for label in range(count):
                    energies[label] /= tree.heats[clone]
                level = soft_minimum(energies)
                for label in range(count):  # What one clone forbids is forbidden.
                    mixture[label] += np.exp(level - energies[label]) if energies[label] < np.inf else -np.inf
            for label in range(count):
                mixture[label] = max(mixture[label], 0.0)
                mass += mixture[label]
            if not mass:
                surprises[number] = -np.inf
                break
            chosen = pick(mixture, count, uniforms[number, variable])
            state[clones[variable] : clones[variable + 1]] = chosen
            surprises[number] -= np.log(mixture[chosen] / mass)
