"""Descent by expansions, swaps and jumps, each of which is one minimum cut."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..kernels.moves import Mover, expand, jump, prepare, swap
from ..structure.colouring import grouped
from ..structure.pair_facts import PairFacts
from .cuts import new_network, require_pairwise
from .edge_sums import sum_edges_for_moves
from .search import Search

_GAP_PER_GAIN = 3  # Another cycle closes only a small part of the gap to the lower bound.
_MOST_KEPT_FLOWS = 2**27  # Edges times labels. Past it, only the first labels keep theirs.


def expand_labels(search: Search, cycles: float, enough: float = 0.0) -> None:
    """Expand each label in turn, until a cycle gains no more than `enough`, or the next could not."""
    facts = require_pairwise(search.lowered, "expansion")
    if facts.expansion_fault and facts.has_parallel_edges:
        facts = sum_edges_for_moves(search.lowered)
    if facts.expansion_fault:
        table, a, b, c = facts.expansion_fault
        entry = _describer(search, facts, table)
        raise ValueError(
            f"method 'expansion' needs a metric, but {entry(a, c)} + {entry(b, b)} is more than "
            f"{entry(a, b)} + {entry(b, c)}, which breaks the triangle inequality; "
            "use 'auto', 'swap' or 'trws'"
        )
    mover, edges = _mover(search, facts, "expansion"), len(facts.graph.which)
    kept = min(facts.labels, _MOST_KEPT_FLOWS // max(edges, 1)) * (cycles > 1)
    flows, turns = [*np.empty((kept, edges)), *np.empty((facts.labels - kept, 0))], itertools.count()

    def move(label: int) -> float:
        return search.watch.run(expand, mover, label, flows[label], next(turns) >= facts.labels)

    _cycle(search, mover, range(facts.labels), move, cycles, enough)


def swap_labels(search: Search, cycles: float, enough: float = 0.0) -> None:
    """Swap each pair of labels in turn."""
    facts = require_pairwise(search.lowered, "swap")
    if facts.swap_fault and facts.has_parallel_edges:
        facts = sum_edges_for_moves(search.lowered)
    if facts.swap_fault:
        table, a, b = facts.swap_fault
        entry = _describer(search, facts, table)
        raise ValueError(
            f"method 'swap' needs a semimetric, but {entry(a, a)} + {entry(b, b)} is more than "
            f"{entry(a, b)} + {entry(b, a)}; use 'auto' or 'trws'"
        )
    mover, held = _mover(search, facts, "swap"), np.empty(facts.size + 1, np.uint32)

    def move(label: int) -> float:
        return search.watch.run(swap, mover, label, *grouped(mover.state, facts.labels), held)

    _cycle(search, mover, range(facts.labels - 1), move, cycles, enough)


def jump_labels(search: Search, cycles: float, enough: float = 0.0, longest: int | None = None) -> None:
    """Jump up and down by halving steps. That minimizes a convex model exactly.

    See Kolmogorov and Shioura, "New algorithms for convex cost tension problem with application to computer
    vision" (2009).
    """
    facts = require_pairwise(search.lowered, "jump")
    mover, is_settled = _mover(search, facts, "jump"), False
    for power in reversed(range((longest or max(1, facts.labels // 4)).bit_length())):
        steps = (2**power, -(2**power))
        is_settled = _cycle(
            search, mover, steps, lambda step: search.watch.run(jump, mover, step), cycles, enough
        )
    if is_settled and facts.is_convex:
        search.prove()


def _mover(search: Search, facts: PairFacts, method: str) -> Mover:
    search.begin(method)
    state, (paid, slack) = search.start(), np.empty((2, facts.size))
    nodes = np.empty(facts.size + 1, np.uint32)
    mover = Mover(facts.graph, new_network(facts.graph), state, state.copy(), paid, slack, nodes)
    prepare(mover, np.ptp(facts.graph.tables, axis=(1, 2)))
    return mover


def _cycle(
    search: Search,
    mover: Mover,
    choices: Sequence[int],
    move: Callable[[int], float],
    cycles: float,
    enough: float,
) -> bool:
    """Make the moves in turn. Returns whether they ended because none of them changes the state."""
    idle = 0
    while cycles > 0 and not search.is_over:
        gain, cycles = 0.0, cycles - 1
        search.progress.expect(len(choices))
        for choice in choices:
            if idle >= len(choices) or search.watch.is_over:
                break
            change = move(choice)
            gain, idle = gain - change, 0 if change else idle + 1
            search.progress.tick(1)
        search.offer(mover.state)
        if idle >= len(choices) or (
            enough and min(gain, (search.energy - search.bound) / _GAP_PER_GAIN) <= enough
        ):
            break
    return idle >= len(choices) and not search.watch.is_over


def _describer(search: Search, facts: PairFacts, table: int) -> Callable[[int, int], str]:
    """Writes entries of a table with the labels of an edge that has it."""
    edge, labels = int((facts.graph.which == table).argmax()), search.lowered.labels
    first, second = (labels.table[labels.which[end]].tolist() for end in facts.ends[edge])

    def entry(a: Any, b: Any) -> str:
        return f"V({first[a]!r}, {second[b]!r})"

    return entry
