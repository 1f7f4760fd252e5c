"""Folding a lattice so that one vector holds many sites that do not touch.

The flattened lattice is cut into equal strips, one per *lane*. Site `i` goes to *cell* `i % length`,
in lane `i // length`. A bond is a jump in flat position, so all the sites of a cell have their
neighbours in one other cell, moved by a whole number of lanes. If `length` divides no jump, that is
never the cell itself, and its lanes can be updated together. This holds for any shape, boundary and
offsets.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..domains import Grid
from ..domains.grid import Box, Offset, opposite
from .colouring import colour_rows


@dataclass(frozen=True)
class Fold:
    grid: Grid
    directions: list[Offset]  # Each offset, then its opposite
    lanes: int
    order: np.ndarray  # The cells in the order of updates, which is also how they are stored
    colours: np.ndarray  # The colour of each cell in that order; cells of one colour do not touch
    slots: np.ndarray  # Where each cell is stored. Slots 0 and `length + 1` are padding.

    @property
    def length(self) -> int:
        return len(self.order)

    def links(self) -> Iterator[tuple[int, Box, np.ndarray, np.ndarray]]:
        """Yield `direction, box, slot, lanes` for each way that a bond can wrap.

        The sites in `box` find their neighbour in `slot[i]`, `lanes[i]` further on, for cell `order[i]`.
        """
        for direction, offset in enumerate(self.directions):
            for box, jump in self.grid.shifts(offset):
                lanes, cell = np.divmod(self.order + jump, self.length)
                yield direction, box, self.slots[cell], lanes

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Per-site `values` as (slot, lane), with zeros where there is no site."""
        strips = np.zeros(self.lanes * self.length, values.dtype)
        strips[: self.grid.size] = values.ravel()
        cells = np.zeros((self.length + 2, self.lanes), values.dtype)
        cells[1:-1] = strips.reshape(self.lanes, self.length).T[self.order]
        return cells

    def towards(self, direction: int, per_bond: np.ndarray) -> np.ndarray:
        """For each site, the value on its bond in this direction; 0 where it has none.

        `per_bond` is one number, or has each bond's value at its first site.
        """
        grid, offset = self.grid, self.directions[direction - direction % 2]
        values = np.zeros(grid.shape, per_bond.dtype)
        values[grid.span(offset)] = per_bond[grid.span(offset)] if per_bond.ndim else per_bond
        return np.roll(values, offset, range(grid.ndim)) if direction % 2 else values


def fold(grid: Grid, offsets: Sequence[Offset], lanes: int) -> Fold:
    length = strip_length(grid, offsets, lanes)
    cells = np.arange(length)
    colours = colour_rows(length, _touching(grid, offsets, length))
    # Within a colour, by column: a thread's share is then a band that seldom looks outside itself.
    columns = cells % grid.shape[-1] if length % grid.shape[-1] == 0 else cells
    order = np.lexsort((columns // 64, colours))
    slots = np.empty(length, np.int64)
    slots[order] = cells + 1
    directions = [each for offset in offsets for each in (offset, opposite(offset))]
    return Fold(grid, directions, lanes, order, colours[order], slots)


def strip_length(grid: Grid, offsets: Sequence[Offset], lanes: int) -> int:
    """The number of cells: few, and if possible in step with the rows, so that few cells wrap."""
    jumps, length = _jumps(grid, offsets), -(-grid.size // lanes)
    candidates = np.arange(length, length + min(length // 8, grid.shape[-1]) + 1)
    while not (usable := (jumps[:, None] % candidates).all(axis=0)).any():
        candidates = candidates + len(candidates)
    candidates = candidates[usable]
    return int(
        min(candidates.tolist(), key=lambda cells: cells * (1 + 0.15 / math.gcd(cells, grid.shape[-1])))
    )


def _touching(grid: Grid, offsets: Sequence[Offset], length: int) -> np.ndarray:
    """Pairs of cells that a bond may join."""
    cells = np.arange(length)
    period = math.gcd(length, grid.shape[-1])
    pairs = [np.empty((0, 2), int)]
    for offset in offsets:
        for box, jump in grid.shifts(offset):
            # The columns of a cell's sites are equal modulo `period`, which rules some cells out.
            some = cells[(cells - box[-1].start) % period < box[-1].stop - box[-1].start]
            pairs.append(np.column_stack([some, (some + jump) % length]))
    return np.concatenate(pairs)


def _jumps(grid: Grid, offsets: Sequence[Offset]) -> np.ndarray:
    return np.array([jump for offset in offsets for _, jump in grid.shifts(offset)], np.int64)
