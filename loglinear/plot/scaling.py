"""Figures of several sizes together."""

from collections.abc import Sequence
from typing import Any

from ..physics import Curve, Scaling
from .curves import LABELS, describe, draw_band, draw_observable
from .layout import panels


def plot_sizes(curves: Sequence[Curve], extra_panels: int = 0) -> Any:
    names = ["order_parameter", "specific_heat", "susceptibility", "binder"]
    names += (
        ["overlap", "overlap_binder"] if all(curve.overlap for curve in curves) and not extra_panels else []
    )
    figure, cells = panels(len(names) + extra_panels)
    for name, axes in zip(names, cells, strict=False):
        for number, curve in enumerate(curves):
            draw_observable(axes, curve, name, describe(curve.model), f"C{number}", joined=True)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    entries = dict(sorted(zip(labels, handles, strict=True), key=lambda entry: entry[0] == "not converged"))
    figure.axes[0].legend(entries.values(), entries, frameon=False, fontsize="small")
    return figure


def plot_scaling(scaling: Scaling) -> Any:
    figure = plot_sizes(scaling.curves, extra_panels=2)
    critical = scaling.critical_temperature
    *_, crossing, collapse = figure.axes
    for number, (size, smooth, curve) in enumerate(
        zip(scaling.sizes, scaling.smooth, scaling.curves, strict=True)
    ):
        draw_band(crossing, smooth, "binder", f"C{number}")
        scaled = (curve.temperatures / critical.value - 1) * size ** (1 / scaling.nu.value)
        collapse.plot(scaled, curve.binder.value, "o", color=f"C{number}", markersize=3)
    crossing.axvspan(critical.value - critical.error, critical.value + critical.error, color="0.85", zorder=0)
    near = scaling.smooth[max(-2, -len(scaling.smooth))]
    crossing.set(
        xlim=near.temperatures[[0, -1]],
        ylim=sorted(near.binder.value[[0, -1]]),
        title="the crossing, reweighted",
    )
    collapse.set(
        xlabel="$(T / T_c - 1)\\,L^{1/\\nu}$", ylabel=LABELS["binder"], xlim=(-4, 4), title="collapse"
    )
    for axes in figure.axes[:4]:
        axes.axvline(critical.value, color="0.6", linestyle=":", linewidth=1)
    figure.suptitle(
        f"$T_c$ = {critical}, ν = {scaling.nu}" + ("" if scaling.converged else ", not converged")
    )
    return figure
