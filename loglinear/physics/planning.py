"""`sweep(method="auto")`: short trials choose the method for each temperature, by counted work.

The heat bath is by far the cheapest per sweep, so it stays wherever it forgets its past quickly.
Where it does not, clusters take over if they help, and otherwise tempering. Exact draws are the last resort.
"""

import numpy as np

from ..exact.tractability import has_small_junction_tree
from ..sampling.block_gibbs import find_blocks
from ..sampling.choosing import cluster_bonds
from ..sampling.cluster_chains import swendsen_wang_work
from ..sampling.tempering import suits_tempering
from ..sampling.walls import walled_in
from ..structure.lowered import Lowered
from ..structure.modes import is_ordinary_ferromagnet
from ..structure.scales import energy_scales
from .measuring import Setting, measure
from .points import Goal, Point

_CLUSTER_TIME = 5  # A typical autocorrelation time of cluster updates near a transition, in sweeps.
_LONGEST = 250  # Past this one, even the fastest heat bath loses to them.
_MAX_TREE_ENTRIES = 2**22  # There is a junction tree for each temperature.


def measure_by_best_methods(setting: Setting, temperatures: np.ndarray, goal: Goal) -> list[Point]:
    points: dict[int, Point] = {}

    def run(method: str, rows: np.ndarray) -> None:
        if len(rows):
            points.update(zip(rows.tolist(), measure(setting, method, temperatures[rows], goal), strict=True))

    def find_failed_rows() -> list[int]:
        """With a target error, a run that mixes but misses it has already taken `max_sweeps`."""
        return [
            row for row, point in points.items() if not (point.mixed if goal.max_sweeps else point.converged)
        ]

    lowered = setting.lowered
    if walled_in(lowered, setting.context.workers):
        return measure(setting, _choose_constrained_method(lowered, temperatures.min()), temperatures, goal)
    methods = _choose(setting, temperatures, max(goal.sweeps, goal.max_sweeps))
    run("gibbs", np.flatnonzero(methods == "gibbs"))
    # A short trial can miss slow excursions that the whole run then meets.
    if others := _other_methods(lowered, temperatures):
        failed_rows = np.array(find_failed_rows(), int)
        if others[0] == "tempering":
            failed_rows = failed_rows[~_find_first_order(setting, temperatures[failed_rows])]
        methods[failed_rows] = others[0]
    for method in sorted(set(methods) - {"gibbs"}):
        run(method, np.flatnonzero(methods == method))
    if find_failed_rows() and _supports_exact_draws(lowered, temperatures.min()):
        run("exact", np.array(sorted(find_failed_rows())))
    return [points[row] for row in range(len(temperatures))]


def _find_first_order(setting: Setting, temperatures: np.ndarray) -> np.ndarray:
    surveys = map(setting.surveys.get, temperatures.tolist())
    return np.array([survey is not None and survey.is_first_order for survey in surveys], bool)


def _supports_exact_draws(lowered: Lowered, temperature: float) -> bool:
    return not is_ordinary_ferromagnet(lowered) and has_small_junction_tree(
        lowered, temperature, _MAX_TREE_ENTRIES
    )


def _choose_constrained_method(lowered: Lowered, temperature: float) -> str:
    """The method for hard constraints that make single-site updates reducible."""
    if _supports_exact_draws(lowered, temperature):
        return "exact"
    if find_blocks(lowered, temperature):
        return "blocks"
    return "tempering" if suits_tempering(lowered) else "gibbs"


def _other_methods(lowered: Lowered, temperatures: np.ndarray) -> list[str]:
    """Those that may beat the heat bath on this model, the cheaper first."""
    methods = []
    if not lowered.is_frustrated and (bonds := cluster_bonds(lowered, temperatures.min())):
        methods.append("swendsen-wang" if bonds.has_costs else "largest-cluster")
    if lowered.is_rugged and suits_tempering(lowered):
        methods.append("tempering")
    return methods


def _choose(setting: Setting, temperatures: np.ndarray, sweeps: int) -> np.ndarray:
    lowered, methods = setting.lowered, np.full(len(temperatures), "gibbs", object)
    if not (others := _other_methods(lowered, temperatures)):
        return methods
    bonds = lowered.bonds if others[0] != "tempering" else None
    if bonds and not lowered.is_connected:  # Each piece has a sign of its own to forget.
        return np.full(len(temperatures), "swendsen-wang", object)

    # The heat bath is too slow if it would not converge in the sweeps allowed, or clusters do more per work.
    longest = min(max(8.0, (sweeps / 12) ** 0.5), _LONGEST)
    trial = _trial(setting, "gibbs", temperatures, longest)
    if bonds:
        longest = min(
            longest, _CLUSTER_TIME * max(1, setting.chains * swendsen_wang_work(bonds) / trial[0].work)
        )
    slow = _is_slow(setting, trial, longest)
    if bonds and slow.any():
        helped, patience = slow.copy(), 4 * _CLUSTER_TIME
        if bonds.has_costs and "tempering" in others:  # Competing fields may pin the clusters.
            helped[slow] = ~_is_slow(
                setting, _trial(setting, others[0], temperatures[slow], patience), patience
            )
        methods[helped], slow = others[0], slow & ~helped
    if "tempering" in others:
        slow &= ~_find_first_order(setting, temperatures)
        glassy = lowered.is_frustrated * energy_scales(lowered).typical * 0.7
        methods[temperatures <= max(glassy, temperatures.max(where=slow, initial=0))] = "tempering"
    return methods


def _trial(setting: Setting, method: str, temperatures: np.ndarray, longest: float) -> list[Point]:
    """A run just long enough to tell an autocorrelation time of `longest`."""
    goal = Goal(burn_in=int(6 * longest), sweeps=int(24 * longest), is_trial=True)
    return measure(setting, method, temperatures, goal)


def _is_slow(setting: Setting, trial: list[Point], longest: float) -> np.ndarray:
    return np.array(
        [not point.mixed or point.sweeps * setting.chains / point.ess > longest for point in trial]
    )
