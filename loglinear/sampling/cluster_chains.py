"""Cluster updates of Ising and Potts models."""

import numpy as np

from ..kernels.bonds import Bonds
from ..kernels.clusters import scratch_size
from ..kernels.swendsen_wang import SwendsenWangRule
from ..kernels.wolff import WolffRule
from ..runtime.memory import require_memory
from ..runtime.threads import Workers
from ..structure.colouring import grouped
from ..structure.lowered import Lowered
from ..structure.potts_bonds import edge_strengths
from .chains import Chains, stored
from .sampler import Memory

_WHOLE = np.array([[0, 1]])  # A cluster sweep is one step of one block.
_TRIAL_SWEEPS = 8
_BYTES_PER_EDGE = 100  # At the peak of building neighbor lists.


class SwendsenWangChains(Chains):
    kernel = "clusters"

    def __init__(
        self, lowered: Lowered, bonds: Bonds, start: np.ndarray, rng: np.random.Generator, turn_largest: bool
    ) -> None:
        count = len(start)
        words = scratch_size(bonds.size, bonds.costs.shape[1], bonds.has_costs)
        require_memory(8 * words, "the clusters' fields", "use method='gibbs'")
        self.rule = SwendsenWangRule(bonds, lowered.gauges, turn_largest, np.empty((count, 1)))
        self.places = slice(bonds.size)
        work = count * swendsen_wang_work(bonds)
        super().__init__(
            lowered, count, rng, state=_padded(start), bounds=_WHOLE, work=work, scratch=(words, np.uint64)
        )


class WolffChains(Chains):
    kernel = "single-cluster"
    changing = ("clusters",)

    def __init__(self, lowered: Lowered, bonds: Bonds, start: np.ndarray, rng: np.random.Generator) -> None:
        count, links = len(start), lowered.keep(self.kernel, lambda: _links(bonds))
        clusters, grown = np.zeros((2, count), np.int64)
        self.rule = WolffRule(bonds, *links, clusters, grown, lowered.gauges, np.empty((count, 1)))
        self.places = slice(bonds.size)
        work = count * (10 * bonds.size + 4 * len(links[1]) + 100)
        scratch = (bonds.size * 5 // 4 + 2, np.uint32)
        super().__init__(lowered, count, rng, state=_padded(start), bounds=_WHOLE, work=work, scratch=scratch)

    def fix_sweep(self, temperatures: np.ndarray, workers: Workers) -> None:
        """Make a sweep as many clusters as hold about all the sites, going by a trial that is then undone."""
        start = self.state.copy()
        for _ in range(2):
            self.rule.grown[:] = 0
            list(self.run(_TRIAL_SWEEPS, workers))
        _, which = np.unique(temperatures, return_inverse=True)
        self.rule.clusters[:] = np.round(
            np.bincount(which, self.rule.grown) / np.bincount(which) / _TRIAL_SWEEPS
        )[which]
        self.state[:] = start

    def memory(self) -> Memory:
        return {**super().memory(), "clusters": self.rule.clusters}


def swendsen_wang_work(bonds: Bonds) -> float:
    in_field = bonds.size * (4 + bonds.costs.shape[1]) * bonds.has_costs
    return bonds.size * (1 + 0.3 * len(bonds.jumps)) + 4 * len(bonds.ends) + in_field + 200


def _padded(start: np.ndarray) -> np.ndarray:
    return stored(start, slice(start.shape[1]), start.shape[1] + 128, np.uint8)


def _links(bonds: Bonds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edge_count = int(np.bitwise_count(bonds.masks).sum()) + len(bonds.ends)
    require_memory(
        _BYTES_PER_EDGE * edge_count, "the neighbor lists of method 'wolff'", "use 'swendsen-wang'"
    )
    ends, strengths = edge_strengths(bonds)
    starts, order = grouped(ends.ravel(), bonds.size)
    return starts.astype(np.uint32), ends[:, ::-1].ravel()[order].astype(np.uint32), strengths[order // 2]
