"""Ending a long kernel early, at a time limit or on Ctrl-C."""

import math
import time
from functools import partial
from typing import Any, Self

import numba
import numpy as np
from numba.core import event

from .threads import Workers

_COMPILING = "numba:compiler_lock"


class OutOfTime(Exception):
    """A method was stopped before it had any result."""


class Watch:
    """Runs kernels whose last argument is a flag that they look at, and raises it when time is up.

    Inside its `with` block, time spent on compiling kernels or loading them is not counted.
    """

    def __init__(self, workers: Workers, seconds: float = math.inf) -> None:
        self.workers, self._deadline = workers, time.perf_counter() + seconds
        self._flag, self._compiling = np.zeros(1, np.int64), event.TimingListener()
        self._compiled: set[Any] = set()

    def __enter__(self) -> Self:
        if self._deadline < math.inf:
            event.register(_COMPILING, self._compiling)
        return self

    def __exit__(self, *error: object) -> None:
        if self._deadline < math.inf:
            event.unregister(_COMPILING, self._compiling)

    @property
    def seconds_left(self) -> float:
        return (
            self._deadline + (self._compiling.duration if self._compiling.done else 0) - time.perf_counter()
        )

    @property
    def is_over(self) -> bool:
        return self.seconds_left <= 0

    def run(self, kernel: Any, *arguments: Any, is_brief: bool = False) -> Any:
        """Call a kernel with the flag added to its arguments: on another thread, unless it `is_brief`."""
        arguments = (*arguments, self._flag)
        if is_brief:
            return kernel(*arguments)
        if kernel not in self._compiled:  # On this thread, where Ctrl-C can end it.
            kernel.compile(tuple(map(numba.typeof, arguments)))
            self._compiled.add(kernel)
        return self.workers.run(
            [partial(kernel, *arguments)], partial(self._flag.fill, 1), self.seconds_left
        )[0]
