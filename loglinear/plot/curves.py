"""The figures of a temperature sweep."""

from typing import Any

import numpy as np

from ..domains import Grid
from ..model import Model
from ..physics import Curve, Smooth, exact
from .layout import panels
from .states import draw_state, is_drawable

_SHOWN = ("energy", "order_parameter", "specific_heat", "susceptibility", "binder")
LABELS = {
    "energy": "energy per site",
    "order_parameter": "magnetization ⟨|m|⟩",
    "specific_heat": "specific heat",
    "susceptibility": "susceptibility",
    "binder": "Binder cumulant",
    "overlap": "overlap ⟨|q|⟩",
    "overlap_binder": "Binder cumulant of the overlap",
}
_UNCONVERGED = "#d62728"


def plot_curve(curve: Curve) -> Any:
    names = [*_SHOWN, *(["overlap", "overlap_binder"] if curve.overlap else [])]
    own = [each for each in curve.observables.values() if each.value.ndim == 1]
    blanks = -(len(names) + len(own) + 1) % 3
    figure, cells = panels(len(names) + len(own) + 1 + (blanks + 3) * is_drawable(curve.model))
    by_name = dict(zip(names, cells, strict=False))
    for name, axes in by_name.items():
        draw_observable(axes, curve, name, "Monte Carlo ± 1 standard error")
    for estimate, axes in zip(own, cells, strict=False):
        _draw_points(axes, curve, estimate, "", "C0")
        axes.set_ylabel(estimate.name, parse_math=False)
    critical = _draw_exact(by_name, curve)
    draw_legend(next(cells), by_name)
    if rest := list(cells):
        for axes in rest[:blanks]:
            axes.remove()
        for axes, (word, index) in zip(rest[blanks:], _snapshots(curve, critical), strict=True):
            draw_state(
                axes, curve.model, curve.snapshot(index), f"{word}, T = {curve.temperatures[index]:.4g}"
            )
    figure.suptitle(f"{describe(curve.model)}, {curve.duration}")
    return figure


def plot_smooth(smooth: Smooth) -> Any:
    figure, cells = panels(len(_SHOWN))
    for name, axes in zip(_SHOWN, cells, strict=True):
        draw_band(axes, smooth, name, "C0")
    figure.suptitle(
        "reweighted, ± 1 standard error" + ("" if smooth.reliable.all() else "; dotted where unreliable")
    )
    return figure


def draw_band(axes: Any, smooth: Smooth, name: str, colour: str) -> None:
    order = np.argsort(smooth.temperatures)
    temperatures, estimate = smooth.temperatures[order], getattr(smooth, name)[order]
    trusted = np.where(smooth.reliable[order], estimate.value, np.nan)
    axes.plot(temperatures, estimate.value, ":", temperatures, trusted, "-", color=colour, linewidth=1)
    axes.fill_between(
        temperatures, trusted - estimate.error, trusted + estimate.error, color=colour, alpha=0.3, linewidth=0
    )
    axes.set(xlabel="temperature", ylabel=LABELS[name])


