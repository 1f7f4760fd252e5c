"""The critical temperature, from where the Binder cumulants of two sizes cross.

Binder, "Finite size scaling analysis of Ising model block distribution functions" (1981).
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis import Estimate
from ..model import Model
from ..runtime.display import Table
from ..runtime.results import Recorded
from .curve import Curve, stacked_columns
from .mirror import is_symmetric
from .reweighting import Smooth
lazy from ..plot.scaling import plot_scaling


class NoCrossingError(ValueError):
    """The Binder cumulants do not cross among the temperatures that were swept."""

    def __init__(self, message: str, hotter: bool = False) -> None:
        super().__init__(message)
        self.hotter = hotter  # Whether the crossing seems to lie above them


@dataclass(frozen=True, eq=False, repr=False)
class Scaling(Recorded):
    """A critical point, from lattices of several sizes.

    Attributes:
        critical_temperature: The crossing of the two largest sizes. With three sizes or more, its error
            also holds half its shift from the crossing before, for the drift that is left.
        crossings: One per pair of successive sizes, with statistical errors alone.
        nu: The exponent ν, from the cumulants' slopes at the largest crossing; statistical error alone.
        curves: A `Curve` per size, across the temperatures that were asked for.
        smooth: A `Smooth` per size, from the runs near the crossing.
        converged: Whether those runs converged, and met the target if there was one.
    """

    sizes: tuple[float, ...]
    critical_temperature: Estimate
    crossings: Estimate
    nu: Estimate
    curves: tuple[Curve, ...]
    smooth: tuple[Smooth, ...]
    converged: bool

    _axes = "size", "temperature"

    @property
    def caveat(self) -> str:
        """Why `critical_temperature` may be off by more than its error, in words; or nothing."""
        drift = "two sizes cannot show how the crossing drifts, so the error is too small"
        return "; ".join(["not converged"] * (not self.converged) + [drift] * (len(self.sizes) == 2))

    def columns(self) -> dict[str, Any]:
        """Those of `curves`, one below another."""
        return stacked_columns(self.curves, self.sizes)

    def plot(self) -> Any:
        """A matplotlib figure: the curves of every size, their crossing, and their collapse."""
        return plot_scaling(self)

    def _as_table(self) -> Table:
        pairs = [f"{small:g} and {large:g}" for small, large in itertools.pairwise(self.sizes)]
        return Table.of_columns(repr(self), {"sizes": pairs, "crossing": self.crossings})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:g}" for size in self.sizes)
        verdict = f", {self.caveat}" if self.caveat else ""
        return f"Scaling(sizes {sizes}: Tc = {self.critical_temperature}, ν = {self.nu}{verdict})"


def binder_crossing(curves: Sequence[Curve], sizes: Sequence[float] | None = None) -> Scaling:
    """The critical point from sweeps of two or more sizes, whose temperatures lie close around it.

    `sizes` are the lattices' lengths: by default their grids' longest axes, or their numbers of variables.
    """
    if not all(isinstance(curve, Curve) for curve in curves):
        raise TypeError("curves must be results of sweep()")
    sizes = [max(curve.model.domain.shape) for curve in curves] if sizes is None else list(sizes)
    if not 2 <= len(set(sizes)) == len(sizes) == len(curves):
        raise ValueError("a crossing needs two or more curves, each of a different size")
    curves, sizes = [curves[row] for row in np.argsort(sizes)], sorted(sizes)
    require_symmetry(curves[-1].model)
    found = [_crossing(small, large) for small, large in itertools.pairwise(curves)]
    values, errors, slope_ratios, ratio_errors, reliable = map(np.array, zip(*found, strict=True))
    drift = abs(values[-1] - values[-2]) / 2 if len(values) > 1 else 0
    nu = np.log(sizes[-1] / sizes[-2]) / slope_ratios[-1]
    return Scaling(
        sizes=tuple(sizes),
        critical_temperature=Estimate(float(values[-1]), float(np.hypot(errors[-1], drift)), "Tc"),
        crossings=Estimate(values, errors, "crossings"),
        nu=Estimate(float(nu), float(abs(nu * ratio_errors[-1] / slope_ratios[-1])), "nu"),
        curves=tuple(curves),
        smooth=tuple(curve.reweight() for curve in curves),
        converged=bool(reliable.all()),
    )


def require_symmetry(model: Model) -> None:
    """Refuse a model whose transition the order parameter's cumulant would not show."""
    lowered, order = model.lowered, model.lowered.order
    is_broken = order.name != "staggered" and not (lowered.labels.shared and is_symmetric(lowered))
    if order.is_partial or (is_broken and any(each.scopes.arity > 2 for each in lowered.potentials)):
        raise NoCrossingError(
            f"the {order.name} order parameter does not describe all the ways in which this model orders; "
            "use the peak of the specific heat, or sweep with observables= of your own"
        )
    if is_broken:
        raise NoCrossingError("a field favours some labels, so the order parameter has no symmetry to break")


def _crossing(small: Curve, large: Curve) -> tuple[float, float, float, float, bool]:
    """Where and how surely the cumulants cross, the log of their slopes' ratio with its error, and trust."""
    ranges = [curve.temperatures[np.isfinite(curve.temperatures)] for curve in (small, large)]
    low, high = max(each.min() for each in ranges), min(each.max() for each in ranges)
    if not low < high:
        raise NoCrossingError("the curves share no range of temperatures")
    fine = np.linspace(low, high, 401)
    smooth = small.reweight(fine), large.reweight(fine)
    excess = smooth[1].binder.value - smooth[0].binder.value
    noise = np.hypot(*(each.binder.error for each in smooth))
    # The larger lattice is above on the cold side and below on the hot one. Far from Tc that is all noise.
    significance = excess / np.maximum(noise, 1e-12)
    above = np.flatnonzero(excess[: significance.argmin()] > 0)
    if significance.min() > -2 or not len(above):
        message = f"the Binder cumulants do not cross between T = {low:g} and {high:g}"
        raise NoCrossingError(message, hotter=significance.min() > -2)
    at = above[-1]
    step, fall = fine[1] - fine[0], excess[at] - excess[at + 1]
    slopes = [np.abs(np.diff(each._binder_replicates[:, at : at + 2])) for each in smooth]
    ratio_error = np.hypot(*(each.std() / each.mean() * np.sqrt(len(each) - 1) for each in slopes))
    reliable = all(each.reliable[at] for each in smooth)
    return (
        fine[at] + step * excess[at] / fall,
        step * noise[at] / fall,
        np.log(slopes[1].mean() / slopes[0].mean()),
        ratio_error,
        reliable,
    )
