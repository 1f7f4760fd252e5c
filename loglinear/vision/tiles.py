"""Working on an image tile by tile, so that time is linear and memory is bounded."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ..domains.grid import Box
from ..runtime.progress import progress_bar
from ..runtime.threads import Workers


def by_tiles(
    solve: Callable[[Box], np.ndarray],
    out: np.ndarray,
    sides: Sequence[int],
    margins: Sequence[int],
    threads: int | None,
    progress: bool | None,
    blend: bool = True,
) -> np.ndarray:
    """Fill `out` (channel, *shape), which is zero, with `solve(box)` for boxes that overlap by two margins.

    The outer half of a margin is dropped. With `blend`, one tile fades into the next over the rest.
    """
    cuts = [_cuts(*axis, blend) for axis in zip(out.shape[1:], sides, margins, strict=True)]
    tiles = list(itertools.product(*cuts))
    boxes = [tuple(span for span, _ in tile) for tile in tiles]
    with Workers(threads) as workers, progress_bar(progress, len(tiles), "solving", "tiles") as bar:
        for tile, box, result in zip(tiles, boxes, workers.map(solve, boxes), strict=True):
            out[:, *box] += result * math.prod(np.ix_(*(shares for _, shares in tile)))
            bar.tick(1)
    return out


def _cuts(length: int, side: int, margin: int, blend: bool) -> list[tuple[slice, np.ndarray]]:
    """Along one axis: each tile's span, and its share of the result there."""
    borders = np.linspace(0, length, max(1, round(length / side)) + 1).round().astype(int).tolist()
    cuts = []
    for start, end in itertools.pairwise(borders):
        span = slice(max(start - margin, 0), min(end + margin, length))
        centres = np.arange(span.start, span.stop) + 0.5
        inside = np.minimum(centres - (start or -np.inf), (end if end < length else np.inf) - centres)
        cuts.append((span, (0.5 + inside / (margin if blend else 1)).clip(0, 1).astype(np.float32)))
    return cuts
