"""Minimizing a model whose energies span too many orders of magnitude to be summed in float64."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..structure.energy_levels import EnergyLevels
from ..structure.lowered import Lowered
from .search import RELATIVE_ROUNDING, Search

type Solver = Callable[[Search, np.ndarray | None], None]  # Takes initial states (chain, variable).


def minimize_rescaled(search: Search, levels: EnergyLevels, solve: Solver, init: np.ndarray | None) -> None:
    """Solve with constants removed and large terms scaled down, and record the result in `search`.

    That is enough unless the large terms conflict. Then their true sizes decide which of them to violate, and
    a third run, with the variables of the violated ones clamped, resolves the small terms.
    """

    def run_stage(lowered: Lowered, states: np.ndarray | None) -> Search:
        stage = replace(search, lowered=lowered, original=search.lowered, step=levels.step)
        solve(stage, states)
        stage.start()
        search.energies = stage.energies
        return stage

    labels = search.lowered.labels
    compressed = levels.build_compressed()
    first = bounding = run_stage(Lowered(compressed, labels, search.lowered.clamped), init)
    candidates = [first.start()]
    is_tight = not len(levels.find_penalized_variables(candidates[0]))
    if not is_tight and not search.watch.is_over:
        bounding = run_stage(
            Lowered(levels.build_shifted(), labels, search.lowered.clamped), first.start()[None]
        )
        candidates.append(bounding.start())
        if levels.subtract_energies(candidates[1], candidates[0]) < 0 and not search.watch.is_over:
            clamped = _clamp_variables(
                search.lowered, candidates[1], levels.find_penalized_variables(candidates[1])
            )
            candidates.append(run_stage(Lowered(compressed, labels, clamped), candidates[1][None]).start())
    best = candidates[0]
    for state in [*candidates[1:], *([] if init is None else init)]:
        if levels.subtract_energies(state, best) < 0:
            best = state
    search.offer(best)
    search.trace[:] = np.minimum.accumulate(search.trace).clip(min=search.energy).tolist()
    search.step = 0.0  # From here on, only `prove` closes the gap.
    if is_tight or bounding is not first:
        is_resolved = is_tight or RELATIVE_ROUNDING * abs(bounding.energy) <= bounding.max_gap
        is_confirmed = first.is_proved and levels.subtract_energies(candidates[0], best) <= first.max_gap
        _transfer_bound(search, bounding, is_resolved or is_confirmed)


def _clamp_variables(lowered: Lowered, state: np.ndarray, positions: np.ndarray) -> np.ndarray:
    clamped = np.full(len(state), -1, np.int32) if lowered.clamped is None else lowered.clamped.copy()
    clamped[positions] = state[positions]
    return clamped


def _transfer_bound(search: Search, stage: Search, is_resolved: bool) -> None:
    """A proof by `stage` carries over only if rounding cannot have hidden a better state: `is_resolved`."""
    if stage.is_proved and is_resolved:
        search.prove()
        return
    energy = float(search.lowered.energy(stage.start()[None])[0])
    rounding = RELATIVE_ROUNDING * (abs(energy) + abs(stage.energy))
    bound = energy - (stage.energy - stage.bound) - rounding
    search.bound = min(bound, math.nextafter(search.energy, -math.inf))
