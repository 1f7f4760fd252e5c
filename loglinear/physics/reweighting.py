"""Multi-histogram reweighting: Ferrenberg and Swendsen, "Optimized Monte Carlo data analysis" (1989).

Runs at several temperatures together estimate how many states have each energy, and that gives every
temperature in between.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..analysis import Estimate
from ..runtime.checks import positive_temperatures, whole_number
from ..runtime.display import Table, Tabular
from .thermodynamics import NAMES, main_estimates, observables_from_means
lazy from ..plot.curves import plot_smooth

_LEVELS = 1024  # Energies are pooled into about twice this many levels, each far narrower than a histogram.
_BLOCKS = 16  # For the jackknife.
_ENOUGH_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Smooth(Tabular):
    """Observables per site, as in `Curve`, between the temperatures that were swept.

    Errors come from a jackknife, and those of neighbouring temperatures are strongly correlated.

    Attributes:
        reliable: False where the runs' energy histograms leave a gap, or next to one that has not converged.
    """

    temperatures: np.ndarray
    energy: Estimate
    abs_magnetization: Estimate
    order_parameter: Estimate
    specific_heat: Estimate
    susceptibility: Estimate
    binder: Estimate
    reliable: np.ndarray
    _binder_replicates: np.ndarray  # (block, temperature), each without one block of the data

    def plot(self) -> Any:
        """A matplotlib figure of the curves, in bands of one standard error."""
        return plot_smooth(self)

    def _as_table(self) -> Table:
        return Table.of_columns(
            repr(self), {"T": self.temperatures, **main_estimates(self), "reliable": self.reliable}
        )

    def __repr__(self) -> str:
        span = f"{self.temperatures.min():g} to {self.temperatures.max():g}"
        return (
            f"Smooth({len(self.temperatures)} temperatures from {span}, {self.reliable.mean():.0%} reliable)"
        )


def reweight_traces(
    traces: list[np.ndarray], swept: np.ndarray, converged: np.ndarray, sites: int, temperatures: Any
) -> Smooth:
    runs = np.flatnonzero(np.isfinite(swept))
    runs = runs[np.argsort(swept[runs])]
    if not len(runs) or min(len(traces[run]) for run in runs) < _BLOCKS:
        raise ValueError(f"reweighting needs a finite temperature, and at least {_BLOCKS} sweeps at each")
    traces = [traces[run] for run in runs]
    swept = swept[runs]
    converged = converged[runs]
    if isinstance(temperatures, Integral):
        temperatures = np.linspace(
            swept[0], swept[-1], whole_number("the number of temperatures", temperatures)
        )
    temperatures = np.ravel(positive_temperatures("temperatures", temperatures))
    if not len(temperatures) or temperatures.min() < swept[0] or temperatures.max() > swept[-1]:
        raise ValueError(f"temperatures must lie in the range that was swept, {swept[0]:g} to {swept[-1]:g}")

    centre = np.mean([trace[:, 0].mean() for trace in traces])
    sums, draws = _histograms(traces, centre, sites)
    levels = sites * sums[1].sum(axis=0) / sums[0].sum(axis=0)
    # Start from the integral of the mean energy over 1 / T.
    means = np.array([trace[:, 0].mean() - centre for trace in traces])
    free_energies = np.r_[0, np.cumsum(np.diff(1 / swept) * (means[1:] + means[:-1]) / 2)]
    results = []
    for left_out in range(-1, _BLOCKS):
        kept = np.arange(_BLOCKS) != left_out
        pooled = sums[:, kept].sum(axis=1)
        free_energies, log_density = _solve(
            levels, pooled[0], 1 / swept, draws[kept].sum(axis=0), free_energies
        )
        weights = _normalised(
            -np.outer(1 / temperatures, levels) - log_density + np.where(pooled[0], 0, -np.inf)
        )
        totals = pooled @ weights.T
        results.append(observables_from_means(totals[1:] / totals[0], temperatures, sites))
        if left_out < 0:
            effective_draws = totals[0] ** 2 / (weights**2 @ pooled[0])
    values, replicates = results[0], np.array(results[1:])
    values[0] += centre / sites
    errors = replicates.std(axis=0) * np.sqrt(_BLOCKS - 1)
    estimates = {name: Estimate(values[row], errors[row], name) for row, name in enumerate(NAMES)}
    del estimates["magnetization"]  # Its sign is arbitrary from one run to the next.
    reliable = (effective_draws >= _ENOUGH_DRAWS) & (np.interp(temperatures, swept, converged) == 1)
    return Smooth(temperatures, **estimates, reliable=reliable, _binder_replicates=replicates[:, -1])


def _histograms(traces: list[np.ndarray], centre: float, sites: int) -> tuple[np.ndarray, np.ndarray]:
    """The count and the sum of each moment (1 + moment, block, level), and the draws (block, run)."""
    e, m, o = ((np.concatenate(traces) - (centre, 0, 0)) / sites).T
    blocks = [np.arange(len(trace)) * _BLOCKS // len(trace) for trace in traces]
    edges = np.union1d(np.sort(e)[:: max(1, len(e) // _LEVELS)], np.linspace(e.min(), e.max(), _LEVELS))
    _, level = np.unique(np.searchsorted(edges, e), return_inverse=True)
    cells = np.concatenate(blocks) * (level.max() + 1) + level
    count = _BLOCKS * (level.max() + 1)
    moments = np.ones_like(e), e, e * e, m, np.abs(m), np.abs(o), o * o, (o * o) ** 2
    sums = np.array([np.bincount(cells, moment, count) for moment in moments]).reshape(
        len(moments), _BLOCKS, -1
    )
    return sums, np.array([np.bincount(block) for block in blocks]).T


def _solve(
    levels: np.ndarray, counts: np.ndarray, betas: np.ndarray, draws: np.ndarray, free_energies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Free energies with which each run expects as many draws as it has, by Newton's method.

    Also returns the log of the density with which the runs together drew each level.
    """
    for _ in range(100):
        logs = (np.log(draws) + free_energies)[:, None] - np.outer(betas, levels)
        shares = _normalised(logs.T).T
        log_density = logs.max(axis=0) + np.log(shares.sum(axis=0))
        shares /= shares.sum(axis=0)
        expected = shares @ counts
        if np.abs(expected / draws - 1).max() < 1e-9:
            break
        curvature = np.diag(expected + 1e-9 * draws) - (shares * counts) @ shares.T
        step = np.linalg.solve(curvature, draws - expected)
        free_energies = free_energies + step / max(1, np.abs(np.diff(step)).max(initial=0))
    return free_energies, log_density


def _normalised(logs: np.ndarray) -> np.ndarray:
    """`exp(logs)`, with the largest of each row scaled to 1."""
    return np.exp((logs - logs.max(axis=1, keepdims=True)).clip(min=-300)) * (logs > -np.inf)
