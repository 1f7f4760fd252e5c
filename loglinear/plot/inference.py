"""The figures of marginals, and of a search for the least energy."""

from typing import Any

import numpy as np

from ..inference import Marginals, Minimum
from .layout import panels
from .states import draw_state, is_drawable, shown_sites


def plot_marginals(marginals: Marginals) -> Any:
    model, labels = marginals.model, marginals.model.lowered.labels
    chances = marginals.probabilities.reshape(model.domain.size, -1)
    if is_drawable(model) and len(model.domain.shape) > 1:
        figure, (left, right) = panels(2)
        draw_state(left, model, labels.decode(chances.argmax(axis=1)), "likeliest label")
        figure.colorbar(right.imshow(chances.max(axis=1)[shown_sites(model)], vmin=1 / labels.most, vmax=1))
        right.set(xticks=[], yticks=[], title="its probability")
        return figure
    figure, (axes,) = panels(1)
    shown = np.where(np.arange(labels.most) < labels.counts[:, None], chances, np.nan).T
    image = axes.imshow(shown, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, label="probability")
    axes.yaxis.get_major_locator().set_params(integer=True)
    if model.domain.size <= 30:
        axes.set_xticks(range(len(chances)), list(map(str, model.domain)), rotation=90, parse_math=False)
    if labels.shared and labels.most <= 20:
        axes.set_yticks(range(labels.most), list(map(str, labels.sets[0])), parse_math=False)
    elif model.domain.size <= 12 and labels.most <= 12:
        axes.set_yticks([])
        for row, column in np.argwhere(np.isfinite(shown)):
            style = {"ha": "center", "size": 8, "color": "k" if shown[row, column] > 0.5 else "w"}
            axes.text(column, row, str(labels.of(column)[row]), parse_math=False, **style)
    axes.set(xlabel="variable", ylabel="label", title=marginals.method)
    return figure


def plot_minimum(minimum: Minimum) -> Any:
    figure, cells = panels(1 + is_drawable(minimum.model))
    axes = next(cells)
    axes.plot(minimum.trace, ".-")
    if minimum.lower_bound > -np.inf:
        axes.axhline(minimum.lower_bound, color="0.5", linestyle="--", label="lower bound")
        axes.legend(frameon=False)
    axes.set(xlabel="stage", ylabel="best energy so far", title=minimum.method)
    for axes in cells:
        draw_state(axes, minimum.model, minimum.state, f"energy {minimum.energy:.8g}")
    return figure
