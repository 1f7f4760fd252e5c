"""A two-label lattice laid out for the bit kernels: 64 lanes to a word, eight words to a cell.

A large lattice fills all eight words. Small ones take a word each, so eight chains share a cell.
"""

from functools import cached_property

import numpy as np

from ..domains import Grid
from ..domains.grid import Offset
from ..kernels.bit_spins import MAX_NEIGHBOURS
from ..kernels.cells import Wiring, pack
from ..kernels.vectors import WORDS
from ..runtime.memory import aligned, aligned_zeros, require_memory
from .colouring import batch_starts, schedule
from .folding import fold
from .spins import Spins

RUN = 16  # Cells whose neighbours are collected in one go.
_CELLS_PER_BLOCK = 320
_SORTED = 255  # In place of a count of bonds: the site needs no kind, or has one.
_MAX_CLASSES = 56  # Past this many chances to choose from, computing each site's own is faster.


def estimate_coupling_bytes(grid: Grid, offset_count: int) -> int:
    """Return the size of `BitLattice.gaps` if the number of neighbors alone requires it, and otherwise 0."""
    degree = 2 * offset_count
    return 8 * degree * grid.size if degree > MAX_NEIGHBOURS else 0


class BitLattice:
    def __init__(self, spins: Spins, grid: Grid, couplings: dict[Offset, np.ndarray], width: int) -> None:
        require_memory(
            estimate_coupling_bytes(grid, len(couplings)), "the couplings", "use a smaller lattice"
        )
        self.width = width  # words per chain
        self.fold = fold(grid, list(couplings), 64 * width)
        self._spins, self._grid, self._couplings = spins, grid, list(couplings.values())
        self.degree = len(self.fold.directions)
        colours = self.fold.colours
        self._runs = batch_starts(colours, RUN)
        self.bounds = schedule(colours[self._runs], min(len(colours) / _CELLS_PER_BLOCK, 64))

    def mask(self, sites: np.ndarray) -> np.ndarray:
        """A boolean per site as bits (slot, word), the same for every chain of a cell."""
        cells = aligned_zeros((1, self.fold.length + 2, WORDS), np.uint64)
        pack(
            np.array(sites, bool, copy=None).reshape(1, -1).view(np.uint8), self.fold.slots, self.width, cells
        )
        cells[..., self.width :] = cells[..., :1]
        return cells[0]

    @cached_property
    def free(self) -> np.ndarray:
        pinned = self._spins.pinned
        return self.mask(np.ones(self._grid.size, bool) if pinned is None else pinned == 0)

    @cached_property
    def strength(self) -> float | None:
        """|J|, if it is the same on all the bonds that are present."""
        largest = max((float(np.abs(each).max()) for each in self._couplings), default=0.0)
        same = all((_close(np.abs(each), largest) | (each == 0)).all() for each in self._couplings)
        return largest if same and 0 < self.degree <= MAX_NEIGHBOURS else None

    @cached_property
    def kinds(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The `kinds` and `gaps` of a `BitRule`, or None if the sites differ in too many ways."""
        if self.strength is None:
            return None
        bonds = np.zeros(self._grid.shape, np.uint8)
        for direction, offset in enumerate(self.fold.directions):
            if (coupling := self._couplings[direction // 2]).ndim:
                bonds += self.fold.towards(direction, coupling != 0)
            else:
                bonds[self._grid.span(offset)] += 1
        field, pinned, bonds = self._spins.field, self._spins.pinned, bonds.ravel()
        if pinned is not None:
            bonds[pinned != 0] = _SORTED
        members = np.empty(len(bonds), bool)
        masks: list[np.ndarray] = []
        gaps = []
        while bonds[site := int(bonds.argmin())] != _SORTED:
            if (len(masks) + 1) * (self.degree + 1) > _MAX_CLASSES:
                return None
            own_field = field[site % len(field)]
            np.equal(bonds, bonds[site], out=members)
            if len(field) > 1:
                members &= _close(field, own_field)
            masks.append(self.mask(members))
            gaps.append(2 * (self.strength * int(bonds[site]) - own_field))
            np.copyto(bonds, _SORTED, where=members)
        return (aligned(np.stack(masks, axis=1)), np.array(gaps)) if masks else None

    @cached_property
    def gaps(self) -> np.ndarray:
        """The `gaps` of a `RealRule`."""
        fold, field = self.fold, self._spins.field
        shape = (fold.length + 2, self.width, 8, self.degree + (len(field) > 1), 8)
        require_memory(8 * np.prod(shape, dtype=float), "real-valued couplings", "use a smaller lattice")
        gaps = aligned_zeros(shape, np.float64)
        for row in range(shape[3]):
            values = -4 * fold.towards(row, self._couplings[row // 2]) if row < self.degree else -2 * field
            gaps[..., row, :] = fold.spread(values).reshape(*shape[:3], 8)
        return gaps

    @cached_property
    def wiring(self) -> Wiring:
        """With `kinds`, a neighbour's bit says whether it pulls up; otherwise, whether it is up."""
        fold, wide, pulling = self.fold, self.width > 1, self.kinds is not None
        in_run = np.arange(fold.length) - np.repeat(self._runs, np.diff(self._runs, append=fold.length))
        pieces, masks = [np.empty((0, 5), np.int64)], [np.empty((0, WORDS), np.uint64)]

        def add(direction: int, sites: np.ndarray, source: np.ndarray, shift: np.ndarray) -> None:
            mask = self.mask(sites)[1:-1]
            cells = np.flatnonzero(np.bitwise_or.reduce(mask, axis=1))
            mask = mask[cells]
            is_new = np.r_[True, (mask[1:] != mask[:-1]).any(axis=1)][: len(cells)]
            number = sum(map(len, masks)) + np.cumsum(is_new) - 1
            target = in_run[cells] * self.degree + direction
            pieces.append(
                np.column_stack([cells, source[cells], shift[cells], WORDS * number, WORDS * target])
            )
            masks.append(mask[is_new])

        sites = np.empty(self._grid.shape, bool)
        for direction, box, slot, lanes in fold.links():
            coupling, sites[...] = self._couplings[direction // 2], False
            sites[box] = True
            if pulling and coupling.ndim:
                sites &= fold.towards(direction, coupling != 0)
            shift = lanes % 64
            add(direction, sites, WORDS * slot + wide * (lanes // 64), shift + 64 * (wide & (shift > 0)))
        for direction in range(self.degree if pulling else 0):
            if (negative := np.asarray(self._couplings[direction // 2] < 0)).any():
                # Slot 0 holds ones, so a piece of it turns these neighbours over.
                add(direction, fold.towards(direction, negative), 0 * in_run, 0 * in_run)
        table = np.concatenate(pieces)
        table = table[np.argsort(table[:, 0], kind="stable")]
        first_cells = np.r_[self._runs, fold.length]
        runs = np.column_stack([first_cells + 1, np.searchsorted(table[:, 0], first_cells)])
        return Wiring(runs, table[:, 1:].astype(np.uint32), aligned(np.concatenate(masks)))


def _close(values: np.ndarray, value: float) -> np.ndarray:
    """Equal but for the rounding in sums of table entries."""
    return np.abs(values - value) <= 1e-14 * abs(value)
