"""The course of training: its learning rate, its shrinkage, and when it ends.

The rate stays level, and then falls to zero: when the validation loss stalls, or in time to end with the
budget. Before that, a search for the shrinkage goes in *stages*, each with less than the last, for as long as
that helps.
"""

import math
import time
from typing import Any

import numpy as np

from ..runtime.checkpoints import restore_attributes

ENDLESS = 10**12  # Steps, when only time limits them.

_WARM_UP = 50  # Steps.
_FALL = 0.6  # The share of the budget over which the rate falls.
_QUICK_FALL = 0.2  # The same after a stall.
_STALL = 3e-4  # The relative gain that the last third of a stage must have made.
_LONGEST_STAGE = 0.15  # Of the budget, while searching.
_SHRINKAGES = 0.5, 0.17, 0.06, 0.02


class Schedule:
    def __init__(self, steps: int, seconds: float, shrinkage: float | None, least_gap: int) -> None:
        """With no `shrinkage` it searches. Validation comes at most once in `least_gap` steps."""
        self.step, self.steps, self._seconds, self._least_gap = 0, steps, seconds, least_gap
        self.shrinkage, *self._untried = _SHRINKAGES if shrinkage is None else [shrinkage]
        self._is_searching, self._to_beat = shrinkage is None, (math.inf, self.shrinkage)
        self._is_cut_short, self._time_spent = False, 0.0
        self._clock: float | None = None  # It starts after the first step, which compiles.
        self._begin_stage()

    def advance(self) -> float:
        """Count a step, and return its share of the full learning rate."""
        self.step += 1
        now = time.perf_counter()
        self._time_spent += 0 if self._clock is None else (now - self._clock) / self._seconds
        self._clock = now
        by_steps = (1 - (self.step - 1) / self.steps) / (_QUICK_FALL if self._is_cut_short else _FALL)
        by_time = (1 - self._time_spent) / _FALL
        return max(0, min(1, self.step / _WARM_UP, by_steps, by_time))

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return max(self.step / self.steps, self._time_spent)

    @property
    def is_due(self) -> bool:
        """Whether to validate now."""
        step, spent = self._checked
        gap = max(_WARM_UP, self._least_gap, (step - self._stage_start[0]) // 8)
        return self.step >= step + gap or self.spent >= min(1, spent + 0.05 if self._is_searching else 1)

    def review(self, loss: float) -> bool:
        """Hear the validation loss. True means that training should go back to the best weights so far."""
        self._checked = self.step, self.spent
        self._stage.append((self.step - self._stage_start[0], loss))
        steps, losses = np.transpose(self._stage)
        is_early = steps <= steps[-1] * 2 / 3
        has_stalled = is_early.sum() >= 4 and losses[~is_early].min() >= (1 - _STALL) * losses[is_early].min()
        if not self._is_searching:
            if has_stalled and not self._is_cut_short and self.spent < 1 - _FALL:
                self.steps, self._is_cut_short = math.ceil(self.step / (1 - _QUICK_FALL)), True
            return False
        if not has_stalled and self.spent - self._stage_start[1] < _LONGEST_STAGE:
            return False
        self._begin_stage()
        if losses.min() >= self._to_beat[0]:
            self.shrinkage, self._is_searching = self._to_beat[1], False
            return True
        self._to_beat, self._is_searching = (losses.min(), self.shrinkage), bool(self._untried)
        self.shrinkage = self._untried.pop(0) if self._untried else self.shrinkage
        return False

    def snapshot(self) -> dict[str, Any]:
        return vars(self) | {"_clock": None}

    def restore(self, snapshot: dict[str, Any]) -> None:
        restore_attributes(self, snapshot, self.snapshot())

    def _begin_stage(self) -> None:
        self._stage: list[tuple[int, float]] = []
        self._stage_start = self._checked = self.step, self.spent
