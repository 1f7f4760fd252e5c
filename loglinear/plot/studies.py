"""The figures of correlations, overlaps, hysteresis loops and studies."""

from typing import Any

import numpy as np

from ..physics import Correlation, Loop, Overlap, Study
from .curves import LABELS
from .layout import panels


def plot_correlation(correlation: Correlation) -> Any:
    figure, cells = panels(2)
    value, error = correlation.function.value, correlation.function.error
    for axes, scale, shown in zip(
        cells, ("linear", "log"), (np.isfinite(value), value > 2 * error), strict=True
    ):
        axes.errorbar(
            correlation.distances[shown], value[shown], error[shown], fmt="o-", markersize=3, linewidth=0.8
        )
        axes.set(xlabel="distance r", ylabel="G(r)", yscale=scale if shown.any() else "linear")
    figure.suptitle(f"correlation length {correlation.length}")
    return figure


def plot_overlap(overlap: Overlap) -> Any:
    figure, (axes,) = panels(1)
    # Overlaps are evenly spaced, and bins that are out of step with them would look like a comb.
    spacing = np.diff(np.unique(overlap.values.round(9))).min(initial=0.05)
    width = spacing * np.ceil(0.03 / spacing)
    axes.hist(overlap.values.ravel(), np.arange(1 + spacing / 2, -1 - 2 * width, -width)[::-1], density=True)
    axes.set(xlabel="overlap q", ylabel="P(q)", title=f"⟨q²⟩ = {overlap.mean_square}")
    return figure


def plot_loop(loop: Loop) -> Any:
    figure, (axes,) = panels(1)
    value = loop.magnetization.value
    error = loop.magnetization.error
    steps = np.diff(loop.fields)
    axes.plot(loop.fields, value, color="0.7", linewidth=1)
    rising = np.r_[steps[:1], steps] > 0
    for chosen, marker, label in (~rising, "<", "falling field"), (rising, ">", "rising field"):
        axes.errorbar(
            loop.fields[chosen], value[chosen], error[chosen], fmt=marker, markersize=4, label=label
        )
    axes.set(xlabel="field h", ylabel="magnetization", title=f"T = {loop.temperature:g}, area {loop.area}")
    axes.legend(frameon=False)
    return figure


def plot_study(study: Study) -> Any:
    names = study.main_quantities
    figure, cells = panels(len(names))
    order = np.argsort(study.temperatures)
    for name, axes in zip(names, cells, strict=True):
        for size, value, error in zip(study.sizes, study[name].value, study[name].error, strict=True):
            axes.errorbar(
                study.temperatures[order],
                value[order],
                error[order],
                fmt="o-",
                markersize=3,
                label=f"L = {size}",
            )
        axes.set(xlabel="temperature", ylabel=LABELS[name])
    figure.axes[0].legend(frameon=False, fontsize="small")
    figure.suptitle(repr(study)[len("Study(") : -1], fontsize="medium")
    return figure
