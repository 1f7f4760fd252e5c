"""Images of two levels, some of whose pixels have flipped: an Ising model in a field.

See Greig, Porteous and Seheult, "Exact maximum a posteriori estimation for binary images" (1989).
"""

import math

import numpy as np
from scipy.ndimage import uniform_filter

from ..domains.grid import box_shape
from ..features import Feature, distance_to, step
from ..model import Model
from .likeness import by_length, dense_grid, per_edge


def flip_rate(plane: np.ndarray) -> float:
    """The share of flipped pixels, judged where all their neighbours agree. So thin lines do not count."""
    bits, sides = plane == plane.max(), [3 if axis >= plane.ndim - 2 else 1 for axis in range(plane.ndim)]
    ones = (uniform_filter(bits.astype(np.float32), sides) * math.prod(sides)).round() - bits
    flipped = (bits != (ones > 0))[ones % (math.prod(sides) - 1) == 0]
    return float(
        np.clip((flipped.sum() - 2) / max(flipped.size, 1), 1e-6, 0.45)
    )  # A stray or two is no noise.


def two_level_model(plane: np.ndarray, levels: tuple[float, float], flips: float, strength: float) -> Model:
    grid, labels = dense_grid(plane.shape), np.unique(np.array(levels).astype(plane.dtype)).tolist()
    scale = per_edge(by_length(grid, [np.ones(box_shape(grid.span(v)), np.float32) for v in grid.offsets]))
    trust = math.log((1 - flips) / flips)
    smoothness = Feature(grid.edges, step, min(1.5 + 1.3 * trust, 6) * strength, scale, "smoothness")
    return Model(
        grid, labels, [Feature(grid.sites, distance_to(plane, step), trust, name="data"), smoothness]
    )
