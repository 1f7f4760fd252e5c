"""The default burn-in: a length that suits the model, doubled while the chains still drift.

Near a transition single-site updates would need far too long, so clusters finish the job where they can.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..analysis.diagnostics import effective_sample_size
from ..domains import Grid
from ..kernels.gauges import ENERGY, ORDER
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from .choosing import CLUSTER_METHODS, cluster_bonds
from .cluster_chains import swendsen_wang_work
from .sampler import Sampler

_FIRST_WORK = 5e7  # For each chain.
_MAX_WORK = 5e9  # For all of them; past it the sampler gives up and says so.
_SLIGHT_WORK = 2e7  # Not worth saving, since a first use of clusters takes seconds to compile.
_SETTLED = 16  # Independent draws in the last half. A drift counts as three, and a random walk as about six.
_LEAST_HALF = 50


class ConvergenceWarning(UserWarning):
    """The draws may not represent the model."""


class BurnIn(NamedTuple):
    sampler: Sampler
    sweep_count: int
    warning: str | None  # If the chains still drift.
    order_parameter: float  # The mean |m| in the last half of the sweeps.


def settle(
    sampler: Sampler,
    method: str,
    temperature: float,
    remake: Callable[[str, np.ndarray], Sampler],
    workers: Workers,
    progress: Progress,
) -> BurnIn:
    """Run until the energy and the order parameter are stationary.

    `remake(method, states)` gives chains of the same model and temperature.
    """
    domain, local = sampler.lowered.domain, method not in CLUSTER_METHODS
    crossing_time = local * (max(domain.shape) ** 2 if isinstance(domain, Grid) else domain.size)
    half = int(max(_LEAST_HALF, min(100 + crossing_time, _FIRST_WORK * sampler.count / sampler.work)))
    done = len(_means(sampler, half, workers, progress))
    while True:
        means, done = _means(sampler, done, workers, progress), 2 * done
        order_parameter = float(means[:, 1].mean() / domain.size)
        if effective_sample_size(means.T[:, None]).min() >= (_SETTLED if local else _SETTLED / 2):
            return BurnIn(sampler, done, None, order_parameter)
        if local and not method.startswith("tempering") and _clusters_are_quicker(sampler, temperature, done):
            clusters = remake("swendsen-wang", sampler.states())
            rest = settle(clusters, "swendsen-wang", temperature, remake, workers, progress)
            return rest._replace(
                sampler=remake(method, rest.sampler.states()), sweep_count=done + rest.sweep_count
            )
        if 2 * done * sampler.work > _MAX_WORK:
            advice = "pass a longer burn_in= or another method="
            warning = f"the chains had not clearly settled after {done:,} sweeps; {advice}"
            return BurnIn(sampler, done, warning, order_parameter)


def _clusters_are_quicker(sampler: Sampler, temperature: float, done: int) -> bool:
    """Whether a burn-in by clusters would help, fit the budget, and cost less than doubling once more."""
    lowered, work = sampler.lowered, 4 * _LEAST_HALF * sampler.count
    if done * sampler.work < _SLIGHT_WORK or work * lowered.domain.size > _MAX_WORK or lowered.is_rugged:
        return False
    bonds = cluster_bonds(lowered, temperature)
    return bonds is not None and work * swendsen_wang_work(bonds) < 4 * done * sampler.work


def _means(sampler: Sampler, sweeps: int, workers: Workers, progress: Progress) -> np.ndarray:
    """The energy and the size of the order, averaged over the chains: shape (sweep, 2)."""
    parts = []
    progress.expect(sweeps)
    for series, _ in sampler.run(sweeps, workers):
        parts.append(
            np.column_stack([series[..., ENERGY].mean(axis=0), np.abs(series[..., ORDER]).mean(axis=0)])
        )
        progress.tick(series.shape[1])
    return np.concatenate(parts)
