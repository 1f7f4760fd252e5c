"""One message along an edge: `out[b] = min over a of (energies[a] + weight * table[a, b])`, or its soft twin.

For a distance that is linear or quadratic, truncated or not, the minimum takes time in proportion to the
labels: Felzenszwalb and Huttenlocher, "Distance transforms of sampled functions" (2012).

`energies` starts at `MARGIN` in `work[0]`, and `lowest` is its least entry. Rows 0 and 1 of `work` have +inf
in their margins, row 2 has 0 at its start and for soft messages at its end, and row 3 is scratch.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import by_class, inline
from .elementary import boltzmann, log2, minimum
from .lanes import least, slide, total
from .vectors import lanes_of, load_line, store

MARGIN = 32
# A shaped table is a function of |a - b| alone, which rises from 0 and is level from its *radius* on.
DENSE, BANDED, LINEAR, QUADRATIC = range(4)


class Least(NamedTuple):
    """Rows are padded to whole vectors by repeating their last entry."""

    rows: np.ndarray  # (2 * table + backwards, sender's label, receiver's label)
    shapes: np.ndarray  # (table,)
    radii: np.ndarray  # (table,), at most MARGIN if BANDED


class Soft(NamedTuple):
    """For `-log2 sum 2 ** -(...)` in place of `min`."""

    rows: np.ndarray
    shapes: np.ndarray
    radii: np.ndarray
    factors: np.ndarray  # `2 ** -(weight * rows)` if each table has one weight; otherwise empty
    mild: float  # Up to this weight, such factors neither overflow nor vanish


@by_class
def transform(
    rule: Any, table: int, weight: float, work: np.ndarray, lowest: float, out: np.ndarray, width: int
) -> None:
    """Fill `out`, less a constant that it returns. `table` is an index into `rule.rows`."""


@inline
def _banded(
    profile: np.ndarray,
    radius: int,
    weight: float,
    energies: np.ndarray,
    lowest: float,
    out: np.ndarray,
    width: int,
) -> None:
    for at in range(0, width, lanes_of(out)):
        best = below = above = load_line(energies, MARGIN + at)
        for step in range(1, radius):
            if width == lanes_of(out):  # A load that straddles a fresh store would have to wait for it.
                below, above = slide(below, above)
            else:
                below = load_line(energies, MARGIN + at - step)
                above = load_line(energies, MARGIN + at + step)
            best = minimum(best, minimum(below, above) + weight * profile[step])
        store(out, at, minimum(best - lowest, weight * profile[radius]))


@inline
def _linear(
    slope: float, cap: float, radius: int, work: np.ndarray, lowest: float, out: np.ndarray, width: int
) -> None:
    """Steps of 1, 2, 4, ... cover the distances within a vector, and a pass each way does the rest."""
    lanes, step, source = lanes_of(out), 1, 0
    while step < min(radius, lanes):
        given, result = work[source], work[1 - source]
        for at in range(MARGIN, MARGIN + width, lanes):
            nearer = minimum(load_line(given, at - step), load_line(given, at + step))
            store(result, at, minimum(load_line(given, at), nearer + slope * work.dtype.type(step)))
        step, source = 2 * step, 1 - source
    running = load_line(work[0], 0)
    for at in range(0, width, lanes):
        running = minimum(load_line(work[source], MARGIN + at), running + slope * lanes)
        store(out, at, running)
    for at in range(width - lanes, -1, -lanes):
        running = minimum(load_line(out, at), running + slope * lanes)
        store(out, at, minimum(running - lowest, cap))


@inline
def _quadratic(
    curve: float, cap: float, count: int, work: np.ndarray, lowest: float, out: np.ndarray, width: int
) -> None:
    """The lower envelope of a parabola at each label: where each has its vertex, and where it takes over."""
    energies, vertices, takeovers, top = work[0, MARGIN:], work[2, MARGIN:], work[3], -1
    for label in range(count):
        if energies[label] - lowest <= cap:
            crossing = 0.0
            while top >= 0:
                gap = label - vertices[top]
                rise = energies[label] - energies[np.uint32(vertices[top])]
                crossing = label + (rise / (curve * gap) - gap) / 2
                if crossing > takeovers[top]:
                    break
                top, crossing = top - 1, 0.0
            top += 1
            vertices[top], takeovers[top] = label, crossing
    for label in range(width - 1, -1, -1):
        while takeovers[top] > label:
            top -= 1
        out[label] = min(
            energies[np.uint32(vertices[top])] + curve * (label - vertices[top]) ** 2 - lowest, cap
        )


@inline
def _dense(rows: np.ndarray, weight: float, energies: np.ndarray, out: np.ndarray, width: int) -> float:
    lowest = load_line(energies, 0)
    for at in range(0, width, lanes_of(out)):
        best = other = load_line(energies, 0)  # Two running minima wait less on each other.
        for label in range(0, len(rows), 2):
            second = min(label + 1, len(rows) - 1)
            best = minimum(
                best, load_line(rows, label * width + at) * weight + energies[np.uint32(MARGIN + label)]
            )
            other = minimum(
                other, load_line(rows, second * width + at) * weight + energies[np.uint32(MARGIN + second)]
            )
        store(out, at, minimum(best, other))
        lowest = minimum(lowest, minimum(best, other))
    for at in range(0, width, lanes_of(out)):
        store(out, at, load_line(out, at) - least(lowest))
    return least(lowest)


@transform.register(Least)
def _least(
    rule: Least, table: int, weight: float, work: np.ndarray, lowest: float, out: np.ndarray, width: int
) -> float:
    rows, shape, radius = rule.rows[table], rule.shapes[table >> 1], rule.radii[table >> 1]
    cap = weight * rows[0, radius]
    if shape == DENSE or cap < 0:
        return _dense(rows, weight, work[0], out, width)
    if shape == BANDED or cap == 0:
        _banded(rows[0], radius if cap else 0, weight, work[0], lowest, out, width)
    elif shape == LINEAR:
        _linear(weight * rows[0, 1], cap, radius, work, lowest, out, width)
    else:
        _quadratic(weight * rows[0, 1], cap, len(rows), work, lowest, out, width)
    return lowest


@inline
def _soft_banded(
    profile: np.ndarray, radius: int, weight: float, work: np.ndarray, out: np.ndarray, width: int
) -> None:
    chances, band, mass = work[2], work[3], load_line(work[2], 0)
    for at in range(0, radius + 1, lanes_of(work)):
        store(band, at, boltzmann(load_line(profile, at) * weight))
    for at in range(MARGIN, MARGIN + width, lanes_of(work)):
        mass += load_line(chances, at)
    for at in range(MARGIN, MARGIN + width, lanes_of(work)):
        sums = load_line(chances, at) * (band[0] - band[radius]) + total(mass) * band[radius]
        for step in range(1, radius):
            sums += (load_line(chances, at - step) + load_line(chances, at + step)) * (
                band[step] - band[radius]
            )
        store(out, at - MARGIN, 0 - log2(sums))


@inline
def _soft_dense(rows: np.ndarray, weight: float, work: np.ndarray, out: np.ndarray, width: int) -> float:
    """Each sum is taken relative to its largest term, so that no weight is too large."""
    constant = _dense(rows, weight, work[0], out, width)
    for at in range(0, width, lanes_of(work)):
        sums, best = load_line(work[2], 0), load_line(out, at) + constant
        for label in range(len(rows)):
            sums += boltzmann(
                load_line(rows, label * width + at) * weight + work[0, np.uint32(MARGIN + label)] - best
            )
        store(out, at, load_line(out, at) - log2(sums))
    return constant


@transform.register(Soft)
def _soft(
    rule: Soft, table: int, weight: float, work: np.ndarray, lowest: float, out: np.ndarray, width: int
) -> float:
    rows, radius, chances = rule.rows[table], rule.radii[table >> 1], work[2]
    is_banded = rule.shapes[table >> 1] == BANDED and weight * rows[0, radius] >= 0
    if abs(weight) > rule.mild or not (is_banded or len(rule.factors)):
        return _soft_dense(rows, weight, work, out, width)
    for at in range(MARGIN, MARGIN + width, lanes_of(work)):
        store(chances, at, boltzmann(load_line(work, at) - lowest))
    if is_banded:
        _soft_banded(rows[0], radius, weight, work, out, width)
        return lowest
    for at in range(0, width, lanes_of(work)):
        sums = load_line(chances, 0)
        for label in range(len(rows)):
            sums += load_line(rule.factors[table], label * width + at) * chances[np.uint32(MARGIN + label)]
        store(out, at, 0 - log2(sums))
    return lowest
