"""`minimize(method="auto")`: the surest method that the model's structure allows, chosen by counted work."""

import math
from collections.abc import Callable
from contextlib import suppress

from ..exact import Cases, TooLarge
from ..runtime.memory import clamp_memory_budget
from ..runtime.stopping import OutOfTime
from ..structure.pair_facts import PairFacts
from ..structure.potentials import lowest_conceivable
from ..structure.table_graph import table_memory
from .blocks import SMALL_TABLES, descend_by_blocks
from .cuts import can_cut, cut
from .icm import descend_by_variables
from .mini_buckets import search_by_mini_buckets, suits_mini_buckets
from .moves import expand_labels, jump_labels, swap_labels
from .pair_messages import message_memory
from .patterns import cut_with_patterns
from .propagation import max_product
from .search import Search
from .trws import reweight

SMALL = 2**16  # Variables times labels, up to which thoroughness costs little.
_TINY = 2048  # Variables, up to which even a metric model is worth annealing.
_TOLERANCE = 1e-3
_QUICK_TREE = 3e7  # Bytes.
# Cautious guesses, for what to attempt within a time limit.
_TREE_BYTES_PER_SECOND = 1e8
_ORDERED_PER_SECOND = 1e4
_MINI_BUCKET_SECONDS = 5


def by_tree(search: Search, max_memory: float) -> None:
    tree = Cases(search.lowered, search.watch, 1.0, max_memory, search.progress)
    search.begin("exact")
    with suppress(OutOfTime):
        search.offer(tree.best())
        search.prove()


def by_best_methods(
    search: Search, tolerance: float | None, max_memory: float, anneal: Callable[[], None]
) -> None:
    lowered = search.lowered
    if can_cut(lowered):
        return cut(search)
    cut_with_patterns(search)
    is_small = lowered.domain.size * lowered.labels.most <= SMALL
    tables = table_memory(lowered.potentials, lowered.labels)
    tolerance = (0 if is_small else _TOLERANCE) if tolerance is None else tolerance
    if is_small:
        _try_tree(search, min(max_memory, tables + _QUICK_TREE))
    if not search.is_proved and (is_small or lowered.pair_facts is None):
        search.bound = lowest_conceivable(lowered.potentials)  # It proves a solution of a puzzle.
    facts = None if search.is_proved else lowered.pair_facts
    if facts is not None:
        _by_messages_and_cuts(search, facts, tolerance, max_memory)
    is_finished = facts is not None and not facts.swap_fault and lowered.domain.size > _TINY
    _try_tree(search, min(max_memory, tables + 10 * _QUICK_TREE) if is_finished else max_memory)
    if search.is_over or is_finished:
        return None
    if facts is None and tables < SMALL_TABLES:
        max_product(search, None, None, None)
    if (
        not search.is_proved
        and suits_mini_buckets(lowered)
        and search.watch.seconds_left > _MINI_BUCKET_SECONDS
    ):
        search_by_mini_buckets(search, max_memory)
    if not search.is_proved:
        anneal()
    if not search.is_over:
        descend_by_blocks(search) if tables < SMALL_TABLES else descend_by_variables(search, 100)
    return None


def _try_tree(search: Search, max_memory: float) -> None:
    seconds = search.watch.seconds_left
    if not search.is_over and search.lowered.domain.size < _ORDERED_PER_SECOND * seconds:
        with suppress(TooLarge):
            by_tree(search, min(max_memory, _TREE_BYTES_PER_SECOND * seconds))


def _by_messages_and_cuts(search: Search, facts: PairFacts, tolerance: float, max_memory: float) -> None:
    """Messages find the broad shapes, and cuts finish them. Only expansions can finish a rough job."""
    if facts.is_convex:
        return jump_labels(search, math.inf)
    floor, patience = math.inf, max(tolerance * (20 if facts.expansion_fault else 250), 1e-3)
    if has_messages := message_memory(facts, 1) <= clamp_memory_budget(max_memory):
        floor = reweight(search, 1000, tolerance, min(patience, 0.25), 0.3 if facts.swap_fault else 1)
    if search.is_over or facts.swap_fault:
        return None
    enough = tolerance * (search.energy - floor) if floor < search.energy < math.inf else 0.0
    if facts.are_distances and (facts.labels > 16 or facts.expansion_fault):
        jump_labels(search, 10, enough / 10, longest=1 if has_messages else None)
    if search.energy - search.bound > enough and not search.is_over:
        (swap_labels if facts.expansion_fault else expand_labels)(
            search, 20 if has_messages else 3, 2 * enough
        )
    return None
