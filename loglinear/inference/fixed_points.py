"""Restarting belief propagation or mean field from overdispersed states, and comparing the fixed points.

Each stable fixed point describes one mode, and its free energy estimates that mode's contribution to Z.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..structure.lowered import Lowered
from .answers import Answer
from .restart_states import build_runner_up_state, generate_block_flips, generate_restart_states

MAX_ITERATIONS = 500  # From each start, by default.
COARSE_TOLERANCE = 1e-3  # At this change per iteration, a restart is compared with the known fixed points.
_MAX_DIFFERENCE = 0.01  # In a probability: between equal fixed points, or that a negligible one could cause.
_NEAR_CERTAIN = 0.9  # A state whose every label is this probable at a fixed point lies in its basin.
_MAX_FAILURES = 2  # Restarts that reach the iteration limit, after which no more are tried.


@dataclass(eq=False)
class FixedPoint:
    probabilities: np.ndarray  # (variable, label)
    log_partition: float
    converged: bool  # If False, this is only the last iterate.
    start_count: int = 1  # Of the starts that reached it

    def measure_distance(self, other: FixedPoint) -> float:
        difference = self.probabilities - other.probabilities
        return float(max(difference.max(), -difference.min()))


# From a state as label indices, it yields the iterate at `COARSE_TOLERANCE` and then the final one.
type Restart = Callable[[np.ndarray], Iterator[FixedPoint]]


def build_single_answer(method: str, point: FixedPoint, iterations: int) -> Answer:
    """The result of one start, where the fixed point is unique or was not reached."""
    reason = "" if point.converged else f"no fixed point within iterations={iterations}"
    return Answer(
        method, point.converged, point.probabilities, log_partition=point.log_partition, reason=reason
    )


class FixedPoints:
    """What overdispersed starts reach, given the converged result `first` of the default start."""

    def __init__(
        self, lowered: Lowered, temperature: float, first: FixedPoint, restart: Restart, needs_feasible: bool
    ) -> None:
        self._lowered = lowered
        self._temperature = temperature
        self._states: list[np.ndarray] = []
        self._points = [first]
        self._restart = restart
        max_energy = math.inf
        if not needs_feasible and (state := build_runner_up_state(lowered, first.probabilities)) is not None:
            self._run_restarts([state])
            if first.start_count > 1:  # It returned, so only states of no higher energy are worth a restart.
                max_energy = lowered.energy(first.probabilities.argmax(axis=1)[None])[0]
        if not self._find_rivals():
            self._run_restarts(generate_restart_states(lowered, needs_feasible, max_energy))
        if len(self._points) > 1 and not self._find_rivals():
            # A fixed point may be negligible only because it differs from the best in several regions.
            states = np.array([point.probabilities.argmax(axis=1) for point in (self.best, *self._points)])
            self._run_restarts(generate_block_flips(lowered, states, needs_feasible))

    @property
    def best(self) -> FixedPoint:
        return max(
            (point for point in self._points if point.converged), key=lambda point: point.log_partition
        )

    def build_answer(self, method: str, *, mix: bool) -> Answer:
        """The best fixed point. If others have comparable weight and `mix` is set, their mixture."""
        point = self.best
        rivals = self._find_rivals()
        reason = ""
        if modes := [rival for rival in rivals if rival.converged]:
            reason = f"different starts reach {len(modes) + 1} fixed points of comparable free energy"
            point = _mix_fixed_points([point, *modes]) if mix else point
        elif rivals:
            reason = "another start reaches no fixed point within the iteration limit"
        elif point.start_count == 1 and len(self._points) > 1:
            reason = "only one start reaches the fixed point of lowest free energy"
        elif self._measure_missing_probability() > _MAX_DIFFERENCE:
            reason = "a start is more probable than the fixed point allows, so a mode is missing"
        return Answer(
            method, not reason, point.probabilities, log_partition=point.log_partition, reason=reason
        )

    def _run_restarts(self, states: Iterable[np.ndarray]) -> None:
        for state in states:
            if sum(not point.converged for point in self._points) >= _MAX_FAILURES:
                return
            self._states.append(state.astype(self._lowered.labels.index_dtype))
            self._run_restart(state)

    def _run_restart(self, state: np.ndarray) -> None:
        for known in self._points:
            if known.converged and known.probabilities[np.arange(len(state)), state].min() > _NEAR_CERTAIN:
                known.start_count += 1
                return
        for point in self._restart(state):
            for known in self._points:
                if known.converged and known.measure_distance(point) <= _MAX_DIFFERENCE:
                    known.start_count += 1
                    return
        self._points.append(point)

    def _measure_missing_probability(self) -> float:
        """By how much the probability of a start exceeds the best point's marginal of one of its labels.

        Exact marginals give at most 0. It detects a mode that is too shallow to have its own fixed point.
        """
        best = self.best
        states = np.array(self._states).reshape(-1, self._lowered.domain.size)
        energies = self._lowered.energy(states)
        is_feasible = energies < np.inf
        log_probabilities = -energies[is_feasible] / self._temperature - best.log_partition
        marginals = best.probabilities[np.arange(states.shape[1]), states[is_feasible]].min(axis=1)
        return float((np.exp(log_probabilities.clip(max=0)) - marginals).max(initial=0))

    def _find_rivals(self) -> list[FixedPoint]:
        """The other points whose weight is not negligible next to the best."""
        best = self.best
        return [
            point
            for point in self._points
            if math.exp(min(point.log_partition - best.log_partition, 0)) * point.measure_distance(best)
            > _MAX_DIFFERENCE
        ]


def _mix_fixed_points(points: list[FixedPoint]) -> FixedPoint:
    """Weight each by its Z, divided among the points that it overlaps so that no state counts twice.

    The overlap of two is the Bhattacharyya coefficient of the products of their marginals.
    """
    overlaps = np.eye(len(points))
    for (row, first), (column, second) in itertools.combinations(enumerate(points), 2):
        overlap = np.sqrt(first.probabilities * second.probabilities).sum(axis=1).prod()
        overlaps[row, column] = overlaps[column, row] = overlap
    log_partitions = np.array([point.log_partition for point in points])
    weights = np.exp(log_partitions - log_partitions.max())
    weights *= weights / (overlaps @ weights)
    probabilities = np.zeros_like(points[0].probabilities)
    for weight, point in zip(weights / weights.sum(), points, strict=True):
        probabilities += weight * point.probabilities
    return FixedPoint(probabilities, float(log_partitions.max() + max(math.log(weights.sum()), 0)), False)
