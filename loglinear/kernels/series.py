"""Reducing the time series of a run."""

import numpy as np

from .compiling import kernel

# The moments that are summed: of the energy `e`, the magnetization `m` and the order parameter `o`.
E, E2, M, ABS_M, ABS_O, O2, O4 = range(7)
MOMENTS = 7


@kernel
def add_moments(
    series: np.ndarray, centre: np.ndarray, size: int, done: int, width: int, sums: np.ndarray
) -> None:
    """Add `series` (chain, sweep, measure), per site, into `sums` (chain, bin, moment).

    `done` sweeps came before, and a bin is `width` sweeps. Energies are taken from `centre` (chain,),
    so that their variance does not drown in rounding.
    """
    per_site = 1 / size
    for chain in range(len(series)):
        current, filled = divmod(done, width)
        for sweep in range(series.shape[1]):
            if filled == width:
                current, filled = current + 1, 0
            filled += 1
            measures, moments = series[chain, sweep], sums[chain, current]
            e = (measures[0] - centre[chain]) * per_site
            m = measures[1] * per_site
            o = measures[2] * per_site
            moments[E] += e
            moments[E2] += e * e
            moments[M] += m
            moments[ABS_M] += abs(m)
            moments[ABS_O] += abs(o)
            moments[O2] += o * o
            moments[O4] += (o * o) * (o * o)


@kernel
def count_labels(draws: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    """Add `draws` (chain, draw, variable), each with its weight, to `counts` (chain, variable, label)."""
    for chain in range(len(draws)):
        for draw in range(draws.shape[1]):
            state, tally, weight = draws[chain, draw], counts[chain], weights[chain, draw]
            for variable in range(len(state) if weight else 0):
                tally[variable, state[variable]] += weight
