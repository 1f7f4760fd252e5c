"""Two-label lattices stored one bit a site, in *cells* of 512 lanes (see `structure.folding`)."""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel
from .vectors import WORDS, funnel, load, stack_array, store

_TILE = 512  # Cells moved at a time between a lattice and its bits.


class Wiring(NamedTuple):
    """How to collect the neighbours of all the lanes of a cell at once.

    A *piece* is a shifted and masked window on the state. A cell's neighbours in one direction are
    the XOR of one or more pieces; there are several where the lattice wraps around.
    """

    runs: np.ndarray  # (run + 1, 2): first cell and first piece of each run of independent cells
    pieces: np.ndarray  # (piece, 4): source word, shift, mask's word, and the word it goes to
    masks: np.ndarray  # (mask, 8)


@inline
def collect_neighbours(wiring: Wiring, run: int, state: np.ndarray, neighbours: np.ndarray) -> None:
    """Fill `neighbours` (cell of the run, direction, word), which must be zero."""
    pieces = wiring.pieces
    for piece in range(np.uint64(wiring.runs[run, 1]), np.uint64(wiring.runs[run + 1, 1])):
        source = pieces[piece, 0]
        shift = pieces[piece, 1]
        mask = pieces[piece, 2]
        target = pieces[piece, 3]
        # A shift of 64 or more says that the window runs on into the next word.
        window = funnel(load(state, source + (shift >> 6), WORDS), load(state, source, WORDS), shift)
        store(
            neighbours, target, load(neighbours, target, WORDS) ^ (window & load(wiring.masks, mask, WORDS))
        )


@kernel
def pack(rows: np.ndarray, slots: np.ndarray, width: int, cells: np.ndarray) -> None:
    """Store 0/1 `rows` (chain, site) in `cells` (group, slot, word), `width` words to a chain."""
    length = len(slots)
    tile = stack_array(_TILE, np.uint64)
    for chain in range(len(rows)):
        for part in range(width):
            group, word = divmod(chain * width + part, WORDS)
            for first in range(0, length, _TILE):
                count = min(_TILE, length - first)
                for cell in range(count):
                    tile[cell] = 0
                for bit in range(64):
                    start = (64 * part + bit) * length + first
                    sites = rows[chain, start : start + count]
                    for cell in range(len(sites)):
                        tile[cell] |= np.uint64(sites[cell]) << np.uint64(bit)
                for cell in range(count):
                    cells[group, slots[first + cell], word] = tile[cell]


@kernel
def unpack(
    cells: np.ndarray, slots: np.ndarray, width: int, labels: np.ndarray, out: np.ndarray, first_draw: int
) -> None:
    """Write `cells` (group, draw, slot, word) as two `labels` into `out` (chain, draw, site)."""
    length, low, high = len(slots), labels[0], labels[1]
    tile = stack_array(_TILE, np.uint64)
    for chain in range(len(out)):
        for draw in range(cells.shape[1]):
            for part in range(width):
                group, word = divmod(chain * width + part, WORDS)
                for first in range(0, length, _TILE):
                    count = min(_TILE, length - first)
                    for cell in range(count):
                        tile[cell] = cells[group, draw, slots[first + cell], word]
                    for bit in range(64):
                        start = (64 * part + bit) * length + first
                        if start >= out.shape[2]:
                            break
                        sites = out[chain, first_draw + draw, start : start + count]
                        lane = np.uint64(1 << bit)
                        for cell in range(len(sites)):
                            sites[cell] = high if tile[cell] & lane else low
