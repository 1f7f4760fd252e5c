"""The layers of a neural net, and their gradients, in float32.

Activations have a row for each site of each example, and channels along the lanes. Row 0 stands for all that
is past an open border, and stays 0. `neighbours[row, tap]` is the row that a tap of the stencil reads, so one
kernel serves any dimension, boundary and dilation, and with one tap a dense layer. Weights have shape (panel,
tap, input channel, PANEL), a *panel* being as many output channels as are worked on at once.
"""

import numpy as np

from .compiling import has_wide_vectors, inline, kernel
from .elementary import maximum, minimum
from .vectors import full, load, square_root, stack_array, store, where

PANEL = 32

_TILE = 8 if has_wide_vectors() else 2  # Panels of sums that fit the registers.
_SUMS = _TILE * PANEL
_ROWS_IN_CACHE = 96


@inline
def _add_outer(sums: np.ndarray, values: np.ndarray, starts: np.ndarray, at: int, panel: np.ndarray) -> None:
    for place in range(_TILE):
        value = values[np.uint64(starts[place] + at)]
        store(sums, place * PANEL, load(sums, place * PANEL, PANEL) + value * panel)


@inline
def _add_row(sums: np.ndarray, own: int, values: np.ndarray, row: int, width: int) -> None:
    for lane in range(0, width, PANEL):
        at = own * width + lane
        store(sums, at, load(sums, at, PANEL) + load(values, row * width + lane, PANEL))


@kernel
def convolve(
    inputs: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    skipped: np.ndarray,
    gates: np.ndarray,
    floor: float,
    rows: np.ndarray,
    first_channel: int,
    last_channel: int,
    out: np.ndarray,
) -> None:
    """`out[rows, channels] = max(floor, bias + convolution + skipped)`, and 0 where `gates` is not above 0.

    `inputs` is flat. `skipped` and `gates` have the shape of `out`, or are empty.
    """
    (_, taps, channels, _), width = weights.shape, out.shape[1]
    sums, starts = stack_array(_SUMS, np.float32), stack_array(_TILE, np.int64)
    for panel in range(first_channel // PANEL, -(-last_channel // PANEL)):
        for first in range(0, len(rows), _TILE):
            for place in range(_TILE):
                store(sums, place * PANEL, load(bias, panel * PANEL, PANEL))
            for tap in range(taps):
                for place in range(_TILE):
                    starts[place] = (
                        neighbours[rows[np.uint64(min(first + place, len(rows) - 1))], tap] * channels
                    )
                own = (panel * taps + tap) * channels
                for channel in range(channels):
                    _add_outer(sums, inputs, starts, channel, load(weights, (own + channel) * PANEL, PANEL))
            for place in range(_TILE):
                at = rows[np.uint64(min(first + place, len(rows) - 1))] * width + panel * PANEL
                result = load(sums, place * PANEL, PANEL)
                if len(skipped):
                    result += load(skipped, at, PANEL)
                if len(gates):
                    result = where(load(gates, at, PANEL) > 0, result, 0)
                store(out, at, maximum(result, floor))


@kernel
def add_weight_slopes(
    inputs: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    count: int,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    """Add to `weights` and `bias` their gradient, given `slopes` of the outputs in rows 1 to `count`."""
    (panels, taps, channels, _), width = weights.shape, slopes.shape[1]
    sums, starts = stack_array(_SUMS, np.float32), stack_array(_TILE, np.int64)
    for place in range(_TILE):
        starts[place] = place
    for first in range(1, count + 1, _ROWS_IN_CACHE):
        rows = range(np.uint64(first), np.uint64(min(first + _ROWS_IN_CACHE, count + 1)))
        for panel in range(panels):
            total = load(bias, panel * PANEL, PANEL)
            for row in rows:
                total += load(slopes, np.int64(row) * width + panel * PANEL, PANEL)
            store(bias, panel * PANEL, total)
            for tap in range(taps):
                for channel in range(0, channels, _TILE):
                    own = ((panel * taps + tap) * channels + channel) * PANEL
                    for place in range(_TILE):
                        store(sums, place * PANEL, load(weights, own + place * PANEL, PANEL))
                    for row in rows:
                        slope = load(slopes, np.int64(row) * width + panel * PANEL, PANEL)
                        _add_outer(sums, inputs, starts, neighbours[row, tap] * channels + channel, slope)
                    for place in range(_TILE):
                        store(weights, own + place * PANEL, load(sums, place * PANEL, PANEL))


@kernel
def embed(
    codes: np.ndarray,
    sources: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
    floor: float,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """The first layer. Its input is one-hot, so each tap adds one row of `table` (tap, code, channel).

    `sources[row, tap]` is a place in `codes`. `places` (site, channel) is the bias.
    """
    taps, kinds, width = table.shape
    for row in rows:
        for lane in range(0, width, PANEL):
            sums = load(places, (row - 1) % len(places) * width + lane, PANEL)
            for tap in range(taps):
                sums += load(table, (tap * kinds + codes[sources[row, tap]]) * width + lane, PANEL)
            store(out, row * width + lane, maximum(sums, floor))


@kernel
def add_embedding_slopes(
    codes: np.ndarray,
    sources: np.ndarray,
    slopes: np.ndarray,
    count: int,
    table: np.ndarray,
    places: np.ndarray,
) -> None:
    """As `add_weight_slopes`."""
    taps, kinds, width = table.shape
    for row in range(1, count + 1):
        _add_row(places, (row - 1) % len(places), slopes, row, width)
    for tap in range(taps):
        for row in range(1, count + 1):
            _add_row(table, tap * kinds + codes[sources[row, tap]], slopes, row, width)


@kernel
def spread(neighbours: np.ndarray, rows: np.ndarray, seen: np.ndarray, out: np.ndarray) -> int:
    """List in `out` the rows that are neighbours of `rows`, and count them. `seen` is False but for row 0."""
    count = 0
    for row in rows:
        for other in neighbours[row]:
            out[np.uint64(count)] = other
            count += not seen[other]
            seen[other] = True
    for place in range(count):
        seen[out[place]] = False
    return count


@kernel
def adam(weights: np.ndarray, gradients: np.ndarray, memory: np.ndarray, settings: np.ndarray) -> None:
    """One step on the sum of `gradients` (share, weight), which it then clears: Kingma and Ba (2015).

    `memory` holds the running means of the gradient, of its square, and of the weights. `settings` holds the
    rate, how far each weight then moves towards 0, and the share of the newest value in each running mean.
    """
    rate, shrinkage, first, second, third = settings[0], settings[1], settings[2], settings[3], settings[4]
    size = len(weights)
    for at in range(0, size, PANEL):
        gradient = full(PANEL, np.float32(0))
        for share in range(len(gradients)):
            gradient += load(gradients, share * size + at, PANEL)
            store(gradients, share * size + at, full(PANEL, np.float32(0)))
        mean, square = load(memory, at, PANEL), load(memory, size + at, PANEL)
        # Subnormal numbers are slow, and weights that get no gradient would fade into them.
        mean = mean + first * (gradient + 1e-20 - mean)
        square = square + second * (gradient * gradient + 1e-16 - square)
        weight = load(weights, at, PANEL) - rate * mean / square_root(square)
        weight -= maximum(minimum(weight, shrinkage), -shrinkage)
        average = load(memory, 2 * size + at, PANEL)
        store(weights, at, weight)
        store(memory, at, mean)
        store(memory, size + at, square)
        store(memory, 2 * size + at, average + third * (weight - average))
