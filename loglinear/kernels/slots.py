"""Sorting a graph's links into the slices and slots of `few_labels`."""

import numpy as np

from .compiling import kernel
from .few_labels import CLOSES, SCATTERED, SITES, START, TABLE, WEIGHTS


@kernel
def count_slots(
    firsts: np.ndarray, starts: np.ndarray, table_of: np.ndarray, widths: np.ndarray, seen: np.ndarray
) -> None:
    """A slice needs as many slots for a table as any of its variables has links with that table."""
    for piece in range(len(widths)):
        for variable in range(firsts[piece], firsts[piece + 1]):
            for table in range(len(seen)):
                seen[table] = 0
            for table in table_of[starts[variable] : starts[variable + 1]]:
                seen[table] += 1
                widths[piece, table] = max(widths[piece, table], seen[table])


@kernel
def fill_slots(
    firsts: np.ndarray,
    first_slots: np.ndarray,
    links: tuple[np.ndarray, ...],
    places: np.ndarray,
    out: tuple[np.ndarray, ...],
    seen: np.ndarray,
) -> int:
    """Fill the rule's `slots`, `neighbours` and `weights`, all zero. Returns the rows of weights used.

    `first_slots[piece * tables + table]` is the first slot of a slice for a table.
    """
    starts, others, table_of, edges, edge_weights = links
    slots, neighbours, weights = out
    used = 0
    for piece in range(len(firsts) - 1):
        own = first_slots[piece * len(seen) : (piece + 1) * len(seen) + 1]
        first_row = used - own[0]  # Weights go to fresh rows, which are taken back if they repeat.
        for variable in range(firsts[piece], firsts[piece + 1]):
            lane = variable - firsts[piece]
            for table in range(len(seen)):
                seen[table] = 0
            for link in range(starts[variable], starts[variable + 1]):
                slot, place = own[table_of[link]] + seen[table_of[link]], places[others[link]]
                seen[table_of[link]] += 1
                consecutive = lane == 0 or np.int64(slots[slot, START]) + lane == place
                slots[slot, START] = place - lane if consecutive else SCATTERED
                slots[slot, TABLE], neighbours[slot, lane] = table_of[link], place
                slots[slot, CLOSES] |= (others[link] < variable) << lane
                weights[first_row + slot, lane] = edge_weights[edges[link] % len(edge_weights)]
        for slot in range(own[0], own[-1]):
            is_new, row = used == 0, first_row + slot
            for lane in range(SITES):
                weight, weights[row, lane] = weights[row, lane], 0
                weights[used, lane], is_new = weight, is_new or weight != weights[used - 1, lane]
            for lane in range(SITES * (not is_new)):
                weights[used, lane] = 0
            used += is_new
            slots[slot, WEIGHTS] = used - 1
    return used
