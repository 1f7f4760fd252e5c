"""A distance as a heat map."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from ..features.metrics import distance_table
from .layout import own_axes

_MOST_TICKS = 12


def draw_distance(distance: Any, labels: Any = None, *, ax: Any = None) -> Any:
    """A heat map of any function of two labels, or of a (K, K) table. Forbidden pairs are red.

    Args:
        labels: A count or a sequence of values; by default 16, or as many as a table has.
        ax: The matplotlib axes to draw on, which are returned; by default those of a new figure.

    >>> ax = draw_distance(lambda a, b: min(abs(a - b), 4), labels=10)
    """
    if labels is None:
        labels = 16 if callable(distance) else len(distance)
    values, table = distance_table(distance, labels)
    ax, ticks = own_axes(ax), range(0, len(values), -(-len(values) // _MOST_TICKS))
    image = ax.imshow(np.ma.masked_invalid(table), cmap=colormaps["viridis"].with_extremes(bad="#d62728"))
    ax.figure.colorbar(image, cax=ax.inset_axes([1.04, 0, 0.05, 1]))
    for set_ticks in ax.set_xticks, ax.set_yticks:
        set_ticks(ticks, [str(values[tick]) for tick in ticks], parse_math=False)
    ax.set(xlabel="second label", ylabel="first label")
    ax.set_title(str(getattr(distance, "__name__", distance)) if callable(distance) else "", parse_math=False)
    return ax
