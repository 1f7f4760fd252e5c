"""The figure of `Samples`."""

from typing import Any

import numpy as np

from ..analysis import autocorrelation
from ..sampling import Samples
from .layout import panels
from .states import draw_state, is_drawable


def plot_samples(samples: Samples) -> Any:
    pictures = min(len(samples.last), 3) if is_drawable(samples.model) else 0
    figure, cells = panels(3 + (samples.ladder is not None) + pictures)
    draws, size = samples.energy.shape[1], samples.model.domain.size
    sweeps = samples.thin * np.arange(draws)
    for name, series in (
        ("energy per site", samples.energy / size),
        ("order parameter |m|", samples.order_parameter),
    ):
        axes = next(cells)
        axes.plot(sweeps, series[:8].T, linewidth=0.7)
        axes.set(xlabel="sweep", ylabel=name)
    axes, lags = next(cells), int(min(draws, 10 + 3 * samples.autocorrelation_time))
    for name, series in ("energy", samples.energy), ("order parameter", samples.order_parameter):
        axes.plot(sweeps[:lags], autocorrelation(series)[:lags], label=name)
    axes.set(xlabel="lag in sweeps", ylabel="autocorrelation")
    axes.legend(frameon=False)
    if samples.ladder is not None:
        axes = next(cells)
        axes.plot(samples.ladder[:-1], samples.swap_rates, "o-")
        axes.set(xlabel="temperature", ylabel="swap rate with the next rung", ylim=(0, 1))
    for chain, axes in enumerate(cells):
        draw_state(axes, samples.model, samples.last[chain], f"chain {chain}, last draw")
    verdict = f"ESS {samples.ess:,.0f}, R-hat {samples.rhat:.2f}" + ", not converged" * (
        not samples.converged
    )
    figure.suptitle(f"T = {samples.temperature:g}, {samples.method}, {verdict}")
    return figure
