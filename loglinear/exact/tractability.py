"""Whether a junction tree is small enough to be preferred to Markov chains."""

import numpy as np

from ..runtime.memory import clamp_memory_budget
from ..structure.lowered import Lowered
from ..structure.table_graph import table_memory
from .plans import TooLarge, plan_tree

CHEAP_ENTRY_COUNT = 2**20  # A few milliseconds.
AFFORDABLE_ENTRY_COUNT = 2**27  # Under a second, and about 1 GB at most.
_ENTRIES_PER_VARIABLE = 64  # A tree of bounded treewidth costs no more than some sweeps, at any size.
_BYTES_PER_ENTRY = 8
_MIN_TEMPERATURE = 1e-200  # Below it, energies over the temperature may overflow.


def has_small_junction_tree(
    lowered: Lowered, temperature: float, max_entry_count: float = CHEAP_ENTRY_COUNT
) -> bool:
    """Whether the cliques hold at most `max_entry_count` entries, plus a few for each variable."""
    if temperature < _MIN_TEMPERATURE:
        return False
    if np.log2(lowered.free.counts).sum() < np.log2(max_entry_count) - 1:
        return True
    entry_limit = max_entry_count + _ENTRIES_PER_VARIABLE * len(lowered.free.positions)
    input_bytes = table_memory(lowered.potentials, lowered.labels)
    max_memory = _BYTES_PER_ENTRY * entry_limit + input_bytes
    if clamp_memory_budget(max_memory) < max_memory:
        return False
    try:
        return plan_tree(lowered, max_memory).entries <= entry_limit
    except TooLarge:
        return False
