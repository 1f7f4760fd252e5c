"""Lattices of any dimension, and their bonds."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ..runtime.checks import brief, whole_number
from ..runtime.memory import require_memory
from .domain import Domain
from .scopes import Scopes

MAX_SITES = 2**31 - 1
MAX_AXES = 64  # NumPy's limit on the dimensions of an array
_PEAK_BYTES_PER_RUN = 48
_TARGET_RUN_LENGTH = 64

type Offset = tuple[int, ...]
type Box = tuple[slice, ...]


class Grid(Domain):
    """A lattice. A variable is an index tuple, and a state is an array of this shape.

    Args:
        shape: The length of each axis, or one length for a chain.
        periodic: Whether the axes wrap around: one flag for all, or one per axis. A periodic axis of
            length 2 has two bonds; a bond that would wrap onto its own site is left out.
        offsets: One vector per bond direction, by default the unit vectors in axis order.

    >>> triangular = Grid((4, 4), periodic=True, offsets=[(1, 0), (0, 1), (1, 1)])
    >>> len(triangular.edges), len(triangular.along((0, 2)))
    (48, 16)
    >>> list(Grid((2, 2)).edges)
    [((0, 0), (1, 0)), ((0, 1), (1, 1)), ((0, 0), (0, 1)), ((1, 0), (1, 1))]
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        periodic: bool | Sequence[bool] = False,
        offsets: Sequence[Sequence[int]] | None = None,
    ) -> None:
        lengths = np.atleast_1d(shape)
        if len(lengths) > MAX_AXES:
            raise ValueError(f"a grid has at most {MAX_AXES} axes, and shape has {len(lengths):,}")
        self._shape = tuple(whole_number("a grid's length", length) for length in lengths.tolist())
        if not self._shape:
            raise ValueError("a grid needs at least one axis")
        if self.size > MAX_SITES:
            raise ValueError(
                f"a grid has at most {MAX_SITES:,} sites, and shape {brief(self._shape)} has more"
            )
        flags = np.asarray(periodic)
        if not np.isin(flags, (0, 1)).all() or flags.shape not in ((), (self.ndim,)):
            hint = f"; for a shape, write Grid({(*self._shape, periodic)})" * isinstance(periodic, Integral)
            raise ValueError(
                f"periodic takes one flag, or one per axis of {self._shape}; got {periodic!r}{hint}"
            )
        self._periodic = tuple(bool(flag) for flag in np.broadcast_to(flags, self.ndim))
        self._offsets = self._unit_vectors() if offsets is None else tuple(map(self._offset, offsets))
        seen: set[Offset] = set()
        for offset in self._offsets:
            if offset in seen:
                raise ValueError(f"offsets hold {offset} twice")
            if opposite(offset) in seen:
                raise ValueError(f"offsets hold both {opposite(offset)} and {offset}, which are one bond")
            seen.add(offset)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def periodic(self) -> tuple[bool, ...]:
        return self._periodic

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return self._offsets

    @cached_property
    def edges(self) -> Scopes:
        """Every bond: offset by offset, each in row-major order of its first site."""
        return Bonds(self, self._offsets)

    def along(self, offset: Sequence[int]) -> Scopes:
        """The pairs `(site, site + offset)`, for any offset."""
        return Bonds(self, (self._offset(offset),))

    def position(self, variable: Any) -> int:
        index = (variable,) if isinstance(variable, Integral) else variable
        if not isinstance(index, tuple | list) or len(index) != self.ndim:
            example = (0,) * self.ndim
            raise ValueError(
                f"a site of this grid is an index such as {example}, got {brief(variable)}; "
                f"the scope of one site is [{example}], many scopes go in Scopes(rows), "
                "and flat positions in Scopes.from_positions(rows)"
            )
        position = 0
        for coordinate, length in zip(index, self._shape, strict=True):
            if not isinstance(coordinate, int | np.integer) or not 0 <= coordinate < length:
                raise ValueError(f"site {brief(variable)} is not on a grid of shape {self._shape}")
            position = position * length + int(coordinate)
        return position

    def variable(self, position: int) -> tuple[int, ...]:
        index = []
        for length in reversed(self._shape):
            position, coordinate = divmod(int(position), length)
            index.append(coordinate)
        return tuple(reversed(index))

    def positions(self, rows: Any) -> np.ndarray:
        if isinstance(rows, np.ndarray):
            sites = rows[..., None] if rows.ndim == 2 else rows
            if sites.shape[2:] == (self.ndim,) and ((sites >= 0) & (sites < self._shape)).all():
                return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(sites, 2, 0)), self._shape))
            rows = rows.tolist()  # The slow way names the site at fault.
        return super().positions(rows)

    def span(self, offset: Offset) -> Box:
        """The sites from which a bond with this offset starts."""
        axes = list(zip(offset, self._shape, self._periodic, strict=True))
        if all(step % length == 0 if wraps else step == 0 for step, length, wraps in axes):
            return (slice(0, 0),) * self.ndim
        return tuple(slice(0, length) if wraps else _staying(step, length) for step, length, wraps in axes)

    def shifts(self, offset: Offset) -> Iterator[tuple[Box, int]]:
        """Split `span(offset)` into boxes, in each of which the bond is one jump in flat position."""
        if not box_size(self.span(offset)):
            return
        steps_by_axis = [
            (step % length, step % length - length) if wraps else (step,)
            for step, length, wraps in zip(offset, self._shape, self._periodic, strict=True)
        ]
        moving = [
            [step for step in steps if abs(step) < length]
            for steps, length in zip(steps_by_axis, self._shape, strict=True)
        ]
        for steps in itertools.product(*moving):
            jump = sum(step * math.prod(self._shape[axis + 1 :]) for axis, step in enumerate(steps))
            yield tuple(map(_staying, steps, self._shape, strict=True)), jump

    def _unit_vectors(self) -> tuple[Offset, ...]:
        return tuple(tuple(int(i == axis) for i in range(self.ndim)) for axis in range(self.ndim))

    def _offset(self, offset: Any) -> Offset:
        vector = np.atleast_1d(offset)
        if vector.shape != (self.ndim,) or vector.dtype.kind not in "iu" or not vector.any():
            raise ValueError(f"an offset here is {self.ndim} whole numbers, not all 0; got {brief(offset)}")
        return tuple(vector.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self._shape)

    def __repr__(self) -> str:
        flags = self._periodic if len(set(self._periodic)) > 1 else self._periodic[0]
        periodic = f", periodic={flags}" if flags else ""
        offsets = f", offsets={list(self._offsets)}" if self._offsets != self._unit_vectors() else ""
        return f"Grid({self._shape}{periodic}{offsets})"