def _snapshots(curve: Curve, critical: float | None) -> list[tuple[str, int]]:
    order = np.argsort(curve.temperatures)
    peak = (
        curve.susceptibility.value if critical is None else -np.abs(curve.temperatures - critical)
    ).argmax()
    is_peak = order[0] != peak != order[-1] and curve.model.lowered.order.is_clear
    return [
        ("cold", order[0]),
        ("critical", peak) if is_peak else ("between", order[len(order) // 2]),
        ("hot", order[-1]),
    ]


def describe(model: Model) -> str:
    if not isinstance(model.domain, Grid):
        return f"{model.domain.size:,} variables"
    return f"{' × '.join(map(str, model.domain.shape))} {'periodic ' * all(model.domain.periodic)}lattice"


def draw_observable(
    axes: Any, curve: Curve, name: str, label: str, colour: str = "C0", joined: bool = False
) -> None:
    _draw_points(axes, curve, getattr(curve, name), label, colour, joined)
    if joined:
        order = np.argsort(curve.temperatures)
        axes.plot(curve.temperatures[order], getattr(curve, name).value[order], color=colour, linewidth=0.6)
    kind = f"{curve.order} " if name == "order_parameter" and curve.order != "uniform" else ""
    axes.set_ylabel(kind.replace("potts", "Potts") + LABELS[name])


def _draw_points(
    axes: Any, curve: Curve, estimate: Any, label: str, colour: str, joined: bool = False
) -> None:
    """Points with error bars; those that have not converged are crosses."""
    finite = np.isfinite(curve.temperatures)
    for chosen, style in (
        (finite & curve.converged, {"fmt": "o", "color": colour, "markersize": 3.5, "label": label}),
        (
            finite & ~curve.converged,
            {"fmt": "x", "color": colour if joined else _UNCONVERGED, "label": "not converged"},
        ),
    ):
        if chosen.any():
            errors = np.where(np.isfinite(estimate.error), estimate.error, np.nan)[chosen]
            axes.errorbar(curve.temperatures[chosen], estimate.value[chosen], errors, capsize=2, **style)
    axes.set_xlabel("temperature")


def draw_legend(axes: Any, panels: dict[str, Any]) -> None:
    """One legend for all the panels, in a cell of its own."""
    entries: dict[str, Any] = {}
    for panel in panels.values():
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    axes.legend(entries.values(), entries, loc="center", frameon=False)
    axes.set_axis_off()


def _draw_exact(panels: dict[str, Any], curve: Curve) -> float | None:
    """Returns the exact critical temperature, if it is known."""
    coupling = _square_coupling(curve.model)
    finite = curve.temperatures[np.isfinite(curve.temperatures)]
    if coupling is None or len(set(finite)) < 2:
        return None
    grid: Any = curve.model.domain
    critical = exact.critical_temperature(coupling)
    fine = np.linspace(finite.min(), finite.max(), 300)
    if fine[0] < critical < fine[-1]:
        fine = np.sort(np.r_[fine, critical])
        for axes in panels.values():
            axes.axvline(
                critical, color="0.6", linestyle=":", linewidth=1, label=f"exact $T_c$ = {critical:.4f}"
            )
    # A hand-written model may differ from `ising` by a constant.
    ups = np.ones((1, grid.size), np.uint8)
    constant = (curve.model.lowered.energy(ups)[0] + coupling * len(grid.edges)) / grid.size
    infinite = {
        "color": "0.45",
        "linestyle": "--",
        "linewidth": 1,
        "label": "Onsager, infinite lattice",
        "zorder": 1,
    }
    panels["order_parameter"].plot(fine, exact.onsager_magnetization(fine, coupling), **infinite)
    if all(grid.periodic) and (coupling > 0 or not (grid.shape[0] % 2 or grid.shape[1] % 2)):
        torus = exact.kaufman(grid.shape, fine, coupling)
        style = {"color": "C1", "linewidth": 1.3, "label": "Kaufman, exact for this lattice", "zorder": 1}
        panels["energy"].plot(fine, torus.energy + constant, **style)
        panels["specific_heat"].plot(fine, torus.specific_heat, **style)
    else:
        panels["energy"].plot(fine, exact.onsager_energy(fine, coupling) + constant, **infinite)
        panels["specific_heat"].plot(
            fine, exact.onsager_specific_heat(fine, coupling), scaley=False, **infinite
        )
    return critical


def _square_coupling(model: Model) -> float | None:
    """J, if this is the square-lattice Ising model in zero field."""
    spins, couplings = model.lowered.spins, model.lowered.couplings
    if not spins or not couplings or spins.field.any() or spins.pinned is not None:
        return None
    if set(couplings) != {(1, 0), (0, 1)} or set(getattr(model.domain, "offsets", ())) != set(couplings):
        return None
    down, across = couplings.values()
    return float(down) if down.ndim == across.ndim == 0 and down == across else None
