"""Single-site updates of two-label models on any graph."""

import math

import numpy as np

from ..kernels.graph_flips import BATCH, FlipRule
from ..kernels.graph_spins import CHAINS, GraphRule
from ..runtime.memory import aligned_zeros
from ..structure.colouring import batch_starts, schedule
from ..structure.lowered import Lowered
from ..structure.pairwise import Links, link_up
from ..structure.spins import edge_list
from ..structure.symmetry import LabelGroup
from .chains import WORK_PER_BLOCK, Chains, spin_measures, stored


class GraphChains(Chains):
    kernel, lanes = "graph-spins", CHAINS

    def __init__(
        self, lowered: Lowered, start: np.ndarray, rng: np.random.Generator, metropolis: bool
    ) -> None:
        count, size = start.shape
        rule, links, free = lowered.keep("graph spins", lambda: _graph_rule(lowered))
        groups, self.places = -(-count // CHAINS), links.numbers[:size]
        state = aligned_zeros((groups, (size // 32 + 2) * 32), np.uint16)
        state[:, self.places] = _pack_lanes(start)
        self.rule = rule._replace(metropolis=metropolis, coldness=np.empty((groups, CHAINS)))
        work = 8 * size + 0.7 * len(links.neighbours) + 100
        bounds = schedule(links.colours[:free], work / (links.colours[-1] + 1) / WORK_PER_BLOCK)
        super().__init__(
            lowered,
            count,
            rng,
            state=state,
            bounds=bounds,
            work=groups * work,
            start_measures=spin_measures(lowered, start),
        )

    def indices(self, history: np.ndarray) -> np.ndarray:
        words = history[..., self.places]
        out = np.empty((self.count, history.shape[1], self.lowered.domain.size), np.uint8)
        for lane in range(min(CHAINS, self.count)):
            out[lane::CHAINS] = words[: len(out[lane::CHAINS])] >> lane & 1
        return out

    def overwrite_states(self, states: np.ndarray) -> None:
        self.state[:, self.places] = _pack_lanes(states)

    def relabel_history(self, history: np.ndarray, group: LabelGroup, elements: np.ndarray) -> np.ndarray:
        return history ^ _pack_lanes(elements)[..., None]


class FlipChains(Chains):
    kernel = "graph-flips"
    changing = ("gaps",)

    def __init__(
        self, lowered: Lowered, start: np.ndarray, rng: np.random.Generator, metropolis: bool
    ) -> None:
        count, size = start.shape
        rule, links, free = lowered.keep("graph spins", lambda: _graph_rule(lowered))
        largest = (np.abs(rule.gaps) + np.bincount(links.owners, np.abs(rule.pulls), size)).max()
        unit = math.ldexp(1, max(math.frexp(largest)[1] - 61, -1000))
        self.places, pulls = links.numbers, np.round(rule.pulls / unit).astype(np.int64)
        state = stored(start, self.places, size + 64, np.uint8)
        gaps = np.zeros((count, size + 64), np.int64)
        self._all_down_gaps = np.round(rule.gaps / unit).astype(np.int64)
        batches = np.r_[batch_starts(links.colours[:free], BATCH), free]
        self.rule = FlipRule(
            batches,
            rule.starts,
            rule.neighbours,
            pulls,
            rule.signs,
            gaps,
            unit,
            metropolis,
            np.empty((count, 1)),
        )
        super().__init__(
            lowered,
            count,
            rng,
            state=state,
            bounds=np.array([[0, len(batches) - 1]]),  # One block, because a flip writes to its neighbours.
            work=count * (size + 0.1 * len(pulls) + 30 * len(batches)),
            start_measures=spin_measures(lowered, start),
        )
        self._compute_gaps()

    def overwrite_states(self, states: np.ndarray) -> None:
        super().overwrite_states(states)
        self._compute_gaps()

    def _compute_gaps(self) -> None:
        rule = self.rule
        for spins, gaps in zip(self.state, rule.gaps, strict=True):
            # If the running sum wraps, its differences are still right.
            running_sum = np.r_[0, np.cumsum(rule.pulls * spins[rule.neighbours])]
            gaps[: len(self._all_down_gaps)] = self._all_down_gaps + np.diff(running_sum[rule.starts])


def _pack_lanes(bits: np.ndarray) -> np.ndarray:
    """Pack `bits` (chain, column) into words (group, column) that hold one bit per chain."""
    group_count = -(-len(bits) // CHAINS)
    padded = np.zeros((group_count * CHAINS, bits.shape[1]), np.uint16)
    padded[: len(bits)] = bits
    shifted = (
        padded.reshape(group_count, CHAINS, bits.shape[1]) << np.arange(CHAINS, dtype=np.uint16)[:, None]
    )
    return shifted.sum(axis=1, dtype=np.uint16)


def _graph_rule(lowered: Lowered) -> tuple[GraphRule, Links, int]:
    """The rule without its temperatures, the order of the variables, and how many of them are free."""
    size = lowered.domain.size
    members, strengths, field, pinned = _couplings(lowered)
    width, others = members.shape[1], (members < size).sum(axis=1) - 1
    links = link_up(len(pinned), members, last=pinned)
    # What a product adds to the gap of each of its spins while all the others are down.
    at_rest = -2 * strengths * (-1) ** others
    gaps = np.bincount(members.ravel(), np.repeat(at_rest, width), len(pinned)).astype(float)
    gaps[:size] -= 2 * field
    rule = GraphRule(
        starts=links.starts.astype(np.uint32),
        others=(0,) * (width - 1),
        neighbours=links.neighbours.astype(np.uint32),
        pulls=-2 * np.tile(at_rest, width)[links.edges],
        gaps=gaps[links.order],
        signs=np.resize(lowered.gauges.signs, len(pinned))[links.order].astype(np.int32),
        metropolis=False,
        coldness=np.empty((0, CHAINS)),
    )
    return rule, links, int(np.count_nonzero(~pinned))


def _couplings(lowered: Lowered) -> tuple[np.ndarray, ...]:
    """The members and strength of each product of spins, the field, and which variables never change.

    Products of fewer spins than the others are filled up with one more variable, which stays down.
    """
    size, spins, products = lowered.domain.size, lowered.spins, lowered.products
    if spins is not None:
        return (
            *edge_list(spins.bonds),
            spins.field,
            np.zeros(size, bool) if spins.pinned is None else spins.pinned != 0,
        )
    assert products is not None
    clamped = np.zeros(size, bool) if lowered.clamped is None else lowered.clamped >= 0
    return products.members, products.strengths, products.field, np.append(clamped, True)
