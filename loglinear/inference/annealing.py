"""Simulated annealing: Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated annealing" (1983)."""

import numpy as np

from ..kernels.gauges import ENERGY
from ..sampling.choosing import make_chains
from ..structure.scales import Scales, energy_scales
from .search import Search

_STAGES = 100
_MIN_STEP_RATIO = 1e-6  # Bounds the range of temperatures that a rescaled model's small terms can add.
_MELTING, _QUENCHING = 0.03, 0.98  # Shares of the run: until the cooling proper begins, and ends.


def temperature_at(share: float, scales: Scales) -> float:
    """The temperature `share` of the way through a run. All of it scales with the energies.

    It falls quickly from where nothing is stuck to where glasses freeze, slowly from there to where even
    a small step uphill is rare, and then to zero.
    """
    hot = 0.7 * scales.typical
    cold = min(scales.finest / 3, hot / 4)
    if share < _MELTING:
        return scales.strongest * (hot / scales.strongest) ** (share / _MELTING)
    if share < _QUENCHING:
        power = min(0.5, 1.3 / np.log(hot / cold))  # Nearly geometric where the scales lie far apart.
        return float(
            hot * np.interp(share, (_MELTING, _QUENCHING), (1, (cold / hot) ** power)) ** (1 / power)
        )
    return cold * 1e-12


def anneal(search: Search, start: np.ndarray, sweeps: int) -> None:
    """One run from each row of `start`."""
    search.begin("anneal")
    lowered, watch, count = search.lowered, search.watch, len(start)
    scales = energy_scales(lowered)
    if search.original is not None and search.step:  # Penalties may outnumber the small terms.
        scales = scales._replace(finest=min(scales.finest, max(search.step, _MIN_STEP_RATIO * scales.finest)))
    method = "metropolis" if lowered.labels.most == 2 else "gibbs"  # With two labels it moves more often.
    coldest = np.full(count, temperature_at(_QUENCHING - 1e-9, scales))
    chains = make_chains(lowered, method, start, coldest, search.rng, watch.workers)
    best, lowest = start.copy(), lowered.energy(start)
    done, share, allowed = 0, 0.0, max(watch.seconds_left, 1e-9)
    search.progress.expect(sweeps)
    while share < 1 and not search.is_proved:
        chains.set_temperatures(np.full(count, temperature_at(share + 0.5 / min(sweeps, _STAGES), scales)))
        # Stages end early when the clock is ahead of the count, so a time limit cools faster.
        for series, _ in chains.run(min(-(-sweeps // _STAGES), sweeps - done) if done else 1, watch.workers):
            done += series.shape[1]
            search.progress.tick(series.shape[1])
            by_clock = 0 if allowed == np.inf else 1 - watch.seconds_left / allowed
            if by_clock > share + 1 / _STAGES:
                break
        share, energy = max(done / sweeps, by_clock), series[:, -1, ENERGY]
        if (improved := energy < lowest).any():
            best[improved], lowest[improved] = chains.states()[improved], energy[improved]
        search.offer(best[lowest.argmin()], None if lowest.min() < search.energy else np.inf)
    energies = lowered.energy(best)
    search.energies = energies if search.original is None else search.original.energy(best)
    search.offer(best[energies.argmin()])