class Bonds(Scopes):
    """The bonds of a grid along some offsets. It stores nothing per bond."""

    domain: Grid

    def __init__(self, grid: Grid, offsets: tuple[Offset, ...]) -> None:
        self.domain, self.offsets, self.arity = grid, offsets, 2
        # Where the scopes of each offset begin, and where the last end.
        self.starts = [0, *itertools.accumulate(box_size(grid.span(offset)) for offset in offsets)]
        self._count = self.starts[-1]

    @property
    def positions(self) -> np.ndarray:
        grid = self.domain
        require_memory(16 * (self._count + grid.size), f"the positions of {self!r}", "use a smaller grid")
        positions = np.empty((self._count, 2), np.int64)
        sites = np.arange(grid.size).reshape(grid.shape)
        for offset, (start, end) in zip(self.offsets, itertools.pairwise(self.starts), strict=True):
            ahead = np.roll(sites, opposite(offset), tuple(range(grid.ndim)))
            positions[start:end, 0] = sites[grid.span(offset)].ravel()
            positions[start:end, 1] = ahead[grid.span(offset)].ravel()
        return positions

    @property
    def layout(self) -> tuple[int, ...] | None:
        return box_shape(self.domain.span(self.offsets[0])) if len(self.offsets) == 1 else None

    @cached_property
    def runs(self) -> np.ndarray:
        grid = self.domain
        segments = [
            (start, grid.span(offset), box, jump, _count_outer_axes(box, grid.shape))
            for offset, start in zip(self.offsets, self.starts, strict=False)
            for box, jump in grid.shifts(offset)
        ]
        run_counts = [box_size(box[:outer_axes]) for _, _, box, _, outer_axes in segments]
        require_memory(_PEAK_BYTES_PER_RUN * sum(run_counts), f"the index of {self!r}", "use a smaller grid")
        runs = np.empty((sum(run_counts), 4), np.int64)
        full_box = tuple(slice(0, length) for length in grid.shape)
        blocks = np.split(runs, np.cumsum(run_counts, dtype=int))
        for block, (start, span, box, jump, outer_axes) in zip(blocks, segments, strict=False):
            block[:, 0] = start + _compute_run_starts(box, span, outer_axes)
            block[:, 1] = box_size(box[outer_axes:])
            block[:, 2] = _compute_run_starts(box, full_box, outer_axes)
            block[:, 3] = block[:, 2] + jump
        return runs

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bonds) and (self.domain, self.offsets) == (other.domain, other.offsets)

    def __hash__(self) -> int:
        return hash(self.offsets)

    def __repr__(self) -> str:
        return f"<{len(self):,} bonds>"


def opposite(offset: Offset) -> Offset:
    return tuple(-step for step in offset)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(axis.stop - axis.start for axis in box)


def box_size(box: Box) -> int:
    return math.prod(box_shape(box))


def _count_outer_axes(box: Box, shape: tuple[int, ...]) -> int:
    """Return how many leading axes index the runs of `box`. A run spans several short, contiguous axes."""
    lengths = box_shape(box)
    axis = len(shape) - 1
    while axis > 0 and lengths[axis] == shape[axis] and math.prod(lengths[axis:]) < _TARGET_RUN_LENGTH:
        axis -= 1
    return axis


def _compute_run_starts(box: Box, container: Box, outer_axes: int) -> np.ndarray:
    """Return the flat index in `container` of the first site of `box`, for each index of its outer axes."""
    starts = np.zeros(1, np.int64)
    for axis, (inner, outer) in enumerate(zip(box, container, strict=True)):
        coordinates = np.arange(inner.start, inner.stop if axis < outer_axes else inner.start + 1)
        starts = np.add.outer(starts * (outer.stop - outer.start), coordinates - outer.start).ravel()
    return starts


def _staying(step: int, length: int) -> slice:
    """The coordinates that are still on an axis after a step."""
    start = min(max(0, -step), length)
    return slice(start, max(start, min(length, length - step)))
