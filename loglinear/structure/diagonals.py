"""A lattice's bonds as *diagonals*: from each site in a mask of bits to the one a fixed jump further on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..domains import Grid
from ..domains.grid import Box, Offset, box_size


class Diagonal(NamedTuple):
    jump: int  # Never negative: a bond that jumps back is listed from its other end.
    backwards: bool  # Whether that was so
    mask: np.ndarray
    words: tuple[int, int]  # The range of words in which the mask has bits
    bonds: int


def mask_words(size: int) -> int:
    """With room for a vector to be read from any word."""
    return size // 64 + 16


def diagonals(grid: Grid, offset: Offset) -> Iterator[Diagonal]:
    return (diagonal(grid.shape, box, jump) for box, jump in grid.shifts(offset))


def diagonal(shape: tuple[int, ...], box: Box, jump: int) -> Diagonal:
    size, back = int(np.prod(shape)), max(-jump, 0)
    sites = np.zeros(back + 64 * mask_words(size), bool)
    sites[:size].reshape(shape)[box] = True
    mask = np.packbits(sites[back:], bitorder="little").view("<u8")
    used = np.flatnonzero(mask)
    return Diagonal(abs(jump), jump < 0, mask, (int(used[0]), int(used[-1]) + 1), box_size(box))
