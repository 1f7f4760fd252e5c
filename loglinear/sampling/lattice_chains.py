"""Single-site updates of two-label lattices, with spins stored as bits."""

import numpy as np

from ..domains import Grid
from ..kernels.bit_spins import PLANES, BitRule
from ..kernels.cells import pack, unpack
from ..kernels.real_spins import RealRule
from ..kernels.streams import LAZINESS
from ..kernels.vectors import WORDS
from ..runtime.memory import aligned_zeros
from ..structure.bit_lattice import RUN, BitLattice
from ..structure.folding import strip_length
from ..structure.lowered import Lowered
from ..structure.symmetry import LabelGroup
from .chains import Chains, spin_measures


class LatticeChains(Chains):
    lanes = WORDS

    def __init__(
        self, lowered: Lowered, start: np.ndarray, rng: np.random.Generator, metropolis: bool
    ) -> None:
        spins = lowered.spins
        grid = lowered.domain
        couplings = lowered.couplings
        count = len(start)
        assert spins is not None and isinstance(grid, Grid) and couplings is not None
        width = self.width = _words_per_chain(grid, list(couplings), count)
        lattice = self._lattice = lowered.keep(
            ("bits", width), lambda: BitLattice(spins, grid, couplings, width)
        )
        groups = -(-count * width // WORDS)
        slots = lattice.fold.length + 2
        flipped = lowered.order.flipped
        cells = aligned_zeros((groups, slots, WORDS), np.uint64)
        self._pack_states(start, cells)
        pattern = aligned_zeros(cells.shape[1:], np.uint64) if flipped is None else lattice.mask(flipped)
        common = lattice.wiring, (0,) * lattice.degree
        if lattice.kinds and lattice.strength:
            (kinds, gaps), sides = lattice.kinds, (0,) * (1 + metropolis)
            chances = aligned_zeros(
                (groups, len(sides), len(gaps), lattice.degree + 1, PLANES + 1, WORDS), np.uint64
            )
            self.rule = BitRule(*common, kinds, pattern, gaps, 4 * lattice.strength, chances, sides)
            self.kernel = "lattice-bits"
            work = groups * slots * (24 + chances[0, ..., 0, 0].size)
        else:
            words = np.minimum(count * width - WORDS * np.arange(groups), WORDS)
            varied = len(spins.field) > 1
            self.rule = RealRule(
                *common,
                free=lattice.free,
                pattern=pattern,
                gaps=lattice.gaps,
                fields=(0,) * varied,
                field_gap=0.0 if varied else -2 * spins.field[0],
                metropolis=metropolis,
                coldness=np.empty((groups, WORDS)),
                words=words,
            )
            self.kernel = "lattice-real"
            work = count * width * slots * (30 + 4 * lattice.degree)
        super().__init__(
            lowered,
            count,
            rng,
            state=cells.reshape(groups, -1),
            bounds=lattice.bounds,
            work=work + 100 * groups,
            scratch=(RUN * lattice.degree * WORDS, np.uint64),
            start_measures=spin_measures(lowered, start),
        )

    @property
    def knobs(self) -> np.ndarray:
        return (
            self.rule.chances.reshape(len(self.state), -1, WORDS)
            if isinstance(self.rule, BitRule)
            else super().knobs
        )

    def set_temperatures(self, temperatures: np.ndarray) -> None:
        if not isinstance(self.rule, BitRule):
            return super().set_temperatures(temperatures)
        gaps = self.rule.gaps[:, None] - self.rule.pull * np.arange(self._lattice.degree + 1)
        with np.errstate(over="ignore"):
            odds = np.exp2(
                gaps[..., None] * self.coldness_by_lane(temperatures)[:, None, None]
            )  # Of down to up
        if len(self.rule.sides) == 1:
            chances_of_up = [1 / (1 + odds)]
        else:
            chances_of_up = [(1 - LAZINESS) / np.maximum(odds, 1), 1 - (1 - LAZINESS) * np.minimum(odds, 1)]
        self.rule.chances[:] = binary_digits(np.stack(chances_of_up, axis=1))

    def write(self, history: np.ndarray, out: np.ndarray, first_draw: int) -> None:
        labels = self.lowered.labels
        if not labels.shared or out.dtype.kind not in "biuf" or out.itemsize > 8:
            return super().write(history, out, first_draw)
        raw = f"u{out.itemsize}"  # The kernel only copies bits, so one version serves each item size.
        self._unpack(history, labels.table_as(out.dtype)[0].view(raw), out.view(raw), first_draw)

    def indices(self, history: np.ndarray) -> np.ndarray:
        out = np.empty((self.count, history.shape[1], self.lowered.domain.size), np.uint8)
        self._unpack(history, np.array([0, 1], np.uint8), out, 0)
        return out

    def overwrite_states(self, states: np.ndarray) -> None:
        self.state[:] = 0
        self._pack_states(states, self.state.reshape(len(self.state), -1, WORDS))

    def relabel_history(self, history: np.ndarray, group: LabelGroup, elements: np.ndarray) -> np.ndarray:
        group_count, draw_count = history.shape[:2]
        masks = np.zeros((group_count * WORDS, draw_count), np.uint64)
        masks[: self.count * self.width] = -elements.astype(np.uint64).repeat(self.width, axis=0)
        masks = masks.reshape(group_count, WORDS, draw_count, 1).transpose(0, 2, 3, 1)
        vectors = history.reshape(group_count, draw_count, self._lattice.fold.length + 2, WORDS)
        return np.bitwise_xor(vectors, masks, order="C").reshape(history.shape)

    def _pack_states(self, states: np.ndarray, cells: np.ndarray) -> None:
        pack(states, self._lattice.fold.slots, self.width, cells)
        cells[:, 0] = ~cells[:, 0]  # The wiring expects ones here.

    def _unpack(self, history: np.ndarray, labels: np.ndarray, out: np.ndarray, first_draw: int) -> None:
        cells = history.reshape(*history.shape[:2], self._lattice.fold.length + 2, WORDS)
        unpack(cells, self._lattice.fold.slots, self.width, labels, out, first_draw)


def binary_digits(chances: np.ndarray) -> np.ndarray:
    """For chances (..., word): the first binary digits as words of all ones or zeros, then the next 64."""
    scaled = chances * 2**PLANES
    leading = np.minimum(scaled, 2**PLANES - 1).astype(np.uint64)
    planes = (leading[..., None, :] >> np.arange(PLANES, dtype=np.uint64)[::-1, None]) & 1
    rest = (np.minimum(scaled - leading, 1 - 2.0**-53) * 2.0**64).astype(np.uint64)
    rest[chances == 1] = 2**64 - 1
    return np.concatenate([-planes, rest[..., None, :]], axis=-2)


def _words_per_chain(grid: Grid, offsets: list[tuple[int, ...]], chains: int) -> int:
    """A word each or a whole cell each, whichever makes fewer cells to sweep."""
    narrow, wide = (strip_length(grid, offsets, 64 * words) for words in (1, WORDS))
    return 1 if -(-chains // WORDS) * narrow <= chains * wide else WORDS
