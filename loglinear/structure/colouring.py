"""Splitting variables into colours, so that no scope holds two of one colour."""

import itertools

import numpy as np

from ..kernels.graphs import colour_greedily, group_by


def grouped(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `starts, order`, where `order[starts[k]:starts[k + 1]]` lists the places of key `k`."""
    if len(keys) >= 2**32:
        raise MemoryError(
            f"a model can have about 2 billion edges at most, and this one has {len(keys) // 2:,}"
        )
    starts, order = np.zeros(count + 1, np.int64), np.empty(len(keys), np.uint32)
    group_by(np.require(keys, np.uint32, ["C", "W"]), starts, order)
    return starts, order


def owners(starts: np.ndarray) -> np.ndarray:
    """For lists that lie end to end from these starts, the list that each item belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def colour(size: int, members: np.ndarray, scope_starts: np.ndarray) -> np.ndarray:
    """A colour per variable, for scopes `members[scope_starts[s]:scope_starts[s + 1]]`."""
    members, colours = members.astype(np.uint32), np.full(size, -1)
    starts, order = grouped(members, size)
    scopes = np.repeat(np.arange(len(scope_starts) - 1, dtype=np.uint32), np.diff(scope_starts))
    colour_greedily(starts, scopes[order], scope_starts, members, colours, np.full(size + 1, -1))
    return colours


def colour_rows(size: int, ends: np.ndarray) -> np.ndarray:
    """The same for rows of one length."""
    return colour(size, ends.ravel(), np.arange(0, ends.size + 1, ends.shape[1]))


def batch_starts(colours: np.ndarray, most: int) -> np.ndarray:
    """Cut items that are sorted by colour into batches of one colour: the first item of each."""
    edges = np.r_[0, np.flatnonzero(np.diff(colours)) + 1, len(colours)]
    return np.concatenate([np.arange(start, end, most) for start, end in itertools.pairwise(edges)])


def schedule(colours: np.ndarray, most_blocks: float) -> np.ndarray:
    """Cut items that are sorted by colour into the `bounds` (step, block + 1) of `kernels.sweeps`."""
    blocks = 2 ** int(np.log2(np.clip(most_blocks, 1, 256)))  # So that most thread counts divide it.
    if blocks == 1 or not len(colours):
        return np.array([[0, len(colours)]])
    edges = np.r_[0, np.flatnonzero(np.diff(colours)) + 1, len(colours)]
    return edges[:-1, None] + np.diff(edges)[:, None] * np.arange(blocks + 1) // blocks
