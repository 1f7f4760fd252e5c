"""Small graph algorithms that lowering needs."""

import numpy as np

from .compiling import inline, kernel


@kernel
def colour_greedily(
    starts: np.ndarray,
    scopes_of: np.ndarray,
    scope_starts: np.ndarray,
    members: np.ndarray,
    colours: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Give each variable in turn the lowest colour that is not yet in any of its scopes.

    Variable `v` is in `scopes_of[starts[v]:starts[v + 1]]`, and `members` lists scopes likewise.
    `colours` starts at -1, and `taken` is scratch space of one more entry, also -1.
    """
    for variable in range(len(colours)):
        for scope in scopes_of[starts[variable] : starts[variable + 1]]:
            for other in members[scope_starts[scope] : scope_starts[scope + 1]]:
                if colours[other] >= 0:
                    taken[colours[other]] = variable
        colour = 0
        while taken[colour] == variable:
            colour += 1
        colours[variable] = colour


@kernel
def group_by(keys: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort: `order[starts[k]:starts[k + 1]]` is where `keys` is `k`. `starts` is zero."""
    for key in keys:
        starts[key] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for place in range(len(keys) - 1, -1, -1):
        starts[keys[place]] -= 1
        order[starts[keys[place]]] = place


@inline
def _root(parent: np.ndarray, flipped: np.ndarray, node: int) -> tuple[int, int]:
    """A node's root, and whether the two have opposite signs. Halves the path on the way."""
    sign = 0
    while parent[node] != node:
        above = parent[node]
        flipped[node] ^= flipped[above]
        parent[node] = parent[above]
        sign ^= flipped[node]
        node = parent[node]
    return node, sign


@kernel
def satisfy_bonds(ends: np.ndarray, couplings: np.ndarray, parent: np.ndarray, flipped: np.ndarray) -> bool:
    """Set `flipped` so that every bond is content, or return False at the first frustrated loop.

    `parent` starts as 0, 1, 2, ... and `flipped` as zeros.
    """
    for edge in range(len(ends)):
        first, first_sign = _root(parent, flipped, ends[edge, 0])
        second, second_sign = _root(parent, flipped, ends[edge, 1])
        mismatch = first_sign ^ second_sign ^ (couplings[edge] < 0)
        if first != second:
            parent[max(first, second)], flipped[max(first, second)] = min(first, second), mismatch
        elif mismatch:
            return False
    for node in range(len(parent)):  # Parents come before their children.
        flipped[node] ^= flipped[parent[node]]
    return True
