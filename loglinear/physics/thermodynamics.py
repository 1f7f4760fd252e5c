"""From the moments of a run to observables per site, with their errors."""

from typing import Any, NamedTuple

import numpy as np

from ..analysis.errors import disagreement, variance_of_sum
from ..kernels.series import ABS_M, ABS_O, E2, O2, O4, E, M
from .recording import Recording

NAMES = (
    "energy",
    "magnetization",
    "abs_magnetization",
    "order_parameter",
    "specific_heat",
    "susceptibility",
    "binder",
)
SIGNED_MAGNETIZATION, ABS_MAGNETIZATION = 1, 2
_CHAINS_AT_A_TIME = 16


class Thermodynamics(NamedTuple):
    """The last axis of each array runs over the temperatures."""

    values: np.ndarray  # A row for each of `NAMES`
    errors: np.ndarray
    ess: np.ndarray
    needed_ess: np.ndarray
    mixed: np.ndarray  # Whether the halves of all the chains agree
    is_constant: np.ndarray  # For each of `NAMES`, whether its series never changed


def thermodynamics(recording: Recording, temperatures: np.ndarray) -> Thermodynamics:
    step = max(1, _CHAINS_AT_A_TIME // recording.trace.shape[1])
    parts = [
        _analyse(recording, temperatures, slice(first, first + step))
        for first in range(0, len(temperatures), step)
    ]
    return Thermodynamics(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


def observables_from_means(mean: np.ndarray, temperatures: np.ndarray, sites: int) -> np.ndarray:
    """A row for each of `NAMES`, from a row for each moment."""
    with np.errstate(over="ignore"):
        specific_heat = sites * (mean[E2] - mean[E] ** 2).clip(min=0) / temperatures / temperatures
        susceptibility = sites * (mean[O2] - mean[ABS_O] ** 2).clip(min=0) / temperatures
    binder = 1 - np.divide(mean[O4], 3 * mean[O2] ** 2, out=np.ones_like(mean[O2]), where=mean[O2] ** 2 > 0)
    return np.stack([mean[E], mean[M], mean[ABS_M], mean[ABS_O], specific_heat, susceptibility, binder])


def _analyse(recording: Recording, temperatures: np.ndarray, rows: slice) -> Thermodynamics:
    mean, residual = recording.means_and_residuals(rows)
    temperatures = temperatures[rows]
    sites, draws = recording.lowered.domain.size, recording.sweeps * residual.shape[2]

    def linear(*terms: tuple[int, np.ndarray | float]) -> np.ndarray:
        """The residuals of a function of the means, given its derivative with respect to each."""
        return np.sum([np.reshape(slope, (-1, 1, 1)) * residual[moment] for moment, slope in terms], axis=0)

    # Energy and order are the slow modes: the others are summed at least as far.
    basics = residual[[E, ABS_O]]
    window = variance_of_sum(basics)[1].max(axis=0)
    o2 = np.where(mean[O2] > 0, mean[O2], np.inf)
    series = np.stack(
        [
            residual[E],
            residual[M],
            residual[ABS_M],
            residual[ABS_O],
            linear((E2, 1.0), (E, -2 * mean[E])),
            linear((O2, 1.0), (ABS_O, -2 * mean[ABS_O])),
            linear((O4, -1 / (3 * o2**2)), (O2, 2 * mean[O4] / (3 * o2**3))),
        ]
    )
    variance = variance_of_sum(series, window)[0]
    excess = disagreement(series, variance)
    errors = np.sqrt(variance * excess) / draws

    moving = basics.any(axis=(2, 3))
    is_constant = ~residual[[E, M, ABS_M, ABS_O, E, ABS_O, ABS_O]].any(axis=(2, 3))
    spread = np.where(moving, mean[[E2, O2]] - mean[[E, ABS_O]] ** 2, 0).clip(min=0)
    of_the_mean = errors[[0, 3]] ** 2
    ess = (
        np.divide(spread, of_the_mean, out=np.full_like(spread, draws), where=moving)
        .min(axis=0)
        .clip(1, draws)
    )
    # A variance about a run's own mean is short by the variance of that mean.
    mean[[E2, O2]] = mean[[E, ABS_O]] ** 2 + spread + of_the_mean

    values = observables_from_means(mean, temperatures, sites)
    values[0] += recording.centre[rows] / sites
    with np.errstate(over="ignore"):
        errors[4], errors[5] = (
            sites * errors[4] / temperatures / temperatures,
            sites * errors[5] / temperatures,
        )
    errors[:] += np.inf if draws < 4 else 0
    # A slow chain makes rare, long excursions. A run that has missed them all looks better than it is,
    # so the slower the chain, the more independent draws it takes to be trusted.
    needed_ess = np.clip(6 * draws / ess, 50, 500)
    return Thermodynamics(values, errors, ess, needed_ess, (excess[[0, 3]] == 1).all(axis=0), is_constant)


def main_estimates(result: Any, order: str = "|m|") -> dict[str, Any]:
    """Those of a `Curve` or `Smooth` that a table shows, by their headings."""
    names = "energy", "order_parameter", "specific_heat", "susceptibility", "binder"
    headings = "energy", order, "specific heat", "susceptibility", "Binder"
    return {heading: getattr(result, name) for heading, name in zip(headings, names, strict=True)}
