"""Figures, and rows of panels."""

from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


class ShownOnce(Figure):
    """As the value of a notebook's cell it leaves pyplot, which would show it again when the cell ends."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if "inline" in plt.get_backend():
            plt.close(self)
        return {}


def new_figure(width: float, height: float) -> Any:
    return plt.figure(figsize=(width, height), layout="constrained", FigureClass=ShownOnce)


def own_axes(ax: Any) -> Any:
    """The user's axes, or those of a new figure."""
    return new_figure(4.2, 3.5).add_subplot() if ax is None else ax


def panels(count: int) -> tuple[Any, Iterator[Any]]:
    """A figure with `count` axes, three to a row, or two by two."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(max(4 * columns, 5.5), 3.2 * rows + 0.3)
    cells = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in cells:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, iter(cells)
