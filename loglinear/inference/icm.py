"""Iterated conditional modes: downhill, one variable at a time, to the nearest local minimum."""

import numpy as np

from ..kernels.descent import descend
from .search import Search


def descend_by_variables(search: Search, sweeps: int) -> None:
    search.begin("icm")
    lowered, state = search.lowered, search.start()
    is_stale, energies = np.ones(len(state), bool), np.empty(lowered.labels.most)
    for _ in range(sweeps):
        changes = search.watch.run(descend, lowered.factor_graph.factors, state, is_stale, energies)
        search.offer(state)
        if not changes or search.is_over:
            return
