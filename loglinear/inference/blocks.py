"""Descent by blocks: clamp all but some variables, and minimize those exactly.

It crosses hard constraints that wall single variables in. See Shaw, "Using constraint programming and local
search methods to solve vehicle routing problems" (1998), where it is called large neighbourhood search.
"""

import numpy as np
lazy from scipy.sparse import csr_array

from ..exact import JunctionTree, TooLarge
from ..runtime.stopping import OutOfTime
from ..structure.lowered import Lowered
from ..structure.table_graph import table_graph, table_memory
from .search import Search

_MEMORY = 2**21  # Of a block's tree: a few milliseconds of work.
_PATIENCE = 120  # Blocks that gain nothing, in a row.
_MOST_BLOCKS = 600
SMALL_TABLES = 2**23  # Bytes, up to which it pays to lay out every feature again for each block.


def descend_by_blocks(search: Search) -> None:
    search.begin("blocks")
    lowered, positions = search.lowered, search.lowered.free.positions
    graph = table_graph(lowered.potentials, lowered.free, 1.0)
    scopes = csr_array(
        (np.ones(len(graph.members)), graph.members, graph.starts), (len(graph.offsets), len(positions))
    )
    memory, size, idle = _MEMORY + table_memory(lowered.potentials, lowered.labels), len(positions) / 2, 0
    for _ in range(min(_MOST_BLOCKS, 30 * SMALL_TABLES // (memory - _MEMORY + 1))):
        # Smoothed noise gives blocks of every shape, from scattered variables to a few large patches.
        heights = search.rng.normal(size=len(positions))
        for _ in range(search.rng.integers(8)):
            heights = scopes.T @ (scopes @ heights) / (scopes.T @ scopes.sum(axis=1)).clip(min=1)
        clamped, energy = search.start().astype(np.int32), search.energy
        clamped[positions[np.argsort(heights)[: int(size) + 1]]] = -1
        block = Lowered(lowered.potentials, lowered.labels, clamped)
        try:
            search.offer(JunctionTree(block, search.watch, 1.0, memory).best())
            size, idle = min(size * 1.05, len(positions)), 0 if search.energy < energy else idle + 1
        except TooLarge, OutOfTime:
            size *= 0.9
        if idle >= _PATIENCE or search.is_over:
            return
