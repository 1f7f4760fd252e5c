"""Pictures of states."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap

from ..domains import Grid
from ..model import Model

_MAX_SIDE = 1024


def is_drawable(model: Model) -> bool:
    return isinstance(model.domain, Grid)


def shown_sites(model: Model) -> np.ndarray:
    """Positions in two dimensions: the middle slice of more, and every few sites of a huge lattice."""
    positions = np.atleast_2d(np.arange(model.domain.size, dtype=np.int32).reshape(model.domain.shape))
    while positions.ndim > 2:
        positions = positions[len(positions) // 2]
    step = -(-max(positions.shape) // _MAX_SIDE)
    return positions[::step, ::step]


def picture(model: Model, state: np.ndarray) -> np.ndarray:
    """The label indices at `shown_sites`."""
    shown = shown_sites(model)
    return model.lowered.labels.encode(state.reshape(1, -1)[:, shown.ravel()], shown.ravel()).reshape(
        shown.shape
    )


def palette(model: Model) -> Colormap:
    count = model.lowered.labels.most
    if count <= 2:
        return ListedColormap(["#1d3557", "#f4ede0"])
    if model.lowered.order.name == "potts" and count <= 10:
        return ListedColormap(colormaps["tab10"](range(count)))
    return colormaps["viridis"]


def draw_state(axes: Any, model: Model, state: np.ndarray, title: str) -> None:
    image, top = picture(model, state), max(model.lowered.labels.most - 1, 1)
    aspect = "equal" if max(image.shape) < 8 * min(image.shape) else "auto"
    axes.imshow(image, cmap=palette(model), vmin=0, vmax=top, interpolation="nearest", aspect=aspect)
    axes.spines[:].set_visible(True)
    axes.set(xticks=[], yticks=[], title=title)
