"""The correlation function and length of samples on a grid, by fast Fourier transform."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import fft

from ..analysis import Estimate, estimate
from ..domains import Grid
from ..runtime.display import Table, Tabular
from ..sampling import Samples
from ..sampling.samples import require_samples
from ..structure.lowered import Lowered
lazy from ..plot.studies import plot_correlation

_SITES_AT_A_TIME = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Tabular):
    """`G(r) = ⟨s(x) · s(x + r)⟩` for the `s` of the order parameter: a centred label, staggered or not,
    or a Potts vector.

    Attributes:
        distances: 0, 1, 2, ... up to half the longest axis.
        function: G at those distances, averaged over the longest axes.
        full: The mean G at every offset, indexed by it; negative offsets count from the end. An open axis
            of length L takes 2 L entries.
        length: The second-moment correlation length, `sqrt(S(0) / S(k) - 1) / 2 sin(k / 2)` at
            `k = 2π / L`, which outgrows L in an ordered phase. The connected length fits the same
            Lorentzian to `S(k)` and `S(2k)`. It is NaN if no length fits.
    """

    distances: np.ndarray
    function: Estimate
    full: np.ndarray
    length: Estimate

    def plot(self) -> Any:
        """A matplotlib figure of G(r), on linear and logarithmic scales."""
        return plot_correlation(self)

    def _as_table(self) -> Table:
        return Table.of_columns(
            f"Correlation: length {self.length}", {"r": self.distances, "G(r)": self.function}
        )

    def __repr__(self) -> str:
        return f"Correlation(length {self.length}, G(r) = {self.function})"


def correlation(samples: Samples, connected: bool = False) -> Correlation:
    """The correlation function and length of samples on a grid.

    Cooper, Freedman and Preston, "Solving φ⁴ field theory with Monte Carlo" (1982), define the length.

    Args:
        samples: Drawn on a `Grid`, with their states.
        connected: Subtract ⟨|m|⟩² from G, for a field or an ordered phase. In a disordered one that
            takes a little too much.

    >>> import loglinear as ll
    >>> chain = ll.sample(ll.ising(ll.Grid(200, periodic=True)), 5000, temperature=2.0, seed=0)
    >>> correlation(chain).function.value[:3].round(1)  # tanh(1 / T) ** r
    array([1. , 0.5, 0.2])
    """
    require_samples(samples)
    grid = samples.model.domain
    lowered = samples.model.lowered
    states = samples.kept_states("a correlation")
    if not isinstance(grid, Grid) or not lowered.labels.shared or max(grid.shape) < 2:
        raise ValueError("a correlation needs a Grid of two or more sites that share their labels")
    padded = [length * (2 - wraps) for length, wraps in zip(grid.shape, grid.periodic, strict=True)]
    side = max(grid.shape)
    axes = range(-grid.ndim, 0)
    flat = states.reshape(-1, grid.size)
    longest = [axis for axis in axes if grid.shape[axis] == side]
    distances = np.arange(side // 2 + 1)
    pairs = fft.ifftn(np.abs(fft.fftn(np.ones(grid.shape), padded)) ** 2).real.round().clip(min=1)
    mean_power, rows, step = np.zeros(padded), [], max(1, _SITES_AT_A_TIME // grid.size)
    for first in range(0, len(flat), step):
        indices = lowered.labels.encode(flat[first : first + step])
        spectra = (
            fft.fftn(part.reshape(-1, *grid.shape), padded, axes) for part in _components(lowered, indices)
        )
        power: Any = sum(spectrum.real**2 + spectrum.imag**2 for spectrum in spectra)
        mean_power += power.sum(axis=0) / len(flat)
        along, waves = [], []
        for axis in longest:
            line = tuple(slice(None) if other == axis else 0 for other in axes)
            summed = fft.ifft(power.mean(axis=tuple(other for other in axes if other != axis))).real
            along.append((summed / pairs[line])[:, distances])
            waves.append(power[(slice(None), *line)][:, np.arange(3) * (padded[axis] // side) % padded[axis]])
        rows.append(np.column_stack([np.mean(waves, axis=0), np.mean(along, axis=0)]))
    series = np.concatenate(rows).T.reshape(-1, *states.shape[:2])
    structure = series[:3]
    function = series[3:]
    full = fft.ifftn(mean_power).real / pairs
    if connected:  # Linear in the draws, so that its error holds that of ⟨|m|⟩.
        size = np.sqrt(structure[0]) / grid.size
        function = function - size.mean() * (2 * size - size.mean())
        full = full - size.mean() ** 2
    pair = slice(int(connected), 2 + connected)
    length = _length(structure[pair], (2 * np.sin(np.pi * np.arange(3) / side))[pair] ** 2)
    return Correlation(distances, estimate(function, "correlation"), full, length)


def _components(lowered: Lowered, indices: np.ndarray) -> Any:
    """Arrays whose products, summed, give `s · s'`."""
    order, labels = lowered.order, lowered.labels.most
    if order.name == "potts":
        return (((indices == label) - 1 / labels) * np.sqrt(labels / (labels - 1)) for label in range(labels))
    return [(order.values[0] - order.values[0].mean())[indices] * lowered.gauges.signs]


def _length(structure: np.ndarray, squares: np.ndarray) -> Estimate:
    """The ξ for which `S ∝ 1 / (1 + ξ² k²)` at two squared wave numbers."""
    lower, upper = structure.mean(axis=(1, 2))
    rise, weight = lower - upper, squares[1] * upper - squares[0] * lower
    if not (rise > 0 and weight > 1e-20 * lower):
        return Estimate(np.inf if rise > 0 else np.nan, np.inf, "correlation length")
    length = np.sqrt(rise / weight)
    change = (
        structure[0] - structure[1] - length**2 * (squares[1] * structure[1] - squares[0] * structure[0])
    ) / weight
    return Estimate(length, estimate(change).error / (2 * length), "correlation length")
